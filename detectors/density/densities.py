"""The density of a log under one view, if the value is right and if it is a reporting error."""

import math
from typing import NamedTuple

import numpy as np

from oddlot._detectors.density.histograms import Familiarity
from oddlot._detectors.density.model import ONE, ZERO, Struct, at_least, at_most, f32, kernel

EXACT, CLOSE, ROUND, PLAIN = 0, 1, 2, 3  # A view's experts. The last two share the wide kernel.
EXACT_WIDTH, CLOSE_WIDTH, WIDE_WIDTH = 0.0008, 0.05, 0.6
SLIP_WIDTH, INVERSE_WIDTH = 4.0, 0.01
LN10 = math.log(10)
UNIT_SHARE, INVERTED_SHARE = 0.07, 0.03
ABSURD = 9.0  # A surprise of about four powers of ten.


class Errors(NamedTuple):
    """The density of a log under each kind of error, and how far it is from what the view expects."""

    slip: float  # Out by any factor, most likely between 3 and 300.
    unit: float  # Out by an exact power of ten.
    inverted: float
    surprise: float


@kernel
def _cap(gap: float, width: float) -> float:
    """Epanechnikov's kernel, without its factor of 0.75 / width."""
    return at_least(ONE - gap * gap * f32(1 / (width * width)), ZERO)


@kernel
def _gap(log: float, expected: float) -> float:
    return at_most(at_least(log - expected, f32(-50)), f32(50))  # Its powers must fit a float32.


@kernel
def weigh_if_right(view: Struct, log: float, known: Familiarity) -> float:
    """Fill in the density of each of the view's experts, and return their weighted sum."""
    exact = close = wide = ZERO
    for i in range(view.rows):
        gap = _gap(log, view.expected[i])
        close_base, wide_base = ONE + gap * gap * f32(CLOSE_WIDTH**-2), ONE + gap * gap * f32(WIDE_WIDTH**-2)
        close_base, wide_base = close_base * close_base, wide_base * wide_base
        shared = view.row_weight[i] / (
            close_base * wide_base
        )  # Division is the slowest step, so two kernels share one.
        exact += view.row_weight[i] * _cap(gap, EXACT_WIDTH)
        close += shared * wide_base
        wide += shared * close_base
    view.wide = wide * (2 / math.pi / WIDE_WIDTH) / view.total_weight
    view.densities[EXACT] = exact * (0.75 / EXACT_WIDTH) / view.total_weight
    view.densities[CLOSE] = close * (2 / math.pi / CLOSE_WIDTH) / view.total_weight
    view.densities[ROUND] = view.wide * known.roundness
    view.densities[PLAIN] = view.wide * (1 + known.digits) / 2
    total = ZERO
    for expert in range(len(view.weights)):
        total += view.weights[expert] * view.densities[expert]
    return total


@kernel
def weigh_if_wrong(view: Struct, log: float) -> Errors:
    slip = unit = inverted = surprise = ZERO
    for i in range(view.rows):
        gap, row_weight = _gap(log, view.expected[i]), view.row_weight[i]
        base = ONE + gap * gap * f32(SLIP_WIDTH**-2)
        slipped = row_weight * gap * gap / (base * base * base)
        slip += slipped
        unit += slipped * _cap(gap - f32(LN10) * np.rint(gap * f32(1 / LN10)), EXACT_WIDTH)
        inverted += row_weight * _cap(log + view.expected[i], INVERSE_WIDTH)
        surprise += row_weight * gap
    per_slip = 8 / math.pi / SLIP_WIDTH**3 / view.total_weight
    return Errors(
        slip * per_slip,
        unit * per_slip * (LN10 * 0.75 / EXACT_WIDTH),
        inverted * (0.75 / INVERSE_WIDTH) / view.total_weight,
        np.float64(surprise) / view.total_weight,
    )


@kernel
def absurdity(errors: Errors) -> float:
    return 0.02 if abs(errors.surprise) > ABSURD else 1e-4


@kernel
def error_density(errors: Errors, known: Familiarity) -> float:
    """All kinds of error together. A slip may land anywhere, on a round value, or on another segment's value."""
    slip = errors.slip * (0.65 + 0.07 * known.digits + 0.05 * known.roundness + 3 * known.density)
    return slip + UNIT_SHARE * errors.unit + INVERTED_SHARE * errors.inverted + absurdity(errors)

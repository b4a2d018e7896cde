"""The density of a log under one view, if the value is right and if it is a reporting error."""

import math
from typing import NamedTuple

import numpy as np

from oddlot._detectors.density.histograms import Familiarity
from oddlot._detectors.density.model import (
    ONE,
    ZERO,
    View,
    at_least,
    at_most,
    f32,
    kernel,
)

EXACT, CLOSE, ROUND, PLAIN = 0, 1, 2, 3  # A view's experts. The last two share the wide kernel.
EXACT_WIDTH, CLOSE_WIDTH, WIDE_WIDTH = 0.0008, 0.03, 0.6
SLIP_WIDTH, INVERSE_WIDTH = 4.0, 0.01
LN10 = math.log(10)
CAP_HEIGHT = 0.75  # Makes the area under `_cap` equal to its width.
WIDEST_GAP = 50  # The kernels' powers of a wider gap would overflow a float32.
# Weights of the kinds of error. A slip lands anywhere, on common digits, on a round value or on another segment's.
UNIT_SHARE, INVERTED_SHARE = 0.07, 0.03
SLIP_ANYWHERE, SLIP_TO_DIGITS, SLIP_TO_ROUND, SLIP_TO_FOREIGN = 0.5, 0.07, 0.05, 3.0
ABSURD = 9.0  # A surprise of about four powers of ten.
ABSURD_DENSITY, LEAST_DENSITY = 0.02, 1e-4  # Of errors beyond it, and within it.


class Errors(NamedTuple):
    """The density of a log under each kind of error, and how far it is from what the view expects."""

    slip: float  # Out by any factor, most likely between 3 and 300.
    unit: float  # Out by an exact power of ten.
    inverted: float
    surprise: float


@kernel
def _cap(gap: float, width: float) -> float:
    """Epanechnikov's kernel, without its factor of CAP_HEIGHT / width."""
    return at_least(ONE - gap * gap * f32(1 / (width * width)), ZERO)


@kernel
def _gap(log: float, expected: float) -> float:
    return at_most(at_least(log - expected, f32(-WIDEST_GAP)), f32(WIDEST_GAP))


@kernel
def weigh_if_right(view: View, log: float, known: Familiarity) -> float:
    """Fill in the density of each of the view's experts, and return their weighted sum."""
    exact = close = wide = ZERO
    for i in range(view.rows):
        gap = _gap(log, view.expected[i])
        off = gap - view.lean
        close_base, wide_base = ONE + gap * gap * f32(CLOSE_WIDTH**-2), ONE + off * off * f32(WIDE_WIDTH**-2)
        close_base, wide_base = close_base * close_base, wide_base * wide_base
        # Division is the slowest step, so two kernels share one.
        shared = view.row_weight[i] / (close_base * wide_base)
        exact += view.row_weight[i] * _cap(gap, EXACT_WIDTH)
        close += shared * wide_base
        wide += shared * close_base
    view.wide = wide * (2 / math.pi / WIDE_WIDTH) / view.total_weight
    view.densities[EXACT] = exact * (CAP_HEIGHT / EXACT_WIDTH) / view.total_weight
    view.densities[CLOSE] = close * (2 / math.pi / CLOSE_WIDTH) / view.total_weight
    view.densities[ROUND] = view.wide * known.roundness
    view.densities[PLAIN] = view.wide * (1 + known.digits) / 2
    total = ZERO
    for expert in range(len(view.weights)):
        total += view.weights[expert] * view.densities[expert]
    return total


@kernel
def weigh_if_wrong(view: View, log: float) -> Errors:
    slip = unit = inverted = surprise = ZERO
    for i in range(view.rows):
        gap, row_weight = _gap(log, view.expected[i]), view.row_weight[i]
        off = gap - view.lean
        base = ONE + off * off * f32(SLIP_WIDTH**-2)
        slipped = row_weight * off * off / (base * base * base)
        slip += slipped
        unit += slipped * _cap(gap - f32(LN10) * np.rint(gap * f32(1 / LN10)), EXACT_WIDTH)
        inverted += row_weight * _cap(log + view.expected[i], INVERSE_WIDTH)
        surprise += row_weight * gap
    per_slip = 8 / math.pi / SLIP_WIDTH**3 / view.total_weight
    return Errors(
        slip * per_slip,
        unit * per_slip * (LN10 * CAP_HEIGHT / EXACT_WIDTH),
        inverted * (CAP_HEIGHT / INVERSE_WIDTH) / view.total_weight,
        np.float64(surprise) / view.total_weight,
    )


@kernel
def absurdity(errors: Errors) -> float:
    return ABSURD_DENSITY if abs(errors.surprise) > ABSURD else LEAST_DENSITY


@kernel
def error_density(errors: Errors, known: Familiarity) -> float:
    """All kinds of error together."""
    landing = SLIP_ANYWHERE + SLIP_TO_DIGITS * known.digits + SLIP_TO_ROUND * known.roundness
    slip = errors.slip * (landing + SLIP_TO_FOREIGN * known.density)
    return slip + UNIT_SHARE * errors.unit + INVERTED_SHARE * errors.inverted + absurdity(errors)

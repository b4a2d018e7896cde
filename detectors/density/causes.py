"""Naming a cause: undo each kind of error in turn, and see how ordinary the value becomes."""

import math

from oddlot._detectors.contract import Cause
from oddlot._detectors.density.densities import LN10, weigh_if_right, weigh_if_wrong
from oddlot._detectors.density.digits import FLOAT_ERROR
from oddlot._detectors.density.histograms import familiarity
from oddlot._detectors.density.model import (
    ABSENT,
    Cells,
    Field,
    View,
    f32,
    kernel,
)

# Before the evidence, how often each cause is behind an error. Each power of ten is a cause of its own.
SLIP, USUAL_POWER, OTHER_POWER, INVERSION, OTHER_SEGMENT = 0.3, 0.06, 0.01, 0.2, 0.1
SURE = 0.8  # A cause is named when it has this share of the probability.
SLIP_ON_COMMON_DIGITS = 0.1  # The share of slips that land on digits which the field often has.
LEAST_SLIP = 1e-3  # However far off a value is, a plain slip stays possible.
MOST_POWERS = 12
THOUSANDS, MILLIONS = 3, 6  # The usual powers of ten are those up to the first, and the second.
SWAP_TOLERANCE = 0.02
WIDEST_RATE_RANGE = 0.5  # As a log. A looser field is an amount, and has no inverse.
RATE_DIGITS = 3  # An inverse has at least so many, but 0.04 is a payment.


@kernel
def may_be_inverted(value: float, usual_sign: float, low: float, high: float, in_a_product: bool) -> bool:
    """Only a positive, steady field can be a rate. Unless two others multiply to it, the digits must show it too."""
    if value <= 0 or usual_sign <= 0 or high - low > WIDEST_RATE_RANGE:
        return False
    leading = value * 10.0 ** (RATE_DIGITS - 2 - math.floor(math.log10(value)))
    return in_a_product or abs(leading - math.floor(leading + 0.5)) > FLOAT_ERROR


@kernel
def _density(view: View, field: Field, log: float) -> float:
    return weigh_if_right(view, f32(log), familiarity(field, f32(log))) / view.weight


@kernel
def likely_cause(
    view: View, field: Field, log: float, low: float, high: float, segmented: bool, rate: bool
) -> tuple[int, int]:
    """The cause, if one is much likelier than all others together, and the power of ten of a unit error."""
    known = familiarity(field, f32(log))
    landing = 1 - SLIP_ON_COMMON_DIGITS + SLIP_ON_COMMON_DIGITS * known.digits
    slip = SLIP * weigh_if_wrong(view, f32(log)).slip * landing + LEAST_SLIP
    foreign = OTHER_SEGMENT * known.density if segmented else 0.0
    inverted = INVERSION * _density(view, field, -log) if rate else 0.0
    best, cause, power = max(foreign, inverted), Cause.FOREIGN.value if foreign > inverted else Cause.INVERTED.value, 0
    total = slip + foreign + inverted
    for tried in range(-MOST_POWERS, MOST_POWERS + 1):
        if tried != 0 and low - LN10 < log - tried * LN10 < high + LN10:
            usual = abs(tried) <= THOUSANDS or abs(tried) == MILLIONS
            chance = (USUAL_POWER if usual else OTHER_POWER) * _density(view, field, log - tried * LN10)
            total += chance
            if chance > best:
                best, cause, power = chance, Cause.UNIT.value, tried
    return (cause, power) if best >= SURE * total else (Cause.UNUSUAL.value, 0)


@kernel
def swap_mends(cells: Cells, index: int, other: int, weight_of_other: float, low: float, high: float) -> bool:
    """Whether changing places with another field would bring the value into its range.

    `weight_of_other` is the other field's sign in the value's relation, through which it moves that range.
    """
    own, theirs = cells[index].log, cells[other].log
    if other == index or theirs == ABSENT:
        return False
    mended = theirs + weight_of_other * (own - theirs)
    return low - SWAP_TOLERANCE <= mended <= high + SWAP_TOLERANCE

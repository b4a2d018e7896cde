"""Naming a cause: undo each kind of error in turn, and see how ordinary the value becomes."""

import math

from oddlot._detectors.contract import Cause
from oddlot._detectors.density.densities import LN10, weigh_if_right, weigh_if_wrong
from oddlot._detectors.density.histograms import familiarity
from oddlot._detectors.density.model import ABSENT, Struct, f32, kernel
from oddlot._detectors.state import Array

# Before the evidence, how often each cause is behind an error. Each power of ten is a cause of its own.
SLIP, USUAL_POWER, OTHER_POWER, INVERSION, OTHER_SEGMENT = 0.3, 0.06, 0.01, 0.2, 0.1
SURE = 0.8
MOST_POWERS = 12
SWAP_TOLERANCE = 0.02


@kernel
def is_placeholder(value: float) -> bool:
    """Four or more nines and no other digit. From sixteen nines on, a float holds only the power of ten."""
    if not 9000 < abs(value) < 1e300:
        return False
    power = 10.0 ** math.floor(math.log10(abs(value)) + 0.5)
    shortfall = power - abs(value)
    if power >= 1e16:
        return abs(shortfall) < power * 1e-14
    return 0 < shortfall <= 1 and abs(math.log10(shortfall) - math.floor(math.log10(shortfall) + 0.5)) < 0.03


@kernel
def _density(view: Struct, field: Struct, log: float) -> float:
    return weigh_if_right(view, f32(log), familiarity(field, f32(log))) / view.weight


@kernel
def likely_cause(view: Struct, field: Struct, log: float, low: float, high: float, segmented: bool) -> tuple[int, int]:
    """The cause, if one is much likelier than all others together, and the power of ten of a unit error."""
    known = familiarity(field, f32(log))
    slip = SLIP * weigh_if_wrong(view, f32(log)).slip * (0.9 + 0.1 * known.digits) + 1e-3
    foreign = OTHER_SEGMENT * known.density if segmented else 0.0
    inverted = INVERSION * _density(view, field, -log)
    best, cause, power = max(foreign, inverted), Cause.FOREIGN.value if foreign > inverted else Cause.INVERTED.value, 0
    total = slip + foreign + inverted
    for tried in range(-MOST_POWERS, MOST_POWERS + 1):
        if tried != 0 and low - LN10 < log - tried * LN10 < high + LN10:
            usual = abs(tried) <= 3 or abs(tried) == 6
            chance = (USUAL_POWER if usual else OTHER_POWER) * _density(view, field, log - tried * LN10)
            total += chance
            if chance > best:
                best, cause, power = chance, Cause.UNIT.value, tried
    return (cause, power) if best >= SURE * total else (Cause.UNUSUAL.value, 0)


@kernel
def swap_mends(cells: Array, index: int, other: int, weight_of_other: float, low: float, high: float) -> bool:
    """Whether changing places with another field would bring the value into its range.

    `weight_of_other` is the other field's sign in the value's relation, through which it moves that range.
    """
    own, theirs = cells[index].log, cells[other].log
    if other == index or theirs == ABSENT:
        return False
    mended = theirs + weight_of_other * (own - theirs)
    return low - SWAP_TOLERANCE <= mended <= high + SWAP_TOLERANCE

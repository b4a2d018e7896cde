"""What each reporter has always done, in whichever segment. That is its convention, and no error."""

import math

from oddlot._detectors.density.densities import LN10
from oddlot._detectors.density.model import Cell, Habit, kernel
from oddlot._detectors.density.signs import NEGATIVE, NOUGHT, POSITIVE, sign_of

FIRST_OF_A_SIGN = 3
POWER_ERROR = 0.5  # A surprise within this of a power of ten counts as that power.
MOST_POWERS = 12
CONVENTION_LEAD = 3  # By so many votes a power must lead.
AGREEMENT_VOTES, MOST_LEAD = 4, 16  # Agreeing with its peers once outweighs several slips.


@kernel
def share_of_sign(habit: Habit, sign: int) -> float:
    """Of all the reporter's values so far, trusted or not. The first few of a sign count for nothing."""
    return max(habit.signs[sign] - FIRST_OF_A_SIGN, 0) / (habit.signs[POSITIVE] + habit.signs[NEGATIVE] + 1)


@kernel
def note_sign(habit: Habit, value: float) -> None:
    if sign_of(value) != NOUGHT:
        habit.signs[sign_of(value)] += 1


@kernel
def _power_from_peers(cell: Cell) -> int:
    power = math.floor(cell.surprise / LN10 + 0.5)
    return power if abs(power) <= MOST_POWERS and abs(cell.surprise - power * LN10) < POWER_ERROR else 0


@kernel
def in_usual_unit(habit: Habit, cell: Cell) -> bool:
    """Whether the value is as many powers of ten from its peers' as this reporter's always are."""
    return habit.power != 0 and habit.lead >= CONVENTION_LEAD and habit.power == _power_from_peers(cell)


@kernel
def note_unit(habit: Habit, cell: Cell, suspect: bool) -> None:
    """Count a reporter's first values in a segment as votes, and keep the power that leads (Boyer and Moore)."""
    power = _power_from_peers(cell) if suspect else 0
    if suspect and power == 0:
        return
    votes = 1 if suspect else AGREEMENT_VOTES
    if habit.lead == 0 or habit.power == power:
        habit.power, habit.lead = power, min(habit.lead + votes, MOST_LEAD)
    else:
        habit.lead -= 1

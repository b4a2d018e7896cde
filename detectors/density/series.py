"""Tests that read a window in order of arrival, where the densities give all its rows the same standing."""

import math

from oddlot._detectors.contract import WINDOW
from oddlot._detectors.density.model import (
    ABSENT,
    JUMP,
    NO_PATTERN,
    OLD_LEVEL,
    Local,
    Memory,
    at_least,
    at_most,
    f32,
    kernel,
    logs_of,
    trust_of,
)

RECENT_ROWS = 24  # The trusted rows that make the present level.
LEAST_MOVE = 0.15  # As a log. A value must also be further from the present level than that is wide.
FEWEST_CHANGES = 8  # Among the recent rows. A run of equal values is a batch of like trades, and no level.
FEWEST_OLD_ROWS = 12
# A trend has no large step, and a lasting step has one. Large is half the way to the value, kept between these
# multiples of the present level's width.
LARGE_STEP, HUGE_STEP = 1.2, 2.5
LEAST_JUMP, JUMP_WIDTHS, FEWEST_STEADY_ROWS = 0.5, 3.0, 96

STEP_RATE, LONG_STEP, LONGEST_STEP = f32(0.125), f32(3), f32(5)  # The second is in mean steps, the third a log.

FEWEST_STEPS = 32
SMOOTH = 0.1  # In a smooth series, the mean step is under this share of the mean size.
ORDINARY_STEPS, AT_ZERO_STEPS = 6.0, 3.0
LARGEST_LOG = 300.0


@kernel
def note_step(local: Local, log: float) -> None:
    local.step += STEP_RATE * (at_most(abs(log - local.latest), LONGEST_STEP) - local.step)
    local.latest = log


@kernel
def is_long_step(local: Local, log: float) -> bool:
    """Only such a value can break the series. The test spares most values the reading of the window."""
    return abs(log - local.latest) > at_least(LONG_STEP * local.step, f32(LEAST_MOVE))


@kernel
def break_of_series(memory: Memory, node: int, field: int, log: float) -> int:
    """OLD_LEVEL if the field has moved for good, by a trend or a step, and the value goes back the way that it came.

    JUMP if the value is far from a series that has only ever taken small steps.
    """
    logs, trust, row = logs_of(memory, node, field), trust_of(memory, node, field), memory.rows[node]
    if row < RECENT_ROWS + FEWEST_OLD_ROWS:
        return NO_PATTERN
    oldest, low, high, later, rows, changes = max(row - WINDOW, 0), ABSENT, -ABSENT, ABSENT, 0, 0
    while rows < RECENT_ROWS and row > oldest:
        row -= 1
        if trust[row % WINDOW]:
            each = logs[row % WINDOW]
            low, high = min(low, each), max(high, each)
            rows, changes, later = rows + 1, changes + (each != later), each
            if max(low - log, log - high) < max(high - low, LEAST_MOVE):
                return NO_PATTERN
    side, edge = (1.0, high) if log > high else (-1.0, low)
    move, old_rows, jumps, returns = max(high - low, LEAST_MOVE), 0, 0, 0
    large = min(max(side * (log - edge) / 2, LARGE_STEP * move), HUGE_STEP * move)
    while row > oldest and jumps <= 1:
        row -= 1
        if trust[row % WINDOW]:
            each = logs[row % WINDOW]
            old_rows += side * (each - edge) > move / 2
            returns += old_rows >= FEWEST_OLD_ROWS and side * (each - edge) < 0  # A cycle, then, and no lasting move.
            rows, jumps, later = rows + 1, jumps + (abs(each - later) > large), each
    if changes < FEWEST_CHANGES or jumps > 1:
        return NO_PATTERN
    if old_rows >= FEWEST_OLD_ROWS and returns == 0:
        return OLD_LEVEL
    far = side * (log - edge) > max(LEAST_JUMP, JUMP_WIDTHS * (high - low))
    return JUMP if far and jumps == 0 and rows >= FEWEST_STEADY_ROWS else NO_PATTERN


@kernel
def is_ordinary_step(memory: Memory, node: int, field: int, value: float, odd_sign: bool) -> bool:
    """Whether the series is smooth, and this value is one more step of it.

    Near zero such a step may change the size by any factor. It may change the sign only there.
    """
    logs, trust, rows = logs_of(memory, node, field), trust_of(memory, node, field), memory.rows[node]
    count, sizes, steps, last, least = 0, 0.0, 0.0, 0.0, math.inf
    for row in range(max(rows - WINDOW, 0), rows):
        if trust[row % WINDOW]:
            size = math.exp(min(logs[row % WINDOW], LARGEST_LOG))
            steps += abs(size - last) if count else 0.0
            count, sizes, last, least = count + 1, sizes + size, size, min(least, size)
    if count < FEWEST_STEPS or steps > SMOOTH * sizes:
        return False
    step = steps / count
    was_at_zero = least < AT_ZERO_STEPS * step
    return abs(abs(value) + last if odd_sign and not was_at_zero else abs(value) - last) < ORDINARY_STEPS * step

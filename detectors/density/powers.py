"""A minority that lies exactly a power of ten from a tight majority, such as a coupon of 5 for 0.05.

The densities would take it for a second mode as soon as a few of it were trusted. This test does not.
"""

import math

from oddlot._detectors.contract import WINDOW
from oddlot._detectors.density.densities import LN10
from oddlot._detectors.density.model import ZERO, Cell, Memory, View, Views, f32, kernel

LEAST_SURPRISE = 1.5
SAME_UNIT = f32(LN10 / 2)  # Values that are closer, as logs, are in one unit.
FEWEST_ROWS = 24  # In the majority.
MINORITY = 0.25
EXACT = 0.02  # How far the mended value may lie outside the majority, as a log.
# Of the other rows, so many must lie so close to the mended value. The span allows for coupons of 0.01 and 0.05.
MAJORITY, TIGHT = 0.6, 0.2
NEARLY_ALL, SPAN = 0.97, 1.7
LATEST_ROWS = 16


@kernel
def _lies_a_power_away(view: View, log: float) -> bool:
    rows = others = gaps = ZERO
    for i in range(view.rows):
        gap, trusted = log - view.expected[i], f32(view.row_weight[i] > ZERO)
        other = trusted * f32(abs(gap) > SAME_UNIT)
        rows, others, gaps = rows + trusted, others + other, gaps + other * gap
    if others < FEWEST_ROWS or rows - others > MINORITY * rows:
        return False
    power = math.floor(gaps / others / LN10 + 0.5)
    # Round amounts are often ten times each other, so at that factor nearly all rows must be tight.
    mended, span = f32(log - power * LN10), f32(TIGHT if abs(power) == 1 else SPAN)
    below = above = majority = within_span = ZERO
    for i in range(view.rows):
        gap, trusted = mended - view.expected[i], f32(view.row_weight[i] > ZERO)
        member = trusted * f32(abs(gap) < f32(TIGHT))
        below, above = below + member * f32(gap > f32(-EXACT)), above + member * f32(gap < f32(EXACT))
        majority, within_span = majority + member, within_span + trusted * f32(abs(gap) < span)
    return (
        power != 0 and below > 0 and above > 0 and majority >= MAJORITY * others and within_span >= NEARLY_ALL * others
    )


@kernel
def _is_the_present_unit(view: View, rows: int, log: float) -> bool:
    lead = 0
    for row in range(max(rows - LATEST_ROWS, 0), rows):
        if view.row_weight[row % WINDOW] > 0:
            lead += 1 if abs(log - view.expected[row % WINDOW]) < SAME_UNIT else -1
    return lead > 0


@kernel
def is_power_of_ten_out(cell: Cell, memory: Memory, baseline: View, views: Views, opened: int) -> bool:
    """Not if the value is in the unit that its reporter, or its segment, now mostly uses."""
    if abs(cell.surprise) < LEAST_SURPRISE or not _lies_a_power_away(baseline, cell.log):
        return False
    for i in range(opened):
        view = views[i]
        if view.kind == baseline.kind and _is_the_present_unit(view, memory.rows[view.node], cell.log):
            return False
    return True

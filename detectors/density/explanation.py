"""For a suspect record: which value is materially wrong, what was expected, and why."""

import math
from typing import TypeAlias

import numpy as np

from oddlot._detectors.arrays import Nodes
from oddlot._detectors.contract import TRUST, WINDOW, Cause
from oddlot._detectors.density.causes import likely_cause, may_be_inverted, swap_mends
from oddlot._detectors.density.densities import CLOSE, LN10, weigh_if_right
from oddlot._detectors.density.experts import heaviest, most_lenient_view, open_views
from oddlot._detectors.density.histograms import familiarity
from oddlot._detectors.density.model import (
    ABSENT,
    CERTAIN_ODDS,
    CERTAIN_ODDS_PER_VALUE,
    IDENTITY,
    JUMP,
    NEIGHBOURS,
    NO_PATTERN,
    OLD_LEVEL,
    POWER_OF_TEN,
    RARE_SIGN,
    SUSPECT_ODDS,
    Cell,
    Cells,
    Field,
    Local,
    Model,
    Terms,
    View,
    Views,
    Workspace,
    kernel,
)
from oddlot._detectors.density.powers import SAME_UNIT
from oddlot._detectors.density.ranges import SLACK, TAIL, expected_range, quantile
from oddlot._detectors.density.series import RECENT_ROWS
from oddlot._detectors.density.signs import NEGATIVE, NOUGHT, POSITIVE, sign_share
from oddlot._detectors.state import Record

FEWEST_VALUES = 20  # Before a feed is scored, or a field's size is flagged.
FEWEST_ROWS_FOR_A_CAUSE = 10  # Within the expected range.
FEWEST_ROWS_FOR_CERTAINTY = 20
NEARLY_ALWAYS = 0.95
BEYOND_ANY_SEGMENT = 12.0  # As a log, from the whole feed's range.
LARGEST_LOG = 700.0  # Its exponential is still finite.
FITS_IDENTITY = 1.0  # The density among close values at which a new segment keeps a relation.

Rating: TypeAlias = Record
RATING = np.dtype(
    [
        *((name, "f8") for name in ("score", "low", "high", "factor")),
        ("size", "i4"),
        ("field", "i2"),
        ("partners", "i2", 2),
        ("level", "i1"),
        ("cause", "i1"),
        ("flagged", "?"),
        ("certain", "?"),
    ],
    align=True,
)


@kernel
def _exp(log: float) -> float:
    return math.exp(min(max(log, -LARGEST_LOG), LARGEST_LOG))


@kernel
def _usual_sign(model: Model, nodes: Nodes, index: int) -> float:
    """1 or -1, or 0 if the field is nearly always zero."""
    if sign_share(model.local, nodes, index, NOUGHT) > NEARLY_ALWAYS:
        return 0.0
    positive = sign_share(model.local, nodes, index, POSITIVE) >= sign_share(model.local, nodes, index, NEGATIVE)
    return 1.0 if positive else -1.0


@kernel
def _flag(rating: Rating, view: View, sign: float, low: float, high: float) -> None:
    rating.flagged, rating.level, rating.size = True, view.level, 0
    for i in range(view.rows):
        rating.size += view.row_weight[i] > 0
    rating.low, rating.high = min(sign * _exp(low), sign * _exp(high)), max(sign * _exp(low), sign * _exp(high))


@kernel
def _explain_by_range(rating: Rating, cell: Cell, view: View, usual: float) -> None:
    _flag(rating, view, usual, quantile(view, TAIL) - SLACK, quantile(view, 1 - TAIL) + SLACK)
    rating.factor = usual * cell.value / _exp(quantile(view, 0.5))


@kernel
def _excused_as_new(view: View, local: Local, log: float, low: float, high: float) -> bool:
    """A new segment may differ from its parent as its siblings do, but must keep a relation of three fields."""
    if view.kind != NEIGHBOURS and local.relation[1] != 0:
        return False
    margin = BEYOND_ANY_SEGMENT if view.level == 0 else high - low
    return low - margin < log < high + margin


@kernel
def _swapped_with(cells: Cells, index: int, relation: Terms, related: bool, low: float, high: float) -> int:
    for other in range(len(cells)):
        sign = 0.0
        for term in relation:
            sign += np.sign(term) * (related and abs(term) == other + 1)
        if (sign != 0 or cells[other].odds >= SUSPECT_ODDS) and swap_mends(cells, index, other, sign, low, high):
            return other
    return -1


@kernel
def _rows_within(view: View, low: float, high: float) -> int:
    count = 0
    for i in range(view.rows):
        count += view.row_weight[i] > 0 and low <= view.expected[i] <= high
    return count


@kernel
def _explain_size(rating: Rating, model: Model, workspace: Workspace, index: int, view: View, usual: float) -> None:
    cell, local = workspace.cells[index], model.local[view.node, index]
    low, middle, high = expected_range(view, cell.log)
    is_new = model.memory.rows[workspace.nodes[model.segment_level]] == 0
    if math.isnan(low) or (is_new and _excused_as_new(view, local, cell.log, low, high)):
        return
    _flag(rating, view, usual if usual else np.sign(cell.value), low, high)
    related = view.kind != NEIGHBOURS
    for term in range(2):
        rating.partners[term] = abs(local.relation[term]) - 1 if related else -1
    rating.factor = _exp(cell.log - middle)
    if view.kind == IDENTITY:  # Its one prediction rests on all the rows that showed the relation.
        rating.size = min(model.memory.rows[view.node], WINDOW)
    if (rating.size if view.kind == IDENTITY else _rows_within(view, low, high)) < FEWEST_ROWS_FOR_A_CAUSE:
        return
    rate = may_be_inverted(cell.value, usual, low, high, related and local.relation[1] != 0)
    cause, power = likely_cause(view, model.fields[index], cell.log, low, high, model.segment_level > 0, rate)
    if cell.pattern == POWER_OF_TEN and cause != Cause.INVERTED.value:
        cause, power = Cause.UNIT.value, math.floor((cell.log - middle) / LN10 + 0.5)
    rating.cause, rating.factor = cause, 10.0**power if power else rating.factor
    if cause == Cause.UNUSUAL.value or cause == Cause.FOREIGN.value:
        other = _swapped_with(workspace.cells, index, local.relation[:], related, low, high)
        if other >= 0:
            rating.cause, rating.partners[0], rating.partners[1] = Cause.SWAPPED.value, other, -1


@kernel
def _ignore_other_fields(view: View) -> None:
    """Give every trusted row the same weight, and one expert all the weight."""
    for expert in range(len(view.weights)):
        view.weights[expert] = expert == CLOSE
    view.weight, view.total_weight = 1, 0
    for i in range(view.rows):
        view.row_weight[i] = view.row_weight[i] > 0
        view.total_weight += view.row_weight[i]


@kernel
def _keep_recent_rows(view: View, rows: int) -> None:
    kept = 0
    for row in range(rows - 1, max(rows - WINDOW, 0) - 1, -1):
        kept += view.row_weight[row % WINDOW] > 0
        view.row_weight[row % WINDOW] *= kept <= RECENT_ROWS


@kernel
def _baseline_of(cell: Cell, model: Model, views: Views, opened: int) -> int:
    """Choose the view to explain a value by. For a pattern of error, leave out the rows that share the error."""
    chosen = heaviest(views, opened)
    in_series = cell.pattern == OLD_LEVEL or cell.pattern == JUMP
    if in_series:
        for i in range(opened):
            if views[i].level == cell.level and views[i].kind == NEIGHBOURS:
                chosen = i
        _keep_recent_rows(views[chosen], model.memory.rows[views[chosen].node])
    elif cell.pattern == POWER_OF_TEN:
        for i in range(views[chosen].rows):
            views[chosen].row_weight[i] *= abs(cell.log - views[chosen].expected[i]) > SAME_UNIT
    if in_series or cell.pattern == POWER_OF_TEN:
        _ignore_other_fields(views[chosen])
    return chosen


@kernel
def _explain_value(rating: Rating, model: Model, workspace: Workspace, top: int, index: int) -> None:
    cell, field, views = workspace.cells[index], model.fields[index], workspace.views
    opened, usual = open_views(model, workspace, top, index), _usual_sign(model, workspace.nodes, index)
    segment_rows = model.memory.rows[workspace.nodes[model.segment_level]]
    if cell.nines and cell.log == ABSENT:  # It is taken for a missing value.
        rating.flagged, rating.level = True, model.segment_level
        if opened:
            _explain_by_range(rating, cell, views[heaviest(views, opened)], usual if usual else 1.0)
    elif cell.sign_odds >= SUSPECT_ODDS and usual != np.sign(cell.value):
        if opened and usual:
            _explain_by_range(rating, cell, views[heaviest(views, opened)], usual)
            if cell.value == 0 or cell.pattern == RARE_SIGN or cell.odds - cell.sign_odds < SUSPECT_ODDS:
                rating.cause = Cause.ZERO.value if cell.value == 0 else Cause.SIGN.value
        else:  # The field is nearly always zero here.
            rating.flagged, rating.level, rating.low, rating.high = True, model.segment_level, 0, 0
            rating.size = min(segment_rows, WINDOW)
    elif opened and cell.log != ABSENT and field.total >= FEWEST_VALUES:
        quoted_other_way = False
        for i in range(opened):
            weigh_if_right(views[i], cell.log, familiarity(field, cell.log))
            quoted_other_way |= views[i].kind == IDENTITY and views[i].densities[CLOSE] > FITS_IDENTITY
        if not (quoted_other_way and segment_rows == 0):
            _explain_size(rating, model, workspace, index, views[_baseline_of(cell, model, views, opened)], usual)
        if not rating.flagged and cell.together_odds >= SUSPECT_ODDS:
            alone = views[most_lenient_view(views, opened)]
            _ignore_other_fields(alone)
            _explain_size(rating, model, workspace, index, alone, usual)


@kernel
def _is_certain(rating: Rating, cell: Cell, field: Field) -> bool:
    """The number of digits may rank a value, but is no proof."""
    needed = min(CERTAIN_ODDS_PER_VALUE * field.total, CERTAIN_ODDS)
    by_odds = cell.odds * cell.digits_share >= max(needed, SUSPECT_ODDS) and rating.size >= FEWEST_ROWS_FOR_CERTAINTY
    return (by_odds and cell.learning != TRUST) or cell.pattern != NO_PATTERN


@kernel
def explain(rating: Rating, model: Model, workspace: Workspace, top: int) -> None:
    """Try the suspect values, from the strangest down, until one is materially wrong."""
    cells = workspace.cells
    while not rating.flagged:
        index, most = -1, 0.0
        for each in range(len(cells)):
            # A broken relation raises the odds of all its members. Blame the one that is also strange by itself.
            blame = cells[each].odds * (1 + cells[each].together_odds)
            if cells[each].odds >= SUSPECT_ODDS and blame > most and not cells[each].tried:
                index, most = each, blame
        if index < 0:
            return
        cells[index].tried = True
        _explain_value(rating, model, workspace, top, index)
    rating.field, rating.certain = index, _is_certain(rating, cells[index], model.fields[index])
    if cells[index].nines:
        rating.cause = Cause.PLACEHOLDER.value

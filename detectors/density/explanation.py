"""For a suspect record: which value is materially wrong, what was expected, and why."""

import math
from typing import TypeAlias

import numpy as np

from oddlot._detectors.arrays import Nodes
from oddlot._detectors.contract import Cause
from oddlot._detectors.density.causes import is_placeholder, likely_cause, swap_mends
from oddlot._detectors.density.densities import CLOSE, weigh_if_right
from oddlot._detectors.density.experts import heaviest, most_lenient_view, open_views
from oddlot._detectors.density.histograms import familiarity
from oddlot._detectors.density.model import (
    ABSENT,
    IDENTITY,
    NEIGHBOURS,
    SIGNS,
    Cell,
    Cells,
    Local,
    Model,
    Terms,
    View,
    Workspace,
    kernel,
)
from oddlot._detectors.density.ranges import SLACK, TAIL, expected_range, quantile
from oddlot._detectors.density.signs import NEGATIVE, NOUGHT, POSITIVE, sign_share
from oddlot._detectors.state import Record

SUSPECT_ODDS = 30
FEWEST_VALUES = 20  # Before a feed is scored, or a field's size is flagged.
FEWEST_ROWS_FOR_A_CAUSE = 3
BEYOND_ANY_SEGMENT = 12.0  # As a log, from the whole feed's range.
LARGEST_LOG = 700.0  # Its exponential is still finite.
FITS_IDENTITY = 1.0  # The density among close values at which a new segment keeps a relation.
PLACEHOLDER_ODDS = 100.0  # Multiplies the odds of a flagged value that is all nines.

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
    ],
    align=True,
)


@kernel
def _exp(log: float) -> float:
    return math.exp(min(max(log, -LARGEST_LOG), LARGEST_LOG))


@kernel
def _usual_sign(model: Model, nodes: Nodes, index: int) -> float:
    best, most = POSITIVE, 0.0
    for sign in range(SIGNS):
        share = sign_share(model.local, nodes, index, sign)
        if share > most:
            best, most = sign, share
    return 0.0 if best == NOUGHT else -1.0 if best == NEGATIVE else 1.0


@kernel
def _flag(rating: Rating, view: View, sign: float, low: float, high: float) -> None:
    rating.flagged, rating.level, rating.size = True, view.level, 0
    for i in range(view.rows):
        rating.size += view.row_weight[i] > 0
    rating.low, rating.high = min(sign * _exp(low), sign * _exp(high)), max(sign * _exp(low), sign * _exp(high))


@kernel
def _explain_sign(rating: Rating, cell: Cell, view: View, usual: float) -> None:
    _flag(rating, view, usual, quantile(view, TAIL) - SLACK, quantile(view, 1 - TAIL) + SLACK)
    rating.cause = Cause.ZERO.value if cell.value == 0 else Cause.SIGN.value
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
    if rating.size < FEWEST_ROWS_FOR_A_CAUSE and view.kind != IDENTITY:
        return
    cause, power = likely_cause(view, model.fields[index], cell.log, low, high, model.segment_level > 0)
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
def _explain_value(rating: Rating, model: Model, workspace: Workspace, top: int, index: int) -> None:
    cell, field, views = workspace.cells[index], model.fields[index], workspace.views
    opened, usual = open_views(model, workspace, top, index), _usual_sign(model, workspace.nodes, index)
    if cell.sign_odds >= SUSPECT_ODDS and usual != np.sign(cell.value):
        if opened and usual:
            _explain_sign(rating, cell, views[heaviest(views, opened)], usual)
        else:  # The field is nearly always zero here.
            rating.flagged, rating.level, rating.low, rating.high = True, model.segment_level, 0, 0
            rating.size = min(model.memory.rows[workspace.nodes[model.segment_level]], len(views[0].row_weight))
    elif opened and cell.log != ABSENT and field.total >= FEWEST_VALUES:
        quoted_other_way = False
        for i in range(opened):
            weigh_if_right(views[i], cell.log, familiarity(field, cell.log))
            quoted_other_way |= views[i].kind == IDENTITY and views[i].densities[CLOSE] > FITS_IDENTITY
        if not (quoted_other_way and model.memory.rows[workspace.nodes[model.segment_level]] == 0):
            _explain_size(rating, model, workspace, index, views[heaviest(views, opened)], usual)
        if not rating.flagged and cell.together_odds >= SUSPECT_ODDS:
            alone = views[most_lenient_view(views, opened)]
            _ignore_other_fields(alone)
            _explain_size(rating, model, workspace, index, alone, usual)


@kernel
def explain(rating: Rating, model: Model, workspace: Workspace, top: int) -> None:
    """Try the suspect values, from the strangest down, until one is materially wrong."""
    cells, ceiling = workspace.cells, np.inf
    while not rating.flagged:
        index, most = -1, 0.0
        for each in range(len(cells)):
            # A broken relation raises the odds of all its members. Blame the one that is also strange by itself.
            blame = cells[each].odds * (1 + cells[each].together_odds)
            if cells[each].odds >= SUSPECT_ODDS and most < blame < ceiling:
                index, most = each, blame
        if index < 0:
            return
        _explain_value(rating, model, workspace, top, index)
        ceiling = most
    rating.field = index
    if is_placeholder(cells[index].value):
        rating.cause = Cause.PLACEHOLDER.value
        rating.score += math.log(PLACEHOLDER_ODDS)

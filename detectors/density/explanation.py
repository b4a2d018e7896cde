"""For a suspect record: which value is materially wrong, what was expected, and why."""

import math

import numpy as np

from detectors.contract import Cause
from detectors.density.causes import is_placeholder, likely_cause, swap_mends
from detectors.density.densities import CLOSE, weigh_if_right
from detectors.density.experts import heaviest, kindest_neighbours, open_views
from detectors.density.histograms import familiarity
from detectors.density.model import ABSENT, IDENTITY, NEIGHBOURS, SIGNS, Desk, Model, Struct, kernel
from detectors.density.ranges import SLACK, TAIL, expected_range, quantile
from detectors.density.signs import NEGATIVE, NOUGHT, POSITIVE, sign_share
from detectors.state import Array

SUSPECT_ODDS = 30
FEWEST_VALUES = 20  # Before a feed is scored, or a field's size is flagged.
FEWEST_ROWS_FOR_A_CAUSE = 3
BEYOND_ANY_SEGMENT = 12.0  # As a log, from the whole feed's range.
LARGEST_LOG = 700.0
PLACEHOLDER_ODDS = 100.0  # Multiplies the odds of a flagged value that is all nines.

VERDICT = np.dtype(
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
def _usual_sign(model: Model, nodes: Array, index: int) -> float:
    best, most = POSITIVE, 0.0
    for sign in range(SIGNS):
        share = sign_share(model.local, nodes, index, sign)
        if share > most:
            best, most = sign, share
    return 0.0 if best == NOUGHT else -1.0 if best == NEGATIVE else 1.0


@kernel
def _flag(verdict: Struct, view: Struct, sign: float, low: float, high: float) -> None:
    verdict.flagged, verdict.level, verdict.size = True, view.level, 0
    for i in range(view.rows):
        verdict.size += view.say[i] > 0
    verdict.low, verdict.high = min(sign * _exp(low), sign * _exp(high)), max(sign * _exp(low), sign * _exp(high))


@kernel
def _explain_sign(verdict: Struct, cell: Struct, view: Struct, usual: float) -> None:
    _flag(verdict, view, usual, quantile(view, TAIL) - SLACK, quantile(view, 1 - TAIL) + SLACK)
    verdict.cause = Cause.ZERO.value if cell.value == 0 else Cause.SIGN.value
    verdict.factor = usual * cell.value / _exp(quantile(view, 0.5))


@kernel
def _excused_as_new(view: Struct, local: Struct, log: float, low: float, high: float) -> bool:
    """A new segment may differ from its parent as its siblings do, but must keep a relation of three fields."""
    if view.kind != NEIGHBOURS and local.relation[1] != 0:
        return False
    margin = BEYOND_ANY_SEGMENT if view.level == 0 else high - low
    return low - margin < log < high + margin


@kernel
def _swapped_with(cells: Array, index: int, relation: Array, related: bool, low: float, high: float) -> int:
    for other in range(len(cells)):
        sign = 0.0
        for term in relation:
            sign += np.sign(term) * (related and abs(term) == other + 1)
        if (sign != 0 or cells[other].odds >= SUSPECT_ODDS) and swap_mends(cells, index, other, sign, low, high):
            return other
    return -1


@kernel
def _explain_size(verdict: Struct, model: Model, desk: Desk, index: int, view: Struct, usual: float) -> None:
    cell, local = desk.cells[index], model.local[view.node, index]
    low, middle, high = expected_range(view, cell.log)
    is_new = model.memory.rows[desk.nodes[model.segment_level]] == 0
    if math.isnan(low) or (is_new and _excused_as_new(view, local, cell.log, low, high)):
        return
    _flag(verdict, view, usual if usual else np.sign(cell.value), low, high)
    related = view.kind != NEIGHBOURS
    for term in range(2):
        verdict.partners[term] = abs(local.relation[term]) - 1 if related else -1
    verdict.factor = _exp(cell.log - middle)
    if verdict.size < FEWEST_ROWS_FOR_A_CAUSE and view.kind != IDENTITY:
        return
    cause, power = likely_cause(view, model.fields[index], cell.log, low, high, model.segment_level > 0)
    verdict.cause, verdict.factor = cause, 10.0**power if power else verdict.factor
    if cause == Cause.UNUSUAL.value or cause == Cause.FOREIGN.value:
        other = _swapped_with(desk.cells, index, local.relation[:], related, low, high)
        if other >= 0:
            verdict.cause, verdict.partners[0], verdict.partners[1] = Cause.SWAPPED.value, other, -1


@kernel
def _ignore_other_fields(view: Struct) -> None:
    """Give every trusted row the same say, and one expert all the weight."""
    for expert in range(len(view.weights)):
        view.weights[expert] = expert == CLOSE
    view.weight, view.total_say = 1, 0
    for i in range(view.rows):
        view.say[i] = view.say[i] > 0
        view.total_say += view.say[i]


@kernel
def _explain_value(verdict: Struct, model: Model, desk: Desk, top: int, index: int) -> None:
    cell, field, views = desk.cells[index], model.fields[index], desk.views
    opened, usual = open_views(model, desk, top, index), _usual_sign(model, desk.nodes, index)
    if cell.sign_odds >= SUSPECT_ODDS and usual != np.sign(cell.value):
        if opened and usual:
            _explain_sign(verdict, cell, views[heaviest(views, opened)], usual)
        else:  # The field is nearly always zero here.
            verdict.flagged, verdict.level, verdict.low, verdict.high = True, model.segment_level, 0, 0
            verdict.size = min(model.memory.rows[desk.nodes[model.segment_level]], len(views[0].say))
    elif opened and cell.log != ABSENT and field.total >= FEWEST_VALUES:
        quoted_other_way = False
        for i in range(opened):
            weigh_if_right(views[i], cell.log, familiarity(field, cell.log))
            quoted_other_way |= views[i].kind == IDENTITY and views[i].densities[CLOSE] > 1
        if not (quoted_other_way and model.memory.rows[desk.nodes[model.segment_level]] == 0):
            _explain_size(verdict, model, desk, index, views[heaviest(views, opened)], usual)
        if not verdict.flagged and cell.together_odds >= SUSPECT_ODDS:
            alone = views[kindest_neighbours(views, opened)]
            _ignore_other_fields(alone)
            _explain_size(verdict, model, desk, index, alone, usual)


@kernel
def explain(verdict: Struct, model: Model, desk: Desk, top: int) -> None:
    """Try the suspect values, from the strangest down, until one is materially wrong."""
    cells, ceiling = desk.cells, np.inf
    while not verdict.flagged:
        index, most = -1, 0.0
        for each in range(len(cells)):
            # A broken relation accuses all its members. The one that is also strange by itself is the likeliest.
            blame = cells[each].odds * (1 + cells[each].together_odds)
            if cells[each].odds >= SUSPECT_ODDS and most < blame < ceiling:
                index, most = each, blame
        if index < 0:
            return
        _explain_value(verdict, model, desk, top, index)
        ceiling = most
    verdict.field = index
    if is_placeholder(cells[index].value):
        verdict.cause = Cause.PLACEHOLDER.value
        verdict.score += math.log(PLACEHOLDER_ODDS)

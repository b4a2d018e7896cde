"""Gives one value its odds of being an error, and lets it teach what is kept for its field."""

from oddlot._detectors.contract import TRUST
from oddlot._detectors.density.context import (
    count_doubt,
    count_outcome,
    discount,
    follow_surprise,
    lift,
    situation_of,
    surprise_cell,
)
from oddlot._detectors.density.digits import classify_digits, count_digits, digits_share
from oddlot._detectors.density.experts import heaviest, judge_size, open_views, reward
from oddlot._detectors.density.habits import in_usual_unit, note_sign, note_unit, share_of_sign
from oddlot._detectors.density.histograms import count_value, familiarity
from oddlot._detectors.density.learning import FIRST_DISTRUST_ODDS, PROBATION, believed, distrust_odds
from oddlot._detectors.density.model import (
    ABSENT,
    CERTAIN_ODDS,
    NINES,
    NO_PATTERN,
    OLD_LEVEL,
    POWER_OF_TEN,
    RARE_SIGN,
    SUSPECT_ODDS,
    Cell,
    Field,
    Habit,
    Model,
    View,
    Workspace,
    kernel,
)
from oddlot._detectors.density.powers import is_power_of_ten_out
from oddlot._detectors.density.series import LEAST_MOVE, break_of_series, is_long_step, is_ordinary_step
from oddlot._detectors.density.signs import (
    FLIP_SHARE,
    NEGATIVE,
    NOUGHT,
    POSITIVE,
    sign_context,
    sign_odds,
    sign_of,
    sign_share,
)
from oddlot._detectors.placeholders import NEVER_LEARNED, NINES_ODDS, NO_NEW_PRICE

GROSS_ODDS = 500  # From these on, a value does not even enter the feed's histograms.
LEAST_DENSITY = 1e-20  # Keeps a division finite.
FOUNDING_VALUES = 500  # A sign that is among a field's first values has always been in use.
JUMP_ODDS = 3.0  # Below these, another baseline knows the value, as the reporter's own knows its weekends.
NONE_COUNTED = 0.5
SIGN_IN_USE = 3.0  # The feed's count of trusted values that have it, which decays.
# Shares of a reporter's values. A frequent sign may be a new kind of business, such as refunds: it still alerts, but
# does not outrank the errors that are seen once. A common one is learned.
FREQUENT_SIGN, COMMON_SIGN = 0.002, 0.02


@kernel
def judge_value(
    model: Model,
    workspace: Workspace,
    habit: Habit,
    top: int,
    index: int,
    not_positive: int,
    simultaneous: bool,
    learns: bool,
) -> None:
    cell, field, views = workspace.cells[index], model.fields[index], workspace.views
    segment, sign = workspace.nodes[model.segment_level], sign_of(cell.value)
    cell.distrust_odds = distrust_odds(field.total)
    signs_before = sign_context(field, cell.value, not_positive)
    cell.sign_odds = sign_odds(field, sign_share(model.local, workspace.nodes, index, sign), signs_before, sign)
    situation = situation_of(simultaneous, not_positive > 0, model.memory.rows[segment] == 0)
    opened, right, context, outcome, overstated = 0, 0.0, 0, 0, discount(field, situation)
    if cell.log != ABSENT:
        classify_digits(cell)
        opened = open_views(model, workspace, top, index)
    if opened:
        known, baseline = familiarity(field, cell.log), views[heaviest(views, opened)]
        right = judge_size(cell, known, baseline, views, opened)
        context, outcome = surprise_cell(field, cell.surprise, simultaneous)
        cell.digits_share = digits_share(field, cell, known.repeats)
        cell.odds = cell.odds / (lift(field.surprises, context, outcome) * cell.digits_share) + cell.together_odds
        if learns:
            count_doubt(field, situation, cell.odds)
        if cell.nines:
            _judge_nines(cell, model.memory.rows[segment] >= PROBATION)
        elif cell.learning != TRUST:
            _judge_size_patterns(model, workspace, index, baseline, opened)
            if views[opened - 1].level == baseline.level == model.segment_level == len(workspace.nodes) - 2:
                _judge_first_in_segment(cell, habit, learns)
    elif cell.nines and model.local[segment, index].accused:  # A long run of them has emptied the windows.
        _accuse(cell, NINES)
        cell.log, cell.unlearned = ABSENT, True
    suspect = cell.odds + cell.sign_odds >= SUSPECT_ODDS and not cell.nines
    if suspect and is_ordinary_step(model.memory, segment, index, cell.value, cell.sign_odds > 1):
        _excuse(cell)
        cell.sign_odds = min(cell.sign_odds, 1.0)
    if opened and learns and believed(cell):
        reward(field, model.local, index, views, opened, right + LEAST_DENSITY)
        count_outcome(field.surprises, context, outcome)
        follow_surprise(field, cell.surprise)

    # A size that is odd as well suggests another kind of value, such as a spread among prices, and that may be learned.
    flipped = sign != NOUGHT and cell.odds * cell.digits_share < SUSPECT_ODDS <= cell.sign_odds
    cell.score_odds = (cell.odds - cell.together_odds) / overstated + cell.together_odds + cell.sign_odds
    cell.odds += cell.sign_odds
    if flipped:
        _judge_sign_pattern(model, workspace, habit, index, sign)
    if learns:
        _teach_field(field, cell, signs_before)
        note_sign(habit, cell.value)


@kernel
def _teach_field(field: Field, cell: Cell, signs_before: int) -> None:
    # A rare amount must be able to become familiar, but a burst of gross errors must not.
    if cell.log != ABSENT and not cell.unlearned and (believed(cell) or cell.odds * cell.digits_share < GROSS_ODDS):
        count_value(field, cell.log)
        count_digits(field, cell)
    if believed(cell):
        count_outcome(field.sign_runs, signs_before, sign_of(cell.value))
        field.last_sign = sign_of(cell.value)


@kernel
def _accuse(cell: Cell, pattern: int) -> None:
    cell.pattern, cell.odds, cell.digits_share = pattern, max(cell.odds, CERTAIN_ODDS), 1.0


@kernel
def _excuse(cell: Cell) -> None:
    cell.odds, cell.together_odds, cell.pattern = min(cell.odds, 1.0), 0.0, NO_PATTERN


@kernel
def _judge_nines(cell: Cell, is_settled: bool) -> None:
    cell.odds, cell.unlearned = cell.odds * NINES_ODDS, abs(cell.value) >= NEVER_LEARNED
    if cell.odds >= FIRST_DISTRUST_ODDS:
        cell.pattern = NINES
        cell.unlearned |= is_settled and abs(cell.surprise) > NO_NEW_PRICE


@kernel
def _judge_size_patterns(model: Model, workspace: Workspace, index: int, baseline: View, opened: int) -> None:
    cell = workspace.cells[index]
    pattern = _series_broken(model, workspace, index)
    in_segment = pattern != OLD_LEVEL and baseline.level >= model.segment_level
    if in_segment and is_power_of_ten_out(cell, model.memory, baseline, workspace.views, opened):
        pattern = POWER_OF_TEN
    if pattern != NO_PATTERN:
        _accuse(cell, pattern)


@kernel
def _judge_first_in_segment(cell: Cell, habit: Habit, learns: bool) -> None:
    """The reporter has no trusted value here yet, so only its other segments can show that this is its convention."""
    if in_usual_unit(habit, cell):
        _excuse(cell)
    elif learns:
        note_unit(habit, cell, cell.odds >= SUSPECT_ODDS)


@kernel
def _series_broken(model: Model, workspace: Workspace, index: int) -> int:
    """Try the segment's series, then the reporter's. A value that goes on from the latest of either breaks neither."""
    cell, nodes = workspace.cells[index], workspace.nodes
    segment, own = model.local[nodes[model.segment_level], index], model.local[nodes[-1], index]
    for level in range(model.segment_level, len(nodes)):
        local = model.local[nodes[level], index]
        if is_long_step(local, cell.log) and not local.came_back:
            near_own = model.memory.rows[nodes[-1]] > 0 and abs(cell.log - own.latest) < LEAST_MOVE
            if near_own or abs(cell.log - segment.latest) < LEAST_MOVE:
                break
            pattern = break_of_series(model.memory, nodes[level], index, cell.log)
            if pattern == OLD_LEVEL or (pattern != NO_PATTERN and cell.odds >= JUMP_ODDS):
                cell.level = level
                return pattern
    return NO_PATTERN


@kernel
def _judge_sign_pattern(model: Model, workspace: Workspace, habit: Habit, index: int, sign: int) -> None:
    """A sign is no error if the feed has always had it, or the reporter often has it, or has no other here."""
    cell, root, own = workspace.cells[index], workspace.nodes[0], workspace.nodes[-1]
    in_use = model.fields[index].total < FOUNDING_VALUES or model.local[root, index].signs[sign] >= SIGN_IN_USE
    opposite = model.local[own, index].signs[POSITIVE + NEGATIVE - sign]
    only_sign, share = model.memory.rows[own] >= PROBATION and opposite < NONE_COUNTED, share_of_sign(habit, sign)
    if not (in_use or only_sign or share >= COMMON_SIGN):
        _accuse(cell, RARE_SIGN)
        if share > FREQUENT_SIGN:
            cell.score_odds = min(cell.score_odds, FLIP_SHARE / share)

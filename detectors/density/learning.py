"""Adding a record to the windows, and deciding which of its values to trust."""

import math

from oddlot._detectors.contract import TRUST, WINDOW
from oddlot._detectors.density.model import (
    ABSENT,
    CERTAIN_ODDS_PER_VALUE,
    JUMP,
    NO_PATTERN,
    OLD_LEVEL,
    RARE_SIGN,
    Cell,
    Local,
    Memory,
    Model,
    Workspace,
    kernel,
    logs_of,
    trust_of,
)
from oddlot._detectors.density.relations import search, search_is_due
from oddlot._detectors.density.series import note_step
from oddlot._detectors.density.signs import count_sign, sign_of

# A field that has had few values meets many right ones that are new to it, so it believes more. A mature field gains
# more by distrust, which keeps a burst of errors from becoming its baseline.
FIRST_DISTRUST_ODDS, MATURE_DISTRUST_ODDS = 50, 32
YOUNG_EXTRA_ODDS, YOUNG_VALUES = 125, 8_000
FOUNDING_ROWS = 4  # A new segment has nothing better to go on than these.
PROBATION, LASTING = 16, 12  # A level has changed when so many of the last rows were distrusted.
WITNESSES, WITNESS_GAP = 2, 0.1  # A second mode needs so many other values, each so close as a log.
FAR, FAR_WITNESSES = 3.0, 8  # One that is so far away needs more, or scattered unit errors would vouch for each other.


@kernel
def distrust_odds(values: float) -> float:
    """Never so high that an error which is certain in a short feed would be believed."""
    by_age = MATURE_DISTRUST_ODDS + YOUNG_EXTRA_ODDS * YOUNG_VALUES / (values + YOUNG_VALUES)
    return min(by_age, max(CERTAIN_ODDS_PER_VALUE * values, FIRST_DISTRUST_ODDS))


@kernel
def believed(cell: Cell) -> bool:
    return cell.pattern == NO_PATTERN and (cell.odds < cell.distrust_odds or cell.learning == TRUST)


@kernel
def _review(memory: Memory, node: int, field: int, local: Local, cell: Cell) -> None:
    """Trust values after all if the level has changed, or if they form a second mode.

    A mode that breaks a relation or fits a pattern of error is never trusted.
    """
    logs, trust, rows = logs_of(memory, node, field), trust_of(memory, node, field), memory.rows[node]
    due = (rows - PROBATION) % WINDOW
    if trust[due] or logs[due] == ABSENT:
        return
    distrusted = alike = 0
    for row in range(rows - PROBATION, rows):
        distrusted += not trust[row % WINDOW] and logs[row % WINDOW] != ABSENT
    if distrusted >= LASTING:
        for row in range(rows - PROBATION, rows):
            trust[row % WINDOW] = logs[row % WINDOW] != ABSENT
        if cell.log != ABSENT:
            local.latest = cell.log
        local.came_back |= cell.pattern == OLD_LEVEL
    elif local.relation[0] == 0 and not local.accused >> (PROBATION - 1):
        for i in range(min(rows, WINDOW)):
            alike += abs(logs[i] - logs[due]) < WITNESS_GAP
        trust[due] = alike > (FAR_WITNESSES if abs(logs[due] - local.latest) > FAR else WITNESSES)


@kernel
def remember(model: Model, workspace: Workspace, private: bool) -> None:
    memory = model.memory
    founding = memory.rows[workspace.nodes[model.segment_level]] < FOUNDING_ROWS
    for level in range(len(workspace.nodes)):
        node, finest = workspace.nodes[level], level == len(workspace.nodes) - 1
        row = memory.rows[node]
        if private and not finest and row >= WINDOW:
            continue
        memory.rows[node] += 1
        founds = row < FOUNDING_ROWS and (founding or level < model.segment_level)
        for index in range(len(workspace.cells)):
            cell, local = workspace.cells[index], model.local[node, index]
            log = ABSENT if cell.unlearned else cell.log
            logs_of(memory, node, index)[row % WINDOW] = log
            trusted = log != ABSENT and (founds or believed(cell))
            trust_of(memory, node, index)[row % WINDOW] = trusted
            if trusted:
                note_step(local, log)
            local.accused = local.accused << 1 | (cell.pattern != NO_PATTERN and cell.pattern != JUMP)
            if not (math.isnan(cell.value) or cell.unlearned or cell.pattern == RARE_SIGN):
                count_sign(local, sign_of(cell.value))
            if level >= model.segment_level and row + 1 >= PROBATION:
                _review(memory, node, index, local, cell)
        if search_is_due(row + 1):
            for index in range(len(workspace.cells)):
                search(memory, node, index, model.fields[index].declared[:], model.local[node, index])

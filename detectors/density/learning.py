"""Adding a record to the windows, and deciding which of its values to trust."""

import math

from oddlot._detectors.contract import TRUST, WINDOW
from oddlot._detectors.density.model import (
    ABSENT,
    Cell,
    Memory,
    Model,
    Workspace,
    kernel,
    logs_of,
    trust_of,
)
from oddlot._detectors.density.relations import search, search_is_due
from oddlot._detectors.density.signs import count_sign, sign_of

DISTRUST_ODDS = 50
FOUNDING_ROWS = 4  # A new segment has nothing better to go on than these.
PROBATION, LASTING = 16, 12  # A level has changed when so many of the last rows were distrusted.
WITNESSES, WITNESS_GAP = 2, 0.1  # A second mode needs so many other values, each so close as a log.


@kernel
def believed(cell: Cell) -> bool:
    return cell.odds < DISTRUST_ODDS or cell.learning == TRUST


@kernel
def _review(memory: Memory, node: int, field: int, related: bool) -> None:
    """Trust values after all if the level has changed, or if they form a second mode that breaks no relation."""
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
    elif not related:
        for i in range(min(rows, WINDOW)):
            alike += abs(logs[i] - logs[due]) < WITNESS_GAP
        trust[due] = alike > WITNESSES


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
            logs_of(memory, node, index)[row % WINDOW] = cell.log
            trust_of(memory, node, index)[row % WINDOW] = cell.log != ABSENT and (founds or believed(cell))
            if not math.isnan(cell.value):
                count_sign(local, sign_of(cell.value))
            if level >= model.segment_level and row + 1 >= PROBATION:
                _review(memory, node, index, local.relation[0] != 0)
        if search_is_due(row + 1):
            for index in range(len(workspace.cells)):
                search(memory, node, index, model.fields[index].declared[:], model.local[node, index])

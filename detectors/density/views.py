"""A view turns a node's rows into predictions of one field: what each row expects, and how much weight it has."""

from oddlot._detectors.density.model import (
    ABSENT,
    ONE,
    ZERO,
    Cells,
    Column,
    Local,
    Memory,
    View,
    at_least,
    at_most,
    f32,
    kernel,
    logs_of,
    span,
    trust_of,
)
from oddlot._detectors.density.relations import unpack

NEAR = 0.07  # A row this far from the record, in its other fields, has half the weight of an equal one.
FARTHEST = f32(9)  # The most that one field adds to a squared distance.
STRETCH = 1.8  # A row that a relation must scale by this log has a quarter of the weight.


@kernel
def measure_distances(memory: Memory, node: int, cells: Cells, distances: Column) -> None:
    rows = span(memory.rows[node])
    for i in range(rows):
        distances[i] = 0
    for field in range(len(cells)):
        log, logs = cells[field].log, logs_of(memory, node, field)
        for i in range(rows):
            distances[i] += at_most((log - logs[i]) * (log - logs[i]), FARTHEST)


@kernel
def lay_out_neighbours(view: View, memory: Memory, field: int, log: float, distances: Column) -> None:
    """Each row expects its own value. Those that resemble the record in the other fields have most weight."""
    logs, trust = logs_of(memory, view.node, field), trust_of(memory, view.node, field)
    total = ZERO
    for i in range(view.rows):
        elsewhere = at_least(distances[i] - at_most((log - logs[i]) * (log - logs[i]), FARTHEST), ZERO)
        row_weight = trust[i] / (ONE + elsewhere * f32(NEAR**-2))
        view.expected[i], view.row_weight[i] = logs[i], row_weight
        total += row_weight
    view.total_weight = total


@kernel
def lay_out_relation(view: View, memory: Memory, field: int, cells: Cells, local: Local) -> None:
    """Each row expects the value that would give the record the same signed sum as its own."""
    (a, sign_a), (b, sign_b) = unpack(local.relation[0], field), unpack(local.relation[1], field)
    own_a, own_b, node = cells[a].log, cells[b].log, view.node
    view.total_weight = total = ZERO
    if sign_a == 0 or own_a == ABSENT or own_b == ABSENT:
        return
    logs, logs_a, logs_b = logs_of(memory, node, field), logs_of(memory, node, a), logs_of(memory, node, b)
    trust, trust_a, trust_b = trust_of(memory, node, field), trust_of(memory, node, a), trust_of(memory, node, b)
    for i in range(view.rows):
        scale = sign_a * (logs_a[i] - own_a) + sign_b * (logs_b[i] - own_b)
        # Without this, a row quoted the other way round would make an inverted rate look right.
        strain = ONE + scale * scale * f32(STRETCH**-2)
        row_weight = trust[i] * trust_a[i] * trust_b[i] / (strain * strain)
        view.expected[i], view.row_weight[i] = logs[i] + scale, row_weight
        total += row_weight
    view.total_weight = total


@kernel
def lay_out_identity(view: View, field: int, cells: Cells, local: Local) -> None:
    """For a new segment, which may quote either way round: the nearest product or quotient of the two partners."""
    a, b = cells[unpack(local.relation[0], field)[0]].log, cells[unpack(local.relation[1], field)[0]].log
    log = cells[field].log
    size = abs(a + b) if abs(abs(log) - abs(a + b)) < abs(abs(log) - abs(a - b)) else abs(a - b)
    view.rows, view.expected[0], view.row_weight[0] = 1, size if log > 0 else -size, ONE
    view.total_weight = local.relation[1] != 0 and a != ABSENT and b != ABSENT


@kernel
def variance(view: View) -> float:
    """Of the predictions, with an equal weight for every trusted row."""
    rows = total = squares = ZERO
    for i in range(view.rows):
        trusted = f32(view.row_weight[i] > 0)
        rows += trusted
        total += trusted * view.expected[i]
        squares += trusted * view.expected[i] * view.expected[i]
    return squares / rows - (total / rows) ** 2

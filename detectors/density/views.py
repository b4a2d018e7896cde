"""Views turn a node's rows into predictions of one field: what each row expects, and how much say it has."""

from detectors.contract import WINDOW
from detectors.density.model import (
    ABSENT,
    NEIGHBOURS,
    ONE,
    RELATION,
    ZERO,
    Desk,
    Model,
    f32,
    kernel,
    logs_of,
    span,
    trust_of,
)
from detectors.density.relations import unpack

NEAR = 0.15
FARTHEST = f32(9)


@kernel
def coarsest_level(model: Model, desk: Desk) -> int:
    """Use the two finest levels, and coarser ones until one has a full window."""
    level = max(len(desk.nodes) - 2, 0)
    while level > 0 and model.count[desk.nodes[level]] < WINDOW:
        level -= 1
    return level


@kernel
def measure_distances(model: Model, desk: Desk, top: int) -> None:
    for level in range(top, len(desk.nodes)):
        node, distance = desk.nodes[level], desk.distance[level]
        rows = span(model, node)
        for i in range(rows):
            distance[i] = 0
        for field in range(len(desk.logs)):
            log, logs = desk.logs[field], logs_of(model, node, field)
            for i in range(rows):
                distance[i] += min((log - logs[i]) * (log - logs[i]), FARTHEST)


@kernel
def view_neighbours(model: Model, desk: Desk, level: int, field: int) -> float:
    """Rows that resemble the record in its other fields have most say. Returns the total say."""
    node, log, distance = desk.nodes[level], desk.logs[field], desk.distance[level]
    logs, trust = logs_of(model, node, field), trust_of(model, node, field)
    expected, say = desk.expected[level, NEIGHBOURS], desk.say[level, NEIGHBOURS]
    total = ZERO
    for i in range(span(model, node)):
        others = max(distance[i] - min((log - logs[i]) * (log - logs[i]), FARTHEST), ZERO)
        expected[i], say[i] = logs[i], trust[i] / (ONE + others * f32(NEAR**-2))
        total += say[i]
    return total


@kernel
def view_relation(model: Model, desk: Desk, level: int, field: int) -> float:
    """Each row expects the value that would give the record the same sum. Returns the total say."""
    node = desk.nodes[level]
    a, sign_a = unpack(model.relations[node, field, 0], field)
    b, sign_b = unpack(model.relations[node, field, 1], field)
    own_a, own_b = desk.logs[a], desk.logs[b]
    if sign_a == 0 or own_a == ABSENT or own_b == ABSENT:
        return ZERO
    logs, logs_a, logs_b = logs_of(model, node, field), logs_of(model, node, a), logs_of(model, node, b)
    trust, trust_a, trust_b = trust_of(model, node, field), trust_of(model, node, a), trust_of(model, node, b)
    expected, say = desk.expected[level, RELATION], desk.say[level, RELATION]
    total = ZERO
    for i in range(span(model, node)):
        expected[i] = logs[i] + sign_a * (logs_a[i] - own_a) + sign_b * (logs_b[i] - own_b)
    for i in range(span(model, node)):
        say[i] = trust[i] * trust_a[i] * trust_b[i]
        total += say[i]
    return total

"""Every view has four experts. Their densities are mixed by weights that are learned as the feed runs."""

import numpy as np

from oddlot._detectors.arrays import Nodes
from oddlot._detectors.density.context import expected_surprise
from oddlot._detectors.density.densities import (
    CLOSE,
    INVERTED_SHARE,
    absurdity,
    error_density,
    weigh_if_right,
    weigh_if_wrong,
)
from oddlot._detectors.density.histograms import Familiarity
from oddlot._detectors.density.model import (
    EXPERTS,
    FALLBACK,
    IDENTITY,
    NEIGHBOURS,
    RELATION,
    SIZE_CLASSES,
    ZERO,
    Cell,
    Counts,
    Field,
    Local,
    Locals,
    Model,
    View,
    Views,
    Workspace,
    at_least,
    at_most,
    f32,
    kernel,
    rough_log2,
    span,
)
from oddlot._detectors.density.relations import FIRST_SEARCH
from oddlot._detectors.density.views import lay_out_identity, lay_out_neighbours, lay_out_relation, variance

ENOUGH_ROWS = 48  # A thinner node borrows from its parent.
ELSEWHERE, ANYTHING = 0, 1  # The fallback's experts: any value that the feed has had, and any slip.
# By kind of view and expert.
FIRST_WEIGHTS = np.array([[1, 0.3, 1, 0.3], [3, 0.9, 3, 0.9], [1, 1, 0, 0], [0.1, 0.2, 0, 0]], f32)
FEED_RATE, NODE_RATE = f32(0.1), f32(0.3)  # How fast the feed's weights and a node's own are learned.
# No weight leaves these bounds, so that any expert can come back.
LEAST_FEED_WEIGHT, MOST_FEED_WEIGHT, LEAST_NODE_WEIGHT, MOST_NODE_WEIGHT = f32(1e-4), f32(1e4), f32(1e-3), f32(1e3)
NO_WEIGHT, NO_DENSITY = 1e-12, 1e-9  # Keep divisions finite.
TOGETHER_SHARE = 0.3  # Errors that scale a relation's members together, against those in one member alone.
FEED_SHARE = 0.1  # How much it counts for such members that other segments have values of their size.
ORDINARY_DENSITY = 0.01  # Among close values. A member that has it needs no judging on its own.
LEAST_VARIANCE, MOST_VARIANCE = 0.01, 1.0


@kernel
def coarsest_level(count: Counts, nodes: Nodes, segment_level: int) -> int:
    level = segment_level
    while level > 0 and count[nodes[level]] < ENOUGH_ROWS:
        level -= 1
    return level


@kernel
def _weigh_experts(view: View, size: float, field: Field, local: Local) -> None:
    """The feed's weights go by the view's size, so a thin node starts from what other thin nodes taught."""
    view.size_class = min(max(int(rough_log2(size) + SIZE_CLASSES // 2), 0), SIZE_CLASSES - 1)
    total = ZERO
    for expert in range(EXPERTS):
        learned = field.weights[view.level, view.kind, view.size_class, expert] * local.weights[view.kind, expert]
        view.weights[expert] = FIRST_WEIGHTS[view.kind, expert] * learned
        total += view.weights[expert]
    view.weight = total


@kernel
def open_views(model: Model, workspace: Workspace, top: int, index: int) -> int:
    """Lay out the views that have trusted rows for a field, then the fallback. Returns the fallback's place."""
    opened, field, memory = 0, model.fields[index], model.memory
    lean = expected_surprise(field)
    for level in range(top, len(workspace.nodes)):
        node = workspace.nodes[level]
        unrelated = level == 0 < model.segment_level and memory.rows[workspace.nodes[1]] < FIRST_SEARCH
        for kind in range(IDENTITY + unrelated):
            view = workspace.views[opened]
            view.level, view.node, view.kind, view.rows = level, node, kind, span(memory.rows[node])
            view.lean = lean
            if kind == NEIGHBOURS:
                lay_out_neighbours(view, memory, index, workspace.cells[index].log, workspace.distances[level])
            elif kind == RELATION:
                lay_out_relation(view, memory, index, workspace.cells, model.local[node, index])
            else:
                lay_out_identity(view, index, workspace.cells, model.local[node, index])
            if view.total_weight > NO_WEIGHT:
                _weigh_experts(view, view.total_weight, field, model.local[node, index])
                opened += 1
    view = workspace.views[opened]
    view.level, view.node, view.kind = len(workspace.nodes) - 1, workspace.nodes[-1], FALLBACK
    _weigh_experts(
        view, f32(memory.rows[workspace.nodes[model.segment_level]] + 0.5), field, model.local[view.node, index]
    )
    return opened


@kernel
def heaviest(views: Views, opened: int) -> int:
    best = 0
    for i in range(opened):
        if views[i].weight > views[best].weight:
            best = i
    return best


@kernel
def most_lenient_view(views: Views, opened: int) -> int:
    """The view that finds the value's size least odd without leaning on a relation. The first view is of this kind."""
    best = 0
    for i in range(opened):
        if views[i].kind == NEIGHBOURS and views[i].wide > views[best].wide:
            best = i
    return best


@kernel
def _together_odds(log: float, known: Familiarity, views: Views, opened: int) -> float:
    """Two members that are wrong by one factor keep their relation, so each one's size is also judged without it."""
    alone = views[most_lenient_view(views, opened)]
    if alone.densities[CLOSE] > ORDINARY_DENSITY:
        return 0.0
    # Amounts stray far beyond a window's range, and rates do not.
    looseness = min(max(variance(views[0]), LEAST_VARIANCE), MOST_VARIANCE)
    right = alone.densities[CLOSE] + looseness * (alone.wide + FEED_SHARE * known.nearby) + NO_DENSITY
    errors = weigh_if_wrong(alone, log)
    return TOGETHER_SHARE * (errors.slip + INVERTED_SHARE * errors.inverted + absurdity(errors)) / right


@kernel
def judge_size(cell: Cell, known: Familiarity, baseline: View, views: Views, opened: int) -> float:
    """Set the value's odds and surprise, and return its density under the mixture."""
    fallback = views[opened]
    errors = weigh_if_wrong(baseline, cell.log)
    # Among round amounts this expert takes nearly all the weight, so it must not rule out a value for being new.
    elsewhere = known.density + known.unseen
    fallback.densities[ELSEWHERE], fallback.densities[ANYTHING] = elsewhere, errors.slip
    right = fallback.weights[ELSEWHERE] * elsewhere + fallback.weights[ANYTHING] * errors.slip
    weight = fallback.weight
    for i in range(opened):
        right += weigh_if_right(views[i], cell.log, known)
        weight += views[i].weight
    right /= weight
    cell.odds, cell.surprise = error_density(errors, known) / (right + NO_DENSITY), errors.surprise
    if baseline.kind != NEIGHBOURS:
        cell.together_odds = _together_odds(cell.log, known, views, opened)
    return right


@kernel
def reward(field: Field, local: Locals, index: int, views: Views, opened: int, right: float) -> None:
    """Move weight to the experts that gave the value more density than the mixture did."""
    weight = ZERO
    for i in range(opened + 1):
        weight += views[i].weight
    per_weight, per_density = f32(1 / weight), f32(1 / right)
    for i in range(opened + 1):
        view = views[i]
        shared, own = field.weights[view.level, view.kind, view.size_class], local[view.node, index].weights[view.kind]
        for expert in range(EXPERTS):
            gain = view.weights[expert] * per_weight * (view.densities[expert] * per_density - f32(1))
            moved = shared[expert] + shared[expert] * FEED_RATE * gain
            shared[expert] = at_most(at_least(moved, LEAST_FEED_WEIGHT), MOST_FEED_WEIGHT)
            moved = own[expert] + own[expert] * NODE_RATE * gain
            own[expert] = at_most(at_least(moved, LEAST_NODE_WEIGHT), MOST_NODE_WEIGHT)

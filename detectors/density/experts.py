"""Every view has four experts. Their densities are mixed by weights that are learned as the feed runs."""

import numpy as np

from oddlot._detectors.density.densities import (
    CLOSE,
    INVERTED_SHARE,
    absurdity,
    error_density,
    weigh_if_right,
    weigh_if_wrong,
)
from oddlot._detectors.density.histograms import Familiarity, familiarity
from oddlot._detectors.density.model import (
    EXPERTS,
    FALLBACK,
    IDENTITY,
    NEIGHBOURS,
    RELATION,
    SIZE_CLASSES,
    ZERO,
    Model,
    Struct,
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
from oddlot._detectors.state import Array

ENOUGH_ROWS = 48  # A thinner node borrows from its parent.
ELSEWHERE, ANYTHING = 0, 1  # The fallback's experts: any value that the feed has had, and any slip.
# By kind of view and expert.
FIRST_WEIGHTS = np.array([[1, 0.3, 1, 0.3], [3, 0.9, 3, 0.9], [1, 1, 0, 0], [0.1, 0.1, 0, 0]], f32)
FEED_RATE, NODE_RATE = f32(0.1), f32(0.3)
TOGETHER_SHARE = 0.3  # Errors that scale a relation's members together, against those in one member alone.
FEED_SHARE = 0.1  # How far other segments' sizes vouch for such members.


@kernel
def coarsest_level(count: Array, nodes: Array, segment_level: int) -> int:
    level = segment_level
    while level > 0 and count[nodes[level]] < ENOUGH_ROWS:
        level -= 1
    return level


@kernel
def _weigh_experts(view: Struct, size: float, field: Struct, local: Struct) -> None:
    """The feed's weights go by the view's size, so a thin node starts from what other thin nodes taught."""
    view.size_class = min(max(int(rough_log2(size) + 12), 0), SIZE_CLASSES - 1)
    total = ZERO
    for expert in range(EXPERTS):
        learned = field.weights[view.level, view.kind, view.size_class, expert] * local.weights[view.kind, expert]
        view.weights[expert] = FIRST_WEIGHTS[view.kind, expert] * learned
        total += view.weights[expert]
    view.weight = total


@kernel
def open_views(model: Model, workspace: Workspace, top: int, index: int) -> int:
    """Lay out the views that have something to say of a field, then the fallback. Returns the fallback's place."""
    opened, field, memory = 0, model.fields[index], model.memory
    for level in range(top, len(workspace.nodes)):
        node = workspace.nodes[level]
        unrelated = level == 0 < model.segment_level and memory.rows[workspace.nodes[1]] < FIRST_SEARCH
        for kind in range(IDENTITY + unrelated):
            view = workspace.views[opened]
            view.level, view.node, view.kind, view.rows = level, node, kind, span(memory.rows[node])
            if kind == NEIGHBOURS:
                lay_out_neighbours(view, memory, index, workspace.cells[index].log, workspace.distances[level])
            elif kind == RELATION:
                lay_out_relation(view, memory, index, workspace.cells, model.local[node, index])
            else:
                lay_out_identity(view, index, workspace.cells, model.local[node, index])
            if view.total_weight > 1e-12:
                _weigh_experts(view, view.total_weight, field, model.local[node, index])
                opened += 1
    view = workspace.views[opened]
    view.level, view.node, view.kind = len(workspace.nodes) - 1, workspace.nodes[-1], FALLBACK
    _weigh_experts(
        view, f32(memory.rows[workspace.nodes[model.segment_level]] + 0.5), field, model.local[view.node, index]
    )
    return opened


@kernel
def heaviest(views: Array, opened: int) -> int:
    best = 0
    for i in range(opened):
        if views[i].weight > views[best].weight:
            best = i
    return best


@kernel
def kindest_neighbours(views: Array, opened: int) -> int:
    """The view that finds the value's size least odd without leaning on a relation. The first view is of this kind."""
    best = 0
    for i in range(opened):
        if views[i].kind == NEIGHBOURS and views[i].wide > views[best].wide:
            best = i
    return best


@kernel
def _together_odds(log: float, known: Familiarity, views: Array, opened: int) -> float:
    """A relation vouches for two members that are wrong together, so each one's size is also judged without it."""
    alone = views[kindest_neighbours(views, opened)]
    if alone.densities[CLOSE] > 0.01:
        return 0.0
    # Amounts stray far beyond a window's range, and rates do not.
    looseness = min(max(variance(views[0]), 0.01), 1.0)
    right = alone.densities[CLOSE] + looseness * (alone.wide + FEED_SHARE * known.nearby) + 1e-9
    errors = weigh_if_wrong(alone, log)
    return TOGETHER_SHARE * (errors.slip + INVERTED_SHARE * errors.inverted + absurdity(errors)) / right


@kernel
def judge_size(cell: Struct, field: Struct, views: Array, opened: int) -> float:
    """Set the value's odds and surprise, and return its density under the mixture."""
    known, baseline, fallback = familiarity(field, cell.log), views[heaviest(views, opened)], views[opened]
    errors = weigh_if_wrong(baseline, cell.log)
    fallback.densities[ELSEWHERE], fallback.densities[ANYTHING] = known.density, errors.slip
    right = fallback.weights[ELSEWHERE] * known.density + fallback.weights[ANYTHING] * errors.slip
    weight = fallback.weight
    for i in range(opened):
        right += weigh_if_right(views[i], cell.log, known)
        weight += views[i].weight
    right /= weight
    cell.odds, cell.surprise = error_density(errors, known) / (right + 1e-9), errors.surprise
    if baseline.kind != NEIGHBOURS:
        cell.together_odds = _together_odds(cell.log, known, views, opened)
    return right


@kernel
def reward(field: Struct, local: Array, index: int, views: Array, opened: int, right: float) -> None:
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
            shared[expert] = at_most(at_least(shared[expert] + shared[expert] * FEED_RATE * gain, f32(1e-4)), f32(1e4))
            own[expert] = at_most(at_least(own[expert] + own[expert] * NODE_RATE * gain, f32(1e-3)), f32(1e3))

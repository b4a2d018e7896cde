"""Experts are a level, a view and a bandwidth. Their densities are mixed by weights learned as the feed runs."""

import math

import numpy as np

from detectors.density.histograms import feed_density, roundness
from detectors.density.model import (
    BANDWIDTHS,
    NARROW,
    NEIGHBOURS,
    ONE,
    VIEWS,
    WIDE,
    ZERO,
    Desk,
    Model,
    f32,
    kernel,
    rough_log2,
    span,
)
from detectors.density.views import view_neighbours, view_relation
from detectors.state import Array

NARROW_WIDTH, WIDE_WIDTH, TOOTH_WIDTH = 0.0005, 0.35, 0.01
LN10 = f32(math.log(10))
SIZE_CLASSES = 24


@kernel
def _bump(gap: float, inverse_width: float) -> float:
    base = ONE + gap * gap * (inverse_width * inverse_width)
    return f32(2 / math.pi) * inverse_width / (base * base)


@kernel
def _densities(log: float, expected: Array, say: Array, rows: int) -> tuple[float, float, float, float]:
    """Narrow and wide densities if the value is right, then if it is an error."""
    total = narrow = wide = narrow_error = wide_error = ZERO
    for i in range(rows):
        gap = abs(log - expected[i])
        tail = ONE + gap * gap * f32(0.04)
        error = say[i] * gap * gap / ((gap * gap + f32(2.25)) * tail * tail * f32(4.647))
        off_power = gap - LN10 * max(ONE, np.floor(gap / LN10 + f32(0.5)))
        total += say[i]
        narrow += say[i] * _bump(gap, f32(1 / NARROW_WIDTH))
        wide += say[i] * _bump(gap, f32(1 / WIDE_WIDTH))
        narrow_error += error * (f32(0.7) + f32(0.3) * LN10 * _bump(off_power, f32(1 / TOOTH_WIDTH)))
        wide_error += error
    return narrow / total, wide / total, narrow_error / total, wide_error / total


@kernel
def consult(model: Model, desk: Desk, top: int, field: int) -> None:
    """Lay out every view's predictions of a field, and weigh the experts."""
    total = ZERO
    for level in range(top, len(desk.nodes)):
        for view in range(VIEWS):
            say = (
                view_neighbours(model, desk, level, field)
                if view == NEIGHBOURS
                else view_relation(model, desk, level, field)
            )
            size = desk.size_class[level, view] = max(int(rough_log2(say) + 12), 0) if say > 0 else -1
            for band in range(BANDWIDTHS):
                weight = (
                    model.feed_weights[field, level, view, size, band]
                    * model.node_weights[desk.nodes[level], field, view, band]
                )
                desk.weight[level, view, band] = weight if say > 0 else ZERO
                total += desk.weight[level, view, band]
    for level in range(top, len(desk.nodes)):
        for view in range(VIEWS):
            for band in range(BANDWIDTHS):
                desk.weight[level, view, band] /= max(total, f32(1e-20))


@kernel
def mix(model: Model, desk: Desk, top: int, field: int, log: float) -> tuple[float, float]:
    """The density at `log` if the field is right, and if it is wrong."""
    right = wrong = 0.0
    rounded = roundness(model, field, log)
    for level in range(top, len(desk.nodes)):
        for view in range(VIEWS):
            if desk.size_class[level, view] >= 0:
                rows = span(model, desk.nodes[level])
                narrow, wide, narrow_error, wide_error = _densities(
                    log, desk.expected[level, view], desk.say[level, view], rows
                )
                weight = desk.weight[level, view]
                desk.density[level, view, NARROW], desk.density[level, view, WIDE] = narrow, wide * rounded
                right += weight[NARROW] * narrow + weight[WIDE] * wide * rounded
                wrong += weight[NARROW] * narrow_error + weight[WIDE] * wide_error
    return right, wrong


@kernel
def error_odds(model: Model, field: int, log: float, right: float, wrong: float) -> float:
    if right == 0:
        return 0.0
    return (0.8 * wrong + 0.1 * feed_density(model, field, log) + 1e-4) / (right + 1e-7)


@kernel
def reward(model: Model, desk: Desk, top: int, field: int, right: float) -> None:
    """Move weight to the experts that gave the value more density than the mixture did."""
    for level in range(top, len(desk.nodes)):
        for view in range(VIEWS):
            size = desk.size_class[level, view]
            if size >= 0:
                shared, own = (
                    model.feed_weights[field, level, view, size],
                    model.node_weights[desk.nodes[level], field, view],
                )
                for band in range(BANDWIDTHS):
                    gain = desk.weight[level, view, band] * (desk.density[level, view, band] / right - 1)
                    shared[band] = min(max(shared[band] * (1 + 0.1 * gain), 1e-4), 1e4)
                    own[band] = min(max(own[band] * (1 + 0.15 * gain), 1e-3), 1e3)

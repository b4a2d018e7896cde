"""Half-space trees (Tan, Ting and Liu, 2011), with river's trees and river's scores.

They see sparse regions of the last window, so they miss anomalies that come in a cluster, and one bad field among many.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numba.extending import register_jitable

from oddlot._detectors.compiling import compiled
from oddlot._detectors.fences import median_and_scale
from oddlot._detectors.state import Array, Stateful
from oddlot._detectors.trees import BLOCK, descend

WINDOW = 250
SEED = 42
HALFWAY = 8.0  # Standard deviations that take a scaled value halfway from the middle to an edge.


class HalfSpaceForest(Stateful):
    def __init__(self, fields: int, trees: int = 10, height: int = 8, window: int = WINDOW, seed: int = SEED) -> None:
        self.window = window
        self.features, self.thresholds = _cached_trees(fields, trees, height, seed)
        self.arrivals = np.zeros(self.features.shape, np.int32)  # By leaf, in this window.
        self.mass = np.full(self.features.shape, np.nan)  # By leaf: river's sum along its path, in the last window.
        self.learned = np.zeros(1, np.int64)

    def update(self, points: Array, learn: Array) -> Array:
        """Score each point of the unit cube, then learn it if told to. Scores are NaN during the first window."""
        trees, leaves = self.features.shape
        reached = np.empty((trees, len(points)), np.uint32)
        _find_leaves(points, self.features, self.thresholds, reached)
        mass = np.empty(len(points))
        sums = np.empty((2, 2 * leaves))
        _weigh_then_count(reached, learn, self.arrivals, self.mass, self.learned, self.window, sums, mass)
        return 1 - mass / (trees * self.window * (2 * leaves - 1))


def half_space_scores(points: Array, seed: int) -> Array:
    """Score a whole table in order. The first window is learned beforehand, so that it has scores too."""
    scaled = np.empty(points.shape)
    for field, values in enumerate(points.T):
        median, scale = median_and_scale(values)
        scaled[:, field] = squash(values - median, scale or 1.0)
    forest = HalfSpaceForest(points.shape[1], window=min(WINDOW, len(points)), seed=seed)
    learn = np.ones(len(points), np.bool_)
    forest.update(scaled[:WINDOW], learn)
    return forest.update(scaled, learn)


@register_jitable(error_model="numpy")
def squash(deviation: Any, spread: float) -> Any:
    """Map a deviation into [0, 1], with the bulk drawn close to the middle.

    Spread over more of the range, ordinary tails would fall in cells as empty as any outlier's.
    """
    return 0.5 + 0.5 * deviation * np.abs(deviation) / (deviation * deviation + (HALFWAY * spread) ** 2)


@compiled
def _find_leaves(points: Array, features: Array, thresholds: Array, reached: Array) -> None:
    for start in range(0, len(points), BLOCK):
        block = points[start : start + BLOCK]
        for tree in range(len(features)):
            descend(block, features[tree], thresholds[tree], reached[tree, start : start + BLOCK])


@compiled
def _weigh_then_count(
    reached: Array, learn: Array, arrivals: Array, mass: Array, learned: Array, window: int, sums: Array, out: Array
) -> None:
    leaves = np.uint32(arrivals.shape[1])
    for i in range(len(out)):
        total = 0.0
        for tree in range(len(reached)):
            leaf = reached[tree, i] - leaves
            total += mass[tree, leaf]
            arrivals[tree, leaf] += learn[i]
        out[i] = total
        learned[0] += learn[i]
        if learned[0] == window:
            learned[0] = 0
            for tree in range(len(reached)):
                _close_window(arrivals[tree], mass[tree], window, sums)


@compiled
def _close_window(arrivals: Array, mass: Array, window: int, sums: Array) -> None:
    """Work out each leaf's score once, where river walks the path for every point."""
    leaves = len(arrivals)
    counts, onward = sums[0], sums[1]
    for leaf in range(leaves):
        counts[leaves + leaf], arrivals[leaf] = arrivals[leaf], 0
    for node in range(leaves - 1, 0, -1):
        counts[node] = counts[2 * node] + counts[2 * node + 1]
    onward[0], counts[0], width = 0.0, window, 1
    while width <= leaves:
        for node in range(width, 2 * width):
            # A walk stops below a tenth of the window, and counts only fall on the way down.
            onward[node] = onward[node >> 1] + counts[node] * width * (counts[node >> 1] >= 0.1 * window)
        width *= 2
    for leaf in range(leaves):
        mass[leaf] = onward[leaves + leaf]


def _cached_trees(fields: int, trees: int, height: int, seed: int) -> tuple[Array, Array]:
    """Importing river takes seconds, so its trees are kept in the user's cache folder, where that can be written."""
    name = f"half-space-trees-{fields}-{trees}-{height}-{seed}.npy"
    try:
        splits = np.load(_cache_folder() / name).reshape(2, trees, 2**height)
    except (OSError, RuntimeError, ValueError, EOFError):
        splits = _river_trees(fields, trees, height, seed)
        with suppress(OSError, RuntimeError):
            _cache_folder().mkdir(parents=True, exist_ok=True)
            np.save(draft := _cache_folder() / f"{os.getpid()}-{name}", splits)
            draft.replace(_cache_folder() / name)
    return splits[0].astype(np.uint32), splits[1].copy()


def _cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "oddlot"


def _river_trees(fields: int, trees: int, height: int, seed: int) -> Array:
    from river.anomaly import HalfSpaceTrees

    model = HalfSpaceTrees(n_trees=trees, height=height, seed=seed)
    model.learn_one(dict.fromkeys(range(fields), 0.5))  # river builds its trees on the first record.
    splits = np.zeros((2, trees, 2**height))
    for tree, root in enumerate(model.trees):
        heap: list = [None, root]
        for node in range(1, 2**height):
            splits[:, tree, node] = heap[node].feature, heap[node].threshold
            heap.extend(heap[node].children)
    return splits

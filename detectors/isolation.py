"""Isolation forest (Liu, Ting and Zhou, 2008).

It finds rows that are few and different, which includes correct rows of a rare kind. A value beyond the sampled range
scores no higher than the range's edge, unless its field is given a margin.
"""

import numpy as np
from numpy.random import Generator

from oddlot._detectors.compiling import compiled
from oddlot._detectors.state import Array, Stateful
from oddlot._detectors.trees import BLOCK, descend

TREES = 100
SAMPLE_SIZE = 256


def average_path(sizes: Array | int) -> Array:
    """Liu's c(n): the mean depth at which one of so many points would be isolated."""
    others = np.maximum(sizes - 1, 1)
    harmonic = 2 * (np.log(others) + np.euler_gamma) - 2 * others / (others + 1)
    return np.where(sizes > 2, harmonic, sizes == 2)


class IsolationForest(Stateful):
    """A node that is not split passes everything left, so that all paths have the same length in memory."""

    def __init__(self, trees: int = TREES, sample_size: int = SAMPLE_SIZE) -> None:
        leaves = 2 ** (sample_size - 1).bit_length()
        self.sample_size = sample_size
        self.features = np.zeros((trees, leaves), np.uint32)
        self.thresholds = np.full((trees, leaves), np.inf)
        self.sizes = np.zeros((trees, 2 * leaves), np.int32)
        self.paths = np.full((trees, 2 * leaves), np.nan)  # Path length, by node.

    def fit(self, points: Array, margins: Array, random: Generator) -> None:
        """`margins[field]` lets splits fall so far below and above the sample, until one has closed that side."""
        trees, leaves = self.features.shape
        samples = np.array([random.choice(len(points), self.sample_size, replace=False) for _ in range(trees)])
        draws = random.random((trees, leaves, 2))
        depths = np.zeros(self.sizes.shape, np.int32)
        open_sides = np.empty((2 * leaves, *margins.shape))
        ranges = np.empty((points.shape[1], 2))
        for tree in range(trees):
            open_sides[1] = margins
            parts = self.features[tree], self.thresholds[tree], self.sizes[tree], depths[tree]
            _grow(points, samples[tree], draws[tree], open_sides, ranges, np.zeros(2 * leaves, np.int64), parts)
        self.paths = depths + average_path(np.arange(self.sample_size + 1))[self.sizes]

    def score(self, points: Array) -> Array:
        """From 0 to 1; NaN before the first fit."""
        total = np.zeros(len(points))
        _sum_paths(points, self.features, self.thresholds, self.paths, np.empty(BLOCK, np.uint32), total)
        return np.exp2(-total / (len(self.paths) * average_path(self.sample_size)))

    def shares(self, points: Array) -> Array:
        """Each field's part in isolating each point: by how much more than half its splits thinned the company."""
        credit = np.zeros(points.shape)
        _credit_splits(points, self.features, self.thresholds, np.log2(self.sizes + 1.0), credit)
        with np.errstate(invalid="ignore"):
            return credit / credit.sum(axis=1, keepdims=True)


def rarity_ranks(codes: Array) -> Array:
    """Number categories from the commonest, so that one split can cut off the rare ones. Ties keep their order."""
    ranks = np.argsort(-np.bincount(codes), kind="stable").argsort()
    return ranks[codes].astype(np.float64)


@compiled
def _grow(
    points: Array, rows: Array, draws: Array, margins: Array, ranges: Array, starts: Array, tree: tuple[Array, ...]
) -> None:
    features, thresholds, sizes, depths = tree
    sizes[1] = len(rows)
    for node in range(1, len(features)):
        held = rows[starts[node] : starts[node] + sizes[node]]
        # A lone point counts as isolated, even with a margin to spare.
        choices = _measure(points, held, margins[node], ranges) if len(held) > 1 else 0
        field, threshold, left = 0, np.inf, len(held)
        if choices:
            field = _nth_varying(ranges, int(draws[node, 0] * choices))
            low, high = ranges[field, 0], ranges[field, 1]
            threshold = max(high - draws[node, 1] * (high - low), np.nextafter(low, high))
            left = _partition(points, held, field, threshold)
        features[node], thresholds[node] = field, threshold
        for side in range(2):
            child = 2 * node + side
            starts[child], sizes[child] = starts[node] + side * left, len(held) - left if side else left
            depths[child] = depths[node] + (choices > 0)
            for other in range(len(ranges)):
                margins[child, other, 0], margins[child, other, 1] = margins[node, other, 0], margins[node, other, 1]
            margins[child, field, 1 - side] *= choices == 0


@compiled
def _measure(points: Array, rows: Array, margins: Array, ranges: Array) -> int:
    """Fill in each field's range, and count the fields that can be split."""
    choices = 0
    for field in range(len(ranges)):
        low, high = np.inf, -np.inf
        for row in rows:
            low, high = min(low, points[row, field]), max(high, points[row, field])
        ranges[field, 0], ranges[field, 1] = low - margins[field, 0], high + margins[field, 1]
        choices += ranges[field, 0] < ranges[field, 1]
    return choices


@compiled
def _nth_varying(ranges: Array, n: int) -> int:
    field = -1
    while n >= 0:
        field += 1
        n -= ranges[field, 0] < ranges[field, 1]
    return field


@compiled
def _partition(points: Array, rows: Array, field: int, threshold: float) -> int:
    left = 0
    for i in range(len(rows)):
        if points[rows[i], field] < threshold:
            rows[left], rows[i] = rows[i], rows[left]
            left += 1
    return left


@compiled
def _sum_paths(points: Array, features: Array, thresholds: Array, paths: Array, leaves: Array, total: Array) -> None:
    for start in range(0, len(points), BLOCK):
        block, sums = points[start : start + BLOCK], total[start : start + BLOCK]
        for tree in range(len(features)):
            descend(block, features[tree], thresholds[tree], leaves[: len(block)])
            for i in range(len(block)):
                sums[i] += paths[tree, leaves[i]]


@compiled
def _credit_splits(points: Array, features: Array, thresholds: Array, log_sizes: Array, credit: Array) -> None:
    for i in range(len(points)):
        for tree in range(len(features)):
            node = 1
            while node < features.shape[1]:
                field = features[tree, node]
                child = 2 * node + (points[i, field] >= thresholds[tree, node])
                credit[i, field] += max(0.0, log_sizes[tree, node] - log_sizes[tree, child] - 1)
                node = child

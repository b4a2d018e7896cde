"""Euclidean distance to the k-th nearest other point. More than k outliers together hide each other."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from oddlot._detectors.state import Array

MOST_FIELDS_FOR_A_TREE = 15
PAIRS_AT_ONCE = 1_000_000

# For some of the rows: their numbers, and their nearest rows' distances and numbers.
Neighbours = Iterator[tuple[Array, Array, Array]]


def neighbour_distances(points: Array, k: int, threads: int = -1) -> Array:
    """There must be more than k points. A point's own duplicates count as neighbours."""
    distinct, which, counts = _distinct_rows(points)  # A tree slows to a crawl on heaps of equal points.
    nearest, distances = min(k + 1, len(distinct)), np.empty(len(distinct))
    few_fields = points.shape[1] <= MOST_FIELDS_FOR_A_TREE
    for rows, gaps, others in _by_tree(distinct, nearest, threads) if few_fields else _by_all_pairs(distinct, nearest):
        distances[rows] = gaps[np.arange(len(rows)), (counts[others].cumsum(axis=1) > k).argmax(axis=1)]
    return distances[which]


def _distinct_rows(points: Array) -> tuple[Array, Array, Array]:
    rows = np.ascontiguousarray(points).view(f"V{points.itemsize * points.shape[1]}").ravel()
    _, first, which, counts = np.unique(rows, return_index=True, return_inverse=True, return_counts=True)
    return points[first], which, counts


def _by_tree(points: Array, nearest: int, threads: int) -> Neighbours:
    tree = KDTree(points, balanced_tree=False)
    # Asking in the tree's own order keeps its nodes in the processor's cache.
    for rows in np.array_split(tree.indices, 1 + len(points) * nearest // PAIRS_AT_ONCE):
        gaps, others = tree.query(points[rows], np.arange(1, nearest + 1), workers=threads)
        yield rows, gaps, others


def _by_all_pairs(points: Array, nearest: int) -> Neighbours:
    """One product ranks the neighbours; their distances are then worked out without cancellation."""
    from oddlot._detectors.nearest import select_nearest_by_row  # Numba is slow to load.

    centred = points - np.median(points, axis=0)
    askers, answers = np.c_[-2 * centred, np.ones(len(points))], np.c_[centred, np.square(centred).sum(axis=1)]
    step = max(1, PAIRS_AT_ONCE // len(points))
    ranking = np.empty((step, len(points)))
    for rows in np.split(np.arange(len(points)), range(step, len(points), step)):
        others = np.empty((len(rows), nearest), np.int64)
        select_nearest_by_row(np.matmul(askers[rows], answers.T, out=ranking[: len(rows)]), others)
        yield rows, np.linalg.norm(points[others] - points[rows, None], axis=2), others

"""Euclidean distance to the k-th nearest other point. More than k outliers together hide each other."""

import numpy as np
from scipy.spatial import KDTree

from detectors.state import Array

MOST_FIELDS_FOR_A_TREE = 15
PAIRS_AT_ONCE = 2_000_000


def neighbour_distances(points: Array, k: int, threads: int = -1) -> Array:
    """There must be more than k points. A point's own duplicates count as neighbours."""
    distinct, which, counts = _distinct_rows(points)  # A tree slows to a crawl on heaps of equal points.
    nearest = min(k + 1, len(distinct))
    distances = np.empty(len(distinct))
    tree = KDTree(distinct, balanced_tree=False) if points.shape[1] <= MOST_FIELDS_FOR_A_TREE else None
    # Asking in the tree's own order keeps its nodes in the processor's cache.
    order = tree.indices if tree else np.arange(len(distinct))
    centred = distinct if tree else distinct - np.median(distinct, axis=0)
    step = max(1, PAIRS_AT_ONCE // (nearest if tree else len(distinct)))
    for start in range(0, len(order), step):
        rows = order[start : start + step]
        if tree:
            gaps, neighbours = tree.query(distinct[rows], np.arange(1, nearest + 1), workers=threads)
        else:
            gaps, neighbours = _by_all_pairs(centred, rows, nearest)
        distances[rows] = gaps[np.arange(len(rows)), (counts[neighbours].cumsum(axis=1) > k).argmax(axis=1)]
    return distances[which]


def _distinct_rows(points: Array) -> tuple[Array, Array, Array]:
    rows = np.ascontiguousarray(points).view(f"V{points.itemsize * points.shape[1]}").ravel()
    _, first, which, counts = np.unique(rows, return_index=True, return_inverse=True, return_counts=True)
    return points[first], which, counts


def _by_all_pairs(points: Array, rows: Array, nearest: int) -> tuple[Array, Array]:
    """Products pick the neighbours quickly; their distances are then worked out without cancellation."""
    ranking = points[rows] @ points.T
    np.subtract(np.einsum("ij,ij->i", points, points) / 2, ranking, out=ranking)
    neighbours = np.empty((len(rows), nearest), np.intp)
    for rank in range(nearest):  # For the usual small k, this is quicker than a partition.
        neighbours[:, rank] = ranking.argmin(axis=1)
        ranking[np.arange(len(rows)), neighbours[:, rank]] = np.inf
    return np.stack([np.linalg.norm(points[others] - points[rows], axis=1) for others in neighbours.T], 1), neighbours

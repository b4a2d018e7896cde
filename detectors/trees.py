"""Full binary trees as heaps: the root is node 1, and node n has the children 2n and 2n + 1."""

import numpy as np

from oddlot._detectors.compiling import compiled
from oddlot._detectors.state import Array

BLOCK = 128  # Points that descend a tree together, so that the processor overlaps their steps.


@compiled
def descend(points: Array, features: Array, thresholds: Array, nodes: Array) -> None:
    """Find the leaf of one tree that each of a block of points reaches. A value at a threshold goes right."""
    for i in range(len(nodes)):
        nodes[i] = 2 + (points[i, features[1]] >= thresholds[1])
    width = 2
    while width < len(features):
        for i in range(len(nodes)):
            node = nodes[i]
            nodes[i] = node + node + np.uint32(points[i, features[node]] >= thresholds[node])
        width *= 2

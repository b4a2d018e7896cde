"""Picking the few smallest of many distances."""

import numpy as np

from oddlot._detectors.compiling import compiled
from oddlot._detectors.state import Array


@compiled
def select_nearest(squares: Array, nearest: Array) -> bool:
    """List the nearest rows in order; false if there are too few."""
    found, limit = 0, np.inf
    for row in range(len(squares)):
        if squares[row] < limit:
            found = min(found + 1, len(nearest))
            rank = found - 1
            while rank and squares[row] < squares[nearest[rank - 1]]:
                nearest[rank] = nearest[rank - 1]
                rank -= 1
            nearest[rank] = row
            limit = squares[nearest[-1]] if found == len(nearest) else np.inf
    return found == len(nearest)


@compiled
def select_nearest_by_row(squares: Array, nearest: Array) -> None:
    for row in range(len(squares)):
        select_nearest(squares[row], nearest[row])

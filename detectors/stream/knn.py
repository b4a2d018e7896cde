"""Distance to the k-th nearest record in the segment's window, in robust standard deviations of log magnitude."""

import numpy as np

from oddlot._detectors.compiling import compiled
from oddlot._detectors.contract import WINDOW, Report, Rows, Shape
from oddlot._detectors.fences import MAD, SD_PER_MAD, SPREAD_LOW
from oddlot._detectors.nearest import select_nearest
from oddlot._detectors.state import Array
from oddlot._detectors.stream.ratings import abstentions, in_own_units
from oddlot._detectors.stream.summaries import SMALLEST_SPREAD, Summaries, WindowDetector

NEIGHBOURS = 5
FEWEST_ROWS = 32
MATERIAL = 1.0


class SlidingNeighbours(WindowDetector):
    """Its neighbours are the records that have every field that it has."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, Summaries(shape))

    def update(self, rows: Rows) -> Report:
        slots = self.models.update(rows)
        known = np.flatnonzero((slots >= 0) & (rows.past.seen >= FEWEST_ROWS))
        spreads = SD_PER_MAD * self.models.table[slots[known], :, MAD, SPREAD_LOW]
        weights = np.where(np.isnan(rows.logs[known]), np.nan, 1 / np.maximum(spreads, SMALLEST_SPREAD))
        ratings = abstentions(len(slots))
        work = np.empty(WINDOW), np.empty(NEIGHBOURS, np.int64)
        _judge(known, weights, rows.values, rows.past[:3], work, ratings[:5])
        return Report({"knn": ratings})


@compiled
def _judge(
    records: Array,
    weights: Array,
    values: Array,
    past: tuple[Array, ...],
    work: tuple[Array, Array],
    ratings: tuple[Array, ...],
) -> None:
    tape, first, own = past
    scores, flagged, fields, lows, highs = ratings
    nearest = work[1]
    for n in range(len(records)):
        i = records[n]
        squares = work[0][: own[i] - first[i]]
        if not _measure(tape, first[i], weights[n], squares) or not select_nearest(squares, nearest):
            continue
        scores[i], farthest = np.sqrt(squares[nearest[-1]]), 0.0
        for field in range(weights.shape[1]):
            gap = abs(tape[field, own[i]] - tape[field, first[i] + nearest[-1]]) * weights[n, field]
            if gap > farthest:
                farthest, fields[i] = gap, field
        if scores[i] > MATERIAL:
            low, high = np.inf, -np.inf
            for row in nearest:
                low, high = min(low, tape[fields[i], first[i] + row]), max(high, tape[fields[i], first[i] + row])
            flagged[i] = True
            lows[i], highs[i] = in_own_units(low, high, values[i, fields[i]])


@compiled
def _measure(tape: Array, first: int, weights: Array, squares: Array) -> bool:
    """Squared distances from the record that follows the window; false if it has no field to measure."""
    measured = False
    for row in range(len(squares)):
        squares[row] = 0.0
    for field in range(len(weights)):
        weight, window, own = weights[field], tape[field, first:], tape[field, first + len(squares)]
        if weight == weight:
            measured = True
            for row in range(len(squares)):
                gap = (window[row] - own) * weight
                squares[row] += gap * gap
    return measured

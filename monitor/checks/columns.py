"""Notices a column that used to be filled and no longer is, as after a renaming upstream."""

import numpy as np

from oddlot._detectors.state import Array, Stateful

FEWEST_EMPTY = 50
FEWEST_FILLED = 100
BEYOND_USUAL = 10  # Times the column's longest ordinary gap.


class EmptyColumns(Stateful):
    def __init__(self, columns: int) -> None:
        self.filled = np.zeros(columns, np.int64)
        self.gap = np.zeros(columns, np.int64)
        self.longest = np.zeros(columns, np.int64)

    def update(self, column: int, filled: Array) -> Array | None:
        """Mark the records at which the column has been empty for suspiciously long."""
        if not len(filled) or (not self.gap[column] and filled.all()):
            self.filled[column] += len(filled)
            return None
        rows = np.arange(len(filled))
        gaps = rows - np.maximum.accumulate(np.where(filled, rows, -1 - self.gap[column]))
        ended = np.where(filled, np.append(self.gap[column], gaps[:-1]), 0)
        longest = np.maximum(np.maximum.accumulate(ended), self.longest[column])
        known = self.filled[column] + np.cumsum(filled)
        self.filled[column], self.gap[column], self.longest[column] = known[-1], gaps[-1], longest[-1]
        return (known >= FEWEST_FILLED) & (gaps >= np.maximum(FEWEST_EMPTY, BEYOND_USUAL * longest))

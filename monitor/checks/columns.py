"""Notices a column that used to be filled and no longer is, as after a renaming upstream."""

import numpy as np
import polars as pl

from oddlot._detectors.state import Array, Stateful
from oddlot._monitor.actions import ORDINARY
from oddlot._monitor.checks.base import Check, Found, Learned, Setup
from oddlot._monitor.checks.rejects import REJECTS
from oddlot._monitor.chunk import Chunk, columns_like
from oddlot._monitor.signals import Signal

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


class ColumnCheck(Check):
    name, kinds = "columns", (REJECTS,)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._empty = EmptyColumns(len(self.feed.columns))

    def learned(self) -> Learned:
        return Learned(self._empty, "how full each column is", "columns", {"fields": self.feed.columns})

    def update(self, chunk: Chunk) -> Found:
        ordinary = np.flatnonzero(chunk.accepted & (chunk.actions == ORDINARY))  # A cancellation may be sparse.
        signals: list[Signal] = []
        for column, filled in enumerate(columns_like(chunk.records, "filled")):
            if (gone := self._empty.update(column, filled.to_numpy()[ordinary])) is not None:
                topic = f"nothing in the column {self.feed.columns[column]!r}, once well filled"
                signals += self.gathered(chunk, REJECTS, ordinary[gone], pl.lit(topic))
        return Found(signals)

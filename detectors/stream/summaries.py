"""Each segment's fences over its window of log values, which also give other methods a robust scale."""

import numpy as np
from numba import njit

from detectors.contract import WINDOW, Rows, Shape
from detectors.fences import summarise
from detectors.state import Array, Stateful, grown
from detectors.stream.slots import Slots

FEWEST_VALUES = 16
REFRESH_EVERY = 128  # Records of a segment; before that, each time its count doubles.


class Summaries(Stateful):
    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.slots = Slots()
        self.table = np.zeros((0, shape.fields, 4, 4))  # [slot, field, method, part]

    def update(self, rows: Rows) -> Array:
        """The row of `table` that describes each record's past, or NONE. It holds until the next update."""
        segments = rows.nodes[:, self.shape.segment_level].copy()
        self.slots.cover(int(segments.max(initial=0)) + 1)
        due = due_for_refresh(rows.past.seen, FEWEST_VALUES, REFRESH_EVERY)
        fresh = np.zeros(0, np.int32)
        if len(due):
            fresh = self.slots.free(len(due))
            self.table = grown(self.table, fresh[-1] + 1)
            self.table[fresh] = self._summarise(rows, due)
        return follow_refreshes(segments, due, fresh, self.slots.of)

    def _summarise(self, rows: Rows, due: Array) -> Array:
        ordered = windows_before(rows, due, self.shape.fields).reshape(-1, WINDOW)
        ordered.sort()
        sizes = np.count_nonzero(ordered == ordered, axis=1)
        sizes[sizes < FEWEST_VALUES] = 0
        fences = summarise(ordered.astype(np.float64).ravel(), np.arange(0, ordered.size, WINDOW), sizes)
        return fences.reshape(len(due), *self.table.shape[1:])


def due_for_refresh(seen: Array, first: int, every: int) -> Array:
    """The records before which a segment's model is refitted. Both counts are powers of two."""
    marks = np.flatnonzero(seen & (first - 1) == 0)
    counts = seen[marks]
    return marks[(counts > 0) & ((counts & (counts - 1) == 0) | (counts % every == 0))]


def windows_before(rows: Rows, records: Array, fields: int) -> Array:
    """The log values in these records' windows, as float32 [record, field, WINDOW], padded with NaN."""
    windows = np.full((len(records), fields, WINDOW), np.nan, np.float32)
    _copy_windows(rows.past.tape, rows.past.first[records], rows.past.own[records], windows)
    return windows


@njit(cache=True, nogil=True)
def _copy_windows(tape: Array, first: Array, own: Array, windows: Array) -> None:
    for i in range(len(windows)):
        for field in range(windows.shape[1]):
            source = tape[field, first[i] : own[i]]
            for row in range(len(source)):
                windows[i, field, row] = source[row]


def follow_refreshes(segments: Array, due: Array, fresh: Array, slot_of: Array) -> Array:
    """Move each due record's segment to its fresh slot, and return the slot that every record finds."""
    slots = np.full(len(segments), -1, np.int32)
    slots[due] = fresh
    _carry_forward(segments, slots, slot_of)
    return slots


@njit(cache=True, nogil=True)
def _carry_forward(segments: Array, slots: Array, slot_of: Array) -> None:
    for i in range(len(segments)):
        if slots[i] >= 0:
            slot_of[segments[i]] = slots[i]
        slots[i] = slot_of[segments[i]]

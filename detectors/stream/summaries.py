"""Models of each segment's window of log magnitudes, refitted at fixed counts of the segment's records."""

from abc import ABC, abstractmethod

import numpy as np

from oddlot._detectors.compiling import compiled
from oddlot._detectors.contract import WINDOW, Detector, Rows, Shape
from oddlot._detectors.fences import summarise
from oddlot._detectors.state import Array, Stateful, grown
from oddlot._detectors.stream.slots import NONE, Slots

FEWEST_VALUES = 16
REFIT_EVERY = 128  # Records of a segment; before that, each time their count doubles.
SMALLEST_SPREAD = 0.001  # Distances treat a field that never varies as if it did by a thousandth.
FITS_AT_ONCE = 512  # Bounds the memory that their windows take.


class WindowModels(Stateful, ABC):
    def __init__(self, shape: Shape, model_shape: tuple[int, ...]) -> None:
        self.shape = shape
        self.slots = Slots()
        self.table = np.zeros((0, *model_shape))

    @abstractmethod
    def fit(self, windows: Array) -> Array:
        """A model for each of the float32 windows [window, field, row], which are padded with NaN."""

    def update(self, rows: Rows) -> Array:
        """The row of `table` that describes each record's past, or NONE. It holds until the next update."""
        segments = rows.nodes[:, self.shape.segment_level].copy()
        self.slots.cover(int(segments.max(initial=0)) + 1)
        slots = np.full(len(segments), NONE, np.int32)
        if len(due := _due(rows.past.seen)):
            slots[due] = self.slots.free(len(due))
            self.table = grown(self.table, slots[due[-1]] + 1)
        for start in range(0, len(due), FITS_AT_ONCE):
            records = due[start : start + FITS_AT_ONCE]
            windows = np.full((len(records), self.shape.fields, WINDOW), np.nan, np.float32)
            _copy_windows(rows.past.tape, rows.past.first[records], rows.past.own[records], windows)
            self.table[slots[records]] = self.fit(windows)
        _carry_forward(segments, slots, self.slots.of)
        return slots


class Summaries(WindowModels):
    """Every fence, as [slot, field, method, part]. They also give other methods a robust scale."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, (shape.fields, 4, 4))

    def fit(self, windows: Array) -> Array:
        windows.sort()
        windows[np.isnan(windows[..., FEWEST_VALUES - 1])] = np.nan
        present = windows == windows
        return summarise(windows[present], present.sum(axis=2, dtype=np.int32).ravel()).reshape(len(windows), -1, 4, 4)


class WindowDetector(Detector):
    def __init__(self, shape: Shape, models: WindowModels) -> None:
        super().__init__(shape)
        self.models = models

    def forget(self, nodes: Array) -> None:
        self.models.slots.forget(nodes)


def _due(seen: Array) -> Array:
    marks = np.flatnonzero(seen & (FEWEST_VALUES - 1) == 0)  # Both counts are powers of two.
    counts = seen[marks]
    return marks[(counts > 0) & ((counts & (counts - 1) == 0) | (counts % REFIT_EVERY == 0))]


@compiled
def _copy_windows(tape: Array, first: Array, own: Array, windows: Array) -> None:
    for i in range(len(windows)):
        for field in range(windows.shape[1]):
            source = tape[field, first[i] : own[i]]
            for row in range(len(source)):
                windows[i, field, row] = source[row]


@compiled
def _carry_forward(segments: Array, slots: Array, slot_of: Array) -> None:
    """A record with a fresh model moves its segment there; the others take their segment's."""
    for i in range(len(segments)):
        if slots[i] >= 0:
            slot_of[segments[i]] = slots[i]
        slots[i] = slot_of[segments[i]]

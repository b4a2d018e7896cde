"""An isolation forest over the whole feed, with each record on its own segment's scale, refitted as a window slides."""

import numpy as np

from oddlot._detectors.contract import Report, Rows, Shape
from oddlot._detectors.isolation import SAMPLE_SIZE, IsolationForest
from oddlot._detectors.state import Array
from oddlot._detectors.stream.scaling import ScaledDetector

WINDOW = 4096
REFIT_EVERY = 2048  # Records learned; before that, each time their count doubles.
MARGIN = 0.25  # A new record is never in the sample, so splits must be able to fall beyond it.


class SlidingForest(ScaledDetector):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.forest = IsolationForest()
        self.window = np.zeros((WINDOW, shape.fields))
        self.learned = np.zeros(1, np.int64)

    def update(self, rows: Rows) -> Report:
        scaled = self.scale(rows)
        scores = np.empty(len(scaled.points))
        learnable, start = np.flatnonzero(scaled.learn), 0
        while start < len(scores):
            learned = int(self.learned[0])
            wanted = max(SAMPLE_SIZE, min(2 ** learned.bit_length(), (learned // REFIT_EVERY + 1) * REFIT_EVERY))
            taken, learnable = np.split(learnable, [wanted - learned])
            refit = learned + len(taken) == wanted
            end = taken[-1] + 1 if refit else len(scores)
            scores[start:end] = self.forest.score(scaled.points[start:end])
            self._learn(scaled.points[taken], refit)
            start = end
        return Report({"iforest": scaled.judged(scores)})

    def _learn(self, points: Array, refit: bool) -> None:
        self.window[(self.learned + np.arange(len(points))) % WINDOW] = points
        self.learned += len(points)
        if refit:
            margins = np.full((self.shape.fields, 2), MARGIN)
            self.forest.fit(self.window[: self.learned[0]], margins, np.random.default_rng(self.learned[0]))

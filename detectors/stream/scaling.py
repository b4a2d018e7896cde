"""Log values as deviations from their own segment's median, so that one model can serve all segments."""

from typing import NamedTuple

import numpy as np

from oddlot._detectors.compiling import compiled
from oddlot._detectors.contract import WITHHOLD, Ratings, Rows, Shape
from oddlot._detectors.fences import CORE_LOW, MAD, SD_PER_MAD, SPREAD_LOW
from oddlot._detectors.half_space import squash
from oddlot._detectors.state import Array
from oddlot._detectors.stream.ratings import abstentions, in_own_units
from oddlot._detectors.stream.summaries import Summaries, WindowDetector

MATERIAL = 3.0  # Robust standard deviations.
# On its own tiny spread, a rate's ordinary drift would fill the edges that are meant for outliers.
SMALLEST_SPREAD = 0.01


class Scaled(NamedTuple):
    points: Array  # float64 [record, field] in the unit cube; the middle stands for the median, and for missing.
    known: Array  # bool; the segment has a scale for at least one of the record's values.
    learn: Array  # bool; known, and nothing is withheld.
    ratings: Ratings  # Unscored. Each blames the farthest field, and is flagged if that is materially far.

    def judged(self, scores: Array) -> Ratings:
        scores = np.where(self.known, scores, np.nan)
        return self.ratings._replace(score=scores, flagged=self.ratings.flagged & ~np.isnan(scores))


class ScaledDetector(WindowDetector):
    """A detector whose one model sees every segment's records, each on its segment's scale."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, Summaries(shape))

    def scale(self, rows: Rows) -> Scaled:
        slots = self.models.update(rows)
        known, learn = np.zeros((2, len(slots)), np.bool_)
        scaled = Scaled(np.full(rows.logs.shape, 0.5), known, learn, abstentions(len(slots)))
        _scale(rows.logs, rows.values, rows.learning, self.models.table, slots, (*scaled[:3], *scaled.ratings[1:5]))
        return scaled


@compiled
def _scale(logs: Array, values: Array, learning: Array, table: Array, slots: Array, out: tuple[Array, ...]) -> None:
    points, known, learn, flagged, fields, lows, highs = out
    for i in range(len(logs)):
        slot = slots[i]
        if slot < 0:
            continue
        farthest, blamed, reach, withheld = 0.0, 0, 0.0, False
        for field in range(logs.shape[1]):
            deviation = logs[i, field] - table[slot, field, MAD, CORE_LOW]
            spread = max(SD_PER_MAD * table[slot, field, MAD, SPREAD_LOW], SMALLEST_SPREAD)
            if deviation == deviation:
                points[i, field], known[i] = squash(deviation, spread), True
            withheld |= learning[i, field] == WITHHOLD
            if abs(deviation) > farthest * spread:
                farthest, blamed, reach = abs(deviation) / spread, field, MATERIAL * spread
        learn[i], fields[i] = known[i] and not withheld, blamed
        if farthest > MATERIAL:
            median = table[slot, blamed, MAD, CORE_LOW]
            flagged[i] = True
            lows[i], highs[i] = in_own_units(median - reach, median + reach, values[i, blamed])

"""Half-space trees over the whole feed, with each record on its own segment's scale."""

import numpy as np

from oddlot._detectors.contract import Report, Rows, Shape
from oddlot._detectors.half_space import HalfSpaceForest
from oddlot._detectors.state import Array, grown
from oddlot._detectors.stream.scaling import ScaledDetector


class HalfSpaceTrees(ScaledDetector):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.forest = HalfSpaceForest(shape.fields)
        self.latest = np.zeros(0, np.float32)  # By node.

    def update(self, rows: Rows) -> Report:
        scaled = self.scale(rows)
        ratings = scaled.judged(self.forest.update(scaled.points, scaled.learn))
        self.latest = grown(self.latest, len(self.models.slots.of), np.nan)
        np.put(self.latest, rows.nodes[:, self.shape.segment_level], ratings.score)
        return Report({"hst": ratings})

    def forget(self, nodes: Array) -> None:
        super().forget(nodes)
        self.latest[nodes[nodes < len(self.latest)]] = np.nan

    def gauges(self, segments: Array) -> dict[str, Array]:
        """The score is the whole record's, so every field shows the same."""
        latest = grown(self.latest, int(segments.max(initial=0)) + 1, np.nan)[segments]
        return {"hst_score": np.repeat(latest[:, None].astype(np.float64), self.shape.fields, axis=1)}

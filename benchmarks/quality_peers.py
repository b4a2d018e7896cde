"""The methods that the default scorer is measured against. Each gives one or more scores for every row."""

import numpy as np
import polars as pl

from benchmarks.quality_errors import Fields
from oddlot._detectors.contract import Shape, make_rows, new_history
from oddlot._detectors.neighbours import neighbour_distances
from oddlot._detectors.registry import detector_class
from oddlot._detectors.state import Array

NEIGHBOURS = 5
APART = 1000.0  # Keeps one segment's points away from the next one's.


def _streaming(name: str, frame: pl.DataFrame, fields: Fields, by_segment: bool) -> Array:
    segments = frame.select(pl.struct(fields["segment"]).rank("dense")).to_numpy().astype(np.int32)
    segments = segments if by_segment else np.ones_like(segments)
    values = frame.select(fields["values"]).to_numpy(order="c", writable=True)
    shape = Shape(values.shape[1], levels=2, segment_level=1)
    nodes, seconds = np.hstack([0 * segments, segments]), frame["time"].dt.epoch("s").to_numpy()
    rows = make_rows(shape, new_history(shape), values, nodes, np.arange(len(frame)), seconds)
    return detector_class(name)(shape).update(rows).ratings[name].score


def _nearest_neighbours(frame: pl.DataFrame, fields: Fields) -> dict[str, Array]:
    """It sees the whole stream, future included, in three ways. The best on each stream is reported."""
    segment = fields["segment"]
    logs = frame.select(*segment, pl.col(fields["values"]).abs().replace(0, None).log())
    values = pl.col(fields["values"])
    centred = logs.select((values - values.median().over(segment)).fill_null(0)).to_numpy()
    raw = logs.select(values.fill_null(values.median().over(segment)).fill_null(0)).to_numpy()
    which = frame.select(pl.struct(segment).rank("dense")).to_numpy() * APART
    ways = {"logs": raw, "centred": centred, "by segment": np.hstack([raw, which])}
    scores = {way: neighbour_distances(points, NEIGHBOURS) for way, points in ways.items()}
    scores["by segment"][scores["by segment"] >= APART] = np.nan  # Too thin a segment to judge.
    return scores


def peer_scores(frame: pl.DataFrame, fields: Fields) -> dict[tuple[str, str], Array]:
    """By method and set of features."""
    return {
        **{("batch kNN", way): scores for way, scores in _nearest_neighbours(frame, fields).items()},
        **{
            (method, way): _streaming(name, frame, fields, way == "by segment")
            for method, name in (("river's trees", "hst"), ("log MAD fence", "mad"))
            for way in ("by segment", "whole feed")
        },
    }

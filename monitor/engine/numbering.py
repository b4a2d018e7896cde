"""Finds each record's baselines, and whether it has been seen before."""

import numpy as np
import polars as pl

from oddlot._detectors.contract import Shape
from oddlot._detectors.state import Array
from oddlot._monitor.chunk import columns_like
from oddlot._monitor.hashing import combined
from oddlot._monitor.keys import Keys, NamedKeys
from oddlot._monitor.settings.detection import Fields
from oddlot._monitor.wording import LEVEL_SEPARATOR


def shape_of(fields: Fields) -> Shape:
    depth = len(fields.levels)
    return Shape(len(fields.values), 1 + depth + bool(fields.reporter), depth, fields.signed_relations)


class Baselines(NamedKeys):
    """A node for all records, for each prefix of the segment, and for the segment with its reporter."""

    def __init__(self, shape: Shape, cap: int) -> None:
        super().__init__(cap)
        self._shape = shape

    def nodes_of(self, records: pl.DataFrame, serials: Array, places: Array) -> Array:
        levels = columns_like(records, "level")
        parts = [*columns_like(records, "hash of level"), records.get_column("hash of reporter")]
        hashes = np.ones((len(serials), self._shape.levels), np.uint64)
        for level, part in enumerate(parts[: self._shape.levels - 1]):
            hashes[:, level + 1] = combined(hashes[:, level], part.to_numpy())
        nodes, new = self.add(hashes.take(places, axis=0), serials[places])
        born = np.flatnonzero(new[:, self._shape.segment_level])
        if len(born) and levels:
            labels = pl.concat_str([level.gather(places[born]) for level in levels], separator=LEVEL_SEPARATOR)
            self.name(nodes[born, self._shape.segment_level], pl.select(labels).to_series().to_list())
        elif len(born):
            self.name(nodes[born, 0], [""])
        return nodes


class SeenRecords(Keys):
    """A duplicate repeats an earlier record's id, reporter, time, action and values.

    The id alone is not enough: both sides of a trade may report it under one id, and an amendment may reuse it.
    """

    def duplicates(self, records: pl.DataFrame, contents: list[Array], serials: Array, eligible: Array) -> Array:
        ids, duplicate = records.get_column("id"), np.zeros(len(serials), np.bool_)
        if ids.null_count() < len(ids):
            hashes = records.get_column("hash of id").to_numpy()
            for content in contents:
                hashes = combined(hashes, content.view(np.uint64))
            places = np.flatnonzero(eligible & ids.is_not_null().to_numpy())
            duplicate[places] = ~self.add(hashes[places, None], serials[places])[1][:, 0]
        return duplicate

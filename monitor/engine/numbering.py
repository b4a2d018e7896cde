"""Finds each record's baselines, and whether it has been seen before."""

import numpy as np
import polars as pl

from oddlot._detectors.contract import Shape
from oddlot._detectors.state import Array, Snapshot, nested
from oddlot._monitor.actions import ORDINARY
from oddlot._monitor.cells.matrix import CellMatrix
from oddlot._monitor.chunk import columns_like, microseconds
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


def _with_older_keys(state: Snapshot) -> Snapshot:
    """Version 1 hashed only some columns. Its keys go on serving for new trades until they are old."""
    return Keys(1).snapshot() | nested("older", state)


class SeenRecords(Keys):
    """A duplicate repeats the whole of an earlier record that has an id.

    The id alone is not enough: both sides of a trade may report it under one id, and an amendment may reuse it.
    """

    state_version, migrations = 2, {1: _with_older_keys}

    def __init__(self, cap: int) -> None:
        super().__init__(cap)
        self.older = Keys(cap)

    def duplicates(self, records: pl.DataFrame, cells: CellMatrix, serials: Array, eligible: Array) -> Array:
        ids, duplicate = records.get_column("id"), np.zeros(len(serials), np.bool_)
        if ids.null_count() < len(ids):
            actions = records.get_column("action").to_numpy()
            hashes = combined(records.get_column("hash of id").to_numpy(), cells.record_hashes())
            hashes = combined(hashes, actions.astype(np.uint64))
            places = np.flatnonzero(eligible & ids.is_not_null().to_numpy())
            duplicate[places] = ~self.add(hashes[places, None], serials[places])[1][:, 0]
            if len(self.older.keys):
                duplicate |= eligible & (actions == ORDINARY) & (self.older.find(_older_hashes(records)) >= 0)
        return duplicate

    def evict(self) -> Array:
        if self.is_over_cap:
            self.older = Keys(self._cap)
        return super().evict()


def _older_hashes(records: pl.DataFrame) -> Array:
    hashes, reporters = (records.get_column(f"hash of {name}").to_numpy() for name in ("id", "reporter"))
    values = [column.to_numpy() for column in columns_like(records, "value")]
    for content in (reporters, microseconds(records.get_column("time")), np.zeros(len(hashes), np.int64), *values):
        hashes = combined(hashes, content.view(np.uint64))
    return hashes

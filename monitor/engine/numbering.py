"""Finds each record's baselines, and whether it has been seen before."""

import numpy as np
import polars as pl

from oddlot._detectors.compiling import compiled
from oddlot._detectors.contract import Shape
from oddlot._detectors.state import Array, Snapshot, grown, nested
from oddlot._monitor.actions import ORDINARY
from oddlot._monitor.cells.matrix import CellMatrix
from oddlot._monitor.chunk import columns_like, microseconds
from oddlot._monitor.hashing import combined
from oddlot._monitor.keys import Keys, NamedKeys
from oddlot._monitor.settings.detection import Fields
from oddlot._monitor.wording import LEVEL_SEPARATOR

FULL_AFTER = 1024  # Records, after which a baseline grows no more.


def shape_of(fields: Fields) -> Shape:
    depth = len(fields.levels)
    width = len(fields.values) or 1  # A table with only rules has one field that is always empty.
    return Shape(width, 1 + depth + bool(fields.reporter), depth, fields.signed_relations)


def _with_sizes(state: Snapshot) -> Snapshot:
    """Version 1 had no limit in bytes, and kept no sizes. Each node counts as small until its records come again."""
    return state | {
        "predates_limit": state["keys"] != 0,
        "records": (state["keys"] != 0).astype(np.int16),
        "is_segment": np.zeros(len(state["keys"]), np.bool_),
    }


class Baselines(NamedKeys):
    """A node for all records, for each prefix of the segment, and for the segment with its reporter."""

    state_version, migrations = 2, {1: _with_sizes}

    def __init__(self, shape: Shape, cap: int) -> None:
        super().__init__(cap)
        self._shape = shape
        self.records, self.is_segment = np.zeros(0, np.int16), np.zeros(0, np.bool_)  # They tell each node's size.
        self.predates_limit = np.zeros(0, np.bool_)  # Learned by a release that had no `limits.memory`.

    @property
    def levels(self) -> int:
        return self._shape.levels

    def evict_worth(self, costs: Array, surplus: float) -> Array:
        """Free the longest idle nodes, until their costs add up to the surplus. Those that cost nothing stay."""
        live = np.flatnonzero(costs)
        live = live[np.argsort(self.last_seen[live], kind="stable")]
        last = live[np.searchsorted(np.cumsum(costs[live]), surplus)]
        idle = live[self.last_seen[live] <= self.last_seen[last]]
        self.remove(idle)
        return idle

    def remove(self, slots: Array) -> None:
        super().remove(slots)
        self.records[slots], self.predates_limit[slots] = 0, False

    def _count(self, nodes: Array) -> None:
        mentions = np.bincount(nodes.ravel())
        self.records, self.is_segment, self.predates_limit = (
            grown(array, len(mentions)) for array in (self.records, self.is_segment, self.predates_limit)
        )
        self.records[: len(mentions)] = np.minimum(self.records[: len(mentions)] + mentions, FULL_AFTER)
        self.is_segment[nodes] = self.segment_levels

    def sizes_ahead(self, records: pl.DataFrame) -> Array:
        """How many records each record's nodes would have had with it, if all of them counted."""
        hashes = self._hashes(records).ravel()
        had = np.append(self.records, 0)[self.find(hashes)]  # A new node is found at -1.
        numbers, _ = Keys(len(hashes)).add(hashes[:, None], np.zeros(len(hashes), np.int64))
        return (had + _mentions_so_far(numbers.ravel())).reshape(-1, self.levels)

    @property
    def segment_levels(self) -> Array:
        """Which levels hold segments or their prefixes, and no reporter."""
        return np.arange(self.levels) <= self._shape.segment_level

    def _hashes(self, records: pl.DataFrame) -> Array:
        parts = [*columns_like(records, "hash of level"), records.get_column("hash of reporter")]
        hashes = np.ones((len(records), self._shape.levels), np.uint64)
        for level, part in enumerate(parts[: self._shape.levels - 1]):
            hashes[:, level + 1] = combined(hashes[:, level], part.to_numpy())
        return hashes

    def nodes_of(self, records: pl.DataFrame, serials: Array, places: Array) -> Array:
        levels, hashes = columns_like(records, "level"), self._hashes(records)
        nodes, new = self.add(hashes.take(places, axis=0), serials[places])
        self._count(nodes)
        born = np.flatnonzero(new[:, self._shape.segment_level])
        if len(born) and levels:
            labels = pl.concat_str([level.gather(places[born]) for level in levels], separator=LEVEL_SEPARATOR)
            self.name(nodes[born, self._shape.segment_level], pl.select(labels).to_series().to_list())
        elif len(born):
            self.name(nodes[born, 0], [""])
        return nodes


@compiled
def _mentions_so_far(numbers: Array) -> Array:
    totals, so_far = np.zeros(len(numbers), np.int64), np.zeros(len(numbers), np.int64)
    for i in range(len(numbers)):
        totals[numbers[i]] += 1
        so_far[i] = totals[numbers[i]]
    return so_far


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

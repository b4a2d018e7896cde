"""The most recent records, compactly, within a cap."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from oddlot._detectors.arrays import Codes, Hashes, Mask, Serials, Times
from oddlot._detectors.state import Array, Snapshot, Stateful, as_bytes, from_json_array, grown, to_json_array
from oddlot._monitor.actions import ORDINARY
from oddlot._monitor.cells.constants import EMPTY
from oddlot._monitor.hashing import OF_NOTHING, combined, hash_texts
from oddlot._monitor.settings.detection import Fields
from oddlot._monitor.trades import linking
from oddlot._monitor.trades.compact import KIND_BITS, KIND_MASK, MICROSECONDS_IN_A_DAY
from oddlot._monitor.trades.linking import ANYONE, BUCKETS, CHANGE, COLUMN, MOST_COLUMNS, RECORD, TOTALS, Held, Incoming

if TYPE_CHECKING:
    from oddlot._monitor.cells.matrix import CellMatrix

CELLS_A_RECORD = 32  # Of wider records, fewer are kept.
KEPT_ON_EVICTION = 0.75
GROWTH = 8


class Links(NamedTuple):
    """How a chunk's records relate to earlier ones. Places in the memory hold until its next eviction."""

    places: Array  # Each record's place in the memory, or -1.
    trades: Hashes
    owners: Hashes
    changes: Array  # CHANGE, in order.


class RecordMemory(Stateful):
    growing = ("names",)

    def __init__(self, fields: Fields, cap: int) -> None:
        self._cap, self._has_actions, self._values = cap, bool(fields.action), fields.values
        self._left_out = {fields.id, fields.reference, fields.action, fields.time, fields.reported}
        self._names: list[str] = []
        self.records = np.zeros(0, RECORD)
        self.heads, self.codes = np.zeros(0, np.uint16), np.zeros(0, np.uint32)
        self.columns = np.zeros(MOST_COLUMNS, COLUMN)
        self.totals = np.zeros(1, TOTALS)
        self._newest, self._previous = np.zeros((2, 0), np.int32), np.zeros((0, 2), np.int32)

    def __len__(self) -> int:
        return int(self.totals["records"][0])

    @property
    def names(self) -> list[str]:
        """Of the columns, by their numbers here."""
        return self._names

    @property
    def held(self) -> Held:
        return Held(self.records, self.heads, self.codes, self.columns, self.totals, self._newest, self._previous)

    def add(
        self, records: pl.DataFrame, cells: "CellMatrix", accepted: Mask, serials: Serials, times: Times, now: Times
    ) -> Links:
        actions: Codes = records.get_column("action").to_numpy(writable=True)
        ids = records.get_column("hash of id").to_numpy(writable=True)
        reporters = named_or_anyone(records.get_column("hash of reporter").to_numpy())
        links = Links(np.full(len(ids), -1, np.int32), ids.copy(), reporters.copy(), np.zeros(0, CHANGE))
        amends = accepted & (actions != ORDINARY)
        # A change stream names no column of actions. There, remembering begins with the first amendment.
        wanted = accepted if self._has_actions or len(self) else accepted & np.logical_or.accumulate(amends)
        references = ids.copy()
        if len(rows := np.flatnonzero(amends)):
            references[rows] = hash_texts(records.get_column("reference").gather(rows))
        if not (wanted := wanted & (references != OF_NOTHING)).any():
            return links

        segments = np.ones(len(ids), np.uint64)
        for name in records.columns:
            if name.startswith("hash of level"):
                segments = combined(segments, records.get_column(name).to_numpy())
        sources = np.array([i for i in np.argsort(cells.keys) if cells.names[i] not in self._left_out], np.int64)
        known = {name: slot for slot, name in enumerate(self._names)}
        slots = np.array([known.get(cells.names[i], -1) for i in sources], np.int64)
        self._make_room(len(ids), int(np.count_nonzero(cells.kinds)))
        incoming = Incoming(
            *(wanted, ids, references, reporters, segments, actions, serials, now),
            days=(np.where(times > 0, times, np.maximum(now, 0)) // int(MICROSECONDS_IN_A_DAY)),
            kinds=cells.kinds,
            contents=cells.hashes,
            sources=sources,
            keys=cells.keys[sources],
        )
        changes = np.empty(len(ids) * (len(self._names) + len(sources)), CHANGE)  # Only what is written takes memory.
        changes = changes[: linking.remember(self.held, incoming, slots, links.places, changes)].copy()
        self._names += [cells.names[i] for slot, i in sorted(zip(slots, sources, strict=True)) if slot >= len(known)]
        rows = np.flatnonzero(amends & wanted)
        links.trades[rows] = self.records["trade"][links.places[rows]]
        links.owners[rows] = self.records["owner"][links.places[rows]]
        return links._replace(changes=changes)

    def amendments_before(self, trade: int, serial: int) -> list[int]:
        """Their places, in order of arrival."""
        return linking.amendments_before(self.held, np.uint64(trade), serial)[::-1].tolist() if len(self) else []

    def cells(self, place: int, names: list[str]) -> list[tuple[int, int]] | None:
        """The kinds and codes of some of a record's cells, if those columns are remembered."""
        if self._left_out.intersection(names):
            return None
        own = slice(start := self.records["start"][place], start + self.records["size"][place])
        filled = zip(self.heads[own].tolist(), self.codes[own].tolist(), strict=True)
        by_name = {self._names[head >> KIND_BITS]: (head & KIND_MASK, code) for head, code in filled}
        return [by_name.get(name, (EMPTY, 0)) for name in names]

    def has_values(self, place: int) -> bool:
        return any(kind != EMPTY for kind, _ in self.cells(place, self._values) or [])

    @property
    def is_over_cap(self) -> bool:
        return len(self) > self._cap or self.totals["cells"][0] > CELLS_A_RECORD * self._cap

    def evict(self) -> None:
        if not self.is_over_cap:
            return
        count, cells, kept = len(self), int(self.totals["cells"][0]), int(KEPT_ON_EVICTION * self._cap)
        starts = self.records["start"][:count]
        first = min(max(count - kept, int(np.searchsorted(starts, cells - CELLS_A_RECORD * kept))), count - 1)
        start = int(starts[first])
        as_bytes(self.records)[: count - first] = as_bytes(self.records)[first:count]
        self.records[count - first : count] = 0
        self.records["start"][: count - first] -= start
        for array in (self.heads, self.codes):
            array[: cells - start] = array[start:cells]
        self.totals[["records", "cells"]] = count - first, cells - start
        linking.index_all(self.held)

    def views(self) -> Snapshot:
        state, cells = super().views(), self.totals["cells"][0]
        state |= {name: array[: len(self)] for name, array in state.items() if name.startswith("records.")}
        return state | {"heads": self.heads[:cells], "codes": self.codes[:cells], "names": to_json_array(self._names)}

    def load(self, state: Snapshot) -> None:
        super().load(state)
        self._names = from_json_array(state["names"])
        if len(self):
            self._make_room(0, 0)
            linking.index_all(self.held)

    def _make_room(self, records: int, cells: int) -> None:
        if not self._newest.size:
            self._newest = np.full((2, BUCKETS), -1, np.int32)
        self.records = _with_room(self.records, len(self) + records, self._cap)
        self._previous = grown(self._previous, len(self.records))
        cells += int(self.totals["cells"][0])
        self.heads, self.codes = (
            _with_room(each, cells, CELLS_A_RECORD * self._cap) for each in (self.heads, self.codes)
        )


def _with_room(array: Array, length: int, cap: int) -> Array:
    """It grows in few steps, as each copies much. Room that is not used yet takes no memory, and is not saved."""
    return array if length <= len(array) else grown(array, max(length, min(GROWTH * length, cap)))


def named_or_anyone(reporters: Hashes) -> Hashes:
    """A database's deletion may name only an id. It then speaks for whoever reported that."""
    return np.where(reporters == OF_NOTHING, ANYONE, reporters)

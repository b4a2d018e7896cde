"""Passing over the records that a warm start has already taken, when the source holds them too.

A replay leaves a hash of each record in the store. The monitor matches each with at most one record of the source, so
a second copy is still a duplicate. It stops looking once it has caught up with records that are new.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import sqlalchemy as sa

from oddlot._detectors.arrays import Mask
from oddlot._detectors.state import Array
from oddlot._monitor.cells.constants import EMPTY
from oddlot._monitor.cells.following import fold
from oddlot._monitor.hashing import combined, hash_texts
from oddlot._monitor.live.logs import inform
from oddlot._monitor.live.source import Delivery
from oddlot._monitor.outcome import Batch
from oddlot._monitor.store import Store
from oddlot._monitor.store.ledger import Ledger

HASH = np.dtype("<u8")
LEDGER = "history"  # It has a part for each replay, whose facts are the columns that the replay had.
MET = "met"  # And one with the hashes of the records that the monitor has passed over.
THINNED = b"THINNED "  # Begins a logged batch of which some records were passed over.


class ReplayedRecords:
    """The replay's side."""

    def __init__(self) -> None:
        self._columns: set[str] = set()
        self._hashes: list[Array] = []

    def noting(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self._columns.update(map(fold, batch.cells.names))
            # Unreadable rows are all alike, so none can be known again.
            self._hashes.append(_hashes(batch, self._columns)[(batch.cells.kinds != EMPTY).any(axis=1)])
            yield batch

    def save(self, store: Store) -> None:
        """Only once their results are stored, or the monitor would pass over records that nobody has taken."""
        ledger, start = Ledger(store, LEDGER), 0
        part = str(len(ledger.parts()))
        with store.writing() as connection:
            ledger.put(connection, part, sorted(self._columns))
            for hashes in filter(len, self._hashes):
                ledger.add_hashes(connection, part, start, hashes.astype(HASH).tobytes())
                start += len(hashes)


class History:
    """The monitor's side."""

    def __init__(self, store: Store) -> None:
        self._ledger = ledger = Ledger(store, LEDGER)
        self._parts = ledger.parts()
        self._columns = {name for columns in self._parts.values() for name in columns}
        replayed = np.frombuffer(b"".join(map(ledger.hashes, self._parts)), HASH)
        self._hashes, self._unmet = np.unique(replayed, return_counts=True)
        self.passed_over = int(self._meet(np.frombuffer(ledger.hashes(MET), HASH)).sum())
        self.is_left_behind = False  # Whether the latest record was a new one.

    def __len__(self) -> int:
        return len(self._hashes)

    def taken_from(self, delivery: Delivery) -> Delivery:
        """The delivery without the records that were replayed. Its place in the source is still after them all."""
        hashes = _hashes(delivery.batch, self._columns)
        met = self._meet(hashes)
        if len(met):
            self.is_left_behind = not met[-1]
        if not met.any():
            return delivery
        if not self.passed_over:
            inform("history_found", "The source holds records that the warm start took. They are passed over.")
        add = partial(self._ledger.add_hashes, part=MET, start=self.passed_over, hashes=hashes[met].tobytes())
        self.passed_over += int(met.sum())

        def mark(connection: sa.Connection) -> None:
            add(connection)
            if delivery.place.mark_taken:
                delivery.place.mark_taken(connection)

        return delivery._replace(
            batch=only(delivery.batch, ~met),
            payload=b"%b%b %b" % (THINNED, np.packbits(~met).tobytes().hex().encode(), delivery.payload),
            place=delivery.place._replace(mark_taken=mark),
        )

    def drop(self, connection: sa.Connection) -> None:
        for part in (*self._parts, MET):
            self._ledger.drop(connection, part)

    def _meet(self, hashes: Array) -> Mask:
        """Match each hash with a replayed one that is not yet met, the earliest first."""
        order = np.argsort(hashes, kind="stable")
        ordered, met = hashes[order], np.zeros(len(hashes), np.bool_)
        places = self._hashes.searchsorted(ordered).clip(max=len(self._hashes) - 1)
        earlier_twins = np.arange(len(ordered)) - ordered.searchsorted(ordered)
        met[order] = found = (self._hashes[places] == ordered) & (earlier_twins < self._unmet[places])
        np.subtract.at(self._unmet, places[found], 1)
        return met


def split_payload(payload: bytes) -> tuple[bytes, Mask | None]:
    """The source's own payload and, unless all were, which of its records were taken. The mask may run on."""
    if not payload.startswith(THINNED):
        return payload, None
    _, bits, own = payload.split(b" ", 2)
    return own, np.unpackbits(np.frombuffer(bytes.fromhex(bits.decode()), np.uint8)).astype(np.bool_)


def only(batch: Batch, wanted: Mask) -> Batch:
    rows, cells = np.flatnonzero(wanted), batch.cells
    matrices = {name: getattr(cells, name)[rows] for name in ("kinds", "hashes", "symbols")}
    return replace(
        batch,
        records=batch.records[rows],
        cells=replace(cells, **matrices, written=[column.gather(rows) for column in cells.written]),
        originals=lambda numbers: batch.originals(rows[list(numbers)].tolist()),
        partitions=None if batch.partitions is None else batch.partitions.gather(rows),
    )


def _hashes(batch: Batch, columns: Collection[str]) -> Array:
    """Of the cells in these columns, however they and their headers are spelled. A source may have more columns."""
    names = [fold(name) for name in batch.cells.names]
    cells = replace(batch.cells, names=names, keys=hash_texts(pl.Series(names, dtype=pl.String)))
    hashes = cells.record_hashes(without=[name for name in names if name not in columns])
    return combined(hashes, batch.records["action"].to_numpy().astype(np.uint64))

"""What a folder and a table have in common.

Either can change under the monitor, so neither is read again for a recovery: the batch log holds the rows themselves.
Either comes in parts, and the store's ledger has a hash of every row that was taken from each.
"""

import time
from abc import abstractmethod
from collections.abc import Callable, Generator, Hashable, Iterator, Mapping
from functools import partial

import msgspec
import numpy as np
import polars as pl
import sqlalchemy as sa

from oddlot._detectors.arrays import Mask
from oddlot._detectors.state import Array
from oddlot._monitor.config import Config
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.live.history import HASH
from oddlot._monitor.live.loop import IDLE_SECONDS
from oddlot._monitor.live.retrier import Retrier
from oddlot._monitor.live.source import WHOLE, Delivery, LiveSource, OwnedStream
from oddlot._monitor.metrics import MonitorMetrics
from oddlot._monitor.outcome import Batch
from oddlot._monitor.store import Place, Store, StreamWriter
from oddlot._monitor.store.ledger import Ledger
from oddlot._replay.reading.feed import batch_of
from oddlot._replay.sources.rows import PACKED_START, Spool

# Reading one part. It yields None between steps that store nothing, so that the loop keeps turning.
Job = Generator[Delivery | None, None, None]
Write = Callable[[sa.Connection], None]


class Pace:
    """Keeps a repeated look at the source to a small share of the time, however large that has grown."""

    REST = 10  # Times as long as the look took.

    def __init__(self) -> None:
        self._due_at = 0.0

    def run(self, look: Callable[[], None]) -> None:
        if (began := time.monotonic()) >= self._due_at:
            look()
            self._due_at = began + self.REST * (time.monotonic() - began)


class LedgerSource(LiveSource):
    ledger: Ledger
    hashes_a_row = 1
    _writer: StreamWriter

    def __init__(self, config: Config, store: Store, retrier: Retrier, metrics: MonitorMetrics) -> None:
        super().__init__(config, store, retrier, metrics)
        if config.kafka.state == "partition":
            raise OddlotError('`kafka.state = "partition"` is for a topic. Remove it, or remove `[source]`.')
        self.spooled = 0  # Rows of the part in hand that are yet to be stored.
        self._job: Job | None = None
        self._is_idle = False
        self._stored_notices: dict[str, str] | None = None

    @abstractmethod
    def load(self) -> None:
        """Forget all but what the ledger says."""

    @abstractmethod
    def survey(self) -> None:
        """See what there is to read."""

    @abstractmethod
    def next_job(self) -> Job | None: ...

    @abstractmethod
    def notices(self) -> dict[str, str]:
        """What a person should know about the source just now, by any lasting key. Each is an open incident."""

    def look(self, streams: Mapping[str, OwnedStream]) -> None:
        if not self.is_located:
            self._end_job()
            self._writer, self._stored_notices = streams[WHOLE].writer, None
            self.retrier.call(self.load)
        self.survey()
        self.is_located, self._is_idle = True, False
        self._store_notices()

    def read(self) -> Iterator[Delivery]:
        self._job = self._job or self.next_job()
        self._is_idle = self._job is None
        if self._job is None:
            time.sleep(IDLE_SECONDS)
            return
        try:
            step = next(self._job)
        except StopIteration:
            self._end_job()
            self._store_notices()
            return
        if step:
            yield step
            self.spooled -= len(step.batch.records)

    def reread(self, payload: bytes) -> Batch | int:
        if not payload.startswith(PACKED_START):
            return super().reread(payload)
        return batch_of(pl.read_ipc(payload), self.config)

    def activity(self) -> Hashable:
        return 0  # Every record is for this monitor, which counts those itself.

    def is_caught_up(self) -> bool:
        return self.is_located and self._is_idle

    def close(self) -> None:
        self._end_job()

    def taken(self, part: str) -> Array:
        """The hashes of the rows that have been taken from a part."""
        return np.frombuffer(self.retrier.call(self.ledger.hashes, part), HASH).reshape(-1, self.hashes_a_row)

    def deliver(self, spool: Spool, fresh: Mask, part: str, taken: int, arrived_at: float, also: Write) -> Job:
        """Each batch adds its hashes to those `taken` from the part, and `also` writes what resuming needs."""

        def mark(start: int, hashes: bytes, connection: sa.Connection) -> None:
            self.ledger.add_hashes(connection, part, start, hashes)
            also(connection)

        self.spooled = int(fresh.sum())
        for rows, packed, hashes in spool.pieces(fresh):
            place = Place(mark_taken=partial(mark, taken, hashes.tobytes()))
            yield Delivery(WHOLE, batch_of(rows, self.config), packed, arrived_at, place)
            taken += len(rows)

    def putting(self, part: str, facts: msgspec.Struct) -> Write:
        return partial(self.ledger.put, part=part, facts=msgspec.to_builtins(facts))

    def write(self, change: Write) -> None:
        self.retrier.call(self._writer.write, change)

    def _store_notices(self) -> None:
        if (notices := self.notices()) != self._stored_notices:
            self.retrier.call(self._writer.set_source_incidents, notices)
            self._stored_notices = notices

    def _end_job(self) -> None:
        if self._job:
            self._job.close()
        self._job, self.spooled = None, 0

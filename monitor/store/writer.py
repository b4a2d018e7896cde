"""The live monitor's side of the store."""

import json
import os
import socket
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256
from typing import Any, NamedTuple

import polars as pl
import sqlalchemy as sa

from oddlot._detectors.state import Array, Snapshot
from oddlot._monitor.checks.registry import SEVERITY_OF_KIND, SOURCE
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.outcome import Lesson, Outcome
from oddlot._monitor.store import lessons, outbox, retention, schema, snapshots
from oddlot._monitor.store.database import Store
from oddlot._monitor.store.errors import FencedError, StoreWentBackError
from oddlot._monitor.store.results import forget_merged, write_outcome
from oddlot._monitor.store.rows import clean_text, in_parts, now, upsert
from oddlot._monitor.store.schema import actions, batch_log, incidents, streams

# An owner that is paused in mid-statement is not idle, so no timeout would ever release its lock on the stream's row.
END_OPEN_WRITE = sa.text(
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
    "WHERE usename = current_user AND backend_xid = (SELECT xmax FROM streams WHERE stream = :stream)"
)


class LogEntry(NamedTuple):
    """A batch, as the payload given to `commit`, or else what people decided between two batches."""

    payload: bytes | None
    accepted_incident: str | None
    lessons: bytes | None = None  # As JSON.


class Place(NamedTuple):
    """How far a batch has taken the monitor through its source."""

    offsets: Mapping[int, int] = {}  # The next to read, in the partitions that moved.
    source: Any = None  # What the offsets refer to, as JSON, if that has changed.
    mark_taken: Callable[[sa.Connection], None] | None = None  # Writes to a ledger. It may be run twice.


class AcceptRequest(NamedTuple):
    action_id: int
    incident_id: str


@dataclass(frozen=True)
class Recovery:
    state: Snapshot | None  # None: start a new engine.
    offsets: dict[int, int]  # As they were at the snapshot.
    log: list[LogEntry]  # What the engine took since, to be learned again without writing.
    notes: list[str]  # Sentences for the operator, about a damaged snapshot.


def take_over(connection: sa.Connection, stream: str, **status: Any) -> sa.Row[Any]:
    """Raise the stream's epoch, which fences whoever had it, and return its row."""
    new = {"stream": stream, "epoch": 1, "sequence": 0, "offsets": {}, "received": 0}
    claim = upsert(connection.dialect.name, streams).values(**new, **status)
    claim = claim.on_conflict_do_update(index_elements=["stream"], set_={"epoch": streams.c.epoch + 1, **status})
    return connection.execute(claim.returning(streams)).one()


class StreamWriter:
    """The one owner of a stream: the whole source, or a partition. Making one takes the stream over.

    Any call can raise FencedError, StoreWentBackError, or StoreUnavailableError: after the last, repeat that call
    before making another commit.
    """

    def __init__(self, store: Store, stream: str = "", *, outbox: bool = False) -> None:
        self.store, self.stream, self._uses_outbox = store, stream, outbox
        self._owner = owner = f"{socket.gethostname()}:{os.getpid()}"
        with store.writing() as connection:
            if connection.dialect.name == "postgresql":
                connection.execute(END_OPEN_WRITE, {"stream": stream})
            row = take_over(connection, stream, owner=owner, running=True, heartbeat_at=now(), problem=None)
        self.epoch: int = row.epoch
        self.offsets = snapshots.by_partition(row.offsets)  # The next to read.
        self.source: Any = row.source
        self.received: int = row.received
        self.waits: list[list[int]] = row.waits or []
        self._sequence: int = row.sequence
        self._good_slot = 1
        self._held: dict[int, snapshots.Digests] = {}
        self._last_beat = (time.monotonic(), self.received)
        # The sequence is one ahead when a commit is repeated because its answer was lost.
        mine = streams.update().filter_by(stream=stream, epoch=self.epoch, owner=owner)
        self._update = mine.where(streams.c.sequence >= sa.bindparam("confirmed")).returning(streams.c.sequence)
        self._log = upsert(store.engine.name, batch_log).on_conflict_do_nothing().returning(batch_log.c.sequence)

    def recover(self) -> Recovery:
        """Call this before anything else."""
        with self.store.reading() as connection:
            saved = snapshots.load(connection, self.stream)
            since = sa.select(*batch_log.c[LogEntry._fields]).filter_by(stream=self.stream)
            since = since.where(batch_log.c.sequence > saved.sequence).order_by(batch_log.c.sequence)
            log = [LogEntry(*row) for row in connection.execute(since)]
        self._good_slot = saved.slot
        return Recovery(saved.state, saved.offsets, log, saved.notes)

    def commit(self, outcome: Outcome, place: Place | Mapping[int, int], payload: bytes) -> frozenset[str]:
        """Store a batch with the place, or just the offsets, that it reached. Return the ids of its muted alerts."""
        moved, source, mark_taken = place if isinstance(place, Place) else Place(place)
        offsets, source = {**self.offsets, **moved}, self.source if source is None else source
        received = self.received + sum(outcome.tally.values())
        progress = {"offsets": offsets, "source": source, "received": received, "last_record_at": now()}
        with self._owning(sequence=self._sequence + 1, **progress) as connection:
            muted = self._append(connection, LogEntry(payload, None), outcome)
            if mark_taken:
                mark_taken(connection)
        self.offsets, self.source, self.received, self._sequence = offsets, source, received, self._sequence + 1
        return muted

    def move(self, offsets: Mapping[int, int], source: Any = None) -> None:
        """Replace all offsets without a batch, and note what they refer to (any JSON) if that is given."""
        source = self.source if source is None else source
        with self._owning(offsets=dict(offsets), source=source):
            pass
        self.offsets, self.source = dict(offsets), source

    def pending_accepts(self) -> list[AcceptRequest]:
        query = (
            sa.select(actions.c.id, actions.c.incident_id)
            .join(incidents, incidents.c.incident_id == actions.c.incident_id)
            .where(actions.c.kind == "accept", actions.c.applied_at.is_(None), actions.c.undone_at.is_(None))
            .where(incidents.c.stream == self.stream)
        )
        with self.store.reading() as connection:
            return [AcceptRequest(*row) for row in connection.execute(query.order_by(actions.c.id))]

    def commit_accept(self, request: AcceptRequest, outcome: Outcome) -> None:
        with self._owning(sequence=self._sequence + 1) as connection:
            self._append(connection, LogEntry(None, request.incident_id), outcome)
            # An undo that slipped in since the request was read came too late.
            applied = actions.update().filter_by(id=request.action_id).values(applied_at=now(), undone_at=None)
            connection.execute(applied)
        self._sequence += 1

    def pending_lessons(self) -> list[Lesson]:
        with self.store.reading() as connection:
            return lessons.pending(connection, self.stream)

    def commit_lessons(self, taught: list[Lesson], outcome: Outcome) -> None:
        with self._owning(sequence=self._sequence + 1) as connection:
            self._append(connection, LogEntry(None, None, json.dumps(taught).encode()), outcome)
            lessons.mark_taught(connection, taught)
        self._sequence += 1

    def open_alerts(self) -> pl.DataFrame:
        with self.store.reading() as connection:
            return lessons.open_alerts(connection, self.stream)

    def snapshot(self, state: Mapping[str, Array]) -> None:
        """Save the state of an engine that has taken exactly what was committed."""
        image, slot = snapshots.Image(state), 1 - self._good_slot
        held = self._held.pop(slot, None)  # After a failure, what the slot holds is unknown.
        with self._owning() as connection:
            snapshots.save(connection, self.stream, slot, image, self._sequence, self.offsets, held)
        self._good_slot, self._held[slot] = slot, image.digests

    def heartbeat(self, lag: int | None, clock: datetime | None = None, problem: str | None = None) -> None:
        """Tell the dashboard that the monitor is alive, and what troubles it."""
        (then, before), moment = self._last_beat, time.monotonic()
        rate = (self.received - before) / max(moment - then, 1e-3)
        with self._owning(lag=lag, clock=clock, records_per_second=rate, problem=problem and clean_text(problem)):
            self._last_beat = (moment, self.received)

    def release(self) -> None:
        """Record a clean stop, after the last snapshot."""
        with self._owning(running=False, records_per_second=0.0):
            pass

    def last_arrival(self) -> datetime | None:
        """When a monitor last took a record, of any stream."""
        with self.store.reading() as connection:
            return connection.scalar(sa.select(sa.func.max(streams.c.last_record_at)))

    def keep_waits(self, waits: list[list[int]]) -> None:
        with self._owning(waits=waits):
            self.waits = waits

    def report_feed_silence(self, cause: str, began_at: datetime) -> None:
        """Open the one incident that goes by the wall clock, or give the open one this sentence."""
        at = now()
        current = {"cause": clean_text(cause), "updated_at": at, "stored_at": at}
        with self._owning() as connection:
            still_open = incidents.update().where(incidents.c.wall_clock, incidents.c.closed_at.is_(None))
            if not connection.execute(still_open.values(current)).rowcount:
                self._open(connection, "silence", "silence", cause, wall_clock=True, began_at=began_at)

    def close_feed_silence(self) -> None:
        with self._owning() as connection:
            self._close(connection, incidents.c.wall_clock, now())

    def close_forgotten(self, still_open: Collection[str], clock: datetime | None) -> None:
        """Close the incidents that a recovered engine no longer knows, as nothing else ever would."""
        mine = (incidents.c.stream == self.stream) & ~incidents.c.wall_clock & incidents.c.closed_at.is_(None)
        mine &= incidents.c.kind != SOURCE.name
        with self._owning() as connection:
            stored = set(connection.scalars(sa.select(incidents.c.incident_id).where(mine)))
            for part in in_parts(sorted(stored - set(still_open))):
                self._close(connection, incidents.c.incident_id.in_(part), clock or now())

    def set_source_incidents(self, causes: Mapping[str, str]) -> None:
        """Have one incident open for each of these troubles with the source, by any lasting key, and no others."""
        is_open = (incidents.c.kind == SOURCE.name) & incidents.c.closed_at.is_(None)
        wanted = {sha256(os.fsencode(key)).hexdigest()[:12]: clean_text(text) for key, text in causes.items()}
        at = now()
        with self._owning() as connection:
            stored = connection.execute(sa.select(incidents.c.incident_id, incidents.c.cause).where(is_open)).all()
            for name, cause in stored:
                if (new := wanted.pop(name.partition("-")[0], None)) is None:
                    self._close(connection, incidents.c.incident_id == name, at)
                elif new != cause:
                    reworded = incidents.update().filter_by(incident_id=name)
                    connection.execute(reworded.values(cause=new, updated_at=at, stored_at=at))
                    self._enqueue(connection, [name])
            for key, cause in wanted.items():
                self._open(connection, key, SOURCE.name, cause, wall_clock=False)

    def write(self, change: Callable[[sa.Connection], None]) -> None:
        """Make a change that only the stream's owner may make."""
        with self._owning() as connection:
            change(connection)

    def unsent(self, most: int = 1000) -> list[outbox.Message]:
        table = schema.outbox
        query = sa.select(table.c.id, table.c.key, table.c.payload).filter_by(stream=self.stream)
        with self.store.reading() as connection:
            return [outbox.Message(*row) for row in connection.execute(query.order_by(table.c.id).limit(most))]

    def mark_sent(self, ids: Sequence[int]) -> None:
        with self._owning() as connection:
            for part in in_parts(ids):
                connection.execute(schema.outbox.delete().where(schema.outbox.c.id.in_(part)))

    def prune(self) -> int:
        """Delete some rows that are past `store.retention`, if it is set. Call again soon unless it returns 0."""
        if not (keep := self.store.settings.retention):
            return 0
        with self._owning() as connection:
            return retention.delete_some(connection, now() - keep)

    @contextmanager
    def _owning(self, **changes: Any) -> Iterator[sa.Connection]:
        """A transaction that holds the stream's row, so that no takeover can come between the check and the write."""
        with self.store.writing(repeatable=True) as connection:
            if connection.scalar(self._update, {"confirmed": self._sequence, "heartbeat_at": now(), **changes}) is None:
                raise self._why_not_owned(connection)
            yield connection

    def _why_not_owned(self, connection: sa.Connection) -> OddlotError:
        row = connection.execute(sa.select(streams).filter_by(stream=self.stream)).first()
        if row and (row.epoch > self.epoch or (row.epoch == self.epoch and row.owner != self._owner)):
            message = f"Another monitor ({row.owner}) has taken over the store {self.store.name}."
            return FencedError(message, self.stream)
        lost = self.received - (row.received if row else 0)
        return StoreWentBackError(
            f"The store {self.store.name} has gone back, as after a failover or a restore: it lacks the last "
            f"{lost:,} records, and any decisions made since.",
            self.stream,
        )

    def _append(self, connection: sa.Connection, entry: LogEntry, outcome: Outcome) -> frozenset[str]:
        if not connection.scalar(self._log, {"stream": self.stream, "sequence": self._sequence + 1, **entry._asdict()}):
            return frozenset()  # An earlier try was committed, and only its answer was lost.
        muted = write_outcome(connection, outcome, self.stream, historical=False)
        self._enqueue(connection, outcome.incidents["incident_id"].to_list(), outcome.alerts["alert_id"].to_list())
        forget_merged(connection, outcome)  # Only now, as the topic's readers must hear that they have closed.
        return muted

    def _open(self, connection: sa.Connection, key: str, kind: str, cause: str, **more: Any) -> None:
        """An incident that no engine knows of. Its id begins with the key."""
        at = now()
        name = f"{key}-{at:%Y%m%dT%H%M%S.%f}"
        times = dict.fromkeys(("opened_at", "updated_at", "stored_at", "first_stored_at"), at)
        incident = {"incident_id": name, "kind": kind, "severity": SEVERITY_OF_KIND[kind], "cause": clean_text(cause)}
        origin = {"stream": self.stream, "historical": False, "records": 0, **more}
        connection.execute(
            upsert(connection.dialect.name, incidents).on_conflict_do_nothing(), incident | origin | times
        )
        self._enqueue(connection, [name])

    def _close(self, connection: sa.Connection, which: sa.ColumnElement[bool], at: datetime) -> None:
        close = incidents.update().where(which, incidents.c.closed_at.is_(None))
        close = close.values(closed_at=at, updated_at=at, stored_at=now()).returning(incidents.c.incident_id)
        self._enqueue(connection, connection.scalars(close).all())

    def _enqueue(self, connection: sa.Connection, incident_ids: Sequence[str], alert_ids: Sequence[str] = ()) -> None:
        if self._uses_outbox:
            outbox.enqueue(connection, self.stream, incident_ids, alert_ids)

"""Warm start: replayed history goes into a store, and the monitor begins with its baselines."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import polars as pl
import sqlalchemy as sa

from oddlot._monitor.config.outputs import StoreSettings
from oddlot._monitor.engine import Engine
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.outcome import Outcome
from oddlot._monitor.store import lessons, snapshots
from oddlot._monitor.store.database import Store
from oddlot._monitor.store.ledger import REPLAYED, Ledger, file_key
from oddlot._monitor.store.results import forget_merged, write_outcome
from oddlot._monitor.store.schema import batch_log, streams
from oddlot._monitor.store.writer import take_over

STREAM = ""
TABLES = [field.name for field in fields(Outcome) if field.name not in ("scores", "tally")]


class HistoryWriter:
    """Restores the engine from the store on entry, and stores the replay's results and state on a clean exit.

    Results wait in temporary files and go in with the snapshot, in one transaction. So an interrupted replay leaves
    nothing behind and can be run again, and a monitor that starts meanwhile is neither held up nor overwritten.
    """

    def __init__(self, url: StoreSettings | str, engine: Engine, files: Iterable[Path] = ()) -> None:
        """The `files` are noted, so that a monitor that finds them in its folder does not take them again."""
        self._url, self._engine = url, engine
        self._files = [file_key(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        self.notes: list[str] = []  # Sentences for the user, about the state that was restored.
        self._batches = self._received = 0

    def __enter__(self) -> Self:
        with ExitStack() as resources:
            self._store = resources.enter_context(Store(self._url, create=True))
            self._folder = Path(resources.enter_context(TemporaryDirectory(prefix="oddlot-")))
            with self._store.reading() as connection:
                self._epoch = self._idle_epoch(connection)
                self._restore(connection)
            self._resources = resources.pop_all()
        return self

    def write(self, outcome: Outcome) -> None:
        for name in TABLES:
            getattr(outcome, name).write_ipc(self._folder / f"{self._batches}.{name}")
        self._batches += 1
        self._received += sum(outcome.tally.values())

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with self._resources:
            if error_type is None:
                self._commit()

    def _idle_epoch(self, connection: sa.Connection) -> int:
        rows = connection.execute(sa.select(streams)).all()
        if any(row.stream != STREAM for row in rows):
            raise OddlotError(f"The store {self._store.name} keeps state per partition, which files cannot add to.")
        if rows and rows[0].running:
            raise OddlotError(
                f"A monitor ({rows[0].owner}) is running on the store {self._store.name}, or did not stop cleanly. "
                "Stop it (after a crash, start it first), or replay into another store."
            )
        return int(rows[0].epoch) if rows else 0

    def _restore(self, connection: sa.Connection) -> None:
        saved = snapshots.load(connection, STREAM)
        if connection.scalar(sa.exists().where(batch_log.c.sequence > saved.sequence).select()):
            raise OddlotError(
                f"The store {self._store.name} has batches that its snapshot lacks. "
                "Run `oddlot run --stop-at-end` on it first, or replay into another store."
            )
        self.notes += saved.notes
        self.notes += [] if saved.state is None else self._engine.restore(saved.state)
        if not self._engine.followed.knows_store[0]:
            self._engine.followed.recall(lessons.open_alerts(connection, STREAM))
        self._taught = lessons.pending(connection, STREAM, most=None)
        self._engine.teach(self._taught)

    def _commit(self) -> None:
        image = snapshots.Image(self._engine.snapshot())
        with self._store.writing() as connection:
            row = take_over(connection, STREAM, running=False)
            if row.epoch != self._epoch + 1:
                raise OddlotError(
                    f"Another monitor or replay used the store {self._store.name} meanwhile, so nothing was stored."
                )
            for batch in range(self._batches):
                tables = {name: pl.read_ipc(self._folder / f"{batch}.{name}") for name in TABLES}
                outcome = Outcome(scores=pl.DataFrame(), tally={}, **tables)
                write_outcome(connection, outcome, STREAM, historical=True)
                forget_merged(connection, outcome)
            lessons.mark_taught(connection, self._taught)
            for key in self._files:
                Ledger(self._store, REPLAYED).put(connection, key, {})
            # No log leads from an older snapshot to this one, so both slots get it.
            for slot in (0, 1):
                snapshots.save(connection, STREAM, slot, image, row.sequence, snapshots.by_partition(row.offsets))
            connection.execute(streams.update().filter_by(stream=STREAM).values(received=row.received + self._received))

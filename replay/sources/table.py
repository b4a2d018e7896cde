"""A table or view as the source, followed by a rising column.

A row can appear below the highest cursor already read: it ties with it, or its transaction committed late. So the
table is read in stretches of the cursor, and recent stretches stay open. They are counted at every look, read again
if their count has changed, and read once more before they are closed for good.
"""

import time
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from itertools import pairwise
from typing import Any
from uuid import UUID

import msgspec
from msgspec.structs import replace

from oddlot._detectors.arrays import Mask
from oddlot._detectors.state import Array
from oddlot._monitor.cells import parse_labels
from oddlot._monitor.config import Config
from oddlot._monitor.errors import OddlotError, did_you_mean
from oddlot._monitor.live.retrier import Retrier
from oddlot._monitor.metrics import MonitorMetrics
from oddlot._monitor.store import Store
from oddlot._monitor.store.ledger import Ledger
from oddlot._replay.reading import POSITION
from oddlot._replay.reading.table import BATCH_ROWS, counted, fold
from oddlot._replay.sources.base import Job, LedgerSource, Pace
from oddlot._replay.sources.database import DatabaseTable
from oddlot._replay.sources.rows import Spool, hash_rows, unseen

MOST_OPEN_ROWS = 5_000_000  # Beyond this, stretches are closed before `source.overlap` has passed.
CURSOR_TYPES = {kind.__name__: kind for kind in (int, float, str, bytes, Decimal, datetime, date, UUID)}
SavedCursor = tuple[str, Any] | None


class CursorRange(msgspec.Struct, frozen=True):
    """An open stretch of the table, as the ledger has it."""

    number: int
    after: SavedCursor
    up_to: SavedCursor
    first_read_at: float
    rows: int | None = None  # How many it had when it was last read to its end.


class TableSource(LedgerSource):
    hashes_a_row = 2  # Of all its cells, and of those that say which row it is.

    def __init__(self, config: Config, store: Store, retrier: Retrier, metrics: MonitorMetrics) -> None:
        super().__init__(config, store, retrier, metrics)
        self._table = table = DatabaseTable(config.source)
        self.title, self.ledger = (
            f"the table {table.name!r}",
            Ledger(store, f"table {table.name} by {table.cursor_name}"),
        )
        self._spellings: dict[str, str] = {}  # The configuration's, where the table's differ.
        self._open: dict[int, CursorRange] = {}  # By number, rising.
        self._changed: set[int] = set()
        self._closing: set[int] = set()
        self._awaited: tuple[set[int], int] | None = None  # Stretches to close once a transaction has ended.
        self._ahead = 0  # Rows beyond the last stretch.
        self._notices: dict[str, str] = {}
        self._looking_ahead, self._looking_back = Pace(), Pace()

    def connect(self) -> None:
        table = self._table
        table.open()
        by_folded = {fold(column): column for column in table.columns}
        for name in self.config.columns:
            found = {by_folded[fold(each)]: each for each in self._names_of(name) if fold(each) in by_folded}
            if not found:
                raise OddlotError(f"There is no column {name!r} in {self.title}. {did_you_mean(name, table.columns)}")
            self._spellings |= {own: each for own, each in found.items() if each not in table.columns}
        self.load()

    def load(self) -> None:
        stretches = msgspec.convert(list(self.ledger.parts().values()), list[CursorRange])
        self._open = {stretch.number: stretch for stretch in sorted(stretches, key=lambda stretch: stretch.number)}
        self._changed = {stretch.number for stretch in stretches if stretch.rows is None}
        self._closing, self._awaited = set(), None
        self._looking_ahead, self._looking_back = Pace(), Pace()

    def survey(self) -> None:
        self._looking_ahead.run(self._count_ahead)
        self._looking_back.run(self._look_back)

    def next_job(self) -> Job | None:
        if again := self._changed | self._closing:
            return self._take(self._open[min(again)])
        if self._ahead and (up_to := self._table.cursor_ahead(self._highest(), BATCH_ROWS)) is not None:
            number = max(self._open, default=0) + 1
            return self._take(CursorRange(number, _saved(self._highest()), _saved(up_to), time.time()))
        self._ahead = 0
        return None

    def notices(self) -> dict[str, str]:
        return self._notices

    def lag(self, stream: str | None = None) -> int:
        return self._ahead + self.spooled

    def measure_lag(self) -> int:
        self._looking_ahead.run(self._count_ahead)
        return self.lag()

    def close(self) -> None:
        super().close()
        self._table.close()

    def _names_of(self, column: str) -> list[str]:
        return [column, *self.config.fields.aliases.get(column, ())]

    def _highest(self) -> Any:
        return _restored(self._open[max(self._open)].up_to) if self._open else None

    def _count_ahead(self) -> None:
        self._ahead = self._table.count(self._highest())

    def _look_back(self) -> None:
        stretches = list(self._open.values())
        self._find_changed(stretches)
        self._find_closing(stretches)
        table, self._notices = self._table, {}
        if rows := table.count_without_cursor():
            cause = f"The table {table.name!r} has {counted(rows, 'row')} with no {table.cursor_name!r}."
            self._notices["no cursor"] = f"{cause} A row is not read until it has one."
        floor = _restored(stretches[0].after) if stretches else None
        if floor is not None and table.cursor_ahead(floor, 1) is None and table.cursor_ahead(None, 1) is not None:
            self._notices["cursor fell"] = (
                f"{table.cursor_name!r} in {self.title} has fallen to {floor} or less, and no row is read until it "
                "passes that again. If its numbering has started afresh, run `oddlot reset source`."
            )

    def _find_changed(self, stretches: list[CursorRange]) -> None:
        """By halving, so that one count serves while nothing has changed."""
        if not stretches:
            return
        rows = self._table.count(_restored(stretches[0].after), _restored(stretches[-1].up_to))
        if rows == sum(stretch.rows or 0 for stretch in stretches):
            return
        if half := len(stretches) // 2:
            self._find_changed(stretches[:half])
            self._find_changed(stretches[half:])
        else:
            self._changed.add(stretches[0].number)

    def _find_closing(self, stretches: list[CursorRange]) -> None:
        """A stretch closes when a higher cursor was seen long ago, and every transaction then open has ended."""
        oldest_open, first_unfinished = self._table.transactions()
        if not self._awaited:
            before, rows, due = time.time() - self.config.source.overlap.total_seconds(), 0, set[int]()
            for stretch, following in reversed(list(pairwise(stretches))):
                rows += following.rows or 0
                if due or following.first_read_at < before or rows > MOST_OPEN_ROWS:
                    due.add(stretch.number)
            self._awaited = (due, first_unfinished) if due else None
        if self._awaited and oldest_open >= self._awaited[1]:
            self._closing |= self._awaited[0] & self._open.keys()
            self._awaited = None

    def _take(self, stretch: CursorRange) -> Job:
        table, number, part, began = self._table, stretch.number, str(stretch.number), time.time()
        is_last_reading = number in self._closing  # Decided before the read, which must follow the transactions' end.
        identifying = {self._spellings.get(name, name) for name in (table.cursor_name, *table.primary_key)}
        identifying.update(self._names_of(self.config.fields.id or ""))
        with closing(Spool(self.hashes_a_row)) as spool:
            for frame in table.frames(_restored(stretch.after), _restored(stretch.up_to)):
                positions = (f"{table.name}:" + parse_labels(frame[table.cursor_name])).alias(POSITION)
                rows = frame.rename(self._spellings, strict=False)
                keys = [cells for cells in rows if cells.name in identifying]
                spool.add(rows.with_columns(positions), hash_rows(rows, len(rows)), hash_rows(keys, len(rows)))
                # The open query keeps SQLite's writers out, so only a very long stretch lets other work in between.
                if len(spool) > 2 * BATCH_ROWS:
                    yield None
            hashes, taken = spool.hashes, self.taken(part)
            if number not in self._open:
                self._ahead = max(0, self._ahead - len(hashes))
            self._open[number] = unfinished = replace(stretch, rows=None)
            fresh = _new_rows(hashes, taken)
            yield from self.deliver(spool, fresh, part, len(taken), began, self.putting(part, unfinished))
        if is_last_reading:
            self.write(partial(self.ledger.drop, part=part))
            del self._open[number]
            self._closing.discard(number)
        else:
            self._open[number] = replace(stretch, rows=len(hashes))
            self.write(self.putting(part, self._open[number]))
        self._changed.discard(number)


def _new_rows(now: Array, taken: Array) -> Mask:
    """A row that was changed in place is not new: it stands where one with its cursor and key has gone."""
    fresh, gone = unseen(now[:, 0], taken[:, 0]), unseen(taken[:, 0], now[:, 0])
    fresh[fresh.copy()] = unseen(now[fresh, 1], taken[gone, 1])
    return fresh


def _saved(cursor: Any) -> SavedCursor:
    if cursor is not None and type(cursor).__name__ not in CURSOR_TYPES:
        raise OddlotError("`source.cursor` must name a column of numbers, times or text.")
    return None if cursor is None else (type(cursor).__name__, msgspec.to_builtins(cursor))


def _restored(cursor: SavedCursor) -> Any:
    return cursor and msgspec.convert(cursor[1], CURSOR_TYPES[cursor[0]])

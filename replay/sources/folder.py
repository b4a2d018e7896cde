"""A folder as the source. Each file is read once it is complete, and is never moved or changed."""

import os
import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from hashlib import sha256

import msgspec
import numpy as np
import polars as pl
from msgspec.structs import replace

from oddlot._detectors.state import Array
from oddlot._monitor.config import Config
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.kafka.client import UnreachableError
from oddlot._monitor.live.logs import inform, warn
from oddlot._monitor.live.retrier import Retrier
from oddlot._monitor.live.source import NotFoundError
from oddlot._monitor.metrics import MonitorMetrics
from oddlot._monitor.store import Store
from oddlot._monitor.store.ledger import REPLAYED, Ledger, file_key
from oddlot._replay.reading.feed import FeedFiles, written_cells
from oddlot._replay.reading.sources import Source
from oddlot._replay.reading.table import counted
from oddlot._replay.sources.arrivals import (
    Listing,
    Version,
    being_written,
    ending_of,
    list_folder,
    reading_order,
    version_of,
)
from oddlot._replay.sources.base import Job, LedgerSource, Pace
from oddlot._replay.sources.rows import Spool, hash_rows, unseen

# How many times `source.settle` a file must stay unchanged:
DOUBTFUL = 3  # If it may be unfinished.
MID_ROW = STILL_OPEN = 120  # If it ends in the middle of a row, or its writer has not closed it.
RETRY_SECONDS = 300  # For a file that could not be read: the fault may have been the disk's.
NOTICE_SECONDS = 24 * 3600  # How long the incident about a resent or replaced file stays open.
TYPICAL_ROW_BYTES = 200  # Until some file has shown better.


class KnownFile(msgspec.Struct, frozen=True):
    """A file's entry in the ledger."""

    name: str
    rows_key: str  # Where the hashes of its rows are. Copies of a file share them.
    version: Version | None = None  # Once all of it has been taken.
    content: str = ""  # A digest of its rows.
    rows: int = 0
    late_time: int = 0  # Nine tenths of its records are older.
    notice: str = ""
    noticed_at: float = 0
    fault: str = ""  # Why its present version cannot be read.
    inode: int = 0  # It stays the same when the file is renamed.


@dataclass
class Arrival:
    """A file that is new, or has changed since it was read."""

    version: Version
    still_since: float  # On the monotonic clock.
    patience: int = 1
    retry_at: float = 0
    is_open: bool = False
    inode: int = 0


class FolderSource(LedgerSource):
    def __init__(self, config: Config, store: Store, retrier: Retrier, metrics: MonitorMetrics) -> None:
        super().__init__(config, store, retrier, metrics)
        self._folder, self._settle = config.source.path, config.source.settle.total_seconds()
        self.title, self.ledger = f"the folder {self._folder}", Ledger(store, "folder")
        self._known: dict[str, KnownFile] = {}  # By `_key`.
        self._replayed: set[str] = set()
        self._listing = Listing({}, set(), {})
        self._arrivals: dict[str, Arrival] = {}  # By name, in the order of reading.
        self._in_hand: str | None = None
        self._row_bytes = float(TYPICAL_ROW_BYTES)
        self._pace = Pace()

    def connect(self) -> None:
        self._check_folder()
        self.load()

    def load(self) -> None:
        self._known = msgspec.convert(self.ledger.parts(), dict[str, KnownFile])
        self._replayed = set(Ledger(self.store, REPLAYED).parts())
        self._arrivals, self._pace = {}, Pace()

    def survey(self) -> None:
        self._pace.run(self._scan)

    def next_job(self) -> Job | None:
        """A file that is ready waits a while for any that should come before it."""
        now, is_behind = time.monotonic(), False
        for name, arrival in self._arrivals.items():
            patience = STILL_OPEN if arrival.is_open else arrival.patience + DOUBTFUL * is_behind
            if now >= max(arrival.retry_at, arrival.still_since + self._settle * patience):
                return self._take(name, arrival)
            is_behind |= self._is_awaited(arrival)
        return None

    def notices(self) -> dict[str, str]:
        since, listing = time.time() - NOTICE_SECONDS, self._listing
        notices = {
            f"closed {name}": f"Cannot list the folder {_shown(name)}: {why}." for name, why in listing.closed.items()
        }
        for key, file in self._known.items():
            if file.notice and file.noticed_at > since:
                notices[f"{key} {file.noticed_at}"] = file.notice
        for key in map(_key, self._arrivals):
            if key in self._known and (fault := self._known[key].fault):
                notices[f"unreadable {key}"] = fault
        return notices

    def lag(self, stream: str | None = None) -> int:
        """An estimate, as files that have not been opened are known only by their size."""
        waiting = [name for name in self._awaited() if name != self._in_hand or not self.spooled]
        return self.spooled + sum(1 + int(self._arrivals[name].version.size / self._row_bytes) for name in waiting)

    def measure_lag(self) -> int:
        self.survey()
        return self.lag()

    def is_caught_up(self) -> bool:
        return super().is_caught_up() and not self._awaited()

    def _awaited(self) -> list[str]:
        return [name for name, arrival in self._arrivals.items() if self._is_awaited(arrival)]

    def _is_awaited(self, arrival: Arrival) -> bool:
        """Whether it is likely to be read soon."""
        is_stalled = arrival.is_open and time.monotonic() > arrival.still_since + self._settle * DOUBTFUL
        return arrival.patience < MID_ROW and not arrival.retry_at and not is_stalled

    def _check_folder(self) -> None:
        try:
            os.scandir(self._folder).close()
        except OSError as error:
            raise NotFoundError(f"Cannot read {self.title}: {error.strerror}. Check `source.folder`.") from None

    def _scan(self) -> None:
        self._check_folder()
        before, self._listing = self._listing, list_folder(self._folder)
        if others := sorted(self._listing.others - before.others):
            message = f"Passing over {counted(len(others), 'file')} not named as a table, such as {_shown(others[0])}."
            warn("files_passed_over", message, files=len(others))
        arrivals = {}
        for name, version in self._listing.tables.items():
            known, arrival = self._known.get(_key(name)), self._arrivals.get(name)
            if arrival and arrival.version == version:
                arrivals[name] = arrival
            elif not known or known.version != version:
                age = max(0, time.time() - max(version.modified, version.changed) / 1e9)
                # A file that was seen to change is timed from now, whatever the file server's clock says.
                arrivals[name] = Arrival(version, time.monotonic() - (0 if arrival else age))
        open_files = being_written(self._folder) if arrivals else ()
        for name, arrival in arrivals.items():
            arrival.is_open = name in open_files
        self._arrivals = {name: arrivals[name] for name in sorted(arrivals, key=self._order)}

    def _order(self, name: str) -> tuple[object, ...]:
        known = self._known.get(_key(name))
        is_begun = bool(known and known.content and not known.version)
        return not is_begun, reading_order(name)

    def _take(self, name: str, arrival: Arrival) -> Job:
        self._in_hand = name
        file = Source(_shown(name), self._folder / name, arrival.version.size)
        with closing(Spool(self.hashes_a_row)) as spool:
            try:
                feed = FeedFiles(file, self.config, whole=True, required=[self.config.fields.time])
                if self._seems_unfinished(file, arrival):
                    return
                arrival.inode = (self._folder / name).stat().st_ino
                times = yield from self._spool(feed, spool)
            except UnreachableError:
                raise
            except (Exception, pl.exceptions.PanicException) as error:  # No file may stop the rest.
                if not self._has_changed(name, arrival) and not self._must_wait(arrival, DOUBTFUL):
                    self._give_up(name, arrival, error)
                return
            if not self._has_changed(name, arrival):
                yield from self._deliver_file(name, arrival, spool, times)

    def _seems_unfinished(self, file: Source, arrival: Arrival) -> bool:
        ending = ending_of(file)
        if ending.is_mid_row and arrival.patience < MID_ROW:
            inform("file_waiting", f"{file.name} ends in the middle of a row. Waiting for the rest.", file=file.name)
        return not ending.has_line_end and self._must_wait(arrival, MID_ROW if ending.is_mid_row else DOUBTFUL)

    def _must_wait(self, arrival: Arrival, patience: int) -> bool:
        arrival.patience = max(arrival.patience, patience)
        return time.monotonic() < arrival.still_since + self._settle * patience

    def _has_changed(self, name: str, arrival: Arrival) -> bool:
        if (version := version_of(self._folder / name)) is None:
            self._arrivals.pop(name, None)
        elif version != arrival.version:
            self._arrivals[name] = Arrival(version, time.monotonic(), is_open=arrival.is_open)
        return version != arrival.version

    def _spool(self, feed: FeedFiles, spool: Spool) -> Generator[None, None, pl.Series]:
        """Read the whole file, and return a sample of its times."""
        times = [pl.Series(dtype=pl.Int64)]
        for rows in feed.rows():
            spool.add(rows, hash_rows(written_cells(rows), len(rows)))
            times.append(rows[self.config.fields.time].drop_nulls().to_physical().gather_every(1 + len(rows) // 1000))
            yield
        for note in feed.opening_notes:  # The other notes can quote cells, which the log never holds.
            warn("file_note", note)
        return pl.concat(times)

    def _give_up(self, name: str, arrival: Arrival, error: BaseException) -> None:
        shown, key = _shown(name), _key(name)
        reason = str(error) if isinstance(error, OddlotError) else f"The reader failed with {type(error).__name__}."
        if not arrival.retry_at:
            warn("file_unreadable", f"{shown} cannot be read. `oddlot incidents` says why.", file=shown)
        arrival.retry_at = time.monotonic() + RETRY_SECONDS
        self._keep(key, replace(self._known.get(key) or KnownFile(shown, key), fault=f"{shown} was not read. {reason}"))

    def _deliver_file(self, name: str, arrival: Arrival, spool: Spool, times: pl.Series) -> Job:
        key, hashes = _key(name), spool.hashes[:, 0]
        own = self._known.get(key) or KnownFile(_shown(name), self._grown_from(arrival.inode, hashes) or key)
        content = sha256(np.sort(hashes).tobytes()).hexdigest()
        same = self._copy_of(own, content, arrival.version)
        late_time = int(times.quantile(0.9) or 0)
        file = replace(own, rows_key=(same or own).rows_key, content=content, rows=len(hashes), late_time=late_time)
        file = replace(file, version=None, fault="", inode=arrival.inode)
        taken = self.taken(file.rows_key)[:, 0]
        fresh = unseen(hashes, taken)
        count = int(fresh.sum())
        if count and file_key(os.path.basename(name), *arrival.version[:2]) in self._replayed:
            data = hashes[fresh].tobytes()
            self.write(partial(self.ledger.add_hashes, part=file.rows_key, start=len(taken), hashes=data))
            fresh, count, self.knows_replayed_files = np.zeros_like(fresh), 0, True
        if same:
            event, notice = "file_resent", self._if_resent(file.name, arrival.version, same)
        elif arrival.patience == MID_ROW:
            event, notice = "file_cut", f"{file.name} ends in the middle of a row. It was read as it is."
        else:
            is_next_day = fresh.all() and times.filter(times > own.late_time).len() > len(times) / 2
            event, notice = "file_replaced", "" if is_next_day else _if_replaced(own, len(hashes), count)
        if notice:
            warn(event, notice, file=file.name)
            file = replace(file, notice=notice, noticed_at=time.time())
        self._known[key] = file
        arrived_at = arrival.version.changed / 1e9
        yield from self.deliver(spool, fresh, file.rows_key, len(taken), arrived_at, self.putting(key, file))
        self._keep(key, replace(file, version=arrival.version))
        if self._arrivals.get(name) is arrival:
            del self._arrivals[name]
        self._row_bytes = arrival.version.size / len(hashes) if len(hashes) else self._row_bytes
        if count:
            inform("file_read", f"Read {counted(count, 'record')} from {file.name}.", file=file.name, records=count)

    def _grown_from(self, inode: int, hashes: Array) -> str | None:
        """The `rows_key` of a file that was read, then grew and was renamed, as a log is when it is rotated."""
        earlier = [file for file in self._known.values() if file.inode == inode and file.version and file.rows]
        if not earlier:
            return None
        last = max(earlier, key=lambda file: file.version.changed if file.version else 0)
        # A new file can get the inode of a deleted one.
        return None if unseen(self.taken(last.rows_key)[-last.rows :, 0], hashes).any() else last.rows_key

    def _copy_of(self, own: KnownFile, content: str, version: Version) -> KnownFile | None:
        """A known file with this content: itself, or else the one that it was moved from, or else any."""
        copies = [file for file in self._known.values() if file.content == content and file.rows]
        moved = [file for file in copies if file.version and file.version.modified == version.modified]
        return own if own in copies else next(iter(moved + copies), None)

    def _if_resent(self, name: str, version: Version, same: KnownFile) -> str:
        """Nothing for a file whose reading was interrupted, that was moved, or whose owner or rights changed."""
        if not same.version:
            return ""
        is_gone = same.name not in map(_shown, self._listing.tables)
        if same.version.modified == version.modified and (same.name == name or is_gone):
            return ""
        what = "was sent again" if same.name == name else f"repeats {same.name}"
        return f"{name} {what}, with the same {counted(same.rows, 'record')}. They were not read again."

    def _keep(self, key: str, file: KnownFile) -> None:
        self.write(self.putting(key, file))
        self._known[key] = file


def _if_replaced(before: KnownFile, rows: int, fresh: int) -> str:
    """Nothing for a new file, or one that has only grown."""
    if (gone := before.rows - (rows - fresh)) <= 0:
        return ""
    return (
        f"{before.name} was replaced: {gone:,} of its {counted(before.rows, 'record')} changed or went. "
        f"Only the {fresh:,} that are new or changed were read."
    )


def _key(name: str) -> str:
    """A name can be too long for an index, and need not be valid text."""
    return sha256(os.fsencode(name)).hexdigest()[:32]


def _shown(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")

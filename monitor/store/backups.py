"""Backing up and restoring an SQLite store.

SQLite applies a `-wal` file to whichever database lies beside it. So a backup that is simply copied over a crashed
store is corrupted or undone by the log of the file that it replaced.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from oddlot._monitor.errors import OddlotError
from oddlot._monitor.store.permissions import OWNER_ONLY
from oddlot._monitor.store.schema import VERSION_TABLE

SIDE_FILES = ("-wal", "-shm")


def back_up(store: Path, to: Path) -> None:
    """Write a consistent copy of the store, which may be in use, as one file. It appears whole or not at all."""
    if not store.is_file():
        raise OddlotError(f"There is no store at {store}. Check `store.url`.")
    refuse_foreign_log(store)
    if to.resolve() in (store.resolve(), *_side_files(store.resolve())):
        raise OddlotError(f"{to} is the store itself. Give the backup another name.")
    with _explaining(f"Cannot back up {store} to {to}"), TemporaryDirectory(dir=to.parent, prefix=".oddlot-") as folder:
        copy = Path(folder, "copy")
        copy.touch(OWNER_ONLY)
        _copy(store, copy, in_use=True)
        for leftover in _side_files(to):
            leftover.unlink(missing_ok=True)
        os.replace(copy, to)


def restore(backup: Path, store: Path) -> Path | None:
    """Make the store what the backup holds. Return where the store as it was has been kept, if there was one."""
    if not backup.is_file():
        raise OddlotError(f"There is no backup at {backup}. Check the path.")
    if store.exists() and backup.samefile(store):
        raise OddlotError(f"{backup} is the store itself. Name a backup of it.")
    if not _is_sound(backup, in_use=False):
        raise OddlotError(f"{backup} is damaged, or is not a backup of an oddlot store. Nothing was changed.")
    with _explaining(f"Cannot restore {store} from {backup}"):
        kept = _unused_name(store) if store.exists() else None
        if kept and not _has_foreign_log(store) and _is_sound(store, in_use=True):
            back_up(store, kept)
        elif kept:
            for old, new in zip((store, *_side_files(store)), (kept, *_side_files(kept)), strict=True):
                if old.exists():
                    old.rename(new)
        store.touch(backup.stat().st_mode & 0o660 | OWNER_ONLY)  # SQLite discards any log beside an empty file.
        _copy(backup, store, in_use=False)  # Under SQLite's locks, so programs that have the store open see it.
    return kept


def mark_as_opened(path: Path) -> None:
    """Note the file's schema counter in its header. SQLite's backups keep the note, but start the counter again."""
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(path, timeout=0)) as database:
        counter, noted = _counter_and_note(database)
        if counter != noted:
            database.executescript(f"PRAGMA user_version = {counter}; PRAGMA wal_checkpoint;")


def refuse_foreign_log(path: Path) -> None:
    if _has_foreign_log(path):
        log, index = (file.name for file in _side_files(path))
        raise OddlotError(
            f"{path} is a backup that was copied into place, but {log} is left from the file that it replaced, and "
            f"would corrupt it. Stop whatever uses the store and delete {log} and {index}, or use `oddlot restore`."
        )


def _has_foreign_log(path: Path) -> bool:
    """A backup that oddlot has never opened has no log of its own."""
    with suppress(OSError, sqlite3.DatabaseError), closing(_connect(path, "immutable=1")) as file_alone:
        counter, noted = _counter_and_note(file_alone)
        return counter < noted and _side_files(path)[0].stat().st_size > 0
    return False


def _counter_and_note(database: sqlite3.Connection) -> list[int]:
    return [database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("schema_version", "user_version")]


def _copy(source: Path, target: Path, in_use: bool) -> None:
    with closing(_open(source, in_use)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)


def _is_sound(path: Path, in_use: bool) -> bool:
    try:
        with closing(_open(path, in_use)) as database:
            is_store = database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [VERSION_TABLE]).fetchone()
            return bool(is_store) and database.execute("PRAGMA quick_check(1)").fetchone() == ("ok",)
    except sqlite3.OperationalError as error:
        raise OddlotError(f"Cannot read {path}: {error}.") from None
    except sqlite3.DatabaseError:
        return False


def _open(path: Path, in_use: bool) -> sqlite3.Connection:
    """A backup may lie where nothing can be written, not even the index of a log that it does not have."""
    return _connect(path, "mode=rw" if in_use or _side_files(path)[0].exists() else "immutable=1")


def _connect(path: Path, option: str) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?{option}", uri=True)


def _side_files(path: Path) -> list[Path]:
    return [Path(f"{path}{ending}") for ending in SIDE_FILES]


def _unused_name(store: Path) -> Path:
    return next(path for number in count(1) if not (path := Path(f"{store}.replaced-{number}")).exists())


@contextmanager
def _explaining(failure: str) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise OddlotError(f"{failure}: {getattr(error, 'strerror', None) or error}.") from None

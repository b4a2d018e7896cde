"""Who may read an SQLite store, which holds whole records."""

import shutil
import stat
from contextlib import suppress
from pathlib import Path

from oddlot._monitor.errors import OddlotError

OWNER_ONLY, OWNER_AND_GROUP = 0o600, 0o660


def create_private(path: Path) -> None:
    """SQLite would let everyone read a new file. It gives its log files the mode of this one."""
    try:
        with suppress(FileExistsError):
            # Closing a file that exists would drop the locks that other threads hold on it.
            path.resolve().touch(OWNER_ONLY, exist_ok=False)
        if not path.stat().st_size and path.stat().st_mode & stat.S_IRWXO:
            with suppress(PermissionError):  # Another user has prepared it.
                path.chmod(OWNER_ONLY)
    except OSError as error:
        raise OddlotError(f"Cannot create the store {path}: {error.strerror}.") from None


def share(path: Path, group: str) -> None:
    """Give an open store to a group. Even a reader writes to the log files, which are born in their maker's group."""
    for suffix in ("", "-wal", "-shm"):
        file = Path(f"{path.resolve()}{suffix}")
        try:
            if file.exists() and (stat.S_IMODE(file.stat().st_mode) != OWNER_AND_GROUP or file.group() != group):
                shutil.chown(file, group=group)
                file.chmod(OWNER_AND_GROUP)
        except (OSError, LookupError, NotImplementedError) as error:
            raise OddlotError(
                f"Cannot give {file} to the group {group!r} ({error}). "
                "Check `store.group`, and that the file's owner runs this and is in that group."
            ) from None

"""Which files a folder holds, and whether each is complete."""

import os
import re
import stat
from contextlib import suppress
from glob import iglob
from pathlib import Path
from typing import Any, NamedTuple

from oddlot._replay.reading.sources import Source, is_table, natural_order, unwrapped

TAIL_BYTES = 1 << 16
DATE_IN_NAME = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_./]?(0[1-9]|1[0-2])[-_./]?(0[1-9]|[12]\d|3[01])")
LAST_REMARK = re.compile(rb"\W*(end|eof|trailer|trl|footer|total|\d+ (rows|records))\b|#", re.IGNORECASE)
# What programs call a file until they have finished with it, and the markers that some put beside it.
TEMPORARY_NAME = re.compile(r"(^|/)(\.|~\$)|\.(part|partial|filepart|tmp|temp|crdownload|done|ok|md5|sha\d+)$", re.I)


class Version(NamedTuple):
    """What changes when a file does."""

    size: int
    modified: int  # Nanoseconds, like the next.
    changed: int  # A copy that keeps the file's size and its date still moves this.


class Listing(NamedTuple):
    tables: dict[str, Version]  # By path within the folder.
    others: set[str]  # Files that are neither tables nor temporary, going by their names.
    closed: dict[str, str]  # Folders that cannot be listed, and why.


def version_of(path: Path) -> Version | None:
    with suppress(OSError):
        status = path.stat()
        return Version(status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return None


def list_folder(folder: Path) -> Listing:
    listing = Listing({}, set(), {})

    def note(error: OSError) -> None:
        listing.closed[Path(error.filename).relative_to(folder).as_posix()] = str(error.strerror)

    for parent, folders, files in os.walk(folder, onerror=note):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "lost+found"]
        within = Path(parent).relative_to(folder)
        for name in ((within / file).as_posix() for file in files):
            if not is_table(name):
                listing.others.update([] if TEMPORARY_NAME.search(name) else [name])
            elif (folder / name).is_file() and (version := version_of(folder / name)):
                listing.tables[name] = version
    return listing


def being_written(folder: Path) -> set[str]:
    """The folder's files that are open for writing. Only Linux tells, and only of programs that this user may see."""
    names, start = set(), os.path.join(folder.resolve(), "")
    for link in iglob("/proc/[0-9]*/fd/*"):
        with suppress(OSError):  # It has just been closed.
            if (path := os.readlink(link)).startswith(start) and os.lstat(link).st_mode & stat.S_IWUSR:
                names.add(path.removeprefix(start))
    return names


def reading_order(name: str) -> tuple[Any, ...]:
    """By the date in the name, if it has one, so that a backlog of one file a bank a day is read day by day."""
    date = DATE_IN_NAME.search(name)
    return not date, date.groups() if date else (), natural_order(name)


class Ending(NamedTuple):
    has_line_end: bool = True
    is_mid_row: bool = False


def ending_of(file: Source) -> Ending:
    """How plain text ends. Any other format shows by itself that it is cut short: it cannot be read."""
    if any(inner.steps or inner.kind != "text" for inner in unwrapped(file)):
        return Ending()
    with file.open() as (stream, _):
        stream.seek(max(0, file.size - TAIL_BYTES))
        tail = stream.read(TAIL_BYTES)
    tail = tail.replace(b"\0", b"").rstrip(b"\x1a")  # UTF-16, and the end mark of old systems.
    if not tail or tail.endswith((b"\n", b"\r")):
        return Ending()
    *_, before, last = [b"", *tail.splitlines()]
    if last.lstrip().startswith((b"{", b"[", b"}", b"]")):
        is_closed = last.rstrip().endswith((b"}", b"]"))
        return Ending(is_closed, not is_closed)
    if LAST_REMARK.match(last):
        return Ending(has_line_end=False)
    before, last = (re.sub(rb'"[^"]*"', b"", line) for line in (before, last))
    separator = max(b"\t;|,", key=before.count)
    return Ending(False, b'"' in last or last.count(separator) < before.count(separator))

"""From what the user names to streams of bytes: paths, folders, globs, pipes, uploads and archives."""

import bz2
import glob
import gzip
import io
import lzma
import os
import re
import shutil
import sys
import weakref
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import mkdtemp
from typing import IO, Any, Literal, Protocol, runtime_checkable

from oddlot._monitor.errors import OddlotError, did_you_mean

MOST_WRAPPINGS = 4
# For what cannot be streamed. It takes several times as much memory, and a small archive can unpack to any size.
MOST_WHOLE_BYTES = 512 << 20
MOST_WORKBOOK_BYTES = 2 << 30  # Its sheets are wordy XML, which is not kept.
TABLE_NAME = re.compile(r"\.(csv|tsv|tab|psv|txt|dat|xls[xmb]?|ods|parquet|pq|jsonl?|ndjson|zip|gz|bz2|xz)$", re.I)
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)


@runtime_checkable
class Upload(Protocol):
    name: str

    def getvalue(self) -> bytes: ...


@dataclass(frozen=True)
class Source:
    """One file, with the steps that unwrap it."""

    name: str
    origin: Path | bytes
    size: int  # As stored, for the progress bar.
    named: bool = True  # By the user, rather than found in a folder or an archive.
    kind: Literal["text", "parquet", "workbook"] = "text"
    steps: tuple[Callable[[IO[bytes]], IO[bytes]], ...] = ()
    spool: object = None  # Keeps the temporary copy of a pipe alive.

    @contextmanager
    def open(self) -> Iterator[tuple[IO[bytes], Callable[[], float]]]:
        """The unwrapped bytes, and a function that gives the share read so far."""
        try:
            with ExitStack() as stack:
                stored: IO[bytes] = (
                    io.BytesIO(self.origin) if isinstance(self.origin, bytes) else self.origin.open("rb")
                )
                stream = stack.enter_context(stored)
                for step in self.steps:
                    stream = stack.enter_context(step(stream))
                start = stored.tell()
                yield stream, lambda: min(max(stored.tell() - start, 0) / max(self.size, 1), 1.0)
        except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, zipfile.BadZipFile) as error:
            raise self.damaged(error) from None
        except OSError as error:
            raise OddlotError(f"Cannot read {self.name}: {error.strerror or error}.") from None

    def whole(self) -> Path | bytes:
        """For libraries that need all of a file at hand."""
        if not self.steps:
            return self.origin
        with self.open() as (stream, _):
            if len(content := stream.read(MOST_WHOLE_BYTES + 1)) > MOST_WHOLE_BYTES:
                raise self.too_large(MOST_WHOLE_BYTES, "Unpack it first")
        return content

    def too_large(self, limit: int, advice: str) -> OddlotError:
        return OddlotError(
            f"{self.name} holds more than {limit >> 20:,} MiB, the limit for a file that must be read whole. {advice}."
        )

    def damaged(self, error: BaseException) -> OddlotError:
        cause = str(error).partition("\n")[0].rstrip(".")
        return OddlotError(f"{self.name} is damaged or incomplete ({cause}). Copy or export it again.")


Named = str | os.PathLike[str] | tuple[str, bytes] | Upload | Source
Sources = Named | Iterable[Named]


def find_sources(sources: Sources) -> list[Source]:
    """The files in the order given; a folder's or a glob's in the order of their names."""
    alone = isinstance(sources, str | os.PathLike | Upload | Source) or (
        isinstance(sources, tuple) and len(sources) == 2 and isinstance(sources[1], bytes)
    )
    given: Any = [sources] if alone else sources
    files = [file for named in given for file in _files(named)]
    if not files:
        raise OddlotError("No file was given. Name files, folders or globs, or - for standard input.")
    namesakes = Counter(file.name for file in files)
    return [
        replace(file, name=str(file.origin)) if namesakes[file.name] > 1 and isinstance(file.origin, Path) else file
        for file in files
    ]


def _files(named: Named) -> list[Source]:
    if isinstance(named, Source):
        return [named]
    if isinstance(named, Upload):
        named = (named.name, named.getvalue())
    if isinstance(named, tuple):
        return [Source(named[0], named[1], len(named[1]))]
    if named == "-":
        if sys.stdin.isatty():
            raise OddlotError("- stands for standard input, but nothing is piped in. Pipe a file in, or name it.")
        return [_spooled("stdin", sys.stdin.buffer)]
    try:
        return _on_disk(os.path.expanduser(named))
    except OSError as error:
        raise OddlotError(f"Cannot read {error.filename or named}: {error.strerror}.") from None


def _on_disk(name: str) -> list[Source]:
    path = Path(name)
    if path.is_file():
        return [_file(path, named=True)]
    if path.is_dir():
        inside = [file for file in path.rglob("*") if file.is_file() and is_table(file.relative_to(path).as_posix())]
        if not inside:
            raise OddlotError(f"The folder {name} holds no CSV, Excel, Parquet or JSON file. Name the files to read.")
        return [_file(file, named=False) for file in sorted(inside, key=natural_order)]
    if path.exists():
        with path.open("rb") as pipe:
            return [_spooled(name, pipe)]
    if matches := sorted(filter(os.path.isfile, glob.glob(name, recursive=True)), key=natural_order):
        return [_file(Path(match), named=False) for match in matches]
    if "://" in name:  # It is not quoted, as it may hold a password.
        raise OddlotError("A URL is no file. For a database, use `oddlot init --url URL --table NAME`.")
    beside = sorted(filter(is_table, os.listdir(path.parent))) if path.parent.is_dir() else []
    raise OddlotError(f"There is no file at {name}. {did_you_mean(path.name, beside) or 'Check the path.'}")


def _file(path: Path, *, named: bool) -> Source:
    return Source(os.fsencode(path.name).decode(errors="replace"), path, path.stat().st_size, named)


def _spooled(name: str, pipe: IO[bytes]) -> Source:
    """A pipe can be read only once, so it is copied to disk."""
    spool = _Spool()
    with spool.path.open("wb") as copy:
        shutil.copyfileobj(pipe, copy)
    return Source(name, spool.path, spool.path.stat().st_size, spool=spool)


class _Spool:
    """A temporary file that lasts as long as this object. It is not held open: Windows could not open it again."""

    def __init__(self) -> None:
        self.path = Path(mkdtemp(prefix="oddlot-"), "piped")
        weakref.finalize(self, shutil.rmtree, self.path.parent, ignore_errors=True)


def is_table(relative: str) -> bool:
    hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in relative.split("/"))
    return not hidden and bool(TABLE_NAME.search(relative))


def natural_order(path: object) -> list[Any]:
    """Puts day9 before day10."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split("([0-9]+)", str(path).casefold()))]


def unwrapped(source: Source) -> list[Source]:
    """Tell formats by their first bytes, as names mislead."""
    if len(source.steps) > MOST_WRAPPINGS:
        raise OddlotError(f"{source.name} is packed more than {MOST_WRAPPINGS} levels deep. Unpack it first.")
    with source.open() as (stream, _):
        magic = stream.read(8)
        members = zipfile.ZipFile(stream).infolist() if magic.startswith((b"PK\x03\x04", b"PK\x05\x06")) else None
    if magic.startswith(b"PAR1"):
        return [replace(source, kind="parquet")]
    if magic.startswith(b"\xd0\xcf\x11\xe0"):
        return [replace(source, kind="workbook")]
    for start, decompress in _DECOMPRESSORS.items():
        if magic.startswith(start):
            return unwrapped(replace(source, steps=(*source.steps, decompress)))
    return [source] if members is None else _members(source, members)


def _members(archive: Source, members: list[zipfile.ZipInfo]) -> list[Source]:
    if any(member.filename in ("[Content_Types].xml", "mimetype") for member in members):
        if sum(member.file_size for member in members) > MOST_WORKBOOK_BYTES:
            raise archive.too_large(MOST_WORKBOOK_BYTES, "Save it as CSV")
        return [replace(archive, kind="workbook")]
    files = [member for member in members if not member.is_dir()]
    tables = files if len(files) == 1 else [member for member in files if is_table(member.filename)]
    if not tables:
        raise OddlotError(f"{archive.name} holds no CSV, Excel, Parquet or JSON file.")
    if any(member.flag_bits & 1 or member.compress_type not in _ZIP_METHODS for member in tables):
        raise OddlotError(f"{archive.name} has a password or an unusual compression. Unpack it first.")
    alone = len(tables) == 1
    return [
        source
        for member in sorted(tables, key=lambda member: natural_order(member.filename))
        for source in unwrapped(
            replace(
                archive,
                name=archive.name if alone else f"{archive.name}/{member.filename}",
                size=member.compress_size,
                named=archive.named and alone,
                steps=(*archive.steps, _opener(member)),
            )
        )
    ]


def _opener(member: zipfile.ZipInfo) -> Callable[[IO[bytes]], IO[bytes]]:
    return lambda stream: zipfile.ZipFile(stream).open(member)

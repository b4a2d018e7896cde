"""Tables out, as CSV, Parquet, JSON Lines or xlsx."""

import codecs
import io
import os
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import TracebackType
from typing import IO, Any, Literal, Self

import polars as pl

from oddlot._monitor.cells.text import as_text
from oddlot._monitor.errors import OddlotError

EXTENSIONS = (".csv", ".parquet", ".jsonl", ".xlsx")
MOST_SHEET_ROWS = 1_048_575
MOST_STEM_CHARACTERS = 50  # Four bytes each still fit in a file's name.
COLUMN_WIDTH = 20
BYTES_HELD = 16 << 20
# A spreadsheet runs text that starts like this, unless it is only a number.
_FORMULA = r"^[\t\r]|^\s*[=+\-@]"
_NUMBER = r"^[-+][0-9.,]+(?:[eE][-+]?[0-9]+)?$"


def file_stem(text: str) -> str:
    """Any text as a safe part of a file's name."""
    return re.sub(r"[^\w-]+", "-", text).strip("-")[:MOST_STEM_CHARACTERS]


def check_output(path: Path | str) -> Path:
    """Refuse a table that could not be written, before the work that fills it."""
    if Path(path).suffix.lower() not in EXTENSIONS:
        raise OddlotError(f"Cannot tell which format {path} should have. End its name with {', '.join(EXTENSIONS)}.")
    return check_writable(path)


def check_writable(path: Path | str) -> Path:
    path = Path(path)
    if os.path.isdir(path):
        raise OddlotError(f"Cannot write {path}: it is a folder. Name a file.")
    if not os.path.isdir(path.parent):
        raise OddlotError(f"Cannot write {path}: there is no folder {path.parent}. Create it, or choose another.")
    if not os.access(path.parent, os.W_OK) or (os.path.exists(path) and not os.access(path, os.W_OK)):
        raise OddlotError(f"Cannot write {path}: permission denied. Choose another place.")
    return path


@contextmanager
def replacing(path: Path | str) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is complete."""
    target = check_writable(path).resolve()
    draft = target.with_name(f".oddlot-{secrets.token_hex(6)}.part")
    with ExitStack() as cleanup:
        with _naming_failures(path):
            file = draft.open("xb")
            cleanup.callback(draft.unlink, missing_ok=True)
            cleanup.enter_context(file)
            if target.exists():
                draft.chmod(target.stat().st_mode)
        yield file
        with _naming_failures(path):
            file.close()
            draft.replace(target)


@contextmanager
def _naming_failures(path: Path | str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OddlotError(f"Cannot write {path}: {error.strerror or error}.") from None


class TableWriter:
    """Writes a table piece by piece, in the format that the extension names. A failure leaves the old file."""

    def __init__(self, path: Path | str, schema: Mapping[str, Any]) -> None:
        self.path = check_output(path)
        self.rows = 0
        self._format = self.path.suffix.lower()
        self._empty = pl.DataFrame(schema=schema)
        self._held: list[pl.DataFrame] = []
        self._parts: list[Path] = []

    def __enter__(self) -> Self:
        with ExitStack() as stack, _naming_failures(self.path):
            self._file = stack.enter_context(replacing(self.path))
            if self._format == ".parquet":
                self._folder = Path(stack.enter_context(TemporaryDirectory(prefix=".oddlot-", dir=self.path.parent)))
            elif self._format == ".csv":
                _write_csv(self._empty, self._file, header=True)
            stack.push(self._finish)
            self._stack = stack.pop_all()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._stack.__exit__(kind, error, trace)

    def write(self, frame: pl.DataFrame) -> None:
        frame = pl.DataFrame([frame[name].cast(kind) for name, kind in self._empty.schema.items()])
        self.rows += frame.height
        with _naming_failures(self.path):
            if self._format == ".csv":
                _write_csv(frame, self._file, header=False)
            elif self._format == ".jsonl":
                frame.write_ndjson(self._file)
            else:
                self._hold(frame)

    def _hold(self, frame: pl.DataFrame) -> None:
        """Neither a workbook nor a Parquet file can be appended to. Parquet's rows wait on disk."""
        self._held.append(frame)
        if self._format == ".xlsx":
            _check_sheet_size(self.rows)
        elif sum(held.estimated_size() for held in self._held) >= BYTES_HELD:
            self._parts.append(self._folder / f"{len(self._parts)}.arrow")
            pl.concat(self._held).write_ipc(self._parts[-1], compression="lz4")
            self._held.clear()

    def _finish(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure:
            return
        held = pl.concat([self._empty, *self._held])
        with _naming_failures(self.path):
            if self._format == ".xlsx":
                _write_workbook(held, self._file)
            elif self._format == ".parquet":
                parts = [pl.scan_ipc(self._parts, glob=False)] if self._parts else []
                pl.concat([*parts, held.lazy()]).sink_parquet(
                    self._file, row_group_size=self.rows // (len(self._parts) + 1) + 1
                )


def write_table(frame: pl.DataFrame, path: Path | str) -> None:
    with TableWriter(path, frame.schema) as writer:
        writer.write(frame)


def to_bytes(frame: pl.DataFrame, extension: Literal["csv", "xlsx"], widths: Mapping[str, int] = {}) -> bytes:
    """A file for a person's spreadsheet. In a workbook, the columns that are given `widths` wrap their text."""
    file = io.BytesIO()
    if extension == "csv":
        file.write(codecs.BOM_UTF8)  # Without it, Excel reads the file in a local code page.
        _write_csv(frame, file, header=True)
    else:
        _check_sheet_size(frame.height)
        _write_workbook(frame, file, widths)
    return file.getvalue()


def _flat(column: pl.Series) -> pl.Series:
    """The column in a type that a sheet's cell can hold."""
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        return column.dt.convert_time_zone("UTC")
    plain = column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Date, pl.Datetime)
    return column if plain else as_text(column)


def _defused(text: pl.Series) -> pl.Series:
    risky = text.str.contains(_FORMULA)
    if not risky.any():
        return text
    return ("'" + text).zip_with(risky & ~text.str.contains(_NUMBER), text).alias(text.name)


def _write_csv(frame: pl.DataFrame, file: IO[bytes], *, header: bool) -> None:
    if header:
        names = _defused(pl.Series(frame.columns, dtype=pl.String))
        pl.DataFrame([[name] for name in names]).write_csv(file, include_header=False)
    columns = [_flat(column) for column in frame]
    safe = pl.DataFrame([_defused(column) if column.dtype == pl.String else column for column in columns])
    safe.write_csv(file, include_header=False)


def _check_sheet_size(rows: int) -> None:
    if rows > MOST_SHEET_ROWS:
        raise OddlotError(f"A workbook's sheet holds {MOST_SHEET_ROWS:,} rows at most. Write .csv or .parquet instead.")


def _write_workbook(frame: pl.DataFrame, file: IO[bytes], widths: Mapping[str, int] = {}) -> None:
    from xlsxwriter import Workbook

    options = {"constant_memory": True, "remove_timezone": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with Workbook(file, options | {"nan_inf_to_errors": True}) as workbook:
        sheet = workbook.add_worksheet()
        # Left to itself, `write` would make formulas and links of some text.
        sheet.add_write_handler(str, type(sheet).write_string)
        wrapping = workbook.add_format({"text_wrap": True})
        for place, name in enumerate(frame.columns):
            sheet.set_column(place, place, widths.get(name, COLUMN_WIDTH), wrapping if name in widths else None)
        sheet.freeze_panes(1, 0)
        sheet.write_row(0, 0, frame.columns, workbook.add_format({"bold": True}))
        cells = pl.DataFrame([_flat(column) for column in frame]).fill_nan(None)
        for number, row in enumerate(cells.iter_rows(), 1):
            for place, cell in enumerate(row):
                sheet.write(number, place, cell)

"""Tables in memory, with no configuration."""

import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import polars as pl

from oddlot._monitor.cells.text import as_text, trimmed
from oddlot._monitor.config import parse_config
from oddlot._monitor.settings.formats import Formats
from oddlot._replay.reading.belonging import belonging, header_of
from oddlot._replay.reading.inference import Inference, UndecidedError
from oddlot._replay.reading.kinds import Kind, kind_of
from oddlot._replay.reading.notes import folded
from oddlot._replay.reading.opening import open_tables
from oddlot._replay.reading.records import Records, read_records
from oddlot._replay.reading.sources import Sources
from oddlot._replay.reading.table import Piece, Table, common_names, fold

SAMPLE_ROWS = 60_000
SAMPLE_TABLES = 6
SAMPLE_CHUNKS = 4  # A chunk of a wide file has few rows.


def read(sources: Sources, formats: Formats | Mapping[str, Any] | None = None) -> pl.DataFrame:
    """Read files as every command does, into one frame with times and numbers typed.

    `formats` takes the keys of [formats]. Anything that was skipped is reported as a warning.
    """
    notes: list[str] = []
    settings = parse_config({"fields": {"time": "time", "values": ["value"]}, "formats": formats or {}}, "read")
    frame = read_table(sources, settings.formats, notes=notes)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return frame


def read_table(
    sources: Sources,
    formats: Formats | None = None,
    *,
    needed: Collection[str] | None = None,
    notes: list[str] | None = None,
    findings: dict[str, str] | None = None,
) -> pl.DataFrame:
    """All rows, with times as UTC, plain whole numbers as Int64, other numbers as Float64, and the rest as text.

    A column that can be read in two ways is an error if it is `needed` (by default all are), and otherwise stays text.
    Sentences on what was skipped are appended to `notes`. A row that cannot be read is all nulls.
    The keys of [formats] that the data settled are added to `findings`.
    """
    notes = [] if notes is None else notes
    tables = open_tables(sources, notes)
    for table in tables:
        table.find_late_columns()
    names, tables = [table.name for table in tables], belonging(tables, notes)
    inference = Inference(tables, formats or Formats())
    as_written: set[str] = set()
    while True:
        try:
            frame = _stacked(tables, lambda table: table.chunks(table.columns), inference, as_written)
        except UndecidedError as error:
            if needed is None or fold(error.column) in map(fold, needed):
                raise
            as_written.add(fold(error.column))
        else:
            notes[:] = folded([*notes, *(note for table in tables for note in table.notes)], names)
            if findings is not None:
                findings |= inference.findings()
            return frame


def sample_tables(tables: Sequence[Table], formats: Formats) -> pl.DataFrame:
    """The first rows of a few tables, to choose columns by. Where their formats are in doubt, any reading serves."""
    largest = max(tables, key=lambda table: table.source.size)
    chosen = {*tables[:: len(tables) // SAMPLE_TABLES + 1], largest, tables[-1]}
    # Columns come and go, so each needs a table that has it.
    for table in tables:
        if len(chosen) < 2 * SAMPLE_TABLES and set(header_of(table)).difference(*map(header_of, chosen)):
            chosen.add(table)
    tables = [table for table in tables if table in chosen]
    starts = {table: _first_chunks(table, SAMPLE_ROWS // len(tables)) for table in tables}
    keep = min(1.0, SAMPLE_ROWS / max(sum(len(chunk.cells) for start in starts.values() for chunk in start), 1))

    def start_of(table: Table) -> list[Piece]:
        return [replace(chunk, cells=chunk.cells.head(int(keep * len(chunk.cells)) + 1)) for chunk in starts[table]]

    return _stacked(tables, start_of, Inference(tables, formats, guessing=True), set())


def _first_chunks(table: Table, rows: int) -> list[Piece]:
    chunks = []
    for chunk in islice(table.chunks(table.columns), SAMPLE_CHUNKS):
        chunks.append(chunk)
        if (rows := rows - len(chunk.cells)) <= 0:
            break
    return chunks


def _stacked(
    tables: Sequence[Table], chunks_of: Callable[[Table], Iterable[Piece]], inference: Inference, as_written: set[str]
) -> pl.DataFrame:
    names = common_names(tables)
    chunks = {table: list(chunks_of(table)) for table in tables}
    kinds = {name: kind for name, kind in _kinds(chunks, names).items() if fold(name) not in as_written}
    frames = []
    for table in tables:
        columns = {name: column for column, name in names[table].items()}
        own = {columns[name]: kind for name, kind in kinds.items() if name in columns}
        frames.append(_frame(table, list(read_records(table, chunks[table], own, inference))).rename(names[table]))
    return pl.concat(frames, how="diagonal_relaxed")


def _kinds(chunks: dict[Table, list[Piece]], names: dict[Table, dict[str, str]]) -> dict[str, Kind]:
    """The fullest columns come first, so the first time column is the one that records have."""
    pieces: dict[str, list[pl.Series]] = {}
    for table, own in chunks.items():
        for chunk in own:
            for column, name in names[table].items():
                pieces.setdefault(name, []).append(chunk.cells[column].drop_nulls().alias(name))
    columns = [
        pl.concat(parts if len({part.dtype for part in parts}) == 1 else map(as_text, parts))
        for parts in pieces.values()
    ]
    return {cells.name: kind_of(cells) for cells in sorted(columns, key=len, reverse=True)}


def _frame(table: Table, parts: list[Records]) -> pl.DataFrame:
    frames = [pl.DataFrame([_typed(records, name) for name in table.columns]) for records in parts]
    return pl.concat(frames or [pl.DataFrame(schema=dict.fromkeys(table.columns, pl.Null))], how="vertical_relaxed")


def _typed(records: Records, name: str) -> pl.Series:
    cells, typed = records.cells[name], records.typed.get(name)
    if typed is None:
        return trimmed(cells) if cells.dtype == pl.String else cells
    if typed.dtype == pl.Float64 and (cells.dtype == pl.String or cells.dtype.is_integer()):
        whole = cells.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == typed.null_count() else typed
    return typed

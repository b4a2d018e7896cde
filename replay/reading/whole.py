"""A whole table in memory, with no configuration."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import polars as pl

from monitor.cells.text import as_text
from monitor.config.formats import Formats
from monitor.errors import OddlotError
from replay.reading.inference import Inference, UndecidedError
from replay.reading.kinds import Kind, kind_of
from replay.reading.opening import open_tables
from replay.reading.records import Records, read_records
from replay.reading.sources import Sources
from replay.reading.table import FAULT, LINE, Chunk, Table, counted, fold


@dataclass
class Loaded:
    frame: pl.DataFrame
    notes: list[str] = field(default_factory=list)
    undecided: dict[str, UndecidedError] = field(default_factory=dict)  # Columns left as text, and why.


def read_table(
    sources: Sources,
    formats: Formats | None = None,
    *,
    needed: Collection[str] | None = None,
    notes: list[str] | None = None,
) -> pl.DataFrame:
    """All rows, with times as UTC, plain whole numbers as Int64, other numbers as Float64, and the rest as text.

    A column that can be read in two ways is an error if it is `needed` (by default all are), and otherwise stays text.
    Sentences on what was skipped are appended to `notes`. A row that cannot be read is all nulls.
    """
    notes = [] if notes is None else notes
    loaded = load(open_tables(sources, notes), formats or Formats())
    for name, error in loaded.undecided.items():
        if needed is None or fold(name) in map(fold, needed):
            raise error
    notes += loaded.notes
    return loaded.frame


def load(tables: Sequence[Table], formats: Formats, most_rows: int | None = None) -> Loaded:
    """Stack the tables that belong together. With `most_rows`, take about that many from their starts."""
    loaded = Loaded(pl.DataFrame())
    for table in tables if most_rows is None else ():
        table.find_late_columns()
    tables = _belonging(tables, loaded.notes)
    names = {fold(name): name for table in reversed(tables) for name in table.columns}
    spellings = {table: _spellings(table, names) for table in tables}
    starts = {table: next(table.chunks(table.columns), None) for table in tables}
    kinds = _kinds(starts, spellings)
    inference = Inference(tables, formats)
    frames = []
    while len(frames) < len(tables):
        table = tables[len(frames)]
        own = {column: kinds[name] for name in kinds for column in table.columns if spellings[table][column] == name}
        try:
            share = most_rows and most_rows // len(tables) + 1
            frames.append(_read(table, own, inference, share).rename(spellings[table]))
        except UndecidedError as error:
            name = spellings[table][error.column]
            loaded.undecided[name], kinds[name], frames = error, "text", []
    loaded.frame = pl.concat(frames, how="diagonal_relaxed")
    loaded.notes += [note for table in tables for note in table.notes]
    return loaded


def _belonging(tables: Sequence[Table], notes: list[str]) -> list[Table]:
    """Leave out what else lies in a folder or a workbook: a read-me, a cover sheet, a list of codes."""
    folded = {table: set(map(fold, table.columns)) for table in tables}
    main = max(
        tables,
        key=lambda table: (
            table.layout is None or table.layout.merit[0],
            table.source.size,
            table.layout.merit if table.layout else (),
        ),
    )
    if not main.columns:
        raise OddlotError(f"{main.name} has no columns.")
    kept = [
        table
        for table in tables
        if table.source.named
        or 2 * len(folded[table] & folded[main]) > min(len(folded[main]), 2 * len(folded[table]) - 1, 8)
    ]
    notes += [
        f"{table.name} was passed over: its columns are not those of {main.name}."
        for table in tables
        if table not in kept
    ]
    return kept


def _spellings(table: Table, names: dict[str, str]) -> dict[str, str]:
    """Each column's name in the first table that has it."""
    folded = [fold(column) for column in table.columns]
    return {
        column: names[key] if folded.count(key) == 1 else column
        for column, key in zip(table.columns, folded, strict=True)
    }


def _kinds(starts: dict[Table, Chunk | None], spellings: dict[Table, dict[str, str]]) -> dict[str, Kind]:
    """The fullest columns come first, so the first time column is the one that records have."""
    pieces: dict[str, list[pl.Series]] = {}
    for table, chunk in starts.items():
        for column, name in spellings[table].items():
            pieces.setdefault(name, []).append(
                chunk.column(column).drop_nulls().alias(name) if chunk else pl.Series(name, dtype=pl.String)
            )
    columns = [
        pl.concat(parts if len({part.dtype for part in parts}) == 1 else map(as_text, parts))
        for parts in pieces.values()
    ]
    return {cells.name: kind_of(cells) for cells in sorted(columns, key=len, reverse=True)}


def _read(table: Table, kinds: dict[str, Kind], inference: Inference, most_rows: int | None) -> pl.DataFrame:
    frames, faults = [], []
    for records in read_records(table, table.columns, kinds, inference):
        frame = pl.DataFrame([_typed(records, name) for name in table.columns])
        if FAULT in records.cells:
            faults += records.cells.drop_nulls(FAULT).select(LINE, FAULT).rows()
            frame = frame.select(pl.when(records.cells[FAULT].is_null()).then(pl.all()).name.keep())
        frames.append(frame)
        if most_rows and sum(map(len, frames)) >= most_rows and records.done < 1:
            break
    if faults:
        line, reason = faults[0]
        table.note(f"{table.name}: {counted(len(faults), 'row')} could not be read. On line {line}, {reason}.")
    return (
        pl.concat(frames, how="vertical_relaxed")
        if frames
        else pl.DataFrame(schema=dict.fromkeys(table.columns, pl.Null))
    )


def _typed(records: Records, name: str) -> pl.Series:
    cells, typed = records.cells[name], records.typed.get(name)
    if typed is None:
        return cells.str.strip_chars().replace("", None) if cells.dtype == pl.String else cells
    if typed.dtype == pl.Float64 and (cells.dtype == pl.String or cells.dtype.is_integer()):
        whole = cells.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == typed.null_count() else typed
    return typed

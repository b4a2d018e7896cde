"""One pass over a table: typed, and without the rows that are no records."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

import polars as pl

from oddlot._monitor.cells.text import trimmed
from oddlot._replay.reading.inference import Inference
from oddlot._replay.reading.kinds import Kind
from oddlot._replay.reading.non_data_rows import NonDataRows
from oddlot._replay.reading.table import FAULT, LINE, Piece, Table, counted

MOST_QUOTED = 40


@dataclass(frozen=True)
class Records:
    cells: pl.DataFrame  # As in a Piece.
    typed: dict[str, pl.Series]  # The time and number columns.
    done: float


def read_records(
    table: Table, chunks: Iterable[Piece], kinds: Mapping[str, Kind], inference: Inference
) -> Iterator[Records]:
    """The first time column of `kinds` is the one that every record should have."""
    non_data_rows = table.layout and NonDataRows(table.name, table.layout)
    table.numbers = {name for name, kind in kinds.items() if kind == "number"}
    unread = _Unread(table)
    for chunk in chunks:
        times = {name: inference.times(table, name, chunk) for name, kind in kinds.items() if kind == "time"}
        numbers = {name: inference.numbers(table, name, chunk) for name, kind in kinds.items() if kind == "number"}
        cells, typed = chunk.cells, times | numbers
        keep = (
            non_data_rows.sift(chunk, next(iter(times.values()), None), list(numbers.values()))
            if non_data_rows
            else None
        )
        if keep is not None:
            cells, typed = cells.filter(keep), {name: column.filter(keep) for name, column in typed.items()}
        unread.count(cells, typed)
        yield Records(cells, typed, chunk.done)
    unread.report()
    if table.layout and not table.layout.header:
        table.note(f"{table.name} has no header, so its columns are called column_1, column_2 and so on.")
    if non_data_rows and (note := non_data_rows.note()):
        table.note(note)


def _quoted(cell: str) -> str:
    return repr(cell[:MOST_QUOTED] + "…" * (len(cell) > MOST_QUOTED))


class _Unread:
    """Rows and cells that hold something and yield nothing. A record is still scored on its other values."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._counts: Counter[str | None] = Counter()  # By column; None stands for whole rows.
        self._firsts: dict[str | None, str] = {}

    def count(self, cells: pl.DataFrame, typed: dict[str, pl.Series]) -> None:
        if FAULT in cells:
            self._add(None, cells[FAULT], cells[LINE], str)
        for name, values in typed.items():
            if cells[name].dtype == pl.String and values.null_count() > cells[name].null_count():
                lost = values.is_null()
                self._add(name, trimmed(cells[name].filter(lost)), cells[LINE].filter(lost), _quoted)

    def _add(self, column: str | None, texts: pl.Series, lines: pl.Series, quoting: Callable[[str], str]) -> None:
        if len(rows := texts.is_not_null().arg_true()):
            self._counts[column] += len(rows)
            self._firsts.setdefault(column, f"line {lines[rows[0]]}: {quoting(texts[rows[0]])}")

    def report(self) -> None:
        for column, count in self._counts.items():
            what = counted(count, "row") if column is None else f"{counted(count, 'cell')} of {column!r}"
            self._table.note(f"{self._table.name}: {what} could not be read ({self._firsts[column]}).")

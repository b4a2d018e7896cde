"""What every format gives the reader: named columns, in chunks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from oddlot._monitor.cells.following import fold
from oddlot._monitor.config import Config
from oddlot._monitor.text import counted as counted
from oddlot._replay.reading.layout import Layout
from oddlot._replay.reading.sources import Source

BATCH_ROWS = 65_536
# Columns that travel beside a file's own: where a row starts, why it could not be read, and then its text.
LINE, FAULT, TEXT = "__line", "__fault", "__text"


@dataclass(frozen=True)
class Piece:
    cells: pl.DataFrame  # The columns that were asked for and LINE; FAULT and TEXT too if some row is unreadable.
    done: float  # The share of the table read so far.
    # Gives all cells of some rows, in formats that can hold totals and notes among their records.
    whole_rows: Callable[[pl.Series], pl.DataFrame] | None = None


def with_faults(cells: pl.DataFrame, faults: Mapping[int, tuple[str, str | None]]) -> pl.DataFrame:
    """Empty the rows that could not be read, and keep each one's reason and text beside it."""
    if not faults:
        return cells
    rows = sorted(faults)
    nothing = pl.Series(dtype=pl.String).clear(len(cells))
    return pl.DataFrame(
        [
            *(column if column.name == LINE else column.clone().scatter(rows, None) for column in cells),
            nothing.clone().scatter(rows, [faults[row][0] for row in rows]).alias(FAULT),
            nothing.clone().scatter(rows, [faults[row][1] for row in rows]).alias(TEXT),
        ]
    )


class Table(ABC):
    """A text file, a sheet or a Parquet file. It can be read any number of times."""

    layout: Layout | None = None
    separator: str | None = None

    def __init__(self, source: Source, columns: list[str]) -> None:
        self.source, self.columns = source, columns
        self.notes: list[str] = []
        self.numbers: set[str] = set()  # Columns known to hold numbers, for formats that type their cells.

    @property
    def name(self) -> str:
        return self.source.name

    @abstractmethod
    def chunks(self, columns: Sequence[str]) -> Iterator[Piece]: ...

    def chunks_with_late_columns(self, columns: Sequence[str], config: Config) -> Iterator[Piece]:
        """Also the columns that `config` follows and that the file's start did not name."""
        return self.chunks(columns)

    def find_late_columns(self) -> None:  # noqa: B027
        """Look through the whole file, in a format whose start need not name every column."""

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    def column_like(self, name: str) -> str | None:
        """This table's spelling of a column's name."""
        if name in self.columns:
            return name
        alike = [column for column in self.columns if fold(column) == fold(name)]
        return alike[0] if alike else None


def common_names(tables: Sequence[Table]) -> dict[Table, dict[str, str]]:
    """Each column's name as the first table that has it spells it."""
    spellings: dict[str, str] = {}
    names = {}
    for table in tables:
        keys = [fold(column) for column in table.columns]
        names[table] = {
            column: spellings.setdefault(key, column) if keys.count(key) == 1 else column
            for column, key in zip(table.columns, keys, strict=True)
        }
    return names


def line_numbers(first: int, count: int) -> pl.Series:
    return pl.int_range(first, first + count, dtype=pl.Int64, eager=True).alias(LINE)

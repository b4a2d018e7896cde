"""One pass over a table: typed, and without the rows that are no records."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import polars as pl

from replay.reading.clutter import Clutter
from replay.reading.inference import Inference
from replay.reading.kinds import Kind
from replay.reading.table import Chunk, Table


@dataclass(frozen=True)
class Records:
    cells: pl.DataFrame  # As in a Chunk.
    typed: dict[str, pl.Series]  # The time and number columns.
    done: float


def read_records(
    table: Table, chunks: Iterable[Chunk], kinds: Mapping[str, Kind], inference: Inference
) -> Iterator[Records]:
    """The first time column of `kinds` is the one that every record should have."""
    clutter = table.layout and Clutter(table.name, table.layout)
    table.numbers = {name for name, kind in kinds.items() if kind == "number"}
    for chunk in chunks:
        times = {name: inference.times(table, name, chunk) for name, kind in kinds.items() if kind == "time"}
        numbers = {name: inference.numbers(table, name, chunk) for name, kind in kinds.items() if kind == "number"}
        keep = clutter.sift(chunk, next(iter(times.values()), None), list(numbers.values())) if clutter else None
        if keep is None:
            yield Records(chunk.cells, times | numbers, chunk.done)
        else:
            typed = {name: cells.filter(keep) for name, cells in (times | numbers).items()}
            yield Records(chunk.cells.filter(keep), typed, chunk.done)
    if table.layout and not table.layout.header:
        table.note(f"{table.name} has no header, so its columns are called column_1, column_2 and so on.")
    if clutter and (note := clutter.note()):
        table.note(note)

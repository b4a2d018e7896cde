"""Parquet files and workbooks."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import polars as pl

from oddlot._monitor.cells.text import as_text
from oddlot._replay.reading.layout import HEAD_ROWS, Layout, find_layout
from oddlot._replay.reading.sources import Source
from oddlot._replay.reading.table import BATCH_ROWS, Piece, Table, line_numbers
from oddlot._replay.reading.text import NotATableError

PARQUET_ROWS = 4 * BATCH_ROWS


class ParquetTable(Table):
    def __init__(self, source: Source) -> None:
        with _reporting_damage(source, pl.exceptions.PolarsError):
            empty = pl.DataFrame(schema=_scan(source).collect_schema())
        self._names = [list(flattened([cells])) for cells in empty]  # Within each of the file's own columns.
        super().__init__(source, list(flattened(empty)))

    def chunks(self, columns: Sequence[str]) -> Iterator[Piece]:
        with _reporting_damage(self.source, pl.exceptions.PolarsError):
            scan = _scan(self.source)
            height = scan.select(pl.len()).collect().item()
            chosen = scan.select(
                pl.nth([at for at, names in enumerate(self._names) if not set(names).isdisjoint(columns)])
            )
            for start in range(0, height, PARQUET_ROWS):
                frame = chosen.slice(start, PARQUET_ROWS).collect()
                flat = flattened(frame)
                plain = [
                    as_text(cells) if cells.dtype.is_nested() or cells.dtype in _CODED else cells
                    for cells in map(flat.__getitem__, columns)
                ]
                yield Piece(pl.DataFrame([*plain, line_numbers(start + 1, len(frame))]), (start + len(frame)) / height)


_CODED = (pl.Categorical, pl.Enum, pl.Binary, pl.Duration)


def _scan(source: Source) -> pl.LazyFrame:
    return pl.scan_parquet(source.whole(), glob=False, hive_partitioning=False)


def flattened(columns: Iterable[pl.Series]) -> dict[str, pl.Series]:
    """Nested fields get dotted names, as in JSON. They go one by one, as Polars would take some names for patterns."""
    flat: dict[str, pl.Series] = {}
    for cells in columns:
        if cells.dtype != pl.Struct:
            flat[cells.name] = cells
            continue
        inner = flattened(field.alias(f"{cells.name}.{field.name}") for field in cells.struct.unnest())
        flat |= {name: field for name, field in inner.items() if name not in flat}
    return flat


class Worksheet(Table):
    layout: Layout

    def __init__(self, source: Source, sheet: str, layout: Layout) -> None:
        super().__init__(source, layout.columns)
        self.layout, self._sheet = layout, sheet

    def chunks(self, columns: Sequence[str]) -> Iterator[Piece]:
        names = self.layout.names
        with _workbook(self.source) as book:
            sheet = book.load_sheet(self._sheet, header_row=None, skip_rows=self.layout.first, schema_sample_rows=None)
            frame = sheet.to_polars()
        if frame.height:
            cells = [frame.to_series(names.index(name)).alias(name) for name in columns]
            yield Piece(
                pl.DataFrame([*cells, line_numbers(self.layout.first + 1, frame.height)]),
                1.0,
                lambda rows: pl.DataFrame([as_text(column) for column in frame[rows]]),
            )


def open_sheets(source: Source) -> list[Table]:
    """The visible sheets that hold anything."""
    layouts = {}
    with _workbook(source) as book:
        for name in book.sheet_names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=HEAD_ROWS, dtypes="string")
            rows = [[(cell or "").strip() for cell in row] for row in sheet.to_polars().rows()]
            if sheet.visible == "visible" and (layout := find_layout(rows)):
                layouts[name] = layout
    if not layouts:
        raise NotATableError(f"{source.name} is empty.")
    part = replace(source, named=False, size=source.size // len(layouts))
    return [
        Worksheet(source if len(layouts) == 1 else replace(part, name=f"{source.name}[{name}]"), name, layout)
        for name, layout in layouts.items()
    ]


@contextmanager
def _workbook(source: Source) -> Iterator[Any]:
    import logging

    import fastexcel

    logging.getLogger("fastexcel").setLevel(logging.ERROR)  # It warns of every empty column.
    content = source.whole()
    with _reporting_damage(source, fastexcel.FastExcelError):
        yield fastexcel.read_excel(content if isinstance(content, bytes) else content.read_bytes())


@contextmanager
def _reporting_damage(source: Source, failure: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (failure, OSError, pl.exceptions.PanicException) as error:
        raise source.damaged(error) from None

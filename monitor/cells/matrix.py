"""Every cell of a batch, in matrices that kernels can read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from oddlot._detectors.state import Array
from oddlot._monitor.cells import parse_numbers, parse_times
from oddlot._monitor.cells.buffers import strings_of
from oddlot._monitor.cells.constants import EMPTY, LABEL, MOST_EXACT_DIGITS, NUMBER, TIME
from oddlot._monitor.cells.scanning import MAYBE_NUMBER, MAYBE_TIME, Columns, fill_cells, sum_hashes
from oddlot._monitor.cells.text import as_text
from oddlot._monitor.hashing import hash_texts
from oddlot._monitor.settings.formats import Formats

MOST_TEXT_SHOWN = 200


@dataclass(frozen=True)
class CellMatrix:
    """A row for each record and a column for each of `names`.

    Batches differ in their columns and in their order, so state must go by `keys`. An absent column is an empty one.
    A cell is the same however it was spelled: 1,500 is 1500.0, usd is USD, and 2024-01-22 is that day's midnight.
    """

    names: list[str]
    keys: Array  # A stable hash of each name.
    kinds: Array  # EMPTY, LABEL, NUMBER or TIME. In a configured number or time column, a LABEL is an unreadable cell.
    hashes: Array  # Stable, and equal for equal cells: OF_NOTHING, a label's hash, or the bits of `numbers`.
    symbols: Array  # For a NUMBER, a code for the currency or other text beside its digits, or 0.
    written: Sequence[pl.Series]
    first: int = 0  # The first row's place in `written`.

    @property
    def numbers(self) -> Array:
        """The value of a NUMBER, or the microseconds since 1970 of a TIME. It means nothing for other kinds."""
        return self.hashes.view(np.float64)

    def slice(self, start: int, length: int) -> "CellMatrix":
        rows = np.s_[start : start + length]
        matrices = {name: getattr(self, name)[rows] for name in ("kinds", "hashes", "symbols")}
        return replace(self, **matrices, first=self.first + start)

    def record_hashes(self, without: Sequence[str | None] = (), rows: list[int] | None = None) -> Array:
        """One hash for each whole record, whatever the order of its columns."""
        counted = np.array([name not in without for name in self.names], np.uint64)
        chosen = slice(None) if rows is None else rows
        return sum_hashes(self.kinds[chosen], self.hashes[chosen], self.keys * counted)

    def text(self, row: int, column: int) -> str | None:
        return self.texts([row], [self.names[column]])[0]

    def texts(self, rows: Sequence[int] | Array, names: Sequence[str]) -> list[str | None]:
        """A cell of each row, to show. Numbers and times have one spelling each, unless a number came with a symbol."""
        places = {name: column for column, name in enumerate(self.names)}
        texts: list[str | None] = [None] * len(names)
        as_written: dict[int, list[int]] = {}
        for i, (row, name) in enumerate(zip(rows, names, strict=True)):
            if (column := places.get(name)) is None or (kind := self.kinds[row, column]) == EMPTY:
                continue
            number = float(self.numbers[row, column])
            if kind == TIME:
                time = (datetime(1970, 1, 1) + timedelta(microseconds=number)).isoformat()
                texts[i] = f"{time}Z".removesuffix("T00:00:00Z")
            elif kind == NUMBER and not self.symbols[row, column]:
                texts[i] = repr(number).removesuffix(".0")
            else:
                as_written.setdefault(column, []).append(i)
        for column, some in as_written.items():
            cells = _as_texts(self.written[column], [self.first + int(rows[i]) for i in some])
            for i, text in zip(some, map(str.strip, cells), strict=True):
                texts[i] = text.lower() if text.lower() in ("true", "false") else text[:MOST_TEXT_SHOWN]
        return texts


def _as_texts(cells: pl.Series, rows: list[int]) -> list[str]:
    if cells.dtype == pl.String:  # A gather costs as much as a hundred look-ups, and most calls want one cell.
        return [cells.item(row) for row in rows]
    return as_text(cells.gather(rows)).to_list()


def read_cells(
    written: Mapping[str, pl.Series], typed: Mapping[str, pl.Series], height: int, formats: Formats
) -> CellMatrix:
    """`written` has the columns as they arrived, and `typed` has the configured ones of them as numbers or times."""
    written = {name: cells.alias("") for name, cells in written.items()}  # Polars takes some names for patterns.
    shape = height, len(written)
    kinds, hashes, symbols = np.zeros(shape, np.uint8), np.empty(shape, np.uint64), np.zeros(shape, np.uint8)
    keys = hash_texts(pl.Series(list(written), dtype=pl.String))
    matrix = CellMatrix(list(written), keys, kinds, hashes, symbols, list(written.values()))
    texts, valued = {}, {}
    for column, (name, cells) in enumerate(written.items()):
        if cells.null_count() == height and name not in typed:
            continue
        values = typed[name] if name in typed else _own_values(cells, formats)
        if values is not None:
            valued[column] = values
        if cells.dtype == pl.String:
            texts[column] = cells
        elif values is None or values.null_count() > cells.null_count():
            texts[column] = as_text(cells.fill_nan(None) if cells.dtype.is_float() else cells)
    if doubtful := _fill(valued, texts, np.array([name in typed for name in written], np.bool_), formats, matrix):
        _settle({column: texts[column] for column in doubtful}, formats, matrix)
    return matrix


def _own_values(cells: pl.Series, formats: Formats) -> pl.Series | None:
    kind = cells.dtype
    if kind == pl.String:
        return None
    if kind.is_numeric():
        numbers = parse_numbers(cells, formats)
        is_id = numbers.abs() >= 10**MOST_EXACT_DIGITS
        return numbers.set(is_id.fill_null(False), None) if kind.is_integer() and is_id.any() else numbers
    return parse_times(cells, formats) if kind in (pl.Date, pl.Datetime) else None


def _floats(values: pl.Series) -> Array:
    return values.to_physical().cast(pl.Float64).to_numpy()


def _fill(
    valued: dict[int, pl.Series], texts: dict[int, pl.Series], is_typed: Array, formats: Formats, matrix: CellMatrix
) -> list[int]:
    """Run the kernel over columns, given by their places. Returns those in which it left some cells unsettled."""
    strings, doubtful = strings_of(list(texts.values())), np.zeros(len(is_typed), np.bool_)
    columns = Columns(
        np.array(list(map(_floats, valued.values()))).reshape(len(valued), len(matrix.kinds)),
        np.array(list(valued), np.int64),
        np.array([TIME if values.dtype.is_temporal() else NUMBER for values in valued.values()], np.uint8),
        *(strings.pieces, strings.buffers, np.array(list(texts), np.int64), is_typed),
    )
    settings = ord(formats.decimal or "."), formats.time_zone == "UTC"
    fill_cells(columns, *settings, matrix.kinds, matrix.hashes, matrix.symbols, doubtful)
    return np.flatnonzero(doubtful).tolist()


def _settle(texts: dict[int, pl.Series], formats: Formats, matrix: CellMatrix) -> None:
    """Give the general readers the cells of all columns at once, as each call has a high fixed cost."""
    columns, kinds = np.array(list(texts)), matrix.kinds[:, list(texts)].T
    for maybe, kind, parse in ((MAYBE_NUMBER, NUMBER, parse_numbers), (MAYBE_TIME, TIME, parse_times)):
        places, rows = np.nonzero(kinds == maybe)
        if len(rows):
            cells = pl.concat(texts[columns[place]].gather(rows[places == place]) for place in np.unique(places))
            values, at = _floats(parse(cells, formats)), (rows, columns[places])
            is_read = ~np.isnan(values)
            matrix.kinds[at] = np.where(is_read, kind, LABEL)
            matrix.hashes[at] = np.where(is_read, (values + 0.0).view(np.uint64), matrix.hashes[at])
            matrix.symbols[at] *= is_read & (kind == NUMBER)

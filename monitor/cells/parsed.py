"""A batch's columns, each parsed at most once for each way in which it is read."""

from collections.abc import Callable, Mapping

import numpy as np
import polars as pl

from oddlot._detectors.state import Array
from oddlot._monitor.cells import TIME, parse_labels, parse_numbers, parse_times
from oddlot._monitor.cells.times import with_time_of_day
from oddlot._monitor.hashing import OF_NOTHING, hashed_labels
from oddlot._monitor.settings import FeedSettings

MOST_FIELD_BYTES = 1024
_TYPES = {"number": pl.Float64(), "time": TIME}


class Cells:
    """A file's reader types some columns of `raw` itself, and gives their text in `written`."""

    def __init__(self, raw: pl.DataFrame, feed: FeedSettings, written: Mapping[str, pl.Series]) -> None:
        self.raw, self.feed, self.written = raw, feed, written
        self.time_columns, self.number_columns = set(feed.time_columns), set(feed.number_columns)
        self.parsed: dict[str, pl.Series] = {}
        self.too_long: list[pl.Series] = []  # Reasons, by row, for each column that has such cells.
        self.conditions: dict[tuple[str, str], Array] = {}  # Which records meet each, once a rule has asked.
        self._hashes: dict[str, Array] = {}

    def __len__(self) -> int:
        return len(self.raw)

    def rows(self, rows: Array) -> "Cells":
        return Cells(self.raw[rows], self.feed, {name: cells.gather(rows) for name, cells in self.written.items()})

    def labels(self, name: str) -> pl.Series:
        def parse(cells: pl.Series) -> pl.Series:
            labels, self._hashes[name] = hashed_labels(cells)
            return labels

        return self._parse("label", name, parse)

    def hashes(self, name: str | None) -> Array:
        if not name:
            return np.full(len(self), OF_NOTHING)
        self.labels(name)
        return self._hashes[name]

    def numbers(self, name: str) -> pl.Series:
        return self._parse("number", name, lambda cells: parse_numbers(cells, self.feed.formats))

    def times(self, name: str) -> pl.Series:
        def parse(cells: pl.Series) -> pl.Series:
            times, fields = parse_times(cells, self.feed.formats), self.feed.fields
            if name == fields.time and fields.time_of_day:
                return with_time_of_day(times, self.as_sent(fields.time_of_day), self.feed.formats)
            return times

        return self._parse("time", name, parse)

    def filled(self, name: str) -> pl.Series:
        """Whether each cell holds something, and is readable if the configuration takes it for a number or a time."""
        if name in self.time_columns:
            return self.times(name).is_not_null()
        return (self.numbers(name) if name in self.number_columns else self.labels(name)).is_not_null()

    def texts(self, name: str, rows: Array | None = None) -> pl.Series:
        """A column's cells, or some of them, to be shown; null where empty."""
        cells = self.as_sent(name) if rows is None else self.as_sent(name).gather(rows)
        return parse_labels(cells)

    def as_sent(self, name: str) -> pl.Series:
        return self.written[name].alias("") if name in self.written else self.as_read(name)

    def as_read(self, name: str) -> pl.Series:
        cells = self.raw.get_column(name, default=None)
        # Polars would take some names for patterns.
        return pl.Series(dtype=pl.String).clear(len(self)) if cells is None else cells.alias("").rechunk()

    def _parse(self, kind: str, name: str, parse: Callable[[pl.Series], pl.Series]) -> pl.Series:
        key = f"{kind} {name}"
        if key not in self.parsed:
            cells = self._without_long_cells(name)
            is_typed = name in self.written and self.as_read(name).dtype == _TYPES.get(kind)
            self.parsed[key] = parse(self.as_read(name) if is_typed else cells)
        return self.parsed[key]

    def _without_long_cells(self, name: str) -> pl.Series:
        cells = self.as_sent(name)
        if cells.dtype == pl.String and len(rows := _long_rows(cells)):
            reason = f"{name!r} is longer than {MOST_FIELD_BYTES} bytes"
            self.too_long.append(cells.clear(len(cells)).scatter(rows, reason))
            return cells.clone().scatter(rows, None)
        return cells


def _long_rows(texts: pl.Series) -> Array:
    """In NumPy, as each Polars call has a fixed cost that a small batch pays for every column."""
    return np.flatnonzero(texts.str.len_bytes().to_numpy() > MOST_FIELD_BYTES)

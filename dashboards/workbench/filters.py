"""Filters on the bench's table: some of a column's values, or a range of dates or amounts."""

from datetime import date
from typing import Any, NamedTuple

import polars as pl
import streamlit as st

from oddlot._dashboards.charts.base import EMPTY
from oddlot._dashboards.text import exact, plain

MOST_CHOICES = 1_000
MOST_DESCRIBED = 3
EARLIEST, LATEST = date(1, 1, 1), date(9999, 12, 31)


class OneOf(NamedTuple):
    column: str
    chosen: tuple[str, ...]

    def passing(self, frame: pl.DataFrame) -> pl.Series:
        return _labels(frame[self.column]).is_in(self.chosen)

    def __str__(self) -> str:
        more = f" and {len(self.chosen) - MOST_DESCRIBED:,} more" if len(self.chosen) > MOST_DESCRIBED else ""
        return f"{self.column}: {', '.join(self.chosen[:MOST_DESCRIBED])}{more}"


class Between(NamedTuple):
    """Both ends are included, and a date stands for its whole day."""

    column: str
    low: date | float | None
    high: date | float | None

    def passing(self, frame: pl.DataFrame) -> pl.Series:
        cells = frame[self.column]
        cells = cells.dt.date() if cells.dtype.is_temporal() else cells.cast(pl.Float64).fill_nan(None)
        passing = cells.is_not_null()
        passing = passing if self.low is None else passing & (cells >= self.low)
        return passing if self.high is None else passing & (cells <= self.high)

    def __str__(self) -> str:
        ends = {"from": self.low, "to": self.high}
        said = (
            f"{word} {end if isinstance(end, date) else exact(end)}" for word, end in ends.items() if end is not None
        )
        return f"{self.column}: {' '.join(said)}"


def choose_values(name: str, options: list[str], kept: dict[str, Any]) -> OneOf | None:
    more = len(options) == MOST_CHOICES  # Any other can be typed.
    chosen = st.multiselect(plain(name), options, placeholder="Any", accept_new_options=more, wrap=True, **kept)
    return OneOf(name, tuple(chosen)) if chosen else None


def choose_range(column: pl.Series, kept_low: dict[str, Any], kept_high: dict[str, Any]) -> Between | None:
    def end(word: str, kept: dict[str, Any]) -> date | float | None:
        label = f"{plain(column.name)} {word}"
        if column.dtype.is_temporal():
            return st.date_input(label, None, EARLIEST, LATEST, format="YYYY-MM-DD", width=190, **kept)
        return st.number_input(label, value=None, step=1.0, format="%g", placeholder="Any", width=190, **kept)

    with st.container(horizontal=True, width="content", vertical_alignment="bottom"):
        low, high = end("from", kept_low), end("to", kept_high)
    return None if low is None and high is None else Between(column.name, low, high)


def commonest_first(column: pl.Series) -> list[str]:
    counts = _labels(column).value_counts().sort("count", "label", descending=[True, False])
    return counts["label"].head(MOST_CHOICES).to_list()


def _labels(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).fill_null(EMPTY).alias("label")

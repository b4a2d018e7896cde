"""Typing of single columns. Each result depends on the cell and the formats alone."""

import polars as pl

from monitor.config.formats import Formats

TIME = pl.Datetime("us", "UTC")


def parse_numbers(cells: pl.Series, formats: Formats) -> pl.Series:
    """Finite Float64 values; null where a cell is empty or unreadable."""
    if cells.dtype == pl.String:
        cells = cells.str.replace_all(r"[,+\s]", "")
    numbers = cells.cast(pl.Float64, strict=False)
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def parse_times(cells: pl.Series, formats: Formats) -> pl.Series:
    """UTC times; null where a cell is empty or unreadable."""
    if cells.dtype == pl.String:
        return cells.str.to_datetime(time_unit="us", time_zone="UTC", strict=False)
    return cells.cast(TIME)


def parse_labels(cells: pl.Series) -> pl.Series:
    """Trimmed text; null where a cell is empty."""
    return cells.cast(pl.String).str.strip_chars().replace("", None)

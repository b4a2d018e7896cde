"""Compares two columns: as numbers if both cells are numbers, else as times, else as text."""

import operator
from datetime import timedelta

import polars as pl

from oddlot._monitor.cells.parsed import Cells
from oddlot._monitor.cells.times import DAY
from oddlot._monitor.settings.rules import Rule

COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
ISO_DATE = "^[0-9]{4}-[0-9]{2}-[0-9]{2}"


def compared(rule: Rule, cells: Cells) -> tuple[pl.Series, pl.Series]:
    """Whether the comparison holds (null where it cannot be made), and whether it was one of times."""
    assert rule.compare and rule.other
    names, holds_for = (rule.field, rule.other), COMPARISONS[rule.compare]
    holds = pl.Series(dtype=pl.Boolean).clear(len(cells))
    # Finding that a date is no number takes the slowest reading there is.
    if not any(_holds_only_dates(cells.as_read(name)) for name in names):
        holds = holds_for(*map(cells.numbers, names))
    both_sent = cells.as_read(rule.field).is_not_null() & cells.as_read(rule.other).is_not_null()
    are_times = holds.is_null() & both_sent
    if not are_times.any():
        return holds, are_times
    holds = holds.fill_null(_compared_as_times(rule, cells))
    are_times &= holds.is_not_null()
    if (holds.is_null() & both_sent).any():
        as_text = holds_for(*map(cells.labels, names))
        if rule.compare not in ("==", "!="):
            # A time is neither before nor after "n/a".
            as_text = as_text.set(cells.times(rule.field).is_not_null() | cells.times(rule.other).is_not_null(), None)
        holds = holds.fill_null(as_text)
    return holds, are_times


def _holds_only_dates(cells: pl.Series) -> bool:
    return cells.dtype.is_temporal() or (cells.dtype == pl.String and cells.str.contains(ISO_DATE).all())


def _compared_as_times(rule: Rule, cells: Cells) -> pl.Series:
    """By the day where either cell is only a date."""
    assert rule.compare and rule.other
    names, grace = (rule.field, rule.other), (rule.grace or timedelta(0)) // timedelta(microseconds=1)

    def holds(first: pl.Series, second: pl.Series) -> pl.Series:
        if rule.compare == "==":
            return (first - second).abs() <= grace
        return COMPARISONS[str(rule.compare)](first - second, grace if "<" in str(rule.compare) else -grace)

    exactly = holds(*(cells.times(name).to_physical() for name in names))
    clocks = [local_micros(cells.times(name), cells.feed.formats.time_zone) for name in names]
    at_midnight = [clock % DAY == 0 for clock in clocks]
    by_day = holds(*(clock // DAY * DAY for clock in clocks))
    differing = ((exactly != by_day) & (at_midnight[0] | at_midnight[1])).arg_true()
    if differing.is_empty():
        return exactly
    # "00:00:00" may be a time, or a date that a database has padded. Such a record passes if either reading does.
    dates = [~cells.texts(name, differing.to_numpy()).str.contains(":", literal=True) for name in names]
    is_date = (dates[0] & at_midnight[0].gather(differing)) | (dates[1] & at_midnight[1].gather(differing))
    return exactly.scatter(differing, by_day.gather(differing) | ~is_date)


def local_micros(times: pl.Series, zone: str) -> pl.Series:
    """Microseconds from 1970 on that zone's clock."""
    return (times if zone == "UTC" else times.dt.convert_time_zone(zone).dt.replace_time_zone(None)).to_physical()

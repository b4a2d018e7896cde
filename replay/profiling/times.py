"""Choosing the time of the event and the time of its report."""

from math import log10
from time import time_ns

import polars as pl

from oddlot._monitor.cells import parse_times
from oddlot._monitor.cells.times import DAY
from oddlot._monitor.settings.formats import Formats
from oddlot._replay.profiling.columns import Choice, Column, share
from oddlot._replay.profiling.values import CODES
from oddlot._replay.reading.kinds import are_times, named_as_time, vocabulary

EVENT = vocabulary("event execution executed trade transaction txn deal payment paid posted posting booking booked")
TERMS = vocabulary(
    "expiration expiry maturity end start due effective settlement settle value birth dob exercise delivery fixing "
    "period termination opened"
)
REPORT = vocabulary("report reporting reported received submitted submission dissemination ingested loaded inserted")
DURATIONS = vocabulary("duration elapsed length wait hours spent taken")
CLOCK = r"(?i)^(?:[01]?[0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9](?:[.,][0-9]+)?)? ?(?:[ap]\.?m\.?|z|[-+][0-9:]+)?$"
BARE_CLOCK = r"^(?:[01]?[0-9]|2[0-3])[0-5][0-9](?:[0-5][0-9])?$"
SPREADSHEET_CLOCK = r"^(?:1899-12-3[01]|190[04]-01-01) "
YEAR = 365 * DAY
LONGEST_EXPORT = 10 * YEAR
FEWEST_COUNTED = 10


def is_clock(column: Column) -> bool:
    """Whether it holds times of day without dates."""
    if not column.filled or column.says(DURATIONS):
        return False
    patterns = [CLOCK, SPREADSHEET_CLOCK, *[BARE_CLOCK] * (column.words[-1:] == ["time"])]
    return column.cells.dtype == pl.Time or any(column.matching(pattern) > 0.95 for pattern in patterns)


def choose_time_of_day(clocks: list[Column], date: Column) -> Choice | None:
    """Trade time goes with Trade date, and not Settlement time."""
    own = set(date.words)
    fit = [clock for clock in clocks if clock.filled > 0.5 and not clock.says((TERMS | REPORT) - own)]
    if not fit or not date.is_time or _has_clock(date):
        return None
    best, *rest = sorted(fit, key=lambda clock: (len(own.intersection(clock.words)), clock.filled), reverse=True)
    others = {clock.name: "could serve too" for clock in rest}
    return Choice("time_of_day", best.name, f"times of day, where {date.name!r} has only dates", others)


def choose_time(columns: list[Column]) -> Choice:
    candidates = [column for column in columns if column.is_time] or _numbers_as_times(columns)
    if not candidates:
        shown = ", ".join(repr(column.name) for column in columns[:12]) + (", …" if len(columns) > 12 else "")
        lack = (
            f"No column holds dates or times (there are {shown}). A feed needs one; "
            "to look for outliers in a table without times, use `oddlot scan`."
        )
        return Choice("time", "", "no column holds dates or times, so only the rules can be checked", lack=lack)
    best, *rest = sorted(candidates, key=_merit, reverse=True)
    reason = f"{'times' if _has_clock(best) else 'dates'} in {best.filled:.0%} of rows"
    return Choice("time", best.name, reason, {column.name: _drawback(column, best) for column in rest})


def _numbers_as_times(columns: list[Column]) -> list[Column]:
    """The last resort: any numbers under a time's name, or numbers that run as epochs do."""
    return [
        Column(parse_times(column.cells, Formats()))
        for column in columns
        if column.is_number and (named_as_time(column.name) or _are_epochs(column))
    ]


def _are_epochs(column: Column) -> bool:
    """Phone numbers and ids can be read as epochs too, but lie decades apart, in the future, or count up by one."""
    numbers = column.present
    if column.says(CODES - {"date", "time", "day"}) or not are_times(numbers) or not (numbers > 1e7).all():
        return False
    micros = parse_times(numbers, Formats()).drop_nulls().to_physical()
    first, last = micros.quantile(0.02) or 0, micros.quantile(0.98) or 0
    is_counter = len(numbers) > FEWEST_COUNTED and share(numbers.sort().diff() == 1) > 0.9 and not _are_days(micros)
    return last - first < LONGEST_EXPORT and last < time_ns() // 1000 + YEAR and not is_counter


def _are_days(micros: pl.Series) -> bool:
    return bool((micros % DAY == 0).all())


def _has_clock(column: Column) -> bool:
    return share(column.present.to_physical() % DAY != 0) > 0.5


def _merit(column: Column) -> float:
    micros = column.present.to_physical()
    # Records of one export happened close together, whereas their maturities and origins lie years apart.
    days = ((micros.quantile(0.98) or 0) - (micros.quantile(0.02) or 0)) / DAY
    named = 2 * column.says(EVENT) - 4 * column.says(TERMS) - 3 * column.says(REPORT | {"updated", "modified"})
    return 10 * column.filled + named + _has_clock(column) - 3 * (column.distinct == 1) - log10(1 + days) / 2


def _drawback(column: Column, best: Column) -> str:
    if column.filled < 0.9 * best.filled:
        return f"filled in {column.filled:.0%} of rows"
    if column.says(TERMS):
        return "a term of the deal"
    if column.says(REPORT):
        return "the time of the report"
    return "has no time of day" if _has_clock(best) and not _has_clock(column) else "less like the time of the event"


def choose_reported(columns: list[Column], time: pl.Series) -> Choice | None:
    for column in columns:
        is_report = column.is_time and column.name != time.name and column.says(REPORT) and column.filled > 0.5
        if is_report and time.dtype == pl.Datetime and share(column.cells >= time) >= 0.95:
            return Choice("reported", column.name, "named as the time of the report, and follows the event")
    return None

"""Gathers the records that were reported too long after their event."""

from collections.abc import Sequence
from datetime import date, timedelta

import numpy as np
import polars as pl

from oddlot._monitor.checks.base import Check, Found
from oddlot._monitor.checks.gathering import QUIET, gathered
from oddlot._monitor.checks.rhythm.calendars import calendar_numbers, calendars_of, working_days
from oddlot._monitor.checks.rhythm.wording import duration
from oddlot._monitor.chunk import Chunk
from oddlot._monitor.settings import FeedSettings
from oddlot._monitor.settings.base import Section
from oddlot._monitor.settings.detection import Calendar, Duration
from oddlot._monitor.signals import Kind

LATE = Kind("late", "warning", QUIET)


class LateSettings(Section):
    late_after: Duration | None = None  # None allows until the end of the next working day.


class LateCheck(Check):
    name, kinds, Settings = "late", (LATE,), LateSettings

    def kinds_on(self) -> Sequence[Kind]:
        return self.kinds if self.feed.fields.reported else ()

    def update(self, chunk: Chunk) -> Found:
        late = np.flatnonzero(chunk.records.get_column("late").to_numpy() & chunk.accepted)
        limit = self.setup.settings.late_after
        when = f"over {duration(limit.total_seconds())} after the event" if limit else "after the next working day"
        return Found([*gathered(chunk, LATE, late, pl.lit(f"reported {when}"))])


def reported_late(
    times: pl.Series, reported: pl.Series, reporters: pl.Series | None, feed: FeedSettings, limit: timedelta | None
) -> pl.Series:
    late = (reported - times > (limit or timedelta(days=1))).fill_null(False)
    if limit or not late.any():
        return late
    rows = late.arg_true().to_numpy()
    numbers = np.zeros(len(rows), int) if reporters is None else calendar_numbers(feed, reporters[rows].fill_null(""))
    calendars = calendars_of(feed)
    for number in np.unique(numbers):
        own = rows[numbers == number]
        late.scatter(own, _working_days_begun(times[own], reported[own], calendars[number]) > 1)
    return late


def _working_days_begun(start: pl.Series, end: pl.Series, calendar: Calendar) -> np.ndarray:
    first, last = (times.dt.convert_time_zone(calendar.time_zone).dt.date() for times in (start, end))
    years = [year for year in pl.concat([first, last]).dt.year().unique() if date.min.year <= year <= date.max.year]
    return np.busday_count(first.to_numpy() + 1, last.to_numpy() + 1, busdaycal=working_days(calendar, years))

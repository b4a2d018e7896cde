"""All reporters' rhythms, as saved state."""

import numpy as np
import polars as pl

from oddlot._detectors.arrays import Mask, Places, Reporters, Times
from oddlot._detectors.state import Stateful, grown
from oddlot._monitor.arrivals import Arrivals
from oddlot._monitor.checks.rhythm.calendars import calendar_numbers, calendars_of, tabulate
from oddlot._monitor.checks.rhythm.counts import DAYS_AHEAD, FEED, HOURS, PAST_DAYS, ROW, Days
from oddlot._monitor.checks.rhythm.events import RhythmEvent
from oddlot._monitor.checks.rhythm.judging import PROGRESS, take_records
from oddlot._monitor.checks.rhythm.migration import from_prompt_counts
from oddlot._monitor.checks.rhythm.outlook import Outlook
from oddlot._monitor.clock import DAY, UNSET, Ticks
from oddlot._monitor.settings import FeedSettings

TO_ENROL = 8  # Records before a reporter gets a row, so that a flood of new names takes little memory.
MEMBER = np.dtype([("records", "i8"), ("row", "i4"), ("calendar", "i4"), ("named", "?")])


class Rhythms(Stateful):
    state_version, migrations = 2, {1: from_prompt_counts}
    growing = ("rows",)

    def __init__(self, config: FeedSettings) -> None:
        self._config, self._calendars = config, calendars_of(config)
        self._days = tabulate(self._calendars, 0, 0)
        self.progress = np.zeros(1, PROGRESS)
        self.progress[["hour", "blind_until"]] = UNSET, -1
        self.members = np.zeros(0, MEMBER)  # By reporter.
        self.rows = np.zeros(1, ROW)
        self.rows[["taken", "reporter"]] = True, -1
        self.due = np.zeros(HOURS)

    def meet(self, reporters: Reporters, names: list[str]) -> None:
        """Make room for reporters, and give each its calendar."""
        members = self.members = grown(self.members, int(reporters.max(initial=-1)) + 1)
        members["calendar"][reporters] = calendar_numbers(self._config, pl.Series(names, dtype=pl.String))
        members["named"][reporters] = [bool(name) for name in names]
        self._describe(reporters[members["row"][reporters] != FEED])

    def forget(self, reporters: Reporters) -> None:
        rows = self.members["row"][reporters]
        self.members[reporters] = self.rows[rows[rows != FEED]] = 0

    def zone_of(self, reporter: int) -> str:
        return self._calendars[self.members["calendar"][reporter] if reporter >= 0 else 0].time_zone

    def update(self, times: Times, reporters: Reporters, counted: Mask, ticks: Ticks) -> list[RhythmEvent]:
        counted = counted & (ticks.now != UNSET)
        if not counted.any():
            return []
        rows, now = self._rows(reporters, counted), ticks.now[counted]
        last = self.progress["hour"][0]
        clocks = [now.min() // DAY, now.max() // DAY, *([] if last == UNSET else [last // 24])]
        days = self._days_around(int(min(clocks)), int(max(clocks)))
        events = take_records(self.rows, self.due, self.progress, days, times, rows, ~counted, ticks.now, ticks.reached)
        return [RhythmEvent(*event) for event in events]

    def is_overdue(self, now: int, quiet: int, arrivals: Arrivals) -> bool:
        until = now + arrivals.lag + quiet
        return Outlook(self.rows, self._days_around(until // DAY, until // DAY), until).is_overdue(now, quiet, arrivals)

    def _rows(self, reporters: Reporters, counted: Mask) -> Places:
        """Each record's row, or FEED if its reporter has none yet."""
        members, arriving = self.members, np.bincount(reporters[counted], minlength=len(self.members))
        if len(new := np.flatnonzero((members["row"] == FEED) & (members["records"] + arriving >= TO_ENROL))):
            self.rows = grown(self.rows, int(self.rows["taken"].sum()) + len(new))
            rows = members["row"][new] = np.flatnonzero(~self.rows["taken"])[: len(new)]
            self.rows["taken"][rows], self.rows["reporter"][rows] = True, new
            self.rows["uncounted"][rows] = TO_ENROL - 1 - members["records"][new]
            self._describe(new)
        members["records"] += arriving
        return members["row"][reporters]

    def _describe(self, enrolled: Reporters) -> None:
        members = self.members[enrolled]
        for column in ("calendar", "named"):
            self.rows[column][members["row"]] = members[column]

    def _days_around(self, first: int, last: int) -> Days:
        first, last = first - PAST_DAYS - DAYS_AHEAD, last + DAYS_AHEAD + 3
        if first < self._days.first or last >= self._days.first + len(self._days.monthly):
            self._days = tabulate(self._calendars, first, last + 366)
        return self._days

"""Time zones and days of rest, as tables that kernels can read."""

from collections.abc import Collection
from datetime import date, timedelta

import numpy as np
import polars as pl

from oddlot._detectors.state import Array
from oddlot._monitor.checks.rhythm.counts import MONTHS, Days
from oddlot._monitor.settings import FeedSettings
from oddlot._monitor.settings.detection import Calendar, public_holidays
from oddlot._monitor.spellings import folded

WEEKEND = {5, 6}
COMMON_HOLIDAYS = ((12, 25), (12, 26), (1, 1))  # For a calendar that declares none.


def calendars_of(config: FeedSettings) -> list[Calendar]:
    """The feed's, then each in `[reporters]`. With no time zone of its own, a calendar has that of the feed's times."""

    def over(base: Calendar, own: Calendar) -> Calendar:
        return base.model_copy(update=own.model_dump(exclude_unset=True))

    default = over(Calendar(time_zone=config.formats.time_zone), config.calendar)
    return [default, *(over(default, own) for own in config.reporters.values())]


def calendar_numbers(config: FeedSettings, reporters: pl.Series) -> Array:
    """Each reporter's place among those calendars, however the configuration spells its name."""
    named = {name: i + 1 for i, name in enumerate(folded(pl.Series(list(config.reporters), dtype=pl.String)))}
    return folded(reporters).replace_strict(named, default=0, return_dtype=pl.Int32).to_numpy()


def holidays_of(calendar: Calendar, years: Collection[int]) -> set[date]:
    dates = set(calendar.dates)
    for code in calendar.holidays:
        known = public_holidays(code)
        for year in years:
            known.get(date(min(max(year, 1900), 2100), 1, 1))  # Asking about a year fills it in.
        dates |= set(known)
    return dates


def working_days(calendar: Calendar, years: Collection[int]) -> np.busdaycalendar:
    """For deadlines. The weekend is that of the first place whose holidays the calendar keeps."""
    holidays = holidays_of(calendar, years)
    if not calendar.holidays:
        holidays |= {date(year, month, day) for year in years for month, day in COMMON_HOLIDAYS}
    weekend = public_holidays(calendar.holidays[0]).weekend if calendar.holidays else WEEKEND
    return np.busdaycalendar([day not in weekend for day in range(7)], sorted(holidays))


def tabulate(calendars: list[Calendar], first: int, last: int) -> Days:
    days = pl.int_range(first, last + 1, eager=True).cast(pl.Int32).cast(pl.Date)
    offsets = [_offsets(days, calendar.time_zone) for calendar in calendars]
    resting = [_resting(days, calendar) for calendar in calendars]
    return Days(first, np.stack(offsets), np.stack(resting), _monthly(first, last))


def _monthly(first: int, last: int) -> Array:
    """The same date, the same distance from the month's end, and the same weekday of the same week."""
    days = np.arange(first, last + 1)[:, None]
    month = days.astype("M8[D]").astype("M8[M]")
    start, end, earlier_start, earlier_end = (
        months.astype("M8[D]").astype(np.int64)
        for base in (month, month - np.arange(1, MONTHS + 1))
        for months in (base, base + 1)
    )
    same_weekday = earlier_start + (days - earlier_start) % 7 + (days - start) // 7 * 7
    return np.stack([earlier_start + (days - start), earlier_end - (end - days), same_weekday], axis=2)


def _offsets(days: pl.Series, zone: str) -> Array:
    noon = (days.cast(pl.Datetime("ms", "UTC")) + timedelta(hours=12)).dt.convert_time_zone(zone)
    return (noon.dt.base_utc_offset() + noon.dt.dst_offset()).dt.total_hours().to_numpy()


def _resting(days: pl.Series, calendar: Calendar) -> Array:
    dates = holidays_of(calendar, days.dt.year().unique().to_list())
    resting = days.is_in(list(dates)) if dates else days.is_null()
    if calendar.month_end:
        # From the month's last weekday to its last day.
        resting |= days >= days.dt.month_end().dt.add_business_days(0, roll="backward")
    return resting.to_numpy()

"""Time zones and days of rest, as tables that kernels can read."""

from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from oddlot._detectors.state import Array
from oddlot._monitor.settings.detection import Calendar, public_holidays

EPOCH = date(1970, 1, 1)


class Days(NamedTuple):
    """Calendars by day number since 1970, from `first` on."""

    first: int
    offsets: Array  # int64 [calendar, UTC day]; whole hours ahead of UTC.
    resting: Array  # bool [calendar, local day]


def tabulate(calendars: list[Calendar], first: int, last: int) -> Days:
    days = pl.int_range(first, last + 1, eager=True).cast(pl.Int32).cast(pl.Date)
    offsets = [_offsets(days, calendar.time_zone) for calendar in calendars]
    return Days(first, np.stack(offsets), np.stack([_resting(days, calendar) for calendar in calendars]))


def _offsets(days: pl.Series, zone: str) -> Array:
    noon = (days.cast(pl.Datetime("ms", "UTC")) + timedelta(hours=12)).dt.convert_time_zone(zone)
    return (noon.dt.base_utc_offset() + noon.dt.dst_offset()).dt.total_hours().to_numpy()


def _resting(days: pl.Series, calendar: Calendar) -> Array:
    dates = set(calendar.dates)
    for code in calendar.holidays:
        known = public_holidays(code)
        for year in days.dt.year().clip(1900, 2100).unique():
            known.get(date(year, 1, 1))  # Asking about a year fills it in.
        dates |= set(known)
    resting = days.is_in(list(dates)) if dates else days.is_null()
    if calendar.month_end:
        # From the month's last weekday to its last day.
        resting |= days >= days.dt.month_end().dt.add_business_days(0, roll="backward")
    return resting.to_numpy()

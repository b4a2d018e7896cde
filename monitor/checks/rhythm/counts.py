"""What is kept of each reporter, and how kernels read it."""

from typing import NamedTuple

import numpy as np

from oddlot._detectors.compiling import step
from oddlot._detectors.state import Array, Record

WEEKS = 5  # That expectations come from. Their median outlasts two odd ones, such as Christmas and the New Year.
PAST_DAYS, DAYS_AHEAD = 7 * WEEKS + 1, 8
DAYS = PAST_DAYS + DAYS_AHEAD + 1  # In the ring of hourly counts.
HOURS = 24 * DAYS
MONTHS = 4
TOTALS = 31 * MONTHS + 16  # In the ring of daily totals.
WEEK = 7 * 24

FEED = 0  # The row of all reporters together.
SILENT, SURGE, DROP = 1, 2, 4  # A day's faults, as bits,
BACKFILLED, MOST_ABSENT = 8, 16  # and two more in the feed's row.

ROW = np.dtype(
    [
        ("reporter", "i8"),  # -1 in the feed's row.
        ("calendar", "i8"),
        ("taken", "?"),
        ("named", "?"),  # Records with no reporter are nobody's to answer for.
        ("uncounted", "i2"),  # Records to go before its counting begins.
        ("counting", "?"),
        ("began", "i8"),  # The first day that it was counted.
        # By UTC day. A slot is cleared only when another day needs it, so a wrong clock erases little.
        ("days", "i4", DAYS),
        ("counts", "f4", HOURS),
        ("strays", "u2", HOURS),  # Records too old, too far ahead or undated, by the hour in which they came.
        ("late", "f4", DAYS),  # Records that came after the longest wait so far.
        ("on_the_day", "f4", DAYS),  # Records that came before their day had passed.
        ("waited_from", "i4", DAYS),  # The longest wait for that day's records: their hour, and the clock's.
        ("waited_until", "i4", DAYS),
        # By local day.
        ("total_days", "i4", TOTALS),
        ("totals", "f4", TOTALS),
        ("faults", "u1", TOTALS),
        # Fitted once a day.
        ("offset", "i8"),  # Hours ahead of UTC.
        ("rests", "u1", DAYS),
        ("known", "u1", 7),  # Whether it has seen each weekday.
        ("expected", "f4", WEEK),  # By local hour of the week. A day's hours add up to its median.
        ("sure", "f4", WEEK),  # No more than that very hour usually has.
        ("day_shares", "f4", WEEK),  # `expected`, in working days.
        ("typical", "f4"),  # Records on a working day.
        ("dated", "?"),  # A day's records share one time.
        ("delay", "f4"),  # In working days.
        ("clumping", "f4"),  # Its variance over its mean; 0 until it is needed.
        ("habitual_gaps", "f4", 2),  # Of hours and of days; negative until they are needed.
        ("holidays", "i1", DAYS),  # Likewise negative until they are needed.
        # How it delivers.
        ("turns", "f4"),  # Unbroken runs of its records in a day.
        ("turns_today", "f4"),
        ("newest", "i8"),  # The latest hour that it has sent,
        ("front", "i8"),  # and the same when the clock last moved. In the feed's row, the clock's hour.
        ("due", "i8"),  # Hours before this have usually come,
        ("judged", "i8"),  # and hours before this are judged.
        # The empty hours before `judged`.
        ("gap_from", "i8"),
        ("gap_sure", "f4"),
        ("empty_days_from", "i8"),
        # Its open silence.
        ("silent", "?"),
        ("silent_by_day", "?"),
        ("silent_from", "i8"),
        ("silent_until", "i8"),
        ("silent_opened", "i8"),
        ("silent_days", "i2"),
        # Its open surge or drop.
        ("change", "u1"),
        ("calm_days", "i2"),
        ("change_from", "i8"),
        ("change_until", "i8"),
        ("change_hours", "i8"),
        ("change_count", "f8"),
        ("change_usual", "f8"),
    ],
    align=True,
)

SAME_WEEKDAY = 2  # The last of the ways in which days of different months are alike.


class Days(NamedTuple):
    """Calendars by day number since 1970, from `first` on."""

    first: int
    offsets: Array  # int64 [calendar, UTC day]; whole hours ahead of UTC.
    resting: Array  # bool [calendar, local day]
    monthly: Array  # int64 [local day, months back, way]; the days that were like it in earlier months.


@step
def count_at(row: Record, hour: int) -> float:
    return np.float64(row.counts[hour % HOURS]) if row.days[hour // 24 % DAYS] == hour // 24 else 0.0


@step
def strays_at(row: Record, hour: int) -> float:
    return np.float64(row.strays[hour % HOURS]) if row.days[hour // 24 % DAYS] == hour // 24 else 0.0


@step
def count_in(row: Record, start: int, end: int) -> float:
    total = 0.0
    for day in range(start // 24, (end + 23) // 24):  # By day, as finding each hour's place is slow.
        slot = day % DAYS
        if row.days[slot] == day:
            for hour in range(max(start - 24 * day, 0), min(end - 24 * day, 24)):
                total += row.counts[24 * slot + hour]
    return total


@step
def is_empty(row: Record, start: int, end: int) -> bool:
    """Whether no record is dated in these hours, and no stray came in them."""
    hour = start
    while hour < end and count_at(row, hour) + strays_at(row, hour) == 0:
        hour += 1
    return hour == end


@step
def day_of(row: Record, hour: int) -> int:
    return (hour + row.offset) // 24


@step
def start_of(row: Record, day: int) -> int:
    return 24 * day - row.offset


@step
def is_counted(row: Record, day: int) -> bool:
    """Whether a recent day says anything about this reporter."""
    return day >= row.began and not row.rests[day % DAYS]


@step
def expected_at(row: Record, hour: int) -> float:
    return np.float64(row.expected[(hour + row.offset) % WEEK]) if is_counted(row, day_of(row, hour)) else 0.0


@step
def sure_at(row: Record, hour: int) -> float:
    return np.float64(row.sure[(hour + row.offset) % WEEK]) if is_counted(row, day_of(row, hour)) else 0.0


@step
def expected_in(row: Record, start: int, end: int) -> float:
    total = 0.0
    for day in range(day_of(row, start), day_of(row, end + 23)):
        if is_counted(row, day):
            midnight = start_of(row, day)
            for hour in range(max(start - midnight, 0), min(end - midnight, 24)):
                total += row.expected[day % 7 * 24 + hour]
    return total


@step
def total_on(row: Record, day: int) -> float:
    return np.float64(row.totals[day % TOTALS]) if row.total_days[day % TOTALS] == day else 0.0


@step
def faults_on(row: Record, day: int) -> int:
    return int(row.faults[day % TOTALS]) if row.total_days[day % TOTALS] == day else 0


@step
def total_slot(row: Record, day: int) -> int:
    """The day's place among the totals, cleared if another day had it."""
    slot = day % TOTALS
    if row.total_days[slot] != day:
        row.total_days[slot], row.totals[slot], row.faults[slot] = day, 0, 0
    return slot


@step
def day_slot(row: Record, hour: int) -> int:
    """The place of the hour's UTC day in the hourly ring, cleared likewise."""
    slot = hour // 24 % DAYS
    if row.days[slot] != hour // 24:
        row.days[slot] = hour // 24
        row.late[slot] = row.on_the_day[slot] = row.waited_from[slot] = row.waited_until[slot] = 0
        for place in range(24 * slot, 24 * slot + 24):
            row.counts[place], row.strays[place] = 0, 0
    return slot

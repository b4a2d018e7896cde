"""What the other reporters sent, against what was due from them.

`due` is a ring of hours. Each reporter adds what is expected of it once its usual delay has passed.
"""

import numpy as np

from oddlot._detectors.compiling import step
from oddlot._detectors.state import Array, Record
from oddlot._monitor.checks.rhythm.counts import (
    DAYS,
    FEED,
    HOURS,
    MOST_ABSENT,
    SILENT,
    WEEK,
    count_in,
    day_of,
    expected_in,
    faults_on,
    is_counted,
    start_of,
    total_on,
    total_slot,
)

FEWEST_PEER_RECORDS = 4.0  # Fewer due say nothing.
ENOUGH_RECORDS, ENOUGH_OF_A_DAY = 10.0, 0.1
WIDEST_WINDOW = 72  # Hours. It reaches across a weekend.
MISSING_DAY = 0.05  # Of a typical one.
ABSENT = 0.05  # A reporter is absent once so much of its day is due.
RESTING, WORKING = 0.25, 0.75  # Shares of what was due.
ROLL_DAY, IS_ABSENT, IS_PRESENT, IS_NOT_DUE = range(4)  # The columns of a roll call.
NOT_CALLED = -(2**40)


@step
def has_peers(row: Record, feed: Record) -> bool:
    return feed.typical - row.typical >= FEWEST_PEER_RECORDS


@step
def due_in(row: Record, start: int, end: int) -> float:
    """Nothing is due from a reporter that is known to be silent, or its silence would look like everyone's holiday."""
    total = 0.0
    for day in range(day_of(row, start), day_of(row, end + 23)):
        if not faults_on(row, day) & SILENT:
            total += expected_in(row, max(start, start_of(row, day)), min(end, start_of(row, day + 1)))
    return total


@step
def add_due(row: Record, due: Array, start: int, end: int, sign: float) -> None:
    for day in range(day_of(row, start), day_of(row, end - 1) + 1):
        if is_counted(row, day) and not faults_on(row, day) & SILENT:
            for hour in range(max(start, start_of(row, day)), min(end, start_of(row, day + 1))):
                due[hour % HOURS] += sign * row.expected[(hour + row.offset) % WEEK]


@step
def of_peers(row: Record, feed: Record, due: Array, start: int, end: int) -> tuple[float, float]:
    """What the others sent for these hours, and what was due from them."""
    owed = 0.0
    for hour in range(start, end):
        owed += due[hour % HOURS]
    sent = count_in(feed, start, end) - count_in(row, start, end)
    owed -= due_in(row, start, min(end, row.due))
    return sent, max(owed, 0.0)


@step
def busyness(row: Record, feed: Record, due: Array, start: int, end: int, now: int) -> float:
    """1 if the others were at work in these hours, down to 0 if they were not or nothing shows it.

    Where they are due too little to tell, as in another time zone's night, they must have worked before and after.
    """
    day = day_of(feed, start + (end - start) // 2)
    least = RESTING if day < day_of(feed, now) else MISSING_DAY  # Today's records are still coming.
    if total_on(feed, day) < least * (feed.typical - row.typical) or faults_on(feed, day) & MOST_ABSENT:
        return 0.0
    enough, lowest = max(ENOUGH_RECORDS, ENOUGH_OF_A_DAY * (feed.typical - row.typical)), WORKING
    within = of_peers(row, feed, due, start, end)
    for direction in (-1, 1):
        sent, owed = within
        hour = start - 1 if direction < 0 else end
        while owed < enough and start - WIDEST_WINDOW <= hour < min(now, end + WIDEST_WINDOW):
            more_sent, more_owed = of_peers(row, feed, due, hour, hour + 1)
            sent, owed, hour = sent + more_sent, owed + more_owed, hour + direction
        if owed < FEWEST_PEER_RECORDS:
            return 0.0
        lowest = min(lowest, sent / owed)
    return max(0.0, (lowest - RESTING) / (WORKING - RESTING))


@step
def is_holiday(row: Record, feed: Record, due: Array, day: int) -> bool:
    """Whether, as far as has come, neither this reporter nor the others worked that day."""
    if row.rests[day % DAYS] or total_on(row, day) > RESTING * row.typical:
        return row.rests[day % DAYS] > 0
    if row.holidays[day % DAYS] < 0 or day >= day_of(row, feed.newest) - 1:
        sent, owed = of_peers(row, feed, due, start_of(row, day), start_of(row, day + 1))
        row.holidays[day % DAYS] = sent <= RESTING * owed
    return row.holidays[day % DAYS] > 0 or faults_on(feed, day) & MOST_ABSENT > 0


@step
def note_absences(rows: Array, roll: Array, row: Record, day: int, could_be_holiday: bool) -> None:
    """Mark a day on which most of the others are absent too, so far. One large reporter at work does not hide that."""
    feed, called = rows[FEED], roll[day % DAYS]
    if called[ROLL_DAY] != day:
        called[ROLL_DAY], called[IS_ABSENT], called[IS_PRESENT] = day, 0, 0
        for other in rows[1:]:
            called[_attendance(other, feed, day)] += 1
    own = _attendance(row, feed, day)
    absent, present = called[IS_ABSENT] - (own == IS_ABSENT), called[IS_PRESENT] - (own == IS_PRESENT)
    is_marked = faults_on(feed, day) & MOST_ABSENT > 0
    if is_marked != (could_be_holiday and absent >= max(present, 1)):
        feed.faults[total_slot(feed, day)] ^= MOST_ABSENT


@step
def new_roll() -> Array:
    """A roll call of each day, taken when it is first needed. On a holiday, every reporter asks about all others."""
    return np.full((DAYS, 4), NOT_CALLED)


@step
def count_in_roll(roll: Array, row: Record, feed: Record, sign: int) -> None:
    """Take a reporter out of the roll, or put it back once what is due from it has changed."""
    for called in roll:
        if called[ROLL_DAY] != NOT_CALLED:
            called[_attendance(row, feed, called[ROLL_DAY])] += sign


@step
def _attendance(row: Record, feed: Record, day: int) -> int:
    if not row.typical:
        return IS_NOT_DUE
    start, end = start_of(feed, day), start_of(feed, day + 1)
    if count_in(row, start, end):
        return IS_PRESENT
    owed = due_in(row, start, min(end, row.due))
    return IS_ABSENT if owed >= max(FEWEST_PEER_RECORDS, ABSENT * row.typical) else IS_NOT_DUE

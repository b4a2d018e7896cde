"""A reporter is silent when a gap in its records is too long to be chance, habit or a holiday."""

from oddlot._detectors.compiling import step
from oddlot._detectors.state import Array, Record
from oddlot._monitor.checks.rhythm.counts import (
    DAYS_AHEAD,
    FEED,
    PAST_DAYS,
    SILENT,
    WEEK,
    count_at,
    day_of,
    expected_at,
    expected_in,
    faults_on,
    is_empty,
    start_of,
    sure_at,
    total_on,
    total_slot,
)
from oddlot._monitor.checks.rhythm.events import SILENCE_ENDS, SILENCE_GOES_ON
from oddlot._monitor.checks.rhythm.fitting import burst_size
from oddlot._monitor.checks.rhythm.peers import RESTING, add_due, busyness, is_holiday, note_absences

MISSED_BURSTS = 12.0  # Chance leaves a gap of so many once in 160,000 times.
UNEVEN_BURSTS = 0.5  # Real bursts vary more than the model's, so their size is given this margin.
MISSED_RECORDS, MISSED_OF_A_DAY = 25.0, 0.6  # Either is enough, if it also holds those bursts.
FEWEST_OVERDUE = 4.0  # So that a quiet last hour before a file does not use up that file's grace.
# A gap must be so many times the longest and the second longest of those that were no fault.
OVER_LONGEST, OVER_SECOND_LONGEST = 1.25, 2.0
LONGEST_HOLIDAY = 5.0  # Working days. If most reporters stay away for longer, each is silent.
AT_WORK = 0.5
PACE_RECORDS = 20.0
BY_DAY = 0.5  # A delay, in working days, from which a reporter's gaps are told in days.
TOLD_IN_HOURS = 72
LONGEST_SILENCE = 28  # Days. Then the reporter has left.


@step
def fewest_missed(row: Record) -> float:
    return max(MISSED_BURSTS, min(MISSED_RECORDS, MISSED_OF_A_DAY * row.typical))


@step
def beyond_chance(row: Record, feed: Record) -> float:
    """How many records a gap must miss, given that they come in bursts."""
    size = burst_size(row, feed)
    return MISSED_BURSTS * (size + UNEVEN_BURSTS * (size - 1))


@step
def judge_gap(rows: Array, roll: Array, row: Record, due: Array, start: int, width: int, now: int) -> None:
    """Open a silence if the gap from `start` to `row.judged` is one. It is weighed in periods of `width` hours."""
    feed, end = rows[FEED], row.judged
    while end + width <= now and is_empty(row, end, end + width):
        end += width
    known = min(end, row.due - (row.due - start) % width)
    most = expected_in(row, start, end)
    if most < beyond_chance(row, feed):
        return
    last_day = start_of(row, day_of(row, end - 1))
    is_one_days = expected_in(row, start, last_day) < beyond_chance(row, feed)
    if is_one_days and total_on(row, day_of(row, last_day)) > expected_in(row, last_day, last_day + 24):
        return  # It has sent a whole day's records, at other hours.
    for day in range(day_of(feed, max(start, known - 24 * DAYS_AHEAD)), day_of(feed, known - 1) + 1):
        note_absences(rows, roll, row, day, most < LONGEST_HOLIDAY * row.typical)
    missed, coming = _missed(row, feed, due, start, known, width, now), 0.0
    for hour in range(known, end):
        if sure_at(row, hour) and not is_holiday(row, feed, due, day_of(row, hour)):
            coming += sure_at(row, hour)
    fewest = fewest_missed(row)
    if missed < fewest / 3 or missed + coming < fewest:
        return
    if missed + coming < beyond_chance(row, feed):
        return
    if known > row.judged and _missed(row, feed, due, start, row.judged, width, now) < FEWEST_OVERDUE:
        return
    grain = int(width > 1)
    if row.habitual_gaps[grain] < 0:
        row.habitual_gaps[grain] = _habitual_gap(row, feed, due, start, width, now)
    if missed <= row.habitual_gaps[grain]:
        return
    # It began with the first records that were missed, and not with the night or the holiday before them.
    for hour in range(start, known, width):
        if expected_in(row, hour, hour + width) and busyness(row, feed, due, hour, hour + width, now) >= AT_WORK:
            start = hour
            break
    first_day = start_of(row, day_of(row, start))
    first_day += 0 if is_empty(row, first_day, start) else 24
    while first_day < known and not expected_in(row, first_day, first_day + 24):
        first_day += 24
    has_empty_day = first_day < known and is_empty(row, first_day, first_day + 24)
    row.silent_by_day = width > 1 or (row.delay >= BY_DAY and has_empty_day)
    row.silent, row.silent_opened, row.silent_days = True, max(now, feed.front), 0
    row.silent_from = row.silent_until = first_day if row.silent_by_day else start


@step
def _missed(row: Record, feed: Record, due: Array, start: int, end: int, width: int, now: int) -> float:
    """The records expected in a gap while the others were at work. Its day may have run an hour early or late."""
    early = on_time = late = 0.0
    for hour in range(start, end, width):
        expected = sure_at(row, hour) if width == 1 else expected_in(row, hour, hour + width)
        if expected or (width == 1 and sure_at(row, hour - 1) + sure_at(row, hour + 1)):
            busy = busyness(row, feed, due, hour, hour + width, now)
            on_time += busy * expected
            early += busy * sure_at(row, hour + 1)
            late += busy * sure_at(row, hour - 1)
    return _pace(row, feed, start, width) * (min(early, on_time, late) if width == 1 else on_time)


@step
def _pace(row: Record, feed: Record, hour: int, width: int) -> float:
    """A reporter that had slowed to a trickle before this hour would have sent little more."""
    sent = expected = 1.0
    for past in range(hour - 1, hour - WEEK, -1):
        if expected >= PACE_RECORDS and (hour - 1 - past) % width == 0:
            break
        if total_on(feed, day_of(feed, past)) > RESTING * feed.typical:
            sent, expected = sent + count_at(row, past), expected + expected_at(row, past)
    return min(1.0, 2 * sent / expected)


@step
def _habitual_gap(row: Record, feed: Record, due: Array, before: int, width: int, now: int) -> float:
    """How many records a gap must miss to be unlike the reporter's earlier gaps."""
    longest = second = 0.0
    earliest, end = start_of(row, max(day_of(row, now) - PAST_DAYS + 1, row.began + 1)), before
    for hour in range(before - width, earliest - 1, -width):
        if faults_on(row, day_of(row, hour)) or not is_empty(row, hour, hour + width):
            if expected_in(row, hour + width, end) > second:
                missed = _missed(row, feed, due, hour + width, end, width, now)
                longest, second = max(longest, missed), max(second, min(longest, missed))
            end = hour
    return max(OVER_LONGEST * longest, OVER_SECOND_LONGEST * second)


@step
def follow_silence(row: Record, due: Array, now: int, place: int, events: list) -> None:
    """Extend an open silence to the present, and tell of it if that changes its sentence."""
    start, told = row.silent_from, row.silent_until
    end = max(told, now - 24 * PAST_DAYS)
    if row.silent_by_day:
        hour = end
        while hour + (1 if row.delay >= BY_DAY else 24) <= row.due and is_empty(row, hour, hour + 24):
            if expected_in(row, hour, min(hour + 24, row.due)):
                end = hour + 24
            hour += 24
        end = max(end, start + 24)
    else:
        while end < now and is_empty(row, end, end + 1):
            end += 1
    for day in range(day_of(row, max(told, end - 24 * DAYS_AHEAD)), day_of(row, end - 1) + 1):
        add_due(row, due, start_of(row, day), min(start_of(row, day + 1), row.due), -1.0)
        row.faults[total_slot(row, day)] |= SILENT
    row.silent_until = end
    unit = 1 if end - start < TOLD_IN_HOURS else 24
    if told == start or (end - start) // unit != (told - start) // unit:
        usual = expected_in(row, max(start, end - 24 * PAST_DAYS), end)
        reporter = row.reporter
        events.append((place, SILENCE_GOES_ON, reporter, start, end, end - start, row.silent_by_day, 0.0, usual, 0.0))


@step
def is_ended_by(row: Record, hour: int, now: int) -> bool:
    """Whether a record of this hour ends the silence. A missed day stays in sight for the day that it was noticed."""
    return not row.silent_by_day or row.silent_from <= hour < row.silent_until or now // 24 > row.silent_opened // 24


@step
def end_silence(row: Record, place: int, events: list) -> None:
    row.silent, row.gap_sure = False, 0
    row.gap_from = row.empty_days_from = max(row.silent_until, row.judged)
    events.append((place, SILENCE_ENDS, row.reporter, 0, 0, 0, False, 0.0, 0.0, 0.0))

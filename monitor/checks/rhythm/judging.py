"""Counts records, and judges each reporter's hours as the clock leaves them far enough behind."""

import numpy as np

from oddlot._detectors.arrays import Mask, Places, Times
from oddlot._detectors.compiling import compiled, step
from oddlot._detectors.state import Array, Record
from oddlot._monitor.checks.rhythm.counts import (
    BACKFILLED,
    DAYS,
    DAYS_AHEAD,
    FEED,
    HOURS,
    PAST_DAYS,
    Days,
    day_of,
    day_slot,
    expected_in,
    faults_on,
    is_empty,
    start_of,
    sure_at,
    total_on,
    total_slot,
)
from oddlot._monitor.checks.rhythm.fitting import fit_delay, fit_week, walk_back
from oddlot._monitor.checks.rhythm.peers import MISSING_DAY, add_due, count_in_roll, has_peers, new_roll
from oddlot._monitor.checks.rhythm.silence import (
    BY_DAY,
    FEWEST_OVERDUE,
    LONGEST_SILENCE,
    end_silence,
    fewest_missed,
    follow_silence,
    is_ended_by,
    judge_gap,
)
from oddlot._monitor.checks.rhythm.volume import SHORT, WORKING_DAY, end_change, judge_span
from oddlot._monitor.clock import HOUR, UNSET

GRACE, MOST_GRACE = 0.5, 0.5  # A delivery may take half as long again as usual, and at most half a working day more.
LONGEST_STEP = 24 * (DAYS_AHEAD - 1)  # Hours. What the clock skips in a longer one is not judged.
MOST_STRAYS = 65_535
FEWEST_LATE = 10.0
BACKFILL = 2.0  # A missing day has had so many times more records since than on the day.
TURNS_MEMORY = 0.7

PROGRESS = np.dtype(
    [
        ("hour", "i8"),  # The clock's.
        ("fitted", "?"),
        ("last_reporter", "i8"),
        ("blind_from", "i8"),  # Days whose records came too far ahead of the clock to be counted.
        ("blind_until", "i8"),
    ],
    align=True,
)


@compiled
def take_records(
    rows: Array,
    due: Array,
    progresses: Array,
    days: Days,
    times: Times,
    numbers: Places,
    skipped: Mask,
    now: Times,
    reached: Times,
) -> list[tuple[int, int, int, int, int, int, bool, float, float, float]]:
    """Returns the fields of each `RhythmEvent`. `numbers` gives each record's row."""
    events = [(0, 0, 0, 0, 0, 0, False, 0.0, 0.0, 0.0) for _ in range(0)]
    feed, progress = rows[FEED], progresses[0]
    for i in range(len(times)):
        if skipped[i]:
            continue
        hour, present = times[i] // HOUR, now[i] // HOUR
        if present != progress.hour or not progress.fitted:
            _move_clock(rows, due, progress, days, present, i, events)
        row = rows[numbers[i]]
        if row.uncounted:
            row.uncounted, row = row.uncounted - 1, feed
        if hour // 24 > present // 24 + DAYS_AHEAD and times[i] <= reached[i] + HOUR:  # Its partition runs far ahead.
            if progress.blind_until <= present // 24:
                progress.blind_from = hour // 24 - 1
            progress.blind_until = max(progress.blind_until, hour // 24 + 1)
        _count(feed, days, hour, present)
        if 0 < present // 24 - hour // 24 < PAST_DAYS and _turns_out_backfilled(feed, hour // 24):
            progress.fitted = False  # So that it rests.
        if row.reporter >= 0:
            _count(row, days, hour, present)
            row.turns_today += row.reporter != progress.last_reporter
            if row.silent and is_ended_by(row, hour, present):
                end_silence(row, i, events)
        progress.last_reporter = row.reporter
    return events


@step
def _count(row: Record, days: Days, hour: int, now: int) -> None:
    if not row.counting:
        row.counting, row.offset = True, days.offsets[row.calendar, now // 24 - days.first]
        row.began, row.newest = day_of(row, now), now - 24 * PAST_DAYS
        _restart(row, now)
    is_near = -PAST_DAYS < hour // 24 - now // 24 <= DAYS_AHEAD
    if is_near:
        slot = day_slot(row, hour)
        row.counts[hour % HOURS] += 1
        row.totals[total_slot(row, day_of(row, hour))] += 1
        row.newest = max(row.newest, min(hour, now))
        row.on_the_day[slot] += hour // 24 >= now // 24
        if hour < now:
            # Amendments to old trades are no delay: only news is, or most of a day's records.
            row.late[slot] += now > row.waited_until[slot]
            is_most = row.late[slot] >= max(FEWEST_LATE, total_on(row, day_of(row, hour)) / 2)
            is_wait = hour > row.front or ((is_most or now == row.waited_until[slot]) and now - hour <= LONGEST_STEP)
            if is_wait and now - hour > row.waited_until[slot] - row.waited_from[slot]:
                row.waited_from[slot], row.waited_until[slot], row.late[slot] = hour, now, 0
    if not is_near or hour < row.judged:  # It still shows that the reporter is sending.
        day_slot(row, now)
        row.strays[now % HOURS] += row.strays[now % HOURS] < MOST_STRAYS
        if is_near and hour >= row.gap_from:
            row.gap_from, row.gap_sure = hour + 1, 0
        if is_near and hour >= row.empty_days_from:
            row.empty_days_from = hour + 1


@step
def _turns_out_backfilled(feed: Record, day: int) -> bool:
    """A day that the feed missed gets only what later deliveries mention of it, which shows nobody at work.

    It marks the day itself: Numba drops a write to a record's array in a function that has a comprehension.
    """
    on_the_day = feed.on_the_day[day % DAYS]
    if faults_on(feed, day) & BACKFILLED or total_on(feed, day) < BACKFILL * on_the_day + FEWEST_LATE:
        return False
    busiest = 0.0
    for slot in range(DAYS):
        busiest = max(busiest, feed.on_the_day[slot])
    if on_the_day < MISSING_DAY * (min(busiest, feed.typical) if feed.typical else busiest):
        feed.faults[total_slot(feed, day)] |= BACKFILLED
    return faults_on(feed, day) & BACKFILLED > 0


@step
def _restart(row: Record, now: int) -> None:
    row.due = row.judged = row.gap_from = row.empty_days_from = now
    row.newest, row.front, row.gap_sure = min(row.newest, now), min(row.newest, now - 1), 0


@step
def _move_clock(rows: Array, due: Array, progress: Record, days: Days, present: int, place: int, events: list) -> None:
    before, progress.hour = progress.hour, present
    is_leap = before == UNSET or not 0 <= present - before <= LONGEST_STEP
    if is_leap:
        if before != UNSET and present > before:
            progress.blind_from = progress.blind_until = present // 24
        for row in rows:
            if row.counting:
                if row.silent and row.silent_from >= present:
                    end_silence(row, place, events)
                if row.change:
                    end_change(row, place, events)
                row.silent_until, row.change_until = min(row.silent_until, present), min(row.change_until, present)
                row.began = min(row.began, day_of(row, present))
                _restart(row, present)
    elif progress.fitted:
        # The hours that it skips may have yet to come, as in a file in no order, or the jump may be a mistake.
        feed = rows[FEED]
        feed.front = present
        midnight = start_of(feed, min(day_of(feed, present), day_of(feed, before) + 1))
        _judge(rows, due, days, max(before + 1, midnight), place, events)
    if is_leap or not progress.fitted or day_of(rows[FEED], present) != day_of(rows[FEED], before):
        _fit(rows, due, progress, days, place, events)
        progress.fitted = True


@step
def _fit(rows: Array, due: Array, progress: Record, days: Days, place: int, events: list) -> None:
    now, feed = progress.hour, rows[FEED]
    due[:] = 0
    for row in rows:
        if not row.counting:
            continue
        row.offset, row.clumping = days.offsets[row.calendar, now // 24 - days.first], 0
        row.habitual_gaps[0] = row.habitual_gaps[1] = -1
        today = day_of(row, now)
        for day in range(today - PAST_DAYS, today + DAYS_AHEAD + 1):
            is_blind = progress.blind_from <= day <= progress.blind_until or faults_on(feed, day) & BACKFILLED > 0
            row.holidays[day % DAYS] = -1
            row.rests[day % DAYS] = is_blind or days.resting[row.calendar, day - days.first]
        if row.turns_today:
            row.turns = row.turns_today + (TURNS_MEMORY * (row.turns - row.turns_today) if row.turns else 0.0)
            row.turns_today = 0
        # A clock that leaps ahead by mistake does not end it.
        if row.silent and now - row.silent_opened >= 24 * LONGEST_SILENCE and row.silent_days >= LONGEST_SILENCE // 7:
            end_silence(row, place, events)
            row.began = today
        row.silent_days += row.silent
        if not row.silent:
            fit_week(row, today, days.offsets[row.calendar], days.first)
        if row.reporter >= 0 and row.typical:
            add_due(row, due, start_of(row, today - PAST_DAYS + 1), row.due, 1.0)
    for row in rows[1:]:
        if not row.typical:
            row.delay = 0
        elif not row.silent:
            fit_delay(row, feed, due, now // 24)


@step
def _judge(rows: Array, due: Array, days: Days, now: int, place: int, events: list) -> None:
    feed, earliest, reporters = rows[FEED], now - 24 * (PAST_DAYS - 2), 0
    for row in rows[1:]:
        if row.counting:
            row.front, reporters = min(row.newest, now - 1), reporters + 1
            row.judged = max(row.judged, earliest)
            start = max(row.due, earliest)
            sent = max(start, row.front)  # What it has already sent counts as due too.
            row.due = max(sent, walk_back(row, feed, due, _now_for(row, feed, now), sent, np.float64(row.delay))[0])
            add_due(row, due, start, row.due, 1.0)
    roll = new_roll()
    feed_until = now  # The whole feed waits for its larger reporters.
    for number in range(len(rows) - 1, -1, -1):
        row = rows[number]
        if not row.counting:
            continue
        until = feed_until
        if number != FEED:
            grace = row.delay + min(GRACE * row.delay, MOST_GRACE)
            until = min(walk_back(row, feed, due, _now_for(row, feed, now), row.judged, grace)[0], row.due)
            if row.typical * reporters >= feed.typical / 2 and not row.silent:
                feed_until = min(feed_until, until)
        if row.typical and (number == FEED or (row.named and has_peers(row, feed))):
            _judge_hours(rows, roll, row, due, days, until, _now_for(row, feed, now), place, events)
        elif until > row.judged:
            row.judged = row.gap_from = row.empty_days_from = until
            if row.change:
                end_change(row, place, events)
        if row.silent and now // 24 > row.silent_opened // 24 and row.newest >= row.silent_until:
            end_silence(row, place, events)


@step
def _now_for(row: Record, feed: Record, now: int) -> int:
    """A file's delay already allows for hours that the clock skips within a day."""
    return feed.front if row.delay >= BY_DAY and day_of(feed, feed.front) == day_of(feed, now - 1) else now


@step
def _judge_hours(
    rows: Array, roll: Array, row: Record, due: Array, days: Days, until: int, now: int, place: int, events: list
) -> None:
    while row.judged < until:
        row.judged += 1
        end = row.judged
        ends_day, is_heard = (end + row.offset) % 24 == 0, not is_empty(row, end - 1, end)
        if is_heard:
            row.gap_from = row.empty_days_from = end
            row.gap_sure = 0
        elif end > row.gap_from:
            row.gap_sure += sure_at(row, end - 1)
        for width in (1, 24):
            if row.reporter >= 0 and not row.silent and not is_heard:
                start = _gap_to_judge(row, width, until)
                if start < end:
                    judge_gap(rows, roll, row, due, max(start, end - 24 * (PAST_DAYS - 2)), width, now)
        if row.silent and (ends_day or end == until):
            count_in_roll(roll, row, rows[FEED], -1)
            follow_silence(row, due, now, place, events)
            count_in_roll(roll, row, rows[FEED], 1)
        for span in (SHORT, 24):
            if not row.silent and (ends_day if span == 24 else is_heard and not row.dated):
                judge_span(rows, row, due, days, end - span, end, place, events)


@step
def _gap_to_judge(row: Record, width: int, until: int) -> int:
    """The start of the empty hours or whole days before `judged`, if they could be a silence. Otherwise `judged`."""
    end = row.judged
    if width == 1:
        is_last = end == until or not is_empty(row, end, end + 1)
        could_be = row.gap_sure >= (FEWEST_OVERDUE if row.delay else fewest_missed(row))
        return row.gap_from if is_last and could_be and not row.dated else end
    start = start_of(row, day_of(row, row.empty_days_from + 23))
    if (end + row.offset) % 24 or expected_in(row, max(start, end - 24 * PAST_DAYS), end) < WORKING_DAY * row.typical:
        return end
    return start

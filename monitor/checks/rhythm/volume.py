"""Surges and drops, of one reporter or of the whole feed."""

import numpy as np

from oddlot._detectors.compiling import step
from oddlot._detectors.state import Array, Record
from oddlot._monitor.checks.rhythm.counts import (
    DROP,
    FEED,
    HOURS,
    MONTHS,
    SAME_WEEKDAY,
    SILENT,
    SURGE,
    WEEKS,
    Days,
    count_at,
    count_in,
    day_of,
    expected_in,
    faults_on,
    is_counted,
    start_of,
    strays_at,
    total_on,
    total_slot,
)
from oddlot._monitor.checks.rhythm.events import CHANGE_ENDS, DROP_GOES_ON, SURGE_GOES_ON
from oddlot._monitor.checks.rhythm.fitting import clumping
from oddlot._monitor.checks.rhythm.peers import FEWEST_PEER_RECORDS, due_in, has_peers, of_peers
from oddlot._monitor.checks.rhythm.silence import beyond_chance

SHORT = 3  # Hours. Surges are judged over so many, and over a day.
SURGE_RATIO, DROP_RATIO = 1.8, 0.25
STILL_HIGH, STILL_LOW = 1.5, 0.5  # An open incident goes on beyond these ratios.
SURGE_DEVIATIONS, SURGE_BURSTS = 4.0, 12.0  # The margin for chance.
SURGE_OF_A_DAY = 0.5  # A smaller excess does not matter, however sudden.
MORE_THAN_A_DAY = 1.25  # With less so far, the day's work may just have come early.
BEYOND_BUSIEST = 3.0  # A surge exceeds its second busiest day by so many times what that exceeded an average one by.
FEWEST_TO_EXCUSE = 8  # Days. With fewer, the busiest counts.
FEWEST_BEFORE = 200.0  # Exports often begin with a few stray old records, which make no rhythm.
MONTHLY_SLIP = 2  # Days by which a weekend moves a monthly run.
WORKING_DAY = 0.4  # Of a typical one.
LONGEST_DROP_SPAN = 14  # Days. A thin reporter needs several to show a drop.
STILL_HOUR = 10.0  # With so many due and none sent, the whole feed had stopped. The live monitor reports that.
CALM_DAYS, CALM_DAYS_OF_FEED_DROP = 1, 5  # Holidays come in runs.
SMOOTHING = 5.0  # Records added to both sides of a ratio.


@step
def judge_span(rows: Array, row: Record, due: Array, days: Days, start: int, end: int, place: int, out: list) -> None:
    """Judge the last few hours, or a day that has just ended."""
    feed, day, is_day = rows[FEED], day_of(row, end - 1), end - start > SHORT
    if not is_counted(row, day) or not row.known[day % 7] or faults_on(row, day) & SILENT:
        return
    # Only what comes after the hours that are already in its incident.
    fresh = max(start, row.change_until) if row.change else start
    count, usual = count_in(row, fresh, end), _usual(row, due, fresh, end)
    change = 0
    if row.change == SURGE and (is_day or fresh > start):
        change = SURGE if count > STILL_HIGH * usual + SURGE_DEVIATIONS * np.sqrt(usual) + SMOOTHING else 0
    elif count > SURGE_RATIO * usual and count - usual >= SURGE_OF_A_DAY * row.typical:
        change = SURGE if _is_surge(row, feed, due, days, start, end) else 0
    if is_day and not change and usual >= WORKING_DAY * row.typical:
        first = _drop_began(row, feed, due, day)
        if first <= day:
            change, fresh = DROP, max(start_of(row, first), row.change_until)
        elif row.change and not faults_on(row, day) and count > STILL_LOW * usual:
            row.calm_days += 1
    if change and row.reporter < 0 and _is_one_reporters(rows, due, fresh, end, change):
        change, row.calm_days = 0, row.calm_days + is_day
    calm_enough = CALM_DAYS_OF_FEED_DROP if row.reporter < 0 and row.change == DROP else CALM_DAYS
    if row.change and (change != row.change if change else row.calm_days >= calm_enough):
        end_change(row, place, out)
    if change:
        _extend(row, due, change, fresh, end, place, out)


@step
def end_change(row: Record, place: int, events: list) -> None:
    row.change = 0
    events.append((place, CHANGE_ENDS, row.reporter, 0, 0, 0, False, 0.0, 0.0, 0.0))


@step
def _extend(row: Record, due: Array, change: int, start: int, end: int, place: int, events: list) -> None:
    if not row.change:
        while end - start <= SHORT and count_at(row, start) <= STILL_HIGH * _usual(row, due, start, start + 1):
            start += 1  # The surge began within the span.
        row.change, row.change_from, row.change_hours, row.change_count, row.change_usual = change, start, 0, 0, 0
    count = count_in(row, start, end)
    row.change_until, row.calm_days = end, 0
    row.change_hours += end - start
    row.change_count += count
    row.change_usual += _usual(row, due, start, end)
    for day in range(day_of(row, start), day_of(row, end - 1) + 1):
        row.faults[total_slot(row, day)] |= change
    first, hours = row.change_from, row.change_hours
    what, by_day = SURGE_GOES_ON if change == SURGE else DROP_GOES_ON, hours % 24 == (first + row.offset) % 24 == 0
    events.append((place, what, row.reporter, first, end, hours, by_day, row.change_count, row.change_usual, count))


@step
def _usual(row: Record, due: Array, start: int, end: int) -> float:
    """Of the whole feed, no more is expected than of the reporters that are neither silent nor at rest."""
    expected, owed = expected_in(row, start, end), 0.0
    if row.reporter >= 0:
        return expected
    for hour in range(start, end):
        owed += due[hour % HOURS]
    return expected if owed > STILL_LOW * expected else owed


@step
def _is_surge(row: Record, feed: Record, due: Array, days: Days, start: int, end: int) -> bool:
    """Whether the count is unlike these hours on any recent day, and unlike this weekday and this day of the month."""
    count, usual, day = count_in(row, start, end), _usual(row, due, start, end), day_of(row, end - 1)
    if count <= SURGE_RATIO * usual + SURGE_BURSTS:
        return False
    midnight, slip = start_of(row, day), 1 if end - start <= SHORT else 0
    if count_in(row, midnight, end) <= MORE_THAN_A_DAY * expected_in(row, midnight, midnight + 24):
        return False
    busiest = second = total = before = weekly = second_weekly = clean_weekly = 0.0
    worked = weeks = 0
    for back in range(1, 7 * WEEKS + 1):
        if is_counted(row, day - back):
            then = 0.0
            for shift in range(-24 * back - slip, -24 * back + slip + 1):
                then = max(then, count_in(row, start + shift, end + shift))
            is_clean, before = not faults_on(row, day - back) & SURGE, before + total_on(row, day - back)
            if back % 7 == 0:
                weekly, second_weekly, weeks = max(weekly, then), max(second_weekly, min(weekly, then)), weeks + 1
                clean_weekly = max(clean_weekly, then if is_clean else 0.0)
            if is_clean and total_on(row, day - back) > WORKING_DAY * row.typical:
                busiest, second = max(busiest, then), max(second, min(busiest, then))
                total, worked = total + then, worked + 1
    if not weeks or (row.reporter < 0 and before < FEWEST_BEFORE):
        return False
    high, mean = second if worked >= FEWEST_TO_EXCUSE else busiest, total / max(worked, 1)
    usual = max(usual, mean, second_weekly, clean_weekly if weeks < 3 else 0.0)
    limit = max(
        SURGE_RATIO * (usual + _monthly_excess(row, days, day)) + SURGE_DEVIATIONS * np.sqrt(usual),
        high + BEYOND_BUSIEST * (high - mean),
    )
    limit += SURGE_BURSTS * clumping(row, feed)
    if row.reporter >= 0:  # What the others did too is not this reporter's doing.
        sent, owed = of_peers(row, feed, due, start, end)
        limit *= max(1.0, (sent + SMOOTHING) / (owed + SMOOTHING)) if owed >= FEWEST_PEER_RECORDS else 1.0
    return count > limit


@step
def _monthly_excess(row: Record, days: Days, day: int) -> float:
    """How many more records than usual this day of the month has had, in at least two of the last months."""
    most = second = 0.0
    for month in range(MONTHS):
        peak = 0.0
        for way in range(3):
            like, slip = days.monthly[day - days.first, month, way], 0 if way == SAME_WEEKDAY else MONTHLY_SLIP
            for near in range(like - slip, like + slip + 1):
                peak = max(peak, total_on(row, near))
        most, second = max(most, peak), max(second, min(most, peak))
    return second - row.typical if second > STILL_HIGH * row.typical else 0.0


@step
def _drop_began(row: Record, feed: Record, due: Array, last: int) -> int:
    """The first of the low days up to `last`, if together they are a drop. Otherwise a later day."""
    count = usual = 0.0
    for day in range(last, last - LONGEST_DROP_SPAN, -1):
        start, end = start_of(row, day), start_of(row, day + 1)
        sent, expected = count_in(row, start, end), _usual(row, due, start, end)
        if expected < WORKING_DAY * row.typical:
            continue
        if row.reporter >= 0:
            peers_sent, owed = of_peers(row, feed, due, start, end)
            has_stopped = expected_in(row, max(start, row.newest + 1), end) > STILL_LOW * expected
            if owed < FEWEST_PEER_RECORDS or peers_sent < STILL_LOW * owed or has_stopped:
                break  # It is the whole feed's drop, or a silence.
            expected *= min(1.0, peers_sent / owed)
        for hour in range(start, end):
            sent += strays_at(row, hour)
            if due[hour % HOURS] >= STILL_HOUR and not count_at(feed, hour):
                expected -= _usual(row, due, hour, hour + 1)
        if not sent + count or sent >= STILL_LOW * expected or faults_on(row, day) & SILENT:
            break
        count, usual = count + sent, usual + expected
        deviance = usual - count - count * np.log(usual / count)
        if row.change == DROP or (count < DROP_RATIO * usual and deviance >= beyond_chance(row, feed)):
            return day
    return last + 1


@step
def _is_one_reporters(rows: Array, due: Array, start: int, end: int, change: int) -> bool:
    """Whether the feed was ordinary but for the reporter that changed most."""
    feed, sign, largest, culprit = rows[FEED], 1 if change == SURGE else -1, 0.0, FEED
    for number in range(1, len(rows)):
        row, excess = rows[number], 0.0
        if row.counting and row.named:
            excess = sign * (count_in(row, start, end) - due_in(row, start, end))
        if excess > largest:
            largest, culprit = excess, number
    if culprit == FEED or not has_peers(rows[culprit], feed):
        return False
    sent, owed = of_peers(rows[culprit], feed, due, start, end)
    ratio = (sent + SMOOTHING) / (owed + SMOOTHING)
    return ratio < SURGE_RATIO if change == SURGE else ratio > STILL_LOW

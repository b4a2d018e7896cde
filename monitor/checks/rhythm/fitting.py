"""Fits a reporter's usual week, its delay and its clumping to its recent counts."""

import numpy as np

from oddlot._detectors.compiling import step
from oddlot._detectors.state import Array, Record
from oddlot._monitor.checks.rhythm.counts import (
    DAYS,
    PAST_DAYS,
    SILENT,
    WEEK,
    WEEKS,
    count_at,
    day_of,
    faults_on,
    is_counted,
    total_on,
)
from oddlot._monitor.checks.rhythm.peers import has_peers, is_holiday

THURSDAY = 3
SLIGHT_DAY = 0.1  # Of the busiest weekday. One with less is no working day.
ONE_TIME_A_DAY = 1.3  # Hours with records on an average day, at most,
FEWEST_DATED = 3.0  # though a day has at least so many records.
FILE_TURNS = 2.5  # A reporter whose day comes in so few runs sends files.
DAYS_PER_EXCUSE, MOST_EXCUSED = 10, 2  # The latest delivery in every ten sets no delay.
LIKE_DAYS = 0.3  # Two days are alike if each has so much of what the others sent on both.
DOUBT = 6.0  # Clumping that is judged from so few pairs of days is doubled.


@step
def weekday(day: int) -> int:
    """Monday is 0."""
    return (day + THURSDAY) % 7


@step
def fit_week(row: Record, today: int, offsets: Array, first_offset: int) -> None:
    """Expect the lower median of the same weekday in the last weeks. `offsets` is by day from `first_offset`."""
    days, scratch, medians = np.empty(WEEKS, np.int64), np.empty(WEEKS), np.zeros(7)
    counts, totals = np.empty((24, WEEKS)), np.empty(WEEKS)
    row.dated = _is_dated(row, today)
    for day in range(today, today + 7):
        found, first, worked = _like_days(row, day, today, days), day % 7 * 24, 0
        for k in range(found):
            totals[k] = total_on(row, days[k])
            worked += totals[k] > 0
        median = medians[day % 7] = _lower_median(totals, found, scratch)
        row.known[day % 7] = found > 0
        for hour in range(24):
            row.expected[first + hour] = row.sure[first + hour] = 0
        if not median:
            continue
        for k in range(found):
            start, weight = 24 * days[k] - offsets[days[k] - first_offset], median / max(totals[k], 1.0) / worked
            for hour in range(24):
                counts[hour, k] = count_at(row, start + hour)
                row.expected[first + hour] += weight * counts[hour, k]
        for hour in range(24):
            # A thin reporter's hours have a median of 0, so each is allowed one record more.
            expected = row.sure[first + hour] = row.expected[first + hour]
            if expected > 1:
                row.sure[first + hour] = min(expected, _lower_median(counts[hour], found, scratch) + 1)
    busiest, total, working = 0.0, 0.0, 0
    for median in medians:
        busiest = max(busiest, median)
    for median in medians:
        if median > SLIGHT_DAY * busiest:
            total, working = total + median, working + 1
    row.typical = total / max(working, 1)
    for day in range(7):
        share = 1 / max(medians[day], row.typical, 1.0)
        for hour in range(24 * day, 24 * day + 24):
            row.day_shares[hour] = share * row.expected[hour]


@step
def _like_days(row: Record, day: int, today: int, days: Array) -> int:
    """Fill `days`. With no earlier week, Monday to Thursday stand in for each other: nearly everyone works on them."""
    found = 0
    for past in range(day - 7, day - 7 * WEEKS - 1, -7):
        if _teaches(row, past):
            days[found], found = past, found + 1
    if found or weekday(day) > THURSDAY:
        return found
    for past in range(today - 6, today):
        if weekday(past) <= THURSDAY and _teaches(row, past):
            days[found], found = past, found + 1
    return found if found >= 2 else 0


@step
def _teaches(row: Record, day: int) -> bool:
    """A silence is not learned, nor a gap that may yet prove to be one. A weekly day off is, once no other is left."""
    has_come = total_on(row, day) > 0 or day < min(day_of(row, row.judged), day_of(row, row.newest))
    return has_come and is_counted(row, day) and not faults_on(row, day) & SILENT


@step
def _lower_median(values: Array, length: int, scratch: Array) -> float:
    for i in range(length):
        place = i
        while place and scratch[place - 1] > values[i]:
            scratch[place], place = scratch[place - 1], place - 1
        scratch[place] = values[i]
    return scratch[(length - 1) // 2] if length else 0.0


@step
def _is_dated(row: Record, today: int) -> bool:
    days = hours = records = 0.0
    for day in range(today - 7, today):
        if total_on(row, day) > 0:
            days, records = days + 1, records + total_on(row, day)
            for hour in range(24 * day - row.offset, 24 * day + 24 - row.offset):
                hours += count_at(row, hour) > 0
    return days > 0 and hours <= ONE_TIME_A_DAY * days and records >= FEWEST_DATED * days


@step
def fit_delay(row: Record, feed: Record, due: Array, today: int) -> None:
    longest, days = np.zeros(MOST_EXCUSED + 1), 0
    for day in range(max(today - PAST_DAYS + 1, row.began), today + 1):
        slot = day % DAYS
        if row.days[slot] == day and not row.rests[slot]:
            days += 1
            wait = walk_back(row, feed, due, row.waited_until[slot] + 1, row.waited_from[slot] + 1, np.inf)[1]
            for rank in range(len(longest)):
                longest[rank], wait = max(longest[rank], wait), min(longest[rank], wait)
    row.delay = longest[min(days // DAYS_PER_EXCUSE, MOST_EXCUSED)]
    # The file that always comes first moves the clock itself and shows no delay, but one day it will come second.
    if sends_files(row, feed) and not row.dated:
        largest = 0.0
        for hour in range(WEEK):
            largest = max(largest, row.day_shares[hour])
        row.delay = max(row.delay, 1 - largest)


@step
def sends_files(row: Record, feed: Record) -> bool:
    return row.turns <= FILE_TURNS and has_peers(row, feed)


@step
def walk_back(row: Record, feed: Record, due: Array, hour: int, limit: int, days: float) -> tuple[int, float]:
    """Go back from an hour by some of the reporter's working days, or to `limit`. Returns the hour and the days."""
    gone, day, works = 0.0, day_of(row, hour) + 1, False
    while gone < days and hour > limit:
        hour -= 1
        share = row.day_shares[(hour + row.offset) % WEEK]
        if share > 0:
            if day != day_of(row, hour):
                day = day_of(row, hour)
                works = not is_holiday(row, feed, due, day)
            gone += share if works else 0.0
    return hour, gone


@step
def clumping(row: Record, feed: Record) -> float:
    """The variance of its daily counts over their mean: 1 if records come one by one, more if they come in bursts.

    It compares pairs of like days. It leaves out the others' holidays and surges, and its own two largest differences.
    """
    if row.clumping:
        return np.float64(row.clumping)
    today, total, pairs, largest, second = day_of(row, row.judged), 0.0, 0, 0.0, 0.0
    for day in range(today - PAST_DAYS + 8, today):
        other = day - 7 if day - 7 >= row.began or not 0 < weekday(day) <= THURSDAY else day - 1
        first, both = total_on(row, day), total_on(row, day) + total_on(row, other)
        usable = is_counted(row, day) and is_counted(row, other) and not faults_on(row, day) | faults_on(row, other)
        if usable and both > row.typical / 2:
            peers = max(total_on(feed, day) - first, 0.0) + 1
            share = peers / (peers + max(total_on(feed, other) - total_on(row, other), 0.0) + 1)
            if LIKE_DAYS < share < 1 - LIKE_DAYS:
                share = (share + 0.5) / 2  # It follows the others, in part.
                miss = (first - both * share) ** 2 / (both * share * (1 - share))
                total, pairs = total + miss, pairs + 1
                largest, second = max(largest, miss), max(second, min(largest, miss))
    if pairs > DAYS_PER_EXCUSE:
        total, pairs = total - largest - second, pairs - 2
    row.clumping = max(total / max(pairs, 1) * (1 + DOUBT / max(pairs, 1)), 1.01)
    return np.float64(row.clumping)


@step
def burst_size(row: Record, feed: Record) -> float:
    """How many records come at once, if its counts are negative binomial. Only bursts are independent evidence."""
    variance = clumping(row, feed)
    return (variance - 1) / np.log(variance)

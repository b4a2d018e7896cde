"""Silence and volume, against each reporter's own rhythm through the week.

Records are counted by the hour twice: by the clock when they arrive, and by their own time. The lesser count is
of prompt records. Only prompt records can make a surge or an expectation, while any arrival prevents a silence or a
drop. So backfills and late uploads raise nothing.
"""

from typing import NamedTuple

import numpy as np

from oddlot._detectors.compiling import compiled, step
from oddlot._detectors.state import Array, Record, Stateful, grown
from oddlot._monitor.checks.rhythm.calendars import Days, tabulate
from oddlot._monitor.clock import HOUR, UNSET, Ticks
from oddlot._monitor.settings import FeedSettings

WEEKS = 4
KEPT = WEEKS * 168 + 24  # Hours of counts.
RECENT = 16  # Hours of expectations: the longest span, and one either side.
LONGEST_PAUSE = 5 * 24  # A longer one is a hole in the data, and no part of any rhythm.
SHORT, LONG = 3, 12  # Spans over which volume is judged.
FEED = 0  # The row of all reporters together.
TO_ENROL = 8  # Records before a reporter gets a row, so that a flood of new names takes little memory.
ARRIVED, DATED = 0, 1
LOW, HIGH = 0, 1

SILENT_AFTER = 25.0  # Records missed.
FEWEST_FOR_DROP = 100.0
# A file often begins with a few stray records from earlier days. They do not make a rhythm.
MOST_STRAYS, STRAYS_AN_HOUR, FEWEST_WEEKLY = 1_000, 2, 50.0
SILENCE, RETURN, SURGE, DROP, GOES_ON, CALM = range(6)

PULSE = np.dtype(
    [
        ("taken", "?"),
        ("known", "?"),  # Its counting has begun.
        ("uncounted", "i2"),  # Records to go before that.
        ("silent", "?"),
        ("calmed", "?"),
        ("unsettled", "i2"),  # Ordinary hours to go before its volume is called calm again.
        ("reporter", "i4"),
        ("calendar", "i4"),
        ("heard", "i8"),  # The hour of its last record.
        ("blind_until", "i8"),  # In the feed's row: hours up to here are neither judged nor learned.
        ("records", "i8"),  # In the feed's row, like the next.
        ("began", "i8"),
        ("gap_ended", "i8"),
        ("unsettled_since", "i8"),
        ("missed_early", "f4"),  # Records missed in this gap, if its day ran an hour early, on time or an hour late.
        ("missed", "f4"),
        ("missed_late", "f4"),
        ("weekly", "f4"),  # Records expected over about the last week.
        ("noise", "f4"),  # Its usual miss of the expected volume, as a logarithm.
    ],
    align=True,
)


MEMBER = np.dtype([("records", "i8"), ("row", "i4"), ("calendar", "i4")])


class Beat(NamedTuple):
    row: int  # The record at which it was noticed.
    kind: int
    reporter: int  # -1 for the whole feed.
    hours: int
    actual: float
    usual: float


class Rhythm(Stateful):
    growing = ("pulses", "counts", "usual")

    def __init__(self, config: FeedSettings) -> None:
        self._calendar_of = {name: i + 1 for i, name in enumerate(config.reporters)}
        default = config.calendar
        own = [default.model_copy(update=c.model_dump(exclude_unset=True)) for c in config.reporters.values()]
        self._calendars = [default, *own]
        self._days = Days(0, np.zeros((1, 0), np.int64), np.zeros((1, 0), np.bool_))
        self.hour = np.full(1, UNSET, np.int64)
        self.members = np.zeros(0, MEMBER)  # By reporter.
        self.pulses = np.zeros(1, PULSE)  # By row, like the next two.
        self.pulses[["taken", "reporter"]] = True, -1
        self.counts = np.full((1, KEPT, 2), np.nan, np.float32)
        self.usual = np.full((1, RECENT, 2), np.nan, np.float32)

    def meet(self, reporters: Array, names: list[str]) -> None:
        """Make room for reporters, and give each its calendar."""
        members = self.members = grown(self.members, int(reporters.max(initial=-1)) + 1)
        members["calendar"][reporters] = [self._calendar_of.get(name, 0) for name in names]
        enrolled = members[reporters[members["row"][reporters] != FEED]]
        self.pulses["calendar"][enrolled["row"]] = enrolled["calendar"]

    def forget(self, reporters: Array) -> None:
        rows = self.members["row"][reporters]
        rows = rows[rows != FEED]
        self.members[reporters] = self.pulses[rows] = 0
        self.counts[rows] = self.usual[rows] = np.nan

    def update(self, times: Array, reporters: Array, ticks: Ticks) -> list[Beat]:
        started = ticks.now[ticks.now != UNSET]
        rows = self._rows(reporters, counted=(times != UNSET) & (ticks.now != UNSET))
        if not len(started):
            return []
        first = started[0] // HOUR if self.hour[0] == UNSET else self.hour[0]
        days = self._days_around(int(first), int(started[-1] // HOUR))
        beats = _count(self.pulses, self.counts, self.usual, self.hour, days, times, rows, ticks.now, ticks.reached)
        return [Beat(*beat) for beat in beats]

    def expects_records(self, now: int, seconds: float) -> bool:
        """Whether the feed would usually bring records in this span, or is too new to tell."""
        if now == UNSET:
            return True
        end = now + int(min(seconds, 6 * 86_400) * 1e6)
        days, expected = self._days_around(now // HOUR, end // HOUR), 0.0
        for hour in range(now // HOUR, end // HOUR + 1):
            if not _rests(days, 0, hour):
                usual = np.min([_usual(self.counts, FEED, days, 0, near)[LOW] for near in (hour, hour + 1)])
                expected += usual * (min(end, (hour + 1) * HOUR) - max(now, hour * HOUR)) / HOUR
        return not expected < SILENT_AFTER

    def _rows(self, reporters: Array, counted: Array) -> Array:
        """Each record's row, or FEED if its reporter has none yet."""
        members, arriving = self.members, np.bincount(reporters[counted], minlength=len(self.members))
        if len(new := np.flatnonzero((members["row"] == FEED) & (members["records"] + arriving >= TO_ENROL))):
            length = int(self.pulses["taken"].sum()) + len(new)
            self.pulses = grown(self.pulses, length)
            self.counts, self.usual = grown(self.counts, length, np.nan), grown(self.usual, length, np.nan)
            rows = members["row"][new] = np.flatnonzero(~self.pulses["taken"])[: len(new)]
            self.pulses["taken"][rows], self.pulses["reporter"][rows] = True, new
            self.pulses["calendar"][rows] = members["calendar"][new]
            self.pulses["uncounted"][rows] = TO_ENROL - 1 - members["records"][new]
        members["records"] += arriving
        return members["row"][reporters]

    def _days_around(self, first_hour: int, last_hour: int) -> Days:
        first, last = (first_hour - KEPT) // 24 - 3, last_hour // 24 + 3
        if first < self._days.first or last >= self._days.first + self._days.offsets.shape[1]:
            self._days = tabulate(self._calendars, first, last + 366)
        return self._days


@compiled
def _count(
    pulses: Array,
    counts: Array,
    usual: Array,
    hour: Array,
    days: Days,
    times: Array,
    rows: Array,
    now: Array,
    reached: Array,
) -> list[tuple[int, int, int, int, float, float]]:
    beats = [(0, 0, 0, 0, 0.0, 0.0) for _ in range(0)]
    feed = pulses[FEED]
    for i in range(len(times)):
        if times[i] == UNSET or now[i] == UNSET:
            continue
        present, row = now[i] // HOUR, rows[i]
        if hour[0] == UNSET:
            hour[0], feed.known, feed.began, feed.blind_until = present, True, present, present
        feed.records += 1
        only_strays = feed.records <= min(MOST_STRAYS, STRAYS_AN_HOUR * (present - feed.began))
        if present - hour[0] > LONGEST_PAUSE or only_strays:
            hour[0], feed.blind_until = max(hour[0], present - KEPT), max(feed.blind_until, present)
        while hour[0] < present:
            _judge_hour(pulses, counts, usual, days, hour[0], i, beats)
            hour[0] += 1
            _begin_hour(pulses, counts, usual, days, hour[0])
        if pulses[row].uncounted:
            pulses[row].uncounted, row = pulses[row].uncounted - 1, FEED
        pulse = pulses[row]
        if pulse.silent:
            beats.append((i, RETURN, pulse.reporter, 0, 0.0, 0.0))
        if pulse.missed >= SILENT_AFTER / 2:
            pulse.gap_ended = present
        pulse.known, pulse.silent, pulse.heard = True, False, reached[i] // HOUR
        pulse.missed_early = pulse.missed = pulse.missed_late = 0
        if reached[i] > now[i] + HOUR:  # Its partition runs ahead, so these hours will seem empty.
            feed.blind_until = max(feed.blind_until, pulse.heard)
            continue
        dated = times[i] // HOUR
        for counted in (np.int64(FEED), np.int64(row)):
            counts[counted, present % KEPT, ARRIVED] += 1
            if present - KEPT < dated <= present:
                counts[counted, dated % KEPT, DATED] += 1
            if row == FEED:
                break
    return beats


@step
def _begin_hour(pulses: Array, counts: Array, usual: Array, days: Days, hour: int) -> None:
    for row in range(len(pulses)):
        pulse = pulses[row]
        if pulse.known:
            unlearned = pulse.silent or hour <= pulses[FEED].blind_until or _rests(days, pulse.calendar, hour)
            counts[row, hour % KEPT, ARRIVED] = counts[row, hour % KEPT, DATED] = np.nan if unlearned else 0.0
            ahead = (hour + 1) % RECENT
            usual[row, ahead, LOW], usual[row, ahead, HIGH] = _usual(counts, row, days, pulse.calendar, hour + 1)
            pulse.weekly += np.fmax(usual[row, ahead, HIGH], 0) - pulse.weekly / 168 + 1e-9


@step
def _rests(days: Days, calendar: int, hour: int) -> bool:
    return days.resting[calendar, (hour + days.offsets[calendar, hour // 24 - days.first]) // 24 - days.first]


@step
def _usual(counts: Array, row: int | np.int64, days: Days, calendar: int, hour: int) -> tuple[float, float]:
    """A low and a high count for this local hour of the week, which one odd week cannot set. NaN if unknown.

    With no earlier week, Monday to Thursday stand in for each other: they are working days nearly everywhere.
    """
    local = hour + days.offsets[calendar, hour // 24 - days.first]
    for days_apart in (7, 1):
        found, least, second_least, most, second_most = 0, np.inf, np.inf, 0.0, 0.0
        for back in range(1, WEEKS + 1 if days_apart == 7 else 7):
            then = local - 24 * days_apart * back
            if days_apart == 1 and max((local // 24 + 3) % 7, (then // 24 + 3) % 7) > 3:
                continue
            slot = (then - days.offsets[calendar, then // 24 - days.first]) % KEPT
            arrived, dated = counts[row, slot, ARRIVED], counts[row, slot, DATED]
            if arrived == arrived:
                found += 1
                prompt = min(arrived, dated)
                least, second_least = min(least, prompt), min(second_least, max(least, prompt))
                most, second_most = max(most, dated), max(second_most, min(most, dated))
        if found >= 3:
            return second_least, second_most
        if found >= (1 if days_apart == 7 else 2):
            return least, most
    return np.nan, np.nan


@step
def _judge_hour(pulses: Array, counts: Array, usual: Array, days: Days, hour: int, at: int, beats: list) -> None:
    if counts[FEED, hour % KEPT, ARRIVED] == 0:  # Nobody is blamed for an hour in which the whole feed was still.
        if usual[FEED, hour % RECENT, LOW] >= SILENT_AFTER:
            for row in range(len(pulses)):
                counts[row, hour % KEPT, ARRIVED] = np.nan
                pulses[row].gap_ended = hour + 1
        return
    blamed = False
    for row in range(len(pulses) - 1, -1, -1):  # The feed comes last, and answers only for what no reporter does.
        pulse, was_unsettled = pulses[row], pulses[row].unsettled
        pulse.unsettled, pulse.calmed = max(was_unsettled - 1, 0), False
        if not pulse.known or np.isnan(counts[row, hour % KEPT, ARRIVED]):
            blamed |= pulse.silent
        elif row != FEED and pulse.heard < hour:
            if _missed(pulse, counts, usual, row, hour) >= SILENT_AFTER:
                pulse.silent = True
                beats.append((at, SILENCE, pulse.reporter, hour - pulse.heard, 0.0, float(pulse.missed)))
                for past in range(max(pulse.heard, hour - KEPT + 1), hour + 1):
                    counts[row, past % KEPT, ARRIVED] = np.nan
            blamed |= pulse.missed >= SILENT_AFTER / 2
        elif row == FEED and blamed:
            pulse.gap_ended = hour
        elif pulses[FEED].weekly >= FEWEST_WEEKLY:
            kind, span, actual, expected = _volume(pulse, counts, usual, row, hour)
            if span and row != FEED and pulses[FEED].unsettled and not was_unsettled:
                pulses[FEED].unsettled = SHORT + 1  # It is part of the whole feed's incident, and keeps that open.
                continue
            if span and was_unsettled:
                beats.append((at, GOES_ON, pulse.reporter, 1, float(counts[row, hour % KEPT, ARRIVED]), 0.0))
            elif span:
                beats.append((at, kind, pulse.reporter, span, actual, expected))
                pulse.unsettled_since = hour - span
            if span:
                blamed, pulse.unsettled = True, SHORT
        pulse.calmed = was_unsettled > 0 and not pulse.unsettled
    for row in range(len(pulses)):  # Only now, or the result would depend on the order of the rows.
        pulse = pulses[row]
        if pulse.calmed:
            beats.append((at, CALM, pulse.reporter, 0, 0.0, 0.0))
            _learn_in_part(counts, row, days, pulse, hour)


@step
def _learn_in_part(counts: Array, row: int, days: Days, pulse: Record, hour: int) -> None:
    """Remember a surge as at most double the usual. So a repeat is noticed, and lasting growth is still learned."""
    for past in range(max(pulse.unsettled_since, hour - 24) + 1, hour + 1):
        for counted in (np.int64(row), np.int64(FEED)):
            limit = 2 * _usual(counts, counted, days, pulse.calendar, past)[HIGH] + 5
            counts[counted, past % KEPT, DATED] = np.fmin(counts[counted, past % KEPT, DATED], limit)


@step
def _missed(pulse: Record, counts: Array, usual: Array, row: int, hour: int) -> float:
    """Add an empty hour to the reporter's gap, and return the fewest records that the gap would have held."""
    peers_usual = usual[FEED, hour % RECENT, LOW] - usual[row, hour % RECENT, LOW]
    busy = min(1.0, 2 * counts[FEED, hour % KEPT, ARRIVED] / peers_usual) if peers_usual > 0 else 1.0
    pulse.missed_early += busy * np.fmax(usual[row, (hour + 1) % RECENT, LOW], 0)
    pulse.missed += busy * np.fmax(usual[row, hour % RECENT, LOW], 0)
    pulse.missed_late += busy * np.fmax(usual[row, (hour - 1) % RECENT, LOW], 0)
    return min(pulse.missed_early, pulse.missed, pulse.missed_late)


@step
def _volume(pulse: Record, counts: Array, usual: Array, row: int, hour: int) -> tuple[int, int, float, float]:
    """The kind, span, count and usual count of a surge or drop that ends with this hour; a span of 0 for none."""
    leeway = max(1.8, np.exp(4 * pulse.noise))
    for span in (SHORT, LONG):
        arrived, prompt, low, high = _totals(counts, usual, row, hour, span)
        surge, drop = prompt > _surge_limit(high, leeway), span == LONG and arrived < low / (2 * leeway)
        if span == LONG and prompt + high > 0:
            miss = np.log((prompt + 20) / (high + 20))
            pulse.noise += (min(abs(miss), pulse.noise + 0.1) - pulse.noise) / 50
        if row != FEED and (surge or drop):  # What the peers did too is not this reporter's doing.
            all_arrived, all_prompt, all_low, all_high = _totals(counts, usual, np.int64(FEED), hour, span)
            surge &= prompt > _surge_limit(
                (high + 1) * (all_prompt - prompt + 20) / (max(all_high - high, 0) + 20), leeway
            )
            drop &= arrived < low * (all_arrived - arrived + 20) / (max(all_low - low, 0) + 20) / (2 * leeway)
        if surge:
            return SURGE, span, prompt, high
        if drop and low >= FEWEST_FOR_DROP and hour - pulse.gap_ended > LONG:
            return DROP, span, arrived, low
    return 0, 0, 0.0, 0.0


@step
def _surge_limit(usual: float, leeway: float) -> float:
    return leeway * usual + 4 * np.sqrt(usual) + 30


@step
def _totals(
    counts: Array, usual: Array, row: int | np.int64, hour: int, span: int
) -> tuple[float, float, float, float]:
    """Arrived and prompt records in the span, and the least and most expected, allowing an hour's slip."""
    arrived = prompt = low_early = low = low_late = high_early = high = high_late = 0.0
    for past in range(hour - span + 1, hour + 1):
        slot, late, same, early = past % KEPT, (past - 1) % RECENT, past % RECENT, (past + 1) % RECENT
        if not np.isnan(counts[row, slot, ARRIVED] + usual[row, same, LOW]):
            arrived += counts[row, slot, ARRIVED]
            prompt += min(counts[row, slot, ARRIVED], counts[row, slot, DATED])
            low_early += np.fmax(usual[row, early, LOW], 0)
            low += usual[row, same, LOW]
            low_late += np.fmax(usual[row, late, LOW], 0)
            high_early += np.fmax(usual[row, early, HIGH], 0)
            high += usual[row, same, HIGH]
            high_late += np.fmax(usual[row, late, HIGH], 0)
    return arrived, prompt, min(low_early, low, low_late), max(high_early, high, high_late)

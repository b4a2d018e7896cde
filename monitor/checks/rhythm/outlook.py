"""What the whole feed usually brings, for the live monitor to tell a quiet feed from one that has stopped."""

import numpy as np

from oddlot._detectors.arrays import Mask, Times, Values
from oddlot._detectors.state import Array
from oddlot._monitor.arrivals import Arrivals
from oddlot._monitor.checks.rhythm.counts import FEED, PAST_DAYS, WEEK, Days
from oddlot._monitor.checks.rhythm.fitting import DAYS_PER_EXCUSE, FILE_TURNS, MOST_EXCUSED
from oddlot._monitor.checks.rhythm.judging import GRACE, MOST_GRACE
from oddlot._monitor.checks.rhythm.silence import BY_DAY, beyond_chance, fewest_missed
from oddlot._monitor.clock import DAY, HOUR

FILE_DELAY = 2.0  # Working days. A file may come at the end of the day after the one that follows the last file's.
FEWEST_DAYS = 3  # Of arrivals, to show how a feed delivers.
NEW_FEED_WAIT = 7 * DAY // 2  # A feed that is too new to have a rhythm may be resting over a weekend.


class Outlook:
    """The feed's usual records and working days, as running totals over the weeks up to `until`."""

    def __init__(self, rows: Array, days: Days, until: int) -> None:
        # A copy, because clumping is remembered, and the wall clock must not change the engine's state.
        self._feed = feed = rows[: FEED + 1].copy().view(np.recarray)[FEED]
        sizes = rows["typical"][FEED + 1 :]

        def holds_for_most(reporters: Mask) -> bool:
            return bool(sizes[reporters[FEED + 1 :]].sum() > sizes.sum() / 2)

        self._is_dated = feed.dated or holds_for_most(rows["dated"])
        takes_turns = (rows["turns"] <= FILE_TURNS) & (np.count_nonzero(sizes) > 1)
        self._in_files = self._is_dated or holds_for_most(takes_turns | (rows["delay"] >= BY_DAY))

        hours = np.arange(until // HOUR - 24 * PAST_DAYS, until // HOUR + 3)
        local = hours[:-1] + days.offsets[0, hours[:-1] // 24 - days.first]
        works = ~days.resting[0, local // 24 - days.first]

        def running(week: Values) -> Values:
            # The hour that stands for a date says nothing, so its records are spread over the day.
            week = week.reshape(7, 24).mean(axis=1).repeat(24) if self._is_dated else week
            return np.append(0.0, np.cumsum(week[local % WEEK] * works, dtype=np.float64))

        self._until, self._bounds = until, hours * HOUR
        self._records, self._days = running(feed.expected if self._is_dated else feed.sure), running(feed.day_shares)

    def is_overdue(self, now: int, quiet: int, arrivals: Arrivals) -> bool:
        """Whether a feed whose clock reads `now` has stopped, if nothing has come for `quiet` microseconds."""
        feed = self._feed
        if not feed.typical:
            return arrivals.is_impatient or quiet >= NEW_FEED_WAIT
        slipped = self._until + HOUR * np.arange(-1, 2)  # Its day may run an hour early or late.
        if self._between(self._records, slipped - quiet, slipped).min() < max(
            fewest_missed(feed), beyond_chance(feed, feed)
        ):
            return False
        delay = self._usual_delay(arrivals)
        grace = MOST_GRACE if self._is_dated else min(GRACE * delay, MOST_GRACE)
        return bool(self._owed_days(np.array(now), np.array(self._until)) > delay + grace)

    def _usual_delay(self, arrivals: Arrivals) -> float:
        """How many working days the feed's clock falls behind the wall's before records come."""
        clocks, walls = np.array(arrivals.waits, np.int64).reshape(-1, 2).T
        owed, days = self._owed_days(clocks, walls), walls // DAY
        peaks = sorted((float(owed[days == day].max()) for day in np.unique(days)), reverse=True)
        if len(peaks) < FEWEST_DAYS:
            return max([*peaks, FILE_DELAY if self._in_files or arrivals.in_batches else 0.0])
        return peaks[min(1 + len(peaks) // (2 * DAYS_PER_EXCUSE), MOST_EXCUSED)]

    def _owed_days(self, clocks: Times, walls: Times) -> Values:
        if self._is_dated:  # A date stands for its whole day.
            offset = int(self._feed.offset) * HOUR
            clocks = (clocks + offset) // DAY * DAY + DAY - offset
        return np.maximum(self._between(self._days, clocks, walls), 0)

    def _between(self, running: Values, starts: Times, ends: Times) -> Values:
        return np.interp(ends, self._bounds, running) - np.interp(starts, self._bounds, running)

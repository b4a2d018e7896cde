"""Tells a fault of the whole feed, such as a broken export, from several reporters' own faults on one day."""

from datetime import timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from oddlot._detectors.arrays import Mask, Places, Reporters, Serials, Times
from oddlot._detectors.state import Array, Stateful
from oddlot._monitor.clock import HOUR, UNSET

# A reporter is hit when so many of so many of its records in a row are faulty. Stray faults almost never do that.
# It has recovered once it sends as many as the second number with no fault.
BURST, AMONG = 5, 20
# The fault is the feed's when so many reporters are hit, who send this share of it. Two may well be chance.
FEWEST_HIT, SHARE_HIT = 3, 2 / 3
# Or when so many unknown names begin with a faulty record, as when other cells have slid into the reporter's column.
STRANGERS = 20
NEVER = UNSET

REPORTER = np.dtype(
    [
        ("sent", np.int64),
        ("faded", np.int64),  # What of `sent` no longer counts towards its share of the feed.
        ("numbers", np.int64, BURST - 1),  # Of its last faulty records, among its own records,
        ("hours", np.int64, BURST - 1),  # and their hours on the feed's clock.
        ("hit_from", np.int64),
        ("hit_at", np.int64),
    ]
)
UNKNOWN = np.array((0, 0, [-AMONG] * (BURST - 1), [NEVER] * (BURST - 1), NEVER, NEVER), REPORTER)


class Takeovers(NamedTuple):
    is_shared: Mask  # For each faulty record, whether it is the whole feed's.
    merging: dict[int, int]  # By the serial at which a fault proves to be the feed's, the time when it began.


class Spread(Stateful):
    """Works in whole hours of the feed's clock, and looks at the other reporters once for each reporter and hour."""

    def __init__(self, quiet: timedelta) -> None:
        self._quiet = quiet // timedelta(hours=1)
        self.reporters = np.zeros(0, REPORTER)
        self.strangers = np.full(STRANGERS - 1, NEVER)  # The hours of the latest.
        self.shared_at = np.full(1, NEVER)  # The fault is the feed's until `quiet` after this hour.

    def update(self, reporters: Reporters, serials: Serials, now: Times, places: Places) -> Takeovers:
        """`places` are those of the faulty records."""
        sent = np.bincount(reporters, minlength=len(self.reporters))
        if missing := len(sent) - len(self.reporters):
            self.reporters = np.append(self.reporters, np.full(missing, UNKNOWN))
        found = self._judge(reporters, serials, now, places) if len(places) else Takeovers(np.zeros(0, np.bool_), {})
        self.reporters["sent"] += sent
        return found

    def forget(self, reporters: Reporters) -> None:
        self.reporters[reporters[reporters < len(self.reporters)]] = UNKNOWN

    def fade(self) -> None:
        """Halve each reporter's weight, so that those that have left stop counting."""
        self.reporters["faded"] = (self.reporters["faded"] + self.reporters["sent"] + 1) // 2

    def _judge(self, reporters: Reporters, serials: Serials, now: Times, places: Places) -> Takeovers:
        who, hours = reporters[places], now[places] // HOUR
        numbers = self.reporters["sent"][who] + _earlier_alike(reporters)[places]
        last_faulty = self.reporters["numbers"][:, -1].copy()
        is_burst = numbers - self._remember("numbers", who, numbers) < AMONG
        began = self._remember("hours", who, hours)
        bursts = np.flatnonzero(is_burst)
        is_first = pl.DataFrame({"who": who[bursts], "hour": hours[bursts]}).select(
            pl.col("hour").ne_missing(pl.col("hour").shift().over("who"))
        )
        floods = self._floods(hours, np.flatnonzero(numbers == 0))
        hits: set[int] = {*bursts[is_first.to_series().to_numpy()].tolist()}

        shared_at, merging = np.full(len(places), self.shared_at[0]), {}
        for row in sorted(hits | floods.keys()):
            hour, was = int(hours[row]), int(self.shared_at[0])
            found = floods.get(row)
            if row in hits and self._note_hit(who[row], int(began[row]), hour):
                np.maximum.at(last_faulty, who[: row + 1], numbers[: row + 1])
                found = self._span_if_shared(hour, reporters[: places[row] + 1], last_faulty)
            if found:
                if not self._is_recent(was, hour):
                    # An hour's grace, as the fault's very first records may be of reporters too thin to be hit.
                    merging[int(serials[places[row]])] = (max(found[0], hour - self._quiet) - 1) * HOUR
                if found[1] > was or not self._is_recent(was, hour):
                    shared_at[row:] = self.shared_at[0] = found[1]
        return Takeovers(self._is_recent(shared_at, hours), merging)

    def _remember(self, column: str, who: Reporters, values: Array) -> Array:
        """Keep each reporter's last values. For each new one, returns the one that a burst ending there began with."""
        kept, known = self.reporters[column], np.unique(who)
        owners = np.concatenate([np.repeat(known, BURST - 1), who])
        order = np.argsort(owners, kind="stable")
        lined_up = np.concatenate([kept[known].ravel(), values])[order]
        ends = np.searchsorted(owners[order], known, "right")
        kept[known] = lined_up[ends[:, None] + np.arange(1 - BURST, 0)]
        earlier = np.empty_like(lined_up)
        earlier[order] = np.roll(lined_up, BURST - 1)
        return earlier[-len(who) :]

    def _floods(self, hours: Times, rows: Places) -> dict[int, tuple[int, int]]:
        """By row, the first and the last hour of each run of strangers."""
        lined_up = np.concatenate([self.strangers, hours[rows]])
        self.strangers, began = lined_up[1 - STRANGERS :], lined_up[: len(rows)]
        floods = np.flatnonzero(self._is_recent(began, hours[rows]))
        return {int(rows[at]): (int(began[at]), int(hours[rows[at]])) for at in floods}

    def _note_hit(self, reporter: int, began: int, hour: int) -> bool:
        """Returns whether it is the reporter's first burst in this hour."""
        own = self.reporters[reporter]
        if own["hit_at"] == hour:
            return False
        if not began - 1 <= own["hit_at"] < hour:
            own["hit_from"] = began
        own["hit_at"] = hour
        return True

    def _span_if_shared(self, hour: int, since_update: Reporters, last_faulty: Array) -> tuple[int, int] | None:
        """If the fault is now the feed's: the hour in which it began, and the last in which enough were hit."""
        state = self.reporters
        sent = state["sent"] + np.bincount(since_update, minlength=len(state))
        hit, weights = self._is_recent(state["hit_at"], hour) & (sent - last_faulty <= AMONG), sent - state["faded"]
        if hit.sum() < FEWEST_HIT or weights[hit].sum() < SHARE_HIT * weights.sum():
            return None
        return int(state["hit_from"][hit].min()), int(np.sort(state["hit_at"][hit])[-FEWEST_HIT])

    def _is_recent(self, then: Array | int, hour: Array | int) -> Mask:
        """An hour in the future is not: the clock has stepped back since."""
        return np.logical_and(then <= hour, hour - then <= self._quiet)


def _earlier_alike(reporters: Reporters) -> Array:
    """For each record, how many before it are of the same reporter."""
    return pl.DataFrame({"who": reporters}).select(pl.int_range(pl.len()).over("who")).to_series().to_numpy()

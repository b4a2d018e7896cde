"""Banks' trades, and the ways in which they are delivered."""

from datetime import timedelta
from functools import cache

import numpy as np
import polars as pl

from tests.feeds import BANKS, MONDAY, Run, configured, day, during, trades

TIME, BANK = pl.col("time"), pl.col("bank")
DATE, NORTH = TIME.dt.truncate("1d"), BANK == "North"
CHANCE = pl.col("id").hash(1) % 100  # A number for each trade that has nothing to do with its time.
PLAIN = {"segment": [], "values": ["leg1"]}


@cache
def office_trades(days=42, per_day=(100,) * 4, start=MONDAY, weekdays=5, seed=0):
    """From eight to five, in time order. `per_day` has each bank's average."""
    random = np.random.default_rng(seed)
    working = np.array([number for number in range(days) if (start.weekday() + number) % 7 < weekdays])
    counts = random.poisson(per_day, (len(working), len(per_day)))
    days, banks = np.divmod(np.arange(counts.size).repeat(counts.ravel()), len(per_day))
    seconds = working[days] * 86_400 + random.integers(8 * 3_600, 17 * 3_600, len(days))
    times = start + pl.Series("time", seconds * 1_000_000).cast(pl.Duration("us"))
    names = pl.Series([*BANKS, *(f"Bank {number}" for number in range(len(per_day)))]).gather(banks)
    return trades(times, seed, prefix=f"T{seed}-").with_columns(bank=names).sort("time")


def in_files(feed, within=TIME):
    return feed.sort(DATE, pl.struct(DATE, BANK).hash(0), within)


def north_sends_at(feed, sent):
    return feed.sort(pl.when(NORTH).then(sent).otherwise(TIME), TIME)


NEXT_MORNING = DATE.dt.add_business_days(1, roll="backward") + timedelta(hours=10)
DELIVERIES = {
    "streamed": lambda feed: feed,
    "files in a fixed order": lambda feed: feed.sort(DATE, ~NORTH, BANK, TIME),
    "files in a mostly fixed order": lambda feed: feed.sort(DATE, (DATE.dt.day() % 11 == 0) == NORTH, BANK, TIME),
    "files in any order": in_files,
    "unsorted files": lambda feed: in_files(feed, CHANCE),
    "one unsorted file": lambda feed: feed.sort(DATE, CHANCE),
    "one bank nightly": lambda feed: north_sends_at(feed, DATE + timedelta(hours=23.5)),
    "one bank next morning": lambda feed: north_sends_at(feed, NEXT_MORNING),
    "dates": lambda feed: feed.sort(DATE, CHANCE).with_columns(DATE),
    "dates in files": lambda feed: in_files(feed).with_columns(DATE),
    "one stamp a file": lambda feed: in_files(feed).with_columns(DATE + timedelta(hours=18)),
}


def without(feed, first, days, where=NORTH):
    return feed.filter(~(where & during(day(first), day(first + days))))


def rhythm_incidents(feed, fields=None, **sections):
    return Run(feed, configured(PLAIN | (fields or {}), **sections)).of_kind("silence", "volume", "late", "clock")

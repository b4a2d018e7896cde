"""Small made-up feeds, and the engine over them. They owe nothing to the product's own simulated feed."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from oddlot._monitor.config import parse_config
from oddlot._monitor.engine import Engine
from oddlot._monitor.outcome import Original
from oddlot._monitor.records import type_records
from oddlot._replay.run import Results

MONDAY = datetime(2024, 3, 4, tzinfo=UTC)
RATES = {"USD/ILS": 3.7, "EUR/USD": 1.08, "USD/JPY": 150.0}
BANKS = ("North", "South", "East", "West")
FIELDS = {"id": "id", "time": "time", "reporter": "bank", "segment": ["pair"], "values": ["leg1", "leg2", "rate"]}


def configured(fields=None, **sections):
    return parse_config({"fields": FIELDS | (fields or {}), **sections})


def trades(times, seed=0, banks=BANKS, prefix="T"):
    """A trade at each time; a number stands for that many, ten seconds apart."""
    if isinstance(times, int):
        times = MONDAY + pl.int_range(times, eager=True).cast(pl.Duration("us")) * 10_000_000
    count, random = len(times), np.random.default_rng(seed)
    pairs = random.choice(list(RATES), count)
    drift = np.cumsum(random.normal(0, 0.00005, count)) + random.normal(0, 0.001, count)
    rate = (np.array([RATES[pair] for pair in pairs]) * np.exp(drift)).round(5)
    leg1 = np.maximum(random.lognormal(13, 1.2, count).round(-3), 1000)
    columns = {"id": [f"{prefix}{i}" for i in range(count)], "time": times, "bank": random.choice(banks, count)}
    return pl.DataFrame(columns | {"pair": pairs, "leg1": leg1, "leg2": (leg1 * rate).round(2), "rate": rate})


def working_hours(days, per_hour=40, zone="UTC", start=MONDAY, seed=0, weekdays=range(1, 6)):
    """Random times from nine to five, local time."""
    random = np.random.default_rng(seed)
    seconds = np.sort(random.integers(0, days * 86_400, random.poisson(days * 24 * per_hour)))
    times = start + pl.Series("time", seconds * 1_000_000).cast(pl.Duration("us"))
    local = times.dt.convert_time_zone(zone).dt
    return times.filter(local.hour().is_between(9, 16) & local.weekday().is_in(list(weekdays)))


def weeks_of_trades(days=17, banks=BANKS, **options):
    feeds = [
        trades(working_hours(days, seed=seed, **options), seed, [bank], prefix=bank) for seed, bank in enumerate(banks)
    ]
    return in_order(*feeds)


def in_order(*feeds):
    return pl.concat(feeds).sort("time", maintain_order=True)


def day(number, hour=0.0):
    return MONDAY + timedelta(days=number, hours=hour)


def during(start, end):
    return pl.col("time").is_between(start, end, closed="left")


def scaled(frame, where, factor, *fields):
    return frame.with_columns(pl.when(where).then(pl.col(f) * factor).otherwise(pl.col(f)).alias(f) for f in fields)


def batch_of(frame, config):
    return type_records(frame, config, lambda rows: [Original(f"row {row}", None) for row in rows])


class Run(Results):
    """The engine over a frame, with its scores kept."""

    def __init__(self, frame, config=None, size=100_000, engine=None):
        super().__init__()
        self.engine, self.outcomes = engine or Engine(config or configured(), context=True), []
        self.feed(frame, size)

    def feed(self, frame, size=100_000):
        for piece in frame.iter_slices(size):
            self.add(self.engine.process(batch_of(piece, self.engine.config)))
        return self

    def add(self, outcome):
        super().add(outcome)
        self.outcomes.append(outcome)

    def table(self, name):
        return pl.concat(getattr(outcome, name) for outcome in self.outcomes)

    def of_kind(self, *kinds):
        return self.incidents.filter(pl.col("kind").is_in(kinds)).to_dicts()


def assert_same(first, second):
    assert first.summary == second.summary
    assert_frame_equal(first.alerts.drop("position"), second.alerts.drop("position"), check_exact=True)
    assert_frame_equal(first.incidents, second.incidents)
    for name in ("scores", "findings"):
        assert_frame_equal(first.table(name), second.table(name), check_exact=True)
    counts = [run.table("counts").drop("last_seen").group_by("bucket", "reporter").sum() for run in (first, second)]
    assert_frame_equal(*counts, check_row_order=False)


def interrupted(feed, config, seed):
    """Batches of every size, with a restart after some."""
    random, run, start = np.random.default_rng(seed), Run(feed[:0], config), 0
    while start < len(feed):
        size = int(random.choice([1, 2, 30, 700, 6_000]))
        run.feed(feed[start : start + size])
        start += size
        if random.random() < 0.3:
            state, run.engine = run.engine.snapshot(), Engine(config, context=True)
            assert run.engine.restore(state) == []
    return run

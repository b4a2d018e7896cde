import numpy as np
import polars as pl
import pytest

from oddlot._monitor.config import parse_config
from oddlot._monitor.engine import core
from oddlot._replay.simulation import faulty_feed, feed_config
from tests.feeds import Run, assert_same, batch_of, configured, interrupted, scaled, trades

ROW = pl.int_range(pl.len())


@pytest.mark.parametrize("seed", [1, 2])
def test_batches_and_restarts_change_nothing(seed):
    feed, _ = faulty_feed(seed=seed)
    config = feed_config(alerts={"detectors": ["density", "iqr", "bootlier"]})
    whole = Run(feed, config)
    assert whole.incidents["kind"].n_unique() == 9
    assert_same(whole, interrupted(feed, config, seed))


def test_evictions_keep_state_bounded_and_change_nothing_either(monkeypatch):
    monkeypatch.setattr(core, "SWEEP", 512)
    fleeting = ROW % 3 == 0
    feed = scaled(trades(20_000), ROW % 1_999 == 1_000, 1_000, "leg2").with_columns(
        pl.when(fleeting).then(pl.format("{}", ROW // 9)).otherwise(name).alias(name) for name in ("pair", "bank")
    )
    config = configured(limits={"baselines": 200, "reporters": 50, "ids": 1_000})
    whole = Run(feed, config)
    assert np.count_nonzero(whole.engine.snapshot()["reporters.keys"]) < 50 + 512 // 9 + 2
    assert whole.summary["alerts"] >= 5
    broken = interrupted(feed, config, 3)
    assert_same(whole, broken)
    size = lambda engine: sum(array.nbytes for array in engine.snapshot().values())  # noqa: E731
    assert size(Run(feed, config, 512).engine) < 1.5 * size(Run(feed[:5_000], config, 512).engine)


def test_every_record_is_accounted_for():
    feed, _ = faulty_feed()
    run = Run(feed, feed_config())
    assert run.summary["received"] == len(run.table("scores")) == run.table("counts")["received"].sum() == len(feed)
    assert run.summary["rejected"] == len(run.table("rejects")) > 0
    assert run.alerts["alert_id"].is_unique().all()


def test_columns_may_have_any_name():
    names = {"time": "^t.*$", "leg1": "score", "bank": "*", "pair": "reason"}
    config = parse_config({"fields": {"time": "^t.*$", "reporter": "*", "segment": ["reason"], "values": ["score"]}})
    feed = pl.DataFrame([column.alias(names.get(column.name, column.name)) for column in trades(100)])
    run = Run(feed, config)
    assert run.summary["rejected"] == 0
    assert "score (input)" in run.outcomes[0].scores.columns


@pytest.mark.parametrize("time", ["9999-12-31T23:00:00", "0001-01-01", "1900-01-01", "1969-12-31 23:59:59"])
def test_a_feed_dated_at_the_edge_of_time_is_accounted_for(time):
    feed = trades(300).with_columns(
        time=pl.when(ROW < 100).then(pl.col("time").cast(pl.String)).otherwise(pl.lit(time))
    )
    for records in (feed, feed.reverse()):
        run = Run(records, configured(calendar={"time_zone": "Asia/Tokyo", "holidays": ["JP"], "month_end": True}))
        assert run.summary["received"] == 300
        assert run.engine.clock and run.engine.expects_traffic(30 * 86_400)


def test_a_flood_of_new_reporters_takes_little_room():
    state = Run(trades(30_000).with_columns(bank=pl.col("id"))).engine.snapshot()
    assert sum(array.nbytes for name, array in state.items() if name.startswith("rhythm.")) < 30_000 * 50


def test_working_ahead_changes_nothing(monkeypatch):
    monkeypatch.setattr(core, "SWEEP", 4_096)
    feed, config = faulty_feed()[0], feed_config(limits={"baselines": 300, "ids": 5_000})
    ahead = Run(feed[:0], config)
    for outcome in ahead.engine.process_each(batch_of(piece, config) for piece in feed.iter_slices(3_000)):
        ahead.add(outcome)
    assert_same(ahead, Run(feed, config, 1_000))

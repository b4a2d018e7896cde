import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from oddlot._detectors.state import IncompatibleStateError
from oddlot._monitor.config import parse_config
from oddlot._monitor.engine import Engine, core
from oddlot._replay.simulation import faulty_feed, feed_config
from tests.feeds import Run, batch_of, configured, scaled, trades

ROW = pl.int_range(pl.len())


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


def test_a_snapshot_is_plain_arrays_and_an_unknown_format_is_refused():
    state = Run(trades(500)).engine.snapshot()
    assert {array.dtype.kind for array in state.values()} <= set("biuf")
    for key in ("format", "rhythm.version"):
        with pytest.raises(IncompatibleStateError, match="format 99"):
            Engine(configured()).restore(state | {key: np.array(99)})


def test_a_changed_configuration_keeps_what_still_applies():
    feed = trades(4_000)
    state = Run(feed[:3_000]).engine.snapshot()

    def continued(config):
        engine = Engine(config)
        return engine.restore(state), Run(feed[2_990:], engine=engine).summary

    notes, summary = continued(configured(alerts={"rate": 0.002, "detectors": ["density", "iqr"]}))
    assert notes == ["Learning the iqr threshold from now on."]
    assert (summary["warming"], summary["duplicate"]) == (0, 10)
    notes, summary = continued(configured({"segment": []}))
    assert "Relearning the baselines, because `fields.segment` changed." in notes
    assert summary["warming"] > 0 and summary["duplicate"] == 10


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
        assert run.engine.clock and run.engine.expects_traffic(60)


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

"""The limit on memory."""

import numpy as np
import polars as pl
import pytest

from oddlot._monitor.config import parse_config
from oddlot._monitor.engine import Engine, budget
from oddlot._monitor.engine.budget import FOR_BASELINES, LEAST_FOR_STATE
from oddlot._monitor.errors import OddlotError
from tests.feeds import Run, assert_same, configured, interrupted, scaled, trades

ROW = pl.int_range(pl.len())


def fleeting(count, each):
    """Two records in three belong to segments that last for `each` records."""
    feed = scaled(trades(count), ROW % 1_999 == 1_001, 1_000, "leg2")
    return feed.with_columns(pair=pl.when(ROW % 3 < 2).then(pl.format("{}", ROW // each)).otherwise("pair"))


def baseline_bytes(engine):
    parts = [part.state for part in engine.parts().values() if "baselines" in part.needs]
    return sum(array.nbytes for part in parts for array in part.views().values())


@pytest.mark.parametrize(("fields", "each"), [(1, 1), (3, 40), (12, 2)])
def test_baselines_stay_within_their_part_of_the_limit(fields, each):
    names, memory = [f"v{number}" for number in range(fields)], 40_000_000
    feed = fleeting(6_000, each).with_columns((pl.col("leg1") * (at + 1)).alias(name) for at, name in enumerate(names))
    table = {"time": "time", "reporter": "bank", "segment": ["pair"], "values": names}
    config = parse_config({"fields": table, "limits": {"memory": memory, "baselines": 250_000}})
    taken = baseline_bytes(Run(feed, config).engine) - baseline_bytes(Engine(config))
    assert 0.3 < taken / (memory * LEAST_FOR_STATE * FOR_BASELINES) < 1.07


def test_evictions_for_memory_depend_on_neither_batches_nor_restarts():
    feed, config = fleeting(6_100, 5), configured(limits={"memory": "30MB", "baselines": 250_000})
    whole = Run(feed, config)
    assert np.count_nonzero(whole.engine.snapshot()["baselines.keys"]) < 1_000
    assert whole.summary["alerts"] >= 2
    assert_same(whole, interrupted(feed, config, 3))
    assert_same(whole, Run(feed, config, 700))


def test_evictions_come_at_the_same_records_when_segments_are_spelled_in_several_ways():
    spelling = (ROW % 3).replace_strict({0: "usd", 1: "USD", 2: "Usd"})
    feed = trades(3_000, banks=["North"]).with_columns(pair=pl.format("{} {}", spelling, ROW // 3))
    config = configured(limits={"memory": "30MB", "baselines": 250_000})
    whole, pieces = (Run(feed, config, size).engine.snapshot()["baselines.keys"] for size in (3_000, 40))
    assert set(whole[whole != 0]) == set(pieces[pieces != 0])


@pytest.mark.parametrize(("limits", "are_kept"), [({}, True), ({"memory": "1GB"}, False)])
def test_an_upgrade_keeps_every_baseline_unless_a_limit_is_chosen(limits, are_kept, monkeypatch):
    feed = fleeting(4_000, 5)
    state = Run(feed[:2_000]).engine.snapshot() | {"baselines.version": np.array(1)}
    for name in ("records", "is_segment", "predates_limit"):
        del state[f"baselines.{name}"]
    monkeypatch.setattr(budget, "FOR_BASELINES", 0.002)
    engine = Engine(configured(limits=limits))
    assert not engine.restore(state)
    Run(feed[2_000:], engine=engine)
    before, after = (set(keys[keys != 0]) for keys in (state["baselines.keys"], engine.snapshot()["baselines.keys"]))
    assert (before <= after) == are_kept
    assert 0 < len(after - before) < len(before) / 2  # New ones stay within the limit.


def test_caps_follow_the_limit_unless_they_are_set():
    def limits(**table):
        return Engine(configured(limits=table)).config.limits

    assert limits().model_dump() == configured().limits.model_dump()
    assert limits(memory="500MB").ids < limits().ids < limits(memory="4 GiB").ids
    assert limits(memory="500MB", ids=2_000_000).ids == 2_000_000
    with pytest.raises(OddlotError, match=r"limits\.memory"):
        limits(memory="plenty")

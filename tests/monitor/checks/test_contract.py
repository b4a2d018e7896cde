"""What holds for every registered check. The simulated feed has a fault for each."""

import polars as pl
import pytest

from oddlot._monitor.checks.registry import CHECKS
from oddlot._monitor.engine import Engine, core
from oddlot._replay.simulation import faulty_feed, feed_config
from tests.feeds import Run, assert_same, interrupted

ROW = pl.int_range(pl.len())
SWITCHES = [
    pytest.param(check, key, id=key)
    for check in CHECKS
    for key, field in check.Settings.model_fields.items()
    if field.default is True
]
every_check = pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.name)


@pytest.fixture(scope="module")
def feed():
    return faulty_feed(seed=3)[0].with_columns(dropped=pl.when(ROW < 3_000).then(pl.lit("x")))


@pytest.fixture
def alone(check, monkeypatch):
    monkeypatch.setattr(core, "CHECKS", [check])


@every_check
def test_it_raises_only_its_own_kinds_whatever_the_batches_and_restarts(check, alone, feed):
    whole = Run(feed, feed_config())
    assert set(whole.incidents["kind"]) <= {"outliers", *(kind.name for kind in check.kinds)}
    assert_same(whole, interrupted(feed, feed_config(), 1))


@every_check
def test_evictions_bound_its_state_and_change_nothing(check, alone, feed, monkeypatch):
    monkeypatch.setattr(core, "SWEEP", 512)
    config = feed_config(limits={"baselines": 200, "reporters": 50, "ids": 1_000})
    fleeting = [config.fields.reporter, config.fields.levels[0][0]]
    feed = feed[:12_000].with_columns(
        pl.when(ROW % 3 == 0).then(pl.format("{}", ROW // 30)).otherwise(name).alias(name) for name in fleeting
    )

    def size(run):
        return sum(array.nbytes for name, array in run.engine.views().items() if name.startswith(f"{check.name}."))

    run = Run(feed[:4_000], config, 512)
    early = size(run)
    assert size(run.feed(feed[4_000:], 512)) <= 2 * early
    assert_same(run, interrupted(feed, config, 2))


@pytest.mark.parametrize(("check", "key"), SWITCHES)
def test_switching_it_off_closes_its_incident_and_opens_no_other(check, key, feed):
    off, run, start = Engine(feed_config(checks={key: False})), Run(feed[:0], feed_config()), 0
    kinds = {kind.name for kind in check.kinds} - off._kinds_on
    while not len(still_open := run.engine.open_incidents().filter(pl.col("kind").is_in(kinds))):
        assert start < len(feed), "The simulated feed has no fault for this check."
        run.feed(feed[start : (start := start + 300)])
    off.restore(run.engine.snapshot())
    closed = off.process_nothing().incidents.drop_nulls("closed_at")
    assert set(still_open["incident_id"]) <= set(closed["incident_id"])
    assert not Run(feed[start:], engine=off).of_kind(*kinds)

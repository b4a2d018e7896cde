"""The feed's clock, when records' times are wrong or partitions lag."""

from dataclasses import replace
from datetime import timedelta

import polars as pl
import pytest

from oddlot._monitor.engine import Engine
from tests.feeds import Run, assert_same, batch_of, configured, day, during, in_order, interrupted, scaled
from tests.monitor.checks.deliveries import BANK, DELIVERIES, PLAIN, TIME, office_trades, rhythm_incidents, without

ROW = pl.int_range(pl.len())
STOPS = 36


def misdated(feed, count, days, banks):
    first = (feed["time"] < day(29, 12)).sum()
    wrong = feed[first : first + count].with_columns(
        TIME + timedelta(days=days), pl.col("id") + "x", bank=pl.Series(banks * count)[:count]
    )
    return pl.concat([feed[:first], wrong, feed[first:]])


@pytest.mark.parametrize("delivery", ["streamed", "files in any order"])
@pytest.mark.parametrize(
    ("count", "days", "banks"), [(60, 366, ["East", "West"]), (30, 30, ["East", "West"]), (25, 2, ["East"])]
)
def test_after_a_few_records_dated_ahead_it_comes_back_and_the_checks_work(delivery, count, days, banks):
    feed = DELIVERIES[delivery](without(office_trades(per_day=(200,) * 4), STOPS, 99))
    step, silence = rhythm_incidents(misdated(feed, count, days, banks))
    assert step["kind"] == "clock" and "stepped back" in step["cause"] and step["opened_at"] < day(31)
    assert (silence["kind"], silence["reporter"]) == ("silence", "North") and silence["opened_at"] < day(STOPS + 2)


def test_a_handful_dated_far_ahead_does_not_move_it():
    assert not rhythm_incidents(misdated(office_trades(), 6, 30, ["East", "West"]))


@pytest.mark.parametrize("wrong", [(0, 16), (8, 18)])
def test_it_comes_back_after_weeks_of_wrong_times(wrong):
    ahead = pl.when(during(*map(day, wrong))).then(TIME + timedelta(weeks=52)).otherwise(TIME)
    feed = without(office_trades(), STOPS, 99).with_columns(time=ahead)
    assert [found["kind"] for found in rhythm_incidents(feed)] == ["clock", "silence"]


def test_another_time_column_starts_it_afresh():
    feed = without(office_trades(), STOPS, 99).with_columns(maturity=TIME + timedelta(days=900))
    engine = Engine(configured(PLAIN))
    notes = engine.restore(Run(feed[:2_000], configured(PLAIN | {"time": "maturity"})).engine.snapshot())
    assert "Relearning the feed's clock, because `fields.time` changed." in notes
    assert [found["reporter"] for found in Run(feed[2_000:], engine=engine).of_kind("silence")] == ["North"]


def test_an_incident_dated_by_the_wrong_clock_still_closes_whatever_the_batches():
    feed = misdated(office_trades(), 80, 366, ["East", "West"])
    feed = scaled(feed, feed["time"].arg_max() == ROW, 1_000, "leg2")
    run = Run(feed)
    assert feed["id"][feed["time"].arg_max()] in run.alerts["record_id"]
    assert run.incidents["opened_at"].max() < day(42)
    assert all(each["closed_at"] for each in run.of_kind("outliers") if each["opened_at"] < day(35))
    assert_same(run, interrupted(feed, configured(), 1))


@pytest.mark.parametrize("banks", [["East"], ["East", "West"]])
def test_a_backfill_by_each_bank_in_turn_does_not_move_it(banks):
    feed, old = office_trades(), office_trades(28, start=day(-70), seed=1).filter(BANK.is_in(banks)).sort(BANK, TIME)
    split = (feed["time"] < day(28, 9)).sum()
    assert not rhythm_incidents(pl.concat([feed[:split], old, feed[split:]]))


@pytest.mark.parametrize("size", [100_000, 300])
@pytest.mark.parametrize("thin", [3, 10, 40])
def test_a_backlog_with_a_thin_partition_has_the_incidents_of_a_replay(thin, size):
    feed = without(office_trades(32, (300,) * 4 + (thin,)), 30, 1)
    feed = in_order(feed, office_trades(1, (0, 1_200), day(29), seed=1))
    config, backlog = configured(PLAIN), feed.filter(day(29) <= TIME)
    partitions = backlog["bank"].replace_strict({"North": 0, "South": 1, "Bank 0": 3}, default=2)
    run = Run(feed.filter(day(29) > TIME), config)
    for start in range(0, len(backlog), size):
        batch = batch_of(backlog[start : start + size], config)
        lagging = tuple(partitions[start + size :].unique())
        run.add(run.engine.process(replace(batch, partitions=partitions[start : start + size], lagging=lagging)))

    def told(run):
        return [[each[key] for key in ("kind", "reporter", "began_at")] for each in run.of_kind("silence", "volume")]

    assert told(run) == told(Run(feed, config))
    assert [each[:2] for each in told(run)] == [["volume", "South"], ["silence", "North"]]

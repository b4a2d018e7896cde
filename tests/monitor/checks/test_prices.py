"""Prices that leave the market, stand still, or move for everyone."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from tests.feeds import BANKS, Run, configured, day, during, scaled, trades, weeks_of_trades
from tests.monitor.checks.shifts import NOON, NORTH, ROW, SHEKEL, accepted, daily_files, deliveries

EURO = pl.col("pair") == "EUR/USD"
FIRST, LAST = min(BANKS), max(BANKS)  # In the order of their daily files.
PRICE_ALONE = {"segment": [], "values": ["rate"]}


@pytest.fixture(scope="module")
def days():
    return weeks_of_trades(10)


def frozen(feed, where, rate):
    return feed.with_columns(rate=pl.when(where).then(rate).otherwise("rate")).with_columns(
        leg2=pl.col("leg1") * pl.col("rate")
    )


@pytest.mark.parametrize("factor", [1.08, 0.92, 3])
def test_a_step_for_every_reporter_is_one_market_notice(factor):
    run = Run(scaled(trades(8_000), (ROW >= 5_000) & SHEKEL, factor, "rate", "leg2"))
    (market,) = run.of_kind("market", "shift")
    assert (market["kind"], market["reporter"], market["segment"]) == ("market", None, "USD/ILS")
    assert run.table("scores")["alert"][5_000:].sum() <= (2 if factor < 2 else 20)
    if factor < 2:
        assert run.alerts.filter(pl.col("serial") >= 5_000, field="rate").is_empty()


@pytest.mark.parametrize("until", [day(10), day(7, 14.5)], ids=["lasting", "for hours"])
@pytest.mark.parametrize("order", ["in order", "reversed", "shuffled"])
def test_a_market_move_in_daily_files_blames_nobody(days, until, order):
    feed = scaled(days, during(day(7, 11.5), until) & SHEKEL, 1.08, "rate", "leg2")
    feed = {"in order": feed, "reversed": feed.reverse(), "shuffled": feed.sample(fraction=1, shuffle=True, seed=1)}
    run = Run(daily_files(feed[order]))
    assert not run.of_kind("shift") and len(run.of_kind("market")) <= 1
    assert run.of_kind("market") or until < day(8)


def test_a_market_move_in_a_feed_with_dates_alone_blames_nobody(days):
    feed = daily_files(scaled(days, (pl.col("time") > NOON) & SHEKEL, 1.08, "rate", "leg2"))
    run = Run(feed.with_columns(pl.col("time").dt.truncate("1d")))
    assert [incident["kind"] for incident in run.of_kind("market", "shift")] == ["market"]


def test_a_nightly_upload_is_judged_by_the_rates_of_its_own_hours(days):
    feed = scaled(
        days, True, 1 + 0.01 * (pl.col("time") - pl.col("time").dt.truncate("1d")).dt.total_minutes() / 60, "rate"
    )
    arrival = pl.when(NORTH).then(pl.col("time").dt.truncate("1d") + timedelta(hours=23.5)).otherwise("time")
    run = Run(feed.sort(arrival, maintain_order=True), configured({"values": ["rate"]}))
    assert not run.of_kind("shift") and len(run.alerts) <= 10


@pytest.mark.parametrize("reporter", [None, "bank"])
@pytest.mark.parametrize("factor", [1.08, 3])
def test_a_step_with_no_peers_is_the_market(reporter, factor):
    feed = trades(8_000).with_columns(bank=pl.when(SHEKEL).then(pl.lit("North")).otherwise("bank"))
    run = Run(scaled(feed, (ROW >= 5_000) & SHEKEL, factor, "rate", "leg2"), configured({"reporter": reporter}))
    assert [incident["kind"] for incident in run.of_kind("market", "shift")] == ["market"]
    alerted = run.table("scores")["alert"]
    assert alerted[5_000:].sum() <= 20 and alerted[5_300:].sum() <= 2


def test_a_stray_error_does_not_distort_a_move():
    feed = scaled(trades(6_000), (ROW >= 5_000) & SHEKEL, 0.92, "rate", "leg2")
    stray = feed[5_000:].filter(SHEKEL)["id"][4]
    (market,) = Run(scaled(feed, pl.col("id") == stray, 0.001, "rate")).of_kind("market")
    assert "8% lower" in market["cause"]


@deliveries
@pytest.mark.parametrize("bank", [FIRST, LAST])
@pytest.mark.parametrize(("factor", "words"), [(1.05, "5% higher"), (0.7, "30% lower")])
def test_a_rate_that_is_off_is_caught_however_it_is_delivered(days, bank, factor, words, delivered):
    wrong = (pl.col("bank") == bank) & (pl.col("time") > NOON)
    feed = delivered(scaled(days, wrong, factor, "rate", "leg2"))
    run = Run(feed)
    (shift,) = run.of_kind("market", "shift")
    assert (shift["kind"], shift["reporter"], shift["closed_at"]) == ("shift", bank, None)
    assert words in shift["cause"] and shift["opened_at"] < day(8)
    assert NOON < shift["began_at"] < NOON + timedelta(minutes=30)
    assert shift["records"] == pytest.approx(len(feed.filter(wrong)), rel=0.03)
    alerts = run.alerts.filter(pl.col("time") > day(8), detector="shift")
    assert len(alerts) == len(feed.filter(wrong, pl.col("time") > day(8)))
    assert alerts.select((pl.col("value") / factor).is_between("expected_low", "expected_high").all()).item()
    assert not alerts.select(pl.col("value").is_between("expected_low", "expected_high").any()).item()


@deliveries
def test_a_rate_that_was_off_for_some_hours_is_reported_and_closed(days, delivered):
    wrong = (pl.col("bank") == FIRST) & during(day(7, 10), day(7, 14)) & SHEKEL
    (shift,) = Run(delivered(scaled(days, wrong, 1.05, "rate", "leg2"))).of_kind("market", "shift")
    assert (shift["reporter"], shift["segment"]) == (FIRST, "USD/ILS") and shift["closed_at"] < day(8)


@deliveries
def test_a_shift_is_measured_against_a_market_that_moves_meanwhile(days, delivered):
    feed = scaled(days, NORTH & SHEKEL & during(NOON, day(9, 12)), 1.05, "rate", "leg2")
    run = Run(delivered(scaled(feed, SHEKEL & (pl.col("time") > day(8, 12)), 1.2, "rate", "leg2")))
    (shift,) = run.of_kind("shift")
    assert shift["reporter"] == "North" and "5% higher" in shift["cause"] and shift["closed_at"] > day(9, 12)


def test_an_inverted_rate_is_not_called_a_change_of_units():
    feed = trades(7_000).with_columns(
        rate=pl.when((ROW >= 5_000) & NORTH & (pl.col("pair") == "USD/JPY")).then(1 / pl.col("rate")).otherwise("rate")
    )
    (shift,) = Run(feed).of_kind("market", "shift")
    assert shift["reporter"] == "North" and "units" not in shift["cause"]


def test_a_reporter_that_joins_its_peers_is_not_accused():
    assert not Run(scaled(trades(8_000), (ROW < 5_000) & NORTH, 1.1, "rate", "leg2")).of_kind("shift")


def test_an_accepted_rate_becomes_normal():
    feed = scaled(trades(8_000), (ROW >= 5_000) & SHEKEL & NORTH, 1.08, "rate", "leg2")
    later = accepted(Run(feed[:6_000])).feed(feed[6_000:])
    assert not later.of_kind("shift", "market") and len(later.alerts) <= 3


@deliveries
def test_a_rate_that_stops_moving_is_stale(days, delivered):
    feed = frozen(days, during(day(7), day(8)) & (pl.col("bank") == FIRST) & SHEKEL, 3.7)
    (shift,) = Run(delivered(feed)).of_kind("market", "shift")
    assert (shift["kind"], shift["reporter"], shift["field"]) == ("shift", FIRST, "rate")
    assert "stale rate" in shift["cause"] and shift["began_at"] < day(7, 9.5) and shift["closed_at"] > day(7, 16)


def test_accepting_a_stale_value_covers_the_reporters_other_segments_but_not_other_reporters():
    feed = frozen(frozen(trades(9_000), (ROW >= 5_000) & NORTH & SHEKEL, 3.7), (ROW >= 6_000) & NORTH & EURO, 1.08)
    feed = frozen(feed, (ROW >= 7_000) & (pl.col("bank") == "East") & (pl.col("pair") == "USD/JPY"), 150.0)
    assert [shift["reporter"] for shift in accepted(Run(feed[:6_000])).feed(feed[6_000:]).of_kind("shift")] == ["East"]


def test_a_rate_that_is_fixed_for_everyone_is_not_stale():
    assert not Run(frozen(trades(8_000), (ROW >= 5_000) & SHEKEL, 3.7)).of_kind("shift")


def test_a_constant_is_not_stale_when_a_peers_errors_move():
    coupon = pl.when(NORTH & (ROW >= 1_000)).then(pl.col("rate")).otherwise(0.01)
    run = Run(trades(6_000).filter(SHEKEL | (ROW < 1_000)).with_columns(rate=coupon), configured({"values": ["rate"]}))
    assert {shift["reporter"] for shift in run.of_kind("shift")} <= {"North"}


@deliveries
@pytest.mark.parametrize("curve", ["smooth", "peak hours"])
def test_a_daily_price_curve_is_rhythm(curve, delivered):
    feed, hour = weeks_of_trades(17).filter(SHEKEL), pl.col("time").dt.hour() + pl.col("time").dt.minute() / 60
    shape = 1 + 0.3 * (hour / 3).sin() if curve == "smooth" else 1 + 0.4 * hour.is_between(12, 15)
    run = Run(delivered(feed.with_columns(rate=pl.col("rate") * shape)), configured(PRICE_ALONE))
    assert not run.of_kind("shift") and all(notice["opened_at"] < day(2) for notice in run.of_kind("market"))


@pytest.mark.parametrize(("per_day", "share_that_alerts"), [(300, 0.002), (3_000, 0.004)])
def test_prices_that_pass_through_zero_are_no_shift(per_day, share_that_alerts):
    random, count = np.random.default_rng(0), 28 * per_day
    when = np.sort(random.uniform(0, 28, count))
    dips = np.where(np.arange(28) % 4 == 3, random.uniform(68, 95, 28), random.uniform(20, 50, 28))
    dips[:14], dips[19] = dips[:14].clip(max=50), 70
    price = 70 - dips[when.astype(int)] * np.exp(-(((when % 1 * 24 - 13) / 3) ** 2)) + random.normal(0, 2, count)
    wrong = np.searchsorted(when, [20.1, 23.1, 27.1])
    price[wrong] *= 1_000
    times = day(0) + pl.Series((when * 86_400e6).astype(np.int64)).cast(pl.Duration("us"))
    run = Run(trades(times).with_columns(rate=price.round(2)), configured(PRICE_ALONE))
    assert not run.of_kind("shift") and set(wrong) <= set(run.alerts["serial"])
    assert len(run.alerts.filter(~pl.col("serial").is_in(wrong.tolist()))) <= share_that_alerts * count

"""Changes of units. Prices are in `test_prices.py`."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from tests.feeds import MONDAY, Run, configured, day, during, scaled, trades, weeks_of_trades
from tests.monitor.checks.deliveries import DELIVERIES, office_trades
from tests.monitor.checks.shifts import NOON, NORTH, ROW, SHEKEL, accepted, daily_files, deliveries, restarted

SIX = ("North", "South", "East", "West", "Upper", "Lower")
AMOUNT = {"values": ["leg1"]}


def in_thousands(count=6_000, until=None):
    shifted = (ROW >= 5_000) & ((until or count) > ROW)
    feed = trades(count).with_columns(bank=pl.when(shifted).then(pl.lit("North")).otherwise("bank"))
    return scaled(feed, shifted, 0.001, "leg1", "leg2")


@pytest.fixture(scope="module")
def six_banks():
    return weeks_of_trades(10, SIX)


def test_a_change_of_units_is_one_incident_that_names_the_factor_and_its_beginning():
    feed = in_thousands()
    run = Run(feed)
    (shift,) = run.incidents.filter(pl.col("updated_at") >= feed["time"][5_000]).to_dicts()
    assert (shift["kind"], shift["reporter"], shift["closed_at"]) == ("shift", "North", None)
    assert shift["cause"] == (
        "leg1 and leg2 run 1,000 times smaller than this reporter's past: a change of units (÷1,000). "
        f"It has touched {shift['records']:,} records since 2024-03-04 13:53 UTC."
    )
    assert shift["began_at"] == feed["time"][5_000] < shift["opened_at"] <= feed["time"][5_019]
    assert 980 <= run.alerts.filter(incident_id=shift["incident_id"]).height <= shift["records"] <= 1_000


def test_baselines_do_not_learn_a_shift_and_it_closes_when_it_ends():
    run = Run(scaled(in_thousands(7_000, until=6_000), (ROW > 6_500) & (ROW < 6_504), 0.001, "leg1", "leg2"))
    (shift,) = run.of_kind("shift")
    assert shift["closed_at"] is not None
    scores = run.table("scores")
    assert scores["alert"][6_000:6_500].sum() <= 2
    assert scores["score"][6_501:6_504].min() > scores["score"][:5_000].quantile(0.99)


def test_within_a_shift_only_shifted_records_alert_and_none_is_inside_its_range():
    wrong = (ROW >= 5_000) & NORTH & ((ROW < 5_200) | (ROW % 5 > 0))
    feed = scaled(trades(8_000), wrong, 100, "leg1", "leg2").with_columns(wrong=wrong)
    alerts = Run(feed).alerts.filter(detector="shift")
    assert len(alerts) > 0.8 * feed["wrong"].sum() and feed["wrong"][alerts["serial"]].mean() > 0.995
    assert not alerts.select(pl.col("value").is_between("expected_low", "expected_high").any()).item()
    assert alerts.select((pl.col("value") / 100).is_between("expected_low", "expected_high").mean()).item() > 0.99


def test_an_accepted_level_becomes_normal_and_a_return_is_a_new_shift():
    feed = in_thousands(8_000, until=7_000)
    later = accepted(Run(feed[:5_500])).feed(feed[5_500:7_000])
    assert not later.of_kind("shift") and later.summary["alerts"] <= 3
    (back,) = later.feed(feed[7_000:]).of_kind("shift")
    assert back["reporter"] == "North" and "×1,000" in back["cause"]


def test_units_that_change_in_one_segment_are_accepted_there_alone():
    feed = scaled(trades(9_000), (ROW >= 5_000) & NORTH & SHEKEL, 1_000, "leg1", "leg2")
    run = Run(feed[:7_000])
    (shift,) = run.of_kind("shift")
    assert (shift["reporter"], shift["segment"]) == ("North", "USD/ILS")
    assert len(run.alerts.filter(pl.col("serial") >= 6_000)) > 0.95 * len(feed[6_000:7_000].filter(NORTH & SHEKEL))
    assert not accepted(run).feed(feed[7_000:]).of_kind("shift")


def test_two_conventions_accuse_nobody():
    """Two banks have always quoted 97.6 and two 0.00976, and who trades varies from day to day."""
    random, feed = np.random.default_rng(0), weeks_of_trades(84, ["North"], per_hour=8).drop("pair")
    share = random.choice([0.02, 0.3, 0.6, 0.9], 366)[feed["time"].dt.ordinal_day()]
    bank = 2 * (random.random(len(feed)) < share) + random.integers(0, 2, len(feed))
    price = 97.6 * np.exp(np.cumsum(random.normal(0, 0.0002, len(feed)))) * np.where(bank < 2, 1, 1e-4)
    feed = feed.with_columns(bank=pl.Series(bank).cast(pl.String), rate=pl.Series(price).round_sig_figs(5))
    run = Run(feed, configured({"segment": [], "values": ["rate"]}))
    assert not run.of_kind("shift", "market") and len(run.alerts) <= 20


def test_a_newcomer_with_its_own_convention_is_not_accused():
    joins = (ROW >= 4_000) & (ROW % 3 == 0)
    feed = trades(6_000).with_columns(bank=pl.when(joins).then(pl.lit("New")).otherwise("bank"))
    assert not Run(scaled(feed, joins, 100, "rate", "leg2")).of_kind("shift", "market")


@deliveries
@pytest.mark.parametrize("factor", [100, 1_000])
def test_a_gateway_that_scales_everyone_is_one_incident_of_no_reporter(six_banks, factor, delivered):
    feed = delivered(scaled(six_banks, pl.col("time") > NOON, factor, "leg1", "leg2"))
    first, last = feed.filter(pl.col("time") < day(9)), feed.filter(pl.col("time") >= day(9))
    run = Run(first)
    (shift,) = run.of_kind("shift", "market")
    assert (shift["severity"], shift["reporter"], shift["closed_at"]) == ("critical", None, None)
    assert f"×{factor:,}" in shift["cause"] and abs(shift["began_at"] - NOON) < timedelta(minutes=15)
    # Its very first record may alert before any evidence has gathered.
    assert run.incidents.filter(pl.col("began_at").is_between(NOON, shift["opened_at"]))["reporter"].count() <= 1
    assert run.table("scores")["alert"].filter(first["time"] > NOON).mean() > 0.9
    assert restarted(run).feed(last).table("scores")["alert"].mean() > 0.9
    later = accepted(run).feed(last)
    assert not later.of_kind("shift") and len(later.alerts) <= 20


@pytest.mark.parametrize("fields", [("leg1", "leg2"), ("rate",)])
@pytest.mark.parametrize("first_day", [14, 17])
@pytest.mark.parametrize("delivery", ["files in any order", "dates in files", "one stamp a file"])
def test_a_gateway_that_breaks_overnight_is_one_incident_from_that_day(delivery, first_day, fields):
    feed = scaled(office_trades(18, (150,) * 4), pl.col("time") >= day(first_day), 100, *fields)
    (shift,) = Run(DELIVERIES[delivery](feed)).of_kind("shift", "market")
    assert shift["reporter"] is None and day(first_day) <= shift["began_at"] <= shift["opened_at"] < day(first_day + 1)


def test_a_run_of_placeholders_is_no_change_of_units():
    wrong = ROW.is_between(4_000, 4_199)
    run = Run(trades(5_000).with_columns(leg1=pl.when(wrong).then(9_999_999_999).otherwise("leg1")), configured(AMOUNT))
    assert not run.of_kind("shift") and run.alerts.filter(cause="placeholder").height == 200


@deliveries
@pytest.mark.parametrize("count", [1, 2, 4])
def test_a_gateway_that_scales_some_is_laid_at_their_doors(six_banks, count, delivered):
    wrong = sorted(SIX)[:count]
    feed = scaled(six_banks, (pl.col("time") > NOON) & pl.col("bank").is_in(wrong), 1_000, "leg1", "leg2")
    run = Run(delivered(feed))
    assert sorted(run.engine.open_incidents().filter(kind="shift")["reporter"]) == wrong
    assert set(run.alerts.filter(detector="shift")["reporter"]) == set(wrong) and not run.of_kind("market")


def test_a_gateway_that_is_mended_closes_its_incident(six_banks):
    (shift,) = Run(scaled(six_banks, during(NOON, day(8, 12)), 1_000, "leg1", "leg2")).of_kind("shift")
    assert shift["reporter"] is None and day(8, 12) < shift["closed_at"] < day(8, 13)


@pytest.mark.parametrize(("reporter", "factor"), [("bank", 10), ("bank", 1_000), (None, 10), (None, 1_000)])
def test_a_power_of_ten_in_one_price_is_never_the_market(reporter, factor):
    feed = scaled(trades(6_000), (ROW >= 5_000) & SHEKEL, factor, "rate")
    (shift,) = Run(feed, configured({"reporter": reporter})).of_kind("market", "shift")
    assert (shift["kind"], shift["reporter"], shift["segment"]) == ("shift", None, "USD/ILS")
    assert f"×{factor:,})" in shift["cause"]


@pytest.mark.parametrize("who", [NORTH, True], ids=["one", "all"])
@pytest.mark.parametrize("factor", [0.2, 3, 10])
def test_a_change_in_trade_size_is_followed_in_silence(who, factor):
    run = Run(scaled(trades(8_000), (ROW >= 5_000) & who, factor, "leg1", "leg2"))
    assert not run.of_kind("shift", "market") and run.table("scores")["alert"][7_000:].sum() <= 2


def test_one_order_in_many_small_slices_is_no_shift():
    slices = ROW.is_between(5_000, 5_080)
    columns = {"bank": "North", "pair": "USD/ILS", "leg1": 500.0}
    feed = trades(6_000).with_columns(
        pl.when(slices).then(pl.lit(cell)).otherwise(name).alias(name) for name, cell in columns.items()
    )
    assert not Run(feed, configured(AMOUNT)).of_kind("shift")


@pytest.mark.parametrize(("factor", "is_rhythm"), [(8, True), (100, True), (1_000, False)])
def test_larger_amounts_every_weekend_are_rhythm_unless_no_business_could_be(factor, is_rhythm):
    feed = weeks_of_trades(84, per_hour=6, weekdays=range(1, 8))
    feed = feed.with_columns(leg1=np.random.default_rng(0).lognormal(3.7, 0.4, len(feed)).round(2))
    feed = scaled(feed, NORTH & (pl.col("time").dt.weekday() > 5), factor, "leg1")
    run = Run(feed, configured(AMOUNT | {"segment": []}))
    later = [shift for shift in run.of_kind("shift", "market") if shift["opened_at"] > day(28)]
    assert len(later) == (0 if is_rhythm else 8)
    alerts = run.alerts.filter(pl.col("time") > day(28))
    assert alerts.filter(detector="shift").is_empty() == is_rhythm
    assert factor > 8 or len(alerts) <= 20  # The scorer still doubts some amounts that are 100 times larger.


def test_a_feed_with_dates_alone_shows_a_shift_on_its_first_day(six_banks):
    feed = six_banks.with_columns(pl.col("time").dt.truncate("1d"))
    (shift,) = Run(daily_files(scaled(feed, NORTH & (pl.col("time") >= day(8)), 0.001, "leg1"))).of_kind("shift")
    assert shift["began_at"] == shift["opened_at"] == day(8) and shift["cause"].endswith("since 2024-03-12.")


def test_twenty_records_a_day_are_enough():
    times = MONDAY + pl.int_range(1_000, eager=True).cast(pl.Duration("us")) * 72 * 60_000_000
    (shift,) = Run(scaled(trades(times), (ROW >= 800) & NORTH, 1_000, "leg1", "leg2")).of_kind("shift")
    assert shift["reporter"] == "North" and shift["opened_at"] < times[900]


def test_removing_the_shifted_fields_closes_the_shift():
    run = Run(in_thousands())
    later = restarted(run, configured({"values": ["rate"]}))
    later.add(later.engine.process_nothing())
    assert later.of_kind("shift")[0]["closed_at"] is not None


def test_the_check_can_be_switched_off():
    assert not Run(in_thousands(), configured(checks={"shift": False})).of_kind("shift", "market")

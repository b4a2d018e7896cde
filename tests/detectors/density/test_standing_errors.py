"""Errors that must alert in a replay with the default rate, and look-alikes that must not."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import oddlot
from oddlot._monitor.config import parse_config

START = datetime(2024, 1, 1, tzinfo=UTC)
REPEATS = list(range(1_000, 6_000, 100))
NINES = 99_999_999_999_999_999_999.99999
pytestmark = pytest.mark.parametrize("seed", range(3))


def feed(value, banks="ABC", every=timedelta(minutes=1), **columns):
    rows = np.arange(len(value))
    banks = np.array(list(banks))[rows % len(banks)]
    return pl.DataFrame({"time": [START + every * int(row) for row in rows], "bank": banks, "value": value, **columns})


def config_for(frame):
    """The shift check is off, so that all that is found is the scorer's doing."""
    values = [name for name in frame.columns if frame[name].dtype == pl.Float64]
    segment = ["item"] if "item" in frame.columns else []
    fields = {"time": "time", "reporter": "bank", "segment": segment, "values": values}
    return parse_config({"fields": fields, "checks": {"shift": False}})


def alerts_of(frame):
    return oddlot.replay(frame, config_for(frame)).alerts.filter(detector="density")


def money(seed, count, usual=100.0, spread=0.6):
    return (usual * np.random.default_rng(seed).lognormal(0, spread, count)).round(2)


def assert_alerts(frame, wrong, cause=None, most_others=2):
    alerts = alerts_of(frame)
    found = alerts.filter(pl.col("serial").is_in(list(wrong)))
    assert found["serial"].to_list() == list(wrong)
    assert len(alerts) - len(found) <= most_others
    assert cause is None or set(found["cause"]) == {cause}
    return found


@pytest.mark.parametrize(("count", "at"), [(500, 400), (150, 120)])
def test_a_unit_error_alerts_in_a_short_file(seed, count, at):
    amounts = money(seed, count, spread=0.4)
    amounts[at] *= 1000
    assert_alerts(feed(amounts, "A"), [at], most_others=0)


def test_unit_errors_alert_in_a_ledger_whose_unused_column_holds_zero(seed):
    inflow, wrong = np.random.default_rng([seed, 1]).random(2_900) < 0.03, [800, 1_700, 2_600]
    inflow[wrong] = False
    outflows = money(seed, 2_900, 30) * ~inflow
    outflows[wrong] *= 1000
    assert_alerts(feed(outflows, "A", inflow=money(seed, 2_900, 2_000, 0.2) * inflow), wrong, most_others=4)


def test_certain_errors_at_twenty_times_the_rate_all_alert(seed):
    amounts, wrong = money(seed, 12_000, spread=0.3), range(2_000, 12_000, 50)
    amounts[wrong] *= 1000
    assert_alerts(feed(amounts), wrong)


@pytest.mark.parametrize(("usual", "nines"), [(1e6, NINES), (1e6, 999_999_999), (20, 9_999)])
def test_the_fiftieth_placeholder_is_as_wrong_as_the_first(seed, usual, nines):
    amounts = money(seed, 6_000, usual, 1)
    amounts[REPEATS] = nines
    assert_alerts(feed(amounts), REPEATS, "placeholder")


@pytest.mark.parametrize("nines", [9_999, 999_999])
def test_a_file_full_of_placeholders_alerts_to_its_end(seed, nines):
    amounts, wrong = money(seed, 4_000, 20), [*range(2_000, 3_000), *range(3_100, 4_000, 100)]
    amounts[wrong] = nines
    assert_alerts(feed(amounts), wrong, "placeholder", most_others=6)


def test_a_price_that_rises_to_9999_is_learned(seed):
    assert len(alerts_of(feed(np.repeat([8_999.0, 9_999.0], 1_000), "A"))) <= 16


def test_long_nines_alert_even_where_a_segment_has_nothing_else(seed):
    amounts, wrong = money(seed, 1_000), range(100, 1_000, 10)
    amounts[wrong] = NINES
    assert_alerts(feed(amounts, item=np.where(amounts == NINES, "new", "old")), wrong, "placeholder")


def test_a_price_of_9999_among_others_like_it_is_no_placeholder(seed):
    assert_alerts(feed(np.random.default_rng(seed).choice([8_999.0, 9_999.0, 10_499.0], 2_000)), [], most_others=0)


def test_a_long_feed_of_round_amounts_alerts_at_about_the_rate(seed):
    amounts = money(seed, 80_000, 400_000, 1.2).round(-3) + 1_000
    assert len(alerts_of(feed(amounts, "A"))) <= 1.5 * 80


def test_a_rare_wrong_sign_keeps_alerting(seed):
    amounts = money(seed, 6_000)
    amounts[REPEATS] *= -1
    assert_alerts(feed(amounts), REPEATS, "wrong sign")


@pytest.mark.parametrize(("share", "first"), [(0.02, 0), (0.4, 3_000)])
def test_refunds_that_a_reporter_has_always_sent_are_no_wrong_sign(seed, share, first):
    amounts, rows = money(seed, 6_000), np.arange(6_000)
    theirs = (rows >= first) & (rows % 2 == 1)
    amounts[theirs & (np.random.default_rng([seed, 1]).random(6_000) < share)] *= -1
    assert_alerts(feed(amounts, np.where(theirs, "B", "A")), [], most_others=6)


@pytest.mark.parametrize("wrong", [REPEATS, range(2, 6_000, 20)], ids=["rare", "from the start"])
@pytest.mark.parametrize(("factor", "cause"), [(100, "unit error (×100)"), (0.1, "unit error (÷10)")])
def test_a_minority_a_power_of_ten_from_a_tight_majority_keeps_alerting(seed, wrong, factor, cause):
    coupons = np.full(6_000, 0.05)
    coupons[wrong] *= factor
    frame = feed(coupons, amount=money(seed, 6_000, 1e6, 1))
    found = assert_alerts(frame, [row for row in wrong if row > 200], cause, most_others=12)
    assert found["expected_high"].max() < 0.06


def test_a_second_price_that_is_no_power_of_ten_away_is_learned(seed):
    prices = np.where((np.random.default_rng(seed).random(6_000) < 0.05) & (np.arange(6_000) > 1_000), 13.5, 2.95)
    assert_alerts(feed(prices), [], most_others=8)


def test_a_unit_that_a_reporter_has_always_used_is_learned_once_for_all_segments(seed):
    random, rows = np.random.default_rng(seed), np.arange(8_000)
    items, in_per_cent = random.integers(20, size=8_000), (rows > 3_000) & (random.random(8_000) < 0.1)
    coupons = 0.01 * (1 + items % 5) * np.where(in_per_cent, 100, 1)
    assert_alerts(feed(coupons, np.where(in_per_cent, "B", "A"), item=items.astype(str)), [], most_others=3)


@pytest.mark.parametrize("growth", [1.005, 0.99])
def test_on_a_trend_an_old_level_and_a_leap_alert(seed, growth):
    prices = money(seed, 730, 1e4, 0.003) * growth ** np.arange(730)
    prices[500], prices[600] = prices[500] * 10, prices[460]
    found = assert_alerts(feed(prices, "A", timedelta(days=1)), [500, 600], most_others=0)
    assert 0.75 < found["expected_low"][1] / prices[599] < found["expected_high"][1] / prices[599] < 1.33


@pytest.mark.parametrize(("factor", "spread"), [(1.5, 0.01), (0.01, 0.01), (20, 0.2)])
def test_after_a_lasting_step_the_old_level_alerts(seed, factor, spread):
    prices, wrong = money(seed, 1_500, 1e3, spread), [1_080, 1_100, 1_120, 1_140, 1_200]
    prices[1_000:] *= factor
    prices[wrong] /= factor
    assert_alerts(feed(prices, "A"), wrong, most_others=16)


@pytest.mark.parametrize("spread", [0.05, 0.4])
def test_a_level_that_returns_every_weekend_is_no_error(seed, spread):
    rows = np.arange(84 * 120)
    weekend = (rows // 120 % 7 >= 5) & (rows % 4 == 0)
    tickets = money(seed, len(rows), 40, spread) * np.where(weekend, 8, 1)
    assert (alerts_of(feed(tickets, "ABCD", timedelta(minutes=12)))["serial"] > 28 * 120).sum() <= 2


def test_prices_that_pass_smoothly_through_zero_are_no_errors(seed):
    random, rows, wrong = np.random.default_rng(seed), np.arange(30 * 300), [4_220, 6_020]
    dips = np.where((np.arange(30) >= 14) & (np.arange(30) % 4 == 0), 90, random.uniform(20, 50, 30))
    prices = 70 - dips[rows // 300] * np.exp(-(((rows % 300 - 160) / 37) ** 2)) + random.normal(0, 2, len(rows))
    prices[wrong] *= 1000
    assert prices.min() < -15
    assert_alerts(feed(prices.round(2), "ABCD"), wrong, "unit error (×1,000)", most_others=4)


@pytest.mark.parametrize(
    ("usual", "spread", "value", "inverted"),
    [(25, 0.3, 0.04, False), (25, 0, 0.04, False), (-3.7, 0.002, -0.27027, False), (3.7, 0.002, 0.27027, True)],
)
def test_only_a_rate_is_called_inverted(seed, usual, spread, value, inverted):
    values = usual * np.random.default_rng(seed).lognormal(0, spread, 3_000)
    values[2_500] = value
    assert (assert_alerts(feed(values), [2_500])["cause"].item() == "inverted rate") == inverted


@pytest.mark.parametrize(("rows", "named"), [(3, False), (8, False), (30, True)])
def test_a_unit_error_is_named_only_on_enough_records(seed, rows, named):
    items = np.concatenate([np.random.default_rng(seed).integers(40, size=4_000), np.full(rows + 1, 99)])
    prices = money(seed, len(items), 1, 0.002) * (7 + items)
    prices[-1] *= 1000
    cause = assert_alerts(feed(prices, "A", item=items.astype(str)), [len(items) - 1])["cause"].item()
    assert cause.startswith("unit error") == named

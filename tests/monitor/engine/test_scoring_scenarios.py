import json
import math

import numpy as np
import polars as pl
import pytest

from tests.feeds import Run, configured, scaled, trades

ROW = pl.int_range(pl.len())
ONE_AMOUNT = {"reporter": None, "segment": [], "values": ["leg1"]}


def test_a_quiet_feed_raises_nothing():
    run = Run(trades(8_000))
    assert run.summary["alerts"] <= 2
    assert run.summary["scored"] > 7_950


def test_messy_cells_are_read_or_counted_with_a_reason():
    cells = ["NaN", "inf", None, "", "1,234.5", "0", "-500000", "1e300"]
    feed = trades(3_000 + len(cells))
    feed = feed.with_columns(leg1=pl.Series([*map(str, feed["leg1"][:3_000]), *cells]))
    run = Run(feed, configured(ONE_AMOUNT))
    scores = run.table("scores").tail(len(cells))
    assert scores["status"].to_list() == ["rejected"] * 4 + ["scored"] * 4
    assert scores["leg1"].to_list()[4:] == [1234.5, 0, -500_000, 1e300]
    assert scores["score"][4:].is_finite().all()
    assert scores["alert"][-1]
    assert run.table("rejects")["reason"].to_list() == ["no readable value in 'leg1'"] * 4
    assert run.engine.gauges(10)["value"].is_finite().all()


def test_one_large_value_then_zeros_is_still_warming():
    run = Run(trades(8).with_columns(leg1=pl.Series([1e9] + [0.0] * 7)), configured(ONE_AMOUNT))
    assert run.summary["warming"] == 8
    assert run.table("scores")["score"].null_count() == 8


def test_among_round_amounts_only_a_material_difference_alerts():
    random = np.random.default_rng(1)
    amounts = random.permutation([*[1e6] * 3_000, *random.normal(1e6, 5e4, 2_000).round()])
    feed = trades(5_002).with_columns(leg1=pl.Series([*amounts, 1_000_001, 1_000]))
    last = Run(feed, configured(ONE_AMOUNT)).table("scores").tail(2)
    assert last["score"].is_finite().all()
    assert last["alert"].to_list() == [False, True]


def test_renaming_the_reporters_changes_nothing():
    feed = scaled(trades(6_000), ROW % 997 == 996, 1_000, "leg2")
    plain, renamed = Run(feed), Run(feed.with_columns(pl.col("bank").str.reverse() + " plc"))
    assert len(plain.alerts) >= 4
    assert plain.table("scores").equals(renamed.table("scores"))


def test_a_rare_pair_at_its_right_rate_raises_nothing():
    rare = (ROW > 4_000) & (ROW % 300 == 0)
    feed = trades(6_000).with_columns(
        pair=pl.when(rare).then(pl.lit("USD/HUF")).otherwise("pair"), rate=pl.when(rare).then(361.2).otherwise("rate")
    )
    run = Run(feed.with_columns(leg2=pl.col("leg1") * pl.col("rate")))
    assert run.alerts.filter(segment="USD/HUF").is_empty()
    assert run.table("scores")["status"][4_000:].unique().to_list() == ["scored"]


def test_a_new_reporters_inverted_rate_is_caught_against_the_pair():
    feed = trades(5_001)
    first = {"bank": pl.lit("Tiny"), "pair": pl.lit("USD/ILS"), "leg1": 1e6, "leg2": 3.7e6, "rate": 1 / 3.7}
    (alert,) = Run(pl.concat([feed[:-1], feed[-1].with_columns(**first)])).alerts.filter(reporter="Tiny").to_dicts()
    assert (alert["field"], alert["cause"], alert["baseline"]) == ("rate", "inverted rate", "USD/ILS")
    assert "inverted" in alert["explanation"] and "USD/ILS" in alert["explanation"]
    assert alert["expected_low"] < 3.7 < alert["expected_high"]


def test_a_field_missing_at_first_is_monitored_once_it_appears():
    feed = trades(5_000).with_columns(rate=pl.when(ROW >= 1_000).then("rate"))
    run = Run(scaled(feed, ROW == 4_900, 100, "rate"))
    assert run.alerts.filter(record_id="T4900")["field"].to_list() == ["rate"]


def test_an_alert_explains_itself():
    run = Run(scaled(trades(5_000), ROW == 4_500, 0.001, "leg1"))
    (alert,) = run.alerts.filter(record_id="T4500").to_dicts()
    assert alert["explanation"].startswith("leg1 is 1,000 times too small for its leg2 and rate: ")
    assert alert["cause"] == "unit error (÷1,000)"
    assert alert["expected_low"] <= alert["value"] * 1_000 <= alert["expected_high"]
    assert alert["baseline_size"] > 100 and alert["position"] == "row 4500"
    assert set(json.loads(alert["verdicts"])) == {"density", "mad", "double-mad", "iqr", "hst"}
    (window,) = run.table("slices").filter(slice_id=alert["slice_id"]).to_dicts()
    assert len(window["values"]) == 256 and max(window["times"]) < alert["time"]
    assert alert["incident_id"] in run.incidents["incident_id"]


def test_a_declared_relation_holds_from_a_segments_first_records():
    config = configured({"relations": ["leg2 = leg1 * rate"]})
    assert config.fields.signed_relations == (((1, 1), (0, -1), (2, -1)),)
    assert "T2900" in Run(scaled(trades(3_000), ROW == 2_900, 10, "leg2"), config).alerts["record_id"]


def test_a_burst_of_errors_cannot_hide_the_next_one():
    feed = trades(9_000).with_columns(bank=pl.when(ROW % 10 == 0).then(pl.lit("North")).otherwise("bank"))
    feed = scaled(feed, ROW.is_between(6_000, 6_600) & (ROW % 10 == 0), 1e6, "leg2")
    alerted = Run(scaled(feed, ROW == 7_001, 100, "leg2")).table("scores")["alert"]
    assert alerted[6_000:6_601].sum() >= 55
    assert alerted[7_001]


@pytest.mark.parametrize("detector", ["density", "mad", "double-mad", "iqr", "hst", "bootlier"])
def test_each_detector_alerts_under_its_own_name(detector):
    feed = scaled(trades(9_000), ROW == 4_500, 1e7, "leg1", "leg2")
    run = Run(feed, configured(alerts={"detectors": [detector]}), size=1_000)
    assert run.alerts["detector"].unique().to_list() == [detector]
    (alert,) = run.alerts.filter(record_id="T4500").to_dicts()
    assert math.isfinite(alert["expected_low"]) and alert["reporter"] == feed["bank"][4_500]


def test_bootliers_findings_name_their_records_even_when_it_raises_no_alerts():
    run = Run(scaled(trades(9_000), ROW == 4_500, 1e7, "leg1"), size=700)
    assert run.table("findings").filter(record_id="T4500")["field"].to_list() == ["leg1"]

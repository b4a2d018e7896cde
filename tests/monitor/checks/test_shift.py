import polars as pl
import pytest

from tests.feeds import Run, configured, scaled, trades

ROW = pl.int_range(pl.len())
NORTH, SHEKEL = pl.col("bank") == "North", pl.col("pair") == "USD/ILS"


def in_thousands(count=6_000, until=None):
    shifted = (ROW >= 5_000) & ((until or count) > ROW)
    feed = trades(count).with_columns(bank=pl.when(shifted).then(pl.lit("North")).otherwise("bank"))
    return scaled(feed, shifted, 0.001, "leg1", "leg2")


def test_a_change_of_units_is_one_incident_that_names_the_factor():
    feed = in_thousands()
    run = Run(feed)
    (shift,) = run.incidents.filter(pl.col("updated_at") >= feed["time"][5_000]).to_dicts()
    assert (shift["kind"], shift["reporter"], shift["closed_at"]) == ("shift", "North", None)
    assert "leg1 and leg2 run 1,000 times smaller" in shift["cause"]
    assert shift["opened_at"] <= feed["time"][5_019]
    assert run.alerts.filter(incident_id=shift["incident_id"]).height == shift["records"] >= 980


def test_baselines_do_not_learn_a_shift_and_it_closes_when_it_ends():
    run = Run(scaled(in_thousands(7_000, until=6_000), (ROW > 6_500) & (ROW < 6_504), 0.001, "leg1", "leg2"))
    (shift,) = run.of_kind("shift")
    assert shift["closed_at"] is not None
    scores = run.table("scores")
    assert scores["alert"][6_000:6_500].sum() <= 2
    assert scores["score"][6_501:6_504].min() > scores["score"][:5_000].quantile(0.99)


def test_an_accepted_level_becomes_normal_and_survives_a_restart():
    feed = in_thousands(7_000)
    run = Run(feed[:5_500])
    (shift,) = run.of_kind("shift")
    run.add(run.engine.accept_level(shift["incident_id"]))
    assert run.of_kind("shift")[0]["closed_at"] is not None
    later = Run(feed[:0])
    later.engine.restore(run.engine.snapshot())
    later.feed(feed[5_500:])
    assert not later.of_kind("shift")
    assert later.summary["alerts"] <= 3


@pytest.mark.parametrize("factor", [1.08, 0.92, 10])
def test_a_step_for_every_reporter_is_one_market_notice(factor):
    run = Run(scaled(trades(8_000), (ROW >= 5_000) & SHEKEL, factor, "rate", "leg2"))
    (market,) = run.of_kind("market", "shift")
    assert (market["kind"], market["reporter"], market["segment"]) == ("market", None, "USD/ILS")
    assert run.table("scores")["alert"][5_000:].sum() <= (2 if factor < 2 else 20)
    if factor < 2:
        assert run.alerts.filter(pl.col("serial") >= 5_000, field="rate").is_empty()


@pytest.mark.parametrize("reporter", [None, "bank"])
@pytest.mark.parametrize("factor", [1.08, 1_000])
def test_a_step_with_no_peers_is_the_market(reporter, factor):
    feed = trades(8_000).with_columns(bank=pl.when(SHEKEL).then(pl.lit("North")).otherwise("bank"))
    run = Run(scaled(feed, (ROW >= 5_000) & SHEKEL, factor, "rate", "leg2"), configured({"reporter": reporter}))
    assert [incident["kind"] for incident in run.of_kind("market", "shift")] == ["market"]
    alerted = run.table("scores")["alert"]
    assert alerted[5_000:].sum() <= 20 and alerted[5_300:].sum() <= 2


def test_one_reporters_rate_away_from_its_peers_is_a_shift():
    (shift,) = Run(scaled(trades(8_000), (ROW >= 5_000) & SHEKEL & NORTH, 1.08, "rate", "leg2")).of_kind(
        "market", "shift"
    )
    assert (shift["kind"], shift["reporter"], shift["segment"]) == ("shift", "North", "USD/ILS")
    assert "8% higher" in shift["cause"]


def test_a_rate_that_stops_moving_is_stale():
    frozen = ROW.is_between(5_000, 7_000) & NORTH & SHEKEL
    feed = trades(8_000).with_columns(rate=pl.when(frozen).then(3.7).otherwise("rate"))
    (shift,) = Run(feed.with_columns(leg2=pl.col("leg1") * pl.col("rate"))).of_kind("market", "shift")
    assert (shift["kind"], shift["reporter"], shift["field"]) == ("shift", "North", "rate")
    assert "stale rate" in shift["cause"] and shift["closed_at"] is not None


def test_a_rate_that_is_fixed_for_everyone_is_not_stale():
    pegged = (ROW >= 5_000) & SHEKEL
    feed = trades(8_000).with_columns(rate=pl.when(pegged).then(3.7).otherwise("rate"))
    assert not Run(feed.with_columns(leg2=pl.col("leg1") * pl.col("rate"))).of_kind("shift")


def test_the_check_can_be_switched_off():
    assert not Run(in_thousands(), configured(checks={"shift": False})).of_kind("shift", "market")


def test_a_stray_error_does_not_distort_a_move():
    feed = scaled(trades(6_000), (ROW >= 5_000) & SHEKEL, 0.92, "rate", "leg2")
    stray = feed[5_000:].filter(SHEKEL)["id"][4]
    (market,) = Run(scaled(feed, pl.col("id") == stray, 0.001, "rate")).of_kind("market")
    assert "8% lower" in market["cause"]

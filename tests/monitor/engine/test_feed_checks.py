from datetime import timedelta

import polars as pl
import pytest

from tests.feeds import Run, configured, scaled, trades

ROW = pl.int_range(pl.len())
AMENDABLE = {"action": "action", "reference": "original"}


def test_a_file_sent_twice_is_one_incident_and_changes_no_baseline():
    feed = trades(6_000)
    once, twice = Run(feed), Run(pl.concat([feed[:4_000], feed[2_000:4_000], feed[4_000:]]))
    (incident,) = twice.of_kind("duplicates")
    assert incident["records"] == twice.summary["duplicate"] == 2_000
    assert twice.table("scores").filter(pl.col("status") != "duplicate").equals(once.table("scores"))


def test_only_an_exact_repeat_is_a_duplicate():
    trade = trades(1)
    others = [trade.with_columns(bank=pl.lit("Counterparty")), trade.with_columns(pl.col("leg1") * 2)]
    assert Run(pl.concat([trade, *others, trade])).summary["duplicate"] == 1
    assert Run(pl.concat([trade, trade]), configured({"id": None})).summary["duplicate"] == 0


def test_records_without_any_time_are_rejected_with_an_incident():
    run = Run(trades(100).with_columns(time=pl.lit("soon")))
    assert run.summary["rejected"] == run.of_kind("rejects")[0]["records"] == 100
    assert run.engine.clock is None


def test_late_reports_gather_by_reporter():
    delay = pl.when((pl.col("bank") == "East") & (ROW > 1_000)).then(timedelta(hours=3)).otherwise(timedelta(minutes=1))
    feed = trades(2_000).with_columns(sent=pl.col("time") + delay)
    run = Run(feed, configured({"reported": "sent"}, checks={"late_after": "2h"}))
    (late,) = run.of_kind("late")
    assert (late["reporter"], late["records"]) == ("East", feed[1_001:].filter(bank="East").height)
    assert run.table("counts")["late"].sum() == late["records"]


@pytest.mark.parametrize(("limit", "said"), [("15m", "15 minutes"), ("1h", "1 hour"), ("45d", "45 days")])
def test_a_limit_on_lateness_is_told_in_its_own_unit(limit, said):
    feed = trades(5).with_columns(sent=pl.col("time") + timedelta(days=50), bank=pl.lit("East"))
    (late,) = Run(feed, configured({"reported": "sent"}, checks={"late_after": limit})).of_kind("late")
    assert f"reported over {said} after the event" in late["cause"]


@pytest.mark.parametrize(
    ("rule", "cells", "broken"),
    [
        ({"required": True}, ["x", " ", None], [1, 2]),
        ({"min": 0, "max": 1_000}, ["0", "-1", "1,001", None], [1, 2]),
        ({"allowed": ["SPOT", 7]}, ["SPOT", "7", "SWAP", None], [2]),
        ({"compare": "<=", "other": "leg1"}, ["9", "1e12", None], [1]),
        ({"compare": ">=", "other": "time"}, ["2030-01-01", "2001-01-01 10:00:00"], [1]),
        ({"compare": "!=", "other": "bank"}, ["Other", "North"], [1]),
    ],
)
def test_a_broken_rule_alerts_on_its_records(rule, cells, broken):
    feed = trades(len(cells), banks=["North"]).with_columns(extra=pl.Series(cells))
    run = Run(feed, configured(rules=[{"field": "extra", **rule}]))
    assert run.alerts.select("serial", "detector", "field").rows() == [(row, "rule", "extra") for row in broken]
    assert [incident["records"] for incident in run.of_kind("rule")] == [len(broken)]


def with_an_error():
    feed = trades(4_000).with_columns(action=pl.lit("NEWT"), original=pl.lit(None, pl.String))
    return feed, scaled(feed, ROW == 3_500, 1_000, "leg2")


def amending(trade, action, original="T3500"):
    return trade.with_columns(id=pl.lit("A1"), action=pl.lit(action), original=pl.lit(original))


@pytest.mark.parametrize("size", [100_000, 1_800])
@pytest.mark.parametrize("place", [3_400, 3_900])
@pytest.mark.parametrize(("action", "status"), [("CORR", "corrected"), ("eror", "cancelled")])
def test_an_amendment_closes_its_originals_alert_whichever_comes_first(action, status, place, size):
    right, wrong = with_an_error()
    amendment = amending((right if action == "CORR" else wrong)[3_500], action)
    run = Run(pl.concat([wrong[:place], amendment, wrong[place:]]), configured(AMENDABLE), size)
    assert run.alerts.filter(pl.col("record_id").is_in(["T3500", "A1"]))["status"].to_list() == [status]
    assert run.table("scores")["status"][place] == "scored"


def test_a_correction_is_scored_afresh_even_with_no_original():
    right, wrong = with_an_error()
    run = Run(pl.concat([right, amending(wrong[3_500], "CORR", "unknown")]), configured(AMENDABLE))
    assert run.alerts.filter(record_id="A1")["status"].to_list() == ["open"]


def test_a_correction_under_its_originals_id_does_not_close_its_own_alert():
    _, wrong = with_an_error()
    still_wrong = wrong[3_500].with_columns(pl.col("leg2") * 10, action=pl.lit("CORR"))
    run = Run(pl.concat([wrong, still_wrong]), configured({"action": "action"}))
    assert run.alerts.filter(record_id="T3500")["status"].to_list() == ["corrected", "open"]


@pytest.mark.parametrize("column", ["id", "bank", "pair"])
def test_a_record_with_an_overlong_cell_is_rejected(column):
    run = Run(trades(50).with_columns(pl.when(ROW == 30).then(pl.lit("x" * 2_000)).otherwise(column).alias(column)))
    assert run.table("rejects").select("serial", "reason").rows() == [(30, f"{column!r} is longer than 1024 bytes")]
    assert run.table("counts")["reporter"].str.len_bytes().max() < 10


@pytest.mark.parametrize("place", [3_400, 3_900])
@pytest.mark.parametrize(("own", "status"), [(True, "cancelled"), (False, "open")])
def test_a_cancellation_under_a_shared_id_speaks_for_its_reporter_alone(own, status, place):
    _, wrong = with_an_error()
    cancellation = wrong[3_500].with_columns(action=pl.lit("EROR"), bank=pl.col("bank") if own else pl.lit("Other"))
    run = Run(pl.concat([wrong[:place], cancellation, wrong[place:]]), configured({"action": "action"}))
    assert run.alerts.filter(record_id="T3500")["status"].to_list() == [status]


def test_many_bare_cancellations_are_not_a_renamed_column():
    right, _ = with_an_error()
    bare = right[:200].with_columns(action=pl.lit("EROR"), rate=pl.lit(None, pl.Float64))
    assert not Run(pl.concat([right, bare]), configured({"action": "action"})).of_kind("rejects", "column")


def test_one_reporters_wrong_month_does_not_move_the_clock():
    feed = trades(2_000)
    ahead = feed[1_000:1_300].with_columns(pl.col("time") + timedelta(days=30), bank=pl.lit("North"))
    assert Run(pl.concat([feed[:1_000], ahead, feed[1_300:]])).engine.clock == feed["time"][-1]

from datetime import timedelta

import polars as pl

from oddlot._monitor.engine import Engine, incidents
from oddlot._monitor.outcome import Original
from oddlot._monitor.records import type_records
from oddlot._monitor.signals import Signal
from tests.feeds import Run, configured, scaled, trades

ROW = pl.int_range(pl.len())
WRONG = (ROW >= 3_000) & (pl.col("bank") == "North")


def test_a_store_gets_whole_records_only_for_an_incidents_first_alerts(monkeypatch):
    monkeypatch.setattr(incidents, "MOST_WHOLE_ALERTS", 100)
    feed, config = scaled(trades(5_000), WRONG, 1_000, "leg1", "leg2"), configured()
    batch = type_records(feed, config, lambda rows: [Original(f"row {row}", "{}") for row in rows])
    stored, replayed = (Engine(config, context=context).process(batch) for context in (True, False))
    (shift,) = stored.incidents.filter(kind="shift")["incident_id"]
    kept, whole = (outcome.alerts.filter(incident_id=shift) for outcome in (stored, replayed))
    assert kept["record"].is_not_null().to_list() == [True] * 100 + [False] * (len(kept) - 100)
    assert len(kept) > 400 and whole["record"].null_count() == 0
    asked = ["alert_id", "record_id", "time", "position", "field", "value", "expected_low", "expected_high", "cause"]
    assert kept.select(asked).equals(whole.select(asked))
    assert set(stored.slices["slice_id"]) == set(stored.alerts["slice_id"].drop_nulls())
    assert kept["slice_id"].count() == 100


def test_an_incident_of_a_late_record_begins_at_that_records_time():
    feed = scaled(trades(4_000), ROW == 3_000, 1_000, "rate")
    run = Run(pl.concat([feed[:3_000], feed[3_001:], feed[3_000]]))
    (incident,) = run.incidents.filter(incident_id=run.alerts["incident_id"][-1]).to_dicts()
    assert (incident["began_at"], incident["opened_at"]) == (feed["time"][3_000], feed["time"][-1])


def test_shifts_that_prove_to_be_the_whole_feeds_are_charged_to_nobody():
    book = incidents.Incidents("", timedelta(hours=2), abridging=False)
    for serial, reporter in ((1, "Early"), (10, "North"), (11, "South")):
        book.apply(Signal(serial, serial, "shift", reporter, since=serial))
    book.apply(Signal(12, 12, "shift", None, since=10, takes_over=("North", "South", "Early")))
    assert book.take_changes()["reporter"].to_list() == ["Early", None, None]

"""The engine against the simulated feed."""

import polars as pl
import pytest

import oddlot
from oddlot._replay.simulation import PLANTED, PLANTERS, RECORD_ERRORS, faulty_feed, feed_config, incidents_of, simulate
from oddlot._replay.simulation.market import as_delivered


@pytest.fixture(scope="module")
def run():
    feed, faults = faulty_feed()
    return feed, faults, oddlot.replay(feed, feed_config())


@pytest.mark.parametrize("seed", [0, 1])
def test_the_clean_feed_is_quiet(seed):
    found = oddlot.replay(as_delivered(simulate(21, per_day=2_000, seed=seed)), feed_config())
    assert found.summary["alerts"] <= 3
    assert set(found.incidents["kind"]) <= {"outliers"}


@pytest.mark.parametrize("kind", PLANTERS)
def test_each_lasting_fault_opens_one_incident(run, kind):
    _, faults, found = run
    [fault] = [fault for fault in faults if fault.kind == kind]
    assert len(incidents_of(fault, found.incidents)) == 1


def test_nothing_else_is_laid_at_a_reporters_door(run):
    _, faults, found = run
    assert len(found.incidents.filter(pl.col("kind") != "outliers")) == len(faults)


@pytest.mark.parametrize("kind", RECORD_ERRORS)
def test_record_errors_alert(run, kind):
    feed, _, found = run
    assert found.scores["alert"].filter(feed[PLANTED] == kind).mean() >= 0.8


def test_right_records_rarely_alert(run):
    feed, _, found = run
    assert found.scores["alert"].filter(feed[PLANTED].is_null()).mean() < 0.001


def test_corrections_and_cancellations_close_their_alerts(run):
    feed, _, found = run
    closed = found.alerts.join(feed, left_on="record_id", right_on="ORIGINAL_UTI")
    assert set(closed.select("ACTION", "status").rows()) == {("CORR", "corrected"), ("EROR", "cancelled")}


def test_a_banks_habit_is_learned_from_its_corrections():
    feed = faulty_feed(weeks=1)[0]
    alerts = oddlot.replay(feed.drop(PLANTED), feed_config()).alerts.filter(detector="precedent")
    assert len(alerts) > 20 and set(feed[PLANTED].gather(alerts["serial"])) == {"wrong product"}
    assert alerts["explanation"][-1].endswith("usually to SWAP.")

"""The store with the real engine."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from oddlot._monitor.engine import Engine
from oddlot._monitor.outcome import ALERTS, INCIDENTS
from oddlot._monitor.store import Store, StreamWriter
from oddlot._monitor.store.history import HistoryWriter
from oddlot._monitor.store.triage import Triage
from tests.feeds import Run, batch_of, configured, scaled, trades
from tests.monitor.store.outcomes import stored

ROW = pl.int_range(pl.len())


class Monitor:
    """Starts from the store, as the live monitor does after a clean stop."""

    def __init__(self, store):
        self.writer, self.engine = StreamWriter(store), Engine(configured(), context=True)
        if state := self.writer.recover().state:
            assert self.engine.restore(state) == []

    def take(self, frame):
        outcome = self.engine.process(batch_of(frame, self.engine.config))
        self.writer.commit(outcome, {0: self.engine.received}, b"")
        self.writer.snapshot(self.engine.snapshot())
        return outcome


@pytest.fixture
def shifted():
    return scaled(trades(8000), (ROW >= 5000) & (pl.col("bank") == "North"), 0.001, "leg1", "leg2")


def test_history_then_live_equals_one_replay(store, url, shifted):
    engine = Engine(configured(), context=True)
    with HistoryWriter(url, engine) as history:
        for outcome in Run(shifted[:5500], engine=engine, size=2000).outcomes:
            history.write(outcome)
    Monitor(store).take(shifted[5500:])
    whole, alerts = Run(shifted), stored(store, "alerts")
    same = [name for name in ALERTS if name not in ("position", "slice_id")]
    assert_frame_equal(alerts.select(same), whole.alerts.select(same))
    assert_frame_equal(stored(store, "incidents").select(*INCIDENTS), whole.incidents, check_row_order=False)
    assert alerts["historical"].to_list() == (alerts["serial"] < 5500).to_list()
    assert stored(store, "incidents").filter(kind="shift")["historical"].to_list() == [False]
    assert stored(store, "counts")["received"].sum() == len(shifted)


def test_an_expected_pattern_is_muted_when_it_repeats_after_a_restart(sqlite_url):
    feed = trades(6000)
    theirs = feed.with_row_index().filter(bank="North", pair="USD/ILS")["index"]
    first, again = theirs.filter(theirs > 4000)[0], theirs.filter(theirs > 5500)[0]
    feed = scaled(feed, ROW.is_in([first, again]), 1000, "leg2")
    with Store(sqlite_url, create=True) as store:
        alerts = Monitor(store).take(feed[:5000]).alerts
        Triage(store).judge("expected", alerts.filter(serial=first)["alert_id"].to_list())
    with Store(sqlite_url) as store:
        Monitor(store).take(feed[5000:])
        planted = Triage(store).alerts().filter(pl.col("serial").is_in([first, again])).sort("serial")
    assert planted["verdict", "muted"].rows() == [("expected", True)] * 2  # The repeat joins a judged item.


def test_an_accepted_level_closes_its_shift_and_stops_the_alerts(sqlite_url, shifted):
    with Store(sqlite_url, create=True) as store:
        desk = Triage(store)
        before = Monitor(store).take(shifted[:6500]).alerts.filter(reporter="North")
        desk.accept_level(desk.incidents(kind="shift")["incident_id"].item())
        monitor = Monitor(store)
        (request,) = monitor.writer.pending_accepts()
        monitor.writer.commit_accept(request, monitor.engine.accept_level(request.incident_id))
        after = monitor.take(shifted[6500:]).alerts.filter(reporter="North")
        assert desk.incidents(kind="shift").is_empty()
    assert before.height > 300 and after.height < 20

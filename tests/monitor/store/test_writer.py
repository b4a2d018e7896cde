import json
import sqlite3
from contextlib import contextmanager
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
import sqlalchemy as sa
from polars.testing import assert_frame_equal

from oddlot._monitor.config.outputs import StoreSettings
from oddlot._monitor.outcome import ALERTS, INCIDENTS, TIME
from oddlot._monitor.store import FencedError, Store, StoreUnavailableError, StreamWriter, connecting
from oddlot._monitor.store.rows import now, unpack_slice
from oddlot._monitor.store.triage import Triage
from tests.monitor.store.outcomes import NOON, alert, commit, count, incident, outcome, stored

LATER = NOON + timedelta(hours=1)
EVERYTHING = {
    "alerts": [alert(1, slice_id="s")],
    "incidents": [incident()],
    "rejects": [{"serial": 2, "position": "t:0:2", "reason": "no time"}],
    "findings": [{"finding_id": "f", "detector": "bootlier"}],
    "counts": [count(10)],
    "slices": [{"slice_id": "s", "times": [NOON, LATER], "values": [1.5, -2.0]}],
}


def assert_stored_once(store):
    assert {table: stored(store, table).height for table in EVERYTHING} == dict.fromkeys(EVERYTHING, 1)
    assert stored(store, "counts")["received"].item() == 10
    assert stored(store, "streams")["received"].item() == 11
    assert stored(store, "batch_log").height == 1


def test_a_batch_comes_back_as_it_went_in(store, writer):
    commit(writer, **EVERYTHING)
    assert_stored_once(store)
    assert_frame_equal(stored(store, "alerts").select(*ALERTS), outcome(**EVERYTHING).alerts)
    assert_frame_equal(stored(store, "incidents").select(*INCIDENTS), outcome(**EVERYTHING).incidents)
    assert unpack_slice(*stored(store, "slices")["times", "values"].row(0)).rows() == [(NOON, 1.5), (LATER, -2.0)]


def test_later_batches_add_up_update_and_correct(store, writer):
    commit(writer, alerts=[alert(1)], incidents=[incident()], counts=[count(10, last_seen=LATER)])
    commit(
        writer,
        alerts=[alert(7, record_id="r1")],
        corrections=[{"alert_id": "a1", "status": "corrected"}],
        incidents=[incident(kind="shift", records=2, closed_at=LATER)],
        counts=[count(5)],
    )
    assert stored(store, "alerts")["status"].to_list() == ["corrected", "open"]
    assert stored(store, "incidents")["kind", "records", "closed_at"].rows() == [("shift", 2, LATER)]
    assert stored(store, "counts")["received", "last_seen"].rows() == [(15, LATER)]


def test_a_successor_resumes_and_fences_every_write(store, writer):
    writer.move({0: 5, 1: 7}, source={"topic": "t"})
    commit(writer)
    neighbour, successor = StreamWriter(store, "3"), StreamWriter(store)
    assert (successor.offsets, successor.source, successor.received) == ({0: 15, 1: 7}, {"topic": "t"}, 10)
    for write in (
        lambda: commit(writer, alerts=[alert(1)]),
        lambda: writer.snapshot({"a": np.zeros(1)}),
        lambda: writer.heartbeat(0),
        lambda: writer.move({}),
        lambda: writer.report_feed_silence("Quiet", now()),
        lambda: writer.mark_sent([1]),
        writer.release,
    ):
        with pytest.raises(FencedError, match="taken over"):
            write()
    commit(neighbour, alerts=[alert(2)])
    assert stored(store, "alerts")["alert_id"].to_list() == ["a2"]


@pytest.mark.parametrize("committed", [False, True])
def test_a_retry_doubles_nothing_whether_or_not_the_first_try_landed(store, writer, monkeypatch, committed):
    writing = store.writing

    @contextmanager
    def losing_the_answer(**options):
        with writing(**options) as connection:
            yield connection
            if not committed:
                raise StoreUnavailableError
        raise StoreUnavailableError

    with monkeypatch.context() as patch, pytest.raises(StoreUnavailableError):
        patch.setattr(store, "writing", losing_the_answer)
        commit(writer, **EVERYTHING)
    assert stored(store, "alerts").height == committed
    commit(writer, **EVERYTHING)
    assert_stored_once(store)
    assert len(writer.unsent()) == 2


def test_a_locked_or_full_sqlite_store_asks_for_a_retry(sqlite_url, monkeypatch):
    monkeypatch.setattr(connecting, "WAIT_SECONDS", 0.05)
    with Store(sqlite_url, create=True) as store:
        writer, batch = StreamWriter(store), EVERYTHING | {"alerts": [alert(1, record="x" * 90_000)]}
        other = sqlite3.connect(store.name)
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreUnavailableError, match="locked"):
            commit(writer, **batch)
        other.close()
        with store.reading() as connection:
            connection.exec_driver_sql("PRAGMA max_page_count = 1")
        with pytest.raises(StoreUnavailableError, match="full"):
            commit(writer, **batch)
        store.engine.dispose()  # The limit lasts as long as the connection.
        commit(writer, **batch)
        assert_stored_once(store)


def test_a_postgres_outage_asks_for_a_retry(postgres, postgres_url):
    with Store(postgres_url, create=True) as store:
        writer = StreamWriter(store)
        postgres.stop()
        try:
            with pytest.raises(StoreUnavailableError):
                commit(writer, **EVERYTHING)
        finally:
            postgres.start()
        commit(writer, **EVERYTHING)
        assert_stored_once(store)


def test_an_owner_paused_inside_a_transaction_cannot_keep_its_successor_out(postgres_url, monkeypatch):
    with Store(postgres_url, create=True) as store:
        paused = StreamWriter(store)
        with pytest.raises(StoreUnavailableError), monkeypatch.context() as patch:
            patch.setattr(connecting, "ABANDONED_TRANSACTION_SECONDS", 1)
            with store.writing() as connection:
                patch.undo()
                connection.execute(sa.text("UPDATE streams SET received = 99"))
                successor = StreamWriter(store)
        assert (successor.epoch, successor.received) == (paused.epoch + 1, 0)


def test_no_cell_wedges_a_write(store, writer):
    noise = "".join(map(chr, np.random.default_rng(1).integers(0x20000, 0x2A000, 300_000)))
    odd = [
        alert(number, **dict.fromkeys(("reporter", "segment", "record_id", "record"), text), value=value)
        for number, (text, value) in enumerate([("a\0b", np.nan), (noise, np.inf), ("a'b\"; --", 1e308)])
    ]
    counts = [count(1, reporter=name) for name in (noise, noise + "!", "a\0b")]
    batch = outcome(alerts=odd, incidents=[incident(reporter=noise)], counts=counts)
    batch.alerts.replace_column(2, pl.Series("time", [-(2**62), 0, 2**62]).cast(TIME))
    writer.commit(batch, {0: 1}, b"\0")
    assert stored(store, "alerts")["reporter"].to_list() == ["a\ufffdb", noise[:512], "a'b\"; --"]
    assert stored(store, "alerts")["value"].to_list() == [None, np.inf, 1e308]
    assert stored(store, "counts")["received"].sum() == 3
    assert all(json.loads(message.payload) for message in writer.unsent())


def test_the_outbox_holds_messages_until_they_are_sent(store, writer):
    commit(writer, alerts=[alert(1, record="{}")], incidents=[incident()])
    commit(StreamWriter(store, "no outbox"), alerts=[alert(2)])
    first, second = writer.unsent()
    assert (first.key, second.key) == ("i1", "a1")
    sent = json.loads(second.payload)
    assert (sent["type"], sent["value"], sent["muted"], "record" in sent) == ("alert", 12.5, False, False)
    writer.mark_sent([first.id])
    assert StreamWriter(store).unsent() == [second]
    assert stored(store, "outbox").height == 1


def test_the_topic_has_one_silence_however_many_monitors_notice(store, writer):
    for owner in (writer, writer, StreamWriter(store, "1")):
        owner.report_feed_silence("Nothing has come for an hour", now())
    assert stored(store, "incidents")["kind", "closed_at"].rows() == [("silence", None)]
    writer.close_feed_silence()
    writer.close_feed_silence()
    assert [json.loads(message.payload)["closed_at"] is None for message in writer.unsent()] == [True, False]
    writer.report_feed_silence("Again", now())
    assert stored(store, "incidents")["closed_at"].is_null().to_list() == [False, True]


def test_incidents_that_the_engine_forgot_are_closed(store, writer):
    commit(writer, incidents=[incident(1), incident(2)])
    commit(StreamWriter(store, "1"), incidents=[incident(3)])
    writer.report_feed_silence("Quiet", now())
    writer.close_forgotten(["i2"], LATER)
    assert stored(store, "incidents")["closed_at"].to_list() == [LATER, None, None, None]


def test_the_heartbeat_shows_lag_trouble_and_a_clean_stop(store, writer):
    writer.heartbeat(42, NOON, "Kafka is down")
    assert stored(store, "streams")["running", "lag", "clock", "problem"].row(0) == (True, 42, NOON, "Kafka is down")
    writer.release()
    assert not stored(store, "streams")["running"].item()


def test_retention_is_off_by_default_and_spares_what_is_open_or_judged(store, writer, url):
    commit(writer, **EVERYTHING)
    commit(writer, counts=[count(1, bucket=NOON + timedelta(days=365))])  # January's scorecard is no longer kept.
    closed = [incident(number, closed_at=LATER) for number in (2, 3)]
    commit(
        writer, incidents=closed, alerts=[alert(2, incident_id="i2"), alert(3, incident_id="i3", status="corrected")]
    )
    commit(writer, alerts=[alert(4, incident_id=None, status="cancelled")])
    Triage(store).judge("error", ["a2"])
    assert writer.prune() == 0
    for retention, deleted in ((timedelta(days=1), 0), (timedelta(microseconds=1), 6)):
        with Store(StoreSettings(url=url, retention=retention)) as keeping:
            assert StreamWriter(keeping).prune() == deleted
    assert stored(store, "alerts")["alert_id"].to_list() == ["a1", "a2"]
    assert stored(store, "incidents")["incident_id"].to_list() == ["i1", "i2"]
    assert stored(store, "slices").height == 1

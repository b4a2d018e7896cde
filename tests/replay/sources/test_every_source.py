"""What every source promises."""

import time
from contextlib import contextmanager

import pytest

from oddlot._monitor.errors import OddlotError
from oddlot._monitor.live.stream import Stream
from oddlot._monitor.store import Store, StoreUnavailableError, StreamWriter, backups
from tests.monitor.live.site import trades
from tests.monitor.live.test_faults import crashing, run_and_crash
from tests.support import wait_for

FEED = trades()[:3000]


@pytest.fixture(params=["topic", "folder", "sqlite", "postgres"])
def site(request, open_site, monkeypatch):
    for module in ("reading.feed", "sources.table"):  # So that a crash can fall within a file or a stretch.
        monkeypatch.setattr(f"oddlot._replay.{module}.BATCH_ROWS", 1000)
    monkeypatch.setattr("oddlot._replay.sources.database.ROWS_AT_ONCE", 600)
    return open_site(request.param)


def test_crashes_on_either_side_of_a_commit_leave_what_a_replay_gives(site):
    site.publish(FEED[:2500])
    for after in (True, False):
        with crashing(StreamWriter, "commit", after):
            site.run()
        site.publish(FEED[2500:2700] if after else FEED[2700:])
    site.run()
    site.assert_equals_replay(FEED)
    assert site.run()["received"] == 0


@pytest.mark.parametrize("site", ["folder", "sqlite", "postgres"], indirect=True)
def test_recovery_rebuilds_the_very_same_state_though_the_source_has_changed(site, monkeypatch, logged):
    states, close = [], Stream.close

    def note(stream):
        states.append({name: array.tobytes() for name, array in stream.engine.snapshot().items()})
        close(stream) if len(states) > 1 else pytest.fail("crash")

    monkeypatch.setattr(Stream, "close", note)
    site.publish(FEED)
    with pytest.raises(pytest.fail.Exception):
        site.run()
    site.spoil()
    assert site.run()["received"] == 0
    assert states[0] == states[1]
    assert logged("recovering") and not logged("records_unlearned")


def test_while_the_store_is_down_the_lag_is_true_and_a_lost_answer_doubles_nothing(site, monkeypatch):
    writing, trouble = Store.writing, []

    @contextmanager
    def troubled(store, **options):
        if "down" in trouble:
            raise StoreUnavailableError("The disk is full.")
        with writing(store, **options) as connection:
            yield connection
            received = connection.exec_driver_sql("SELECT received FROM streams").scalar()
        if "unanswered" in trouble and received > 1000:
            trouble.clear()
            raise StoreUnavailableError("The connection broke.")

    site.publish(FEED[:1000])
    with site.running():
        site.await_received(1000)
        wait_for(lambda: site.metric("oddlot_ready") and not site.metric("oddlot_consumer_lag_records"))
        monkeypatch.setattr(Store, "writing", troubled)
        trouble += ["down", "unanswered"]
        wait_for(lambda: not site.metric("oddlot_store_up"))
        site.publish(FEED[1000:])
        wait_for(lambda: site.metric("oddlot_consumer_lag_records") == pytest.approx(2000, rel=0.05), 30)
        trouble.remove("down")
        wait_for(lambda: site.metric("oddlot_records_total") == len(FEED))
    assert not trouble
    site.assert_equals_replay(FEED)


def test_after_a_restore_all_that_followed_is_read_again(site, tmp_path):
    run_and_crash(site, FEED[:1200])
    backups.back_up(tmp_path / "oddlot.db", tmp_path / "copy.db")
    site.publish(FEED[1200:])
    site.run()
    backups.restore(tmp_path / "copy.db", tmp_path / "oddlot.db")
    assert site.run()["received"] == 1800
    site.assert_equals_replay(FEED)


def test_a_missing_source_ends_a_run_that_should_end(site):
    source = site.config.source
    key = "folder" if source.folder else "table" if source.table else None
    site.configure(**({"source": {key: str(site.folder / "absent")}} if key else {"kafka": {"topic": "absent"}}))
    began = time.monotonic()
    with pytest.raises(OddlotError, match="absent"):
        site.run()
    assert time.monotonic() - began < 20

"""Whatever fails, nothing is lost and nothing is doubled."""

import signal
import sqlite3
from contextlib import closing, contextmanager

import polars as pl
import pytest

from oddlot._monitor.errors import OddlotError
from oddlot._monitor.kafka import confluent
from oddlot._monitor.kafka.client import ADAPTERS, UnreachableError
from oddlot._monitor.live.stream import Stream
from oddlot._monitor.store import FencedError, Store, StoreUnavailableError, StreamWriter, connecting
from oddlot._monitor.store.triage import Triage
from oddlot._replay.publish import json_lines
from tests.monitor.live import drills
from tests.monitor.live.site import trades
from tests.support import free_port, wait_for


class CrashError(Exception):
    pass


@contextmanager
def crashing(owner, method, after=False):
    """The monitor dies at its first call of the method, before or after that has its effect."""
    real = getattr(owner, method)

    def crash(*arguments):
        if after:
            real(*arguments)
        raise CrashError

    with pytest.MonkeyPatch.context() as patch, pytest.raises(CrashError):
        patch.setattr(owner, method, crash)
        yield


def run_and_crash(site, part):
    """Everything is stored, but no snapshot is taken at the end."""
    site.publish(part)
    with crashing(Stream, "close"):
        site.run()


def sqlite(site):
    return closing(sqlite3.connect(site.folder / "oddlot.db", isolation_level=None, timeout=30))


@pytest.mark.parametrize("step", ["commit", "snapshot", "move"])
@pytest.mark.parametrize("after", [False, True])
def test_a_crash_on_either_side_of_each_write(site, step, after):
    feed = trades()
    site.publish(feed[:1500])
    site.run()
    site.publish(feed[1500:3000])
    with crashing(StreamWriter, step, after):
        site.run()
    site.publish(feed[3000:])
    site.run()
    site.assert_equals_replay(feed)


@pytest.mark.both_brokers
def test_random_kills_leave_what_a_replay_gives(site):
    drills.kill_repeatedly(site, trades(), kills=3)
    site.assert_equals_replay(trades())


@pytest.mark.parametrize("client", ADAPTERS)
@pytest.mark.both_brokers
def test_recovery_over_several_partitions_rebuilds_the_very_same_state(make_site, client, monkeypatch):
    monkeypatch.setattr("oddlot._monitor.kafka.reader.MOST_MESSAGES", 700)
    monkeypatch.setattr("oddlot._monitor.kafka.reader.MOST_BUFFERED_BYTES", 100_000)
    site, states = make_site(4, kafka={"client": client}), []
    site.publish(trades())

    def crash(stream):
        states.append({name: array.tobytes() for name, array in stream.engine.snapshot().items()})
        raise CrashError

    monkeypatch.setattr(Stream, "close", crash)
    for _ in range(2):
        with pytest.raises(CrashError):
            site.run()
    assert len(site.table("batch_log")) > 1
    assert states[0] == states[1]
    site.assert_counted_once(len(trades()))


def test_an_accepted_level_is_relearned_in_its_place(make_site, tmp_path):
    feed, stored = trades(1500), []
    cut = feed["planted_fault"].eq("unit shift").arg_true()[40]
    for crashes in (False, True):
        site = make_site(store={"url": f"sqlite:///{tmp_path}/{crashes}.db"})
        run_and_crash(site, feed[:cut])
        shift = site.table("incidents").filter(pl.col("closed_at").is_null(), kind="shift")["incident_id"].item()
        with Store(site.config.store) as store:
            Triage(store).accept_level(shift)
        if crashes:
            run_and_crash(site, feed[:0])
        else:
            site.run()
        assert site.table("incidents").filter(incident_id=shift)["closed_at"].item()
        site.publish(feed[cut:])
        site.run()
        stored.append(site.table("alerts", "alert_id", "p_value", "incident_id").sort("alert_id"))
    assert stored[0].equals(stored[1])


def test_a_damaged_snapshot_gives_way_to_the_one_before(site, logged):
    feed = trades()
    for part in (feed[:1000], feed[1000:2500]):
        site.publish(part)
        site.run()
    newest = site.table("snapshots").sort("sequence")["slot"][-1]
    with sqlite(site) as database:
        database.execute("UPDATE chunks SET data = zeroblob(length(data)) WHERE slot = ?", [newest])
    site.publish(feed[2500:])
    site.run()
    assert logged("snapshot_damaged")
    site.assert_equals_replay(feed)


def test_a_changed_configuration_says_what_it_relearns(site, logged):
    site.publish(trades()[:1000])
    site.run()
    site.configure(fields={"segment": ["CCY1"]})
    site.publish(trades()[1000:])
    site.run()
    assert any("fields.segment" in record.getMessage() for record in logged("configuration_changed"))
    site.assert_counted_once(len(trades()))


@pytest.mark.parametrize("client", ADAPTERS)
@pytest.mark.both_brokers
def test_retention_is_reported_and_reading_goes_on_from_the_oldest_record(make_site, logged, client):
    site, feed = make_site(kafka={"client": client}), trades()
    run_and_crash(site, feed[:2000])
    site.publish(feed[2000:])
    site.broker.delete_records(site.topic, before=2300)
    site.run()
    assert [record.facts["records"] for record in logged("records_unlearned") + logged("records_lost")] == [2000, 300]
    site.assert_counted_once(len(feed) - 300)
    assert site.table("alerts")["serial"].max() > 2000


@pytest.mark.parametrize("size", [500, 2500], ids=["shorter", "longer"])
@pytest.mark.both_brokers
def test_a_topic_recreated_while_stopped_is_read_from_its_start(site, logged, size):
    feed = trades()
    run_and_crash(site, feed[:1500])
    site.broker.delete_topic(site.topic)
    site.broker.topic(name=site.topic)
    site.publish(feed[1500 : 1500 + size])
    assert site.run()["received"] == size
    assert len(logged("topic_replaced")) == 1
    assert site.run()["received"] == 0


@pytest.mark.parametrize("client", ADAPTERS)
@pytest.mark.usefixtures("kafka")
def test_a_running_monitor_follows_a_recreated_topic_and_added_partitions(make_site, logged, client):
    site, feed = make_site(kafka={"client": client}), trades()
    site.publish(feed[:1500])
    with site.running():
        site.await_received(1500)
        site.broker.delete_topic(site.topic)
        site.broker.topic(name=site.topic)
        site.broker.send(site.topic, json_lines(feed[1500:2000]))
        site.await_received(2000)
        site.broker.add_partitions(site.topic, 3)
        site.broker.send(site.topic, json_lines(feed[2000:]), partition=2)
        site.await_received(len(feed))
    assert site.received() == len(feed)
    assert len(logged("topic_replaced")) == len(logged("partitions_added")) == 1


def test_messages_that_come_with_an_error_are_read_again(site, monkeypatch):
    poll, errors = confluent.Consumer.poll, [UnreachableError("Broken.")]

    def failing(*arguments):
        if len(messages := poll(*arguments)) and errors:
            raise errors.pop()
        return messages

    monkeypatch.setattr(confluent.Consumer, "poll", failing)
    site.publish(trades())
    site.run()
    assert not errors
    site.assert_equals_replay(trades())


def test_a_locked_store_is_waited_for(site, logged, monkeypatch):
    monkeypatch.setattr(connecting, "WAIT_SECONDS", 0.1)
    feed = trades()
    site.publish(feed[:1000])
    with site.running():
        wait_for(lambda: logged("watching"))
        with sqlite(site) as database:
            database.execute("BEGIN IMMEDIATE")
            site.publish(feed[1000:])
            wait_for(lambda: logged("store_unavailable"))
            assert site.metric("oddlot_store_up") == 0
        site.await_received(len(feed))
    site.assert_equals_replay(feed)


def test_a_full_store_is_waited_for(site, logged, monkeypatch):
    writing, pages = Store.writing, [2**30]

    @contextmanager
    def cramped(store, **options):
        with writing(store, **options) as connection:
            connection.exec_driver_sql(f"PRAGMA max_page_count = {pages[0]}")
            yield connection

    monkeypatch.setattr(Store, "writing", cramped)
    with site.running():
        wait_for(lambda: logged("watching"))
        pages[0] = 1
        site.publish(trades())
        assert "full" in wait_for(lambda: logged("store_unavailable"))[0].getMessage()
        # A small first batch may still fit in the store's last pages.
        wait_for(lambda: site.metric("oddlot_consumer_lag_records") == len(trades()) - site.received() > 0, 30)
        pages[0] = 2**30
        site.await_received(len(trades()))
    site.assert_equals_replay(trades())


def test_a_commit_whose_answer_is_lost_is_not_doubled(site, monkeypatch):
    writing, losses = Store.writing, [StoreUnavailableError("The connection broke.")]

    @contextmanager
    def unanswered(store, **options):
        with writing(store, **options) as connection:
            yield connection
            has_batch = connection.exec_driver_sql("SELECT count(*) FROM batch_log").scalar()
        if has_batch and losses:
            raise losses.pop()

    site.run()
    monkeypatch.setattr(Store, "writing", unanswered)
    site.publish(trades())
    site.run()
    assert not losses
    site.assert_equals_replay(trades())


@pytest.mark.both_brokers
def test_outages_of_the_broker_and_of_postgresql(make_site, postgres, postgres_url, logged):
    site, feed = make_site(3, store={"url": postgres_url}, kafka={"silence_after": "1s"}), trades()
    other = make_site(kafka={"client": "kafka-python"})
    for each in (site, other):
        each.publish(feed[:1500])
    with site.running(), other.running():
        site.await_received(1500)
        other.await_received(1500)
        site.broker.stop(signal.SIGTERM)
        try:
            wait_for(lambda: site.metric("oddlot_broker_up") == other.metric("oddlot_broker_up") == 0)
            assert "Cannot reach Kafka" in wait_for(lambda: site.table("streams")["problem"].item())
        finally:
            site.broker.start()
        postgres.stop("immediate")
        try:
            for each in (site, other):
                each.publish(feed[1500:])
            wait_for(lambda: logged("store_unavailable"))
        finally:
            postgres.start()
        site.await_received(len(feed))
        other.await_received(len(feed))
    site.assert_counted_once(len(feed))
    other.assert_equals_replay(feed)


def test_a_second_monitor_takes_over_and_fences_the_first(site, logged):
    feed = trades()
    site.publish(feed[:2000])
    with site.running() as older:
        site.await_received(2000)
        with site.running():
            assert isinstance(older.exception(60), FencedError)
            site.publish(feed[2000:])
            site.await_received(len(feed))
            wait_for(lambda: logged("metrics_serving")[1:] and site.metric("oddlot_records_total") == len(feed) - 2000)
    site.assert_equals_replay(feed)


def test_a_monitor_that_cannot_reach_kafka_says_so_and_fences_no_one(site, logged):
    site.run()
    site.configure(kafka={"brokers": f"127.0.0.1:{free_port()}"})
    with site.running() as monitor:
        assert "Cannot reach Kafka" in wait_for(lambda: logged("kafka_unavailable"))[0].getMessage()
    assert monitor.result()["received"] == 0
    assert site.table("streams")["epoch"].item() == 1


def test_a_store_keeps_to_its_kind_of_state(site):
    site.run()
    site.configure(kafka={"state": "partition"})
    with pytest.raises(OddlotError, match=r'holds the baselines of `kafka.state = "topic"`'):
        site.run()

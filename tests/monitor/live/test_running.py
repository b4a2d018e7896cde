"""A monitor on a healthy topic."""

import json
import signal
from contextlib import closing

import polars as pl
import pytest
from confluent_kafka import Consumer, TopicPartition

from oddlot._detectors.registry import DETECTORS
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.kafka.client import ADAPTERS, open_consumer
from oddlot._monitor.kafka.sampling import read_extents
from oddlot._replay.publish import json_lines
from oddlot._replay.simulation import simulate
from tests.monitor.live import drills
from tests.monitor.live.site import trades
from tests.services.kafka import PASSWORD, USER
from tests.support import oddlot, shared, wait_for


@pytest.mark.parametrize("client", ADAPTERS)
def test_a_stopped_and_restarted_monitor_equals_a_replay(make_site, client):
    site, feed = make_site(kafka={"client": client}), trades()
    for part in (feed[:1777], feed[1777:]):
        site.publish(part)
        assert site.run()["received"] == len(part)
    site.assert_equals_replay(feed)
    with closing(Consumer({"bootstrap.servers": site.broker.address, "group.id": site.topic})) as lag_tool:
        assert lag_tool.committed([TopicPartition(site.topic, 0)], 30)[0].offset == len(feed)


@pytest.mark.usefixtures("kafka")
def test_the_real_day_gives_the_alerts_of_its_replay_across_a_stop(make_site, tmp_path):
    day = shared("data/raw/CFTC_CUMULATIVE_FOREX_2024_01_22.zip")
    site = make_site(base=day.with_suffix(".toml").read_text())
    monitor = site.spawn()
    oddlot("publish", day, "--config", site.path)
    site.await_received(1)
    monitor.send_signal(signal.SIGTERM)
    assert monitor.wait(30) == 0
    lines = [json.loads(line) for line in monitor.log.read_text().splitlines()]
    assert lines[-1]["event"] == "stopped"
    assert lines[-1]["received"] + site.run()["received"] == 30_243
    oddlot("replay", day, "--config", site.path, "--alerts", tmp_path / "alerts.parquet")
    replayed = pl.read_parquet(tmp_path / "alerts.parquet")["alert_id", "record_id", "value", "p_value", "incident_id"]
    assert len(replayed) and site.table("alerts", *replayed.columns).sort("alert_id").equals(replayed.sort("alert_id"))


@pytest.mark.parametrize("detector", DETECTORS)
def test_each_detector_alerts_alone_under_its_own_name(make_site, detector):
    site = make_site(alerts={"detectors": [detector]})
    feed = simulate(2, 3000)
    wrong = feed.filter(CCY1="EUR", CCY2="USD", PRODUCT="SPOT")["UTI"][-400]
    feed = feed.with_columns(pl.col("RATE") * pl.when(UTI=wrong).then(1000).otherwise(1))
    site.publish(feed)
    with site.running():
        site.await_received(len(feed))
        wait_for(lambda: site.metric("oddlot_records_total") == len(feed))
        alerts = site.table("alerts").filter(detector=detector)
        wait_for(lambda: site.metric("oddlot_alerts_total", detector=detector) == len(alerts), 10)
    assert wrong in alerts["record_id"]
    site.assert_equals_replay(feed)


def test_bad_messages_are_set_aside_with_their_offsets(site):
    good = json_lines(simulate(1, 200)[:100])
    good[60] = json.dumps(json.loads(good[60]) | {"AMOUNT1": "1,000", "AMOUNT2": None, "RATE": None}, indent=2).encode()
    site.broker.send(site.topic, [*good[:10], good[0][:30], b"\xff\0", *good[10:], b"", None, good[0] + good[1]])
    totals = site.run()
    assert (totals["received"], totals["rejected"]) == (104, 4)
    assert site.table("rejects", "position", "reason").rows() == [
        (f"{site.topic}:0:10", "the message is not valid JSON"),
        (f"{site.topic}:0:11", "the message is not UTF-8"),
        (f"{site.topic}:0:102", "the message is empty"),
        (f"{site.topic}:0:104", "the message is not valid JSON"),
    ]


def test_a_column_that_never_appears_is_named_with_its_nearest_match(site, logged):
    site.publish(simulate(1, 50).rename({"RATE": "RATES"}))
    site.run()
    [warning] = logged("column_missing")
    assert "'RATE'. Did you mean 'RATES'?" in warning.getMessage()


@pytest.mark.usefixtures("kafka")
def test_a_backlog_over_several_partitions_raises_no_false_silence_or_volume(make_site):
    site, feed = make_site(5), simulate(28, 1500)
    site.publish(feed)
    assert site.run()["received"] == len(feed)
    assert site.table("incidents").filter(pl.col("kind").is_in(["silence", "volume"])).is_empty()


def test_a_silent_topic_is_one_incident_that_ends_with_the_next_record(make_site, monkeypatch):
    site, feed = make_site(kafka={"silence_after": "0.5s"}), trades()
    due = []
    monkeypatch.setattr(
        "oddlot._monitor.engine.Engine.expects_traffic",
        lambda _, seconds, arrivals: due.append(seconds) or len(due) > 2,
    )

    def silences():
        return site.table("incidents").filter("wall_clock")["closed_at"].to_list()

    site.publish(feed[:100])
    with site.running():
        wait_for(silences)
    assert len(due) > 2 and min(due) >= 0.5
    with site.running():
        due.clear()
        wait_for(lambda: len(due) > 2)
        assert silences() == [None]
        monkeypatch.setattr("oddlot._monitor.engine.Engine.expects_traffic", lambda *_: False)
        site.publish(feed[100:101])
        wait_for(lambda: silences() != [None])
    assert len(silences()) == 1


@pytest.mark.parametrize("client", ADAPTERS)
def test_alerts_and_incidents_reach_the_alert_topic_with_their_ids(make_site, kafka, client):
    site = make_site(kafka={"alert_topic": kafka.topic(), "client": client})
    site.publish(trades())
    site.run()
    with closing(
        open_consumer(site.config.kafka.model_copy(update={"topic": site.config.kafka.alert_topic}))
    ) as reader:
        messages, keys = read_extents(reader, reader.extents())
    stored = {*site.table("alerts")["alert_id"], *site.table("incidents")["incident_id"]}
    assert stored and {key.decode() for key in keys} == stored
    assert {json.loads(value)["type"] for value in messages.values} == {"alert", "incident"}
    assert site.table("outbox").is_empty()


def test_a_missing_topic_ends_a_run_that_should_end_and_is_awaited_by_others(site, logged):
    site.configure(kafka={"topic": f"{site.topic}-later"})
    with pytest.raises(OddlotError, match="has no topic"):
        site.run()
    with site.running():
        wait_for(lambda: logged("kafka_unavailable"))
        site.broker.topic(name=site.config.kafka.topic)
        site.publish(trades()[:10])
        site.await_received(10)


def test_a_password_reaches_neither_log_nor_store_and_a_wrong_one_is_one_message(site, kafka, monkeypatch):
    site.publish(trades())
    login = {"mechanism": "SCRAM-SHA-256", "username": USER, "password": {"env": "KAFKA_PASSWORD"}}
    security = {"ca_file": str(kafka.folder / "broker.crt"), **login}
    site.configure(kafka={"brokers": kafka.listeners["SASL_SSL"], "security": security})
    monkeypatch.setenv("KAFKA_PASSWORD", "mistaken")
    refused = oddlot("run", "--config", site.path, status=2).stderr
    assert refused.count("refused the user name or password") == 1 and "mistaken" not in refused
    monkeypatch.setenv("KAFKA_PASSWORD", PASSWORD)
    log = oddlot("run", "--config", site.path, "--stop-at-end").stderr
    assert site.received() == len(trades())
    assert PASSWORD not in log and trades()["BANK_NAME"][0] not in log
    assert all(PASSWORD.encode() not in file.read_bytes() for file in site.folder.iterdir())


@pytest.mark.usefixtures("kafka")
def test_ever_new_segments_do_not_grow_the_state(make_site):
    site = make_site(base=drills.GROWING, limits={"baselines": 1000, "reporters": 20, "ids": 1000})
    sizes = []
    for step in range(4):
        site.publish(drills.ever_new(step * 65_536, 65_536))
        site.run()
        sizes.append(site.table("chunks", "data")["data"].bin.size().sum())
    assert 0 < sizes[3] < 1.1 * sizes[2]

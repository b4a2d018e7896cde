"""Several monitors that share a topic."""

from contextlib import closing

import polars as pl
import pytest

from oddlot._monitor.errors import OddlotError
from oddlot._monitor.kafka.client import ADAPTERS, open_consumer
from oddlot._monitor.live.group import spread_reporters
from oddlot._monitor.store import FencedError, Store, StoreUnavailableError, StreamWriter
from oddlot._replay.publish import json_lines
from tests.monitor.live import drills
from tests.monitor.live.site import trades
from tests.support import wait_for


@pytest.mark.parametrize(
    ("client", "broker"),
    [("confluent-kafka", "embedded_kafka"), *((client, "kafka") for client in ADAPTERS)],
    indirect=["broker"],
)
def test_a_group_with_one_killed_one_paused_and_one_added_loses_and_doubles_nothing(make_site, postgres_url, client):
    site = make_site(6, store={"url": postgres_url}, kafka={"client": client})
    drills.disturb_a_group(site, trades(1500))
    site.assert_equals_replay(trades(1500), partitions=6)


@pytest.mark.parametrize("client", ADAPTERS)
@pytest.mark.usefixtures("kafka")
def test_state_stays_with_its_partition_across_a_restart(make_site, client):
    site, feed = make_site(2, kafka={"state": "partition", "client": client}), trades(1500)
    for part in (feed[:7000], feed[7000:]):
        site.publish(part)
        assert site.run()["received"] == len(part)
    site.assert_equals_replay(feed, partitions=2)


@pytest.mark.usefixtures("kafka")
def test_a_member_that_the_broker_will_never_take_ends_with_the_cause(make_site):
    options = {"group.protocol": "consumer", "group.remote.assignor": "unheard-of"}
    with pytest.raises(OddlotError, match=r"(?i)ended this client.*assignor"):
        make_site(2, kafka={"state": "partition", "options": options}).run()


@pytest.mark.usefixtures("kafka")
def test_of_two_members_with_one_instance_id_the_older_ends_with_the_cause(make_site, logged):
    options = {"group.instance.id": "twin", **drills.QUICK_GROUP}
    site = make_site(kafka={"state": "partition", "options": options})
    with site.running() as older:
        wait_for(lambda: logged("watching"))
        with closing(open_consumer(site.config.kafka)) as twin:
            twin.join(list, list)
            wait_for(lambda: len(twin.poll(1, 0.1)) or older.done(), 30)
        assert "fenced" in str(older.exception())


def test_an_owner_paused_within_a_write_does_not_keep_its_successor_out(postgres_url):
    with Store(postgres_url, create=True) as store:
        paused, neighbour = StreamWriter(store, "0"), StreamWriter(store, "1")
        with neighbour._owning(), pytest.raises(StoreUnavailableError), paused._owning():
            assert StreamWriter(store, "0").epoch == 2
            taken_over = True
        assert taken_over
        with pytest.raises(FencedError):
            paused.heartbeat(0)


def test_a_topic_that_is_not_keyed_by_reporter_is_refused_before_anything_is_stored(make_site):
    site = make_site(2, kafka={"state": "partition"})
    for partition in (0, 1):
        site.broker.send(site.topic, json_lines(trades()[partition:400:2]), partition)
    with pytest.raises(OddlotError, match="not keyed by reporter"):
        site.run()
    site.configure(kafka={"state": "topic"})
    assert site.run()["received"] == 400


@pytest.mark.parametrize(
    ("partitions", "keys", "spread"),
    [
        ("0000", [None] * 4, 0),
        ("0011", [b"a"] * 4, 0),  # Partitions were added.
        ("0011", [None] * 4, 1),
        ("0011", [b"1", b"2", b"3", b"4"], 1),
        ("01010101", [b"a"] * 8, 1),
    ],
)
def test_what_counts_as_spread(partitions, keys, spread):
    columns = {"partition": list(partitions), "key": pl.Series(keys, dtype=pl.Binary), "timestamp": range(len(keys))}
    assert spread_reporters(pl.DataFrame(columns).with_columns(reporter=pl.lit("a"))) == spread

"""From Apache Kafka to the store: CPU time per record at two fields, and latency."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from benchmarks.river_stack import RiverStack, kafka_records
from benchmarks.timing import Row, print_rows, scaled, scratch, timed
from benchmarks.workloads import Workload, has_real_data, real_stream, shaped
from oddlot._monitor.kafka.client import open_consumer, open_producer
from oddlot._monitor.kafka.decoding import JsonDecoder
from oddlot._monitor.kafka.reader import Reader
from oddlot._replay.publish import json_lines
from tests.monitor.live.site import Site
from tests.services.kafka import Broker, apache_kafka

PEER = "river stack on kafka-python"
UNIT = "µs of CPU a record"
WARM_UP = 5_000
RATE = 1_000


@contextmanager
def new_site(broker: Broker, workload: Workload) -> Iterator[Site]:
    with scratch() as folder, Site(broker, Path(folder), base=workload.toml) as site:
        yield site


def _river_cost(site: Site) -> float:
    count = scaled(30_000)
    records = kafka_records(site.broker.address, site.topic, count + 1)
    next(records)
    stack = RiverStack(site.config)
    return timed(lambda: stack.run(records)).cpu / stack.received * 1e6


def _monitor_cost(site: Site, client: str, count: int) -> float:
    """A whole run, with its last snapshot, less a run that starts and stops on an empty topic."""
    costs = []
    for number, topic in enumerate((site.broker.topic(), site.broker.topic(), site.topic)):
        store = f"sqlite:///{site.folder}/{client}-{number}.db"
        site.configure(kafka={"client": client, "topic": topic}, store={"url": store})
        costs.append(timed(site.run).cpu)
    assert site.received() == count
    return (costs[2] - costs[1]) / count * 1e6


def _decoding_cost(site: Site, count: int) -> float:
    decoder = JsonDecoder.configured(site.config)
    with closing(open_consumer(site.config.kafka)) as consumer:
        reader = Reader(consumer)

        def read() -> None:
            reader.start({0: 0})
            while reader.positions[0] < count:
                reader.fill()
                for messages in reader.take([0]).values():
                    decoder.decode(messages.values.tolist())

        return timed(read).cpu / count * 1e6


def costs(
    broker: Broker, name: str, workload: Workload, client: str = "confluent-kafka", target: str = ""
) -> list[Row]:
    count = len(workload.frame)
    with new_site(broker, workload) as site:
        site.publish(workload.frame)
        peer = PEER, _river_cost(site)
        return [
            Row(f"run, {client}: {name}", _monitor_cost(site, client, count), UNIT, *peer, target),
            Row(f"consume and decode alone, {client}: {name}", _decoding_cost(site, count), UNIT, *peer),
        ]


def _latency(broker: Broker) -> Row:
    """A record's alerts are committed with it, so every record is timed: from produce until the store shows it."""
    count = scaled(30) * RATE
    workload = shaped(WARM_UP + count, segments=1_000)
    messages = json_lines(workload.frame[WARM_UP:])
    produced, stored = np.zeros(count), np.zeros(count)
    with new_site(broker, workload) as site:
        site.configure(kafka={"snapshot_every": "20s"})  # So that one falls within the trial.
        site.publish(workload.frame[:WARM_UP])
        site.spawn()
        site.await_received(WARM_UP)
        producer = open_producer(site.config.kafka, site.topic)
        with closing(producer), closing(sqlite3.connect(site.folder / "oddlot.db")) as store:
            began, sent, seen = time.monotonic(), 0, 0
            while seen < count:
                now = time.monotonic()
                due = min(count, int((now - began) * RATE))
                producer.send([None] * (due - sent), messages[sent:due])
                produced[sent:due], sent = now, due
                time.sleep(0.004)
                received = store.execute("SELECT received FROM streams").fetchone()[0] - WARM_UP
                stored[seen:received], seen = time.monotonic(), received
    slow = float(np.percentile(stored - produced, 99)) * 1000
    return Row("produce to store, 99th percentile: 1,000 records/s, 1,000 segments", slow, "ms", target="250 ms")


def measure() -> list[Row]:
    records = scaled(1_000_000)
    name, workload = (
        ("credit_2024", real_stream("credit_2024", records)) if has_real_data() else ("2 fields", shaped(records))
    )
    with apache_kafka() as broker:
        return [*costs(broker, name, workload, target="10 times"), _latency(broker)]


if __name__ == "__main__":
    print_rows(measure())

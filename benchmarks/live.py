"""From Apache Kafka to the store: CPU time per record with each client, latency, and publishing."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from benchmarks.river_stack import RiverStack, kafka_records
from benchmarks.timing import Row, print_rows, scaled, scratch, timed, timed_command
from benchmarks.workloads import Workload, has_real_data, real_stream, real_wide_day, shaped, simulated_fx
from oddlot._monitor.kafka.client import ADAPTERS, open_consumer, open_producer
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
def _site(broker: Broker, workload: Workload) -> Iterator[Site]:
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


def _costs(broker: Broker, name: str, workload: Workload, main: bool = False) -> Iterator[Row]:
    count = len(workload.frame)
    with _site(broker, workload) as site:
        site.publish(workload.frame)
        river = _river_cost(site)
        yield Row(f"consume and decode alone: {name}", _decoding_cost(site, count), UNIT, PEER, river)
        for client in ADAPTERS if main else ["confluent-kafka"]:
            target = "10 times" if main and client == "confluent-kafka" else ""
            yield Row(f"run, {client}: {name}", _monitor_cost(site, client, count), UNIT, PEER, river, target)


def _latency(broker: Broker) -> Row:
    """A record's alerts are committed with it, so every record is timed: from produce until the store shows it."""
    count = scaled(30) * RATE
    workload = shaped(WARM_UP + count, segments=1_000)
    messages = json_lines(workload.frame[WARM_UP:])
    produced, stored = np.zeros(count), np.zeros(count)
    with _site(broker, workload) as site:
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


def _publishing(broker: Broker, workload: Workload) -> Row:
    with _site(broker, workload) as site:
        (site.folder / "feed").mkdir()
        wall = timed_command("publish", workload.write(site.folder / "feed/feed.csv"), "--config", site.path).wall
    return Row("publish: simulated FX from CSV, start-up included", len(workload.frame) / wall, "records/s")


def measure() -> list[Row]:
    rows: list[Row] = []
    with apache_kafka() as broker:
        if has_real_data():
            rows += _costs(broker, "credit_2024", real_stream("credit_2024", scaled(1_000_000)), main=True)
            rows += _costs(broker, "real FX, 112 columns", real_wide_day(scaled(90_000)))
        simulated = simulated_fx(scaled(500_000))
        rows += _costs(broker, "simulated FX", simulated, main=not rows)
        rows += [_latency(broker), _publishing(broker, simulated)]
    return rows


if __name__ == "__main__":
    print_rows(measure())

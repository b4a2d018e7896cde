"""The baseline: the monitor that one would write with river, a record at a time."""

import csv
import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from river import anomaly, preprocessing, stats

from oddlot._monitor.config import Config

FENCE = 3 * 1.4826  # Three standard deviations, in MADs.


class RiverStack:
    """A running median and MAD per segment and field, half-space trees over all records, and a quantile threshold."""

    def __init__(self, config: Config) -> None:
        self.fields = config.fields.values
        self.segment = [name for level in config.fields.levels for name in level]
        self.baselines: dict[tuple, tuple[stats.Quantile, stats.Quantile]] = defaultdict(
            lambda: (stats.Quantile(0.5), stats.Quantile(0.5))
        )
        self.trees = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)
        self.threshold = stats.Quantile(1 - config.alerts.rate)
        self.received = self.alerts = 0

    def run(self, records: Iterable[Mapping[str, Any]]) -> "RiverStack":
        for record in records:
            self.received += 1
            self.alerts += self.is_alert(record)
        return self

    def is_alert(self, record: Mapping[str, Any]) -> bool:
        """Score a record, then learn from it."""
        segment = tuple(record.get(name) for name in self.segment)
        logs, fenced = {}, False
        for name in self.fields:
            try:
                value = logs[name] = math.log1p(abs(float(record[name])))
            except (KeyError, TypeError, ValueError):
                continue
            median, mad = self.baselines[segment, name]
            centre, spread = median.get(), mad.get()
            deviation = 0.0 if centre is None else abs(value - centre)
            fenced |= bool(spread and deviation > FENCE * spread)
            median.update(value)
            mad.update(deviation)
        if not logs:
            return False
        score, threshold = self.trees.score_one(logs), self.threshold.get()
        self.trees.learn_one(logs)
        self.threshold.update(score)
        return fenced or (threshold is not None and score > threshold)


def csv_records(path: Path, most: int | None = None) -> Iterator[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        yield from islice(csv.DictReader(file), most)


def kafka_records(brokers: str, topic: str, count: int) -> Iterator[dict[str, Any]]:
    """A topic's first messages, through kafka-python with its CRC check off."""
    from kafka import KafkaConsumer

    consumer = KafkaConsumer(
        topic, bootstrap_servers=brokers, auto_offset_reset="earliest", check_crcs=False, consumer_timeout_ms=30_000
    )
    try:
        for message in islice(consumer, count):
            yield json.loads(message.value)
    finally:
        consumer.close()

"""The baseline: the monitor that one would write with river, a record at a time."""

import csv
import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from river import anomaly, linear_model, preprocessing, stats

from oddlot._monitor.actions import CORRECTS, ORDINARY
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
            if record.get(name) in (None, ""):
                continue
            try:
                value = logs[name] = math.log1p(abs(_number(record[name])))
            except (TypeError, ValueError):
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


class LearningStack(RiverStack):
    """Also gives each new trade a risk of being corrected, by logistic regression on all its hashed cells.

    A trade is learned as right when it comes, and as wrong when a correction of it does.
    """

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.named, self.actions = config.fields, config.corrections.actions
        self.hasher, self.model = preprocessing.FeatureHasher(seed=0), linear_model.LogisticRegression()
        self.trades: dict[str, dict] = {}

    def is_alert(self, record: Mapping[str, Any]) -> bool:
        named, risk = self.named, 0.0
        action = self.actions.get(record[str(named.action)], ORDINARY)
        if action == ORDINARY:
            cells = {name: cell for name, cell in record.items() if cell and name not in (named.id, named.time)}
            features = self.trades[record[str(named.id)]] = self.hasher.transform_one(cells)
            risk = self.model.predict_proba_one(features)[True]
            self.model.learn_one(features, False)
        elif action == CORRECTS and (original := self.trades.pop(record[str(named.reference)], None)):
            self.model.learn_one(original, True)
        return super().is_alert(record) or risk > 0.5


def csv_records(path: Path, most: int | None = None) -> Iterator[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        yield from islice(csv.DictReader(file), most)


def _number(cell: Any) -> float:
    try:
        return float(cell)
    except ValueError:  # Real feeds write 5,000,000, and 250,000,000+ for a capped amount.
        return float(cell.replace(",", "").removesuffix("+"))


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

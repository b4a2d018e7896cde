"""One engine and its place in the store: the whole topic, or one partition of it."""

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import msgspec

from oddlot._monitor.config import Config
from oddlot._monitor.engine import Engine
from oddlot._monitor.kafka.client import Consumer, Extent
from oddlot._monitor.kafka.messages import Messages
from oddlot._monitor.live.batches import BatchMaker
from oddlot._monitor.live.logs import inform, warn
from oddlot._monitor.live.recovery import log_payload, relearn
from oddlot._monitor.live.resuming import TopicIdentity, is_another_topic
from oddlot._monitor.live.retrier import Retrier
from oddlot._monitor.metrics import MonitorMetrics
from oddlot._monitor.store import Store, StreamWriter

PRUNE_SECONDS = 60


@dataclass(frozen=True)
class Services:
    """What all the streams of a monitor share."""

    config: Config
    store: Store
    metrics: MonitorMetrics
    retrier: Retrier
    batches: BatchMaker
    probe_consumer: Consumer  # For every look at the topic other than reading it onwards.
    totals: Counter[str] = field(default_factory=Counter)


class Stream:
    """Making one takes it over from any other monitor, and brings its engine to where the store is."""

    def __init__(self, services: Services, partition: int | None = None) -> None:
        config, self._retrying = services.config, services.retrier.call
        self._services, self.partition = services, partition
        name = "" if partition is None else str(partition)
        self.writer = self._retrying(StreamWriter, services.store, name, outbox=bool(config.kafka.alert_topic))
        self.engine = Engine(config, stream=name, context=True)
        self._source = msgspec.convert(
            self.writer.source or {"topic": config.kafka.topic}, TopicIdentity, str_keys=True
        )
        self._unsaved = False
        self._saved_at = self._prune_at = time.monotonic()
        self._recover()

    def take(self, parts: Mapping[int, Messages], lagging: list[int] | None) -> None:
        """Score a batch, then store its results, offsets and order in one transaction."""
        began = time.monotonic()
        outcome = self.engine.process(self._retrying(self._services.batches.make, parts, lagging))
        offsets = {partition: int(part.offsets[-1]) + 1 for partition, part in parts.items()}
        muted = self._retrying(self.writer.commit, outcome, offsets, log_payload(parts, lagging))
        self._source.note(parts)
        self._unsaved = True
        latency = max(0.0, time.time() - min(part.timestamps[0] for part in parts.values()) / 1000)
        self._services.metrics.observe(outcome, muted, seconds=time.monotonic() - began, latency=latency)
        self._services.totals.update(outcome.tally, received=len(outcome.scores), alerts=len(outcome.alerts))

    def locate(self, extents: Mapping[int, Extent]) -> dict[int, int]:
        """The offsets to read from. Whatever keeps them from being the stored ones is reported."""
        topic, stored = self._services.config.kafka.topic, self.writer.offsets
        if self._source.topic != topic or is_another_topic(
            self._source, stored, extents, self._services.probe_consumer
        ):
            message = f"The topic {topic!r} is not the one that was read before. It is read from its oldest record."
            warn("topic_replaced", f"{message} The baselines are kept.", stream=self.writer.stream)
            self.save()  # The batch log cannot be read from this topic.
            self._source, stored = TopicIdentity(topic), {}
        offsets = {
            partition: self._within(extent, partition, stored.get(partition, extent.oldest))
            for partition, extent in extents.items()
            if self.partition in (None, partition)
        }
        self._retrying(self.writer.move, stored | offsets, msgspec.to_builtins(self._source, str_keys=True))
        return offsets

    def tend(self, lag: int, problem: str | None) -> None:
        """What is due between batches."""
        for request in self._retrying(self.writer.pending_accepts):
            self._retrying(self.writer.commit_accept, request, self.engine.accept_level(request.incident_id))
            self._unsaved = True
            inform("level_accepted", "A new level was accepted.", incident_id=request.incident_id)
        self._save_source()
        self._retrying(self.writer.heartbeat, lag, self.engine.clock, problem)
        self._retrying(self._services.metrics.refresh, self.writer, self.engine)
        now = time.monotonic()
        if now - self._saved_at >= self._services.config.kafka.snapshot_every.total_seconds():
            self.save()
        if now >= self._prune_at and not self._retrying(self.writer.prune):
            self._prune_at = now + PRUNE_SECONDS

    def save(self) -> None:
        if self._unsaved:
            self._retrying(self.writer.snapshot, self.engine.views())
        self._unsaved, self._saved_at = False, time.monotonic()

    def close(self) -> None:
        self._save_source()
        self.save()
        self._retrying(self.writer.release)

    def _recover(self) -> None:
        services, saved = self._services, self._retrying(self.writer.recover)
        changes = [] if saved.state is None else self.engine.restore(saved.state)
        for note in saved.notes:
            warn("snapshot_damaged", note)
        for note in changes:
            warn("configuration_changed", note)
        log, self._unsaved = saved.log, bool(saved.log or saved.notes or changes)
        del saved  # The engine has its own copy.
        if log:
            inform("recovering", f"Learning again the {len(log):,} batches since the last snapshot.", batches=len(log))
        if unlearned := relearn(self.engine, log, services.probe_consumer, services.batches, services.retrier):
            message = f"Kafka no longer has {unlearned:,} records taken since the last snapshot."
            warn("records_unlearned", f"{message} Their results are stored; baselines lack them.", records=unlearned)
            services.metrics.unlearned(unlearned)
        self.save()
        still_open = self.engine.open_incidents()["incident_id"].to_list()
        self._retrying(self.writer.close_forgotten, still_open, self.engine.clock)

    def _within(self, extent: Extent, partition: int, offset: int) -> int:
        if (gap := extent.oldest - offset) > 0:
            message = f"Retention removed up to {gap:,} records of partition {partition} before they were read."
            warn("records_lost", f"{message} Going on from offset {extent.oldest}.", partition=partition, records=gap)
            self._services.metrics.lost(gap)
        if offset > extent.end:
            message = f"Partition {partition} has lost its last {offset - extent.end:,} records, which had been read."
            warn("partition_truncated", f"{message} Going on from offset {extent.end}.", partition=partition)
            self._source.latest.pop(partition, None)
        return min(max(offset, extent.oldest), extent.end)

    def _save_source(self) -> None:
        if (source := msgspec.to_builtins(self._source, str_keys=True)) != self.writer.source:
            self._retrying(self.writer.move, self.writer.offsets, source)

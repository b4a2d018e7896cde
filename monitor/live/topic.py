"""A Kafka topic as the source: one stream, or in partition mode one for each partition that the group gives."""

import time
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from threading import Thread

import msgspec
import sqlalchemy as sa

from oddlot._monitor.config import Config
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.kafka.client import Consumer, Extent, OffsetGoneError, open_consumer
from oddlot._monitor.kafka.reader import Reader
from oddlot._monitor.live.batches import BatchMaker
from oddlot._monitor.live.group import KeyingCheck, Membership
from oddlot._monitor.live.logs import inform, warn
from oddlot._monitor.live.rereading import LoggedBatch, Rereader, log_payload
from oddlot._monitor.live.resuming import TopicIdentity, is_another_topic
from oddlot._monitor.live.retrier import Retrier
from oddlot._monitor.live.source import WHOLE, Delivery, LiveSource, NotFoundError, OwnedStream
from oddlot._monitor.metrics import MonitorMetrics
from oddlot._monitor.outcome import Batch
from oddlot._monitor.store import Place, Store, schema
from oddlot._monitor.store.snapshots import by_partition

BURST = 1000  # So many messages in one poll suggest a backlog that the last survey did not see.
CLOSING_SECONDS = 2


class TopicSource(LiveSource):
    log_name = "kafka"
    in_batches = False
    _reader: Reader
    _probe: Consumer  # For every look at the topic other than reading it onwards.
    _consumer: Consumer

    def __init__(self, config: Config, store: Store, retrier: Retrier, metrics: MonitorMetrics) -> None:
        super().__init__(config, store, retrier, metrics)
        self.title, self.is_shared = f"the topic {config.kafka.topic!r}", config.kafka.state == "partition"
        if self.is_shared and not config.fields.reporter:
            raise OddlotError('`kafka.state = "partition"` needs `fields.reporter`, and a topic that is keyed by it.')
        self._batches = BatchMaker(config)
        self._keying = KeyingCheck(config, self._batches) if self.is_shared else None
        self._clients: list[Consumer] = []
        self._membership: Membership | None = None
        self._rereader: Rereader | None = None
        self._extents: dict[int, Extent] = {}
        self._identities: dict[str, TopicIdentity] = {}  # By stream.
        self._stored: dict[int, int] = {}  # The offsets that the store is known to have.

    def connect(self) -> None:
        while len(self._clients) < 2:
            self._clients.append(open_consumer(self.config.kafka))
        self._probe, self._consumer = self._clients
        self._reader = Reader(self._consumer)
        extents = self._ask_extents()
        if self._keying:
            self._keying.run(self._probe, extents)
        with self.store.reading() as connection:
            for offsets in connection.scalars(sa.select(schema.streams.c.offsets)):
                self._stored |= by_partition(offsets)

    def streams(self) -> tuple[set[str], set[str]]:
        if not self.is_shared:
            return super().streams()
        self._membership = self._membership or Membership(self.retrier.call(open_consumer, self.config.kafka))
        lost = self._membership.update()
        return set(map(str, self._membership.owned)), set(map(str, lost))

    def look(self, streams: Mapping[str, OwnedStream]) -> None:
        if self._rereader:
            self._rereader = None
            self._probe.assign({})
        with self._relocating_if_lost():
            self._survey()
            if self._keying:
                self._keying.run(self._probe, self._extents)
            if not self.is_located:
                self._locate(streams)
            self._tell_group()

    def read(self) -> Iterator[Delivery]:
        reader = self._reader
        with self._relocating_if_lost():
            arrived = reader.fill()
            if arrived >= BURST and len(self._extents) > 1 and not self.is_shared and self._has_passed_an_end():
                self._survey()
        for stream, identity in self._identities.items() if self.is_located else ():
            partitions = self._partitions(stream)
            if parts := reader.take(partitions):
                lagging = [number for number in partitions if reader.lag(number)] if len(partitions) > 1 else None
                offsets = {number: int(part.offsets[-1]) + 1 for number, part in parts.items()}
                oldest = min(part.timestamps[0] for part in parts.values()) / 1000
                batch = self.retrier.call(self._batches.make, parts, lagging)
                identity.note(parts)
                yield Delivery(stream, batch, log_payload(parts, lagging), oldest, Place(offsets, identity.as_json()))
                self._stored |= offsets

    def reread(self, payload: bytes) -> Batch | int:
        try:
            logged = msgspec.json.decode(payload, type=LoggedBatch)
        except msgspec.DecodeError:
            return super().reread(payload)
        self._rereader = self._rereader or Rereader(self._probe)
        if parts := self._rereader.read(logged):
            return self.retrier.call(self._batches.make, parts, logged.lagging)
        return sum(stretch.size for stretch in logged.stretches.values())

    def lag(self, stream: str | None = None) -> int:
        return sum(map(self._reader.lag, self._partitions(stream or WHOLE)))

    def measure_lag(self) -> int:
        return sum(
            max(0, end - max(oldest, self._stored.get(partition, 0)))
            for partition, (oldest, end) in self._ask_extents().items()
            if not self._membership or partition in self._membership.owned
        )

    def activity(self) -> Hashable:
        return tuple(extent.end for extent in self._extents.values())

    def is_caught_up(self) -> bool:
        group = self._membership
        settled = not group or (group.has_joined and set(map(str, group.owned)) == self._identities.keys())
        return settled and super().is_caught_up()

    def finish(self) -> None:
        self._batches.report_missing_columns()
        if self.is_located:
            self._tell_group()

    def close(self) -> None:
        """In an outage a client can take most of a minute to close, and has nothing that must be saved."""
        deadline = time.monotonic() + CLOSING_SECONDS
        closers = [Thread(target=one.close, daemon=True) for one in (*self._clients, self._membership) if one]
        for closer in closers:
            closer.start()
        for closer in closers:
            closer.join(max(0, deadline - time.monotonic()))

    def _ask_extents(self) -> dict[int, Extent]:
        settings = self.config.kafka
        if not (extents := self._probe.extents()):
            raise NotFoundError(f"Kafka at {settings.brokers} has no topic {settings.topic!r}. Check `kafka.topic`.")
        return extents

    def _survey(self) -> None:
        before, self._extents = self._extents, self._ask_extents()
        self._reader.ends = {partition: extent.end for partition, extent in self._extents.items()}
        if self._membership:
            self.metrics.expect_streams(len(self._extents))
        if before and len(self._extents) > len(before):
            inform("partitions_added", f"The topic now has {len(self._extents)} partitions.")
        if before.keys() != self._extents.keys() or self._has_passed_an_end():
            self.is_located = False

    def _locate(self, streams: Mapping[str, OwnedStream]) -> None:
        offsets: dict[int, int] = {}
        self._identities = {}
        for name, stream in streams.items():
            self.retrier.call(stream.writer.set_source_incidents, {})  # Left by a folder or a table.
            offsets |= self._offsets_of(name, stream)
        self._reader.start(offsets)
        self._stored |= offsets
        self.is_located = True

    def _offsets_of(self, name: str, stream: OwnedStream) -> dict[int, int]:
        """Where to read from. Whatever keeps that from being the stored offsets is reported."""
        topic, stored = self.config.kafka.topic, stream.writer.offsets
        identity = msgspec.convert(stream.writer.source or {"topic": topic}, TopicIdentity, str_keys=True)
        if identity.topic != topic or is_another_topic(identity, stored, self._extents, self._probe):
            message = f"The topic {topic!r} is not the one that was read before. It is read from its oldest record."
            warn("topic_replaced", f"{message} The baselines are kept.", stream=name)
            stream.save()  # The batch log cannot be read from this topic.
            identity, stored = TopicIdentity(topic), {}
        offsets = {
            partition: self._within(extent, partition, stored.get(partition, extent.oldest), identity)
            for partition, extent in self._extents.items()
            if name in (WHOLE, str(partition))
        }
        self.retrier.call(stream.writer.move, stored | offsets, identity.as_json())
        self._identities[name] = identity
        return offsets

    def _within(self, extent: Extent, partition: int, offset: int, identity: TopicIdentity) -> int:
        if (gap := extent.oldest - offset) > 0:
            message = f"Retention removed up to {gap:,} records of partition {partition} before they were read."
            warn("records_lost", f"{message} Going on from offset {extent.oldest}.", partition=partition, records=gap)
            self.metrics.lost(gap)
        if offset > extent.end:
            message = f"Partition {partition} has lost its last {offset - extent.end:,} records, which had been read."
            warn("partition_truncated", f"{message} Going on from offset {extent.end}.", partition=partition)
            identity.latest.pop(partition, None)
        return min(max(offset, extent.oldest), extent.end)

    def _tell_group(self) -> None:
        if positions := self._reader.positions:
            offsets = {partition: self._reader.next_offset(partition) for partition in positions}
            (self._membership or self._consumer).commit(offsets)

    @contextmanager
    def _relocating_if_lost(self) -> Iterator[None]:
        try:
            yield
        except OffsetGoneError:
            self.is_located = False

    def _partitions(self, stream: str) -> list[int]:
        return [partition for partition in self._reader.positions if stream in (WHOLE, str(partition))]

    def _has_passed_an_end(self) -> bool:
        return any(position > self._reader.ends.get(number, 0) for number, position in self._reader.positions.items())

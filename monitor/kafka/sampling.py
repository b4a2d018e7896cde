"""A look at the newest messages of a topic, which moves no offset."""

import time
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import NamedTuple

import polars as pl

from oddlot._monitor.actions import OPERATION
from oddlot._monitor.config.kafka import Kafka
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.kafka.client import CatchingUpError, Consumer, Extent, OffsetGoneError, open_consumer
from oddlot._monitor.kafka.decoding import read_whole
from oddlot._monitor.kafka.messages import Messages, joined
from oddlot._monitor.kafka.unpacking import NEEDS_REGISTRY, Unpacked, Unpacker

STALL_SECONDS = 10


def read_extents(consumer: Consumer, extents: Mapping[int, Extent]) -> tuple[Messages, list[bytes | None]]:
    """Messages and their keys from at least these stretches, or as much of them as comes without a long wait."""
    wanted = {partition: extent for partition, extent in extents.items() if extent.oldest < extent.end}
    consumer.assign({partition: extent.oldest for partition, extent in wanted.items()})
    parts: list[Messages] = []
    keys: list[bytes | None] = []
    deadline = time.monotonic() + STALL_SECONDS
    with suppress(OffsetGoneError):
        while wanted and time.monotonic() < deadline:
            messages, new_keys = consumer.poll_keyed(10_000, 0.02)
            parts.append(messages)
            keys += new_keys
            last = {partition: int(part.offsets[-1]) + 1 for partition, part in messages.by_partition().items()}
            for reached in (last, consumer.reached()):
                done = [partition for partition in wanted if reached.get(partition, 0) >= wanted[partition].end]
                consumer.pause(done)
                wanted = {partition: extent for partition, extent in wanted.items() if partition not in done}
    consumer.assign({})
    return joined(parts), keys


def newest(extents: Mapping[int, Extent], most: int) -> dict[int, Extent]:
    """The last `most` offsets, shared evenly between the partitions."""
    share = max(1, most // max(1, len(extents)))
    return {partition: Extent(max(oldest, end - share), end) for partition, (oldest, end) in extents.items()}


class TopicSample(NamedTuple):
    records: pl.DataFrame  # Oldest first, with every field as text under its dotted path.
    key_fields: list[str]  # Those of the messages' keys. In a stream of changes, the table's primary key.


def sample_topic(settings: Kafka, most: int = 20_000) -> TopicSample:
    """About the newest `most` records."""
    with closing(open_consumer(settings)) as consumer:
        if not (extents := consumer.extents()):
            raise OddlotError(f"Kafka at {settings.brokers} has no topic {settings.topic!r}. Check its name.")
        messages, keys = read_extents(consumer, newest(extents, most))
    unpacker = Unpacker(settings)
    values, refused, _ = _once_known(unpacker, messages[messages.timestamps.argsort(kind="stable")].values.tolist())
    records = read_whole(values)
    if records.is_empty():
        if NEEDS_REGISTRY in refused.values():
            raise OddlotError(f"The topic {settings.topic!r} needs its schema registry. Name that with --registry.")
        raise OddlotError(f"The topic {settings.topic!r} holds no readable records. Send it some, or sample a file.")
    newest_key = keys[-1:] if OPERATION in records else []
    return TopicSample(records, read_whole(unpacker.unpack(newest_key).values).columns)


def _once_known(unpacker: Unpacker, values: list[bytes | None]) -> Unpacked:
    """Waits until a stray message can be told from a registry that lags."""
    while True:
        try:
            return unpacker.unpack(values)
        except CatchingUpError:
            time.sleep(1)

"""A look at the newest messages of a topic, which moves no offset."""

import time
from collections.abc import Mapping
from contextlib import closing, suppress

import polars as pl

from oddlot._monitor.config.kafka import Kafka
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.kafka.avro import AvroTranslator
from oddlot._monitor.kafka.client import Consumer, Extent, OffsetGoneError, open_consumer
from oddlot._monitor.kafka.decoding import read_whole
from oddlot._monitor.kafka.messages import Messages, joined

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


def sample_topic(settings: Kafka, most: int = 20_000) -> pl.DataFrame:
    """About the newest `most` records, oldest first, with every field as text under its dotted path."""
    with closing(open_consumer(settings)) as consumer:
        if not (extents := consumer.extents()):
            raise OddlotError(f"Kafka at {settings.brokers} has no topic {settings.topic!r}. Check its name.")
        messages, _ = read_extents(consumer, newest(extents, most))
    values = messages[messages.timestamps.argsort(kind="stable")].values.tolist()
    sample = read_whole(AvroTranslator(settings.registry).to_json(values)[0] if settings.registry else values)
    if sample.is_empty():
        raise OddlotError(f"The topic {settings.topic!r} holds no readable records. Send it some, or sample a file.")
    return sample

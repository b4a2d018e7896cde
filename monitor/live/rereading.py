"""What the batch log says of a batch from Kafka, and reading those messages again."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import msgspec

from oddlot._monitor.kafka.client import Consumer, Extent, OffsetGoneError, UnreachableError
from oddlot._monitor.kafka.messages import Messages
from oddlot._monitor.kafka.reader import STALL_SECONDS, Reader


class Stretch(NamedTuple):
    """The messages that one partition gave to a batch."""

    first: int
    end: int
    size: int
    fingerprint: int  # Of the last.


class LoggedBatch(msgspec.Struct):
    """Enough to read a batch again, in the same order."""

    stretches: dict[int, Stretch]
    lagging: list[int] | None


def stretch_of(messages: Messages) -> Stretch:
    return Stretch(int(messages.offsets[0]), int(messages.offsets[-1]) + 1, len(messages), messages.fingerprint(-1))


def log_payload(parts: Mapping[int, Messages], lagging: list[int] | None) -> bytes:
    return msgspec.json.encode(LoggedBatch({number: stretch_of(part) for number, part in parts.items()}, lagging))


class Rereader:
    def __init__(self, consumer: Consumer) -> None:
        self._consumer, self._reader = consumer, Reader(consumer)
        self._extents: dict[int, Extent] = {}

    def read(self, batch: LoggedBatch) -> dict[int, Messages] | None:
        """The batch's messages, or None unless Kafka still has them all."""
        while True:
            self._extents = self._extents or self._consumer.extents()
            if not all(self._is_kept(number, stretch) for number, stretch in batch.stretches.items()):
                return None
            with suppress(OffsetGoneError):
                return self._fetch(batch.stretches)
            self._start_afresh()

    def _is_kept(self, partition: int, stretch: Stretch) -> bool:
        oldest, end = self._extents.get(partition, Extent(0, 0))
        return oldest <= stretch.first and stretch.end <= end

    def _fetch(self, stretches: dict[int, Stretch]) -> dict[int, Messages] | None:
        reader = self._reader
        reading = {number: reader.next_offset(number) for number in reader.positions}
        if any(reading.get(number, stretch.end) > stretch.first for number, stretch in stretches.items()):
            reader.start(reading | {number: stretch.first for number, stretch in stretches.items()})
        deadline = time.monotonic() + STALL_SECONDS
        while needed := [number for number, stretch in stretches.items() if reader.positions[number] < stretch.end]:
            if reader.fill(needed):
                deadline = time.monotonic() + STALL_SECONDS
            elif time.monotonic() > deadline:
                self._start_afresh()
                raise UnreachableError("Kafka has stopped sending the records to be learned again.")
        parts = {number: reader.take_between(number, first, end) for number, (first, end, *_) in stretches.items()}
        intact = all(len(part) and stretch_of(part) == stretches[number] for number, part in parts.items())
        return parts if intact else None

    def _start_afresh(self) -> None:
        self._extents = {}
        self._reader.start({})

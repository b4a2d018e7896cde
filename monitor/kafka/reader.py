"""Reads partitions into a buffer each, from which batches are taken in step."""

import time
from collections.abc import Collection, Mapping

import numpy as np

from oddlot._monitor.kafka.client import Consumer, UnreachableError
from oddlot._monitor.kafka.messages import NO_MESSAGES, Messages, joined

MOST_MESSAGES, FIRST_MESSAGES = 32_768, 4_096  # In a poll. The first shows how large they are.
POLL_BYTES = 24 << 20  # Decoding them takes about ten times as much.
POLL_SECONDS = 0.05
MOST_BUFFERED_BYTES = 64 << 20
MESSAGE_OVERHEAD_BYTES = 60
# How long the others wait for a partition that has more to give and gives nothing, as when its leader is down.
STALL_SECONDS = 15


class Reader:
    def __init__(self, consumer: Consumer) -> None:
        self._consumer = consumer
        self.ends: dict[int, int] = {}  # Kept up to date by the caller.
        self.positions: dict[int, int] = {}  # All below these is buffered or taken.
        self._buffers: dict[int, Messages] = {}
        self._paused: set[int] = set()
        self._most = min(FIRST_MESSAGES, MOST_MESSAGES)
        self._awaited_since: dict[int, float] = {}

    def start(self, offsets: Mapping[int, int]) -> None:
        """Forget what is buffered, and read these partitions from these offsets."""
        self._consumer.assign(offsets)
        self.positions = dict(offsets)
        self._buffers = dict.fromkeys(offsets, NO_MESSAGES)
        self._paused, self._awaited_since = set(), {}

    def fill(self, needed: Collection[int] = ()) -> int:
        """Poll once and return how many messages came. The `needed` partitions are read however full they are."""
        self._hold_back_full_buffers(needed)
        try:
            messages = self._consumer.poll(self._most, POLL_SECONDS)
            reached = self._consumer.reached()
        except UnreachableError:
            # The messages that came with the error are gone, so they are asked for again.
            self._consumer.assign(self.positions)
            self._paused = set()
            raise
        if len(messages):
            self._most = max(1, min(MOST_MESSAGES, POLL_BYTES * len(messages) // _about_bytes(messages)))
        for partition, part in messages.by_partition().items():
            self._buffers[partition] = joined([self._buffers[partition], part])
            self.positions[partition] = int(part.offsets[-1]) + 1
            self._awaited_since.pop(partition, None)
        for partition, offset in reached.items():
            self.positions[partition] = max(self.positions[partition], offset)
        return len(messages)

    def take(self, partitions: Collection[int]) -> dict[int, Messages]:
        """The buffered messages that no partition with more to give can still come before."""
        awaited = [partition for partition in partitions if self._is_awaited(partition)]
        if not all(len(self._buffers[partition]) for partition in awaited):
            return {}
        horizon = min((self._buffers[partition].timestamps.max() for partition in awaited), default=np.inf)
        parts = {}
        for partition in partitions:
            count = np.maximum.accumulate(self._buffers[partition].timestamps).searchsorted(horizon, "right")
            if count:
                parts[partition] = self._pop(partition, int(count))
        return parts

    def take_between(self, partition: int, first: int, end: int) -> Messages:
        """The buffered messages from offset `first` to before `end`. Earlier ones are dropped."""
        start, stop = self._buffers[partition].offsets.searchsorted([first, end])
        return self._pop(partition, stop)[start:]

    def next_offset(self, partition: int) -> int:
        buffer = self._buffers[partition]
        return int(buffer.offsets[0]) if len(buffer) else self.positions[partition]

    def lag(self, partition: int) -> int:
        return max(self.ends.get(partition, 0), self.positions[partition]) - self.next_offset(partition)

    def _is_awaited(self, partition: int) -> bool:
        if self.positions[partition] >= self.ends.get(partition, 0):
            self._awaited_since.pop(partition, None)
            return False
        if len(self._buffers[partition]):
            return True
        now = time.monotonic()
        return now - self._awaited_since.setdefault(partition, now) < STALL_SECONDS

    def _pop(self, partition: int, count: int) -> Messages:
        buffer = self._buffers[partition]
        self._buffers[partition] = buffer[count:] if count < len(buffer) else NO_MESSAGES
        return buffer[:count]

    def _hold_back_full_buffers(self, needed: Collection[int]) -> None:
        """Pausing throws away what the client has fetched ahead, so it is done late and undone early."""
        sizes = {partition: _about_bytes(buffer) for partition, buffer in self._buffers.items()}
        share = MOST_BUFFERED_BYTES / max(1, len(sizes))
        full = {partition for partition in self._paused if sizes[partition] > share / 2}
        if sum(sizes.values()) > MOST_BUFFERED_BYTES:
            full |= {partition for partition, size in sizes.items() if size > share}
        full -= set(needed)
        if full != self._paused:
            self._consumer.pause(full - self._paused)
            self._consumer.resume(self._paused - full)
            self._paused = full


def _about_bytes(messages: Messages) -> int:
    step = 1 + len(messages) // 16
    return step * sum(len(value or b"") + MESSAGE_OVERHEAD_BYTES for value in messages.values[::step])

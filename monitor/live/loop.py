"""The monitor's loop: read, hand batches to their streams, and look around every second or two."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from oddlot._monitor.kafka.client import Consumer, Extent, OffsetGoneError, UnreachableError
from oddlot._monitor.kafka.reader import Reader
from oddlot._monitor.live.group import KeyingCheck, Membership
from oddlot._monitor.live.logs import inform
from oddlot._monitor.live.silence import TopicSilence
from oddlot._monitor.live.stream import Services, Stream
from oddlot._monitor.store import FencedError, StreamWriter

ROUND_SECONDS = 1.5
PROGRESS_SECONDS = 60
BURST = 1000  # So many messages in one poll suggest a backlog that the last survey did not see.


def survey(services: Services) -> dict[int, Extent]:
    settings = services.config.kafka
    if not (extents := services.probe_consumer.extents()):
        raise NoTopicError(f"Kafka at {settings.brokers} has no topic {settings.topic!r}. Check `kafka.topic`.")
    return extents


class NoTopicError(UnreachableError):
    pass


class Loop:
    """With a `membership`, each partition that the group gives is a stream. Without, the whole topic is one."""

    def __init__(self, services: Services, consumer: Consumer, membership: Membership | None) -> None:
        self._services, self._membership = services, membership
        self._committer = membership or consumer
        self._reader = Reader(consumer)
        self._streams: dict[int | None, Stream] = {}
        self._extents: dict[int, Extent] = {}
        self._keying = KeyingCheck(services) if membership else None
        self._silence = TopicSilence(services)
        self._is_located = False
        self._round_at = 0.0
        self._progress_at = time.monotonic() + PROGRESS_SECONDS

    def run(self, stop_at_end: bool, each_round: Callable[[], None]) -> None:
        if keying := self._keying:  # Before any partition is claimed, so that a refusal leaves the store as it was.
            self._services.retrier.call(lambda: keying.run(survey(self._services)))
        while not self._services.retrier.stop.is_set():
            self._follow_ownership()
            if time.monotonic() >= self._round_at:
                self._make_round()
                each_round()
            self._read()
            if stop_at_end and self._is_caught_up():
                return

    def writers(self) -> list[StreamWriter]:
        return [stream.writer for stream in self._streams.copy().values()]

    def close(self) -> None:
        self._tend()
        for stream in list(self._streams.values()):
            with self._while_owned(stream):
                stream.close()

    def _read(self) -> None:
        reader = self._reader
        if not self._is_located:
            time.sleep(0.05)
            return
        with self._reaching_kafka():
            arrived = reader.fill()
            if arrived >= BURST and len(self._extents) > 1 and not self._membership and self._has_passed_an_end():
                self._survey()
        for stream in list(self._streams.values()) if self._is_located else ():
            partitions = self._partitions(stream)
            if parts := reader.take(partitions):
                lagging = [partition for partition in partitions if reader.lag(partition)]
                with self._while_owned(stream):
                    stream.take(parts, lagging if len(partitions) > 1 else None)

    def _make_round(self) -> None:
        with self._reaching_kafka():
            self._survey()
            if self._keying:
                self._keying.run(self._extents)
            if not self._is_located or "kafka" in self._services.retrier.troubles:
                self._locate()
            self._services.retrier.clear("kafka")
        self._tend()
        now = time.monotonic()
        self._round_at = now + ROUND_SECONDS
        if now >= self._progress_at:
            self._progress_at = now + PROGRESS_SECONDS
            totals, lag = self._services.totals, self._lag()
            message = f"{totals['received']:,} records and {totals['alerts']:,} alerts so far; {lag:,} records behind."
            inform("progress", message, **totals, lag=lag)

    def _tend(self) -> None:
        services, streams = self._services, list(self._streams.values())
        if self._is_located and "kafka" not in services.retrier.troubles:
            with self._while_owned(*streams[:1]):
                self._silence.check(self._extents, streams, self._lag())
            if self._reader.positions:
                self._committer.commit({number: self._reader.next_offset(number) for number in self._reader.positions})
        problem = " ".join(services.retrier.troubles.copy().values()) or None
        for stream in streams:
            with self._while_owned(stream):
                stream.tend(sum(map(self._reader.lag, self._partitions(stream))), problem)
        services.metrics.beat(lag=self._lag(), recovering=False)

    def _survey(self) -> None:
        before, self._extents = self._extents, survey(self._services)
        self._reader.ends = {partition: extent.end for partition, extent in self._extents.items()}
        if before and len(self._extents) > len(before):
            inform("partitions_added", f"The topic now has {len(self._extents)} partitions.")
        if before.keys() != self._extents.keys() or self._has_passed_an_end():
            self._is_located = False

    def _locate(self) -> None:
        offsets: dict[int, int] = {}
        for stream in list(self._streams.values()):
            with self._while_owned(stream):
                offsets |= stream.locate(self._extents)
        self._reader.start(offsets)
        self._is_located = True

    def _follow_ownership(self) -> None:
        owned: set[int | None] = {None}
        if self._membership:
            for partition in self._membership.update() & self._streams.keys():
                # Nothing more is written: the next owner may have begun, and has the batch log to go by.
                self._drop(self._streams[partition], "the group took it back")
            owned = set(self._membership.owned)
        for wanted in owned - self._streams.keys():
            self._services.metrics.beat(recovering=True)
            self._is_located, self._round_at = False, 0.0
            with self._while_owned():
                self._streams[wanted] = stream = Stream(self._services, wanted)
                what = "the topic" if wanted is None else f"partition {wanted} of"
                message = f"Watching {what} {self._services.config.kafka.topic!r}"
                inform("watching", f"{message} after {stream.engine.received:,} records.", partition=wanted)

    def _drop(self, stream: Stream, why: str) -> None:
        if self._streams.pop(stream.partition, None):
            inform("partition_left", f"Left partition {stream.partition}: {why}.", partition=stream.partition)
            self._services.metrics.forget(stream.writer.stream)
        self._is_located, self._round_at = False, 0.0

    @contextmanager
    def _while_owned(self, stream: Stream | None = None) -> Iterator[None]:
        """Being fenced ends a lone monitor. A member drops the partition, and retakes it if the group agrees."""
        try:
            yield
        except FencedError:
            if not self._membership:
                raise
            if stream:
                self._drop(stream, "another monitor has it")
            self._services.retrier.rest(ROUND_SECONDS)  # Time to hear from the group before claiming it back.

    @contextmanager
    def _reaching_kafka(self) -> Iterator[None]:
        try:
            yield
        except OffsetGoneError:
            self._is_located, self._round_at = False, 0.0
        except UnreachableError as error:
            self._services.retrier.report("kafka", str(error))
            self._silence.interrupt()
            # A topic that is there again may be another.
            self._is_located &= not isinstance(error, NoTopicError)

    def _partitions(self, stream: Stream) -> list[int]:
        return [partition for partition in self._reader.positions if stream.partition in (None, partition)]

    def _has_passed_an_end(self) -> bool:
        return any(position > self._reader.ends.get(number, 0) for number, position in self._reader.positions.items())

    def _lag(self) -> int:
        return sum(map(self._reader.lag, self._reader.positions))

    def _is_caught_up(self) -> bool:
        membership = self._membership
        settled = not membership or (membership.has_joined and membership.owned == self._streams.keys())
        return settled and self._is_located and not self._lag()

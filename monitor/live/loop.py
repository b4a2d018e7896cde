"""The monitor's loop: read, hand batches to their streams, and look around every second or two."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from oddlot._monitor.kafka.client import UnreachableError
from oddlot._monitor.live.logs import inform, warn
from oddlot._monitor.live.silence import FeedSilence
from oddlot._monitor.live.source import WHOLE
from oddlot._monitor.live.stream import Services, Stream
from oddlot._monitor.store import FencedError, StoreWentBackError, StreamWriter

ROUND_SECONDS = 1.5
IDLE_SECONDS = 0.05
PROGRESS_SECONDS = 60


class Loop:
    def __init__(self, services: Services) -> None:
        self._services, self._source = services, services.source
        self._streams: dict[str, Stream] = {}
        self._silence = FeedSilence(services)
        self._round_at = 0.0
        self._progress_at = time.monotonic() + PROGRESS_SECONDS

    def run(self, stop_at_end: bool, each_round: Callable[[], None]) -> None:
        while not self._services.retrier.stop.is_set():
            with self._while_owned():
                self._follow_ownership()
                if time.monotonic() >= self._round_at:
                    self._make_round()
                    each_round()
                self._read()
                for stream in self._streams.values():
                    stream.leave_history()
                if stop_at_end and self._source.is_caught_up():
                    self._tend()  # A store that has gone back is noticed here, and its records are read again.
                    return
        with self._while_owned():
            self._tend()

    def writers(self) -> list[StreamWriter]:
        return [stream.writer for stream in self._streams.copy().values()]

    def close(self) -> None:
        self._source.finish()
        for stream in list(self._streams.values()):
            with self._while_owned():
                stream.close()

    def _read(self) -> None:
        if not self._source.is_located:
            time.sleep(IDLE_SECONDS)
            return
        with self._reaching_source():
            for delivery in self._source.read():
                self._streams[delivery.stream].take(delivery)
            if not self._source.is_located:
                self._round_at = 0.0

    def _make_round(self) -> None:
        with self._reaching_source():
            self._source.look(self._streams)
            self._services.retrier.clear("source")
        self._tend()
        now = time.monotonic()
        self._round_at = now + ROUND_SECONDS
        if now >= self._progress_at:
            self._progress_at = now + PROGRESS_SECONDS
            totals, lag = self._services.totals, self._source.lag()
            message = f"{totals['received']:,} records and {totals['alerts']:,} alerts so far; {lag:,} records behind."
            inform("progress", message, **totals, lag=lag)

    def _tend(self) -> None:
        services = self._services
        if self._source.is_located:
            self._silence.check(list(self._streams.values()))
        problem = " ".join(services.retrier.troubles.copy().values()) or None
        for name, stream in self._streams.items():
            stream.tend(self._source.lag(name), problem)
        services.metrics.beat(lag=self._source.lag(), recovering=False)

    def _follow_ownership(self) -> None:
        owned, lost = self._source.streams()
        for name in lost:
            # Nothing more is written: the next owner may have begun, and has the batch log to go by.
            self._leave(name, "the group took it back")
        for name in owned - self._streams.keys():
            self._services.metrics.beat(recovering=True)
            self._relocate()
            self._streams[name] = stream = Stream(self._services, name)
            what = self._source.title if name == WHOLE else f"partition {name} of {self._source.title}"
            partition = None if name == WHOLE else int(name)
            inform("watching", f"Watching {what} after {stream.engine.received:,} records.", partition=partition)

    def _leave(self, name: str, why: str) -> None:
        if self._streams.pop(name, None):
            inform("partition_left", f"Left partition {name}: {why}.", partition=int(name))
            self._services.metrics.forget(name)
            self._relocate()

    def _relocate(self) -> None:
        self._source.is_located, self._round_at = False, 0.0

    @contextmanager
    def _while_owned(self) -> Iterator[None]:
        """Being fenced ends a lone monitor. A member drops the partition, and retakes it if the group agrees."""
        try:
            yield
        except StoreWentBackError as error:
            warn("store_went_back", f"{error} Reading again from there.", stream=error.stream)
            self._streams.pop(error.stream, None)
            self._silence = FeedSilence(self._services)
            self._relocate()
        except FencedError as error:
            if not self._source.is_shared:
                raise
            self._leave(error.stream, "another monitor has it")
            self._services.retrier.stop.wait(ROUND_SECONDS)  # Time to hear from the group before claiming it back.

    @contextmanager
    def _reaching_source(self) -> Iterator[None]:
        try:
            yield
        except UnreachableError as error:
            self._services.retrier.report("source", str(error))
            self._silence.interrupt()
            self._source.is_located = False  # What is there when it comes back may be something else.

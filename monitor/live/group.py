"""Partition mode: which partitions are this monitor's, and whether the topic can be shared at all."""

import time
from collections import deque
from collections.abc import Mapping
from threading import Event, Thread

import polars as pl

from oddlot._monitor.config import Config
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.kafka.client import Consumer, Extent, OffsetGoneError, RefusedError, UnreachableError
from oddlot._monitor.kafka.sampling import newest, read_extents
from oddlot._monitor.live.batches import BatchMaker

POLL_SECONDS = 0.5
STUCK_SECONDS = 60
SAMPLE = 4000
MOST_RECORDS_BETWEEN_CHECKS = 1_000_000


class Membership:
    """A member of the consumer group that reads nothing itself, so no work happens inside a rebalance.

    It has its own thread, because kafka-python starts a join afresh if that ends between two polls.
    """

    def __init__(self, consumer: Consumer) -> None:
        self.owned: set[int] = set()
        self.has_joined = False
        self._consumer = consumer
        self._news: deque[tuple[set[int], set[int]] | Exception] = deque()  # Partitions gained and lost.
        self._commits: deque[Mapping[int, int]] = deque(maxlen=1)
        self._asked_at = time.monotonic()
        self._leaving = Event()
        consumer.join(lambda gained: self._news.append((gained, set())), lambda lost: self._news.append((set(), lost)))
        self._thread = Thread(target=self._take_part, name="group", daemon=True)
        self._thread.start()

    def update(self) -> set[int]:
        """Bring `owned` up to date. Return the partitions lost meanwhile, even if they have been given back."""
        self._asked_at = time.monotonic()
        all_lost: set[int] = set()
        while self._news:
            if isinstance(news := self._news.popleft(), Exception):
                raise news
            gained, lost = news
            self.owned = (self.owned - lost) | gained
            self.has_joined = not lost or bool(self.owned)
            all_lost |= lost
        return all_lost

    def commit(self, offsets: Mapping[int, int]) -> None:
        self._commits.append(offsets)

    def close(self) -> None:
        self._leaving.set()
        self._thread.join()

    def _take_part(self) -> None:
        while not self._leaving.is_set():
            try:
                self._send_commit()
                if time.monotonic() - self._asked_at < STUCK_SECONDS:
                    self._consumer.poll(1, POLL_SECONDS)
                else:  # The group then expels this monitor, and another gets its partitions.
                    self._leaving.wait(POLL_SECONDS)
            except (UnreachableError, OffsetGoneError) as error:
                if isinstance(error, RefusedError):
                    self._news.append(OddlotError(str(error)))
                self._leaving.wait(POLL_SECONDS)  # The main loop reports outages.
            except Exception as error:
                self._news.append(error)
                break
        self._send_commit()
        self._consumer.close()

    def _send_commit(self) -> None:
        if self._commits:
            self._consumer.commit(self._commits.pop())


class KeyingCheck:
    """Samples every partition, at first and as the topic grows, for a reporter whose records are spread about."""

    def __init__(self, config: Config, batches: BatchMaker) -> None:
        self._config, self._batches = config, batches
        self._due_at = 1

    def run(self, consumer: Consumer, extents: Mapping[int, Extent]) -> None:
        size = sum(extent.end for extent in extents.values())
        if len(extents) < 2 or size < self._due_at:
            return
        messages, keys = read_extents(consumer, newest(extents, SAMPLE))
        reporters = self._batches.reporters(messages)
        columns = {"partition": messages.partitions, "timestamp": messages.timestamps}
        if spread := spread_reporters(
            pl.DataFrame({"reporter": reporters, "key": pl.Series(keys, dtype=pl.Binary), **columns})
        ):
            config = self._config
            raise OddlotError(
                f"The topic {config.kafka.topic!r} is not keyed by reporter: {spread:,} of its reporters have records "
                f"in several partitions. Have its producers use {config.fields.reporter!r} as the message key, "
                'or remove `kafka.state = "partition"` and run one monitor.'
            )
        self._due_at = size + min(size, MOST_RECORDS_BETWEEN_CHECKS)


def spread_reporters(sample: pl.DataFrame) -> int:
    """How many reporters use several partitions. One whose key moved when partitions were added does not count."""
    partition, key = pl.col("partition"), pl.col("key")
    has_one_key = (key.n_unique() == 1) & key.is_not_null().all()
    comes_back = (partition != partition.shift()).sum() > 2 * partition.n_unique()
    is_spread = (partition.n_unique() > 1) & (~has_one_key | comes_back)
    by_reporter = sample.filter(pl.col("reporter") != "").sort("timestamp", maintain_order=True).group_by("reporter")
    return int(by_reporter.agg(is_spread=is_spread)["is_spread"].sum())

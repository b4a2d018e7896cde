"""Partition mode: which partitions are this monitor's, and whether the topic can be shared at all."""

from collections import deque
from collections.abc import Mapping

import polars as pl

from monitor.errors import OddlotError
from monitor.kafka.client import Consumer, Extent
from monitor.kafka.sampling import newest, read_extents
from monitor.live.stream import Services

SAMPLE = 4000
MOST_RECORDS_BETWEEN_CHECKS = 1_000_000


class Membership:
    """A member of the consumer group that reads nothing itself, so no work happens inside a rebalance."""

    def __init__(self, consumer: Consumer) -> None:
        self.consumer = consumer
        self.owned: set[int] = set()
        self.has_joined = False
        self._events: deque[tuple[set[int], set[int]]] = deque()  # A client may call back from its own thread.
        consumer.join(
            lambda gained: self._events.append((gained, set())), lambda lost: self._events.append((set(), lost))
        )

    def poll(self) -> set[int]:
        """Bring `owned` up to date. Return the partitions lost meanwhile, even if they have been given back."""
        self.consumer.poll(1, 0.001)
        all_lost: set[int] = set()
        while self._events:
            gained, lost = self._events.popleft()
            self.owned = (self.owned - lost) | gained
            self.has_joined = not lost or bool(self.owned)
            all_lost |= lost
        return all_lost


class KeyingCheck:
    """Samples every partition, at first and as the topic grows, for a reporter whose records are spread about."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._due_at = 1

    def run(self, extents: Mapping[int, Extent]) -> None:
        size = sum(extent.end for extent in extents.values())
        if len(extents) < 2 or size < self._due_at:
            return
        messages, keys = read_extents(self._services.scout, newest(extents, SAMPLE))
        parts = {0: messages}  # As one part, they stay in step with their keys.
        reporters = self._services.batches.make(parts, None).records["reporter"]
        columns = {"partition": messages.partitions, "timestamp": messages.timestamps}
        if spread := spread_reporters(
            pl.DataFrame({"reporter": reporters, "key": pl.Series(keys, dtype=pl.Binary), **columns})
        ):
            config = self._services.config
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

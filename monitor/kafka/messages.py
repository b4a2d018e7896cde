"""Consumed messages, as columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self
from zlib import crc32

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Messages:
    values: NDArray[np.object_]  # Bytes, or None for a tombstone.
    partitions: NDArray[np.int32]
    offsets: NDArray[np.int64]
    timestamps: NDArray[np.int64]  # Milliseconds since 1970.

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    def fingerprint(self, row: int) -> int:
        """Tells a message from another that has taken its offset."""
        return crc32(self.values[row] or b"", int(self.timestamps[row]) & 0xFFFFFFFF)

    def by_partition(self) -> dict[int, Self]:
        if not len(self):
            return {}
        if (self.partitions == self.partitions[0]).all():
            return {int(self.partitions[0]): self}
        order = np.argsort(self.partitions, kind="stable")
        partitions, starts = np.unique(self.partitions[order], return_index=True)
        return dict(zip(partitions.tolist(), (self[rows] for rows in np.split(order, starts[1:])), strict=True))


NO_MESSAGES = Messages(np.empty(0, object), np.empty(0, np.int32), np.empty(0, np.int64), np.empty(0, np.int64))


def joined(parts: Sequence[Messages]) -> Messages:
    parts = [part for part in parts if len(part)] or [NO_MESSAGES]
    if len(parts) == 1:
        return parts[0]
    return Messages(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def interleaved(by_partition: Mapping[int, Messages]) -> Messages:
    """Merge by timestamp, keeping each partition's own order. Recovery relies on getting the same order again."""
    parts = [by_partition[partition] for partition in sorted(by_partition)]
    if len(parts) < 2:
        return joined(parts)
    times = np.concatenate([np.maximum.accumulate(part.timestamps) for part in parts])
    return joined(parts)[np.argsort(times, kind="stable")]

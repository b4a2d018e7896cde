"""Gives small numbers to segments, reporters and ids, and forgets the longest idle."""

import numpy as np

from oddlot._detectors.compiling import compiled, step
from oddlot._detectors.state import Array, Snapshot, Stateful, from_json_array, grown, to_json_array


class Keys(Stateful):
    """A slot for each hash. A new key takes the lowest free slot, so numbers never depend on batch boundaries."""

    def __init__(self, cap: int) -> None:
        self._cap, self._lowest_free = cap, 0
        self.keys = np.zeros(0, np.uint64)  # 0 marks a free slot.
        self.last_seen = np.zeros(0, np.int64)
        self._reindex()

    def add(self, hashes: Array, serials: Array) -> tuple[Array, Array]:
        """Return the slot of each hash in a [record, key] array, and whether it is new."""
        needed = self._size + hashes.size
        self.keys, self.last_seen = grown(self.keys, needed), grown(self.last_seen, needed)
        if 2 * needed > len(self._index):
            self._reindex()
        slots, new = np.empty(hashes.shape, np.int32), np.zeros(hashes.shape, np.bool_)
        self._lowest_free = _add(self._index, self.keys, self.last_seen, self._lowest_free, hashes, serials, slots, new)
        self._size += int(np.count_nonzero(new))
        return slots, new

    def find(self, hashes: Array) -> Array:
        """The slot of each hash, or -1."""
        return _find(self._index, self.keys, hashes)

    def live(self) -> Array:
        return np.flatnonzero(self.keys)

    @property
    def is_over_cap(self) -> bool:
        return self._size > self._cap

    def evict(self) -> Array:
        """When over the cap, free the longest idle slots, and a fifth more so that this is rare."""
        if not self.is_over_cap:
            return np.zeros(0, np.int64)
        live = self.live()
        seen, surplus = self.last_seen[live], len(live) - self._cap * 4 // 5
        idle = live[seen <= np.partition(seen, surplus - 1)[surplus - 1]]
        self.remove(idle)
        return idle

    def remove(self, slots: Array) -> None:
        self.keys[slots] = 0
        self._reindex()

    def load(self, state: Snapshot) -> None:
        super().load(state)
        self._reindex()

    def _reindex(self) -> None:
        self._index = np.full(1 << (2 * len(self.keys) + 1).bit_length(), -1, np.int32)
        self._size, self._lowest_free = _index_all(self._index, self.keys), 0


class NamedKeys(Keys):
    """Keys that also remember what they are called."""

    growing = ("names",)

    def __init__(self, cap: int) -> None:
        super().__init__(cap)
        self._names = np.zeros(0, object)

    def name(self, slots: Array, names: list[str]) -> None:
        self._names = grown(self._names, int(slots.max(initial=-1)) + 1, None)
        self._names[slots] = names

    def names(self, slots: Array) -> list[str]:
        return self._names[slots].tolist()

    def remove(self, slots: Array) -> None:
        super().remove(slots)
        self._names[slots[slots < len(self._names)]] = None

    def views(self) -> Snapshot:
        return super().views() | {"names": to_json_array(self._names.tolist())}

    def load(self, state: Snapshot) -> None:
        super().load(state)
        self._names = np.array(from_json_array(state["names"]), object)


@step(inline="always")
def _probe(index: Array, keys: Array, key: np.uint64) -> np.uint64:
    """Where the key is in the index, or the empty place where it belongs."""
    wrap = np.uint64(len(index) - 1)
    place = (key * np.uint64(0xD6E8FEB86659FD93) >> np.uint64(32)) & wrap
    while index[place] >= 0 and keys[index[place]] != key:
        place = (place + np.uint64(1)) & wrap
    return place


@compiled
def _add(
    index: Array, keys: Array, last_seen: Array, free: int, hashes: Array, serials: Array, slots: Array, new: Array
) -> int:
    for i in range(len(hashes)):
        for j in range(hashes.shape[1]):
            key = max(hashes[i, j], np.uint64(1))
            place = _probe(index, keys, key)
            if index[place] < 0:
                while keys[free]:
                    free += 1
                index[place], keys[free], new[i, j] = free, key, True
            slots[i, j] = index[place]
            last_seen[index[place]] = serials[i]
    return free


@compiled
def _find(index: Array, keys: Array, hashes: Array) -> Array:
    slots = np.empty(len(hashes), np.int32)
    for i in range(len(hashes)):
        slots[i] = index[_probe(index, keys, max(hashes[i], np.uint64(1)))]
    return slots


@compiled
def _index_all(index: Array, keys: Array) -> int:
    size = 0
    for slot in range(len(keys)):
        if keys[slot]:
            index[_probe(index, keys, keys[slot])] = slot
            size += 1
    return size

"""Sliding windows for many nodes in one array. A window takes only the room that its rows need."""

from typing import NamedTuple

import numpy as np

from oddlot._detectors.compiling import compiled
from oddlot._detectors.state import Array, FieldSources, Snapshot, Stateful, grown

NARROWEST = 8
FULLEST_TO_PACK = 0.8  # A fuller array would soon need packing again.


class Windows(Stateful):
    """The last `capacity` rows of each node, as float32 columns.

    A node's row number r (counted from its first) has column c at
    `cells[start[node] + c * width[node] + r % capacity]`. Kernels write there and raise `count[node]`,
    after `reserve` has made room. Widths depend on batch boundaries, so results must not depend on widths.
    """

    def __init__(self, columns: int, capacity: int) -> None:
        self.columns, self.capacity = columns, capacity
        self.cells = np.zeros(0, np.float32)
        self.start = np.zeros(0, np.int64)
        self.width = np.zeros(0, np.int64)
        self.count = np.zeros(0, np.int64)
        self.used = np.zeros(1, np.int64)

    def reserve(self, nodes: Array) -> None:
        """Make room for one more row for each mention of a node."""
        if not nodes.size:
            return
        incoming = np.bincount(nodes.ravel())
        self.start, self.width, self.count = (grown(a, len(incoming)) for a in (self.start, self.width, self.count))
        touched = np.flatnonzero(incoming)
        needed = np.minimum(self.count[touched] + incoming[touched], self.capacity)
        tight = needed > self.width[touched]
        if tight.any():
            widths = np.clip(2 ** np.ceil(np.log2(needed[tight])).astype(np.int64), NARROWEST, self.capacity)
            self._widen(touched[tight], widths)

    def forget(self, nodes: Array) -> None:
        nodes = nodes[nodes < len(self.count)]
        self.count[nodes] = self.width[nodes] = 0

    def views(self) -> Snapshot:
        state = super().views()
        return state | {"cells": state["cells"][: self.used[0]]}

    def with_columns(self, state: Snapshot, sources: list[int | None], fills: Array) -> Snapshot:
        """Saved windows with other columns: each a saved one, or a new one that is full of its `fills` value."""
        width = state["width"]
        start = (np.cumsum(width) - width) * self.columns
        cells = np.empty(int(width.sum()) * self.columns, np.float32)
        for size in np.unique(width[width > 0]):
            nodes, rows = np.flatnonzero(width == size), np.arange(size)
            old, new = state["start"][nodes, None] + rows, start[nodes, None] + rows
            for column, source in enumerate(sources):
                cells[new + column * size] = fills[column] if source is None else state["cells"][old + source * size]
        return state | {"cells": cells, "start": start, "used": np.array([len(cells)])}

    def _widen(self, nodes: Array, widths: Array) -> None:
        room = int(widths.sum()) * self.columns
        if self.used[0] + room > len(self.cells):
            self._pack(room)
        self.used[0] = _move(self.cells, self.cells, self.used[0], self.start, self.width, nodes, widths, self.columns)

    def _pack(self, room: int) -> None:
        """Reclaim the room of outgrown and forgotten windows: in place if that frees enough, or in a larger array."""
        live = np.flatnonzero(self.width)
        live = live[np.argsort(self.start[live])]  # So that no window is written over before it has moved.
        needed = int(self.width.sum()) * self.columns + room
        is_roomy = needed <= len(self.cells) * FULLEST_TO_PACK
        cells = self.cells if is_roomy else np.zeros(needed * 3 // 2, np.float32)
        used = _move(self.cells, cells, 0, self.start, self.width, live, self.width[live], self.columns)
        if is_roomy:
            cells[used : self.used[0]] = 0
        self.cells, self.used[0] = cells, used


@compiled
def _move(
    source: Array, target: Array, used: int, start: Array, width: Array, nodes: Array, widths: Array, columns: int
) -> int:
    for i in range(len(nodes)):
        node = nodes[i]
        for column in range(columns):
            for row in range(width[node]):
                target[used + column * widths[i] + row] = source[start[node] + column * width[node] + row]
        start[node], width[node] = used, widths[i]
        used += columns * widths[i]
    return used


class Past(NamedTuple):
    """What each record's segment held just before it: `tape[:, first[i]:own[i]]`, oldest first.

    `tape[:, own[i]]` is the record itself, and `seen[i]` counts all of its segment's earlier records.
    """

    tape: Array
    first: Array
    own: Array
    seen: Array


class History(Windows):
    """The one window per segment that fences, distances and an alert's context all read."""

    def with_fields(self, state: Snapshot, fields: FieldSources) -> Snapshot:
        sources = [*fields.in_blocks(2), 2 * fields.saved, 2 * fields.saved + 1]  # The last two hold the time.
        return self.with_columns(state, sources, np.full(self.columns, np.nan))

    def extend(self, nodes: Array, rows: Array) -> Past:
        """Add float32 rows to their nodes, and return each one's past."""
        self.reserve(nodes)
        incoming = np.bincount(nodes, minlength=len(self.count))
        lengths = np.where(incoming > 0, np.minimum(self.count, self.capacity) + incoming, 0)
        positions = np.empty((3, len(nodes)), np.int64)
        past = Past(np.empty((self.columns, lengths.sum()), np.float32), *positions)
        _lay_out(self.cells, self.start, self.width, self.count, self.capacity, nodes, rows, lengths, past)
        return past


@compiled
def _lay_out(
    cells: Array,
    start: Array,
    width: Array,
    count: Array,
    capacity: int,
    nodes: Array,
    rows: Array,
    lengths: Array,
    past: Past,
) -> None:
    tape, first, own, seen = past
    cursor = np.full(len(count), -1, np.int64)
    free, wrap = 0, capacity - 1  # The capacity is a power of two.
    for i in range(len(nodes)):
        node = nodes[i]
        held = min(count[node], capacity)
        if cursor[node] < 0:
            for column in range(len(tape)):
                base = start[node] + column * width[node]
                for row in range(held):
                    tape[column, free + row] = cells[base + ((count[node] - held + row) & wrap)]
            cursor[node] = free + held
            free += lengths[node]
        first[i], own[i], seen[i] = cursor[node] - held, cursor[node], count[node]
        for column in range(len(tape)):
            tape[column, cursor[node]] = rows[i, column]
            cells[start[node] + column * width[node] + (count[node] & wrap)] = rows[i, column]
        cursor[node] += 1
        count[node] += 1

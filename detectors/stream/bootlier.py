"""The guarded Bootlier test on tumbling windows of log magnitudes, at every level."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from oddlot._detectors.bootlier.guard import (
    FEWEST_VALUES,
    LEVEL,
    LOWER,
    MOST_PER_TAIL,
    UPPER,
    candidates,
    confirm,
    gap_p_values,
)
from oddlot._detectors.compiling import compiled
from oddlot._detectors.contract import WITHHOLD, Detector, Finding, Report, Rows, Shape
from oddlot._detectors.state import Array, grown
from oddlot._detectors.stream.slots import NONE, Slots
from oddlot._detectors.windows import Windows

SIZE = 1024
# A node's first records are left to its parents' windows, or every record of every thin segment would be a suspect.
SKIPPED = 32
# Bootlier's confirming test costs as much as thousands of records, and on real feeds the guard calls for it in up to
# a third of windows. Unless findings raise alerts it is rationed, and the guard's other findings go by their own name.
FIRST_TESTS, RECORDS_PER_TEST = 16, 65_536
UNCONFIRMED = "bootlier-guard"
# A window's outermost records, outermost first. Their reach is the log magnitude, negated in the lower tail.
REACH, SERIAL, VALUE = range(3)


class Closed(NamedTuple):
    """The windows that filled during one batch."""

    logs: Array  # float32 [window, field, SIZE]
    extremes: Array  # [window, field, tail, rank, part]
    record: Array  # The batch's record that filled each,
    level: Array  # and at which of its levels.


class BootlierWindows(Detector):
    """It gives no scores. When a window fills, its findings name the outliers in it, once for each level."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.windows = Windows(shape.fields, SIZE)
        self.slots = Slots()
        self.extremes = np.zeros((0, shape.fields, 2, MOST_PER_TAIL, 3))
        self.p_values = np.zeros((0, shape.fields))
        self.tests = np.zeros(1, np.int64)

    def update(self, rows: Rows) -> Report:
        if not len(rows.serials):
            return Report(findings={"bootlier": []}, suspects=np.zeros(0, np.bool_))
        closed = self._make_room(rows.nodes)
        logs = np.where(rows.learning == WITHHOLD, np.float32(np.nan), rows.logs)
        windows = (self.windows.cells, self.windows.start, self.windows.width, self.windows.count)
        entered = np.zeros(len(logs), np.bool_)
        _fill((logs, rows.values, rows.nodes, rows.serials), windows, self.slots.of, self.extremes, closed, entered)
        findings = self._check(closed, rows) if len(closed.record) else {"bootlier": []}
        named = np.array([finding.serial for found in findings.values() for finding in found], np.int64)
        held = self._serials(np.unique(self.slots.of[rows.nodes[entered]]))
        entered[entered] = np.isin(rows.serials[entered], np.concatenate([held, named]))
        return Report(findings=findings, suspects=entered)

    def forget(self, nodes: Array) -> None:
        self.windows.forget(nodes)
        self.slots.forget(nodes)

    def suspects(self) -> Array:
        return np.unique(self._serials(self.slots.of))

    def gauges(self, segments: Array) -> dict[str, Array]:
        return {"bootlier_p_value": self.slots.read(self.p_values, segments)}

    def _serials(self, slots: Array) -> Array:
        extremes = self.extremes[slots[slots != NONE]]
        return extremes[..., SERIAL][extremes[..., REACH] > -np.inf].astype(np.int64)

    def _make_room(self, nodes: Array) -> Closed:
        self.windows.reserve(nodes)
        incoming = np.bincount(nodes.ravel())
        self.slots.cover(len(incoming))
        touched = np.flatnonzero(incoming)
        before = self.windows.count[touched]
        after = before + incoming[touched]
        if len(new := touched[(after > SKIPPED) & (self.slots.of[touched] == NONE)]):
            slots = self.slots.of[new] = self.slots.free(len(new))
            self.extremes, self.p_values = grown(self.extremes, slots[-1] + 1), grown(self.p_values, slots[-1] + 1)
            self.extremes[slots], self.p_values[slots] = -np.inf, np.nan
        closing = int((after // SIZE - before // SIZE).sum())
        logs = np.empty((closing, self.shape.fields, SIZE), np.float32)
        return Closed(logs, np.empty((closing, *self.extremes.shape[1:])), *np.empty((2, closing), np.int64))

    def _check(self, closed: Closed, rows: Rows) -> dict[str, list[Finding]]:
        closed.logs.sort()
        sizes = np.count_nonzero(closed.logs == closed.logs, axis=2)
        gaps = gap_p_values(closed.logs.reshape(-1, SIZE), sizes.ravel()).reshape(closed.extremes.shape[:-1])
        p_values = np.where(sizes < FEWEST_VALUES, np.nan, gaps.min(axis=(2, 3)))
        counts, tested = candidates(gaps, LEVEL), np.zeros(sizes.shape, np.bool_)
        ends = rows.serials[closed.record]
        allowances = (FIRST_TESTS + ends // RECORDS_PER_TEST).tolist()
        for window, field in np.argwhere(p_values <= LEVEL).tolist():
            if self.alerting or self.tests[0] < allowances[window]:
                self.tests += 1
                ordered = closed.logs[window, field, : sizes[window, field]].astype(np.float64)
                random = np.random.default_rng([ends[window], closed.level[window], field])
                found = confirm(ordered, gaps[window, field], LEVEL, random)
                counts[window, field], p_values[window, field], tested[window, field] = found[:2], found.p_value, True
        self.p_values[self.slots.of[rows.nodes[closed.record, closed.level]]] = p_values
        return {
            name: _findings(closed, ends, sizes, counts * chosen[..., None], p_values)
            for name, chosen in (("bootlier", tested), (UNCONFIRMED, ~tested))
        }


def _findings(closed: Closed, ends: Array, sizes: Array, counts: Array, p_values: Array) -> list[Finding]:
    """Name the `counts[window, field, tail]` outermost records of each tail."""
    window, field, tail, rank = np.nonzero(np.arange(MOST_PER_TAIL) < counts[..., None])
    _, serial, value = closed.extremes[window, field, tail, rank].T
    size = sizes[window, field]
    inner = np.stack([counts[window, field, LOWER], size - 1 - counts[window, field, UPPER]])
    low, high = np.sort(np.sign(value) * np.exp(closed.logs[window, field, inner].clip(max=709), dtype=float), axis=0)
    columns = ends[window], serial.astype(int), closed.level[window], field, value, low, high, p_values[window, field]
    return list(map(Finding, *(column.tolist() for column in (*columns, size))))


@compiled
def _fill(
    records: tuple[Array, ...],
    windows: tuple[Array, ...],
    slot_of: Array,
    extremes: Array,
    closed: Closed,
    entered: Array,
) -> None:
    logs, values, nodes, serials = records
    cells, start, width, count = windows
    closings = 0
    for i in range(len(nodes)):
        for level in range(nodes.shape[1]):
            node = nodes[i, level]
            seen, slot, stride = count[node], slot_of[node], width[node]
            cell = start[node] + (seen & (SIZE - 1))
            for field in range(logs.shape[1]):
                log = logs[i, field]
                if seen < SKIPPED:
                    cells[cell + field * stride] = np.nan
                    continue
                cells[cell + field * stride] = log
                for tail in range(2):
                    reach = log if tail == UPPER else -log
                    if reach > extremes[slot, field, tail, MOST_PER_TAIL - 1, REACH]:
                        _insert(extremes[slot, field, tail], reach, serials[i], values[i, field])
                        entered[i] = True
            count[node] = seen + 1
            if seen & (SIZE - 1) == SIZE - 1:
                _close(cells[start[node] :], extremes[slot], closed.logs[closings], closed.extremes[closings])
                closed.record[closings], closed.level[closings] = i, level
                closings += 1


@register_jitable
def _insert(tail: Array, reach: float, serial: int, value: float) -> None:
    rank = MOST_PER_TAIL - 1
    while rank and reach > tail[rank - 1, REACH]:
        for part in range(3):
            tail[rank, part] = tail[rank - 1, part]
        rank -= 1
    tail[rank, REACH], tail[rank, SERIAL], tail[rank, VALUE] = reach, serial, value


@register_jitable
def _close(cells: Array, extremes: Array, closed_logs: Array, closed_extremes: Array) -> None:
    for cell in range(closed_logs.size):
        closed_logs.flat[cell] = cells[cell]
    for cell in range(extremes.size):
        closed_extremes.flat[cell], extremes.flat[cell] = extremes.flat[cell], -np.inf

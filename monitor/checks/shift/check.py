"""Reports a reporter whose values have moved or gone stale, and prices that moved for everyone."""

import math
from collections.abc import Iterator, Sequence
from datetime import timedelta

import numpy as np

from oddlot._detectors.arrays import Nodes, Reporters
from oddlot._detectors.contract import Cause
from oddlot._detectors.state import Array, Record
from oddlot._monitor import wording
from oddlot._monitor.actions import CANCELS
from oddlot._monitor.checks.base import Check, Found, Learned, Setup
from oddlot._monitor.checks.shift import levels
from oddlot._monitor.checks.shift.wording import STALE_FINDING, market_cause, shift_cause, shift_factor, shift_finding
from oddlot._monitor.chunk import Chunk
from oddlot._monitor.settings.base import Section
from oddlot._monitor.signals import Alert, Kind, Signal, new_alerts

SHIFT = Kind("shift", "critical", timedelta(days=7), lasting=True)
MARKET = Kind("market", "info", whole_feed=True)
RANGE_IN_SPREADS = 2.5
LARGEST_LOG = 700  # Beyond this, a float overflows.


class ShiftSettings(Section):
    shift: bool = True


class ShiftCheck(Check):
    name, kinds, Settings = "shifts", (SHIFT, MARKET), ShiftSettings

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._shifts, self._fields = levels.Shifts(setup.shape), self.feed.fields.values

    def kinds_on(self) -> Sequence[Kind]:
        return self.kinds if self.setup.settings.shift else ()

    def learned(self) -> Learned:
        settings = self.feed.of_fields("segment", "reporter", "values")
        return Learned(self._shifts, "the reporters' levels", "baselines", settings, needs=("baselines", "reporters"))

    def forget(self, nodes: Nodes, reporters: Reporters) -> None:
        self._shifts.forget(nodes, reporters)

    def accept(self, kind: str, reporter: int | None, subject: str | None) -> bool:
        if kind == SHIFT.name and reporter is not None:
            self._shifts.accept(reporter)
        return kind == SHIFT.name

    def update(self, chunk: Chunk) -> Found:
        rows, places = chunk.rows, chunk.valued
        logs = rows.logs.copy()
        logs[chunk.actions[places] == CANCELS] = np.nan
        lateness = chunk.ticks.lateness[places]
        moves, learning = self._shifts.update(logs, rows.nodes, chunk.reporters[places], rows.serials, lateness)
        shifted = moves["kind"] >= levels.STALE
        return Found([*self._signals(chunk, moves)], [*self._alerts(chunk, moves)], learning, explained=shifted)

    def _signals(self, chunk: Chunk, moves: Array) -> Iterator[Signal]:
        """Market moves, and the ends of shifts. A shift itself is signalled by its records' alerts."""
        if not len(chosen := np.flatnonzero((moves["kind"] == levels.MARKET) | (moves["kind"] == levels.ENDED))):
            return
        places = chunk.valued[chosen]
        for move, at, who in zip(moves[chosen], chunk.ticks.now[places].tolist(), chunk.identify(places), strict=True):
            if move["kind"] == levels.ENDED:
                yield Signal(who.serial, at, SHIFT.name, who.reporter, ends=True)
            else:
                where = wording.baseline_label(who.levels, None, len(who.levels))
                cause = f"{market_cause(self._moved(move), where, shift_factor(move)[0])}. Baselines follow."
                field = self._fields[move["field"]]
                yield Signal(who.serial, at, MARKET.name, None, cause, int(move["values"]), who.segment, field)

    def _alerts(self, chunk: Chunk, moves: Array) -> Iterator[Alert]:
        if not len(chosen := np.flatnonzero(moves["kind"] >= levels.STALE)):
            return
        past = chunk.rows.past
        for i, alert in zip(chosen.tolist(), new_alerts(chunk, chunk.valued[chosen], "shift", SHIFT), strict=True):
            move = moves[i]
            value = float(chunk.rows.values[i, move["field"]])
            seen = wording.Observation(self._fields[move["field"]], value, math.nan, math.nan)
            if move["kind"] == levels.SHIFT:
                expected, reach = float(move["expected"]), RANGE_IN_SPREADS * float(move["spread"])
                logs = (expected - reach, expected + reach)
                low, high = sorted(math.copysign(math.exp(min(log, LARGEST_LOG)), value) for log in logs)
                factor, is_unit = shift_factor(move)
                seen, finding = seen._replace(low=low, high=high), shift_finding(factor)
                alert.cause = wording.cause_label(Cause.UNIT, factor) if is_unit else "shift"
                alert.incident_cause = shift_cause(self._moved(move), factor, is_unit)
                alert.factor, alert.since = factor, int(move["since"])
            else:
                finding, alert.cause, alert.incident_cause = (
                    STALE_FINDING,
                    "stale rate",
                    f"{seen.field} {STALE_FINDING}.",
                )
            baseline = wording.baseline_label(alert.levels, alert.reporter, self.setup.shape.segment_level)
            alert.explain(seen, finding, baseline, int(past.own[i] - past.first[i]))
            alert.rated_row = i
            yield alert

    def _moved(self, move: Record) -> list[str]:
        return [name for bit, name in enumerate(self._fields) if int(move["fields"]) >> bit & 1]

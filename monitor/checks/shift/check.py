"""Reports values that have changed units, left the market or gone stale, and prices that moved for everyone."""

import math
from collections.abc import Iterator, Sequence
from datetime import timedelta
from types import SimpleNamespace

import numpy as np

from oddlot._detectors.arrays import Nodes, Reporters
from oddlot._detectors.placeholders import have_nines
from oddlot._detectors.state import Array, Record
from oddlot._monitor import wording
from oddlot._monitor.actions import CANCELS
from oddlot._monitor.checks.base import Check, Found, Learned, Setup
from oddlot._monitor.checks.shift import model
from oddlot._monitor.checks.shift import wording as sentences
from oddlot._monitor.checks.shift.levels import Levels
from oddlot._monitor.checks.shift.model import NOBODY
from oddlot._monitor.chunk import Chunk
from oddlot._monitor.clock import HOUR, LONG_WEEKEND, UNSET
from oddlot._monitor.settings.base import Section
from oddlot._monitor.signals import Alert, Kind, Signal, new_alerts

SHIFT = Kind("shift", "critical", timedelta(seconds=model.EXPIRY), lasting=True, tallied=True)
MARKET = Kind("market", "info", whole_feed=True)
MICROSECONDS = 1_000_000
BASELINES_FOR_EACH_ROW = 5  # Most baselines are of whole groups of segments, or of a record or two.


class ShiftSettings(Section):
    shift: bool = True


class ShiftCheck(Check):
    name, kinds, Settings = "shifts", (SHIFT, MARKET), ShiftSettings

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._levels = Levels(setup.shape, self.feed.limits.baselines // BASELINES_FOR_EACH_ROW)
        self._fields = self.feed.fields.values
        self._nameless: int | None = None  # The number of the records that name no reporter.

    def kinds_on(self) -> Sequence[Kind]:
        return self.kinds if self.setup.settings.shift else ()

    def learned(self) -> Learned:
        settings = self.feed.of_fields("segment", "reporter", "values")
        return Learned(self._levels, "the reporters' levels", "baselines", settings, needs=("baselines", "reporters"))

    def meet(self, reporters: Reporters, names: list[str]) -> None:
        if "" in names:
            self._nameless = int(reporters[names.index("")])

    def forget(self, nodes: Nodes, reporters: Reporters) -> None:
        self._levels.forget(nodes, reporters)
        if self._nameless in reporters.tolist():
            self._nameless = None

    def sweep(self) -> None:
        self._levels.sweep()

    def accept(self, kind: str, reporter: int | None, subject: str | None) -> bool:
        if kind == SHIFT.name:
            self._levels.accept(NOBODY if reporter is None or reporter == self._nameless else reporter, self._nameless)
        return kind == SHIFT.name

    def update(self, chunk: Chunk) -> Found:
        rows, places = chunk.rows, chunk.valued
        logs = rows.logs.copy()
        logs[chunk.actions[places] == CANCELS] = np.nan
        logs[have_nines(rows.values, rows.logs)] = np.nan  # A run of placeholders is no change of units.
        reporters, times, nows = chunk.reporters[places], chunk.times[places], chunk.ticks.now[places]
        owners = np.where(reporters == self._nameless, NOBODY, reporters)
        # The clock is slow to believe a day's first file, whose records still come after all of yesterday's.
        nows = np.where(nows == UNSET, times, times.clip(nows, nows + HOUR))
        times, nows = times // MICROSECONDS, nows // MICROSECONDS
        signals = [*self._lost_in_restore(chunk)]
        events, learning = self._levels.update(logs, rows.nodes, reporters, owners, times, nows, rows.serials)
        shifted = _one_for_each_record(events[events["kind"] == model.SHIFTED])
        signals += self._signals(chunk, events[events["kind"] != model.SHIFTED])
        explained = np.zeros(len(places), np.bool_)
        explained[shifted["row"]] = True
        return Found(signals, [*self._alerts(chunk, shifted)], learning, explained)

    def _name(self, owner: int) -> str | None:
        return None if owner == NOBODY else self.setup.reporters.names(np.array([owner]))[0] or None

    def _lost_in_restore(self, chunk: Chunk) -> Iterator[Signal]:
        ended, self._levels.ended = self._levels.ended, self._levels.ended[:0]
        now = int(chunk.ticks.now[0]) if len(chunk.serials) else chunk.ticks.last
        return (Signal(-1, now, SHIFT.name, self._name(owner), ends=True) for owner in ended.tolist())

    def _signals(self, chunk: Chunk, events: Array) -> Iterator[Signal]:
        """All but the shifted records, which their alerts signal."""
        if not len(events):
            return
        places, taken = chunk.valued[events["row"]], list[str]()
        for event, at, who in zip(_each(events), chunk.ticks.now[places].tolist(), chunk.identify(places), strict=True):
            field, owner = self._fields[event.field], self._name(event.owner)
            signal = Signal(who.serial, at, SHIFT.name, owner, segment=who.segment, field=field)
            began = event.began * MICROSECONDS
            signal = signal._replace(began_at=began, records=event.records)
            if event.kind == model.TAKEN_OVER:
                taken.append(owner or "")
            elif event.kind == model.ENDED:
                yield signal._replace(ends=True)
            elif event.kind == model.MARKET_MOVED:
                where = wording.baseline_label(who.levels, None, len(who.levels))
                yield signal._replace(kind=MARKET.name, cause=sentences.market_cause(event, field, where))
            else:
                # Several fields, or scopes, may open on the same records. Each pair's price has records of its own.
                if event.fault == model.UNITS:
                    signal = signal._replace(records=0, earlier=event.records)
                cause = sentences.shift_cause(event, self._fields)
                if at < began <= at + LONG_WEEKEND:  # Noticed in a day's first file, before the clock has moved.
                    signal = signal._replace(at=began)
                yield signal._replace(cause=cause, since=event.since, takes_over=tuple(taken))
                taken = []

    def _alerts(self, chunk: Chunk, events: Array) -> Iterator[Alert]:
        if not len(events):
            return
        alerts = new_alerts(chunk, chunk.valued[events["row"]], "shift", SHIFT)
        values = chunk.rows.values[events["row"], events["field"]].tolist()
        for event, alert, value in zip(_each(events), alerts, values, strict=True):
            seen = wording.Observation(self._fields[event.field], value, *_expected_range(event, value))
            level = self.setup.shape.segment_level if event.borrowed else self.setup.shape.levels - 1
            baseline = wording.baseline_label(alert.levels, alert.reporter, level)
            alert.explain(seen, sentences.finding(event), baseline, event.baseline)
            alert.cause, alert.incident_cause = sentences.alert_cause(event), sentences.shift_cause(event, self._fields)
            alert.factor = None if event.fault == model.STALE else sentences.factor_of(event)
            alert.rated_row, alert.shared = event.row, event.shared
            yield alert


def _each(events: Array) -> Iterator[Record]:
    """With plain Python numbers, which are much quicker to read than NumPy's."""
    return (SimpleNamespace(**dict(zip(events.dtype.names or (), row, strict=True))) for row in events.tolist())


def _one_for_each_record(events: Array) -> Array:
    """A fault of the whole feed comes first, and then the one that names most fields."""
    order = np.lexsort((-np.bitwise_count(events["fields"]).astype(int), ~events["shared"], events["row"]))
    return events[order[np.unique(events["row"][order], return_index=True)[1]]]


def _expected_range(event: Record, value: float) -> list[float]:
    if event.fault == model.STALE:
        return [math.nan, math.nan]
    return sorted(math.copysign(sentences.size_of(log), value) for log in (event.low, event.high))

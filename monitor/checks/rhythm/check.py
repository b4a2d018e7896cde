"""Reports the reporters that fall silent, and volumes that surge or drop."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np

from oddlot._detectors.arrays import Nodes, Reporters
from oddlot._monitor.actions import IGNORED
from oddlot._monitor.arrivals import Arrivals
from oddlot._monitor.checks.base import Check, Found, Learned, Setup
from oddlot._monitor.checks.rhythm import events, wording
from oddlot._monitor.checks.rhythm.events import RhythmEvent
from oddlot._monitor.checks.rhythm.rhythms import Rhythms
from oddlot._monitor.chunk import Chunk
from oddlot._monitor.clock import HOUR, UNSET
from oddlot._monitor.settings.base import Section
from oddlot._monitor.signals import Kind, Signal

SILENCE = Kind("silence", "critical", timedelta(days=28), lasting=True)
VOLUME = Kind("volume", "warning", timedelta(days=14), lasting=True)


class RhythmSettings(Section):
    silence: bool = True
    volume: bool = True


class RhythmCheck(Check):
    name, kinds, Settings = "rhythm", (SILENCE, VOLUME), RhythmSettings

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._rhythm = Rhythms(self.feed)

    def kinds_on(self) -> Sequence[Kind]:
        return [kind for kind in self.kinds if getattr(self.setup.settings, kind.name)]

    def is_needed(self) -> bool:
        return True  # It also tells the live monitor whether a quiet source has stopped.

    def learned(self) -> Learned:
        settings = self.feed.of_fields("reporter", "time")
        return Learned(self._rhythm, "the reporters' rhythms", "rhythms", settings, needs=("clock", "reporters"))

    def meet(self, reporters: Reporters, names: list[str]) -> None:
        self._rhythm.meet(reporters, names)

    def forget(self, nodes: Nodes, reporters: Reporters) -> None:
        self._rhythm.forget(reporters)

    def expects_records(self, now: int, seconds: float, arrivals: Arrivals) -> bool:
        return self._rhythm.is_overdue(0 if now == UNSET else now, int(seconds * 1e6), arrivals)

    def update(self, chunk: Chunk) -> Found:
        # Yesterday's file, sent again, is no delivery. A rejected record is one, and has an incident of its own.
        counted = ~chunk.duplicate & (chunk.actions != IGNORED)
        found = self._rhythm.update(chunk.times, chunk.reporters, counted, chunk.ticks)
        return Found([self._signal(chunk, event) for event in found])

    def _signal(self, chunk: Chunk, event: RhythmEvent) -> Signal:
        is_silence = event.what in (events.SILENCE_GOES_ON, events.SILENCE_ENDS)
        reporter = self.setup.reporters.names(np.array([event.reporter]))[0] if event.reporter >= 0 else None
        serial, at = int(chunk.serials[event.place]), int(chunk.ticks.now[event.place])
        signal = Signal(serial, at, (SILENCE if is_silence else VOLUME).name, reporter)
        if event.what in (events.SILENCE_ENDS, events.CHANGE_ENDS):
            return signal._replace(ends=True)
        cause = (wording.of_silence if is_silence else wording.of_change)(event, self._rhythm.zone_of(event.reporter))
        return signal._replace(cause=cause, records=round(event.added), began_at=event.start * HOUR)

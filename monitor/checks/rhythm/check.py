"""Reports the reporters that fall silent, and volumes that surge or drop."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np

from oddlot._detectors.arrays import Nodes, Reporters
from oddlot._monitor import wording
from oddlot._monitor.checks.base import Check, Found, Learned, Setup
from oddlot._monitor.checks.rhythm import counts
from oddlot._monitor.checks.rhythm.counts import Beat, Rhythm
from oddlot._monitor.chunk import Chunk
from oddlot._monitor.settings.base import Section
from oddlot._monitor.signals import Kind, Signal

SILENCE = Kind("silence", "critical", timedelta(days=28), lasting=True)
VOLUME = Kind("volume", "warning", timedelta(days=7), lasting=True)


class RhythmSettings(Section):
    silence: bool = True
    volume: bool = True


class RhythmCheck(Check):
    name, kinds, Settings = "rhythm", (SILENCE, VOLUME), RhythmSettings

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._rhythm = Rhythm(self.feed)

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

    def expects_records(self, now: int, seconds: float) -> bool:
        return self._rhythm.expects_records(now, seconds)

    def update(self, chunk: Chunk) -> Found:
        return Found(
            [self._signal(chunk, beat) for beat in self._rhythm.update(chunk.times, chunk.reporters, chunk.ticks)]
        )

    def _signal(self, chunk: Chunk, beat: Beat) -> Signal:
        kind = SILENCE if beat.kind in (counts.SILENCE, counts.RETURN) else VOLUME
        reporter = self.setup.reporters.names(np.array([beat.reporter]))[0] or None if beat.reporter >= 0 else None
        serial, at = int(chunk.serials[beat.row]), int(chunk.ticks.now[beat.row])
        cause, ends = "" if beat.kind == counts.GOES_ON else _cause(beat), beat.kind in (counts.RETURN, counts.CALM)
        return Signal(serial, at, kind.name, reporter, cause, round(beat.actual), ends=ends)


def _cause(beat: Beat) -> str:
    hours = f"{beat.hours} hour{'' if beat.hours == 1 else 's'}"
    if beat.kind == counts.SILENCE:
        return f"No record for over {hours}, in which about {wording.rounded(beat.usual, 2)} usually arrive."
    change = "surge" if beat.kind == counts.SURGE else "drop"
    return f"A {change}: {beat.actual:,.0f} records in {hours}, against a usual {beat.usual:,.0f}."

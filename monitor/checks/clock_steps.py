"""Says so when the feed's clock has had to step back."""

from datetime import timedelta

from oddlot._monitor.checks.base import Check, Found
from oddlot._monitor.checks.rhythm.wording import moment
from oddlot._monitor.chunk import Chunk
from oddlot._monitor.signals import Kind, Signal

CLOCK = Kind("clock", "warning", timedelta(days=2), whole_feed=True)


class ClockStepCheck(Check):
    name, kinds = "clock_steps", (CLOCK,)

    def update(self, chunk: Chunk) -> Found:
        signals, zone = [], self.feed.formats.time_zone
        for place, was in chunk.ticks.steps_back:
            now = int(chunk.ticks.now[place])
            cause = (
                f"Records had moved the feed's clock to {moment(was, zone)}, but the feed went on from "
                f"{moment(now, zone)}, so the clock stepped back. Look for wrong times in {self.feed.fields.time!r}."
            )
            signals.append(Signal(int(chunk.serials[place]), now, CLOCK.name, None, cause, records=0))
        return Found(signals)

"""Gathers the records that were reported long after their event."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np
import polars as pl

from oddlot._monitor.checks.base import Check, Found
from oddlot._monitor.chunk import Chunk
from oddlot._monitor.settings.base import Section
from oddlot._monitor.settings.detection import Duration
from oddlot._monitor.signals import Kind

LATE = Kind("late", "warning", timedelta(hours=12))


class LateSettings(Section):
    late_after: Duration = timedelta(days=1)


class LateCheck(Check):
    name, kinds, Settings = "late", (LATE,), LateSettings

    def kinds_on(self) -> Sequence[Kind]:
        return self.kinds if self.feed.fields.reported else ()

    def update(self, chunk: Chunk) -> Found:
        late = np.flatnonzero(chunk.records.get_column("late").to_numpy() & chunk.accepted)
        hours = self.setup.settings.late_after / timedelta(hours=1)
        return Found([*self.gathered(chunk, LATE, late, pl.lit(f"reported over {hours:.3g} hours after the event"))])

"""Turns many records with one fault into a few signals, each of a reporter or of the whole feed."""

from collections.abc import Iterator
from datetime import timedelta
from typing import ClassVar

import numpy as np
import polars as pl

from oddlot._detectors.arrays import Nodes, Places, Reporters
from oddlot._monitor.checks.base import Check, Found, Learned, Setup
from oddlot._monitor.checks.spread import Spread, Takeovers
from oddlot._monitor.chunk import Chunk
from oddlot._monitor.signals import MOST_NAMED, Kind, Signal

QUIET = timedelta(hours=12)  # After so long with no such record, an incident closes.


def gathered(
    chunk: Chunk, kind: Kind, places: Places, topic: pl.Expr, shared: Takeovers | None = None
) -> Iterator[Signal]:
    """One signal for many records. Each spans less than `QUIET`, so no incident would have closed within it."""
    if not len(places):
        return
    is_shared, merging = shared or (np.zeros(len(places), np.bool_), {})
    serials = chunk.serials[places]
    records = chunk.records.select("reporter", "reason", "id")[places].with_columns(
        reporter=pl.when(~pl.lit(pl.Series(is_shared))).then(pl.col("reporter").replace("", None)),
        topic=topic,
        serial=serials,
        at=chunk.ticks.now[places],
        # A merger must find in the incidents exactly the records that came before it.
        mergers=np.searchsorted(sorted(merging), serials, "right"),
    )
    span = pl.col("at") // (QUIET // timedelta(microseconds=1))
    named = pl.col("serial", "id").filter(pl.col("id").is_not_null()).head(MOST_NAMED).name.prefix("named ")
    groups = records.group_by("reporter", "topic", "mergers", span=span, maintain_order=True).agg(
        pl.col("serial", "at").min(), named, until=pl.col("at").max(), records=pl.len()
    )
    for reporter, about, _, _, serial, at, named_serials, ids, until, count in groups.iter_rows():
        yield Signal(
            *(serial, at, kind.name, reporter, f"1 record: {about}.", count),
            until=until,
            topic=about,
            named=tuple(zip(named_serials, ids, strict=True)),
            merges_since=merging.get(serial),
        )


class SpreadingCheck(Check):
    """Gathers a fault that is each reporter's own, unless most of the feed has it at once."""

    title: ClassVar[str]

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._spread = Spread(QUIET)

    def gather(self, chunk: Chunk, places: Places, topic: pl.Expr) -> Found:
        shared = self._spread.update(chunk.reporters, chunk.serials, chunk.ticks.now, places)
        return Found([*gathered(chunk, self.kinds[0], places, topic, shared)])

    def learned(self) -> Learned:
        return Learned(self._spread, self.title, "all", needs=("reporters",))

    def forget(self, nodes: Nodes, reporters: Reporters) -> None:
        self._spread.forget(reporters)

    def sweep(self) -> None:
        self._spread.fade()

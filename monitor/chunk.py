"""A run of records on its way through the engine, as arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from oddlot._detectors.arrays import Codes, Mask, Places, Reporters, Serials, Times, Values
from oddlot._detectors.contract import Rows
from oddlot._detectors.state import Array
from oddlot._monitor.actions import IGNORED
from oddlot._monitor.clock import UNSET, Ticks
from oddlot._monitor.outcome import Original
from oddlot._monitor.trades.memory import Links
from oddlot._monitor.wording import segment_label

if TYPE_CHECKING:
    from oddlot._monitor.cells.matrix import CellMatrix


class Identity(NamedTuple):
    """Who and what a record is."""

    serial: int
    record_id: str
    time: int | None
    reporter: str | None
    segment: str | None
    levels: Sequence[str] = ()


@dataclass(frozen=True)
class Chunk:
    """Every array has a row per record, up to `valued`."""

    records: pl.DataFrame
    cells: "CellMatrix"
    originals: Callable[[Sequence[int]], list[Original]]
    serials: Serials
    values: Values
    times: Times
    actions: Codes
    reporters: Reporters
    rejected: Mask
    duplicate: Mask
    ticks: Ticks
    links: Links
    valued: Places  # The accepted records that have a value,
    rows: Rows  # and the same as detectors take them.
    is_merged: bool = False  # From several partitions, which a second reading may merge in another order.

    @property
    def accepted(self) -> Mask:
        return ~(self.rejected | self.duplicate | (self.actions == IGNORED))

    def identify(self, places: Places) -> list[Identity]:
        records = self.records
        levels = [level.gather(places).to_list() for level in columns_like(records, "level")]
        ids, reporters = (records.get_column(name).gather(places).to_list() for name in ("id", "reporter"))
        times = records.get_column("time").gather(places).to_physical().to_list()
        return [
            Identity(serial, str(serial) if name is None else name, time, who or None, segment_label(labels), labels)
            for serial, name, time, who, *labels in zip(
                self.serials[places].tolist(), ids, times, reporters, *levels, strict=True
            )
        ]


def microseconds(times: pl.Series) -> Times:
    return times.to_physical().fill_null(UNSET).to_numpy(writable=True)


def columns_like(records: pl.DataFrame, prefix: str) -> list[pl.Series]:
    return [records.get_column(name) for name in records.columns if name.startswith(prefix)]


def spread_over(length: int, places: Places, values: Array, fill: Any) -> Array:
    """An array for the whole chunk from one for some of its rows."""
    if len(places) == length:
        return values
    whole = np.full(length, fill, values.dtype)
    whole[places] = values
    return whole

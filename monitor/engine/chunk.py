"""A run of records on its way through the engine, as arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from oddlot._detectors.contract import Ratings, Rows
from oddlot._detectors.state import Array
from oddlot._monitor.checks.clock import UNSET, Ticks
from oddlot._monitor.checks.rhythm import Beat
from oddlot._monitor.engine.wording import segment_label
from oddlot._monitor.outcome import Original


@dataclass(frozen=True)
class Chunk:
    """Every array has a row per record."""

    records: pl.DataFrame
    originals: Callable[[Sequence[int]], list[Original]]
    serials: Array
    values: Array
    times: Array
    actions: Array
    reporters: Array  # Slots.
    rejected: Array
    duplicate: Array
    ticks: Ticks
    beats: list[Beat]
    ends_batch: bool
    ends_sweep: bool

    @property
    def accepted(self) -> Array:
        return ~(self.rejected | self.duplicate)


@dataclass(frozen=True)
class Judged:
    """The chunk's records that have a value, and what was made of them. Every array has a row per such record."""

    places: Array  # Their rows in the chunk.
    rows: Rows
    moves: Array
    ratings: dict[str, Ratings]
    p_values: dict[str, Array]
    alerts: dict[str, Array]


def microseconds(times: pl.Series) -> Array:
    return times.to_physical().fill_null(UNSET).to_numpy(writable=True)


def columns_like(records: pl.DataFrame, prefix: str) -> list[pl.Series]:
    return [records.get_column(name) for name in records.columns if name.startswith(prefix)]


def identify(records: pl.DataFrame, serials: Array, places: Array) -> list[dict[str, Any]]:
    """Who and what a few records are: `serial`, `record_id`, `time`, `reporter`, `levels` and `segment`."""
    levels = [level.gather(places).to_list() for level in columns_like(records, "level")]
    ids, reporters = (records.get_column(name).gather(places).to_list() for name in ("id", "reporter"))
    times = records.get_column("time").gather(places).to_physical().to_list()
    return [
        {
            "serial": serial,
            "record_id": str(serial) if ids[i] is None else ids[i],
            "time": times[i],
            "reporter": reporters[i] or None,
            "levels": (labels := [level[i] for level in levels]),
            "segment": segment_label(labels),
        }
        for i, serial in enumerate(serials[places].tolist())
    ]


def spread_over(length: int, places: Array, values: Array, fill: Any) -> Array:
    """An array for the whole chunk from one for some of its rows."""
    if len(places) == length:
        return values
    whole = np.full(length, fill, values.dtype)
    whole[places] = values
    return whole

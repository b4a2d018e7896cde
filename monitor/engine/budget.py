"""Shares `limits.memory` out among what the engine keeps.

Sizes are reckoned from counts of records, never measured. So an eviction comes at the same record in every run.
"""

import numpy as np
import polars as pl

from oddlot._detectors.state import Array, Stateful
from oddlot._detectors.stream.summaries import FEWEST_VALUES, WindowModels
from oddlot._detectors.windows import NARROWEST, History, Windows
from oddlot._monitor.config import Config
from oddlot._monitor.engine.numbering import FULL_AFTER, Baselines
from oddlot._monitor.settings.detection import Limits

# Python, the libraries and the batches in hand. They are no part of the state.
PROCESS_BYTES, BATCH_BYTES_A_FIELD = 550_000_000, 2_000_000
LEAST_FOR_STATE = 0.2  # Of a limit that is too small to hold the process.
FOR_BASELINES = 0.4  # Of the state. The rest is for the other caps, and for what a chunk copies.
# Arrays grow ahead of need, and are copied when they do.
TABLE_SLACK, WINDOW_SLACK = 1.25, 1.5
WIDTH_A_ROW = 1.5  # A window's width is the next power of two.
KEPT_ON_EVICTION = 0.8
MOST_OVERSHOOT = 1 / 16  # Of the budget, between two looks at it.


def _state_bytes(memory: int, fields: int) -> float:
    return max(memory - PROCESS_BYTES - BATCH_BYTES_A_FIELD * fields, memory * LEAST_FOR_STATE)


def within_memory(config: Config) -> Config:
    """The configuration, with the caps that it does not set made to follow its limit on memory."""
    limits, defaults, fields = config.limits, Limits(), len(config.fields.values)
    scale = _state_bytes(limits.memory, fields) / _state_bytes(defaults.memory, fields)
    unset = Limits.model_fields.keys() - limits.model_fields_set - {"memory"}
    caps = {name: max(1, round(getattr(defaults, name) * scale)) for name in unset}
    return config.model_copy(update={"limits": limits.model_copy(update=caps)})


class BaselineBudget:
    """The baselines' part of the limit. It is checked every so many records, and a chunk ends where it may be over."""

    def __init__(self, config: Config, baselines: Baselines, parts: list[Stateful]) -> None:
        """`parts` are those that keep something for each baseline, still empty."""
        self._baselines = baselines
        # Only a limit that the user has chosen may take away what an earlier release had learned.
        self._spares_older = "memory" not in config.limits.model_fields_set
        self._limit = FOR_BASELINES * _state_bytes(config.limits.memory, len(config.fields.values))
        # By whether a baseline is a segment's, and by its count of records. A segment is in only one history.
        self._table = np.sum([_bytes_by_records(part) for part in parts if not isinstance(part, History)], axis=0)
        self._table[1] += _bytes_by_records(next(part for part in parts if isinstance(part, History)))[1]
        self._table = self._table.astype(np.int64)  # Whole numbers add up alike in any order.
        self._table[:, 0] = 0
        # What each record adds to a baseline. The last column is for one that is full.
        self._steps = np.diff(self._table, prepend=0, append=self._table[:, -1:])
        self._most_a_record = baselines.levels * int(self._steps.max())
        self._every = 2 ** max(0, int(np.log2(MOST_OVERSHOOT * self._limit / self._most_a_record)))

    def share_used(self) -> float:
        return float(self._costs().sum()) / self._limit

    def room(self, received: int, records: pl.DataFrame) -> int:
        """How many of the records can come before the first look that may find it exceeded."""
        free = (1 - self.share_used()) * self._limit
        if len(records) * self._most_a_record <= free:
            return len(records)
        sizes = np.minimum(self._baselines.sizes_ahead(records), FULL_AFTER + 1)
        at_most = np.cumsum(self._steps[self._baselines.segment_levels.view(np.int8), sizes].sum(axis=1))
        surely = int(np.searchsorted(at_most, free))
        return min(len(records), surely + self._every - (received + surely) % self._every)

    def is_exceeded(self, received: int) -> bool:
        return received % self._every == 0 and self.share_used() > 1

    def evict(self) -> Array:
        if (share := self.share_used()) <= 1:
            return np.zeros(0, np.int64)
        return self._baselines.evict_worth(self._costs(), (share - KEPT_ON_EVICTION) * self._limit)

    def _costs(self) -> Array:
        costs = self._table[self._baselines.is_segment.view(np.int8), self._baselines.records]
        return np.where(self._baselines.predates_limit, 0, costs) if self._spares_older else costs


def _bytes_by_records(part: Stateful) -> Array:
    records, costs = np.arange(FULL_AFTER + 1), np.zeros((2, FULL_AFTER + 1))
    if isinstance(part, Windows):
        costs += (
            WINDOW_SLACK * part.cells.itemsize * part.columns * np.clip(WIDTH_A_ROW * records, NARROWEST, part.capacity)
        )
    # Some parts give a baseline a row only when it has had some records.
    share = records > getattr(part, "records_without_a_row", FEWEST_VALUES - 1 if hasattr(part, "slots") else 0)
    for name, inner in part.parts().items():
        if isinstance(inner, Stateful):
            costs += _bytes_by_records(inner)
        elif not len(inner) and name not in part.not_by_baseline:
            costs += TABLE_SLACK * share * inner.itemsize * np.prod(inner.shape[1:])
    if isinstance(part, WindowModels):
        costs[0] = 0
    return costs

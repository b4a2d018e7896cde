"""Fences per segment and field, on the log magnitudes in a sliding window."""

import numpy as np

from oddlot._detectors.compiling import compiled
from oddlot._detectors.contract import Ratings, Report, Rows, Shape
from oddlot._detectors.fences import CORE_HIGH, CORE_LOW, MULTIPLES, SPREAD_HIGH, SPREAD_LOW, bounds, spreads_beyond
from oddlot._detectors.state import Array, FieldSources, Snapshot, rearranged
from oddlot._detectors.stream.ratings import abstentions, in_own_units
from oddlot._detectors.stream.summaries import Summaries, WindowDetector

_MULTIPLES = tuple(MULTIPLES.values())
_spreads_beyond = compiled(error_model="numpy")(spreads_beyond)


class Fences(WindowDetector):
    """All four fences at once. A record scores as its strangest field. Zeros and signs go unseen."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, Summaries(shape))

    def with_fields(self, state: Snapshot, fields: FieldSources) -> Snapshot:
        return state | {"models.table": rearranged(state["models.table"], 1, fields, np.nan)}

    def update(self, rows: Rows) -> Report:
        slots = self.models.update(rows)
        columns = abstentions(len(MULTIPLES), len(slots))[:5]
        _judge(rows.logs, rows.values, self.models.table, slots, columns)
        return Report({name: Ratings(*parts) for name, *parts in zip(MULTIPLES, *columns, strict=True)})

    def gauges(self, segments: Array) -> dict[str, Array]:
        fences = self.models.slots.read(self.models.table, segments)
        return {
            f"{name.replace('-', '_')}_{side}": np.exp(bound.clip(max=709))
            for method, (name, multiple) in enumerate(MULTIPLES.items())
            for side, bound in zip(("low", "high"), bounds(fences[:, :, method], multiple), strict=True)
        }


@compiled
def _judge(logs: Array, values: Array, table: Array, slots: Array, ratings: tuple[Array, ...]) -> None:
    scores, flagged, fields, lows, highs = ratings
    for i in range(len(logs)):
        slot = slots[i]
        if slot < 0:
            continue
        for method in range(len(_MULTIPLES)):
            multiple, worst, blamed = _MULTIPLES[method], -1.0, 0
            for field in range(logs.shape[1]):
                score = _spreads_beyond(
                    logs[i, field],
                    table[slot, field, method, CORE_LOW],
                    table[slot, field, method, CORE_HIGH],
                    table[slot, field, method, SPREAD_LOW],
                    table[slot, field, method, SPREAD_HIGH],
                )
                if worst < score < np.inf:
                    worst, blamed = score, field
            if worst >= 0:
                scores[method, i], fields[method, i] = worst, blamed
            if worst > multiple:
                low = table[slot, blamed, method, CORE_LOW] - multiple * table[slot, blamed, method, SPREAD_LOW]
                high = table[slot, blamed, method, CORE_HIGH] + multiple * table[slot, blamed, method, SPREAD_HIGH]
                flagged[method, i] = True
                lows[method, i], highs[method, i] = in_own_units(low, high, values[i, blamed])

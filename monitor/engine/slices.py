"""The recent values that an alert or a market move was judged against, kept for the dashboard's charts."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from oddlot._detectors.contract import SECONDS_IN_A_DAY, Shape, new_history
from oddlot._detectors.windows import Past
from oddlot._monitor import wording
from oddlot._monitor.checks.shift.check import MARKET
from oddlot._monitor.chunk import Chunk
from oddlot._monitor.engine.incidents import stable_id
from oddlot._monitor.signals import Alert, Signal

SHARED_BY = 16  # Consecutive records of a window.
LIFETIME = 16_384  # Records. A forgotten segment counts from 0 again, so its count cannot name a slice alone.


def slice_of_move(at: int, cause: str) -> str:
    """A market incident's `updated_at` and `cause` are those of its latest move, and so name that move's slice."""
    return stable_id(MARKET.name, at, cause)


class Slices:
    def __init__(self, fields: list[str], shape: Shape, stream: str) -> None:
        self._fields, self._shape, self._stream = fields, shape, stream
        # A record in a thin segment is judged against a wider one, so those have windows too.
        self.wider = new_history(shape)

    def update(self, chunk: Chunk, alerts: list[Alert], signals: Iterable[Signal]) -> list[dict[str, Any]]:
        """Tie alerts to their slices, and return rows of the SLICES table."""
        rows, slices = chunk.rows, {}
        records = np.ascontiguousarray(rows.past.tape[:, rows.past.own].T)
        levels = range(self._shape.segment_level)
        pasts = [*(self.wider.extend(np.ascontiguousarray(rows.nodes[:, n]), records) for n in levels), rows.past]
        for alert in alerts:
            if (i := alert.rated_row) is None:
                continue
            level = next((n for n in levels if wording.baseline_label(alert.levels, None, n) == alert.baseline), None)
            past, window = (rows.past, alert.segment) if level is None else (pasts[level], (level, alert.baseline))
            nearby = (int(past.seen[i]) // SHARED_BY, alert.serial // LIFETIME)
            alert.slice_id = name = stable_id(self._stream, window, alert.field, *nearby)
            if name not in slices:
                slices[name] = self._row(name, past, slice(past.first[i], past.own[i]), alert.field)
        for move in signals:
            if move.kind == MARKET.name and move.field:
                i, name = int(np.searchsorted(rows.serials, move.serial)), slice_of_move(move.at, move.cause)
                with_itself = slice(rows.past.first[i], rows.past.own[i] + 1)
                slices.setdefault(name, self._row(name, rows.past, with_itself, move.field))
        return list(slices.values())

    def _row(self, name: str, past: Past, span: slice, field: str) -> dict[str, Any]:
        values = past.tape[self._shape.fields + self._fields.index(field), span]
        present = ~np.isnan(values)
        days, seconds = past.tape[-2:, span][:, present].astype(np.int64)
        times = (days * SECONDS_IN_A_DAY + seconds) * 1_000_000
        return {"slice_id": name, "times": times.tolist(), "values": values[present].tolist()}

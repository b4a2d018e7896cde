"""Ties corrections and cancellations to the alerts of their originals, whichever comes first."""

import numpy as np
import polars as pl

from detectors.state import Stateful, grown
from monitor.engine.alerts import Alert
from monitor.engine.chunk import Chunk
from monitor.engine.keys import Keys
from monitor.hashing import hash_texts
from monitor.outcome import CORRECTIONS, table
from monitor.records import CANCELS, CORRECTS, ORDINARY

STATUS_AFTER = {CORRECTS: "corrected", CANCELS: "cancelled"}


class Amendments(Stateful):
    def __init__(self, cap: int) -> None:
        self.alerted, self.referred = Keys(cap), Keys(cap)
        self.first_reference = np.zeros((0, 2), np.int64)  # By slot in `referred`: its serial and action.

    def update(self, chunk: Chunk, alerts: list[Alert]) -> pl.DataFrame:
        """Close the new alerts whose correction came first, and return the corrections of alerted records."""
        references, ids = chunk.records.get_column("reference"), chunk.records.get_column("id")
        amends = (chunk.actions != ORDINARY) & chunk.accepted & references.is_not_null().to_numpy()
        places = np.flatnonzero(amends)
        hashes = hash_texts(references.gather(places))
        # A correction that reuses its original's id must not close its own alert, or later ones.
        elsewhere = references.ne_missing(ids).to_numpy()[places]
        self._remember(hashes[elsewhere], chunk.serials[places[elsewhere]], chunk.actions[places[elsewhere]])
        if alerts:
            self._close_amended(alerts)
        closing = places[self.alerted.find(hashes) >= 0]
        rows = [
            {"record_id": references[int(i)], "status": STATUS_AFTER[chunk.actions[i]], "serial": int(chunk.serials[i])}
            for i in closing
        ]
        return table(rows, CORRECTIONS)

    def evict(self) -> None:
        self.alerted.evict()
        self.referred.evict()

    def _remember(self, hashes: np.ndarray, serials: np.ndarray, actions: np.ndarray) -> None:
        slots, new = (found[:, 0] for found in self.referred.add(hashes[:, None], serials))
        self.first_reference = grown(self.first_reference, int(slots.max(initial=-1)) + 1)
        self.first_reference[slots[new]] = np.column_stack([serials[new], actions[new]])

    def _close_amended(self, alerts: list[Alert]) -> None:
        hashes = hash_texts(pl.Series([alert.row["record_id"] for alert in alerts]))
        self.alerted.add(hashes[:, None], np.array([alert.signal.serial for alert in alerts]))
        for alert, slot in zip(alerts, self.referred.find(hashes), strict=True):
            if slot >= 0 and self.first_reference[slot, 0] < alert.signal.serial:
                alert.row["status"] = STATUS_AFTER[self.first_reference[slot, 1]]

"""Ties corrections and cancellations to the alerts of their originals, whichever comes first."""

import numpy as np
import polars as pl

from oddlot._detectors.state import Stateful, grown
from oddlot._monitor.actions import CANCELS, CORRECTS, ORDINARY
from oddlot._monitor.chunk import Chunk
from oddlot._monitor.hashing import combined, hash_texts
from oddlot._monitor.keys import Keys
from oddlot._monitor.outcome import CORRECTIONS, table
from oddlot._monitor.signals import Alert

STATUS_AFTER = {CORRECTS: "corrected", CANCELS: "cancelled"}


class Amendments(Stateful):
    def __init__(self, cap: int) -> None:
        self.alerted, self.referred = Keys(cap), Keys(cap)
        self.first_reference = np.zeros((0, 2), np.int64)  # By slot in `referred`: its serial and action.

    def update(self, chunk: Chunk, alerts: list[Alert]) -> pl.DataFrame:
        """Close the new alerts whose correction came first, and return the corrections of alerted records."""
        records = chunk.records
        references = records.get_column("reference")
        places = np.flatnonzero((chunk.actions != ORDINARY) & chunk.accepted & references.is_not_null().to_numpy())
        hashes = hash_texts(references.gather(places))
        # Both sides of a trade may use one id, so a record that amends its own id speaks for its reporter alone.
        own_id = references.eq_missing(records.get_column("id")).to_numpy()[places]
        own_id &= (records.get_column("reporter") != "").to_numpy()[places]  # A database's delete may name only an id.
        keys = np.where(own_id, combined(hashes, records.get_column("hash of reporter").to_numpy()[places]), hashes)
        self._remember(keys, chunk.serials[places], chunk.actions[places])
        if alerts:
            self._close_amended(alerts, chunk)
        closing = self.alerted.find(hashes) >= 0
        rows = [
            {
                "record_id": references[i],
                "reporter": records["reporter"][i] if own else None,
                "status": STATUS_AFTER[chunk.actions[i]],
                "serial": int(chunk.serials[i]),
            }
            for i, own in zip(places[closing].tolist(), own_id[closing], strict=True)
        ]
        return table(rows, CORRECTIONS)

    def evict(self) -> None:
        self.alerted.evict()
        self.referred.evict()

    def _remember(self, hashes: np.ndarray, serials: np.ndarray, actions: np.ndarray) -> None:
        slots, new = (found[:, 0] for found in self.referred.add(hashes[:, None], serials))
        self.first_reference = grown(self.first_reference, int(slots.max(initial=-1)) + 1)
        self.first_reference[slots[new]] = np.column_stack([serials[new], actions[new]])

    def _close_amended(self, alerts: list[Alert], chunk: Chunk) -> None:
        ids, reporters = (
            hash_texts(pl.Series([getattr(alert, name) for alert in alerts], dtype=pl.String))
            for name in ("record_id", "reporter")
        )
        self.alerted.add(ids[:, None], np.array([alert.raised_serial for alert in alerts]))
        slots = zip(self.referred.find(ids), self.referred.find(combined(ids, reporters)), strict=True)
        for alert, (by_reference, by_own_id) in zip(alerts, slots, strict=True):
            # A correction under its original's id is not closed by an earlier one.
            is_original = alert.place is None or chunk.actions[alert.place] == ORDINARY
            for slot in (by_reference, by_own_id if is_original else -1):
                if slot >= 0 and alert.serial != self.first_reference[slot, 0] < alert.raised_serial:
                    alert.status = STATUS_AFTER[self.first_reference[slot, 1]]

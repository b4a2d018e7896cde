"""The engine over a sequence of batches."""

from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from oddlot._monitor.engine import Engine
from oddlot._monitor.outcome import ALERTS, CORRECTIONS, INCIDENTS, STATUSES, WAS_MERGED, Batch, Outcome


def replay_batches(batches: Iterable[Batch], engine: Engine) -> Iterator[Outcome]:
    """An outcome for each batch, while another thread reads and types the next."""
    return engine.process_each(_read_ahead(iter(batches)))


def _read_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    with ThreadPoolExecutor(1, "reader") as reader:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch


class Results:
    """What outcomes add up to, as a store would hold it. Only alerts and incidents are kept."""

    def __init__(self) -> None:
        self._tally: Counter[str] = Counter()
        self._alerts, self._incidents, self._corrections = (
            [schema.to_frame()] for schema in (ALERTS, INCIDENTS, CORRECTIONS)
        )

    def add(self, outcome: Outcome) -> None:
        self._tally.update(outcome.tally)
        for parts, part in (
            (self._alerts, outcome.alerts),
            (self._incidents, outcome.incidents),
            (self._corrections, outcome.corrections),
        ):
            if len(part):
                parts.append(part)

    @property
    def alerts(self) -> pl.DataFrame:
        """In the order in which they were raised, each with its latest status."""
        latest = pl.concat(self._corrections).unique("alert_id", keep="last")
        return pl.concat(self._alerts).update(latest, on="alert_id", include_nulls=True)

    @property
    def incidents(self) -> pl.DataFrame:
        latest = pl.concat(self._incidents).unique("incident_id", keep="last")
        return latest.remove(WAS_MERGED).sort("opened_at", "incident_id")

    @property
    def summary(self) -> dict[str, int]:
        counts = {status: self._tally[status] for status in STATUSES}
        alerts, incidents = sum(map(len, self._alerts)), len(self.incidents)
        return {"received": sum(counts.values()), **counts, "alerts": alerts, "incidents": incidents}

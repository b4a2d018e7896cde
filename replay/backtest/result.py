"""What a backtest found."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl

from oddlot._monitor.config import Config
from oddlot._replay.backtest.evidence import Confirmations
from oddlot._replay.backtest.provenance import Input
from oddlot._replay.backtest.tallies import Comparison, KnownErrors
from oddlot._replay.backtest.trials import Planting


@dataclass(frozen=True, repr=False)
class Backtest:
    config: Config
    against: Config | None
    inputs: list[Input]
    notes: list[str]  # From reading the files.
    # The records as they are.
    summary: dict[str, int]
    alerts: pl.DataFrame
    incidents: pl.DataFrame
    hourly: pl.DataFrame  # hour, records, alerts, incidents
    reporters: pl.DataFrame  # reporter, records, alerts, incidents
    working_days: list[datetime]
    confirmations: Confirmations | None  # None if no correction changed anything.
    critical: pl.DataFrame  # The critical incidents, with `evidence`.
    known_errors: KnownErrors | None
    comparison: Comparison | None
    # Copies with planted faults.
    planting: Planting
    record_errors: pl.DataFrame  # kind, planted, caught, named
    rates: pl.DataFrame  # rate, caught, other_alerts_a_day
    detectors: pl.DataFrame  # detector, listed, caught, other_alerts_a_day, added
    lasting_faults: pl.DataFrame  # kind, reporter, began, records, delay (null if missed)
    untried: dict[str, str]  # Why a kind of lasting fault was not planted.

    @property
    def planted(self) -> int:
        return int(self.record_errors["planted"].sum())

    @property
    def caught(self) -> int:
        return int(self.record_errors["caught"].sum())

    def a_day(self, name: str) -> float:
        """The "alerts" or "incidents" of an average working day."""
        return self.summary[name] / len(self.working_days)

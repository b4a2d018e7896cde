"""Replays of the history: as it is, and with faults planted."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import polars as pl

from oddlot._monitor.config import Config
from oddlot._monitor.engine import Engine
from oddlot._monitor.outcome import Batch, Original, Outcome
from oddlot._monitor.records import type_records
from oddlot._monitor.settings.detection import HIGHEST_RATE, LOWEST_RATE
from oddlot._replay.backtest.evidence import Confirmations, confirmations
from oddlot._replay.backtest.history import LABEL, SERIAL, PastRecords
from oddlot._replay.reading import POSITION
from oddlot._replay.run import Results, replay_batches
from oddlot._replay.simulation import PLANTED, Fault, plant, plant_record_errors

RATE_STEP = 5  # A short history is also tried with `alerts.rate` so many times lower and higher.
WARM_UP = 0.2  # Nothing is planted in this first share of the records.
ENOUGH_ERRORS, MOST_COPIES, MOST_COPIED_RECORDS = 200, 8, 400_000


class Planting(NamedTuple):
    """How many errors go into how many copies of the history."""

    share: float
    copies: int

    @classmethod
    def suited_to(cls, history: PastRecords) -> "Planting":
        # Doubtful errors compete for the alerts that the rate allows, so they are kept well below it.
        open_records = history.records * (1 - WARM_UP)
        share = max(history.config.alerts.rate / 4, min(2 / open_records, 0.01))
        wanted = math.ceil(ENOUGH_ERRORS / (share * open_records))
        return cls(share, max(1, min(wanted, MOST_COPIES, MOST_COPIED_RECORDS // history.records)))

    def rates(self, history: PastRecords) -> list[float]:
        """The values of `alerts.rate` to try."""
        rate = history.config.alerts.rate
        others = (rate / RATE_STEP, rate * RATE_STEP) if history.records <= MOST_COPIED_RECORDS else ()
        return sorted({rate, *(min(max(float(f"{other:.6g}"), LOWEST_RATE), HIGHEST_RATE) for other in others)})


class Hunt(NamedTuple):
    """What replays of copies with record errors found. Each table has `copy` and `serial`."""

    planted: pl.DataFrame  # With `kind`.
    alerts: pl.DataFrame  # With `detector` and `cause`.


class Trials:
    """`advance` is told how many more records have been replayed."""

    def __init__(self, history: PastRecords, advance: Callable[[int], None]) -> None:
        self._history, self._config, self._advance = history, history.config, advance

    def replay(self, faults: Iterable[Fault] = ()) -> Results:
        results = Results()
        for outcome in self._outcomes(
            (plant(part, self._config, faults) for part in self._history.parts()), self._config
        ):
            results.add(outcome)
        return results

    def confirmations(self) -> Confirmations | None:
        results, changes = Results(), []
        for outcome in self._outcomes(self._history.parts(), self._config):
            results.add(outcome)
            changes.append(outcome.changes)
        return confirmations(results, pl.concat(changes))

    def hunt(self, planting: Planting, alerted: pl.Series, detectors: list[str], rate: float) -> Hunt:
        """Plant errors, the same on every call, in records that could alert but as they are do not."""
        config, planted, alerts = self._config, [], []
        where = (pl.col(SERIAL) >= WARM_UP * self._history.records) & ~pl.col(SERIAL).is_in(alerted.implode())
        where &= self._history.time.is_not_null()
        if config.fields.action:
            cancels = [code.upper() for code in (*config.corrections.cancel, *config.corrections.ignore)]
            where &= ~pl.col(config.fields.action).str.to_uppercase().is_in(cancels).fill_null(False)

        def spoiled(copy: int) -> Iterator[pl.DataFrame]:
            for number, part in enumerate(self._history.parts()):
                part = plant_record_errors(part, config, planting.share, [copy, number], where=where)
                marked = part.drop_nulls(PLANTED).select(serial=pl.col(SERIAL).cast(pl.Int64), kind=PLANTED)
                planted.append(marked.with_columns(copy=copy))
                yield part

        listing = config.model_copy(
            update={"alerts": config.alerts.model_copy(update={"detectors": detectors, "rate": rate})}
        )
        for copy in range(planting.copies):
            for outcome in self._outcomes(spoiled(copy), listing):
                alerts.append(outcome.alerts.select("serial", "detector", "cause").with_columns(copy=copy))
        return Hunt(pl.concat(planted), pl.concat(alerts))

    def _outcomes(self, frames: Iterable[pl.DataFrame], config: Config) -> Iterator[Outcome]:
        for outcome in replay_batches(map(partial(_typed, config), frames), Engine(config)):
            self._advance(len(outcome.scores))
            yield outcome


def _typed(config: Config, frame: pl.DataFrame) -> Batch:
    def originals(rows: Sequence[int]) -> list[Original]:
        return [Original(position, None) for position in frame[POSITION].gather(list(rows))]

    return type_records(frame.drop(SERIAL, POSITION, LABEL, PLANTED, strict=False), config, originals)

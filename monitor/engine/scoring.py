"""Runs the shift check and the detectors over a chunk, and decides which scores are alerts."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import polars as pl

from oddlot._detectors.calibration import Calibration
from oddlot._detectors.contract import TRUST, WITHHOLD, Detector, Report, Rows, Shape, make_rows, new_history
from oddlot._detectors.registry import ALWAYS_ON, DETECTORS, detector_class
from oddlot._detectors.state import Array
from oddlot._monitor.checks.clock import IN_BULK
from oddlot._monitor.checks.shift import STALE, Shifts
from oddlot._monitor.config import Config
from oddlot._monitor.engine.chunk import Chunk, Judged
from oddlot._monitor.engine.numbering import Baselines
from oddlot._monitor.records import CANCELS

CERTAIN = math.log(1000)  # The default scorer's odds of an error.
GAUGES = {"segment": pl.String, "field": pl.String, "name": pl.String, "value": pl.Float64}


class UnderWay(NamedTuple):
    """A chunk's records that have a value, which the default scorer has been given."""

    places: Array
    rows: Rows
    moves: Array
    report: Callable[[], Report]  # Waits for it.


class Scoring:
    def __init__(self, config: Config, shape: Shape) -> None:
        self._config, self._shape = config, shape
        self._running = list(dict.fromkeys([*ALWAYS_ON, *config.alerts.detectors]))
        self._thread = ThreadPoolExecutor(1, "scorer")
        self.baselines = Baselines(shape, config.limits.baselines)
        self.history = new_history(shape)
        self.shifts = Shifts(shape)
        # One class may serve several names. It goes by the first that the registry gives it.
        homes = {DETECTORS[name] for name in self._running}
        first_names = {home: name for name, home in reversed(DETECTORS.items()) if home in homes}
        self.detectors: dict[str, Detector] = {
            name: detector_class(name)(shape) for name in DETECTORS if name in first_names.values()
        }
        for name, detector in self.detectors.items():
            detector.alerting = name in config.alerts.detectors
        self.calibrations = {
            name: Calibration(config.alerts.rate, CERTAIN if name == "density" else math.inf)
            for name in dict.fromkeys(["density", *config.alerts.detectors])
        }

    def begin(self, chunk: Chunk) -> UnderWay:
        """Run the shift check, and start the default scorer, which is the slowest part, in a thread of its own."""
        has_value = np.logical_or.reduce([~np.isnan(column) for column in chunk.values.T])
        places = np.flatnonzero(chunk.accepted & has_value)
        values, serials, reporters = chunk.values.take(places, axis=0), chunk.serials[places], chunk.reporters[places]
        lateness, cancelled = chunk.ticks.lateness[places], chunk.actions[places] == CANCELS
        nodes = self.baselines.nodes_of(chunk, places)
        seconds = chunk.times[places] // 1_000_000
        rows = make_rows(self._shape, self.history, values, nodes, serials, seconds, private=lateness == IN_BULK)
        levels = rows.logs.copy()
        levels[cancelled if self._config.checks.shift else slice(None)] = np.nan
        moves, learning = self.shifts.update(levels, nodes, reporters, serials, lateness)
        learning[cancelled] = WITHHOLD  # A cancellation repeats its original's values, right or wrong.
        rows = rows._replace(learning=learning)
        return UnderWay(places, rows, moves, self._thread.submit(self.detectors["density"].update, rows).result)

    def finish(self, chunk: Chunk, under_way: UnderWay) -> tuple[Judged, list[Report]]:
        """Run the other detectors meanwhile, then calibrate."""
        places, rows, moves, scorers_report = under_way
        others = [detector.update(rows) for name, detector in self.detectors.items() if name != "density"]
        reports = [scorers_report(), *others]
        found = {name: ratings for report in reports for name, ratings in report.ratings.items()}
        judged = Judged(places, rows, moves, {name: found[name] for name in self._running if name in found}, {}, {})
        accounted_for = (chunk.actions[places] == CANCELS) | (moves["kind"] >= STALE)
        self._calibrate(judged, chunk.reporters[places], accounted_for)
        return judged, reports

    def _calibrate(self, judged: Judged, reporters: Array, accounted_for: Array) -> None:
        for name, calibration in self.calibrations.items():
            if ratings := judged.ratings.get(name):
                candidates = ratings.flagged.copy()
                flagged = np.flatnonzero(candidates)
                candidates[flagged] = judged.rows.learning[flagged, ratings.field[flagged]] != TRUST
                scores = np.where(accounted_for, np.nan, ratings.score)
                judged.p_values[name], alerts = calibration.update(scores, candidates, reporters)
                if name in self._config.alerts.detectors:
                    judged.alerts[name] = alerts

    def evict(self, reporters: Array) -> None:
        nodes = self.baselines.evict()
        if len(nodes) or len(reporters):
            self.shifts.forget(nodes, reporters)
        if len(nodes):
            self.history.forget(nodes)
            for detector in self.detectors.values():
                detector.forget(nodes)

    def suspects(self) -> Array:
        return np.concatenate([detector.suspects() for detector in self.detectors.values()])

    def gauges(self, most: int) -> pl.DataFrame:
        counts = self.history.count
        busiest = np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))].astype(np.int32)
        segments = self.baselines.names(busiest)
        rows = [
            (segment, field, name, value)
            for detector in self.detectors.values()
            for name, gauge in (detector.gauges(busiest) if len(busiest) else {}).items()
            for segment, values in zip(segments, gauge.tolist(), strict=True)
            for field, value in zip(self._config.fields.values, values, strict=True)
            if math.isfinite(value)
        ]
        return pl.DataFrame(rows, GAUGES, orient="row")

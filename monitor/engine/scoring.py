"""Runs the shift check and the detectors over a chunk, and decides which scores are alerts."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from detectors.calibration import Calibration
from detectors.contract import TRUST, WITHHOLD, Detector, Report, Shape, log_magnitudes, make_rows, new_history
from detectors.registry import ALWAYS_ON, DETECTORS, detector_class
from detectors.state import Array
from monitor.checks.clock import IN_BULK
from monitor.checks.shift import STALE, Shifts
from monitor.config import Config
from monitor.engine.chunk import Chunk, Judged
from monitor.engine.numbering import Baselines
from monitor.records import CANCELS

CERTAIN = math.log(1000)  # The default scorer's odds of an error.
WORTH_A_THREAD = 2_000
GAUGES = {"segment": pl.String, "field": pl.String, "name": pl.String, "value": pl.Float64}
_side_thread = ThreadPoolExecutor(1, "detectors")


class Scoring:
    def __init__(self, config: Config, shape: Shape) -> None:
        self._config, self._shape = config, shape
        self._running = list(dict.fromkeys([*ALWAYS_ON, *config.alerts.detectors]))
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

    def judge(self, chunk: Chunk, places: Array) -> tuple[Judged, list[Report]]:
        values, serials, reporters = chunk.values.take(places, axis=0), chunk.serials[places], chunk.reporters[places]
        lateness, cancelled = chunk.ticks.lateness[places], chunk.actions[places] == CANCELS
        nodes = self.baselines.nodes_of(chunk, places)
        levels = log_magnitudes(values)
        levels[cancelled if self._config.checks.shift else slice(None)] = np.nan
        moves, learning = self.shifts.update(levels, nodes, reporters, serials, lateness)
        learning[cancelled] = WITHHOLD  # A cancellation repeats its original's values, right or wrong.
        seconds = chunk.times[places] // 1_000_000
        rows = make_rows(self._shape, self.history, values, nodes, serials, seconds, learning, lateness == IN_BULK)

        scorer, *others = self.detectors.values()

        def run_others() -> list[Report]:
            return [detector.update(rows) for detector in others]

        aside = _side_thread.submit(run_others).result if len(places) >= WORTH_A_THREAD else run_others
        reports = [scorer.update(rows), *aside()]
        found = {name: verdicts for report in reports for name, verdicts in report.verdicts.items()}
        judged = Judged(places, rows, moves, {name: found[name] for name in self._running if name in found}, {}, {})
        self._calibrate(judged, reporters, accounted_for=cancelled | (moves["kind"] >= STALE))
        return judged, reports

    def _calibrate(self, judged: Judged, reporters: Array, accounted_for: Array) -> None:
        for name, calibration in self.calibrations.items():
            if verdicts := judged.verdicts.get(name):
                candidates = verdicts.flagged.copy()
                flagged = np.flatnonzero(candidates)
                candidates[flagged] = judged.rows.learning[flagged, verdicts.field[flagged]] != TRUST
                scores = np.where(accounted_for, np.nan, verdicts.score)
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

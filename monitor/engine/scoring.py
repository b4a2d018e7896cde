"""Runs the detectors over a chunk, and decides which scores are alerts."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from oddlot._detectors.arrays import Mask, Nodes, Places, Reporters, Serials, Times, Values
from oddlot._detectors.calibration import Calibration, window_for
from oddlot._detectors.contract import TRUST, Detector, Ratings, Report, Rows, Shape, make_rows, new_history
from oddlot._detectors.registry import ALWAYS_ON, DETECTORS, detector_class
from oddlot._detectors.state import Array
from oddlot._monitor.checks.base import Learned
from oddlot._monitor.chunk import Chunk
from oddlot._monitor.config import Config
from oddlot._monitor.engine.budget import BaselineBudget
from oddlot._monitor.engine.expected import ExpectedPatterns
from oddlot._monitor.engine.numbering import Baselines

GAUGES = {"segment": pl.String, "field": pl.String, "name": pl.String, "value": pl.Float64}


class Judged(NamedTuple):
    """What the detectors made of `chunk.rows`, by their names."""

    ratings: dict[str, Ratings]
    p_values: dict[str, Array]
    alerts: dict[str, Mask]


class OtherReports(NamedTuple):
    """From every detector but the default scorer."""

    reports: list[Report]
    suspects: Serials  # The records that a later finding may still name, if they were asked for.


class Scoring:
    def __init__(self, config: Config, shape: Shape) -> None:
        self._config, self._shape = config, shape
        self._running = list(dict.fromkeys([*ALWAYS_ON, *config.alerts.of_values]))
        self.baselines = Baselines(shape, config.limits.baselines)
        self.expected = ExpectedPatterns(config.fields.values)
        self.history = new_history(shape)
        # One class may serve several names. It goes by the first that the registry gives it.
        homes = {DETECTORS[name] for name in self._running}
        first_names = {home: name for name, home in reversed(DETECTORS.items()) if home in homes}
        self.detectors: dict[str, Detector] = {
            name: detector_class(name)(shape) for name in DETECTORS if name in first_names.values()
        }
        for name, detector in self.detectors.items():
            detector.alerting = name in config.alerts.detectors
        self.calibrations = {
            name: Calibration(config.alerts.rate) for name in dict.fromkeys(["density", *config.alerts.of_values])
        }

    def rows_of(
        self,
        records: pl.DataFrame,
        places: Places,
        values: Values,
        serials: Serials,
        times: Times,
        reporters: Reporters,
        in_bulk: Mask,
    ) -> Rows:
        """Add the records at `places` to their segments' windows, and return them as detectors take them."""
        nodes, seconds = self.baselines.nodes_of(records, serials, places), times[places] // 1_000_000
        values = values.take(places, axis=0)
        return make_rows(
            self._shape, self.history, values, nodes, serials[places], seconds, None, in_bulk[places], reporters[places]
        )

    def run_default_scorer(self, chunk: Chunk) -> Report:
        """The slowest part. It shares no state with the rest, so it may run in another thread."""
        return self.detectors["density"].update(chunk.rows)

    def run_others(self, chunk: Chunk, with_suspects: bool) -> OtherReports:
        """They too may run in another thread, so whatever is wanted of their state must be taken now."""
        others = [detector for name, detector in self.detectors.items() if name != "density"]
        reports = [detector.update(chunk.rows) for detector in others]
        suspects = [detector.suspects() for detector in others if with_suspects]
        return OtherReports(reports, np.concatenate([np.zeros(0, np.int64), *suspects]))

    def calibrate(self, chunk: Chunk, reports: list[Report], explained: Mask) -> Judged:
        found = {name: ratings for report in reports for name, ratings in report.ratings.items()}
        judged = Judged({name: found[name] for name in self._running if name in found}, {}, {})
        for name, calibration in self.calibrations.items():
            if ratings := judged.ratings.get(name):
                candidates = ratings.flagged.copy()
                flagged = np.flatnonzero(candidates)
                candidates[flagged] = chunk.rows.learning[flagged, ratings.field[flagged]] != TRUST
                scores = np.where(explained, np.nan, ratings.score)
                certain = ratings.evidence.certain if ratings.evidence else None
                judged.p_values[name], alerts = calibration.update(scores, candidates, chunk.rows.reporters, certain)
                if name == "density":  # After the threshold has learned, so that an undone verdict leaves no trace.
                    judged.ratings[name] = self.expected.excuse(chunk, ratings)
                    excused = flagged[~judged.ratings[name].flagged[flagged]]
                    judged.p_values[name][excused], alerts[excused] = np.nan, False
                if name in self._config.alerts.detectors:
                    judged.alerts[name] = alerts
        return judged

    def evict(self, reporters: Reporters, budget: BaselineBudget) -> Nodes:
        for detector in self.detectors.values():
            detector.forget_reporters(reporters)
        if len(nodes := np.concatenate([self.baselines.evict(), budget.evict()])):
            self.history.forget(nodes)
            for detector in self.detectors.values():
                detector.forget(nodes)
        return nodes

    def learned(self) -> dict[str, Learned]:
        config, needs = self._config, ("baselines",)
        of_segments, of_values = config.of_fields("segment", "reporter"), config.of_fields("values")
        parts = {
            "baselines": Learned(self.baselines, "the baselines", "baselines", of_segments),
            "history": Learned(self.history, "the baselines", "baselines", of_values, needs),
            "expected": Learned(self.expected, "what people have marked as expected", None),
        }
        for name, detector in self.detectors.items():
            parts[f"detectors.{name}"] = Learned(detector, f"the {name} detector", "baselines", of_values, needs)
        window = {"alerts.rate": window_for(config.alerts.rate)}
        for name, calibration in self.calibrations.items():
            parts[f"thresholds.{name}"] = Learned(calibration, f"the {name} threshold", "thresholds", window, needs)
        return parts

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

"""Writes out the few records that alert, each with its explanation."""

import json
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddlot._detectors.contract import SECONDS_IN_A_DAY, Cause, Shape
from oddlot._detectors.state import Array
from oddlot._monitor.checks.rules import describe_rule
from oddlot._monitor.checks.shift import SHIFT, STALE
from oddlot._monitor.config import Config
from oddlot._monitor.engine import wording
from oddlot._monitor.engine.chunk import Chunk, Judged, columns_like, identify
from oddlot._monitor.engine.incidents import Signal, stable_id
from oddlot._monitor.engine.wording import Observation
from oddlot._monitor.records import CANCELS

SLICE_SHARED_BY = 16  # Consecutive records of a segment.
Row = dict[str, Any]


class Alert(NamedTuple):
    row: Row  # Columns of the ALERTS table.
    signal: Signal  # What it adds to an incident.
    place: int | None  # Its record's row in the chunk, unless that came earlier.


class AlertWriter:
    def __init__(self, config: Config, shape: Shape, stream: str) -> None:
        self._fields, self._rules, self._shape, self._stream = config.fields.values, config.rules, shape, stream
        self._listed = config.alerts.detectors

    def of_values(self, chunk: Chunk, judged: Judged, slices: dict[str, Row] | None) -> Iterator[Alert]:
        """Alerts of the listed detectors and of open shifts. Their windows are added to `slices`."""
        shifted = (judged.moves["kind"] >= STALE) & (chunk.actions[judged.places] != CANCELS)
        for detector, alerting in (judged.alerts | {"shift": shifted}).items():
            if not len(chosen := np.flatnonzero(alerting)):
                continue
            places = judged.places[chosen]
            rows = identify(chunk.records, chunk.serials, places)
            for i, place, row, ratings in zip(chosen.tolist(), places, rows, _ratings(judged, chosen), strict=True):
                write = self._shifted if detector == "shift" else self._outlier
                field, signal = write(row, judged, i, detector, int(chunk.ticks.now[place]))
                row["verdicts"] = ratings
                if slices is not None:
                    row["slice_id"] = self._slice(row, judged, i, field, slices)
                yield Alert(row, signal, int(place))

    def of_findings(self, chunk: Chunk, findings: pl.DataFrame) -> Iterator[Alert]:
        """Alerts on earlier records, which a listed check of a whole window has now identified."""
        for detector in set(findings.get_column("detector").to_list()).intersection(self._listed):
            for row in findings.filter(detector=detector).with_columns(pl.col("time").to_physical()).to_dicts():
                self._name(row, detector, row["field"])
                seen = Observation(row["field"], row["value"], row["low"], row["high"])
                self._explain(row, seen, wording.METHODS[detector], row["baseline"], row["baseline_size"])
                row |= {"cause": "unusual", "verdicts": json.dumps({detector: {"flagged": True, "score": None}})}
                now = int(chunk.ticks.now[row["at"] - chunk.serials[0]])
                yield Alert(row, _outlier_signal(row, row["at"], now), None)

    def of_rules(self, chunk: Chunk) -> Iterator[Alert]:
        for number, (rule, broken) in enumerate(zip(self._rules, columns_like(chunk.records, "rule"), strict=True)):
            places = np.flatnonzero(broken.to_numpy() & chunk.accepted & (chunk.actions != CANCELS))
            if not len(places):
                continue
            demand = describe_rule(rule)
            for place, row in zip(places, identify(chunk.records, chunk.serials, places), strict=True):
                self._name(row, "rule", rule.field, number)
                row |= {"cause": "broken rule", "explanation": f"{demand}.", "verdicts": "{}"}
                row |= {"expected_low": rule.min, "expected_high": rule.max}
                if rule.field in self._fields:
                    row["value"] = _known(chunk.values[place, self._fields.index(rule.field)])
                signal = _signal(row, "rule", row["serial"], int(chunk.ticks.now[place]))._replace(topic=demand)
                yield Alert(row, signal, int(place))

    def _outlier(self, row: Row, judged: Judged, i: int, detector: str, at: int) -> tuple[int, Signal]:
        ratings = judged.ratings[detector]
        field = int(ratings.field[i])
        self._name(row, detector, self._fields[field])
        low, high = float(ratings.low[i]), float(ratings.high[i])
        if math.isnan(low) or math.isnan(high):
            window = self._window(judged, i, field)
            if len(window := window[~np.isnan(window)]):
                low, high = np.quantile(window.astype(np.float64), [0.01, 0.99]).tolist()
        seen = Observation(self._fields[field], float(judged.rows.values[i, field]), low, high)
        row |= {"p_value": _known(judged.p_values[detector][i]), "score": _known(ratings.score[i])}
        if evidence := ratings.evidence:
            cause, factor = Cause(evidence.cause[i]), float(evidence.factor[i])
            partners = [self._fields[partner] for partner in evidence.partners[i] if partner >= 0]
            finding = wording.finding_of(cause, seen, factor, partners)
            baseline = wording.baseline_label(row["levels"], row["reporter"], int(evidence.level[i]))
            self._explain(row, seen, finding, baseline, int(evidence.size[i]))
            row |= {"cause": wording.cause_label(cause, factor), "factor": _known(factor)}
        else:
            finding = wording.METHODS.get(detector, f"is unusual to the {detector} detector")
            self._explain(row, seen, finding, *self._segment_baseline(row, judged, i))
            row["cause"] = "unusual"
        return field, _outlier_signal(row, row["serial"], at)

    def _shifted(self, row: Row, judged: Judged, i: int, detector: str, at: int) -> tuple[int, Signal]:
        move = judged.moves[i]
        field = int(move["field"])
        self._name(row, detector, self._fields[field])
        value = float(judged.rows.values[i, field])
        expected, reach = float(move["expected"]), 2.5 * float(move["spread"])
        bounds = (math.copysign(math.exp(min(log, 700)), value) for log in (expected - reach, expected + reach))
        seen = Observation(self._fields[field], value, *sorted(bounds))
        if move["kind"] == SHIFT:
            factor, is_unit = wording.shift_factor(move)
            finding = wording.shift_finding(factor)
            cause = wording.shift_cause(moved_fields(self._fields, move), factor, is_unit)
            row |= {"cause": wording.cause_label(Cause.UNIT, factor) if is_unit else "shift", "factor": factor}
        else:
            finding, row["cause"] = wording.STALE_FINDING, "stale rate"
            seen = seen._replace(low=math.nan, high=math.nan)  # Its size is not what is wrong.
            cause = f"{seen.field} {finding}."
        self._explain(row, seen, finding, *self._segment_baseline(row, judged, i))
        row["score"] = _known(judged.ratings["density"].score[i])
        since = int(move["since"]) if move["kind"] == SHIFT else None
        return field, _signal(row, "shift", row["serial"], at)._replace(cause=cause, since=since)

    def _name(self, row: Row, detector: str, field: str, variant: object = "") -> None:
        row["alert_id"] = stable_id(self._stream, row["serial"], row["record_id"], detector, variant)
        row |= {"detector": detector, "field": field, "status": "open"}

    def _explain(self, row: Row, seen: Observation, finding: str, baseline: str, size: int) -> None:
        row |= {"value": seen.value, "expected_low": _known(seen.low), "expected_high": _known(seen.high)}
        row |= {"baseline": baseline, "baseline_size": size}
        row["explanation"] = wording.explanation(seen, finding, baseline, size)

    def _segment_baseline(self, row: Row, judged: Judged, i: int) -> tuple[str, int]:
        label = wording.baseline_label(row["levels"], row["reporter"], self._shape.segment_level)
        return label, int(judged.rows.past.own[i] - judged.rows.past.first[i])

    def _window(self, judged: Judged, i: int, field: int) -> Array:
        past = judged.rows.past
        return past.tape[self._shape.fields + field, past.first[i] : past.own[i]]

    def _slice(self, row: Row, judged: Judged, i: int, field: int, slices: dict[str, Row]) -> str:
        past = judged.rows.past
        # A forgotten segment starts counting again, so its count alone would not tell slices apart.
        nearby = (past.seen[i] // SLICE_SHARED_BY, row["serial"] >> 14)
        slice_id = stable_id(self._stream, row["segment"], row["field"], *map(int, nearby))
        if slice_id not in slices:
            values = self._window(judged, i, field)
            present = ~np.isnan(values)
            days, seconds = past.tape[-2:, past.first[i] : past.own[i]][:, present].astype(np.int64)
            times = (days * SECONDS_IN_A_DAY + seconds) * 1_000_000
            slices[slice_id] = {"slice_id": slice_id, "times": times.tolist(), "values": values[present].tolist()}
        return slice_id


def moved_fields(names: list[str], move: np.void) -> list[str]:
    return [name for bit, name in enumerate(names) if int(move["fields"]) >> bit & 1]


def _signal(row: Row, kind: str, serial: int, at: int) -> Signal:
    return Signal(serial, at, kind, row["reporter"], row["explanation"], segment=row["segment"], field=row["field"])


def _outlier_signal(row: Row, serial: int, at: int) -> Signal:
    return _signal(row, "outliers", serial, at)._replace(topic=f"{row['field']} {row['cause']}")


def _ratings(judged: Judged, chosen: Array) -> list[str]:
    """Every detector's view of some records, as JSON."""
    columns = []
    for name, ratings in judged.ratings.items():
        views = zip(ratings.flagged[chosen].tolist(), ratings.score[chosen].tolist(), strict=True)
        columns.append(
            [
                f'"{name}": {{"flagged": {"true" if flagged else "false"}, "score": {score:.4g}}}'
                if math.isfinite(score)
                else f'"{name}": {{"flagged": null, "score": null}}'
                for flagged, score in views
            ]
        )
    return [f"{{{', '.join(views)}}}" for views in zip(*columns, strict=True)]


def _known(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None

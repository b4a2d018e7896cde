"""Explains the detectors' alerts, and completes every alert with what only the engine knows."""

import json
import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from oddlot._detectors.arrays import Mask
from oddlot._detectors.contract import Cause, Ratings, Shape
from oddlot._detectors.state import Array
from oddlot._monitor import wording
from oddlot._monitor.actions import ENDS
from oddlot._monitor.chunk import Chunk, Identity
from oddlot._monitor.config import Config
from oddlot._monitor.engine.incidents import stable_id
from oddlot._monitor.engine.scoring import Judged
from oddlot._monitor.signals import OUTLIERS, Alert, if_finite, new_alerts
from oddlot._monitor.wording import Observation


class AlertWriter:
    def __init__(self, config: Config, shape: Shape, stream: str) -> None:
        self._fields, self._shape, self._stream = config.fields.values, shape, stream
        self._listed = config.alerts.detectors

    def of_detectors(self, chunk: Chunk, judged: Judged) -> Iterator[Alert]:
        for detector, alerting in judged.alerts.items():
            if len(chosen := np.flatnonzero(alerting)):
                alerts = new_alerts(chunk, chunk.valued[chosen], detector, OUTLIERS)
                for i, alert in zip(chosen.tolist(), alerts, strict=True):
                    self._explain(alert, chunk, judged.ratings[detector], i)
                    alert.p_value, alert.topic = if_finite(judged.p_values[detector][i]), f"{alert.field} {alert.cause}"
                    if not _is_what_remains(alert, chunk):
                        yield alert

    def of_findings(self, chunk: Chunk, findings: pl.DataFrame) -> Iterator[Alert]:
        """Alerts on earlier records, which a listed check of a whole window has now identified."""
        for detector in set(findings.get_column("detector").to_list()).intersection(self._listed):
            for row in findings.filter(detector=detector).with_columns(pl.col("time").to_physical()).to_dicts():
                identity = Identity(row["serial"], row["record_id"], row["time"], row["reporter"], row["segment"])
                now = int(chunk.ticks.now[row["at"] - chunk.serials[0]])
                alert = Alert(*identity, None, row["at"], now, detector, OUTLIERS.name)
                seen = Observation(row["field"], row["value"], row["low"], row["high"])
                alert.explain(seen, wording.METHODS[detector], row["baseline"], row["baseline_size"])
                alert.cause, alert.topic, alert.p_value = "unusual", f"{alert.field} unusual", row["p_value"]
                alert.verdicts = json.dumps({detector: {"flagged": True, "score": None}})
                yield alert

    def complete(self, alerts: list[Alert], chunk: Chunk, judged: Judged) -> None:
        """Give each alert its id, its whole record, and what all the detectors made of that."""
        if present := [(alert, alert.place) for alert in alerts if alert.place is not None]:
            for (alert, _), original in zip(present, chunk.originals([place for _, place in present]), strict=True):
                alert.position, alert.record = original
        has_id, accepted = chunk.records.get_column("id").is_not_null().to_numpy(), chunk.accepted
        wholes = chunk.cells.record_hashes(rows=[alert.place or 0 for alert in alerts]).tolist()
        for alert, whole in zip(alerts, wholes, strict=True):
            record = _record_key(alert, chunk, whole, has_id, accepted)
            alert.alert_id = stable_id(self._stream, *record, alert.detector, alert.variant)
        bare = [(alert, place) for alert, place in present if alert.cell is None]
        texts = chunk.cells.texts([place for _, place in bare], [alert.field for alert, _ in bare]) if bare else []
        for (alert, _), text in zip(bare, texts, strict=True):
            alert.cell = text
        if rated := [alert for alert in alerts if alert.rated_row is not None]:
            for alert, ratings in zip(rated, _ratings(judged, np.array([a.rated_row for a in rated])), strict=True):
                scored_by = judged.ratings.get(alert.detector, judged.ratings["density"])
                alert.verdicts, alert.score = ratings, if_finite(scored_by.score[alert.rated_row])

    def _explain(self, alert: Alert, chunk: Chunk, ratings: Ratings, i: int) -> None:
        field, past, alert.rated_row = int(ratings.field[i]), chunk.rows.past, i
        low, high = float(ratings.low[i]), float(ratings.high[i])
        if math.isnan(low) or math.isnan(high):
            window = self._window(chunk, i, field)
            if len(window := window[~np.isnan(window)]):
                low, high = np.quantile(window.astype(np.float64), [0.01, 0.99]).tolist()
        seen = Observation(self._fields[field], float(chunk.rows.values[i, field]), low, high)
        if evidence := ratings.evidence:
            cause, factor = Cause(evidence.cause[i]), float(evidence.factor[i])
            partners = [self._fields[partner] for partner in evidence.partners[i] if partner >= 0]
            alert.other_columns = partners
            finding = wording.finding_of(cause, seen, factor, partners)
            level, size = int(evidence.level[i]), int(evidence.size[i])
            alert.cause, alert.factor = wording.cause_label(cause, factor), if_finite(factor)
        else:
            finding = wording.METHODS.get(alert.detector, f"is unusual to the {alert.detector} detector")
            level, size, alert.cause = self._shape.segment_level, int(past.own[i] - past.first[i]), "unusual"
        alert.explain(seen, finding, wording.baseline_label(alert.levels, alert.reporter, level), size)

    def _window(self, chunk: Chunk, i: int, field: int) -> Array:
        past = chunk.rows.past
        return past.tape[self._shape.fields + field, past.first[i] : past.own[i]]


def _is_what_remains(alert: Alert, chunk: Chunk) -> bool:
    """A termination may give what is left of an amount, however little that is."""
    return bool(chunk.actions[alert.place] == ENDS) and 0 <= (alert.value or 0) < (alert.expected_low or 0)


def _record_key(alert: Alert, chunk: Chunk, whole: int, has_id: Mask, accepted: Mask) -> tuple[object, ...]:
    """What tells the alert's record from all others, if possible even when they are read again in another order."""
    if (place := alert.place) is not None:
        contents = (whole, int(chunk.actions[place]))
        if has_id[place] and accepted[place]:  # Another with the same would be a duplicate.
            return alert.record_id, *contents
        if chunk.is_merged:
            return alert.position, *contents
    return alert.serial, alert.record_id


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

"""Gauges of the streams that this monitor owns. A scrape reads what was last fetched, and never waits for the store."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl
from prometheus_client.core import GaugeMetricFamily

from oddlot._monitor.checks.registry import SEVERITY_OF_KIND
from oddlot._monitor.metrics.labels import FirstComers, label
from oddlot._monitor.store.status import Status

SEVERITIES = ["critical", "warning", "info"]
INCIDENT_LABELS = ["kind", "reporter", "severity"]
ESTIMATOR_LABELS = ["stream", "segment", "field", "name"]


@dataclass(frozen=True)
class StreamView:
    status: Status
    estimators: pl.DataFrame  # segment, field, name, value
    estimated_at: float
    owned_since: float
    memory_used: float

    def age(self, moment: datetime | None) -> float:
        return max(0.0, time.time() - (moment.timestamp() if moment else self.owned_since))


class StreamCollector:
    def __init__(self, most_reporters: int) -> None:
        self.views: dict[str, StreamView] = {}
        self._most_reporters = most_reporters

    def collect(self) -> Iterator[GaugeMetricFamily]:
        views = self.views.copy()
        yield GaugeMetricFamily("oddlot_streams", "Streams owned: 1, or partitions in partition mode.", len(views))
        if not views:
            return
        yield from self._incidents(pl.concat(view.status.incidents for view in views.values()))
        yield _estimators(views)
        yield GaugeMetricFamily(
            "oddlot_snapshot_age_seconds",
            "Time since the oldest stream's last snapshot.",
            max(view.age(view.status.snapshot_at) for view in views.values()),
        )
        yield GaugeMetricFamily(
            "oddlot_last_record_age_seconds",
            "Time since a record was last stored.",
            min(view.age(view.status.last_record_at) for view in views.values()),
        )
        yield GaugeMetricFamily(
            "oddlot_baseline_memory_ratio",
            "How much of their part of limits.memory the fullest stream's baselines take.",
            max(view.memory_used for view in views.values()),
        )
        yield GaugeMetricFamily(
            "oddlot_outbox_messages",
            "Alerts and incidents that wait to be sent to the alert topic.",
            sum(view.status.unsent for view in views.values()),
        )

    def _incidents(self, counted: pl.DataFrame) -> Iterator[GaugeMetricFamily]:
        quiet = {(kind, "", severity): 0 for kind, severity in SEVERITY_OF_KIND.items()}  # So that sums read 0.
        still_open, active = Counter(quiet), Counter(quiet)
        # Names go to the reporters with the gravest incidents. The others still page, together.
        name = FirstComers(self._most_reporters)
        gravest_first = counted.sort(pl.col("severity").cast(pl.Enum(SEVERITIES)), "reporter")
        for kind, reporter, severity, is_open, _, count in gravest_first.filter(~pl.col("muted")).iter_rows():
            labels = (kind, name(reporter), severity)
            active[labels] += count
            if is_open:
                still_open[labels] += count
        yield _family("oddlot_open_incidents", "Open incidents, muted ones aside.", INCIDENT_LABELS, still_open)
        yield _family("oddlot_active_incidents", "Unmuted incidents that are open or new.", INCIDENT_LABELS, active)
        muted = counted.filter("muted", "open")["count"].sum()
        yield GaugeMetricFamily("oddlot_muted_incidents", "Open incidents that are muted.", int(muted))


def _estimators(views: dict[str, StreamView]) -> GaugeMetricFamily:
    values = {
        (stream, *map(label, names)): value
        for stream, view in views.items()
        for *names, value in view.estimators.iter_rows()
        if math.isfinite(value)
    }
    return _family("oddlot_estimator_state", "Fences and scores of the busiest segments.", ESTIMATOR_LABELS, values)


def _family(name: str, description: str, labels: list[str], values: Mapping[Any, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(name, description, labels=labels)
    for series, value in values.items():
        family.add_metric(series, value)
    return family

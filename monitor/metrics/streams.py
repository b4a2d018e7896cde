"""Gauges of the streams that this monitor owns. A scrape reads what was last fetched, and never waits for the store."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import polars as pl
from prometheus_client.core import GaugeMetricFamily

from monitor.metrics.labels import OTHER, label
from monitor.outcome import SEVERITY_OF_KIND
from monitor.store.status import Status

SEVERITIES = ["critical", "warning", "info"]
INCIDENT_LABELS = ["kind", "reporter", "severity"]
ESTIMATOR_LABELS = ["stream", "segment", "field", "name"]


@dataclass(frozen=True)
class StreamView:
    status: Status
    estimators: pl.DataFrame  # segment, field, name, value
    estimated_at: float
    owned_since: float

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
            "oddlot_outbox_messages",
            "Alerts and incidents that wait to be sent to the alert topic.",
            sum(view.status.unsent for view in views.values()),
        )

    def _incidents(self, counted: pl.DataFrame) -> Iterator[GaugeMetricFamily]:
        heard = counted.filter(~pl.col("muted")).with_columns(label(pl.col("reporter")))
        # Names go to the reporters with the gravest incidents. The others still page, together.
        gravest = heard.sort(pl.col("severity").cast(pl.Enum(SEVERITIES)), "reporter")["reporter"]
        named = gravest.unique(maintain_order=True).head(self._most_reporters)
        heard = heard.with_columns(
            pl.when(pl.col("reporter").is_in(named.implode())).then("reporter").otherwise(pl.lit(OTHER))
        )
        yield _by_labels("oddlot_open_incidents", "Open incidents, muted ones aside.", heard.filter("open"))
        yield _by_labels(
            "oddlot_active_incidents", "Unmuted incidents that are open, or too new to be sure of a scrape.", heard
        )
        muted = counted.filter("muted", "open")["count"].sum()
        yield GaugeMetricFamily("oddlot_muted_incidents", "Open incidents that are muted.", int(muted))


def _by_labels(name: str, description: str, counted: pl.DataFrame) -> GaugeMetricFamily:
    family = GaugeMetricFamily(name, description, labels=INCIDENT_LABELS)
    totals = {(kind, "", severity): 0 for kind, severity in SEVERITY_OF_KIND.items()}  # So that quiet reads as 0.
    totals |= {row[:-1]: row[-1] for row in counted.group_by(INCIDENT_LABELS).agg(pl.col("count").sum()).iter_rows()}
    for labels, count in totals.items():
        family.add_metric(labels, count)
    return family


def _estimators(views: dict[str, StreamView]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(
        "oddlot_estimator_state", "Fence bounds and detector scores of the busiest segments.", labels=ESTIMATOR_LABELS
    )
    names = ESTIMATOR_LABELS[1:]
    for stream, view in views.items():
        known = view.estimators.filter(pl.col("value").is_finite()).select(label(pl.col(names)), "value")
        for *labels, value in known.unique(names, keep="first", maintain_order=True).iter_rows():
            family.add_metric([stream, *labels], value)
    return family

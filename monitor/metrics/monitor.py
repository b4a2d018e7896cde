"""What the live loop tells the metrics."""

import collections
import time
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager
from typing import Any, Protocol

import polars as pl
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from oddlot._monitor.config import Config
from oddlot._monitor.metrics.labels import FirstComers
from oddlot._monitor.metrics.serving import serve
from oddlot._monitor.metrics.streams import StreamCollector, StreamView
from oddlot._monitor.outcome import STATUSES, Outcome
from oddlot._monitor.store import StreamWriter
from oddlot._monitor.store.status import read_status

STUCK_AFTER_SECONDS = 300
ESTIMATE_EVERY_SECONDS = 10
MOST_REASONS = 100
BATCH_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
LATENCY_BUCKETS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600, 3600)


class Estimators(Protocol):
    @property
    def memory_used(self) -> float: ...

    def gauges(self, most: int) -> pl.DataFrame: ...


class MonitorMetrics:
    def __init__(self, config: Config) -> None:
        self._settings = config.metrics
        self.registry = CollectorRegistry()
        self._streams = StreamCollector(config.metrics.reporters)
        self.registry.register(self._streams)
        ProcessCollector(registry=self.registry)
        self._reporter_label = FirstComers(config.metrics.reporters)
        self._reason_label = FirstComers(MOST_REASONS)
        self._last_beat = time.monotonic()
        self._conditions = {"broker_up": False, "store_up": False, "recovering": False}
        self._declare_counters()
        self._declare_health()
        self.expect_streams(1)
        for status in STATUSES:
            self._records.labels(status)
        for detector in (*config.alerts.detectors, "shift", "rule"):
            self._alerts.labels(detector)

    def _declare_counters(self) -> None:
        def counter(name: str, description: str, *labels: str) -> Counter:
            return Counter(f"oddlot_{name}_total", description, labels, registry=self.registry)

        def histogram(name: str, description: str, buckets: tuple[float, ...]) -> Histogram:
            return Histogram(f"oddlot_{name}_seconds", description, registry=self.registry, buckets=buckets)

        self._records = counter("records", "Records received.", "status")
        self._rejects = counter("rejects", "Records set aside.", "reason")
        self._alerts = counter("alerts", "Alerts, muted ones included.", "detector")
        self._reporter_alerts = counter("reporter_alerts", "Unmuted alerts, by incident kind.", "kind", "reporter")
        self._muted_alerts = counter("muted_alerts", "Alerts that a mute covered.")
        self._lost = counter("lost_records", "Offsets that Kafka deleted before they were read.")
        self._unlearned = counter("unlearned_records", "Stored records that recovery could not read again.")
        self._batch_time = histogram("batch_duration", "Time to score and store a batch.", BATCH_BUCKETS)
        self._latency = histogram("latency", "From a batch's oldest message to its being stored.", LATENCY_BUCKETS)

    def _declare_health(self) -> None:
        def gauge(name: str, description: str) -> Gauge:
            return Gauge(f"oddlot_{name}", description, registry=self.registry)

        self._lag = gauge("consumer_lag_records", "Records in the source that are not yet stored.")
        self._expected_streams = gauge("expected_streams", "Streams that need an owner, among all monitors.")
        gauge("broker_up", "Whether the source answers.").set_function(lambda: self._conditions["broker_up"])
        gauge("store_up", "Whether the store takes writes.").set_function(lambda: self._conditions["store_up"])
        gauge("ready", "Whether /readyz answers 200.").set_function(lambda: not self.unready())
        gauge("loop_age_seconds", "Time since the main loop last turned.").set_function(self._since_beat)

    def serving(self) -> AbstractContextManager[str]:
        return serve(self._settings, self.registry, {"/healthz": self.unhealthy, "/readyz": self.unready})

    def observe(
        self, outcome: Outcome, muted: Collection[str] = (), *, seconds: float, latency: float | None = None
    ) -> None:
        """Count a batch that has been stored. `muted` holds the ids of its muted alerts."""
        for status, count in outcome.tally.items():
            self._records.labels(status).inc(count)
        for reason, count in collections.Counter(outcome.rejects["reason"].to_list()).items():
            self._rejects.labels(self._reason_label(reason)).inc(count)
        if outcome.alerts.height:
            self._count_alerts(outcome, muted)
        self._batch_time.observe(seconds)
        if latency is not None:
            self._latency.observe(max(latency, 0.0))

    def _count_alerts(self, outcome: Outcome, muted: Collection[str]) -> None:
        kinds = dict(_rows(outcome.incidents, "incident_id", "kind"))
        alerts = _rows(outcome.alerts, "alert_id", "incident_id", "reporter")
        heard = collections.Counter(
            (kinds.get(incident, "outliers"), self._reporter_label(reporter))
            for alert, incident, reporter in alerts
            if alert not in muted
        )
        for labels, count in heard.items():
            self._reporter_alerts.labels(*labels).inc(count)
        for detector, count in collections.Counter(outcome.alerts["detector"].to_list()).items():
            self._alerts.labels(detector).inc(count)
        self._muted_alerts.inc(len(muted))

    def refresh(self, writer: StreamWriter, engine: Estimators) -> None:
        """Fetch a stream's incidents from the store, which knows the mutes, and now and then its estimators."""
        status, moment = read_status(writer.store, writer.stream, self._settings.hold), time.time()
        last = self._streams.views.get(writer.stream)
        if last and last.estimators.height and moment - last.estimated_at < ESTIMATE_EVERY_SECONDS:
            estimators, estimated_at = last.estimators, last.estimated_at
        else:
            estimators, estimated_at = engine.gauges(self._settings.segments), moment
        owned_since = last.owned_since if last else moment
        self._streams.views[writer.stream] = StreamView(
            status, estimators, estimated_at, owned_since, engine.memory_used
        )

    def expect_streams(self, count: int) -> None:
        self._expected_streams.set(count)

    def forget(self, stream: str) -> None:
        self._streams.views.pop(stream, None)

    def lost(self, records: int) -> None:
        self._lost.inc(records)

    def unlearned(self, records: int) -> None:
        self._unlearned.inc(records)

    def beat(
        self,
        *,
        lag: int | None = None,
        broker_up: bool | None = None,
        store_up: bool | None = None,
        recovering: bool | None = None,
    ) -> None:
        """Note that the loop turns, even if only to wait. What is left out stays as it was."""
        self._last_beat = time.monotonic()
        if lag is not None:
            self._lag.set(lag)
        given = {"broker_up": broker_up, "store_up": store_up, "recovering": recovering}
        self._conditions |= {name: holds for name, holds in given.items() if holds is not None}

    def unhealthy(self) -> str | None:
        """Only a stuck loop is unhealthy: a restart would not mend an outage elsewhere."""
        return "The main loop is stuck." if self._since_beat() > STUCK_AFTER_SECONDS else None

    def unready(self) -> str | None:
        if not self._conditions["store_up"]:
            return "Waiting for the store."
        if not self._conditions["broker_up"]:
            return "Waiting for the source."
        return "Recovering." if self._conditions["recovering"] else self.unhealthy()

    def _since_beat(self) -> float:
        return time.monotonic() - self._last_beat


def _rows(frame: pl.DataFrame, *columns: str) -> Iterator[tuple[Any, ...]]:
    return zip(*(frame[name].to_list() for name in columns), strict=True)

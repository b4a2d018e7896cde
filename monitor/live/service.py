"""Starting and stopping the live monitor."""

import ctypes
import gc
import sys
import time
from collections import Counter
from contextlib import ExitStack, suppress
from threading import Event, Thread

import sqlalchemy as sa

from oddlot._monitor.config import Config
from oddlot._monitor.engine import warm_up
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.kafka.client import Consumer, UnreachableError, open_consumer
from oddlot._monitor.live.batches import BatchMaker
from oddlot._monitor.live.group import Membership
from oddlot._monitor.live.logs import inform, warn
from oddlot._monitor.live.loop import Loop, NoTopicError, survey
from oddlot._monitor.live.outbox import OutboxSender
from oddlot._monitor.live.retrier import Retrier, StoppedError
from oddlot._monitor.live.stream import Services
from oddlot._monitor.metrics import MonitorMetrics
from oddlot._monitor.store import Store, schema

C_LIBRARY = ctypes.CDLL(None) if sys.platform == "linux" else None
CLOSING_SECONDS = 2
LAST_ALERTS_SECONDS = 60
GIVE_UP_SECONDS = 30  # For a run that is meant to end, and has never reached Kafka.


def run_monitor(config: Config, stop: Event, stop_at_end: bool = False) -> Counter[str]:
    """Watch the topic until `stop` is set, or all is read. Return how many records and alerts this run took."""
    if config.kafka.state == "partition" and not config.fields.reporter:
        raise OddlotError('`kafka.state = "partition"` needs `fields.reporter`, and a topic that is keyed by it.')
    totals: Counter[str] = Counter(received=0, alerts=0)
    with suppress(StoppedError), ExitStack() as resources:
        _Service(config, stop, stop_at_end, resources).run(totals)
    inform("stopped", f"Stopped after {totals['received']:,} records and {totals['alerts']:,} alerts.", **totals)
    return totals


class _Service:
    def __init__(self, config: Config, stop: Event, stop_at_end: bool, resources: ExitStack) -> None:
        self._config, self._stop_at_end, self._resources = config, stop_at_end, resources
        self._metrics = MonitorMetrics(config)
        self._patience = Retrier(stop, self._metrics)
        self._is_serving = False
        self._began = time.monotonic()
        self._consumers: list[Consumer | Membership] = []
        resources.callback(self._close_consumers)

    def run(self, totals: Counter[str]) -> None:
        config, patiently, batches = self._config, self._patience.call, BatchMaker(self._config)
        self._metrics.beat(recovering=True)
        store = self._open_store()
        # All that can be wrong with the configuration comes to light before a running monitor is fenced.
        services = Services(config, store, self._metrics, self._patience, batches, patiently(self._connect), totals)
        patiently(self._find_topic, services)
        warm_up(config)
        gc.freeze()  # Or each batch of messages would have the collector walk every object of every library.
        membership = self._join_group() if config.kafka.state == "partition" else None
        loop = Loop(services, patiently(self._connect), membership)
        outbox = OutboxSender(config.kafka, loop.writers, self._patience) if config.kafka.alert_topic else None
        try:
            loop.run(self._stop_at_end, each_round=self._keep_house)
            batches.report_missing_columns()
            loop.close()
        finally:
            if outbox:
                outbox.finish(LAST_ALERTS_SECONDS if self._stop_at_end else CLOSING_SECONDS)

    def _open_store(self) -> Store:
        busy_port = None
        try:
            self._serve_metrics()
        except OddlotError as error:
            busy_port = error
        store = self._resources.enter_context(self._patience.call(Store, self._config.store, create=True))
        streams = self._patience.call(store.frame, sa.select(schema.streams.c.stream, schema.streams.c.running))
        self._patience.clear("store")
        if busy_port and not streams["running"].any():
            raise busy_port
        if busy_port:  # It is probably the monitor that this one is about to replace.
            warn("metrics_waiting", f"{busy_port} Metrics will be served once it is free.")
        other = "topic" if self._config.kafka.state == "partition" else "partition"
        if ((streams["stream"] == "") == (other == "topic")).any():
            raise OddlotError(
                f'The store {store.name} holds the baselines of `kafka.state = "{other}"`. '
                "Go back to that, or set `store.url` to a new store."
            )
        return store

    def _serve_metrics(self) -> None:
        url = self._resources.enter_context(self._metrics.serving())
        self._is_serving = True
        inform("metrics_serving", f"Metrics are at {url}.", url=url)

    def _keep_house(self) -> None:
        # glibc keeps the holes that growing arrays leave in its heap, unless it is asked to give them back.
        if trim := getattr(C_LIBRARY, "malloc_trim", None):
            trim(0)
        if not self._is_serving:
            with suppress(OddlotError):
                self._serve_metrics()

    def _connect(self) -> Consumer:
        try:
            consumer = open_consumer(self._config.kafka)
        except UnreachableError as error:
            raise self._final_if_hopeless(error) from None
        self._consumers.append(consumer)
        return consumer

    def _join_group(self) -> Membership:
        membership = Membership(self._patience.call(open_consumer, self._config.kafka))
        self._consumers.append(membership)
        return membership

    def _find_topic(self, services: Services) -> None:
        try:
            survey(services)
        except UnreachableError as error:
            raise self._final_if_hopeless(error) from None

    def _final_if_hopeless(self, error: UnreachableError) -> OddlotError:
        hopeless = isinstance(error, NoTopicError) or time.monotonic() - self._began > GIVE_UP_SECONDS
        return OddlotError(str(error)) if self._stop_at_end and hopeless else error

    def _close_consumers(self) -> None:
        """In an outage a client can take most of a minute to close, and has nothing that must be saved."""
        deadline = time.monotonic() + CLOSING_SECONDS
        closers = [Thread(target=consumer.close, daemon=True) for consumer in self._consumers]
        for closer in closers:
            closer.start()
        for closer in closers:
            closer.join(max(0, deadline - time.monotonic()))

"""Starting and stopping the live monitor."""

import ctypes
import gc
import sys
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from functools import partial
from threading import Event

import sqlalchemy as sa

from oddlot._monitor.config import Config
from oddlot._monitor.engine.warming import warm_up
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.kafka.client import UnreachableError
from oddlot._monitor.live.logs import inform, warn
from oddlot._monitor.live.loop import ROUND_SECONDS, Loop
from oddlot._monitor.live.outbox import OutboxSender
from oddlot._monitor.live.retrier import Retrier, StoppedError
from oddlot._monitor.live.source import WHOLE, LiveSource, NotFoundError
from oddlot._monitor.live.stream import Services, check_state
from oddlot._monitor.live.topic import TopicSource
from oddlot._monitor.metrics import MonitorMetrics
from oddlot._monitor.notifications.sending import Notifier
from oddlot._monitor.store import Store, schema

C_LIBRARY = ctypes.CDLL(None) if sys.platform == "linux" else None
CLOSING_SECONDS = 2
LAST_ALERTS_SECONDS = 60
GIVE_UP_SECONDS = 30  # For a run that is meant to end, and has never reached its source.


def run_monitor(
    config: Config, stop: Event, stop_at_end: bool = False, source_type: type[LiveSource] = TopicSource
) -> Counter[str]:
    """Watch the source until `stop` is set, or all is read. Return how many records and alerts this run took."""
    totals: Counter[str] = Counter(received=0, alerts=0)
    with suppress(StoppedError), ExitStack() as resources:
        _Service(config, stop, stop_at_end, source_type, resources).run(totals)
    inform("stopped", f"Stopped after {totals['received']:,} records and {totals['alerts']:,} alerts.", **totals)
    return totals


class _Service:
    def __init__(
        self, config: Config, stop: Event, stop_at_end: bool, source_type: type[LiveSource], resources: ExitStack
    ) -> None:
        self._config, self._stop_at_end, self._resources = config, stop_at_end, resources
        self._source_type = source_type
        self._metrics = MonitorMetrics(config)
        self._retrier = Retrier(stop, self._metrics, source_type.log_name)
        self._is_serving = False
        self._began = time.monotonic()
        self._measure_lag_at = 0.0

    def run(self, totals: Counter[str]) -> None:
        config, retrier = self._config, self._retrier
        self._metrics.beat(recovering=True)
        store, streams = self._open_store()
        source = self._resources.enter_context(closing(self._source_type(config, store, retrier, self._metrics)))
        # All that can be wrong with the configuration or the saved state comes to light before anyone is fenced.
        retrier.call(self._connect, source)
        retrier.while_store_is_down = partial(self._measure_lag, source)
        for name in streams:
            retrier.call(check_state, config, store, name)
        notifier = Notifier(config, store, retrier) if config.notifications.is_on else None
        warm_up(config)
        gc.freeze()  # Or each batch of messages would have the collector walk every object of every library.
        loop = Loop(Services(config, store, self._metrics, retrier, source, totals))
        outbox = OutboxSender(config.kafka, loop.writers, retrier) if config.kafka.alert_topic else None
        if notifier:
            notifier.start(stop_at_end=self._stop_at_end)
        try:
            loop.run(self._stop_at_end, each_round=self._keep_house)
            loop.close()
        finally:
            for sender in (outbox, notifier):
                if sender:
                    sender.finish(LAST_ALERTS_SECONDS if self._stop_at_end else CLOSING_SECONDS)

    def _open_store(self) -> tuple[Store, list[str]]:
        """The store, and the names of its streams."""
        busy_port = None
        try:
            self._serve_metrics()
        except OddlotError as error:
            busy_port = error
        store = self._resources.enter_context(self._retrier.call(Store, self._config.store, create=True))
        streams = self._retrier.call(store.frame, sa.select(schema.streams.c.stream, schema.streams.c.running))
        self._retrier.clear("store")
        if busy_port and not streams["running"].any():
            raise busy_port
        if busy_port:  # It is probably the monitor that this one is about to replace.
            warn("metrics_waiting", f"{busy_port} Metrics will be served once it is free.")
        other = "topic" if self._config.kafka.state == "partition" else "partition"
        if ((streams["stream"] == WHOLE) == (other == "topic")).any():
            raise OddlotError(
                f'The store {store.name} holds the baselines of `kafka.state = "{other}"`. '
                "Go back to that, or set `store.url` to a new store."
            )
        return store, streams["stream"].to_list()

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

    def _connect(self, source: LiveSource) -> None:
        try:
            source.connect()
        except UnreachableError as error:
            is_hopeless = isinstance(error, NotFoundError) or time.monotonic() - self._began > GIVE_UP_SECONDS
            raise OddlotError(str(error)) if self._stop_at_end and is_hopeless else error from None

    def _measure_lag(self, source: LiveSource) -> None:
        if time.monotonic() >= self._measure_lag_at:
            with suppress(UnreachableError):
                self._metrics.beat(lag=source.measure_lag())
            self._measure_lag_at = time.monotonic() + ROUND_SECONDS

"""Waiting out failures: the monitor says what is wrong, tries again, and never skips."""

import time
from collections.abc import Callable
from threading import Event
from typing import ParamSpec, TypeVar

from oddlot._monitor.kafka.client import RefusedError, UnreachableError
from oddlot._monitor.live.logs import inform, warn
from oddlot._monitor.metrics import MonitorMetrics
from oddlot._monitor.store import StoreUnavailableError

RETRY_SECONDS = 0.5
REMINDER_SECONDS = 60

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class StoppedError(Exception):
    """The monitor was told to stop while it was waiting or recovering."""


class Retrier:
    def __init__(self, stop: Event, metrics: MonitorMetrics, source_event: str) -> None:
        """`source_event` begins the names of the log events about the source: "kafka" or "source"."""
        self.stop = stop
        self.while_store_is_down: Callable[[], None] = lambda: None
        self._events = {"source": source_event}
        self._metrics = metrics
        self.troubles: dict[str, str] = {}  # By service: "source", "store" or "outbox".
        self._told_at: dict[str, float] = {}

    def call(self, work: Callable[Arguments, Result], *args: Arguments.args, **options: Arguments.kwargs) -> Result:
        """Repeat the call until the services that it needs answer."""
        failed: set[str] = set()
        while True:
            try:
                result = work(*args, **options)
            except RefusedError:
                raise
            except (StoreUnavailableError, UnreachableError) as error:
                failed.add(service := "store" if isinstance(error, StoreUnavailableError) else "source")
                self.report(service, str(error))
                if service == "store":
                    self.while_store_is_down()
                self.rest(RETRY_SECONDS)
            else:
                for service in failed:
                    self.clear(service)
                return result

    def rest(self, seconds: float) -> None:
        if self.stop.wait(seconds):
            raise StoppedError
        self._metrics.beat()

    def report(self, service: str, trouble: str) -> None:
        now = time.monotonic()
        if service not in self.troubles or now - self._told_at[service] > REMINDER_SECONDS:
            self._told_at[service] = now
            warn(f"{self._events.get(service, service)}_unavailable", f"{trouble} Retrying.")
        self.troubles[service] = trouble
        self._tell_metrics(service, is_up=False)

    def clear(self, service: str) -> None:
        if self.troubles.pop(service, None):
            inform(f"{self._events.get(service, service)}_available", f"The {service} works again.")
        self._tell_metrics(service, is_up=True)

    def _tell_metrics(self, service: str, is_up: bool) -> None:
        if service == "source":
            self._metrics.beat(broker_up=is_up)
        elif service == "store":
            self._metrics.beat(store_up=is_up)

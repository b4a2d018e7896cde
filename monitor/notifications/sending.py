"""Sends notifications while the monitor runs, at least once. It has its own thread, so scoring never waits for it."""

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from threading import Event, Thread
from zoneinfo import ZoneInfo

from oddlot._monitor.checks.rhythm.calendars import calendars_of
from oddlot._monitor.config import Config
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.live.logs import inform
from oddlot._monitor.live.retrier import Retrier
from oddlot._monitor.notifications import messages, waiting
from oddlot._monitor.notifications.addresses import Address, Notice, read_addresses
from oddlot._monitor.store import Store
from oddlot._monitor.store.rows import now

ROUND_SECONDS = 2
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 5, 300
# A monitor that has just started may be behind, and its worklist stale.
FIRST_DIGEST_SECONDS = 60
SERVICE = "notifier"


class Notifier:
    def __init__(self, config: Config, store: Store, retrier: Retrier) -> None:
        self._settings, self._zone = config.notifications, ZoneInfo(calendars_of(config)[0].time_zone)
        self._store, self._retrier = store, retrier
        self._addresses = read_addresses(self._settings)
        self._retries: dict[Address, tuple[float, float]] = {}  # When to try again, and the wait until then.
        self._digested: date | None = None
        self._finishing = Event()
        self._ends_caught_up = False
        self._thread = Thread(target=self._run, name="notifier", daemon=True)

    def start(self, *, stop_at_end: bool) -> None:
        self._ends_caught_up = stop_at_end
        self._thread.start()

    def finish(self, seconds: float) -> None:
        """Send what is waiting, for this long at most. The rest stays in the store for the next start."""
        self._finishing.set()
        self._thread.join(seconds)

    def send_due(self, *, with_digest: bool) -> None:
        waiting.add_critical_incidents(self._store, len(self._addresses))
        local, at = now().astimezone(self._zone), self._settings.digest_at
        if with_digest and at and local.time() >= at and self._digested != local.date():
            waiting.add_digest(self._store, local.date(), len(self._addresses))
            self._digested = local.date()
        for address in self._addresses:
            retry_at, waited = self._retries.get(address, (0, FIRST_RETRY_SECONDS / 2))
            if time.monotonic() < retry_at and not self._finishing.is_set():
                continue
            if self._send_to(address):
                self._retries.pop(address, None)
            else:
                wait = min(2 * waited, LONGEST_RETRY_SECONDS)
                self._retries[address] = time.monotonic() + wait, wait
        if self._retries:
            self._retrier.report(SERVICE, f"Notifications wait in the store for {', '.join(map(str, self._retries))}.")
        else:
            self._retrier.clear(SERVICE)

    def _run(self) -> None:
        digest_from, is_last = time.monotonic() + FIRST_DIGEST_SECONDS, False
        while not is_last:
            is_last = self._finishing.wait(ROUND_SECONDS)
            with suppress(OddlotError):  # The main loop deals with the store's troubles.
                self.send_due(with_digest=is_last if self._ends_caught_up else time.monotonic() >= digest_from)

    def _send_to(self, address: Address) -> bool:
        claimed, works = waiting.claim(self._store, address.number), True
        for kind in (waiting.INCIDENT, waiting.DIGEST):
            if rows := [row for row in claimed if row.payload == kind]:
                if works and (message := self._message(kind, [row.key for row in rows])):
                    works = address.send(message)
                    if works:
                        inform("notified", f"Notified {address}.", address=address.number, kind=kind)
                waiting.settle(self._store, rows, sent=works)
        return works

    def _message(self, kind: str, keys: Sequence[str]) -> Notice | None:
        if kind == waiting.DIGEST:
            return messages.digest(self._store, self._settings)
        return messages.of_incidents(self._store, keys, self._settings)

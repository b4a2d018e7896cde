"""Sends stored alerts and incidents to a topic, at least once. It has its own thread, so scoring never waits for it."""

from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from threading import Event, Thread

from oddlot._monitor.config.kafka import Kafka
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.kafka.client import Producer, open_producer
from oddlot._monitor.live.retrier import Retrier
from oddlot._monitor.store import FencedError, StoreUnavailableError, StoreWentBackError, StreamWriter

IDLE_SECONDS = 0.2
RETRY_SECONDS = 2


class OutboxSender:
    def __init__(self, settings: Kafka, writers: Callable[[], Iterable[StreamWriter]], retrier: Retrier) -> None:
        self._settings, self._writers, self._retrier = settings, writers, retrier
        self._finishing = Event()
        self._thread = Thread(target=self._run, name="outbox", daemon=True)
        self._thread.start()

    def finish(self, seconds: float) -> None:
        """Send what is waiting, for this long at most. The rest stays in the store for the next start."""
        self._finishing.set()
        self._thread.join(seconds)

    def _run(self) -> None:
        while True:
            try:
                # A producer that has failed may be in a fatal state, so each try gets a new one.
                with closing(open_producer(self._settings, str(self._settings.alert_topic))) as producer:
                    return self._send_until_finished(producer)
            except OddlotError as error:
                self._retrier.report("outbox", f"Alerts wait in the store. {error}")
                if self._finishing.wait(RETRY_SECONDS):
                    return None

    def _send_until_finished(self, producer: Producer) -> None:
        while True:
            finishing = self._finishing.is_set()
            if sum(_send_some(writer, producer) for writer in self._writers()):
                self._retrier.clear("outbox")
            elif finishing:
                return
            else:
                self._finishing.wait(IDLE_SECONDS)


def _send_some(writer: StreamWriter, producer: Producer) -> int:
    with suppress(FencedError, StoreUnavailableError, StoreWentBackError):  # The main loop deals with these.
        if messages := writer.unsent():
            producer.send([one.key.encode() for one in messages], [one.payload.encode() for one in messages])
            producer.flush()
            writer.mark_sent([one.id for one in messages])
            return len(messages)
    return 0

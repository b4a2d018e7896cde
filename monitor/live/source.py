"""What the live loop asks of the place that records come from."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple, Protocol

from oddlot._monitor.config import Config
from oddlot._monitor.kafka.client import UnreachableError
from oddlot._monitor.live.retrier import Retrier
from oddlot._monitor.metrics import MonitorMetrics
from oddlot._monitor.outcome import Batch
from oddlot._monitor.store import Place, Store, StreamWriter

WHOLE = ""  # The name of the one stream of a source that is not shared out.


class NotFoundError(UnreachableError):
    """The topic, folder or table is not there. A run that is meant to end does not wait for it."""


class Delivery(NamedTuple):
    """A batch, and what is stored in the same transaction as its results."""

    stream: str
    batch: Batch
    payload: bytes  # For the batch log: enough to make this very batch again.
    arrived_at: float  # When its oldest record reached the source, in seconds since 1970.
    place: Place


class OwnedStream(Protocol):
    writer: StreamWriter

    def save(self) -> None:
        """Take a snapshot, so that the batch log so far is no longer needed."""


class LiveSource(ABC):
    """A source keeps its place in the store, and nowhere else. Any call may raise UnreachableError, and is repeated."""

    title: str  # As in "the topic 'trades'".
    log_name = "source"  # Begins the log events about reaching it, such as `source_unavailable`.
    in_batches = True  # Whether records are likely to come a day at a time, until their arrivals show.
    knows_replayed_files = False  # Whether it has found a warm start's own files, and passes over those itself.
    is_shared = False  # Whether other monitors own other streams of it.

    def __init__(self, config: Config, store: Store, retrier: Retrier, metrics: MonitorMetrics) -> None:
        self.config, self.store, self.retrier, self.metrics = config, store, retrier, metrics
        self.is_located = False  # Once this is cleared, the next `look` goes back to the place that the store has.

    @abstractmethod
    def connect(self) -> None:
        """Bring to light whatever is wrong with the settings. It must not disturb a running monitor."""

    def streams(self) -> tuple[set[str], set[str]]:
        """The streams that are this monitor's, and those that it has lost since the last call, if only for a while."""
        return {WHOLE}, set()

    @abstractmethod
    def look(self, streams: Mapping[str, OwnedStream]) -> None:
        """See what is new. The loop calls this every second or two."""

    @abstractmethod
    def read(self) -> Iterator[Delivery]:
        """What is ready, after a brief wait if nothing is. Each delivery is stored before the iterator goes on."""

    def reread(self, payload: bytes) -> Batch | int:
        """A logged batch that does not hold its own rows. If it is gone, the number of records that it had."""
        return 0

    @abstractmethod
    def lag(self, stream: str | None = None) -> int:
        """How many records are not yet stored, as of the last look."""

    @abstractmethod
    def measure_lag(self) -> int:
        """The same, asked afresh and without the store, for when the loop is waiting for that."""

    @abstractmethod
    def activity(self) -> Hashable:
        """Anything that changes whenever a record arrives, even one that is for another monitor."""

    def is_caught_up(self) -> bool:
        return self.is_located and not self.lag()

    def finish(self) -> None:  # noqa: B027
        """The monitor is stopping cleanly."""

    def close(self) -> None:  # noqa: B027
        """Let go of connections and files."""

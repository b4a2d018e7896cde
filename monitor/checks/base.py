"""What every check takes and gives."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import polars as pl

from oddlot._detectors.arrays import Codes, Mask, Nodes, Reporters
from oddlot._detectors.contract import Shape
from oddlot._detectors.state import Array, Stateful
from oddlot._monitor.arrivals import Arrivals
from oddlot._monitor.chunk import Chunk
from oddlot._monitor.keys import NamedKeys
from oddlot._monitor.outcome import Lesson
from oddlot._monitor.settings import FeedSettings
from oddlot._monitor.settings.base import Section
from oddlot._monitor.signals import Alert, Kind, Signal
from oddlot._monitor.trades.memory import RecordMemory


class Setup(NamedTuple):
    feed: FeedSettings
    settings: Any  # The table `[checks]`, which is an instance of every check's `Settings`.
    shape: Shape
    reporters: NamedKeys  # The engine's own, for looking up names.
    memory: RecordMemory  # Likewise: recent records, up to the chunk in hand.


class Learned(NamedTuple):
    """What a check has learned, and when that stops being true."""

    state: Stateful
    title: str  # As in "Relearning the reporters' rhythms".
    reset_by: str | None  # The name by which `oddlot reset` forgets it. With None, it is never forgotten.
    depends_on: dict[str, Any] = {}  # Settings by name, as JSON would hold them.
    needs: tuple[str, ...] = ()  # Other parts, such as "clock", "reporters" or "baselines", that it refers to.


class Risks(NamedTuple):
    """For each record, the probability that it will prove wrong, or NaN, and in which column."""

    risks: Array
    fields: pl.Series


@dataclass
class Found:
    """What a check made of a chunk."""

    signals: Sequence[Signal] = ()
    alerts: Sequence[Alert] = ()
    learning: Codes | None = None  # For each value in `chunk.rows`: WITHHOLD, JUDGE or TRUST.
    explained: Mask | None = None  # Those of `chunk.rows` that the detectors need not alert on as well.
    risks: Risks | None = None


class Check(ABC):
    """Runs before the detectors, in bounded memory. Batch boundaries and restores never change what it finds."""

    name: ClassVar[str]  # Also the name under which its state is saved.
    kinds: ClassVar[tuple[Kind, ...]]
    Settings: ClassVar[type[Section]] = Section  # Its keys in `[checks]`.
    # A slow check may have a thread of its own, if it gives the detectors neither `learning` nor `explained`.
    has_own_thread: ClassVar[bool] = False

    def __init__(self, setup: Setup) -> None:
        self.setup, self.feed = setup, setup.feed

    def kinds_on(self) -> Sequence[Kind]:
        """The kinds that the configuration asks for. Open incidents of the others are closed."""
        return self.kinds

    def is_needed(self) -> bool:
        return bool(self.kinds_on())

    @abstractmethod
    def update(self, chunk: Chunk) -> Found:
        """Judge each record against the past, then learn from it."""

    def learned(self) -> Learned | None:
        return None

    def meet(self, reporters: Reporters, names: list[str]) -> None:  # noqa: B027
        """Called for new reporters before their first chunk, and for all of them after a restore."""

    def forget(self, nodes: Nodes, reporters: Reporters) -> None:  # noqa: B027
        """Drop what is known of these, whose numbers will be reused."""

    def sweep(self) -> None:  # noqa: B027
        """Called at fixed counts of records. Evict here whatever is over a cap."""

    def accept(self, kind: str, reporter: int | None, subject: str | None) -> bool:
        """A person takes an open incident as the new normal. Returns whether this check could learn that."""
        return False

    def teach(self, lessons: list[Lesson]) -> None:  # noqa: B027
        """People have given, changed or undone verdicts on these alerts."""

    def expects_records(self, now: int, seconds: float, arrivals: Arrivals) -> bool:
        """Whether the feed would usually bring records in this span, as far as this check can tell."""
        return True

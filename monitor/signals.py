"""What checks and detectors say: alerts on records, and signals that open, feed and end incidents."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal, NamedTuple, SupportsFloat

from oddlot._detectors.arrays import Places
from oddlot._monitor import wording
from oddlot._monitor.chunk import Chunk
from oddlot._monitor.clock import UNSET


class Kind(NamedTuple):
    """A kind of incident."""

    name: str
    severity: Literal["critical", "warning", "info"]
    expiry: timedelta | None = None  # It closes after this long with nothing new. None means `alerts.close_after`.
    whole_feed: bool = False  # All reporters share one incident.
    lasting: bool = False  # Its check says when it ends, so it closes when that check's state is forgotten.
    tallied: bool = False  # Its sentence ends with when it began and how many records it has touched.


OUTLIERS = Kind("outliers", "warning")
MOST_NAMED = 100  # Of an incident's records without alerts: enough for their sender to find the fault.


class Signal(NamedTuple):
    """Something that opens an incident, adds to it or ends it."""

    serial: int
    at: int  # The feed's clock.
    kind: str
    reporter: str | None
    cause: str = ""
    records: int = 1
    segment: str | None = None
    field: str | None = None
    until: int = UNSET  # The clock at its last record, if it stands for several.
    topic: str | None = None  # What to call it when counting it among others. Without one, the latest cause stands.
    since: int | None = None  # For a shift, the serial at which it began.
    ends: bool = False
    subject: str | None = None  # A reporter has one incident of the kind for each subject, such as a rule.
    # These two count in the signal that opens an incident: when the fault began, if that was before `at`, and how
    # many records it had touched before this signal's.
    began_at: int | None = None
    earlier: int = 0
    takes_over: tuple[str, ...] = ()  # Reporters whose incidents of this kind have proved to be this one.
    merges_since: int | None = None  # Every reporter's incident of this kind that opened since then becomes this one.
    named: tuple[tuple[int, str], ...] = ()  # The serials and ids of its first records.


@dataclass(slots=True)
class Alert:
    """One record's alert. It has every column of the ALERTS table; the engine fills in the last group."""

    serial: int
    record_id: str
    time: int | None
    reporter: str | None
    segment: str | None
    levels: Sequence[str]
    place: int | None  # Its record's row in the chunk, unless that came earlier.
    raised_serial: int  # The record at which it was raised,
    raised_at: int  # and the feed's clock then.
    detector: str
    kind: str | None  # Of the incident that it joins, if any.

    field: str = ""
    cause: str = ""
    explanation: str = ""
    value: float | None = None
    expected_low: float | None = None
    expected_high: float | None = None
    p_value: float | None = None
    score: float | None = None
    factor: float | None = None
    baseline: str | None = None
    baseline_size: int | None = None
    cell: str | None = None
    review_at: int | None = None
    other_columns: Sequence[str] = ()  # A change in one of these may put it right too.
    variant: object = ""  # Tells apart one detector's alerts on one record.
    rated_row: int | None = None  # Its row in `chunk.rows`, if it should show the detectors' ratings and its window.
    incident_cause: str | None = None  # If its incident should say other than `explanation`.
    topic: str | None = None  # As in a signal, like the next four.
    since: int | None = None
    subject: str | None = None
    began_at: int | None = None
    earlier: int = 0
    shared: bool = False  # Its fault is the whole feed's, so its incident names no reporter.

    alert_id: str = ""
    incident_id: str | None = None
    status: str = "open"
    verdicts: str = "{}"
    position: str | None = None
    record: str | None = None
    slice_id: str | None = None
    corrected_to: str | None = None
    resolved_at: int | None = None

    @property
    def rule(self) -> str | None:
        return self.subject if self.detector == "rule" else None

    def explain(self, seen: wording.Observation, finding: str, baseline: str, size: int) -> None:
        self.field, self.value, self.baseline, self.baseline_size = seen.field, seen.value, baseline, size
        self.expected_low, self.expected_high = if_finite(seen.low), if_finite(seen.high)
        self.explanation = wording.explanation(seen, finding, baseline, size)

    def signal(self) -> Signal:
        return Signal(
            *(self.raised_serial, self.raised_at, str(self.kind), None if self.shared else self.reporter),
            cause=self.incident_cause or self.explanation,
            segment=self.segment,
            field=self.field,
            topic=self.topic,
            since=self.since,
            subject=self.subject,
            began_at=self.began_at or self.time,
            earlier=self.earlier,
        )

    def abridge(self) -> None:
        """Keep only what a query to the reporter needs."""
        if self.detector != "rule":  # Only its sentence has a breach's values.
            self.explanation = f"{self.field}: {self.cause}."
        self.record = self.rated_row = self.baseline = self.baseline_size = self.score = self.p_value = None
        self.verdicts = "{}"


def new_alerts(chunk: Chunk, places: Places, detector: str, kind: Kind | None) -> list[Alert]:
    """An alert for each of these records, whose field, cause and explanation are still to be given."""
    return [
        Alert(*identity, place, identity.serial, now, detector, kind.name if kind else None)
        for identity, place, now in zip(
            chunk.identify(places), places.tolist(), chunk.ticks.now[places].tolist(), strict=True
        )
    ]


def if_finite(value: SupportsFloat) -> float | None:
    return float(value) if math.isfinite(value) else None

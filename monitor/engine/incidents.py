"""Gathers related alerts and signals into incidents, which open, grow and close on the feed's clock."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from hashlib import blake2b
from typing import Any

import numpy as np
import polars as pl

from oddlot._detectors.state import Snapshot, Stateful, from_json_array, to_json_array
from oddlot._monitor.checks.registry import KINDS
from oddlot._monitor.clock import UNSET
from oddlot._monitor.outcome import INCIDENTS, MERGED_INTO, table
from oddlot._monitor.signals import MOST_NAMED, OUTLIERS, Alert, Signal

MOST_OPEN = 10_000
MOST_WHOLE_ALERTS = 1_000  # Of one incident. A fault that lasts for months must not fill the store.

Key = tuple[str, str | None]  # A kind, and what tells apart its open incidents.


def stable_id(*parts: object) -> str:
    return blake2b("\x1f".join(map(str, parts)).encode(errors="replace"), digest_size=8).hexdigest()


@dataclass
class Incident:
    incident_id: str
    kind: str
    reporter: str | None
    segment: str | None
    field_name: str | None
    first_serial: int
    opened_at: int
    began_at: int
    updated_at: int = UNSET
    closed_at: int = UNSET
    records: int = 0  # All that the fault has touched, with or without an alert.
    alerts: int = 0
    cause: str = ""
    topics: dict[str, int] = field(default_factory=dict)
    subject: str | None = None
    named: list[tuple[int, str]] = field(default_factory=list)  # The serials and ids of its first records.

    def add(self, signal: Signal) -> None:
        self.updated_at = max(self.updated_at, signal.at, signal.until)
        self.records, self.subject = self.records + signal.records, signal.subject
        if signal.since is not None:  # Each of a shift's segments is noticed on its own.
            self.began_at = min(self.began_at, _beginning(signal))
        self.cause = signal.cause or self.cause
        self.reporter = self.reporter if self.reporter == signal.reporter else None
        self.segment = self.segment if self.segment == signal.segment else None
        self.field_name = self.field_name if self.field_name == signal.field else None
        if signal.topic:
            self.topics[signal.topic] = self.topics.get(signal.topic, 0) + signal.records
        self._name(signal.named)

    def merge(self, other: "Incident") -> None:
        """Take all of the other's records."""
        self.began_at, self.updated_at = min(self.began_at, other.began_at), max(self.updated_at, other.updated_at)
        self.records += other.records
        for topic, count in other.topics.items():
            self.topics[topic] = self.topics.get(topic, 0) + count
        self._name(other.named)
        other.records, other.topics, other.named, other.cause = 0, {}, [], f"{MERGED_INTO}{self.incident_id}."
        other.reporter = None  # If it was queried it stays in the store, and no answer must be awaited.

    def _name(self, records: Sequence[tuple[int, str]]) -> None:
        if records:  # A restore leaves lists in place of the pairs.
            self.named = sorted((serial, name) for serial, name in (*self.named, *records))[:MOST_NAMED]

    def record_ids(self) -> str | None:
        ids = ", ".join(name for _, name in self.named)
        return ids + (", …" if self.records > len(self.named) else "") if ids else None

    def summary(self) -> str:
        if KINDS[self.kind].tallied and self.began_at != UNSET:
            began = np.datetime_as_string(np.datetime64(self.began_at, "us"), "m").removesuffix("T00:00")
            touched = f"{self.records:,} record{'' if self.records == 1 else 's'}"
            return f"{self.cause} It has touched {touched} since {began.replace('T', ' ')}{' UTC' * ('T' in began)}."
        if not self.topics or self.records == 1:
            return self.cause
        ranked = sorted(self.topics.items(), key=lambda topic: (-topic[1], topic[0]))
        listed = "; ".join(f"{topic} ({count:,})" for topic, count in ranked[:3])
        return f"{self.records:,} records: {listed}{'; …' if len(ranked) > 3 else '.'}"

    def row(self) -> dict[str, Any]:
        times = {name: getattr(self, name) for name in ("began_at", "opened_at", "closed_at", "updated_at")}
        row = vars(self) | {name: None if time == UNSET else time for name, time in times.items()}
        row |= {"cause": self.summary(), "record_ids": self.record_ids()}
        return row | {"field": self.field_name, "severity": KINDS[self.kind].severity}


def _with_beginnings(state: Snapshot) -> Snapshot:
    incidents = [
        (key, saved | {"began_at": saved["opened_at"], "alerts": saved["records"]})
        for key, saved in from_json_array(state["open"])
    ]
    return state | {"open": to_json_array(incidents)}


def _owner(signal: Signal) -> str | None:
    """What tells apart the open incidents of one kind."""
    reporter = None if KINDS[signal.kind].whole_feed else signal.reporter
    return reporter if signal.subject is None else stable_id(reporter, signal.subject)


def _beginning(signal: Signal) -> int:
    return signal.at if signal.began_at is None else min(signal.began_at, signal.at)


class Incidents(Stateful):
    state_version, migrations = 2, {1: _with_beginnings}
    growing = ("open",)

    def __init__(self, stream: str, close_after: timedelta, *, abridging: bool) -> None:
        self._stream, self._abridging = stream, abridging
        self._expiry = {name: (kind.expiry or close_after) // timedelta(microseconds=1) for name, kind in KINDS.items()}
        self._open: dict[Key, Incident] = {}
        self._changed: dict[str, Incident] = {}
        self._next_expiry = UNSET

    def apply(self, signal: Signal, alert: Alert | None = None) -> None:
        """Take signals in the order of their serials. The signal's alert, if any, joins its incident."""
        key = (signal.kind, _owner(signal))
        self._expire(key, signal.at)
        if signal.ends:
            self._close(key, signal.at)
            return
        for reporter in signal.takes_over:
            self._take_over(key, (signal.kind, reporter), signal)
        if signal.merges_since is not None:
            self._merge_reporters(key, signal.merges_since, signal.at)
        if signal.since is not None and signal.reporter is None:
            self._excuse_reporters(signal.since, signal.at)
        incident = self._open.get(key) or self._absorb_outliers(signal) or self._begin(signal)
        incident.add(signal)
        self._open[key] = self._changed[incident.incident_id] = incident
        self._next_expiry = min(self._next_expiry, incident.updated_at + self._expiry[signal.kind])
        if alert:
            alert.incident_id, incident.alerts = incident.incident_id, incident.alerts + 1
            if self._abridging and incident.alerts > MOST_WHOLE_ALERTS:
                alert.abridge()

    def start_clock(self, began: int) -> None:
        """Date what happened before the feed had a clock."""
        for incident in self._open.values():
            if incident.opened_at != UNSET:  # They are in order of opening.
                break
            incident.began_at = incident.opened_at = began
            incident.updated_at = max(began, incident.updated_at)
            self._changed[incident.incident_id] = incident

    def expire(self, now: int) -> None:
        if now > self._next_expiry:
            for key in list(self._open):
                self._expire(key, now)
            expiries = (incident.updated_at + self._expiry[incident.kind] for incident in self._open.values())
            self._next_expiry = min(expiries, default=-UNSET)

    def step_back(self, was: int, now: int) -> None:
        """The clock was wrong. An incident that it dated in the future would never expire."""
        self.expire(was)
        for incident in self._open.values():
            if incident.updated_at > now:
                incident.began_at, incident.opened_at = min(incident.began_at, now), min(incident.opened_at, now)
                incident.updated_at, self._next_expiry = now, UNSET
                self._changed[incident.incident_id] = incident

    def close_all(self, kind: str, now: int) -> None:
        for key in [key for key in self._open if key[0] == kind]:
            self._close(key, max(now, self._open[key].updated_at))

    def evict(self, now: int) -> None:
        longest_idle = sorted(self._open.items(), key=lambda item: (item[1].updated_at, item[1].first_serial))
        for key, _ in longest_idle[:-MOST_OPEN]:
            self._close(key, now)

    def find(self, incident_id: str) -> Incident | None:
        return next((incident for incident in self._open.values() if incident.incident_id == incident_id), None)

    def take_changes(self) -> pl.DataFrame:
        changed, self._changed = self._changed, {}
        return table([incident.row() for incident in changed.values()], INCIDENTS)

    def still_open(self) -> pl.DataFrame:
        return table([incident.row() for incident in self._open.values()], INCIDENTS)

    def views(self) -> Snapshot:
        incidents = [(key, asdict(incident)) for key, incident in self._open.items()]
        return super().views() | {"open": to_json_array(incidents)}

    def load(self, state: Snapshot) -> None:
        super().load(state)
        self._open = {(kind, who): Incident(**saved) for (kind, who), saved in from_json_array(state["open"])}
        self._next_expiry = UNSET

    def _begin(self, signal: Signal) -> Incident:
        incident_id = stable_id(self._stream, signal.serial, signal.kind, _owner(signal))
        about = (signal.kind, signal.reporter, signal.segment, signal.field)
        return Incident(incident_id, *about, signal.serial, signal.at, _beginning(signal), records=signal.earlier)

    def _absorb_outliers(self, signal: Signal) -> Incident | None:
        """A shift's first records alert one by one before it is recognised. Their incident becomes the shift's."""
        if signal.since is None:
            return None
        key = (OUTLIERS.name, signal.reporter)
        self._expire(key, signal.at)
        if key not in self._open or self._open[key].first_serial < signal.since:
            return None
        incident = self._open.pop(key)
        incident.kind, incident.topics = signal.kind, {}
        incident.began_at, incident.opened_at = _beginning(signal), signal.at
        incident.records = max(incident.records - signal.records, signal.earlier)
        return incident

    def _excuse_reporters(self, since: int, now: int) -> None:
        """The first records of a shift that has proved to be the whole feed's alerted as their reporters' outliers."""
        for key, incident in list(self._open.items()):
            if incident.kind == OUTLIERS.name and incident.reporter and incident.first_serial >= since:
                self._expire(key, now)
                if key in self._open:
                    incident.reporter = None
                    self._close(key, now)

    def _take_over(self, key: Key, narrower: Key, signal: Signal) -> None:
        """The first reporter's incident becomes the whole feed's, and the others' close."""
        self._expire(narrower, signal.at)
        if key in self._open:
            if (own := self._open.get(narrower)) and own.first_serial >= (signal.since or 0):
                own.reporter = None  # One that began earlier was its reporter's own fault.
            self._close(narrower, signal.at)
        elif incident := self._open.pop(narrower, None):
            self._open[key], incident.records = incident, max(incident.records, signal.earlier)

    def _merge_reporters(self, key: Key, since: int, now: int) -> None:
        """The oldest becomes the whole feed's, unless that has one, and takes the others' records."""
        of_reporters = [other for other in self._open if other[0] == key[0] and other != key]
        for other in sorted(of_reporters, key=lambda other: self._open[other].first_serial):
            self._expire(other, now)
            if other not in self._open or self._open[other].opened_at < since:
                continue
            if key in self._open:
                self._open[key].merge(self._open[other])
                self._close(other, now)
            else:
                self._open[key] = self._open.pop(other)

    def _expire(self, key: Key, now: int) -> None:
        if key in self._open and now > (end := self._open[key].updated_at + self._expiry[key[0]]):
            self._close(key, end)

    def _close(self, key: Key, at: int) -> None:
        if incident := self._open.pop(key, None):
            incident.closed_at = at if at == UNSET else max(at, incident.opened_at)
            self._changed[incident.incident_id] = incident

"""Turns changes in columns into incidents. Changes that began together share one."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

import numpy as np

from oddlot._detectors.arrays import Nodes, Reporters
from oddlot._detectors.state import Array
from oddlot._monitor.actions import ORDINARY
from oddlot._monitor.cells.constants import EMPTY, NUMBER
from oddlot._monitor.checks.base import Check, Found, Learned, Setup
from oddlot._monitor.checks.columns import tracks, wording
from oddlot._monitor.checks.columns.state import ColumnState
from oddlot._monitor.checks.columns.tracks import DAY, Event
from oddlot._monitor.checks.columns.wording import Change
from oddlot._monitor.chunk import Chunk
from oddlot._monitor.settings.base import Section
from oddlot._monitor.signals import Kind, Signal

EXPIRY = 14 * DAY
COLUMN = Kind("column", "warning", timedelta(microseconds=EXPIRY), whole_feed=True, lasting=True)
TOGETHER = 2 * DAY  # Changes of one reporter, or of one column, that began within this time share an incident.


class ColumnSettings(Section):
    columns: bool = True


class ColumnCheck(Check):
    name, kinds, Settings = "column_changes", (COLUMN,), ColumnSettings

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._state = ColumnState()
        fields = self.feed.fields
        self._roles = dict.fromkeys([*fields.values, *self.feed.time_columns], tracks.MUST_BE_READABLE)
        self._roles |= {fields.reporter: tracks.REPORTER} if fields.reporter else {}

    def kinds_on(self) -> Sequence[Kind]:
        return self.kinds if self.setup.settings.columns else ()

    def learned(self) -> Learned:
        settings = self.feed.of_fields("ignore", "aliases")
        return Learned(self._state, "how the columns are filled", "columns", settings, ("reporters", "clock"))

    def forget(self, nodes: Nodes, reporters: Reporters) -> None:
        self._state.forget_reporters(reporters)
        senders = set((reporters + 1).tolist())
        self._state.changes = [change for change in self._state.changes if change.sender not in senders]

    def sweep(self) -> None:
        self._state.sweep()

    def accept(self, kind: str, reporter: int | None, subject: str | None) -> bool:
        state = self._state
        for change in state.changes if kind == COLUMN.name else ():
            if change.subject == subject and change.is_lasting and change.column in state.names:
                state.forget_tracks(np.s_[change.sender, state.names.index(change.column)])
        state.changes = [change for change in state.changes if change.subject != subject]
        return kind == COLUMN.name

    def update(self, chunk: Chunk) -> Found:
        state, cells = self._state, chunk.cells
        # Other actions may be sparse. A rejected record counts, unless nothing of it could be read.
        counts = (chunk.actions == ORDINARY) & ~chunk.duplicate
        counts[chunk.rejected] &= (cells.kinds[chunk.rejected] != EMPTY).any(axis=1)
        senders = np.where(counts, chunk.reporters + 1, -1).astype(np.int32)
        self._meet_columns(chunk, senders)
        place_of = {name: place for place, name in enumerate(cells.names)}
        places = np.array([place_of.get(name or "", -1) for name in state.names], np.int64)
        roles = np.array([self._roles.get(name or "", tracks.OTHER) for name in state.names], np.int64)
        sheet = tracks.Sheet(cells.kinds, cells.hashes, cells.symbols, places, roles, senders, chunk.ticks.now)
        signals: list[Signal] = []
        for event in self._in_order(state.follow(sheet)):
            signals += self._signals(event, chunk, places[event.column])
        return Found(signals)

    def _meet_columns(self, chunk: Chunk, senders: Array) -> None:
        """Number new columns as they are first filled, which no batch boundary changes."""
        cells, known = chunk.cells, set(self._state.names)
        # Names like __op tell of a change event, not of the record.
        new = [at for at, name in enumerate(cells.names) if name and name not in known and not name.startswith("__")]
        firsts = tracks.first_filled(cells.kinds, senders, np.array(new, np.int64)).tolist()
        for _, name in sorted((row, cells.names[at]) for row, at in zip(firsts, new, strict=True) if row >= 0):
            self._state.add_column(name)

    def _in_order(self, events: Array) -> list[Event]:
        """Within a record, the columns that the configuration names lead."""
        configured = set(self.feed.columns)
        # Plain numbers, as reading them from the array one by one would take most of the check's time.
        plain = zip(*(events[name].tolist() for name in Event._fields[:-1]), events["gone"], strict=True)
        return sorted(
            map(Event._make, plain), key=lambda event: (event.row, self._state.names[event.column] not in configured)
        )

    def _signals(self, event: Event, chunk: Chunk, place: int) -> Iterator[Signal]:
        state, row, sender = self._state, event.row, event.sender
        if event.what == tracks.BECOMES_USUAL:
            state.code_texts[str(event.gone["code"])] = chunk.cells.text(row, place) or ""
            return
        at, name = int(chunk.ticks.now[row]), state.names[event.column]
        if event.what == tracks.BEGINS:
            change = self._begin(event, chunk, place)
        else:
            own = (sender, name, event.change, False)
            change = next((c for c in state.changes if (c.sender, c.column, c.kind, c.is_over) == own), None)
        if change is None:
            return
        change.seen_at, change.is_over = event.until, event.what == tracks.ENDS
        related = [other for other in state.changes if other.subject == change.subject]
        standing = [other for other in related if not other.is_over]
        signal = Signal(int(chunk.serials[row]), at, COLUMN.name, change.reporter, subject=change.subject)
        if not standing:
            state.changes = [other for other in state.changes if other.subject != change.subject]
            yield signal._replace(ends=True)
        elif not change.is_over and not change.is_quiet:
            # A record with several changes counts once.
            told = (other for other in related if other.is_lasting and other.sender == sender and not other.is_quiet)
            leads = change is next(told, change)
            records = event.among - event.gone["last"] if event.what == tracks.BEGINS else event.records
            yield signal._replace(
                reporter=change.reporter if all(other.sender == sender for other in related) else None,
                cause=wording.cause(related),
                records=int(records) * leads,
                field=name,
                until=change.seen_at,
                began_at=change.began_at,
            )

    def _begin(self, event: Event, chunk: Chunk, place: int) -> Change | None:
        state, row, sender, gone = self._state, event.row, event.sender, event.gone
        at, name, kind = int(chunk.ticks.now[row]), state.names[event.column] or "", event.change
        usual = state.code_texts.get(str(gone["code"]))
        if kind == tracks.NEW_CODE and chunk.cells.kinds[row, place] == NUMBER:
            old, new = np.array(gone["code"]).view(np.float64), chunk.cells.numbers[row, place]
            if new == old + 1:  # The next year, month or batch.
                return None
        successor = self._successor(event, chunk)
        is_only_empty = kind == tracks.EMPTIED and not successor
        if is_only_empty and self._is_rejected_for(name, chunk, row):
            return None  # The rejects have their incident.
        cell = chunk.cells.text(row, place) if place >= 0 else None
        sentence = wording.sentence(event, name, cell, usual, successor)
        reporter = self.setup.reporters.names(np.array([sender - 1]))[0] or None if sender else None
        began_at = int(gone["at"]) if gone["count"] else at
        state.changes = [other for other in state.changes if other.is_lasting or at - other.seen_at <= EXPIRY]
        subjects = (
            other.subject
            for other in state.changes
            if (other.sender == sender or (other.column, other.kind) == (name, kind))
            and abs(other.began_at - began_at) <= TOGETHER
        )
        change = Change(
            next(subjects, f"{chunk.serials[row]} {name}"), sender, reporter, name, kind, began_at, at, sentence
        )
        # One reporter's lapse is its rule's incident. Only this check can tell that several share it.
        is_shared = any(other.subject == change.subject and other.sender != sender for other in state.changes)
        change.is_quiet = is_only_empty and not is_shared and self._is_required(name, chunk, row)
        state.changes.append(change)
        return change

    def _is_rejected_for(self, name: str, chunk: Chunk, row: int) -> bool:
        fields = self.feed.fields
        lacks_values = name in fields.values and np.isnan(chunk.values[row]).all()
        return bool(chunk.rejected[row] and (name == fields.time or lacks_values))

    def _is_required(self, name: str, chunk: Chunk, row: int) -> bool:
        """Whether the lack of this cell breaks a rule that holds for every new record."""
        return not chunk.rejected[row] and any(
            chunk.records[f"rule{number}"][row]
            for number, rule in enumerate(self.feed.rules)
            if rule.required and rule.field == name and {name, self.feed.fields.action}.issuperset(rule.columns)
        )

    def _successor(self, event: Event, chunk: Chunk) -> str | None:
        """A column that the reporter first filled just as this one went."""
        state, gone, name = self._state, event.gone, self._state.names[event.column]
        cells = chunk.cells
        present = [other for other, kind in zip(cells.names, cells.kinds[event.row], strict=True) if kind != EMPTY]
        if event.change != tracks.EMPTIED:
            return min((other for other in present if other.startswith(f"{name}.")), default=None)
        firsts = state.sightings["first"][state.track_of[event.sender], tracks.FILLED] - gone["last"]
        new = [state.names[column] or "" for column in np.flatnonzero((firsts > 0) & (firsts <= 1 + gone["longest"]))]
        nested = (other for other in new if f".{name}." in f".{other}.")
        # Only a column that was always filled shows beyond doubt which came in its place.
        return next(nested, new[0] if len(new) == 1 and new[0] in present and not gone["longest"] else None)

"""What is known of the reporters' columns, within fixed limits."""

from dataclasses import asdict
from typing import Any

import numpy as np

from oddlot._detectors.arrays import Reporters
from oddlot._detectors.state import Array, Snapshot, Stateful, from_json_array, grown, to_json_array
from oddlot._monitor.cells.following import MOST_COLUMNS
from oddlot._monitor.checks.columns.tracks import (
    COLUMN,
    EVENT,
    FILLED,
    SENDER,
    SIGHTING,
    SIGHTINGS,
    TRACK,
    Arrays,
    Sheet,
    follow,
)
from oddlot._monitor.checks.columns.wording import Change

MOST_TRACKS = 50_000  # Pairs of a reporter and a column that it fills. They take 50 MB, and further ones are left out.
EVENTS_AT_ONCE = 8 * MOST_COLUMNS


class ColumnState(Stateful):
    growing = ("words", "tracks", "sightings")

    def __init__(self) -> None:
        self.senders, self.columns = np.zeros(0, SENDER), np.zeros(MOST_COLUMNS, COLUMN)
        self.track_of = np.zeros((0, MOST_COLUMNS), np.int32)
        self.tracks, self.sightings = np.zeros(1, TRACK), np.zeros((1, SIGHTINGS), SIGHTING)
        self.names: list[str | None] = []  # Of the columns. None marks a free one.
        self.code_texts: dict[str, str] = {}  # Of the usual codes, by their hashes.
        self.changes: list[Change] = []  # Those whose incidents are open.

    def add_column(self, name: str) -> None:
        if None not in self.names and len(self.names) < MOST_COLUMNS:
            self.names.append(None)
        if None in self.names:
            column = self.names.index(None)
            self.names[column], self.columns[column] = name, 0

    def follow(self, sheet: Sheet) -> Array:
        """The events of a chunk, in the order of its rows."""
        self.senders = grown(self.senders, int(sheet.senders.max(initial=0)) + 1)
        self.track_of = grown(self.track_of, len(self.senders))
        row, found = 0, [np.zeros(0, EVENT)]
        while row < len(sheet.kinds):
            free = np.flatnonzero(self.sightings["count"][1:MOST_TRACKS, FILLED] == 0) + 1
            if (may_grow := len(self.tracks) < MOST_TRACKS) and len(free) < len(sheet.places):
                length = len(self.tracks) + len(sheet.places)
                self.tracks, self.sightings = grown(self.tracks, length), grown(self.sightings, length)
                continue
            events = np.empty(EVENTS_AT_ONCE, EVENT)
            state = Arrays(self.senders, self.columns, self.track_of, self.tracks, self.sightings)
            row, count = follow(state, sheet, row, free, may_grow, events, np.full(len(self.tracks), -1, np.int32))
            found.append(events[:count].copy())
        return np.concatenate(found)

    def forget_reporters(self, reporters: Reporters) -> None:
        senders = reporters[reporters + 1 < len(self.senders)] + 1
        self.senders[senders] = 0
        self.forget_tracks(np.s_[senders, :])

    def forget_tracks(self, where: Any) -> None:
        tracks = self.track_of[where]
        self.tracks[tracks], self.sightings[tracks], self.track_of[where] = 0, 0, 0

    def sweep(self) -> None:
        """Make room for new columns by dropping the longest idle, and keep only the texts of codes that are in use."""
        if len(self.names) == MOST_COLUMNS and None not in self.names:
            filled_at = self.columns["filled_at"]
            for column in np.flatnonzero(filled_at < np.quantile(filled_at, 0.1, method="lower")):
                self.names[column] = None
                self.forget_tracks(np.s_[:, column])
        if len(self.code_texts) > len(self.tracks):
            in_use = set(map(str, np.unique(self.sightings["code"]).tolist()))
            self.code_texts = {code: text for code, text in self.code_texts.items() if code in in_use}

    def views(self) -> Snapshot:
        return super().views() | {
            "words": to_json_array([self.names, self.code_texts, list(map(asdict, self.changes))])
        }

    def load(self, state: Snapshot) -> None:
        super().load(state)
        self.names, self.code_texts, changes = from_json_array(state["words"])
        self.changes = [Change(**change) for change in changes]

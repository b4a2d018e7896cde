"""Tells what the demo's monitor has stored."""

from collections.abc import Callable
from typing import Self

import sqlalchemy as sa

from oddlot._monitor.config.outputs import StoreSettings
from oddlot._monitor.store import Store, schema

RECENT = 200  # An incident is told again if it changes kind while it is among these.


class Commentary:
    def __init__(self, settings: StoreSettings, say: Callable[[str], None]) -> None:
        self._store, self._say = Store(settings, create=True), say
        self._told: set[tuple[int, str]] = set()
        self._has_told_precedent = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._store.close()

    def catch_up(self) -> int:
        """Tell of new incidents, and return how many records the monitor has taken."""
        incidents = schema.incidents
        with self._store.reading() as connection:
            recent = connection.execute(sa.select(incidents).order_by(incidents.c.id.desc()).limit(RECENT)).all()
            by_precedent = sa.select(schema.alerts).filter_by(detector="precedent").limit(1)
            first = None if self._has_told_precedent else connection.execute(by_precedent).first()
            received = connection.scalar(sa.select(schema.streams.c.received))
        for row in reversed(recent):
            if (row.id, row.kind) not in self._told:
                kind = "alert" if row.kind == "outliers" else row.kind
                self._say(f"{row.opened_at:%a %d %b %H:%M}  {kind:<10}  {row.reporter or 'All banks'}: {row.cause}")
        if first:  # These join no incident.
            self._say(f"{first.time:%a %d %b %H:%M}  {first.detector:<10}  {first.reporter}: {first.explanation}")
            self._has_told_precedent = True
        self._told = {(row.id, row.kind) for row in recent}
        return received or 0

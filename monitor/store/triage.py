"""What people decide about alerts and incidents. Every decision is logged, and most can be undone."""

import getpass
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any, Unpack

import polars as pl
import sqlalchemy as sa

from oddlot._monitor.checks.registry import SEVERITY_OF_KIND
from oddlot._monitor.errors import OddlotError, did_you_mean
from oddlot._monitor.settings.detection import parse_duration
from oddlot._monitor.spellings import folded
from oddlot._monitor.store import double_clicks, listing, queries, schema, summaries, verdicts
from oddlot._monitor.store.database import Store
from oddlot._monitor.store.muting import add_mutes, end_mutes
from oddlot._monitor.store.rows import MOST_KEY_CHARACTERS, Query, clean_text, now
from oddlot._monitor.store.schema import actions, incidents
from oddlot._monitor.store.selection import Filters, select

MOST_NOTE_CHARACTERS = 10_000
LONGEST_MUTE = timedelta(days=3660)
DECISION_LOCK = 0x0DD108
MARKS = {"query": "queried_by", "dismiss": "dismissed_by"}  # Where these actions mark alerts and incidents.

ACCEPTABLE_KINDS = ("shift", "column")


class Triage:
    """Each decision is logged under `user` and returns its action's id, which `undo` takes."""

    def __init__(self, store: Store, user: str | None = None) -> None:
        self.store, self.user = store, user

    def alerts(
        self, *, incident: str | None = None, item: str | None = None, limit: int = 100, **filters: Unpack[Filters]
    ) -> pl.DataFrame:
        """The newest alerts."""
        query = _matching(listing.alerts(select(self.store, filters)), incident_id=incident, item_id=item)
        return self.store.frame(query.order_by(schema.alerts.c.time.desc()).limit(limit))

    def incidents(
        self, *, closed: bool = False, kind: str | None = None, limit: int = 100, **filters: Unpack[Filters]
    ) -> pl.DataFrame:
        """The newest open incidents. With `closed`, a status or a time, the others too."""
        wanted = select(self.store, filters)
        query = _matching(listing.incidents(wanted), kind=kind and one_of(SEVERITY_OF_KIND, kind, "kind"))
        if not (closed or wanted.status or wanted.since or wanted.until):
            query = query.where(incidents.c.closed_at.is_(None))
        return self.store.frame(query.order_by(incidents.c.opened_at.desc()).limit(limit))

    def mutes(self, **filters: Unpack[Filters]) -> pl.DataFrame:
        """The mutes in force, and those that have yet to start."""
        return self.store.frame(listing.mutes(select(self.store, filters, now())))

    def actions(self, *, limit: int = 100, **filters: Unpack[Filters]) -> pl.DataFrame:
        """The newest entries of the action log."""
        query = listing.actions(select(self.store, filters, now()))
        return self.store.frame(query.order_by(actions.c.id.desc()).limit(limit))

    def judge(
        self,
        verdict: str,
        alerts: Sequence[str] = (),
        *,
        incident: str | None = None,
        note: str = "",
        mute_for: str | timedelta | None = "30d",
    ) -> int:
        """Give a verdict on alerts, or on an incident and its alerts, in place of any earlier one.

        An alert that was judged by itself keeps that verdict when its incident is judged. With no new note, the last
        one stays. "expected" also mutes repeats for `mute_for`: alerts with the same reporter, segment, field and
        cause.
        """
        until = muted_until(verdict, mute_for)
        alert_ids = sorted({as_key(name) for name in ([alerts] if isinstance(alerts, str) else alerts)})
        if bool(alert_ids) == bool(incident):
            raise OddlotError("A verdict is on some alerts or on one incident. Name one or the other.")
        subject = f"alert {alert_ids[0]}" if len(alert_ids) == 1 else f"{len(alert_ids):,} alerts"
        with self._deciding() as connection:
            found = _incident(connection, incident) if incident else None
            about = summaries.of_incident(found) if found else summaries.of_alerts(connection, alert_ids)
            summary = f"Marked {f'incident {incident}' if incident else subject} as {verdict}{about}"
            entry = self._entry("verdict", summary, note, verdict=verdict, incident_id=incident)
            action = double_clicks.of_verdict(connection, entry, alert_ids, until) or log_action(connection, entry)
            verdicts.attach(connection, action, alert_ids, incident)
            verdicts.settle(connection, action)
            if incident:
                verdicts.attach_covered_items(connection, action)
            if verdict != "expected":
                verdicts.end_overruled_mutes(connection, action, shared=bool(incident))
            elif until:
                add_mutes(connection, action, verdicts.repeats(connection, action, found), until)
        return action

    def mute(
        self,
        duration: str | timedelta,
        *,
        reporter: str | None = None,
        segment: str | None = None,
        field: str | None = None,
        kind: str | None = None,
        incident: str | None = None,
        start: datetime | None = None,
        note: str = "",
    ) -> int:
        """Keep whatever matches every given part from paging, for a time such as "7d". It is still recorded.

        The time runs from `start`, which is in UTC unless it has a zone, or else from now.
        """
        reporter = reporter and _as_first_spelled(reporter, queries.reporters(self.store, most=None))
        segment = segment and _as_first_spelled(segment, queries.segments(self.store))
        parts = {"reporter": reporter, "segment": segment, "field": field, "kind": kind, "incident_id": incident}
        scope = {name: as_key(value) for name, value in parts.items() if value is not None}
        if not scope:
            raise OddlotError("A mute needs a scope: a reporter, segment, field, kind or incident.")
        if kind is not None:
            one_of(SEVERITY_OF_KIND, kind, "kind")
        span, start = mute_duration(duration), start and _start(start)
        until = (start or now()) + span
        if until <= now():
            raise OddlotError(f"That mute would have ended already, at {until:%Y-%m-%d %H:%M} UTC. Start it later.")
        described = ", ".join(f"{name.removesuffix('_id')} {value}" for name, value in scope.items())
        times = f"{f'from {start:%Y-%m-%d %H:%M} ' if start else ''}until {until:%Y-%m-%d %H:%M} UTC"
        with self._deciding() as connection:
            about = "" if incident is None else summaries.of_incident(_incident(connection, incident))
            entry = self._entry("mute", f"Muted {described} {times}{about}", note)
            mute = {**scope, "starts_at": start}
            action = double_clicks.of_mute(connection, entry, mute, until) or log_action(connection, entry)
            add_mutes(connection, action, [mute], until)
        return action

    def accept_level(self, incident: str, *, note: str = "") -> int:
        """Ask the monitor to close an open shift and learn its level as normal. A stopped one does so on starting."""
        with self._deciding() as connection:
            found = _incident(connection, incident)
            if found.kind not in ACCEPTABLE_KINDS or found.closed_at:
                state = "closed" if found.closed_at else f"of kind {found.kind}"
                raise OddlotError(
                    f"Only an open shift or change in a column can be accepted, and incident {incident} is {state}."
                )
            waiting = sa.select(actions.c.id).filter_by(kind="accept", incident_id=incident, undone_at=None)
            summary = f"Accepted the new level of incident {incident}{summaries.of_incident(found)}"
            entry = self._entry("accept", summary, note, incident_id=incident)
            return connection.scalar(waiting) or log_action(connection, entry)

    def undo(self, action: int) -> int:
        """Take back any action but a level that has been learned. An earlier verdict then stands again."""
        with self._deciding() as connection:
            query = sa.select(actions).filter_by(id=action).with_for_update()
            found = connection.execute(query).one_or_none() if 0 < action < 2**63 else None
            if found is None:
                raise OddlotError(f"There is no action {action}. `oddlot actions` lists them.")
            if found.undone_at or found.kind == "undo":
                raise OddlotError(f"Action {action} is {'already undone' if found.undone_at else 'itself an undo'}.")
            if found.applied_at:
                raise OddlotError(f"Action {action} cannot be undone: the monitor has already learned that level.")
            connection.execute(actions.update().filter_by(id=action).values(undone_at=now()))
            end_mutes(connection, schema.mutes.c.action_id == action)
            if found.kind == "verdict":
                verdicts.settle(connection, action)
            if mark := MARKS.get(found.kind):
                its_items = sa.select(schema.item_actions.c.item_id).filter_by(action_id=action)
                marked = schema.alerts.update().where(schema.alerts.c.item_id.in_(its_items)), incidents.update()
                for update in marked:
                    connection.execute(update.filter_by(**{mark: action}).values({mark: None}))
            return log_action(connection, self._entry("undo", f"Undid action {action}: {found.summary}", ""))

    @contextmanager
    def _deciding(self) -> Iterator[sa.Connection]:
        """One decision at a time, so that each sees the one before. SQLite has only one writer anyway."""
        with self.store.writing() as connection:
            if connection.dialect.name == "postgresql":
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(DECISION_LOCK)))
            yield connection

    def _entry(self, kind: str, summary: str, note: str, **details: str | None) -> dict[str, str | None]:
        if len(note) > MOST_NOTE_CHARACTERS:
            raise OddlotError(f"A note can have {MOST_NOTE_CHARACTERS:,} characters; this one has {len(note):,}.")
        texts = {"user": self.user, "kind": kind, "summary": summary, "note": note, **details}
        return {name: clean_text(text) if text else None for name, text in texts.items()}


def login_name() -> str | None:
    """Of whoever runs this program. A container's user can have none."""
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return None


def log_action(connection: sa.Connection, entry: Mapping[str, Any]) -> int:
    return int(connection.execute(actions.insert().values(at=now(), **entry).returning(actions.c.id)).scalar_one())


def as_key(text: str) -> str:
    return clean_text(text, MOST_KEY_CHARACTERS)


def _matching(query: Query, **wanted: str | None) -> Query:
    return query.filter_by(**{name: as_key(value) for name, value in wanted.items() if value is not None})


def one_of(choices: Collection[str], name: str, what: str) -> str:
    if name not in choices:
        raise OddlotError(f"Unknown {what} {name!r}. {did_you_mean(name, choices)}")
    return name


def muted_until(verdict: str, mute_for: str | timedelta | None) -> datetime | None:
    """When the verdict's mute ends, if it makes one. An unknown verdict or a wrong length is refused."""
    one_of(verdicts.VERDICTS, verdict, "verdict")
    span = None if mute_for is None else mute_duration(mute_for)
    return now() + span if span and verdict == "expected" else None


def mute_duration(given: str | timedelta) -> timedelta:
    try:
        duration = parse_duration(given)
    except ValueError as error:
        raise OddlotError(str(error)) from None
    if not timedelta(0) < duration <= LONGEST_MUTE:
        raise OddlotError("A mute must last more than no time, and at most ten years.")
    return duration


def _as_first_spelled(name: str, known: list[str]) -> str:
    """The engine stores every spelling of a name as the first, so a mute on another would match nothing."""
    wanted, *others = folded(pl.Series([as_key(name), *known])).to_list()
    return name if name in known or wanted not in others else known[others.index(wanted)]


def _start(given: datetime) -> datetime:
    start = given if given.tzinfo else given.replace(tzinfo=UTC)
    if abs(start - now()) > LONGEST_MUTE:
        raise OddlotError("A mute must start within ten years of now.")
    return start.astimezone(UTC)


def _incident(connection: sa.Connection, incident_id: str) -> sa.Row[Any]:
    found = connection.execute(sa.select(incidents).filter_by(incident_id=as_key(incident_id))).one_or_none()
    if found is None:
        raise OddlotError(f"There is no incident {incident_id!r}. `oddlot incidents` lists them.")
    return found

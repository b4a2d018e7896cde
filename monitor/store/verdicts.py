"""Which alerts a verdict is about, and which verdict stands."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from oddlot._monitor.errors import OddlotError
from oddlot._monitor.store.muting import Condition, end_mutes, judged_by
from oddlot._monitor.store.rows import Query, in_parts, now
from oddlot._monitor.store.schema import actions, alerts, incidents, judged_alerts, mutes

PATTERN = ("reporter", "segment", "field", "cause")
MOST_PATTERNS = 1_000  # Every new alert is held against every mute.


def attach(connection: sa.Connection, action: int, alert_ids: Sequence[str], incident: str | None) -> None:
    chosen: list[Condition] = [alerts.c.alert_id.in_(part) for part in in_parts(alert_ids)]
    for condition in chosen or [alerts.c.incident_id == incident]:
        rows = sa.select(alerts.c.alert_id, sa.literal(action)).where(condition)
        rows = rows.where(alerts.c.alert_id.not_in(judged_by(action)))
        connection.execute(judged_alerts.insert().from_select(["alert_id", "action_id"], rows))
    if alert_ids and (unknown := set(alert_ids) - set(connection.scalars(judged_by(action)))):
        raise OddlotError(f"There is no alert {min(unknown)!r}. `oddlot alerts` lists them.")


def settle(connection: sa.Connection, action: int, incident: str | None) -> None:
    """Give all that the action is about the latest verdict on it that has not been undone, and the latest note.

    What was said of an alert itself comes before what was said of its incident.
    """
    on_alert = sa.select(judged_alerts.c.action_id).where(judged_alerts.c.alert_id == alerts.c.alert_id)
    standing = _standing(actions.c.id.in_(on_alert.correlate(alerts)))
    connection.execute(alerts.update().where(alerts.c.alert_id.in_(judged_by(action))).values(standing))
    if incident:
        standing = _standing(actions.c.incident_id == incident)
        connection.execute(incidents.update().filter_by(incident_id=incident).values(standing))


def _standing(about: Condition) -> dict[str, Any]:
    latest = sa.select(actions).where(about, actions.c.verdict.is_not(None), actions.c.undone_at.is_(None))
    latest = latest.order_by(actions.c.incident_id.is_not(None), actions.c.id.desc()).limit(1)
    parts = actions.c["verdict", "note"]
    return {part.name: latest.with_only_columns(part).where(part.is_not(None)).scalar_subquery() for part in parts}


def judged_by_itself() -> Condition:
    """True of an alert with a verdict that was not given through its incident."""
    standing = (actions.c.id == judged_alerts.c.action_id, actions.c.undone_at.is_(None))
    own = sa.exists().where(judged_alerts.c.alert_id == alerts.c.alert_id, actions.c.incident_id.is_(None), *standing)
    return own.correlate(alerts)


def repeats(connection: sa.Connection, action: int, incident: sa.Row[Any] | None) -> list[Mapping[str, Any]]:
    """The scopes that a verdict of "expected" mutes. An empty part matches only an empty one, so none is too wide."""
    patterns = connection.execute(_patterns(_decided(action, incident is not None)).limit(MOST_PATTERNS + 1)).all()
    if len(patterns) > MOST_PATTERNS:
        raise OddlotError(
            f"That verdict would mute over {MOST_PATTERNS:,} patterns. Judge fewer alerts, or mute their reporter."
        )
    if incident is not None and not connection.scalar(judged_by(action).limit(1)):
        return [{"kind": incident.kind, **{name: getattr(incident, name) or "" for name in PATTERN[:3]}}]
    return [dict(zip(PATTERN, pattern, strict=True)) for pattern in patterns]


def end_overruled_mutes(connection: sa.Connection, action: int, incident: str | None) -> None:
    """What is no longer thought expected must page again."""
    decided = _decided(action, bool(incident))
    earlier = sa.select(judged_alerts.c.action_id).where(
        judged_alerts.c.alert_id.in_(sa.select(alerts.c.alert_id).where(decided))
    )
    same_pattern = sa.tuple_(*(mutes.c[name] for name in PATTERN)).in_(_patterns(decided))
    overruled = mutes.c.action_id.in_(earlier) & same_pattern
    if incident:
        overruled |= mutes.c.action_id.in_(sa.select(actions.c.id).filter_by(incident_id=incident))
    end_mutes(connection, overruled & (mutes.c.expires_at > now()))


def _decided(action: int, on_incident: bool) -> Condition:
    """True of the alerts that took the action's verdict."""
    about = alerts.c.alert_id.in_(judged_by(action))
    return about & ~judged_by_itself() if on_incident else about


def _patterns(which: Condition) -> Query:
    parts = [sa.func.coalesce(alerts.c[name], "") for name in PATTERN]
    return sa.select(*parts).where(which).distinct()

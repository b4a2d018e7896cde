"""Mutes: what they cover, and starting and ending them."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from oddlot._monitor.store.rows import Query, in_parts, now
from oddlot._monitor.store.schema import SCOPE, actions, alerts, incidents, judged_alerts, mutes

Condition = sa.ColumnElement[bool]
IN_OPEN_INCIDENT = alerts.c.incident_id.in_(sa.select(incidents.c.incident_id).where(incidents.c.closed_at.is_(None)))
_ANY_MUTE = sa.exists().where(mutes.c.expires_at > sa.bindparam("at")).select()


def _covers(at: datetime | sa.ColumnElement[datetime], **subject: Any) -> Condition:
    matches = (mutes.c[name].is_(None) | (mutes.c[name] == sa.func.coalesce(own, "")) for name, own in subject.items())
    started = mutes.c.starts_at.is_(None) | (mutes.c.starts_at <= at)
    return sa.and_(started, mutes.c.expires_at > at, *matches)


def any_mute(connection: sa.Connection, at: datetime) -> bool:
    return bool(connection.scalar(_ANY_MUTE, {"at": at}))


def covering_alert(at: datetime) -> Query:
    """The ids of the mutes that match an alert at that time, whether or not it is marked with one."""
    kind = sa.select(incidents.c.kind).where(incidents.c.incident_id == alerts.c.incident_id).correlate(alerts)
    own = {name: alerts.c[name] for name in ("reporter", "segment", "field", "cause", "incident_id", "item_id")}
    return sa.select(mutes.c.id).where(_covers(at, kind=kind.scalar_subquery(), **own)).correlate(alerts)


def mute_alerts(connection: sa.Connection, which: Condition, at: datetime) -> Sequence[str]:
    """Mark each of these alerts with a mute that covers it, if there is one. Return the ids of those marked."""
    covering = covering_alert(at)
    return connection.scalars(
        alerts.update()
        .where(which, alerts.c.mute_id.is_(None), covering.exists())
        .values(mute_id=covering.limit(1).scalar_subquery())
        .returning(alerts.c.alert_id)
    ).all()


def _covering_incident(at: datetime | sa.ColumnElement[datetime]) -> sa.Exists:
    own = {name: incidents.c[name] for name in ("reporter", "segment", "field", "kind", "incident_id")}
    return (
        sa.exists().where(mutes.c.cause.is_(None), mutes.c.item_id.is_(None), _covers(at, **own)).correlate(incidents)
    )


def incident_was_muted() -> Condition:
    """True if a mute covers the incident now, or did when it closed."""
    made = sa.select(actions.c.at).where(actions.c.id == mutes.c.action_id, actions.c.undone_at.is_(None))
    closing = incidents.c.stored_at
    then = _covering_incident(closing).where(made.correlate(mutes).scalar_subquery() <= closing)
    return _covering_incident(now()) | (incidents.c.closed_at.is_not(None) & then)


def incident_is_muted(at: datetime) -> Condition:
    """True if a mute covers the incident now, or if it consists of alerts that were all muted."""
    member = alerts.alias("member")
    members = sa.exists().where(member.c.incident_id == incidents.c.incident_id).correlate(incidents)
    return _covering_incident(at) | (members & ~members.where(member.c.mute_id.is_(None)))


def add_mutes(connection: sa.Connection, action: int, scopes: Sequence[Mapping[str, Any]], until: datetime) -> None:
    """Start the mutes. They reach back to the alerts of open incidents, and to those that the action judged."""
    at = now()
    shared = {**dict.fromkeys(SCOPE), "action_id": action, "starts_at": None, "expires_at": until}
    added = {tuple(row) for row in connection.execute(sa.select(*mutes.c[SCOPE]).filter_by(action_id=action))}
    if new := [shared | dict(scope) for scope in scopes if tuple(map(scope.get, SCOPE)) not in added]:
        connection.execute(mutes.insert(), new)
    mute_alerts(connection, alerts.c.alert_id.in_(judged_by(action)), at)
    mute_alerts(connection, IN_OPEN_INCIDENT, at)


def end_mutes(connection: sa.Connection, which: Condition) -> None:
    """End the mutes as if they had never been: their alerts are unmuted, unless another mute covers them."""
    at = now()
    ended = connection.scalars(mutes.update().where(which).values(expires_at=at).returning(mutes.c.id)).all()
    for part in in_parts(ended):
        freed = alerts.update().where(alerts.c.mute_id.in_(part)).values(mute_id=None).returning(alerts.c.id)
        for some in in_parts(connection.scalars(freed).all()):
            mute_alerts(connection, alerts.c.id.in_(some), at)


def judged_by(action: int) -> Query:
    return sa.select(judged_alerts.c.alert_id).filter_by(action_id=action)

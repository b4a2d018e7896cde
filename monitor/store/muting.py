"""What a mute covers, as SQL conditions."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from monitor.store.schema import alerts, incidents, mutes

Condition = sa.ColumnElement[bool]


def _covers(at: datetime, **subject: Any) -> Condition:
    matches = (mutes.c[name].is_(None) | (mutes.c[name] == sa.func.coalesce(own, "")) for name, own in subject.items())
    return sa.and_(mutes.c.expires_at > at, *matches)


def mute_alerts(connection: sa.Connection, which: Condition, at: datetime) -> None:
    """Mark each of these alerts with a mute that covers it."""
    if connection.scalar(sa.select(mutes.c.id).where(mutes.c.expires_at > at).limit(1)) is None:
        return
    kind = sa.select(incidents.c.kind).where(incidents.c.incident_id == alerts.c.incident_id).correlate(alerts)
    own = {name: alerts.c[name] for name in ("reporter", "segment", "field", "cause", "incident_id")}
    covering = sa.select(mutes.c.id).where(_covers(at, kind=kind.scalar_subquery(), **own)).correlate(alerts)
    connection.execute(
        alerts.update()
        .where(which, alerts.c.mute_id.is_(None), covering.exists())
        .values(mute_id=covering.limit(1).scalar_subquery())
    )


def incident_is_muted(at: datetime) -> Condition:
    """True if a mute covers the incident now, or if it consists of alerts that were all muted."""
    own = {name: incidents.c[name] for name in ("reporter", "segment", "field", "kind", "incident_id")}
    covered = sa.exists().where(mutes.c.cause.is_(None), _covers(at, **own)).correlate(incidents)
    member = alerts.alias("member")
    members = sa.exists().where(member.c.incident_id == incidents.c.incident_id).correlate(incidents)
    return covered | (members & ~members.where(member.c.mute_id.is_(None)))

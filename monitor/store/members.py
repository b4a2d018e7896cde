"""An item's members are alerts, or incidents that have none. A member is pending until it is fixed or dismissed."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from oddlot._monitor.checks.registry import SEVERITY_OF_KIND
from oddlot._monitor.store.filing import Problem
from oddlot._monitor.store.muting import Condition, incident_was_muted
from oddlot._monitor.store.rows import now
from oddlot._monitor.store.schema import actions, alerts, incidents, mutes

ALWAYS_WITH_ALERTS = ("outliers", "rule")


def alert_is_shown(clock: datetime) -> Condition:
    """Some alerts first give the sender time to correct the record unasked."""
    alert = alerts.c
    waited = alert.review_at <= sa.func.coalesce(alert.resolved_at, sa.literal(clock, alert.review_at.type))
    return alert.review_at.is_(None) | waited | alert.verdict.is_not(None)


def alert_is_pending() -> Condition:
    return is_pending(alerts.c, alerts.c.status != "open", is_silenced(alerts.c.mute_id))


def alert_is_settled() -> Condition:
    """Not pending, and not merely because of a mute that will end."""
    return ~is_pending(alerts.c, alerts.c.status != "open", is_silenced(alerts.c.mute_id, for_good=True))


def is_silenced(mute_id: sa.ColumnElement[int], *, for_good: bool = False) -> Condition:
    """What a mute covered comes back when it ends, unless it was the repeat of something expected."""
    lasting = (actions.c.kind == "verdict") | (sa.false() if for_good else mutes.c.expires_at > now())
    silencing = sa.select(mutes.c.id).where(actions.c.id == mutes.c.action_id, lasting)
    return mute_id.is_not(None) & mute_id.in_(silencing)


def incident_is_member() -> Condition:
    kinds = [kind for kind in SEVERITY_OF_KIND if kind not in ALWAYS_WITH_ALERTS]
    has_alerts = sa.exists().where(alerts.c.incident_id == incidents.c.incident_id).correlate(incidents)
    return incidents.c.kind.in_(kinds) & (incidents.c.severity != "info") & ~has_alerts


def incident_is_fixed() -> Condition:
    """Merely ending is not enough, or a fault of the night would be gone by morning."""
    incident = incidents.c
    asked = sa.select(actions.c.at).where(actions.c.id == incident.queried_by).correlate(incidents).scalar_subquery()
    ended_when_asked = incident.queried_by.is_not(None) & (incident.stored_at > asked)
    nobody_to_ask = incident.reporter.is_(None) & (sa.func.coalesce(incident.verdict, "") == "error")
    return incident.closed_at.is_not(None) & (ended_when_asked | nobody_to_ask)


def incident_is_pending() -> Condition:
    accepted = sa.select(actions.c.incident_id).filter_by(kind="accept", undone_at=None)
    pending = is_pending(incidents.c, incident_is_fixed(), incident_was_muted())
    return pending & incidents.c.incident_id.not_in(accepted)


def is_pending(member: Any, is_fixed: Condition, is_muted: Condition) -> Condition:
    doubted = sa.func.coalesce(member.verdict, "").in_(["error", "unsure"]) | (member.verdict.is_(None) & ~is_muted)
    return ~is_fixed & member.dismissed_by.is_(None) & doubted


def incident_of(problem: Problem) -> Condition:
    parts = {"reporter": problem.reporter, "field": problem.field}
    same = (sa.func.coalesce(incidents.c[name], "") == (value or "") for name, value in parts.items())
    return sa.and_(incident_is_member(), incidents.c.kind == problem.cause, *same)

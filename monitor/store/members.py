"""An item's members are alerts, or incidents that have none. A member is pending until it is fixed or dismissed."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from oddlot._monitor.checks.registry import KINDS, SOURCE
from oddlot._monitor.store.filing import Problem
from oddlot._monitor.store.muting import Condition, incident_was_muted
from oddlot._monitor.store.rows import now
from oddlot._monitor.store.schema import (
    actions,
    alerts,
    counts,
    incidents,
    item_actions,
    items,
    judged_incidents,
    mutes,
)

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
    kinds = [kind for kind in KINDS if kind not in ALWAYS_WITH_ALERTS]
    has_alerts = sa.exists().where(alerts.c.incident_id == incidents.c.incident_id).correlate(incidents)
    return incidents.c.kind.in_(kinds) & (incidents.c.severity != "info") & ~has_alerts


def has_one_sender() -> Condition:
    """True of a feed that names no reporters. What is wrong with the whole feed is then its sender's to answer for."""
    named = (sa.exists().where(table.alias().c.reporter > "") for table in (counts, alerts, incidents))
    return ~sa.or_(*named)


def can_be_asked(reporter: sa.ColumnElement[str], cause: sa.ColumnElement[str]) -> Condition:
    """Trouble with the source is the operator's own."""
    return reporter.is_not(None) | (has_one_sender() & cause.is_distinct_from(SOURCE.name))


def incident_is_fixed() -> Condition:
    """Merely ending is not enough, or a fault of the night would be gone by morning."""
    incident = incidents.c
    nobody_to_ask = ~can_be_asked(incident.reporter, incident.kind) & (
        sa.func.coalesce(incident.verdict, "") == "error"
    )
    dealt_with = incident.queried_by.is_not(None) & (_recovered_when_asked() | _explained())
    return incident.closed_at.is_not(None) & (dealt_with | nobody_to_ask)


def _recovered_when_asked() -> Condition:
    """Other kinds close whenever nothing new comes for a while, and so does the silence of a reporter that has left."""
    incident = incidents.c
    asked = sa.exists().where(actions.c.id == incident.queried_by, actions.c.at < incident.stored_at)
    its_own = counts.c.reporter == sa.func.coalesce(incident.reporter, "")
    sends = sa.exists().where(its_own, counts.c.bucket >= incident.opened_at)
    is_lasting = incident.kind.in_([name for name, kind in KINDS.items() if kind.lasting])
    return is_lasting & asked.correlate(incidents) & sends.correlate(incidents)


def _explained() -> Condition:
    """Its item was answered after it was asked about, and a verdict on it shows that the answer has been read."""
    incident, judged = incidents.c, judged_incidents.c
    asked, answered = item_actions.alias().c, item_actions.alias().c
    answer, verdict = actions.alias().c, actions.alias().c
    its_item = (
        asked.action_id == incident.queried_by,
        items.c.item_id == asked.item_id,
        items.c.cause == incident.kind,
        items.c.field.is_not_distinct_from(incident.field),
    )
    was_answered = (
        answered.item_id == asked.item_id,
        answered.action_id > asked.action_id,
        answer.id == answered.action_id,
        answer.kind == "answer",
        answer.undone_at.is_(None),
    )
    was_read = (
        judged.incident_id == incident.incident_id,
        judged.action_id > answer.id,
        verdict.id == judged.action_id,
        verdict.undone_at.is_(None),
    )
    return sa.exists().where(*its_item, *was_answered, *was_read).correlate(incidents)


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

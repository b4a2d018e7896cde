"""The tables as users see them: the engine's columns, then what the store adds."""

from collections.abc import Callable, Mapping
from typing import Any

import sqlalchemy as sa

from oddlot._monitor.outcome import ALERTS, FINDINGS, INCIDENTS, REJECTS
from oddlot._monitor.store import schema
from oddlot._monitor.store.muting import Condition, incident_is_muted
from oddlot._monitor.store.rows import Query, now
from oddlot._monitor.store.selection import Selection
from oddlot._monitor.store.verdicts import VERDICTS

JUDGEMENT = ("verdict", "note")
EVERYTHING = Selection()


def alerts(wanted: Selection = EVERYTHING) -> Query:
    alert = schema.alerts.c
    muted = alert.mute_id.is_not(None)
    statuses = {name: alert.status == name for name in ("open", "corrected", "cancelled")} | _judged(alert, muted)
    query = sa.select(*alert[*ALERTS, "historical", *JUDGEMENT], muted.label("muted"), alert.item_id)
    return _narrowed(query, wanted, "alerts", (alert.time, alert.time), alert.reporter.__eq__, statuses)


def incidents(wanted: Selection = EVERYTHING) -> Query:
    incident, muted = schema.incidents.c, incident_is_muted(now())
    statuses = {"open": incident.closed_at.is_(None), "closed": incident.closed_at.is_not(None)}
    query = sa.select(*incident[*INCIDENTS, "historical", *JUDGEMENT], muted.label("muted"))
    span = incident.opened_at, incident.opened_at
    return _narrowed(query, wanted, "incidents", span, incident.reporter.__eq__, statuses | _judged(incident, muted))


def rejects(wanted: Selection = EVERYTHING) -> Query:
    reject = schema.rejects.c
    query = sa.select(*reject[*REJECTS, "historical"])
    return _narrowed(query, wanted, "rejects", (reject.time, reject.time), reject.reporter.__eq__, {})


def findings(wanted: Selection = EVERYTHING) -> Query:
    finding = schema.findings.c
    query = sa.select(*finding[*FINDINGS, "historical"])
    return _narrowed(query, wanted, "findings", (finding.time, finding.time), finding.reporter.__eq__, {})


def actions(wanted: Selection = EVERYTHING) -> Query:
    log = schema.actions.c
    query = sa.select(
        log.id.label("action_id"), *log["at", "user", "kind", "summary", "note", "applied_at", "undone_at"]
    )
    statuses = {"standing": log.undone_at.is_(None), "undone": log.undone_at.is_not(None)}
    return _narrowed(query, wanted, "actions", (log.at, log.at), _action_is_about, statuses)


def mutes(wanted: Selection = EVERYTHING) -> Query:
    """Unless a status or a time is asked for, those that have yet to end."""
    mute, log, at = schema.mutes.c, schema.actions.c, now()
    start, standing = sa.func.coalesce(mute.starts_at, log.at), mute.expires_at > at
    statuses = {"active": standing & (start <= at), "planned": standing & (start > at), "ended": ~standing}
    query = sa.select(*mute["action_id", *schema.SCOPE, "starts_at", "expires_at"], log.at, log.user, log.note)
    query = query.where(log.id == mute.action_id).order_by(mute.id.desc())
    query = query if wanted.status or wanted.since or wanted.until else query.where(standing)
    return _narrowed(query, wanted, "mutes", (start, mute.expires_at), _mute_is_about, statuses)


def _judged(table: Any, muted: Condition) -> dict[str, Condition]:
    return {name: table.verdict == name for name in VERDICTS} | {"unjudged": table.verdict.is_(None), "muted": muted}


def _incidents_of(reporter: str) -> Query:
    return sa.select(schema.incidents.c.incident_id).filter_by(reporter=reporter)


def _mute_is_about(reporter: str) -> Condition:
    return (schema.mutes.c.reporter == reporter) | schema.mutes.c.incident_id.in_(_incidents_of(reporter))


def _action_is_about(reporter: str) -> Condition:
    log, judged, alert = schema.actions.c, schema.judged_alerts.c, schema.alerts.c
    on_alerts = sa.select(judged.action_id).where(judged.alert_id == alert.alert_id, alert.reporter == reporter)
    on_items = sa.select(schema.item_actions.c.action_id).filter_by(reporter=reporter)
    muting = sa.select(schema.mutes.c.action_id).where(_mute_is_about(reporter))
    return log.incident_id.in_(_incidents_of(reporter)) | log.id.in_(sa.union(on_alerts, on_items, muting))


def _narrowed(
    query: Query,
    wanted: Selection,
    what: str,
    span: tuple[sa.ColumnElement[Any], sa.ColumnElement[Any]],
    is_about: Callable[[str], Condition],
    statuses: Mapping[str, Condition],
) -> Query:
    start, end = span
    if wanted.since:
        query = query.where(end >= wanted.since)
    if wanted.until:
        query = query.where(start < wanted.until)
    if wanted.reporter is not None:
        query = query.where(is_about(wanted.reporter))
    if names := wanted.statuses(statuses, what):
        query = query.where(sa.or_(*(statuses[name] for name in names)))
    return query

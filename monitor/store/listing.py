"""The tables as users see them: the engine's columns, then what the store adds."""

import sqlalchemy as sa

from oddlot._monitor.outcome import ALERTS, FINDINGS, INCIDENTS, REJECTS
from oddlot._monitor.store import schema
from oddlot._monitor.store.muting import incident_is_muted
from oddlot._monitor.store.rows import Query, now

JUDGEMENT = ("verdict", "note")


def alerts() -> Query:
    muted = schema.alerts.c.mute_id.is_not(None).label("muted")
    return sa.select(*schema.alerts.c[*ALERTS, "historical", *JUDGEMENT], muted)


def incidents() -> Query:
    muted = incident_is_muted(now()).label("muted")
    return sa.select(*schema.incidents.c[*INCIDENTS, "historical", *JUDGEMENT], muted)


def rejects() -> Query:
    return sa.select(*schema.rejects.c[*REJECTS, "historical"])


def findings() -> Query:
    return sa.select(*schema.findings.c[*FINDINGS, "historical"])


def actions() -> Query:
    log = schema.actions.c
    return sa.select(
        log.id.label("action_id"), *log["at", "user", "kind", "summary", "note", "applied_at", "undone_at"]
    )


def mutes() -> Query:
    mute, log = schema.mutes.c, schema.actions.c
    columns = sa.select(*mute["action_id", *schema.SCOPE, "starts_at", "expires_at"], log.at, log.user, log.note)
    return columns.where(log.id == mute.action_id, mute.expires_at > now()).order_by(mute.id.desc())

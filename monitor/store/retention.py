"""Deleting what is older than `store.retention`."""

from datetime import datetime

import sqlalchemy as sa

from oddlot._monitor.store import members
from oddlot._monitor.store.muting import IN_OPEN_INCIDENT
from oddlot._monitor.store.schema import MAYBE_SETTLED, alerts, changes, counts, findings, incidents, rejects, slices

ROWS_AT_ONCE = 2_000  # So that no batch waits long for the lock.


def delete_some(connection: sa.Connection, before: datetime) -> int:
    """Delete some of what was stored before that time.

    What needs a person stays, or will again when a mute ends. So do open incidents, and whatever has a verdict.
    """
    spare = {
        alerts: sa.and_(
            sa.text(MAYBE_SETTLED), members.alert_is_settled(), alerts.c.incident_id.is_(None) | ~IN_OPEN_INCIDENT
        ),
        incidents: incidents.c.verdict.is_(None)
        & incidents.c.closed_at.is_not(None)
        & ~sa.exists().where(alerts.c.incident_id == incidents.c.incident_id)
        & ~(members.incident_is_member() & members.incident_is_pending()),
        slices: ~sa.exists().where(alerts.c.slice_id == slices.c.slice_id),
        rejects: sa.true(),
        findings: sa.true(),
        counts: sa.true(),
        changes: sa.true(),
    }
    deleted = 0
    for table, condition in spare.items():
        old = sa.select(*table.primary_key).where(table.c.stored_at < before, condition).limit(ROWS_AT_ONCE)
        deleted += connection.execute(table.delete().where(sa.tuple_(*table.primary_key).in_(old))).rowcount
    return deleted

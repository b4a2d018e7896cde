"""Deleting what is older than `store.retention`."""

from datetime import datetime

import sqlalchemy as sa

from oddlot._monitor.store import members
from oddlot._monitor.store.months import EARLIER_MONTHS, counted_span, month_start
from oddlot._monitor.store.muting import IN_OPEN_INCIDENT, Condition
from oddlot._monitor.store.rows import now
from oddlot._monitor.store.schema import (
    CONFIRMED_ERROR,
    MAYBE_SETTLED,
    RULE_BREACH,
    alerts,
    changes,
    counts,
    findings,
    incidents,
    rejects,
    slices,
)

ROWS_AT_ONCE = 2_000  # So that no batch waits long for the lock.
MONTHS_KEPT = EARLIER_MONTHS + 1  # Before the feed's present one, so that last month's scorecard is whole.


def delete_some(connection: sa.Connection, before: datetime) -> int:
    """Delete some of what was stored before that time.

    What needs a person stays, or will again when a mute ends. So do open incidents, whatever was judged or queried,
    and all that is counted in a month that still has a scorecard.
    """

    def some_old(table: sa.Table, *spare: Condition | sa.TextClause) -> sa.Delete:
        old = sa.select(*table.primary_key).where(table.c.stored_at < before, *spare).limit(ROWS_AT_ONCE)
        return table.delete().where(sa.tuple_(*table.primary_key).in_(old))

    def has_no_scorecard(time: sa.Column[datetime]) -> Condition:
        return sa.true() if first is None else time.is_(None) | (time < month_start(first))

    deleted = _delete_oldest_month(connection, before)
    first, _ = counted_span(connection)
    alert, incident = alerts.c, incidents.c
    spare_alerts = (
        sa.text(MAYBE_SETTLED),
        members.alert_is_settled(),
        alert.queried_by.is_(None),
        alert.incident_id.is_(None) | ~IN_OPEN_INCIDENT,
        has_no_scorecard(alert.time) | sa.text(f"({CONFIRMED_ERROR} OR {RULE_BREACH}) IS NOT TRUE"),
    )
    thinned = connection.scalars(some_old(alerts, *spare_alerts).returning(alert.incident_id)).all()
    is_spare = (
        incident.verdict.is_(None),
        incident.queried_by.is_(None),
        incident.closed_at.is_not(None),
        ~sa.exists().where(alert.incident_id == incident.incident_id),
    )
    deletions = (
        # An incident goes with its last alert, or it would come onto the worklist as one that never had any.
        incidents.delete().where(incident.incident_id.in_({*thinned} - {None}), *is_spare),
        some_old(
            incidents,
            *is_spare,
            ~(members.incident_is_member() & members.incident_is_pending()),
            has_no_scorecard(incident.closed_at) | (incident.kind != "silence"),
        ),
        some_old(slices, ~sa.exists().where(alert.slice_id == slices.c.slice_id)),
        some_old(rejects),
        some_old(findings),
        some_old(changes, has_no_scorecard(changes.c.time)),
    )
    return deleted + len(thinned) + sum(connection.execute(deletion).rowcount for deletion in deletions)


def _delete_oldest_month(connection: sa.Connection, before: datetime) -> int:
    """All of its counts at once, which ends its scorecard. Only then may the rest of it go."""
    first, last = counted_span(connection)
    # One wrong date far ahead must not make every month look old.
    if first is None or last is None or first >= month_start(min(last, now()), -MONTHS_KEPT):
        return 0
    its = counts.c.bucket < month_start(first, 1)
    if connection.scalar(sa.exists().where(its, counts.c.stored_at >= before).select()):
        return 0
    return connection.execute(counts.delete().where(its)).rowcount

"""Counts each item's members afresh for each look at the worklist, so that no stored total can be out of step."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import polars as pl
import sqlalchemy as sa

from oddlot._monitor.store import members
from oddlot._monitor.store.filing import CRITICAL, Problem
from oddlot._monitor.store.muting import incident_was_muted
from oddlot._monitor.store.rows import to_frame
from oddlot._monitor.store.schema import ITEM_STATES, alerts, incidents, items

IDS = 1 << 40  # More than a table will ever have, so that one number can hold a gravity and an id.
INCIDENT_GRAVITY = 1


def tally(
    connection: sa.Connection, clock: datetime, reporter: str | None = None, item_ids: Sequence[str] | None = None
) -> pl.DataFrame:
    """A row for each group of an item's members that are in the same state."""
    both = _tally_alerts(connection, clock, reporter, item_ids), _tally_incidents(connection, reporter)
    groups = pl.concat(both, how="diagonal_relaxed")
    groups = groups if item_ids is None else groups.filter(pl.col("item_id").is_in(item_ids))
    gravity = (pl.col("gravest") + IDS - 1) // IDS
    return groups.with_columns(gravity=gravity, example=gravity * IDS - pl.col("gravest"))


def _gravest(gravity: Any, row_id: sa.Column[int]) -> sa.Label[int]:
    """The highest gravity, and the first member that has it."""
    return sa.func.max(gravity * sa.literal_column(str(IDS), sa.BigInteger) - row_id, type_=sa.BigInteger).label(
        "gravest"
    )


def _tally_alerts(
    connection: sa.Connection, clock: datetime, reporter: str | None, item_ids: Sequence[str] | None
) -> pl.DataFrame:
    alert = alerts.c
    # All of these are in `alerts_by_item`, the states in this order, so no row is read and nothing is sorted.
    states = alert[ITEM_STATES]
    counted = sa.select(
        *states,
        sa.func.count().label("records"),
        sa.func.min(alert.time).label("first_at"),
        sa.func.max(alert.time).label("last_at"),
        sa.func.max(alert.resolved_at).label("fixed_at"),
        _gravest(alert.gravity, alert.id),
    ).where(members.alert_is_shown(clock))
    if reporter is not None:
        counted = counted.where(alert.item_id.in_(sa.select(items.c.item_id).filter_by(reporter=reporter)))
    if item_ids is not None:
        counted = counted.where(alert.item_id.in_(item_ids))
    group = counted.group_by(*states).subquery()
    is_fixed, is_muted = group.c.status != "open", members.is_silenced(group.c.mute_id)
    query = sa.select(
        items,
        *group.c["verdict", "queried_by", "records", "first_at", "last_at", "fixed_at", "gravest"],
        is_fixed.label("is_fixed"),
        is_muted.label("muted"),
        members.is_pending(group.c, is_fixed, is_muted).label("is_pending"),
        members.can_be_asked(items.c.reporter, items.c.cause).label("can_be_asked"),
    ).join_from(group, items, items.c.item_id == group.c.item_id)
    return to_frame(query, connection.execute(query).all()).with_columns(incidents=0, is_closed=False)


def _tally_incidents(connection: sa.Connection, reporter: str | None) -> pl.DataFrame:
    incident = incidents.c
    each = sa.select(
        *incident["id", "records", "closed_at", "reporter", "field", "verdict", "queried_by"],
        incident.kind.label("cause"),
        sa.func.coalesce(incident.began_at, incident.opened_at).label("first_at"),
        sa.func.coalesce(incident.updated_at, incident.opened_at).label("last_at"),
        sa.case((incident.severity == "critical", CRITICAL), else_=INCIDENT_GRAVITY).label("gravity"),
        incident.closed_at.is_not(None).label("is_closed"),
        members.incident_is_fixed().label("is_fixed"),
        incident_was_muted().label("muted"),
        members.incident_is_pending().label("is_pending"),
    ).where(members.incident_is_member(), sa.true() if reporter is None else incident.reporter == reporter)
    one = each.subquery().c
    states = one["reporter", "field", "cause", "verdict", "queried_by", "is_closed", "is_fixed", "muted", "is_pending"]
    query = sa.select(
        *states,
        members.can_be_asked(one.reporter, one.cause).label("can_be_asked"),
        sa.func.count().label("incidents"),
        sa.cast(sa.func.sum(one.records), sa.BigInteger).label("records"),
        sa.func.min(one.first_at).label("first_at"),
        sa.func.max(one.last_at).label("last_at"),
        sa.func.max(one.closed_at).label("fixed_at"),
        # The newest says what is going on.
        sa.func.max(one.id).label("newest"),
        sa.func.max(one.gravity, type_=sa.BigInteger).label("gravity"),
    ).group_by(*states)
    groups = to_frame(query, connection.execute(query).all())
    ids = [Problem(*row).item_id for row in groups.select("reporter", "field", "cause").iter_rows()]
    gravest = pl.col("gravity") * IDS - pl.col("newest")
    return groups.with_columns(item_id=pl.Series(ids, dtype=pl.String), gravest=gravest).drop("newest", "gravity")

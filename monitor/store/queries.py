"""Finding alerts and incidents. Every query is bounded, so that a large store answers as fast as a small one."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl
import sqlalchemy as sa

from oddlot._monitor.store.database import Store
from oddlot._monitor.store.muting import Condition, incident_is_muted, judged_by
from oddlot._monitor.store.rows import now, unpack_slice
from oddlot._monitor.store.schema import (
    TO_REVIEW,
    actions,
    alerts,
    counts,
    findings,
    incidents,
    item_actions,
    mutes,
    slices,
)
from oddlot._monitor.store.verdicts import judged_by_itself

MOST_LISTED = 5_000
MOST_CHOICES = 2_000
MOST_SORTED = 60_000
ALERT_STATES = {
    "To review": sa.and_(sa.text(TO_REVIEW)),
    "With a verdict": alerts.c.verdict.is_not(None),
    "Muted": alerts.c.mute_id.is_not(None),
    "Corrected or cancelled": alerts.c.status.in_(["corrected", "cancelled"]),
}
INCIDENT_STATES = ("To review", "Open", "Closed", "With a verdict", "Muted")
SEVERITIES = ("critical", "warning", "info")


@dataclass(frozen=True)
class Filter:
    """None lets anything through."""

    since: datetime | None = None
    until: datetime | None = None
    reporter: str | None = None
    segment: str | None = None
    kind: str | None = None
    state: str | None = None
    incident_id: str | None = None
    record_id: str | None = None
    item_id: str | None = None


def find_alerts(store: Store, wanted: Filter, most: int = MOST_LISTED) -> list[str]:
    """The ids of the newest that match."""
    conditions = _equal(alerts, wanted, "reporter", "segment", "incident_id", "record_id", "item_id")
    conditions += _between(alerts.c.time, wanted)
    if wanted.kind:
        conditions.append(_of_kind(store, wanted.kind))
    if wanted.state:
        conditions.append(ALERT_STATES[wanted.state])
    return _newest(store, alerts.c.alert_id, alerts.c.time, conditions, most)


def _of_kind(store: Store, kind: str) -> Condition:
    """A rare kind's alerts are best gathered by incident and sorted; a common kind's, by walking back through time."""
    its_incidents = sa.select(incidents.c.incident_id).where(incidents.c.kind == kind)
    gathered = alerts.c.incident_id.in_(its_incidents)
    with store.reading() as connection:
        common = connection.scalar(sa.select(alerts.c.id).where(gathered).offset(MOST_SORTED).limit(1))
    # SQLite keeps no statistics here, but it cannot use the index on a column that is inside an expression.
    return (alerts.c.incident_id + "").in_(its_incidents) if common else gathered


def find_incidents(store: Store, wanted: Filter, most: int = MOST_LISTED) -> list[str]:
    conditions = _equal(incidents, wanted, "reporter", "kind") + _between(incidents.c.opened_at, wanted)
    if wanted.segment:
        touching = sa.select(alerts.c.incident_id).where(alerts.c.segment == wanted.segment)
        conditions.append((incidents.c.segment == wanted.segment) | incidents.c.incident_id.in_(touching))
    if wanted.state:
        conditions.append(_incident_state(wanted.state))
    return _newest(store, incidents.c.incident_id, incidents.c.opened_at, conditions, most)


def _incident_state(state: str) -> Condition:
    muted, judged, closed = (
        incident_is_muted(now()),
        incidents.c.verdict.is_not(None),
        incidents.c.closed_at.is_not(None),
    )
    # What was dealt with on the worklist needs no second look as an incident.
    its_alerts = sa.exists().where(alerts.c.incident_id == incidents.c.incident_id).correlate(incidents)
    is_left = incidents.c.dismissed_by.is_(None) & (~its_alerts | its_alerts.where(ALERT_STATES["To review"]))
    return dict(zip(INCIDENT_STATES, (~judged & ~muted & is_left, ~closed, closed, judged, muted), strict=True))[state]


def _equal(table: sa.Table, wanted: Filter, *names: str) -> list[Condition]:
    return [table.c[name] == value for name in names if (value := getattr(wanted, name)) is not None]


def _between(time: sa.ColumnElement[Any], wanted: Filter) -> list[Condition]:
    return ([time >= wanted.since] if wanted.since else []) + ([time < wanted.until] if wanted.until else [])


def _newest(
    store: Store, name: sa.Column[str], time: sa.Column[Any], conditions: list[Condition], most: int
) -> list[str]:
    query = sa.select(name).where(*conditions).order_by(time.desc(), name.table.c.id.desc()).limit(most)
    with store.reading() as connection:
        return list(connection.scalars(query))


def read_alerts(store: Store, ids: Sequence[str]) -> pl.DataFrame:
    """In the order of `ids`, without any that have expired since."""
    joined = alerts.outerjoin(incidents, alerts.c.incident_id == incidents.c.incident_id)
    query = sa.select(alerts, incidents.c.kind).select_from(joined).where(alerts.c.alert_id.in_(ids))
    return _in_order(store.frame(query), "alert_id", ids)


def read_incidents(store: Store, ids: Sequence[str]) -> pl.DataFrame:
    query = sa.select(incidents, incident_is_muted(now()).label("muted")).where(incidents.c.incident_id.in_(ids))
    return _in_order(store.frame(query), "incident_id", ids)


def _in_order(rows: pl.DataFrame, name: str, ids: Sequence[str]) -> pl.DataFrame:
    return pl.Series(name, ids, pl.String).to_frame().join(rows, on=name, maintain_order="left")


def count_own_verdicts(store: Store, incident_id: str) -> int:
    """How many of the incident's alerts would keep their verdict if it were judged."""
    own = alerts.c.incident_id == incident_id, alerts.c.verdict.is_not(None), judged_by_itself()
    with store.reading() as connection:
        return connection.execute(sa.select(sa.func.count(alerts.c.id)).where(*own)).scalar_one()


def read_action(store: Store, action: int) -> dict[str, Any] | None:
    return next(iter(store.frame(sa.select(actions).filter_by(id=action)).to_dicts()), None)


def subjects_of(store: Store, action: int, most: int) -> list[dict[str, Any]]:
    """The incident, else some items or alerts, else the mute that an action is about. Each names its reporter."""
    on_incident = sa.select(actions.c.incident_id).filter_by(id=action)
    for query in (
        sa.select(*incidents.c["incident_id", "reporter"]).where(incidents.c.incident_id.in_(on_incident)),
        sa.select(*item_actions.c["item_id", "reporter"]).filter_by(action_id=action),
        sa.select(*alerts.c["alert_id", "record_id", "reporter"]).where(alerts.c.alert_id.in_(judged_by(action))),
        sa.select(*mutes.c["incident_id", "reporter"]).filter_by(action_id=action),
    ):
        if found := store.frame(query.limit(most)).to_dicts():
            return found
    return []


def needing_attention(store: Store, most: int) -> tuple[dict[str, int], list[str]]:
    """How many open incidents are still to review, by severity, and the ids of the most pressing."""
    waiting = _incident_state("Open") & _incident_state("To review")
    rank = sa.case({name: rank for rank, name in enumerate(SEVERITIES)}, value=incidents.c.severity)
    tally = sa.select(incidents.c.severity, sa.func.count()).where(waiting).group_by(incidents.c.severity)
    pressing = sa.select(incidents.c.incident_id).where(waiting).order_by(rank, incidents.c.opened_at.desc())
    with store.reading() as connection:
        by_severity = dict.fromkeys(SEVERITIES, 0) | {row[0]: row[1] for row in connection.execute(tally)}
        return by_severity, list(connection.scalars(pressing.limit(most)))


def neighbours(store: Store, slice_id: str | None) -> pl.DataFrame | None:
    """The times and values that an alert's segment had lately held."""
    with store.reading() as connection:
        row = connection.execute(
            sa.select(slices.c.times, slices.c["values"]).where(slices.c.slice_id == slice_id)
        ).first()
    return unpack_slice(*row) if row else None


def findings_of(store: Store, record_id: str, reporter: str | None) -> pl.DataFrame:
    """Two reporters can use the same id."""
    return store.frame(sa.select(findings).filter_by(record_id=record_id, reporter=reporter).limit(MOST_CHOICES))


def reporters(store: Store, most: int | None = MOST_CHOICES) -> list[str]:
    return _distinct(store, counts.c.reporter, most)


def segments(store: Store) -> list[str]:
    return _distinct(store, alerts.c.segment, MOST_CHOICES)


def _distinct(store: Store, column: sa.Column[str], most: int | None) -> list[str]:
    """Hops from each value to the next along the column's index, where DISTINCT would read all of it."""
    hops = sa.select(sa.func.min(column).label("name")).where(column > "").cte(recursive=True)
    following = sa.select(sa.func.min(column)).where(column > hops.c.name).scalar_subquery()
    hops = hops.union_all(sa.select(following).where(hops.c.name.is_not(None)))
    with store.reading() as connection:
        return [name for name in connection.scalars(sa.select(hops.c.name).limit(most)) if name]

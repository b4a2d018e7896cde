"""Writing what a batch caused, inside the caller's transaction."""

from collections.abc import Iterable
from datetime import datetime
from functools import cache
from typing import Any

import polars as pl
import sqlalchemy as sa

from oddlot._monitor import outcome as tables
from oddlot._monitor.outcome import Outcome
from oddlot._monitor.store import filing
from oddlot._monitor.store.bulk import BulkStatement
from oddlot._monitor.store.muting import any_mute, mute_alerts
from oddlot._monitor.store.rows import in_parts, now, pack_slices, upsert
from oddlot._monitor.store.schema import alerts, changes, counts, findings, incidents, rejects, slices

ADDED_COUNTS = ("received", *tables.STATUSES, "alerts", "late", "corrections", "cancellations")


def write_outcome(connection: sa.Connection, outcome: Outcome, stream: str, historical: bool) -> frozenset[str]:
    """Return the ids of the alerts that were muted."""
    at, statements = now(), _statements(connection.dialect.name)
    shared = {"stream": stream, "historical": historical, "stored_at": at, "first_stored_at": at, "wall_clock": False}
    frames = {name: getattr(outcome, name) for name in statements}
    if outcome.slices.height:
        frames["slices"] = pack_slices(outcome.slices)
    filing.move_to_whole_feed(connection, outcome.incidents)
    frames["alerts"] = filing.with_items(connection, outcome.alerts, outcome.incidents)
    for name, statement in statements.items():
        statement.run(connection, frames[name], **shared)
    muted = _mute_and_judge(connection, frames["alerts"], at) if outcome.alerts.height else []
    filing.gather_common_breaches(connection, outcome.alerts, outcome.incidents)
    return frozenset(muted)


def forget_merged(connection: sa.Connection, outcome: Outcome) -> None:
    """Delete the incidents that were merged into others, unless someone has judged or queried them."""
    if outcome.incidents.height:
        for part in in_parts(outcome.incidents.filter(tables.WAS_MERGED)["incident_id"].to_list()):
            untouched = incidents.delete().filter_by(verdict=None, queried_by=None)
            connection.execute(untouched.where(incidents.c.incident_id.in_(part)))


def _mute_and_judge(connection: sa.Connection, new: pl.DataFrame, at: datetime) -> list[str]:
    parts = in_parts(new["alert_id"].to_list() if any_mute(connection, at) else [])
    muted = [name for part in parts for name in mute_alerts(connection, alerts.c.alert_id.in_(part), at)]
    filing.share_verdicts(connection, new, muted)
    return muted


@cache
def _statements(dialect: str) -> dict[str, BulkStatement]:
    """By the outcome's table, in the order in which they must run."""
    origin = ("stream", "historical", "stored_at")
    correct = alerts.update().where(alerts.c.alert_id == sa.bindparam("alert_id"))
    correct = correct.values({name: sa.bindparam(name) for name in tables.CORRECTIONS if name != "alert_id"})
    statements: dict[str, tuple[Any, Iterable[str]]] = {
        "incidents": (_incident_upsert(dialect), [*tables.INCIDENTS, *origin, "first_stored_at", "wall_clock"]),
        "alerts": (upsert(dialect, alerts).on_conflict_do_nothing(), [*tables.ALERTS, *origin, "item_id", "gravity"]),
        "rejects": (rejects.insert(), [*tables.REJECTS, *origin]),
        "findings": (upsert(dialect, findings).on_conflict_do_nothing(), [*tables.FINDINGS, *origin]),
        "counts": (_count_upsert(dialect), counts.c.keys()),
        "slices": (_slice_upsert(dialect), slices.c.keys()),
        "changes": (changes.insert(), [*tables.CHANGES, *origin]),
        "corrections": (correct, ()),
    }
    return {name: BulkStatement(statement, dialect, columns) for name, (statement, columns) in statements.items()}


def _incident_upsert(dialect: str) -> sa.Insert:
    insert = upsert(dialect, incidents)
    new = insert.excluded
    # A historical incident becomes live when the live feed adds to it, but not when it merely closes.
    historical = incidents.c.historical & (new.historical | new.closed_at.is_not(None))
    changes = {name: new[name] for name in (*tables.INCIDENTS, "stored_at") if name != "incident_id"}
    return insert.on_conflict_do_update(index_elements=["incident_id"], set_={**changes, "historical": historical})


def _slice_upsert(dialect: str) -> sa.Insert:
    """The first window given stays, however batches were cut. It is kept for as long as its latest alert."""
    insert = upsert(dialect, slices)
    return insert.on_conflict_do_update(index_elements=["slice_id"], set_={"stored_at": insert.excluded.stored_at})


def _count_upsert(dialect: str) -> sa.Insert:
    insert = upsert(dialect, counts)
    old, new = counts.c, insert.excluded
    last_seen = sa.case((old.last_seen.is_(None) | (new.last_seen > old.last_seen), new.last_seen), else_=old.last_seen)
    sums = {name: old[name] + new[name] for name in ADDED_COUNTS}
    return insert.on_conflict_do_update(
        index_elements=["bucket", "reporter", "stream"],
        set_={**sums, "last_seen": last_seen, "stored_at": new.stored_at},
    )

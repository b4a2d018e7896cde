"""Writing what a batch caused, inside the caller's transaction."""

from functools import cache
from typing import Any

import polars as pl
import sqlalchemy as sa

from monitor import outcome as tables
from monitor.outcome import Outcome
from monitor.store.muting import mute_alerts
from monitor.store.rows import now, pack_slice, to_rows, upsert
from monitor.store.schema import alerts, counts, findings, incidents, rejects, slices

ADDED_COUNTS = ("received", *tables.STATUSES, "alerts", "late")


def write_outcome(connection: sa.Connection, outcome: Outcome, stream: str, historical: bool) -> None:
    at = now()
    origin = {"stream": stream, "historical": historical, "stored_at": at}
    statements = _statements(connection.dialect.name)

    def write(name: str, frame: pl.DataFrame, **shared: Any) -> None:
        if frame.height:
            connection.execute(statements[name], to_rows(frame, **shared))

    write("incidents", outcome.incidents, wall_clock=False, first_stored_at=at, **origin)
    if outcome.alerts.height:
        newest = connection.scalar(sa.select(sa.func.max(alerts.c.id))) or 0
        write("alerts", outcome.alerts, **origin)
        mute_alerts(connection, (alerts.c.id > newest) & (alerts.c.stream == stream), at)
    write("rejects", outcome.rejects, **origin)
    write("findings", outcome.findings, **origin)
    write("counts", outcome.counts, stream=stream, stored_at=at)
    if outcome.slices.height:
        parts = zip(outcome.slices["slice_id"], outcome.slices["times"], outcome.slices["values"], strict=True)
        packed = [{"slice_id": name, "stored_at": at, **pack_slice(times, values)} for name, times, values in parts]
        connection.execute(statements["slices"], packed)
    if outcome.corrections.height:
        write("corrections", outcome.corrections.rename(lambda name: f"its_{name}"), its_stream=stream)


@cache
def _statements(dialect: str) -> dict[str, sa.Executable]:
    """Built once, because building a statement costs more than running it."""
    slice_insert = upsert(dialect, slices)
    return {
        "incidents": _incident_upsert(dialect),
        "alerts": upsert(dialect, alerts).on_conflict_do_nothing(),
        "rejects": rejects.insert(),
        "findings": upsert(dialect, findings).on_conflict_do_nothing(),
        "counts": _count_upsert(dialect),
        "slices": slice_insert.on_conflict_do_update(
            index_elements=["slice_id"],
            set_={name: slice_insert.excluded[name] for name in ("times", "values", "stored_at")},
        ),
        "corrections": alerts.update()
        .where(
            alerts.c.record_id == sa.bindparam("its_record_id"),
            alerts.c.stream == sa.bindparam("its_stream"),
            alerts.c.serial < sa.bindparam("its_serial"),
        )
        .values(status=sa.bindparam("its_status")),
    }


def _incident_upsert(dialect: str) -> sa.Executable:
    insert = upsert(dialect, incidents)
    new = insert.excluded
    # A historical incident becomes live when the live feed adds to it, but not when it merely closes.
    historical = incidents.c.historical & (new.historical | new.closed_at.is_not(None))
    changes = {name: new[name] for name in (*tables.INCIDENTS, "stored_at") if name != "incident_id"}
    return insert.on_conflict_do_update(index_elements=["incident_id"], set_={**changes, "historical": historical})


def _count_upsert(dialect: str) -> sa.Executable:
    insert = upsert(dialect, counts)
    old, new = counts.c, insert.excluded
    last_seen = sa.case((old.last_seen.is_(None) | (new.last_seen > old.last_seen), new.last_seen), else_=old.last_seen)
    sums = {name: old[name] + new[name] for name in ADDED_COUNTS}
    return insert.on_conflict_do_update(
        index_elements=["bucket", "reporter", "stream"],
        set_={**sums, "last_seen": last_seen, "stored_at": new.stored_at},
    )

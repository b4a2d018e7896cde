"""Small hand-made outcomes, so that the store's tests do not depend on what the engine finds."""

from datetime import UTC, datetime, timedelta

import polars as pl
import sqlalchemy as sa

from oddlot._monitor import outcome as tables
from oddlot._monitor.checks.registry import SEVERITY_OF_KIND
from oddlot._monitor.store import schema

NOON = datetime(2024, 1, 22, 12, tzinfo=UTC)
SCHEMAS = {
    name: getattr(tables, name.upper())
    for name in ("alerts", "incidents", "rejects", "findings", "changes", "corrections", "slices", "counts")
}


def alert(number, **changes):
    return {
        "alert_id": f"a{number}",
        "record_id": f"r{number}",
        "time": NOON + timedelta(seconds=number),
        "reporter": "Alder",
        "segment": "USD/ILS",
        "field": "AMOUNT",
        "value": 12.5,
        "detector": "density",
        "cause": "unit error",
        "incident_id": "i1",
        "explanation": "AMOUNT is 1,000 times too small",
        "status": "open",
        "serial": number,
    } | changes


def incident(number=1, kind="outliers", **changes):
    return {
        "incident_id": f"i{number}",
        "kind": kind,
        "reporter": "Alder",
        "opened_at": NOON,
        "updated_at": NOON,
        "records": 1,
        "cause": "Unusual records",
        "severity": SEVERITY_OF_KIND[kind],
    } | changes


def count(received, **changes):
    zeros = dict.fromkeys(
        ("warming", "duplicate", "rejected", "unscored", "alerts", "late", "corrections", "cancellations"), 0
    )
    row = {"bucket": NOON, "reporter": "Alder", "received": received, "scored": received, "last_seen": NOON}
    return row | zeros | changes


def outcome(scored=10, **rows):
    frames = {name: pl.DataFrame(rows.get(name, []), schema) for name, schema in SCHEMAS.items()}
    tally = dict.fromkeys(tables.STATUSES, 0) | {"scored": scored, "rejected": frames["rejects"].height}
    return tables.Outcome(scores=pl.DataFrame(), tally=tally, **frames)


def commit(writer, **rows):
    """Store an outcome as the next ten offsets of partition 0."""
    start = writer.offsets.get(0, 0)
    return writer.commit(outcome(**rows), {0: start + 10}, b"from %d" % start)


def stored(store, table):
    table = schema.metadata.tables[table]
    return store.frame(sa.select(table).order_by(*table.primary_key))

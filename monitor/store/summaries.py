"""Whose records a decision is about, in words to end its line in the action log."""

from collections.abc import Sequence
from typing import Any

import polars as pl
import sqlalchemy as sa

from oddlot._monitor.store.rows import in_parts
from oddlot._monitor.store.schema import alerts

MOST_NAMED = 3


def of_alerts(connection: sa.Connection, alert_ids: Sequence[str]) -> str:
    found = [
        row
        for part in in_parts(alert_ids)
        for row in connection.execute(sa.select(*alerts.c["record_id", "reporter"]).where(alerts.c.alert_id.in_(part)))
    ]
    records, reporters = _some([row.record_id for row in found]), _some([row.reporter for row in found])
    return _aside(records and f"record{'s' if len(alert_ids) > 1 else ''} {records}", reporters)


def of_incident(incident: sa.Row[Any]) -> str:
    return _aside(incident.kind, incident.reporter)


def of_items(items: pl.DataFrame) -> str:
    return _aside(_some(items["field"].fill_null(items["cause"]).to_list()), _some(items["reporter"].to_list()))


def _aside(what: str, reporter: str | None) -> str:
    known = " from ".join(filter(None, (what, reporter)))
    return known and f" ({known})"


def _some(names: list[str | None]) -> str:
    known = sorted(set(filter(None, names)))
    more = f" and {len(known) - MOST_NAMED:,} more" if len(known) > MOST_NAMED else ""
    return ", ".join(known[:MOST_NAMED]) + more

"""Alerts and incidents that wait to be sent to a topic."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
import sqlalchemy as sa

from oddlot._monitor.outcome import ALERTS, INCIDENTS
from oddlot._monitor.store.muting import incident_is_muted
from oddlot._monitor.store.rows import Query, in_parts, now
from oddlot._monitor.store.schema import alerts, incidents, outbox

KEPT_IN_THE_STORE = ("record", "slice_id")


class Message(NamedTuple):
    id: int
    key: str  # The alert's or incident's id, the same whenever it is sent again.
    payload: str  # JSON, whose `type` is "alert" or "incident".


def enqueue(connection: sa.Connection, stream: str, incident_ids: Sequence[str], alert_ids: Sequence[str] = ()) -> None:
    rows = [
        {"stream": stream, "key": row[f"{row['type']}_id"], "payload": msgspec.json.encode(dict(row)).decode()}
        for query in _queries(incident_ids, alert_ids)
        for row in connection.execute(query).mappings()
    ]
    if rows:
        connection.execute(outbox.insert(), rows)


def _queries(incident_ids: Sequence[str], alert_ids: Sequence[str]) -> Iterator[Query]:
    for part in in_parts(incident_ids):
        columns = [incidents.c[name] for name in INCIDENTS]
        yield (
            sa.select(sa.literal("incident").label("type"), *columns, incident_is_muted(now()).label("muted"))
            .where(incidents.c.incident_id.in_(part), ~incidents.c.historical)
            .order_by(incidents.c.id)
        )
    for part in in_parts(alert_ids):
        columns = [alerts.c[name] for name in ALERTS if name not in KEPT_IN_THE_STORE]
        yield (
            sa.select(sa.literal("alert").label("type"), *columns, alerts.c.mute_id.is_not(None).label("muted"))
            .where(alerts.c.alert_id.in_(part), ~alerts.c.historical)
            .order_by(alerts.c.id)
        )

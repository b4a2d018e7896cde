"""What the metrics need to know from the store about one stream."""

from datetime import datetime, timedelta
from typing import NamedTuple

import polars as pl
import sqlalchemy as sa

from oddlot._monitor.store.database import Store
from oddlot._monitor.store.muting import incident_is_muted
from oddlot._monitor.store.rows import now
from oddlot._monitor.store.schema import incidents, outbox, snapshots, streams


class Status(NamedTuple):
    incidents: pl.DataFrame  # kind, reporter, severity, open, muted and count, of those that are open or new.
    snapshot_at: datetime | None
    last_record_at: datetime | None
    unsent: int


def read_status(store: Store, stream: str, new_for: timedelta) -> Status:
    at, own = now(), incidents.c
    is_open = own.closed_at.is_(None)
    # A union, so that each half uses its index.
    current = sa.union(sa.select(own.id).where(is_open), sa.select(own.id).where(own.first_stored_at > at - new_for))
    each = (
        sa.select(own.kind, own.reporter, own.severity, is_open.label("open"), incident_is_muted(at).label("muted"))
        .where(own.id.in_(current), own.stream == stream, ~own.historical)
        .subquery()
    )
    figures = (
        sa.select(sa.func.max(snapshots.c.stored_at)).filter_by(stream=stream),
        sa.select(streams.c.last_record_at).filter_by(stream=stream),
        sa.select(sa.func.count(outbox.c.id)).filter_by(stream=stream),
    )
    counted = store.frame(sa.select(each, sa.func.count().label("count")).group_by(*each.c))
    with store.reading() as connection:
        return Status(counted, *connection.execute(sa.select(*(query.scalar_subquery() for query in figures))).one())

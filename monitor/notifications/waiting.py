"""Notifications in the store's outbox, where each address has a queue of its own.

A row names an incident or a day's digest. Its words are chosen when it is sent, so a mute made meanwhile counts.
"""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

import sqlalchemy as sa

from oddlot._monitor.store import Store
from oddlot._monitor.store.muting import Condition, incident_is_muted, incident_was_muted
from oddlot._monitor.store.rows import in_parts, now, upsert
from oddlot._monitor.store.schema import incidents, notified, outbox

INCIDENT, DIGEST = "incident", "digest"
QUEUE = "notifications "
# Switching notifications on must not send the store's whole past.
NEWS_FOR = timedelta(days=1)
# After this long, what a monitor took to send and never reported on is free for another.
CLAIMED_FOR = timedelta(minutes=2)


def is_silenced() -> Condition:
    return incident_is_muted(now()) | incident_was_muted()


def add_critical_incidents(store: Store, addresses: int) -> None:
    """Those that nobody has been told of. One whose mute ends while it is open is told of then."""
    incident = incidents.c
    # A union, so that each half uses its index.
    current = sa.union(
        sa.select(incident.id).where(incident.closed_at.is_(None)),
        sa.select(incident.id).where(incident.stored_at > now() - NEWS_FOR),
    )
    untold = sa.select(incident.incident_id).where(incident.id.in_(current), incident.severity == "critical")
    untold = untold.where(~incident.historical, ~sa.exists().where(notified.c.key == incident.incident_id))
    _add(store, INCIDENT, store.frame(untold.where(~is_silenced()))["incident_id"].sort().to_list(), addresses)


def add_digest(store: Store, day: date, addresses: int) -> None:
    _add(store, DIGEST, [f"{DIGEST} {day}"], addresses)


def _add(store: Store, kind: str, keys: Sequence[str], addresses: int) -> None:
    """Each key is queued once, however many monitors try."""
    for part in in_parts(keys):
        with store.writing() as connection:
            first = upsert(connection.dialect.name, notified).values([{"key": key, "at": now()} for key in part])
            new = connection.scalars(first.on_conflict_do_nothing().returning(notified.c.key)).all()
            queues = [f"{QUEUE}{number}" for number in range(1, addresses + 1)]
            if rows := [{"stream": queue, "key": key, "payload": kind} for key in new for queue in queues]:
                connection.execute(outbox.insert(), rows)


def claim(store: Store, address: int) -> Sequence[sa.Row[Any]]:
    """The address's rows that no other monitor is sending."""
    is_free = outbox.c.claimed_until.is_(None) | (outbox.c.claimed_until < now())
    free = outbox.c.stream == f"{QUEUE}{address}", is_free
    if store.frame(sa.select(outbox.c.id).where(*free).limit(1)).is_empty():  # Looking takes no lock.
        return []
    with store.writing() as connection:
        claiming = outbox.update().where(*free).values(claimed_until=now() + CLAIMED_FOR)
        return connection.execute(claiming.returning(*outbox.c["id", "key", "payload"])).all()


def settle(store: Store, rows: Sequence[sa.Row[Any]], *, sent: bool) -> None:
    change = outbox.delete() if sent else outbox.update().values(claimed_until=None)
    with store.writing() as connection:
        for part in in_parts([row.id for row in rows]):
            connection.execute(change.where(outbox.c.id.in_(part)))

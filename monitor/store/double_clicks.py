"""A decision that is given twice in a moment, as by a double click, counts once."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from oddlot._monitor.store.muting import judged_by
from oddlot._monitor.store.rows import now
from oddlot._monitor.store.schema import SCOPE, actions, item_actions, mutes

MOMENT = timedelta(seconds=10)


def of_verdict(
    connection: sa.Connection, entry: Mapping[str, Any], alert_ids: Sequence[str], muted_until: datetime | None
) -> int | None:
    """The action that gave this verdict just now. `entry` is what the log would hold for the new one."""
    if (action := _latest_like(connection, entry)) is None:
        return None
    same_alerts = not alert_ids or set(alert_ids) == set(connection.scalars(judged_by(action)))
    return action if same_alerts and _mutes_until(connection, action, muted_until) else None


def of_items(
    connection: sa.Connection, entry: Mapping[str, Any], item_ids: Sequence[str], muted_until: datetime | None = None
) -> int | None:
    if (action := _latest_like(connection, entry)) is None:
        return None
    same = set(item_ids) == set(connection.scalars(sa.select(item_actions.c.item_id).filter_by(action_id=action)))
    return action if same and _mutes_until(connection, action, muted_until) else None


def of_mute(
    connection: sa.Connection, entry: Mapping[str, Any], scope: Mapping[str, Any], until: datetime
) -> int | None:
    same = sa.select(mutes.c.action_id).filter_by(**dict.fromkeys(SCOPE) | dict(scope))
    same = same.where(mutes.c.expires_at.between(until - MOMENT, until))
    return connection.scalar(same.filter_by(action_id=_latest_like(connection, entry)))


def _mutes_until(connection: sa.Connection, action: int, wanted: datetime | None) -> bool:
    until = connection.scalar(sa.select(sa.func.max(mutes.c.expires_at)).filter_by(action_id=action))
    return bool(abs(until - wanted) < MOMENT if until and wanted else until == wanted)


def _latest_like(connection: sa.Connection, entry: Mapping[str, Any]) -> int | None:
    latest = connection.execute(sa.select(actions).order_by(actions.c.id.desc()).limit(1)).mappings().first()
    if latest is None or latest["at"] < now() - MOMENT:
        return None
    alike = all(latest[name] == entry.get(name) for name in ("user", "kind", "verdict", "incident_id"))
    # The first click empties the box that held the note.
    return latest["id"] if alike and entry["note"] in (None, latest["note"]) else None

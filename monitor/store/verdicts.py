"""Which alerts a verdict is about, and which verdict stands."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from oddlot._monitor.errors import OddlotError
from oddlot._monitor.store.muting import Condition, end_mutes, judged_by
from oddlot._monitor.store.rows import Query, in_parts, now, upsert
from oddlot._monitor.store.schema import (
    actions,
    alerts,
    incidents,
    item_actions,
    items,
    judged_alerts,
    judged_incidents,
    mutes,
)

VERDICTS = ("error", "expected", "unsure")
PATTERN = ("reporter", "segment", "field", "cause")
MOST_PATTERNS = 1_000  # Every new alert is held against every mute.


def attach(connection: sa.Connection, action: int, alert_ids: Sequence[str], incident: str | None) -> None:
    for part in in_parts(alert_ids):
        attach_alerts(connection, action, alerts.c.alert_id.in_(part), shared=False)
    if alert_ids and (unknown := set(alert_ids) - set(connection.scalars(judged_by(action)))):
        raise OddlotError(f"There is no alert {min(unknown)!r}. `oddlot alerts` lists them.")
    if incident:
        attach_alerts(connection, action, alerts.c.incident_id == incident, shared=True)
        attach_incidents(connection, action, incidents.c.incident_id == incident)


def attach_alerts(connection: sa.Connection, action: int, which: Condition, *, shared: bool) -> int:
    rows = sa.select(alerts.c.alert_id, sa.literal(action), sa.literal(shared)).where(which)
    return _insert_new(connection, judged_alerts, ["alert_id", "action_id", "shared"], rows)


def attach_incidents(connection: sa.Connection, action: int, which: Condition) -> int:
    rows = sa.select(incidents.c.incident_id, sa.literal(action)).where(which)
    return _insert_new(connection, judged_incidents, ["incident_id", "action_id"], rows)


def attach_covered_items(connection: sa.Connection, action: int) -> None:
    """A verdict on an incident is also one on each item that has no open alert outside it."""
    touched = sa.select(alerts.c.item_id).where(alerts.c.alert_id.in_(judged_by(action)))
    outside = (
        alerts.c.item_id == items.c.item_id,
        alerts.c.status == "open",
        alerts.c.alert_id.not_in(judged_by(action)),
    )
    rows = sa.select(*items.c["item_id", "reporter"], sa.literal(action))
    rows = rows.where(items.c.item_id.in_(touched), ~sa.exists().where(*outside).correlate(items))
    _insert_new(connection, item_actions, ["item_id", "reporter", "action_id"], rows)


def _insert_new(connection: sa.Connection, table: sa.Table, names: list[str], rows: Query) -> int:
    insert = upsert(connection.dialect.name, table).from_select(names, rows).on_conflict_do_nothing()
    return connection.execute(insert.execution_options(preserve_rowcount=True)).rowcount


def settle(connection: sa.Connection, action: int) -> None:
    """Give all that the action is about the latest verdict on it that has not been undone, and the latest note.

    What was said of an alert itself comes before what it shares with its incident or item.
    """
    for table, judged, first in ((alerts, judged_alerts, [judged_alerts.c.shared]), (incidents, judged_incidents, [])):
        key = judged.c[0].name
        latest = sa.select(actions).where(actions.c.id == judged.c.action_id, judged.c[key] == table.c[key])
        latest = latest.where(actions.c.undone_at.is_(None)).order_by(*first, actions.c.id.desc()).limit(1)
        standing = {
            part.name: latest.with_only_columns(part).where(part.is_not(None)).correlate(table).scalar_subquery()
            for part in actions.c["verdict", "note"]
        }
        about = sa.select(judged.c[key]).filter_by(action_id=action)
        connection.execute(table.update().where(table.c[key].in_(about)).values(standing))


def judged_by_itself() -> Condition:
    """True of an alert with a verdict that was not given through its incident or item."""
    standing = (actions.c.id == judged_alerts.c.action_id, actions.c.undone_at.is_(None))
    own = sa.exists().where(judged_alerts.c.alert_id == alerts.c.alert_id, ~judged_alerts.c.shared, *standing)
    return own.correlate(alerts)


def repeats(connection: sa.Connection, action: int, incident: sa.Row[Any] | None) -> list[Mapping[str, Any]]:
    """The scopes that a verdict of "expected" mutes. An empty part matches only an empty one, so none is too wide."""
    patterns = connection.execute(_patterns(_decided(action, incident is not None)).limit(MOST_PATTERNS + 1)).all()
    if len(patterns) > MOST_PATTERNS:
        raise OddlotError(
            f"That verdict would mute over {MOST_PATTERNS:,} patterns. Judge fewer alerts, or mute their reporter."
        )
    if incident is not None and not connection.scalar(judged_by(action).limit(1)):
        return [{"kind": incident.kind, **{name: getattr(incident, name) or "" for name in PATTERN[:3]}}]
    return [dict(zip(PATTERN, pattern, strict=True)) for pattern in patterns]


def end_overruled_mutes(connection: sa.Connection, action: int, *, shared: bool) -> None:
    """What is no longer thought expected must page again."""
    decided = _decided(action, shared)
    earlier = sa.select(judged_alerts.c.action_id).where(
        judged_alerts.c.alert_id.in_(sa.select(alerts.c.alert_id).where(decided))
    )
    same_pattern = sa.tuple_(*(mutes.c[name] for name in PATTERN)).in_(_patterns(decided))
    overruled = mutes.c.action_id.in_(earlier) & same_pattern
    overruled |= mutes.c.item_id.in_(sa.select(alerts.c.item_id).where(decided))
    now_judged, before = judged_incidents.alias(), judged_incidents.c
    its = sa.select(now_judged.c.incident_id).where(now_judged.c.action_id == action)
    same_kind = sa.select(before.action_id, incidents.c.kind, sa.func.coalesce(incidents.c.reporter, ""))
    same_kind = same_kind.where(before.incident_id == incidents.c.incident_id, before.incident_id.in_(its))
    overruled |= sa.tuple_(*mutes.c["action_id", "kind", "reporter"]).in_(same_kind)
    overruled |= mutes.c.action_id.in_(sa.select(actions.c.id).where(actions.c.incident_id.in_(its)))
    end_mutes(connection, overruled & (mutes.c.expires_at > now()))


def _decided(action: int, shared: bool) -> Condition:
    """True of the alerts that took the action's verdict."""
    about = alerts.c.alert_id.in_(judged_by(action))
    return about & ~judged_by_itself() if shared else about


def _patterns(which: Condition) -> Query:
    parts = [sa.func.coalesce(alerts.c[name], "") for name in PATTERN]
    return sa.select(*parts).where(which).distinct()

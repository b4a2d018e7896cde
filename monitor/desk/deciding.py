"""What a decision on whole items does to their members, inside the caller's transaction."""

from datetime import datetime

import polars as pl
import sqlalchemy as sa

from oddlot._monitor.store import members, verdicts
from oddlot._monitor.store.filing import Problem
from oddlot._monitor.store.muting import add_mutes
from oddlot._monitor.store.schema import alerts, incidents, item_actions


def note_items(connection: sa.Connection, action: int, items: pl.DataFrame) -> None:
    """Record which items an action is about."""
    rows = items.select("item_id", "reporter", "^is_reminder$", action_id=pl.lit(action))
    connection.execute(item_actions.insert(), rows.to_dicts())


def judge(
    connection: sa.Connection, action: int, items: pl.DataFrame, clock: datetime, verdict: str, until: datetime | None
) -> None:
    """The verdict is on the members that the worklist shows. Where none is pending, it revises what was said."""
    scopes = []
    for item in items.iter_rows(named=True):
        if item["has_incidents"]:
            its = members.incident_of(_problem(item))
            for which in (members.incident_is_pending(), sa.true()):
                if verdicts.attach_incidents(connection, action, its & which):
                    break
            scopes.append({"kind": item["cause"], "reporter": item["reporter"] or "", "field": item["field"] or ""})
        else:
            its = (alerts.c.item_id == item["item_id"]) & members.alert_is_shown(clock)
            for which in (members.alert_is_pending(), alerts.c.status == "open", sa.true()):
                if verdicts.attach_alerts(connection, action, its & which, shared=True):
                    break
            scopes.append({name: item[name] for name in ("item_id", "field", "cause")} | {"reporter": item["reporter"]})
    verdicts.settle(connection, action)
    if verdict != "expected":
        verdicts.end_overruled_mutes(connection, action, shared=True)
    elif until:
        add_mutes(connection, action, scopes, until)


def dismiss(connection: sa.Connection, action: int, items: pl.DataFrame, clock: datetime) -> None:
    for item in items.iter_rows(named=True):
        if item["has_incidents"]:
            update = incidents.update().where(members.incident_of(_problem(item)), members.incident_is_pending())
        else:
            update = alerts.update().filter_by(item_id=item["item_id"])
            update = update.where(members.alert_is_shown(clock), members.alert_is_pending())
        connection.execute(update.values(dismissed_by=action))


def _problem(item: dict[str, str | None]) -> Problem:
    return Problem(item["reporter"], item["field"], item["cause"])

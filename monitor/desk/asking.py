"""What a reporter is asked, by when, and what it answered."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import sqlalchemy as sa

from oddlot._monitor.checks.rhythm.calendars import calendar_numbers, calendars_of, working_days
from oddlot._monitor.settings import FeedSettings
from oddlot._monitor.settings.detection import Calendar
from oddlot._monitor.store import Store, members
from oddlot._monitor.store.filing import Problem, add_items
from oddlot._monitor.store.rows import in_parts, to_frame
from oddlot._monitor.store.schema import actions, alerts, answers, incidents, item_actions
from oddlot._monitor.store.selection import Selection

YEARS_OF_HOLIDAYS = 3  # Enough for the longest time to answer.


def calendar_of(reporter: str, feed: FeedSettings) -> Calendar:
    return calendars_of(feed)[int(calendar_numbers(feed, pl.Series([reporter]))[0])]


def working_day_after(start: datetime, days: int, calendar: Calendar) -> date:
    day = start.astimezone(ZoneInfo(calendar.time_zone)).date()
    working = working_days(calendar, range(day.year, day.year + YEARS_OF_HOLIDAYS))
    due = np.busday_offset(day, days, "backward", busdaycal=working)
    return max(day, date.fromisoformat(str(due)))


def end_of(day: date, calendar: Calendar) -> datetime:
    return datetime.combine(day, time(23, 59, 59), ZoneInfo(calendar.time_zone)).astimezone(UTC)


def to_be_asked(items: pl.DataFrame, *, again: bool, reviewed: bool) -> pl.DataFrame:
    """The items with something new or overdue. With `again`, all that are pending."""
    is_reminder = pl.col("due_at").is_not_null() & (again | (pl.col("status") == "overdue"))
    items = items.filter("is_pending", "can_be_asked").with_columns(is_reminder=is_reminder)
    items = items.filter(pl.col("verdict").is_not_null()) if reviewed else items
    return items.filter(pl.col("is_reminder") | (pl.col("unasked") > 0))


def questions(store: Store, items: pl.DataFrame, clock: datetime, wanted: Selection, *, reviewed: bool) -> pl.DataFrame:
    """A row for each member to ask about, in the order of the items."""
    alert, incident, found = alerts.c, incidents.c, []
    of_alerts = sa.select(
        alert.alert_id.label("reference"),
        *alert["time", "record_id", "segment", "field", "value", "cell", "expected_low", "expected_high"],
        *alert["explanation", "note", "queried_by"],
    ).where(members.alert_is_shown(clock), members.alert_is_pending())
    of_incidents = sa.select(
        incident.incident_id.label("reference"),
        sa.func.coalesce(incident.began_at, incident.opened_at).label("time"),
        incident.cause.label("explanation"),
        incident.record_ids.label("record_id"),
        *incident["segment", "field", "note", "queried_by"],
    ).where(members.incident_is_pending())
    with store.reading() as connection:
        for item in items.iter_rows(named=True):
            if item["has_incidents"]:
                problem = Problem(item["reporter"], item["field"], item["cause"])
                member, query = incident, of_incidents.where(members.incident_of(problem))
            else:
                member, query = alert, of_alerts.where(alert.item_id == item["item_id"])
            query = query if item["is_reminder"] else query.where(member.queried_by.is_(None))
            query = query.where(member.verdict.is_not(None)) if reviewed else query
            rows = to_frame(query, connection.execute(query.order_by("time", member.id)).all())
            found.append(rows.with_columns(item_id=pl.lit(item["item_id"]), is_incident=item["has_incidents"]))
    none = to_frame(of_alerts, []).with_columns(item_id=pl.lit(""), is_incident=False)
    rows = pl.concat([none, *found], how="diagonal")
    rows = rows.filter(pl.col("time") >= wanted.since) if wanted.since else rows
    return rows.filter(pl.col("time") < wanted.until) if wanted.until else rows


def still_reminders(items: pl.DataFrame, wanted: Selection) -> pl.DataFrame:
    """A reminder gives all of an item's records a new due date, so a file that leaves some out is none."""
    is_reminder = pl.col("is_reminder")
    is_reminder = is_reminder & (pl.col("first_at") >= wanted.since) if wanted.since else is_reminder
    is_reminder = is_reminder & (pl.col("last_at") < wanted.until) if wanted.until else is_reminder
    return items.with_columns(is_reminder)


def mark_as_asked(connection: sa.Connection, action: int, items: pl.DataFrame, asked: pl.DataFrame) -> None:
    """Exactly the rows of the file, as more may have come while it was written. Each keeps its first query."""
    # An incident's row names no item, so this is how it finds its answers.
    of_incidents = items.filter("has_incidents").select("reporter", "field", "cause")
    add_items(connection, [Problem(*row) for row in of_incidents.iter_rows()])
    for key, is_incident in ((alerts.c.alert_id, False), (incidents.c.incident_id, True)):
        new = asked.filter(pl.col("queried_by").is_null(), is_incident=is_incident)["reference"].to_list()
        for part in in_parts(new):
            connection.execute(key.table.update().where(key.in_(part)).values(queried_by=action))


def queried_items(store: Store, item_ids: Sequence[str]) -> pl.DataFrame:
    """Those of the items that were asked about, with their `reporter`."""
    query = sa.select(*item_actions.c["item_id", "reporter"]).distinct()
    query = query.where(
        actions.c.id == item_actions.c.action_id, actions.c.kind == "query", actions.c.undone_at.is_(None)
    )
    return store.frame(query).filter(pl.col("item_id").is_in(item_ids))


def known_answers(store: Store, item_ids: Sequence[str]) -> pl.DataFrame:
    """Every standing answer on these items, the newest first."""
    query = sa.select(answers, actions.c.at).where(actions.c.id == answers.c.action_id, actions.c.undone_at.is_(None))
    found = [store.frame(query.where(answers.c.item_id.in_(part))) for part in list(in_parts(item_ids)) or [[]]]
    return pl.concat(found).sort("action_id", "id", descending=[True, False])

"""What notifications say. Sentences quote records, so they are left out unless `record_contents` is set."""

from collections.abc import Iterator, Sequence
from urllib.parse import urlencode

import polars as pl
import sqlalchemy as sa

from oddlot._monitor.config.desk import Notifications
from oddlot._monitor.desk import wording, worklist
from oddlot._monitor.notifications.addresses import Notice
from oddlot._monitor.notifications.waiting import is_silenced
from oddlot._monitor.store import Store, members
from oddlot._monitor.store.muting import covering_alert
from oddlot._monitor.store.rows import in_parts, now
from oddlot._monitor.store.schema import alerts, incidents
from oddlot._monitor.store.selection import Selection
from oddlot._monitor.text import counted, printable

MOST_LINES = 20


def of_incidents(store: Store, incident_ids: Sequence[str], settings: Notifications) -> Notice | None:
    """One message for all that are waiting, less any that were muted meanwhile."""
    query = incidents.select().where(~is_silenced()).order_by(incidents.c.id)
    found = pl.concat(store.frame(query.where(incidents.c.incident_id.in_(part))) for part in in_parts(incident_ids))
    if found.is_empty():
        return None

    def lines() -> Iterator[str]:
        for incident in found.head(MOST_LINES).iter_rows(named=True):
            began, name = incident["began_at"] or incident["opened_at"], incident["incident_id"]
            facts = [began and f"since {began:%Y-%m-%d %H:%M} UTC", incident["closed_at"] and "now over"]
            facts += [incident["records"] and counted(incident["records"], "record"), f"incident {name}"]
            yield f"{_headline(incident)}: {', '.join(filter(None, facts))}."
            if settings.record_contents:
                yield f"  {incident['cause']}"
            if settings.dashboard_url:
                yield f"  {settings.dashboard_url.rstrip('/')}/incident?{urlencode({'id': name})}"

    what = _headline(found.row(0, named=True)) if len(found) == 1 else counted(len(found), "incident")
    return _message(f"oddlot, critical: {what}", [*lines(), *_rest(len(found))], is_urgent=True)


def _headline(incident: dict[str, str | None]) -> str:
    field = f" in {incident['field']}" if incident["field"] else ""
    return f"{incident['kind']}{field} at {incident['reporter'] or 'the whole feed'}"


def digest(store: Store, settings: Notifications) -> Notice | None:
    """None if nothing needs a person."""
    items = _unmuted(store, worklist.selected(worklist.read_items(store), Selection()))
    if items.is_empty():
        return None
    lines = [f"{wording.tally(items)}.", ""]
    for item in worklist.described(store, items.head(MOST_LINES)).iter_rows(named=True):
        problem = wording.problem(item if settings.record_contents else item | {"rule": None})
        status = f"{item['status']}, critical" if item["severity"] == "critical" else item["status"]
        lines.append(f"{wording.owner(item)}: {problem}; {wording.size(item)} ({status}; {item['item_id']})")
        if settings.record_contents:
            lines.append(f"  {item['explanation']}")
    lines += [*_rest(len(items)), *filter(None, [settings.dashboard_url])]
    return _message(f"oddlot: {counted(len(items), 'item')} on the worklist", lines)


def _unmuted(store: Store, items: pl.DataFrame) -> pl.DataFrame:
    """By the mutes in force now, which may be younger than an item's records."""
    audible = sa.select(alerts.c.item_id).where(members.alert_is_pending(), ~covering_alert(now()).exists()).distinct()
    has_audible_alerts = pl.col("item_id").is_in(store.frame(audible)["item_id"].implode())
    return items.filter(pl.when("has_incidents").then(~pl.col("muted")).otherwise(has_audible_alerts))


def _rest(total: int) -> list[str]:
    return [f"And {total - MOST_LINES:,} more."] if total > MOST_LINES else []


def _message(title: str, lines: list[str], *, is_urgent: bool = False) -> Notice:
    return Notice(printable(title), "\n".join(map(printable, lines)), is_urgent)

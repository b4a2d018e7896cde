"""Commands that read the store, or record a decision in it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oddlot._monitor.text import counted
from oddlot.commands.options import DEFAULT_CONFIG, ConfigPath
from oddlot.commands.terminal import printable

if TYPE_CHECKING:
    import polars as pl

    from oddlot._replay.desk import Desk

TIMES = ["%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M"]
StoreUrl = Annotated[
    str | None, typer.Option("--store", metavar="URL", help="The store, in place of the configured one.")
]
Output = Annotated[Path | None, typer.Option(metavar="FILE", help="A .csv, .parquet, .jsonl or .xlsx file.")]
Reporter = Annotated[str | None, typer.Option(help="Only this reporter.")]
Kind = Annotated[str | None, typer.Option(help="Only this kind of incident.")]
Incident = Annotated[str | None, typer.Option(metavar="ID", help="Only this incident.")]
Limit = Annotated[int, typer.Option(min=1, max=1_000_000, help="How many to list, newest first.")]
Json = Annotated[bool, typer.Option("--json", help="Print every column, as JSON Lines.")]
Note = Annotated[str, typer.Option(help="Why, for the action log.")]
Since = Annotated[str | None, typer.Option(metavar="TIME", help="From this UTC date or time, or a while ago (7d).")]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="Up to this time, or to the end of this date.")]
JUDGED = "error, expected, unsure, unjudged or muted"


def statuses(choices: str) -> Any:
    return typer.Option(metavar="NAME", help=f"Only these: {choices}. Repeat it, or use commas.")


def export(
    alerts: Output = None,
    incidents: Output = None,
    rejects: Output = None,
    findings: Output = None,
    actions: Output = None,
    worklist: Output = None,
    since: Since = None,
    until: Until = None,
    reporter: Reporter = None,
    status: Annotated[list[str] | None, statuses("those that the table's own list takes")] = None,
    config: ConfigPath = DEFAULT_CONFIG,
    store: StoreUrl = None,
) -> None:
    """Write out the store's tables."""
    from oddlot._replay.exporting import export_tables

    wanted = {"alerts": alerts, "incidents": incidents, "rejects": rejects, "findings": findings, "actions": actions}
    paths = {table: path for table, path in (wanted | {"worklist": worklist}).items() if path}
    with open_desk(config, store) as desk:
        for table, rows in export_tables(
            desk, paths, since=since, until=until, reporter=reporter, status=status
        ).items():
            noun = "item" if table == "worklist" else table.removesuffix("s")
            typer.echo(f"Wrote {counted(rows, noun)} to {paths[table]}.")


def incidents(
    closed: Annotated[bool, typer.Option("--all", help="Closed ones too.")] = False,
    since: Since = None,
    until: Until = None,
    reporter: Reporter = None,
    status: Annotated[list[str] | None, statuses(f"open, closed, {JUDGED}")] = None,
    kind: Kind = None,
    limit: Limit = 30,
    json: Json = False,
    config: ConfigPath = DEFAULT_CONFIG,
    store: StoreUrl = None,
) -> None:
    """List open incidents."""
    with open_desk(config, store) as desk:
        found = desk.incidents(
            closed=closed, kind=kind, limit=limit, since=since, until=until, reporter=reporter, status=status
        )
    line = ["incident_id", "opened_at", "severity", "kind", "reporter"]
    marks = ["began_at", "records", "closed_at", "verdict", "muted", "historical"]
    only_open = "No open incidents. --all lists closed ones, and `oddlot worklist` what still needs a person."
    show(found, json, line, marks, "cause", "No incidents." if closed or status or since or until else only_open)


def alerts(
    incident: Incident = None,
    item: Annotated[str | None, typer.Option(metavar="ID", help="Only this item of the worklist.")] = None,
    since: Since = None,
    until: Until = None,
    reporter: Reporter = None,
    status: Annotated[list[str] | None, statuses(f"open, corrected, cancelled, {JUDGED}")] = None,
    limit: Limit = 30,
    json: Json = False,
    config: ConfigPath = DEFAULT_CONFIG,
    store: StoreUrl = None,
) -> None:
    """List the newest alerts."""
    with open_desk(config, store) as desk:
        found = desk.alerts(
            incident=incident, item=item, limit=limit, since=since, until=until, reporter=reporter, status=status
        )
    line = ["alert_id", "time", "status", "reporter"]
    show(found, json, line, ["record_id", "segment", "verdict", "muted", "historical"], "explanation", "No alerts.")


def mutes(
    since: Since = None,
    until: Until = None,
    reporter: Reporter = None,
    status: Annotated[list[str] | None, statuses("active, planned or ended")] = None,
    json: Json = False,
    config: ConfigPath = DEFAULT_CONFIG,
    store: StoreUrl = None,
) -> None:
    """List the mutes in force."""
    with open_desk(config, store) as desk:
        found = desk.mutes(since=since, until=until, reporter=reporter, status=status)
    show(found, json, [], found.drop("at", "note").columns, "note", "No mutes are in force.")


def actions(
    since: Since = None,
    until: Until = None,
    reporter: Reporter = None,
    status: Annotated[list[str] | None, statuses("standing or undone")] = None,
    limit: Limit = 30,
    json: Json = False,
    config: ConfigPath = DEFAULT_CONFIG,
    store: StoreUrl = None,
) -> None:
    """List who decided what, and when."""
    with open_desk(config, store) as desk:
        found = desk.actions(limit=limit, since=since, until=until, reporter=reporter, status=status)
    show(found, json, ["action_id", "at", "user", "summary"], ["applied_at", "undone_at"], "note", "No actions yet.")


def verdict(
    verdict: Annotated[str, typer.Argument(metavar="error|expected|unsure")],
    names: Annotated[list[str] | None, typer.Argument(metavar="[ITEM|ALERT_ID]...")] = None,
    incident: Annotated[str | None, typer.Option(metavar="ID", help="An incident, with all of its alerts.")] = None,
    note: Annotated[str, typer.Option(help="Why, for the action log and for the query to the reporter.")] = "",
    mute_for: Annotated[str, typer.Option(help='How long "expected" mutes repeats; "none" for not at all.')] = "30d",
    config: ConfigPath = DEFAULT_CONFIG,
    store: StoreUrl = None,
) -> None:
    """Give a verdict on items, alerts or an incident."""
    from oddlot._monitor.store.filing import ITEM_ID

    items = [name for name in names or () if re.fullmatch(ITEM_ID, name)]
    alerts = [name for name in names or () if name not in items]
    with open_desk(config, store) as desk:
        span = None if mute_for == "none" else mute_for
        confirm(desk, desk.judge(verdict, alerts, items=items, incident=incident, note=note, mute_for=span))


def mute(
    duration: Annotated[str, typer.Option("--for", help="How long, such as 2h or 7d.")],
    start: Annotated[datetime | None, typer.Option("--from", formats=TIMES, help="When it starts, in UTC.")] = None,
    reporter: Reporter = None,
    segment: Annotated[str | None, typer.Option(help="Only this segment, as alerts name it.")] = None,
    field: Annotated[str | None, typer.Option(help="Only this field.")] = None,
    kind: Kind = None,
    incident: Incident = None,
    note: Note = "",
    config: ConfigPath = DEFAULT_CONFIG,
    store: StoreUrl = None,
) -> None:
    """Stop something from paging. It is still recorded."""
    scope = {"reporter": reporter, "segment": segment, "field": field, "kind": kind, "incident": incident}
    with open_desk(config, store) as desk:
        confirm(desk, desk.mute(duration, start=start, note=note, **scope))


def accept(
    incident: Annotated[str, typer.Argument(metavar="INCIDENT_ID")],
    note: Note = "",
    config: ConfigPath = DEFAULT_CONFIG,
    store: StoreUrl = None,
) -> None:
    """Accept a shift's new level as normal."""
    with open_desk(config, store) as desk:
        confirm(desk, desk.accept_level(incident, note=note))
    typer.echo("The monitor applies it within seconds, or when it next starts.")


def undo(
    action: Annotated[int, typer.Argument(metavar="ACTION_ID")],
    config: ConfigPath = DEFAULT_CONFIG,
    store: StoreUrl = None,
) -> None:
    """Take back a verdict, a mute, a query, an answer or a dismissal."""
    with open_desk(config, store) as desk:
        confirm(desk, desk.undo(action))


COMMANDS = (incidents, alerts, verdict, mute, mutes, accept, actions, undo, export)


@contextmanager
def open_desk(config: Path, url: str | None, *, needs_calendar: bool = False) -> Iterator["Desk"]:
    from oddlot._monitor.config import load_config
    from oddlot._monitor.store import Store
    from oddlot._monitor.store.triage import login_name
    from oddlot._replay.desk import Desk

    settings = load_config(config) if not url or (needs_calendar and config.exists()) else None
    with Store(settings.store if settings and not url else str(url)) as store:
        yield Desk(store, login_name(), settings)


def confirm(desk: "Desk", action: int) -> None:
    summary = desk.actions().filter(action_id=action)["summary"].first() or "Already asked"
    typer.echo(f"Action {action}: {_text(summary)}.")


def show(rows: "pl.DataFrame", json: bool, line: list[str], marks: list[str], sentence: str, empty: str) -> None:
    """One line a row, with its sentence beneath: a table would break ids in a narrow terminal."""
    if json or rows.is_empty():
        typer.echo(rows.write_ndjson() if json else empty, nl=not json)
        return
    for row in rows.iter_rows(named=True):
        parts = [_text(row[name]) for name in line if row[name]] + [
            _mark(name, row[name]) for name in marks if row[name]
        ]
        typer.echo("  ".join(parts))
        if row[sentence]:
            typer.echo(f"    {_text(row[sentence])}")


def _mark(name: str, value: object) -> str:
    return name if value is True else f"{name.removesuffix('_id').removesuffix('_at')}: {_text(value)}"


def _text(value: object) -> str:
    return printable(f"{value:%Y-%m-%d %H:%M:%S}Z" if isinstance(value, datetime) else str(value))

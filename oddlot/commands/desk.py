"""Commands for a manager's day: the worklist, queries, answers and scorecards."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from oddlot._monitor.errors import OddlotError
from oddlot._monitor.text import counted
from oddlot.commands.options import DEFAULT_CONFIG, ConfigPath
from oddlot.commands.store import Json, Note, Reporter, Since, StoreUrl, Until, confirm, open_desk, show, statuses
from oddlot.commands.terminal import echo_within_width, printable

if TYPE_CHECKING:
    import polars as pl

    from oddlot._replay.desk import Desk

LINES_ON_A_SCREEN = 20
RECORDS_SHOWN = 8
WIDEST_COLUMN = 30


def worklist(
    item: Annotated[str | None, typer.Argument(metavar="[ITEM]", help="Show this item whole.")] = None,
    since: Since = None,
    until: Until = None,
    reporter: Reporter = None,
    status: Annotated[list[str] | None, statuses("new, answered, overdue, queried, fixed, dismissed or all")] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help=f"How many; {LINES_ON_A_SCREEN}, or with --json all.")
    ] = None,
    json: Json = False,
    config: ConfigPath = DEFAULT_CONFIG,
    store: StoreUrl = None,
) -> None:
    """List what needs a person now, gravest first."""
    from oddlot._monitor.desk import wording
    from oddlot._monitor.desk.worklist import NEEDING_A_PERSON

    with open_desk(config, store) as desk:
        if item:
            found = desk.item(item)
        else:
            found = desk.worklist(
                status=status or [*NEEDING_A_PERSON, "queried"], since=since, until=until, reporter=reporter
            )
        shown = found if status or item else found.filter(found["status"] != "queried")
        if json:
            typer.echo(shown[:limit].write_ndjson(), nl=False)
        elif item:
            _show_item(desk, found.row(0, named=True), limit or RECORDS_SHOWN)
        else:
            _show_lines(shown[: limit or LINES_ON_A_SCREEN])
            nothing = "No item matches." if status or since or until or reporter else "Nothing needs a person."
            hidden = len(shown) - (limit or LINES_ON_A_SCREEN)
            words = [f"{wording.tally(shown)}." if len(shown) else nothing]
            words += [f"{hidden:,} not shown (--limit)."] if hidden > 0 else []
            words += (
                [f"{len(found) - len(shown):,} with reporters (--status queried)."] if len(found) > len(shown) else []
            )
            if grown := len(found.filter(found["unasked"] > 0, status="queried")):
                words += [f"{grown:,} with new records for `oddlot queries`."]
            words += ["`oddlot worklist ITEM` shows one."] if len(shown) else []
            typer.echo(" ".join(words))


def _show_lines(items: "pl.DataFrame") -> None:
    from oddlot._monitor.desk import wording

    rows = items.to_dicts()
    cells = [(item["item_id"], item["status"], printable(wording.owner(item)), wording.size(item)) for item in rows]
    widths = [min(max(map(len, column)), WIDEST_COLUMN) for column in zip(*cells, strict=True)]
    for item, (name, status, owner, size) in zip(rows, cells, strict=True):
        marks = f"[{', '.join(found)}] " if (found := wording.marks(item)) else ""
        latest = f"{item['last_at']:%Y-%m-%d}" if item["last_at"] else " " * 10
        columns = name, status.ljust(widths[1]), owner.ljust(widths[2]), size.rjust(widths[3]), latest
        echo_within_width("  ".join((*columns, marks + wording.problem(item), wording.unread_answer(item))).rstrip())


def _show_item(desk: "Desk", item: dict[str, Any], limit: int) -> None:
    from oddlot._monitor.desk import wording

    lines = [f"{item['item_id']}  {wording.owner(item)}  {wording.problem(item)}"]
    lines += [", ".join(filter(None, (item["status"], *wording.marks(item), wording.size(item), wording.days(item))))]
    lines += [f"{label}: {item[part]}" for label, part in (("Note", "note"), ("Answer", "answer")) if item[part]]
    lines += ["", item["explanation"] or "", *filter(None, [item["incident_id"] and f"Incident {item['incident_id']}"])]
    records = desk.records(item["item_id"], limit=limit)
    lines += ["", "Its newest records:"] if len(records) else []
    typer.echo("\n".join(map(printable, lines)))
    if len(records):
        show(
            records,
            False,
            ["alert_id", "time", "status"],
            ["record_id", "verdict", "corrected_to", "answer"],
            "explanation",
            "",
        )


def dismiss(
    items: Annotated[list[str], typer.Argument(metavar="ITEM...")],
    note: Note = "",
    config: ConfigPath = DEFAULT_CONFIG,
    store: StoreUrl = None,
) -> None:
    """Stop chasing items. A new record brings one back."""
    with open_desk(config, store) as desk:
        confirm(desk, desk.dismiss(items, note=note))


def queries(
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where the files go. None is ever overwritten.")],
    items: Annotated[
        list[str] | None, typer.Argument(metavar="[ITEM]...", help="Only these, even if asked before.")
    ] = None,
    format: Annotated[Literal["xlsx", "csv"], typer.Option(help="The files' format.")] = "xlsx",
    since: Since = None,
    until: Until = None,
    reporter: Reporter = None,
    status: Annotated[list[str] | None, statuses("new, queried, answered or overdue")] = None,
    reviewed: Annotated[bool, typer.Option("--reviewed", help="Only records judged as error or unsure.")] = False,
    due_days: Annotated[int | None, typer.Option(help="Working days to answer; `queries.due_days`, or 7.")] = None,
    due: Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="Or the last day to answer.")] = None,
    preview: Annotated[bool, typer.Option("--preview", help="Write the files, but mark nothing as queried.")] = False,
    config: ConfigPath = DEFAULT_CONFIG,
    store: StoreUrl = None,
) -> None:
    """Write each reporter's new and overdue queries to a file, and mark them as queried."""
    if due and due_days is not None:
        raise OddlotError("Give --due or --due-days, not both.")
    with open_desk(config, store, needs_calendar=True) as desk:
        day = due.date() if due else due_days
        files = desk.queries(
            out,
            format=format,
            items=items or (),
            reviewed=reviewed,
            due=day,
            preview=preview,
            since=since,
            until=until,
            reporter=reporter,
            status=status,
        )
    for file in files:
        action = f"action {file.action}" if file.action else "not marked"
        what = f"{counted(file.items, 'item')} in {counted(file.rows, 'row')}, due {file.due} ({action})"
        typer.echo(printable(f"{file.path}: {what}."))
    if not files:
        typer.echo("No reporter has anything new or overdue to be asked.")


def answers(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Returned query files, or their folder.")],
    config: ConfigPath = DEFAULT_CONFIG,
    store: StoreUrl = None,
) -> None:
    """Read in the files that reporters have returned."""
    with open_desk(config, store) as desk:
        read = desk.read_answers(files)
        for note in read.notes:
            typer.echo(printable(note), err=True)
        for action in read.actions:
            confirm(desk, action)
    if not read.actions:
        typer.echo("There is no new answer in the column “Your answer”.")


def scorecard(
    month: Annotated[
        str | None, typer.Option(metavar="YYYY-MM", help="By default, the one that the feed is in.")
    ] = None,
    reporter: Reporter = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An .html, .csv, .parquet, .jsonl or .xlsx file.")
    ] = None,
    json: Json = False,
    config: ConfigPath = DEFAULT_CONFIG,
    store: StoreUrl = None,
) -> None:
    """Account for each reporter's month, beside its peers and its last six months."""
    import polars as pl

    from oddlot._monitor.desk import scorecards

    with open_desk(config, store) as desk:
        if out or json:
            table = desk.scorecard(month, reporter=reporter, out=out)
            typer.echo(
                table.write_ndjson() if json else f"Wrote {counted(len(table), 'scorecard')} to {out}.", nl=not json
            )
            return
        cards = scorecards.read_scorecards(desk.store, month, reporter)
    typer.echo(cards.period)
    if reporter is None:
        figures = {each.name: list(map(scorecards.figure, cards.table[each.name])) for each in scorecards.MEASURES}
        _print_table(pl.DataFrame({"reporter": cards.table["reporter"], **figures}))
    else:
        _print_table(scorecards.side_by_side(cards, reporter))
        typer.echo(printable(f"Columns most often corrected: {cards.table['most_corrected'].item() or 'none'}."))


def _print_table(texts: "pl.DataFrame") -> None:
    rows = [[printable(cell) for cell in row] for row in (texts.columns, *texts.iter_rows())]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        typer.echo("  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))


def notify(
    test: Annotated[bool, typer.Option("--test", help="Send a test message instead.")] = False,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Send the worklist's digest now. `oddlot run` does so daily."""
    from oddlot._monitor.config import load_config
    from oddlot._monitor.notifications import messages
    from oddlot._monitor.notifications.addresses import Notice, read_addresses
    from oddlot._monitor.store import Store

    settings = load_config(config)
    addresses = read_addresses(settings.notifications)
    message: Notice | None = Notice("oddlot: a test", "Notifications reach this address.")
    if not test:
        with Store(settings.store) as store:
            message = messages.digest(store, settings.notifications)
    if message is None:
        typer.echo("Nothing needs a person, so nothing was sent.")
    elif failed := [str(address) for address in addresses if not address.send(message)]:
        raise OddlotError(f"Could not notify {', '.join(failed)}. Check its URL, and that the service can be reached.")
    else:
        typer.echo(f"Notified {', '.join(map(str, addresses))}.")


COMMANDS = (worklist, dismiss, queries, answers, scorecard, notify)

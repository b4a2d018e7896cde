"""`oddlot replay`"""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from oddlot.commands.options import DEFAULT_CONFIG, ConfigPath, FilesOrSource, Sort
from oddlot.commands.store import Output
from oddlot.commands.terminal import printable, progress_bar

if TYPE_CHECKING:
    from oddlot._replay.replaying import FileReplay

SHOWN = 5


def replay(
    files: FilesOrSource = None,
    config: ConfigPath = DEFAULT_CONFIG,
    sort: Sort = False,
    scores: Output = None,
    alerts: Output = None,
    incidents: Output = None,
    rejects: Output = None,
    store: Annotated[
        str | None, typer.Option(metavar="URL", help="Keep the results and baselines in this store.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print only the summary, as JSON.")] = False,
) -> None:
    """Run the monitor's engine over files."""
    from oddlot._monitor.config import load_config

    settings = load_config(config)

    from oddlot._replay.replaying import FileReplay

    wanted = {"scores": scores, "alerts": alerts, "incidents": incidents, "rejects": rejects}
    outputs = {name: path for name, path in wanted.items() if path}
    job = FileReplay(files, settings, sort, outputs, store)
    with progress_bar("Replaying") as on_progress:
        job.run(on_progress)
    for note in job.notes:
        typer.echo(printable(note), err=True)
    if as_json:
        typer.echo(json.dumps(job.results.summary))
        return
    for line in _summary(job):
        typer.echo(printable(line))
    for name, path in outputs.items():
        typer.echo(f"Wrote the {name} to {path}.")


def _summary(job: "FileReplay") -> Iterator[str]:
    summary, alerts, incidents = job.results.summary, job.results.alerts, job.results.incidents
    yield from (f"{count:>12,}  {name}" for name, count in summary.items())
    gaps = [f"Rejected: {reason} (first at {position})." for reason, position in job.first_rejects.items()]
    gaps += [f"Empty or unreadable in scored records: {n:,} of {field!r}." for field, n in job.empty_cells.items() if n]
    if gaps:
        yield from ("", *gaps)
    if len(incidents):
        kinds = incidents["kind"].value_counts().sort("count", "kind", descending=[True, False]).iter_rows()
        yield from ("", f"Incidents: {', '.join(f'{count:,} {kind}' for kind, count in kinds)}. The largest:")
        for row in incidents.sort("records", descending=True, maintain_order=True).head(SHOWN).iter_rows(named=True):
            yield _line(row["opened_at"], row["kind"], row["reporter"])
            yield f"      {row['cause']}"
    if len(alerts):
        yield from ("", "The strongest alerts:")
        for row in alerts.sort("score", descending=True, nulls_last=True).head(SHOWN).iter_rows(named=True):
            yield _line(row["time"], row["record_id"], row["reporter"])
            yield f"      {row['explanation']}"


def _line(time: datetime | None, *labels: str | None) -> str:
    return "  " + "  ".join(filter(None, [f"{time:%Y-%m-%d %H:%M}" if time else None, *labels]))

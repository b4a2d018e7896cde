"""`oddlot init`"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from oddlot._monitor.errors import OddlotError
from oddlot.commands.options import DEFAULT_CONFIG, DateOrder, Decimal
from oddlot.commands.terminal import printable


def init(
    files: Annotated[
        list[str] | None, typer.Argument(metavar="FILE...", help="Files, folders or globs; - for standard input.")
    ] = None,
    out: Annotated[Path, typer.Option("--out", "-o", help="Where to write the configuration.")] = DEFAULT_CONFIG,
    force: Annotated[bool, typer.Option("--force", help="Replace that file if it exists.")] = False,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    topic: Annotated[str | None, typer.Option(help="Sample this Kafka topic instead of files.")] = None,
    brokers: Annotated[str, typer.Option(help="Where the topic is.")] = "localhost:9092",
) -> None:
    """Look at your data and draft a configuration for it."""
    from oddlot._monitor.config import parse_config
    from oddlot._monitor.settings.formats import Formats
    from oddlot._replay.profiling import draft_from_files, draft_from_topic
    from oddlot._replay.profiling.wording import account, as_toml
    from oddlot._replay.writing import check_writable, replacing

    if bool(files) == bool(topic):
        raise OddlotError("Give either files, as in `oddlot init trades.csv`, or a Kafka topic with --topic.")
    if check_writable(out).exists() and not force:
        raise OddlotError(f"{out} exists already. Choose another name with --out, or replace it with --force.")
    formats = Formats(decimal=decimal, date_order=date_order)
    if files:
        draft = draft_from_files(files, formats)
        step = f"oddlot backtest {shlex.join(files) if len(files) <= 3 else 'FILE...'} --report report.html"
    else:
        settings = {"fields": {"time": "time", "values": ["value"]}, "kafka": {"brokers": brokers, "topic": topic}}
        draft, step = draft_from_topic(parse_config(settings, "The options").kafka, formats), "oddlot run"
    with replacing(out) as file:
        file.write(as_toml(draft).encode())
    print("\n".join(map(printable, account(draft))))
    print(f"\nWrote {out}. Next: {step}{'' if out == DEFAULT_CONFIG else f' --config {shlex.quote(str(out))}'}")

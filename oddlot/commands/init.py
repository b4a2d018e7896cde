"""`oddlot init`"""

import shlex
from pathlib import Path
from typing import Annotated, Any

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
    brokers: Annotated[str | None, typer.Option(help="Where the topic is.", show_default="localhost:9092")] = None,
    registry: Annotated[str | None, typer.Option(metavar="URL", help="The topic's schema registry.")] = None,
    config: Annotated[
        Path | None, typer.Option("--config", "-c", help="Reach the topic with this file's Kafka settings.")
    ] = None,
    url: Annotated[str | None, typer.Option("--url", metavar="URL", help="The database that holds --table.")] = None,
    table: Annotated[str | None, typer.Option(help="Read this table or view instead of files.")] = None,
    cursor: Annotated[str | None, typer.Option(help="A column that rises.", show_default="a numbered key")] = None,
    password_env: Annotated[str | None, typer.Option(help="The variable that holds the database's password.")] = None,
) -> None:
    """Look at your data and draft a configuration for it."""
    from oddlot._monitor.settings.formats import Formats
    from oddlot._replay.profiling import draft_from_files, draft_from_topic, places
    from oddlot._replay.profiling.wording import account, as_toml
    from oddlot._replay.writing import check_writable, replacing

    if sum(map(bool, (files, topic, table))) != 1 or bool(url) != bool(table):
        raise OddlotError(
            "Give either files, as in `oddlot init trades.csv`, or a Kafka topic with --topic, "
            "or a table with --url and --table."
        )
    if check_writable(out).exists() and not force:
        raise OddlotError(f"{out} exists already. Choose another name with --out, or replace it with --force.")
    formats = Formats(decimal=decimal, date_order=date_order)
    if url and table:
        draft, step = places.draft_from_table(url, table, cursor, password_env, formats), "oddlot run"
    elif files and len(files) == 1 and Path(files[0]).expanduser().is_dir():
        draft, step = places.draft_from_folder(files[0], formats), "oddlot run"
    elif files:
        draft = draft_from_files(files, formats)
        step = f"oddlot backtest {shlex.join(files) if len(files) <= 3 else 'FILE...'} --report report.html"
    else:
        draft, step = draft_from_topic(_kafka_settings(config, topic, brokers, registry), formats), "oddlot run"
    if draft.lack:
        if not files:
            raise OddlotError(draft.lack)
        step = f"oddlot replay {shlex.join(files) if len(files) <= 3 else 'FILE...'} --alerts alerts.csv"
    with replacing(out) as file:
        file.write(as_toml(draft).encode())
    print("\n".join(map(printable, account(draft))))
    print(f"\nWrote {out}. Next: {step}{'' if out == DEFAULT_CONFIG else f' --config {shlex.quote(str(out))}'}")


def _kafka_settings(
    config: Path | None, topic: str | None, brokers: str | None, registry: str | None
) -> dict[str, Any]:
    """The options, over the configuration's settings. Unless that is named, its secrets go to its own servers only."""
    from oddlot._monitor.config import read_toml
    from oddlot._monitor.config.kafka import Kafka

    kafka = read_toml(config or DEFAULT_CONFIG).get("kafka", {}) if config or DEFAULT_CONFIG.is_file() else {}
    own_brokers = kafka.get("brokers", Kafka().brokers)
    if not config and brokers not in (None, own_brokers):
        kafka = {}
    if registry and registry != kafka.get("registry", {}).get("url"):
        kafka["registry"] = {"url": registry}
    return kafka | {"brokers": brokers or own_brokers, "topic": topic}

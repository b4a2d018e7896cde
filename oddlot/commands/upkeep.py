"""Commands that look after the store and the installation."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oddlot._monitor.errors import OddlotError
from oddlot.commands.options import DEFAULT_CONFIG, ConfigPath
from oddlot.commands.store import StoreUrl

if TYPE_CHECKING:
    from oddlot._monitor.config.outputs import StoreSettings

Backup = Annotated[Path, typer.Argument(metavar="FILE")]


def backup(file: Backup, config: ConfigPath = DEFAULT_CONFIG, store: StoreUrl = None) -> None:
    """Copy an SQLite store to a file. The monitor can keep running."""
    from oddlot._monitor.store import backups

    backups.back_up(_sqlite_file(_settings(config, store), "pg_dump"), file)
    typer.echo(f"Wrote the backup to {file}.")


def restore(file: Backup, config: ConfigPath = DEFAULT_CONFIG, store: StoreUrl = None) -> None:
    """Put an SQLite store back to what a backup holds."""
    from oddlot._monitor.store import Store, backups

    settings = _settings(config, store)
    path = _sqlite_file(settings, "pg_restore")
    kept = backups.restore(file, path)
    Store(settings).close()
    typer.echo(f"Restored {path} from {file}. The monitor reads again what came after the backup.")
    if kept:
        typer.echo(f"The store as it was, with any later decisions, is in {kept}.")


def reset(
    parts: Annotated[list[str], typer.Argument(metavar="PART...", help="clock, baselines, rhythms, all, and others.")],
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Forget some of what has been learned. Results, decisions and the place in the source stay."""
    from oddlot._monitor.config import load_config

    settings = load_config(config)

    from oddlot._monitor.live import resetting
    from oddlot._replay.sources.choosing import source_type

    for note in resetting.reset(settings, parts, source_type(settings)) or ["Nothing had been learned."]:
        typer.echo(note)


def compile() -> None:
    """Compile the detectors now, so that no later command waits for that."""
    from oddlot._replay.precompiling import compile_everything

    compile_everything()


COMMANDS = (backup, restore, reset, compile)


def _settings(config: Path, url: str | None) -> "StoreSettings":
    from oddlot._monitor.config import load_config
    from oddlot._monitor.config.outputs import StoreSettings

    return StoreSettings(url=url) if url else load_config(config).store


def _sqlite_file(settings: "StoreSettings", instead: str) -> Path:
    from oddlot._monitor.store.connecting import resolve_url

    url = resolve_url(settings)
    if url.get_backend_name() != "sqlite":
        raise OddlotError(f"This command is for SQLite. For a PostgreSQL store, use {instead} or your usual tools.")
    return Path(str(url.database))

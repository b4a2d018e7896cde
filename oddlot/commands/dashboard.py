"""`oddlot dashboard`"""

from pathlib import Path
from typing import Annotated

import typer

from oddlot.commands.options import DEFAULT_CONFIG


def dashboard(
    config: Annotated[
        Path | None, typer.Option("--config", "-c", help=f"The configuration file; {DEFAULT_CONFIG} if there is one.")
    ] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="The port, in place of `dashboard.port`.")] = None,
    store: Annotated[str | None, typer.Option(metavar="URL", help="The store, in place of `store.url`.")] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Allow no verdicts, mutes or other changes.")] = False,
) -> None:
    """Serve the triage desk and the workbench. The workbench needs no configuration."""
    from oddlot._dashboards.settings import choose_settings
    from oddlot._monitor.config import load_config

    path = config or (DEFAULT_CONFIG if DEFAULT_CONFIG.exists() else None)
    settings = choose_settings(load_config(path) if path else None, port=port, store_url=store, read_only=read_only)

    from oddlot._dashboards.server import serve

    serve(settings)

"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_CONFIG = Path("oddlot.toml")

ConfigPath = Annotated[Path, typer.Option("--config", "-c", help="The configuration file.")]
Files = Annotated[list[str], typer.Argument(metavar="FILE...", help="Files, folders or globs; - for standard input.")]
Sort = Annotated[bool, typer.Option("--sort", help="Take the records in time order, not file order.")]

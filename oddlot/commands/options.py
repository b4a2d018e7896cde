"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

DEFAULT_CONFIG = Path("oddlot.toml")

ConfigPath = Annotated[Path, typer.Option("--config", "-c", help="The configuration file.")]
Files = Annotated[list[str], typer.Argument(metavar="FILE...", help="Files, folders or globs; - for standard input.")]
FilesOrSource = Annotated[
    list[str] | None,
    typer.Argument(metavar="[FILE]...", help="Files, folders or globs; - for standard input; or else the [source]."),
]
Sort = Annotated[bool, typer.Option("--sort", help="Take the records in time order, not file order.")]
Decimal = Annotated[
    Literal[".", ","] | None, typer.Option("--decimal", help="The decimal mark, where the data cannot show it.")
]
DateOrder = Annotated[
    Literal["day-first", "month-first", "year-first"] | None,
    typer.Option("--date-order", help="How to read 01/02/2024, where the data cannot show it."),
]

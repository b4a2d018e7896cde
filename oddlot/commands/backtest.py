"""`oddlot backtest`"""

from pathlib import Path
from typing import Annotated

import typer

from oddlot.commands.options import DEFAULT_CONFIG, ConfigPath, FilesOrSource
from oddlot.commands.terminal import printable, progress_bar


def backtest(
    files: FilesOrSource = None,
    report: Annotated[Path, typer.Option(metavar="F.html", help="The page to write.")] = Path("backtest.html"),
    config: ConfigPath = DEFAULT_CONFIG,
    against: Annotated[Path | None, typer.Option(metavar="CONFIG", help="A configuration to compare with.")] = None,
    label: Annotated[str | None, typer.Option(metavar="COLUMN", help="A column that marks known errors.")] = None,
    label_value: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What marks an error there, if not 1, true or yes.")
    ] = None,
) -> None:
    """Report what the monitor would have found in past files."""
    from oddlot._monitor.config import load_config

    settings = load_config(config)

    from oddlot._replay.backtest import backtest as run_backtest
    from oddlot._replay.backtest.conclusion import summary_lines

    with progress_bar("Backtesting") as on_progress:
        result = run_backtest(
            files or None,
            settings,
            report=report,
            against=against,
            label=label,
            label_value=label_value,
            progress=on_progress,
        )
    for note in result.notes:
        typer.echo(printable(note), err=True)
    for line in (*summary_lines(result), f"Wrote the report to {report}."):
        typer.echo(printable(line))

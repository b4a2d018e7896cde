"""The `oddlot` command."""

import sys

import typer

from oddlot._monitor.errors import OddlotError
from oddlot.commands import desk, store, upkeep
from oddlot.commands.backtest import backtest
from oddlot.commands.dashboard import dashboard
from oddlot.commands.demo import demo
from oddlot.commands.init import init
from oddlot.commands.publish import publish
from oddlot.commands.replay import replay
from oddlot.commands.run import run
from oddlot.commands.scan import scan

app = typer.Typer(
    help="Watch a feed of financial transactions: few alerts, each explained.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo)
app.command()(init)
app.command()(backtest)
app.command()(run)
app.command()(replay)
app.command()(publish)
app.command()(scan)
app.command()(dashboard)
for command in (*desk.COMMANDS, *store.COMMANDS, *upkeep.COMMANDS):
    app.command()(command)


@app.callback()
def _root() -> None:
    pass


def main() -> None:
    try:
        app()
    except OddlotError as error:
        print(f"oddlot: {error}", file=sys.stderr)
        sys.exit(2)

"""`oddlot demo`"""

import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from oddlot._monitor.errors import OddlotError
from oddlot.commands.options import DEFAULT_CONFIG


def demo(
    write: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Only write the simulated feed and its configuration.")
    ] = None,
    feed_only: Annotated[
        bool, typer.Option("--feed-only", help="Only send the simulated feed, to the configured topic.")
    ] = False,
    config: Annotated[
        Path | None, typer.Option("--config", "-c", help=f"For --feed-only; {DEFAULT_CONFIG} by default.")
    ] = None,
) -> None:
    """Watch a simulated FX feed with faults, on an embedded broker."""
    if write and feed_only:
        raise OddlotError("Choose either --write or --feed-only.")
    if config and not feed_only:
        raise OddlotError("The demo makes its own configuration. Leave out --config, or add --feed-only.")
    if write:
        from oddlot._replay.demo.sample import write_sample

        for path in write_sample(write):
            typer.echo(f"Wrote {path}.")
        return

    for name in {"SIGINT", "SIGTERM", "SIGHUP"} & set(signal.Signals.__members__):
        if name != "SIGHUP" or signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As under nohup.
            signal.signal(signal.Signals[name], signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        if feed_only:
            from oddlot._monitor.config import load_config
            from oddlot._replay.demo.feeding import feed_topic

            feed_topic(load_config(config or DEFAULT_CONFIG).kafka, typer.echo)
        else:
            from oddlot._replay.demo.stage import run_demo

            run_demo(typer.echo)
    typer.echo("Stopped.")

"""`oddlot run`"""

import os
import signal
import time
from threading import Event, Thread
from typing import Annotated

import typer

from oddlot.commands.options import DEFAULT_CONFIG, ConfigPath

STOP_SECONDS = 15


def run(
    config: ConfigPath = DEFAULT_CONFIG,
    stop_at_end: Annotated[bool, typer.Option("--stop-at-end", help="Stop cleanly once all has been read.")] = False,
) -> None:
    """Watch the folder, table or Kafka topic: store alerts and incidents, and serve metrics."""
    stop = Event()

    def stop_in_time() -> None:
        stop.set()
        time.sleep(STOP_SECONDS)
        os._exit(0)  # It is stuck compiling, or on a dead connection. Even a kill loses nothing.

    def ask_to_stop(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # A second one ends the process at once.
        Thread(target=stop_in_time, daemon=True).start()  # The interrupted code may hold the event's lock.

    signal.signal(signal.SIGINT, ask_to_stop)
    signal.signal(signal.SIGTERM, ask_to_stop)

    from oddlot._monitor.config import load_config

    settings = load_config(config)
    settings.require_feed("`oddlot run`")

    from oddlot._monitor.live.logs import log_to_stderr
    from oddlot._monitor.live.service import run_monitor
    from oddlot._replay.sources.choosing import source_type

    log_to_stderr()
    run_monitor(settings, stop, stop_at_end, source_type(settings))

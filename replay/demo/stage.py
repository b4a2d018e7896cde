"""Starts the demo's parts, tells what the monitor finds, and stops them all."""

import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from oddlot._monitor.config import Config, load_config
from oddlot._monitor.config.dashboard import Dashboard
from oddlot._monitor.config.outputs import Metrics
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.kafka.embedded import embedded_broker
from oddlot._replay.demo.commentary import Commentary
from oddlot._replay.demo.feeding import TICK_SECONDS, paced_parts, weeks
from oddlot._replay.publish import Publisher
from oddlot._replay.simulation import CONFIG_TOML

LOOPBACK = "127.0.0.1"
# The embedded broker keeps only its last 5 MiB, so the feed never runs further than this ahead of the monitor.
MOST_RECORDS_AHEAD = 2_000


def run_demo(say: Callable[[str], None]) -> None:
    """Run until interrupted. Everything is kept in a temporary folder."""
    with ExitStack() as parts:
        path = Path(parts.enter_context(TemporaryDirectory(prefix="oddlot-demo-")), "oddlot.toml")
        config = _configure(path, parts.enter_context(embedded_broker()))
        commentary = parts.enter_context(Commentary(config.store, say))
        checks = [parts.enter_context(_command(name, path)) for name in ("run", "dashboard")]
        say(_greeting(config, path))

        # Without keys all records take one partition, and keep their order, so every demo finds the same.
        unkeyed = config.model_copy(update={"fields": config.fields.model_copy(update={"reporter": None})})
        publisher, frames = parts.enter_context(Publisher(unkeyed)), weeks()
        publisher.send(next(frames))
        for part in paced_parts(frames):
            while True:
                for check in checks:
                    check()
                if publisher.sent - commentary.catch_up() <= MOST_RECORDS_AHEAD:
                    break
                time.sleep(TICK_SECONDS)
            publisher.send(part)


def _configure(path: Path, brokers: str) -> Config:
    services = f"""
[kafka]
brokers = "{brokers}"
options = {{ "compression.type" = "zstd", partitioner = "consistent", "sticky.partitioning.linger.ms" = 0 }}

[store]
url = "sqlite:///{path.with_name("oddlot.db").as_posix()}"

[metrics]
listen = "{LOOPBACK}:{_free_port(Metrics().address[1])}"

[dashboard]
port = {_free_port(Dashboard().port)}
"""
    path.write_text(CONFIG_TOML + services, encoding="utf-8")
    return load_config(path)


def _free_port(usual: int) -> int:
    with suppress(OSError), socket.create_server((LOOPBACK, usual)):
        return usual
    with socket.create_server((LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def _command(name: str, config: Path) -> Iterator[Callable[[], None]]:
    """Run an oddlot command, and give a function that raises if it has ended."""
    log = config.with_name(f"{name}.log")

    def check() -> None:
        if process.poll() is not None:
            last_words = "\n".join(log.read_text("utf-8", "replace").splitlines()[-3:])
            raise OddlotError(f"The demo's `oddlot {name}` ended with status {process.returncode}.\n{last_words}")

    command = [sys.executable, "-m", "oddlot", name, "--config", config.name]
    with (
        log.open("wb") as output,
        subprocess.Popen(command, cwd=config.parent, stdin=subprocess.DEVNULL, stdout=output, stderr=output) as process,
    ):
        try:
            yield check
        finally:
            process.kill()  # Its store is about to be deleted, so there is nothing to save.


def _greeting(config: Config, path: Path) -> str:
    return f"""\
Dashboard      http://{LOOPBACK}:{config.dashboard.port}
Metrics        http://{config.metrics.listen}/metrics
Broker         {config.kafka.brokers}, topic {config.kafka.topic}
Configuration  {path}

Twelve fictitious banks report FX trades, one of them in a file each night.
The monitor learns from their first week, which comes at once.
Then a day passes in 40 seconds, and something goes wrong every few hours. Ctrl-C stops everything.
Starting the monitor. The first time, it compiles for about half a minute.
"""

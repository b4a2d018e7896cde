"""A topic, a store and a configuration in a folder, and ways to run monitors on them and see what they did."""

import itertools
import json
import multiprocessing
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Event
from urllib.request import urlopen

import polars as pl
import sqlalchemy as sa
from kafka.partitioner import murmur2
from polars.testing import assert_frame_equal
from prometheus_client.parser import text_string_to_metric_families

from oddlot import cli
from oddlot._monitor.config import load_config
from oddlot._monitor.engine import Engine
from oddlot._monitor.live.service import run_monitor
from oddlot._monitor.outcome import ALERTS, INCIDENTS
from oddlot._monitor.store import Store, schema
from oddlot._replay.publish import Publisher
from oddlot._replay.run import Results
from oddlot._replay.simulation import CONFIG_TOML, faulty_feed
from oddlot._replay.sources.choosing import source_type
from tests.feeds import batch_of
from tests.support import ODDLOT, free_port, wait_for

# What a replay of a frame cannot know, or keeps no context for.
NOT_COMPARED = ("position", "record", "slice_id")


@cache
def trades(per_day=400):
    """Two weeks of the simulated feed, with every kind of fault."""
    return faulty_feed(2, per_day)[0]


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {toml(item)}" for key, item in value.items()) + "}"
    return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)


def _run_command(arguments, log):
    sys.argv[1:], sys.stderr = arguments, log.open("w")
    cli.main()


class Site:
    def __init__(self, broker, folder, partitions=1, base=CONFIG_TOML, **sections):
        self.broker, self.folder = broker, folder
        self.topic = broker.topic(partitions)
        self._sections = tomllib.loads(base) | {
            "kafka": {"brokers": broker.address, "topic": self.topic, "group": self.topic},
            "store": {"url": f"sqlite:///{folder}/oddlot.db"},
        }
        self.path = folder / "oddlot.toml"
        self.configure(**sections)
        self._processes, self._numbers, self._monitor = ExitStack(), itertools.count(), None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._processes.close()

    def configure(self, **sections):
        """Change some keys. Each configuration has a metrics port of its own unless it names one."""
        for name, keys in {"metrics": {"listen": f"127.0.0.1:{free_port()}"}, **sections}.items():
            self._sections[name] = self._sections.get(name, {}) | keys
        self.path.write_text("".join(f"{name} = {toml(keys)}\n" for name, keys in self._sections.items()))
        self.config = load_config(self.path)

    def publish(self, frame):
        with Publisher(self.config) as publisher:
            publisher.send(frame)

    def run(self):
        """Run a monitor in this process until it has caught up."""
        return run_monitor(self.config, Event(), True, source_type(self.config))

    @contextmanager
    def running(self):
        """Run a monitor in a thread, and give its future."""
        stop = Event()
        self.received()  # Creates the store: Alembic cannot run in two threads at once.
        with ThreadPoolExecutor(1) as pool:
            self._monitor = pool.submit(run_monitor, self.config, stop, False, source_type(self.config))
            try:
                yield self._monitor
            finally:
                stop.set()

    def spawn(self):
        """Start `oddlot run`, with its log in the file `process.log`."""
        arguments, log = self._next_command()
        with log.open("w") as stderr:
            process = subprocess.Popen([ODDLOT, *arguments], stderr=stderr)
        self._processes.callback(process.wait)
        return self._own(process, log)

    def fork(self):
        """The same as a `multiprocessing.Process` whose imports are done, which starts in a quarter of the time."""
        arguments, log = self._next_command()
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload([__name__])
        process = context.Process(target=_run_command, args=(arguments, log))
        process.start()
        self._processes.callback(process.join)
        return self._own(process, log)

    def _next_command(self):
        path = self.folder / f"{next(self._numbers)}.toml"
        path.write_text(self.path.read_text())
        path.with_suffix(".log").touch()
        return ["run", "--config", str(path)], path.with_suffix(".log")

    def _own(self, process, log):
        process.log = log
        self._processes.callback(process.kill)
        return process

    def table(self, name, *columns):
        table = schema.metadata.tables[name]
        with Store(self.config.store, create=True) as store:
            return store.frame(sa.select(*(table.c[column] for column in columns or table.c.keys())))

    def received(self):
        return self.table("streams", "received")["received"].sum()

    def await_received(self, count, seconds=120):
        def has_enough():
            if self._monitor and self._monitor.done():
                self._monitor.result()  # Raises whatever ended it.
            return self.received() >= count

        wait_for(has_enough, seconds)

    def metric(self, name, **labels):
        with urlopen(f"http://{self.config.metrics.listen}/metrics") as page:
            families = list(text_string_to_metric_families(page.read().decode()))
        samples = (sample for family in families for sample in family.samples if sample.name == name)
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def assert_counted_once(self, count):
        assert self.received() == self.table("counts", "received")["received"].sum() == count
        alerts = self.table("alerts", "position", "field", "detector", "cause")
        assert len(alerts) and not alerts.is_duplicated().any()
        assert not self.table("rejects", "position").is_duplicated().any()

    def assert_equals_replay(self, frame, partitions=None):
        """With `partitions`, each is replayed by an engine of its own, as in partition mode."""
        streams = {
            name: str((murmur2(name.encode()) & 0x7FFFFFFF) % partitions) if partitions else ""
            for name in frame["BANK_NAME"].unique()
        }
        replayed = Results()
        for (stream,), part in frame.group_by(pl.col("BANK_NAME").replace_strict(streams)):
            replayed.add(Engine(self.config, stream=stream).process(batch_of(part, self.config)))
        self.assert_counted_once(len(frame))
        columns = [name for name in ALERTS if name not in NOT_COMPARED]
        alerts, incidents = self.table("alerts", *columns), self.table("incidents").filter(~pl.col("wall_clock"))
        assert_frame_equal(alerts, replayed.alerts.select(columns), check_row_order=False, check_exact=True)
        assert_frame_equal(incidents.select(INCIDENTS.names()), replayed.incidents, check_row_order=False)

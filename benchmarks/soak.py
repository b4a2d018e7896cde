"""The long trials of the live monitor: `python -m benchmarks.soak [kills] [partitions] [growth] [folder] [table]`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.timing import scaled, scratch
from tests.monitor.live import drills
from tests.monitor.live.site import Site, trades
from tests.replay.sources import drills as source_drills
from tests.replay.sources.sites import FolderSite, TableSite
from tests.services.kafka import Broker, apache_kafka
from tests.services.postgres import Postgres

MOST_BYTES = 1e9


def kills(broker: Broker, folder: Path) -> None:
    feed, count = trades(10_000), scaled(100)
    with Site(broker, folder) as site:
        drills.kill_repeatedly(site, feed, count)
        site.assert_equals_replay(feed)
        found = f"{len(site.table('alerts')):,} alerts and {len(site.table('incidents')):,} incidents"
    print(f"After {count} kills in {len(feed):,} records, the store's {found} equal an unbroken replay's.")


def partitions(broker: Broker, folder: Path) -> None:
    feed, count = trades(10_000), scaled(20)
    with Site(broker, folder, partitions=4) as site:
        drills.kill_repeatedly(site, feed, count)
        site.assert_counted_once(len(feed))
    print(f"After {count} kills on 4 partitions, each of {len(feed):,} records is counted once and no alert twice.")


def growth(broker: Broker, folder: Path) -> None:
    size, memory, cpu = scaled(1_000_000), [], [0.0]
    with Site(broker, folder, base=drills.GROWING) as site:
        site.run()  # Compiling, which happens once after installing, would keep about 200 MB for that run.
        monitor = site.spawn()
        for resident, used in drills.grow(site, 20, size):
            memory.append(resident)
            cpu.append(used)
            each = (cpu[-1] - cpu[-2]) / size * 1e6
            print(f"{len(memory) * size:>11,} records {resident / 1e6:5.0f} MB {each:5.1f} µs of CPU each", flush=True)
        status = Path(f"/proc/{monitor.pid}/status").read_text()
    peak, costs = 1024 * int(status.partition("VmHWM:")[2].split()[0]), np.diff(cpu)
    print(f"Peak memory: {peak / 1e6:.0f} MB.")
    # The caps are reached within the first quarter.
    assert peak < MOST_BYTES, "Memory passed 1 GB."
    assert median(memory[15:]) < 1.1 * median(memory[5:10]), "Memory is not flat."
    assert median(costs[15:]) < 1.3 * median(costs[5:10]), "The monitor has slowed."


def folder(_: object, place: Path) -> None:
    (files, settings), count = source_drills.credit_days(), scaled(20)
    with FolderSite(place, settings) as site:
        found = source_drills.drill_folder(site, files, count)
    print(
        f"After {count} kills in {found['received']:,} records from files, {found['alerts']:,} alerts equal a replay's."
    )


def table(server: Postgres, place: Path) -> None:
    (files, settings), count = source_drills.credit_days(), scaled(20)
    with TableSite(place, server.new_database(), settings) as site:
        found = source_drills.drill_table(site, files, count)
    print(f"After {count} kills, each of {found['received']:,} rows from concurrent writers is counted once.")


@contextmanager
def postgresql() -> Iterator[Postgres]:
    with TemporaryDirectory(prefix="oddlot-postgres-") as place:
        server = Postgres(Path(place))
        server.start()
        try:
            yield server
        finally:
            server.stop("immediate")


SERVERS = {kills: apache_kafka, partitions: apache_kafka, growth: apache_kafka, folder: nullcontext, table: postgresql}
TRIALS = {trial.__name__: trial for trial in SERVERS}

if __name__ == "__main__":
    for trial in map(TRIALS.__getitem__, sys.argv[1:] or TRIALS):
        with SERVERS[trial]() as server, scratch() as place:
            trial(server, Path(place))

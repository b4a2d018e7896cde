"""What every speed benchmark shares: a row of the table, and clocks."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from rich.console import Console
from rich.table import Table
from rich.text import Text

ODDLOT = str(Path(sys.executable).with_name("oddlot"))
SHARED = Path(__file__).parent.parent.parent / "shared"
# BENCH_SCALE=0.02 makes a smoke test of a benchmark. Its figures then mean little.
SCALE = float(os.environ.get("BENCH_SCALE", "1"))


@dataclass(frozen=True)
class Row:
    """One measurement. In a unit that ends in "/s" more is better; in any other, less."""

    work: str
    value: float
    unit: str  # "records/s", "s", "ms", "MB", ...
    peer: str = ""
    peer_value: float | None = None  # In the same unit, from the same run.
    target: str = ""

    @property
    def ratio(self) -> float | None:
        """How many times better than the peer."""
        if not self.peer_value or not self.value:
            return None
        return self.value / self.peer_value if self.unit.endswith("/s") else self.peer_value / self.value


class Timing(NamedTuple):
    wall: float
    cpu: float  # Of all threads.
    peak_bytes: int = 0  # Known only for a command.


def scaled(size: int) -> int:
    return max(1, round(size * SCALE))


def timed(work: Callable[[], object], repeats: int = 1) -> Timing:
    """The quickest of some calls in this process."""

    def once() -> Timing:
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        return Timing(time.perf_counter() - wall, time.process_time() - cpu)

    return min(once() for _ in range(repeats))


# A child's peak memory starts at its parent's, so a small process stands between this one and the command.
_MEASURE_CHILD = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss)
sys.exit(status)
"""


def timed_command(*arguments: object, repeats: int = 1, **options: Any) -> Timing:
    """The quickest of some runs of `oddlot`, start-up included. Options go to `subprocess.run`."""

    def once() -> Timing:
        command = [sys.executable, "-c", _MEASURE_CHILD, ODDLOT, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, **options)
        if done.returncode:
            raise RuntimeError(f"oddlot {arguments[0]} failed: {done.stderr}")
        wall, cpu, peak = map(float, done.stdout.split())
        return Timing(wall, cpu, int(peak) * (1 if sys.platform == "darwin" else 1024))

    return min(once() for _ in range(repeats))


def scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="oddlot-bench-")


def print_rows(rows: Iterable[Row]) -> None:
    table = Table("Work", "oddlot", "Peer", "Peer's", "Times better", "Target", box=None, pad_edge=False)
    for number in (1, 3, 4):
        table.columns[number].justify = "right"
    for row in rows:
        cells = row.work, f"{_figure(row.value)} {row.unit}", row.peer, _figure(row.peer_value), _figure(row.ratio)
        table.add_row(*map(Text, (*cells, row.target)))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


def _figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"

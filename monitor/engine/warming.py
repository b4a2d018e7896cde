"""Has the kernels compiled before records need them, by running throwaway engines over made-up records."""

import gc
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import numpy as np
import polars as pl

from oddlot._detectors.density.scorer import _run as score
from oddlot._detectors.kernel_cache import awaits_caching
from oddlot._detectors.state import Array
from oddlot._monitor.checks.rhythm.judging import take_records
from oddlot._monitor.checks.shift.following import follow
from oddlot._monitor.config import Config, parse_config
from oddlot._monitor.engine.core import Engine
from oddlot._monitor.outcome import Batch, Original
from oddlot._monitor.records import type_records

RECORDS = 1_100  # Enough to fill every window.
# The kernels that take longest to compile, by the name of their detector or check.
SLOWEST = {"density": score, "rhythm": take_records, "shifts": follow}
FIELDS = {"time": "time", "values": ["value"]}


def warm_up(config: Config) -> None:
    """Load or compile the kernels that a configuration uses."""
    Engine(config).process(made_up(config))


def made_up(config: Config, **given: Array) -> Batch:
    random = np.random.default_rng(0)
    columns: dict[str, Array] = dict.fromkeys(config.columns, np.arange(RECORDS) % 2)
    columns |= {name: random.lognormal(size=RECORDS) for name in config.fields.values}
    columns[config.fields.time] = np.datetime64("2024-01-01", "us") + np.arange(RECORDS) * np.timedelta64(1, "m")
    return type_records(pl.DataFrame(columns | given), config, lambda places: [Original("", None)] * len(places))


@cache
def compile_side_by_side() -> None:
    """Numba compiles one kernel at a time, so the slowest each get a process, and come back through the cache."""
    missing = [name for name, kernel in SLOWEST.items() if awaits_caching(kernel._prepare())]
    if len(missing) < 2 or (os.cpu_count() or 1) < 2:
        return
    config = parse_config({"fields": FIELDS | {"id": "id", "action": "action"}})
    with _rarely_collecting(), ExitStack() as processes:
        corrected = made_up(config, id=np.arange(RECORDS) // 2, action=np.resize(["NEWT", "CORR"], RECORDS))
        Engine(config).rehearse(corrected, lambda _: False)  # First what all of them need, so that it is done once.
        for name in missing:  # One that fails only leaves its kernel to this process.
            processes.enter_context(
                subprocess.Popen([sys.executable, "-P", "-m", __name__, name], stderr=subprocess.DEVNULL)
            )
        Engine(config).rehearse(corrected, lambda name: name not in missing)


@contextmanager
def _rarely_collecting() -> Iterator[None]:
    """The garbage collector would take an eighth of the time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


if __name__ == "__main__":
    plain = parse_config({"fields": FIELDS})
    with _rarely_collecting():
        Engine(plain).rehearse(made_up(plain), sys.argv[1].__eq__)

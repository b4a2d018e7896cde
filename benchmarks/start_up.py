"""How long a user waits before anything happens."""

import os
from pathlib import Path

from benchmarks.timing import Row, print_rows, scratch, timed_command
from benchmarks.workloads import simulated_fx


def measure() -> list[Row]:
    with scratch() as folder:
        path = simulated_fx(1_000).write(Path(folder, "few.csv"))
        empty_caches = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/kernels", "XDG_CACHE_HOME": f"{folder}/cache"}
        first = timed_command("replay", path, cwd=folder, env=empty_caches)
        later = timed_command("replay", path, cwd=folder, env=empty_caches, repeats=3)
    return [
        Row("oddlot --help", timed_command("--help", repeats=5).wall, "s", target="0.3 s"),
        Row("replay of 1,000 records, first run", first.wall, "s", target="15 s"),
        Row("replay of 1,000 records, kernels cached", later.wall, "s", target="2 s"),
    ]


if __name__ == "__main__":
    print_rows(measure())

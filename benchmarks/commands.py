"""`oddlot export` and the Python API, on the simulated FX feed."""

from pathlib import Path

import polars as pl

import oddlot
from benchmarks.replay import river_rate
from benchmarks.timing import Row, print_rows, scaled, scratch, timed, timed_command
from benchmarks.workloads import simulated_fx

STORE = "sqlite:///oddlot.db"
RULE_THAT_ALL_BREAK = '[[rules]]\nfield = "ORIGINAL_UTI"\nrequired = true\n'


def python_api(records: int) -> Row:
    workload = simulated_fx(records)
    oddlot.replay(workload.frame.head(2_000), workload.config)
    seconds = timed(lambda: oddlot.replay(workload.frame, workload.config)).wall
    rate = len(workload.frame) / seconds
    return Row("oddlot.replay, on a frame", rate, "records/s", "river stack, from CSV", river_rate(workload))


def export(alerts: int) -> list[Row]:
    workload, rows = simulated_fx(alerts), []
    with scratch() as folder:
        path = workload._replace(toml=workload.toml + RULE_THAT_ALL_BREAK).write(Path(folder, "trades.csv"))
        timed_command("replay", path, "--store", STORE, cwd=folder)
        for name in ("alerts.parquet", "alerts.csv"):
            seconds = timed_command("export", "--alerts", name, cwd=folder).wall
            stored = len(pl.read_parquet(Path(folder, "alerts.parquet")))
            rows.append(Row(f"export of {stored:,} alerts to {Path(name).suffix}", seconds, "s"))
    return rows


def measure() -> list[Row]:
    return [python_api(scaled(500_000)), *export(scaled(50_000))]


if __name__ == "__main__":
    print_rows(measure())

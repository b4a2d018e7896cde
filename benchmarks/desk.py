"""The worklist and a scorecard on a million alerts, against one plain GROUP BY over the same table.

The store is a hard one: every alert is in the scorecard's seven months, a third are rule breaches, a third have been
corrected, and two thirds still need a person, in 2,000 items of 40 reporters.
"""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import Row, print_rows, scaled, scratch, timed
from oddlot._monitor.store import Store
from oddlot._monitor.store.results import write_outcome
from oddlot._replay.desk import Desk
from tests.monitor.store.outcomes import SCHEMAS, count, outcome

ALERTS, BATCH, REPORTERS, FIELDS, DAYS = 1_000_000, 50_000, 40, 25, 210
START = datetime(2024, 1, 1, tzinfo=UTC)


def _alerts(first: int, size: int, total: int) -> pl.DataFrame:
    random, serial = np.random.default_rng(first), pl.col("serial")
    frame = pl.DataFrame({"serial": np.arange(first, first + size), "draw": random.integers(0, 1 << 30, size)})
    time = pl.lit(START) + pl.duration(seconds=serial * DAYS * 86_400 // total)
    is_breach, is_corrected = serial % 3 == 0, serial // 3 % 3 == 0
    frame = frame.with_columns(
        alert_id=serial.hash().cast(pl.String),
        record_id=pl.format("T{}", serial),
        time=time,
        reporter=pl.format("Bank {}", pl.col("draw") % REPORTERS),
        field=pl.format("FIELD{}", pl.col("draw") // REPORTERS % FIELDS),
        detector=pl.when(is_breach).then(pl.lit("rule")).otherwise(pl.lit("density")),
        cause=pl.when(is_breach).then(pl.lit("broken rule")).otherwise(pl.lit("unusual")),
        status=pl.when(is_corrected).then(pl.lit("corrected")).otherwise(pl.lit("open")),
        resolved_at=pl.when(is_corrected).then(time + timedelta(days=2)),
        explanation=pl.lit("x" * 150),
        record=pl.lit("x" * 300),
    )
    schema = SCHEMAS["alerts"]
    return pl.concat([pl.DataFrame(schema=schema), frame.drop("draw")], how="diagonal_relaxed").cast(schema)


def fill(store: Store, total: int) -> None:
    hours = (START + timedelta(days=day, hours=hour) for day in range(DAYS) for hour in range(8, 18))
    counts = [count(50, bucket=hour, reporter=f"Bank {n}") for hour in hours for n in range(REPORTERS)]
    with store.writing() as connection:
        write_outcome(connection, outcome(counts=counts), "", historical=False)
        for first in range(0, total, BATCH):
            write_outcome(connection, outcome(alerts=_alerts(first, min(BATCH, total - first), total)), "", False)


def measure_on(path: Path, total: int) -> list[Row]:
    with closing(sqlite3.connect(path)) as database:
        query = "SELECT reporter, field, cause, count(*) FROM alerts NOT INDEXED GROUP BY 1, 2, 3"
        peer = "one GROUP BY in sqlite3", timed(lambda: database.execute(query).fetchall()).cpu
    with Store(f"sqlite:///{path}") as store:
        desk = Desk(store)
        steps = {"Worklist": desk.worklist, "Scorecard": lambda: desk.scorecard("2024-07")}
        return [
            Row(f"{name}, {total:,} alerts (CPU)", timed(step, repeats=3).cpu, "s", *peer, target="under 1 s")
            for name, step in steps.items()
        ]


def measure() -> list[Row]:
    with scratch() as folder:
        with Store(f"sqlite:///{folder}/store.db", create=True) as store:
            fill(store, scaled(ALERTS))
        return measure_on(Path(folder, "store.db"), scaled(ALERTS))


if __name__ == "__main__":
    print_rows(measure())

"""The store against the same work done with `sqlite3` and a file alone."""

import sqlite3
from pathlib import Path

import numpy as np

from benchmarks.timing import Row, print_rows, scaled, scratch, timed
from oddlot._monitor.engine import Engine
from oddlot._monitor.outcome import Original, Outcome
from oddlot._monitor.records import type_records
from oddlot._monitor.store import Store, StreamWriter
from oddlot._replay.simulation import faulty_feed, feed_config

BATCH = 10_000


def measure() -> list[Row]:
    config = feed_config()
    engine = Engine(config, context=True)
    feed, _ = faulty_feed(weeks=2, per_day=scaled(50_000))
    original = Original("transactions:0:0", "x" * 300)
    batches = (type_records(part, config, lambda rows: [original] * len(rows)) for part in feed.iter_slices(BATCH))
    outcomes = [engine.process(batch) for batch in batches]
    state = engine.snapshot()
    with scratch() as folder, Store(f"sqlite:///{folder}/oddlot.db", create=True) as store:
        writer = StreamWriter(store)
        commits = timed(lambda: [writer.commit(outcome, {0: 0}, b"") for outcome in outcomes])
        bare = timed(lambda: _store_alerts_alone(Path(folder) / "bare.db", outcomes))
        first = timed(lambda: writer.snapshot(state))
        writer.snapshot(state)
        unchanged = timed(lambda: writer.snapshot(state))
        file = timed(lambda: np.savez(Path(folder) / "state.npz", **state))
    peer = "sqlite3, alerts alone and no index"
    return [
        Row("Store batches (CPU)", len(feed) / commits.cpu, "records/s", peer, len(feed) / bare.cpu),
        Row("Snapshot, whole", first.wall * 1000, "ms", "numpy.savez", file.wall * 1000),
        Row("Snapshot, nothing changed", unchanged.wall * 1000, "ms", "numpy.savez", file.wall * 1000),
    ]


def _store_alerts_alone(path: Path, outcomes: list[Outcome]) -> None:
    columns = outcomes[0].alerts.columns
    database = sqlite3.connect(path)
    database.execute(f"CREATE TABLE alerts ({', '.join(columns)})")
    for outcome in outcomes:
        with database:
            rows = outcome.alerts.cast({"time": int}).rows()
            database.executemany(f"INSERT INTO alerts VALUES ({', '.join('?' * len(columns))})", rows)
    database.close()


if __name__ == "__main__":
    print_rows(measure())

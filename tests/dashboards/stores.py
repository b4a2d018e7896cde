"""Stores for the dashboard's tests and its benchmark."""

import sqlite3
from contextlib import closing

from oddlot._monitor.engine import Engine
from oddlot._monitor.store import Store, StreamWriter, schema
from oddlot._monitor.store.history import HistoryWriter
from oddlot._replay.reading import FeedFiles
from oddlot._replay.run import replay_batches
from oddlot._replay.simulation import PLANTED, faulty_feed, feed_config
from tests.monitor.store.outcomes import outcome


def write(url, **rows):
    """Add hand-made rows as a running monitor would."""
    with Store(url, create=True) as store:
        writer = StreamWriter(store)
        writer.recover()
        writer.commit(outcome(**rows), {0: writer.received + 10}, b"")
        writer.heartbeat(0)


def replayed(path, per_day=4_000):
    """Two weeks of the simulated feed, through the real engine."""
    config, feed = feed_config(), path.with_suffix(".parquet")
    faulty_feed(per_day=per_day)[0].drop(PLANTED).write_parquet(feed)
    engine = Engine(config, context=True)
    with HistoryWriter(f"sqlite:///{path}", engine) as history:
        for result in replay_batches(FeedFiles([str(feed)], config, whole=True).batches(), engine):
            history.write(result)
    return f"sqlite:///{path}"


def grow(path, alerts):
    """Repeat an SQLite store's alerts, incidents and rejects, each time earlier, until it holds so many alerts."""
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA synchronous = OFF")
        copies = -(-alerts // database.execute("SELECT count(*) FROM alerts").fetchone()[0]) - 1
        indexes = database.execute(
            "SELECT name, sql FROM sqlite_master WHERE type = 'index' AND sql NOT NULL"
        ).fetchall()
        for name, _ in indexes:
            database.execute(f"DROP INDEX {name}")
        for table in (schema.alerts, schema.incidents, schema.rejects) if copies else ():
            columns = [column for column in table.columns if column.name != "id"]
            database.execute(
                f"WITH RECURSIVE copy(n) AS (SELECT {copies} UNION ALL SELECT n - 1 FROM copy WHERE n > 1) "
                f"INSERT INTO {table.name} ({', '.join(column.name for column in columns)}) "
                f"SELECT {', '.join(map(_in_copy, columns))} FROM copy CROSS JOIN {table.name}"
            )
        for _, statement in indexes:
            database.execute(statement)


def _in_copy(column):
    if column.name in ("alert_id", "incident_id", "record_id"):
        return f"{column.name} || '-' || n"
    if column.name in ("time", "opened_at", "closed_at"):
        known = "coalesce(closed_at, updated_at)" if column.name == "closed_at" else column.name
        return f"datetime({known}, -(336 + 5 * n) || ' hours') || '.000000'"
    return column.name

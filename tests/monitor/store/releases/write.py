"""Writes this release's store, which every later one must open: `python -m tests.monitor.store.releases.write`.

Run it when making a release. The files of earlier releases are never written again.
"""

import lzma
import sqlite3
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from oddlot._monitor.engine import Engine
from oddlot._monitor.store import Store, StreamWriter, schema
from oddlot._monitor.store.triage import Triage
from tests.feeds import batch_of, configured, scaled, trades

FOLDER = Path(__file__).parent
RECORDS = 3000


def feed():
    """The stores hold the first RECORDS of these, which end inside a shift."""
    shifted = (pl.int_range(pl.len()) >= RECORDS - 200) & (pl.col("bank") == "North")
    return scaled(trades(RECORDS + 500), shifted, 0.001, "leg1", "leg2")


def fill(store):
    engine, writer = Engine(configured(), context=True), StreamWriter(store, outbox=True)
    writer.commit(engine.process(batch_of(feed()[:RECORDS], engine.config)), {0: RECORDS}, b"")
    writer.snapshot(engine.snapshot())
    writer.release()
    desk = Triage(store, "fixture")
    desk.judge("error", desk.alerts(limit=1)["alert_id"].to_list(), note="in thousands")
    desk.mute("520w", reporter="West")
    with store.writing() as connection:
        connection.execute(schema.streams.update().values(owner="fixture"))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        with Store(f"sqlite:///{folder}/store.db", create=True) as store:
            fill(store)
        with closing(sqlite3.connect(f"{folder}/store.db")) as database:
            database.execute("VACUUM")
        target = FOLDER / f"{version('oddlot')}.db.xz"
        target.write_bytes(lzma.compress(Path(folder, "store.db").read_bytes()))
    print(f"Wrote {target} ({target.stat().st_size:,} bytes).")

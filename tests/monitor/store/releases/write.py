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
ROW = pl.int_range(pl.len())


def feed():
    """The stores hold the first RECORDS of these, which end inside a shift."""
    shifted = (ROW >= RECORDS - 200) & (pl.col("bank") == "North")
    return scaled(trades(RECORDS + 500), shifted, 0.001, "leg1", "leg2")


def case_of(release):
    """The configuration and feed of a release's store. Since 0.2.0 they give every check something to keep."""
    if release == "0.1.0":
        return configured(), feed()
    corrects = ROW % 50 == 49
    amended = feed().with_columns(
        action=pl.when(corrects).then(pl.lit("CORR")).otherwise(pl.lit("NEWT")),
        original=pl.when(corrects).then(pl.col("id").shift(20)),
        book=pl.when(corrects | (ROW % 3 == 0)).then(pl.lit("rates")).otherwise(pl.lit("credit")),
        currency=pl.col("pair").str.tail(3),
    )
    rules = [{"field": "currency", "determined_by": "pair"}]
    return configured({"action": "action", "reference": "original"}, rules=rules), amended


def fill(store):
    config, records = case_of(version("oddlot"))
    engine, writer = Engine(config, context=True), StreamWriter(store, outbox=True)
    writer.commit(engine.process(batch_of(records[:RECORDS], config)), {0: RECORDS}, b"")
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

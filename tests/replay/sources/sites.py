"""Sites whose records come through a folder or a table. They serve the same tests and drills as a topic's."""

import itertools
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import polars as pl

from oddlot._monitor.cells.text import as_text
from oddlot._replay.simulation import CONFIG_TOML
from tests.monitor.live.site import Site

NO_BROKER = SimpleNamespace(address="127.0.0.1:1", topic=lambda partitions: "unused")


class FolderSite(Site):
    def __init__(self, folder, base=CONFIG_TOML, **sections):
        self.incoming, self._files = folder / "incoming", itertools.count()
        self.incoming.mkdir(exist_ok=True)
        source = {"folder": str(self.incoming), "settle": "0.05s"} | sections.pop("source", {})
        super().__init__(NO_BROKER, folder, base=base, source=source, **sections)

    def publish(self, frame):
        frame.write_csv(self.incoming / f"part{next(self._files)}.csv")

    def spoil(self):
        """Change what has been read."""
        for file in self.incoming.iterdir():
            file.unlink()


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


class TableSite(Site):
    """The table has an awkward name, and the cursor `n`, which the database fills."""

    NAME = 'Trade "reports" 100%'

    def __init__(self, folder, url=None, base=CONFIG_TOML, **sections):
        self.url, self._file, self.sql_name = url, folder / "source #1.db", quoted(self.NAME)
        source = {"url": url or f"sqlite:///{self._file}", "table": self.NAME, "cursor": "n"}
        super().__init__(NO_BROKER, folder, base=base, source=source | sections.pop("source", {}), **sections)

    def connect(self):
        if not self.url:
            return closing(sqlite3.connect(self._file, timeout=30))
        import psycopg

        return closing(psycopg.connect(self.url))

    def execute(self, statement):
        with self.connect() as database:
            database.execute(statement)
            database.commit()

    def create(self, frame):
        kinds = {pl.Float64: "double precision", pl.Int64: "bigint", pl.Datetime: "timestamptz"}
        columns = ", ".join(
            f"{quoted(name)} {kinds.get(kind.base_type(), 'text')}" for name, kind in frame.schema.items()
        )
        cursor = "n bigserial PRIMARY KEY" if self.url else "n integer PRIMARY KEY"
        self.execute(f"CREATE TABLE IF NOT EXISTS {self.sql_name} ({cursor}, {columns})")

    def insert(self, database, frame):
        rows = frame.with_columns(as_text(cells) for cells in frame if cells.dtype.is_temporal()).rows()
        into = f"{self.sql_name} ({', '.join(map(quoted, frame.columns))})"
        if not self.url:
            database.executemany(f"INSERT INTO {into} VALUES ({', '.join('?' * frame.width)})", rows)
            return
        with database.cursor().copy(f"COPY {into} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def publish(self, frame):
        self.create(frame)
        with self.connect() as database:
            self.insert(database, frame)
            database.commit()

    def publish_concurrently(self, frame, pause):
        """Several writers take cursors in one order, and commit in another."""

        def write(part):
            with self.connect() as database:
                self.insert(database, part)
                pause()
                database.commit()

        with ThreadPoolExecutor(4) as writers:
            list(writers.map(write, frame.iter_slices(1 + len(frame) // 12)))

    def spoil(self):
        self.execute(f'UPDATE {self.sql_name} SET "AMOUNT1" = 1')
        self.execute(f"DELETE FROM {self.sql_name} WHERE n < 100")

"""What has been read of a source that has no offsets: its parts (files, or stretches of a table) and their rows."""

import os
from hashlib import sha256
from typing import Any

import sqlalchemy as sa

from oddlot._monitor.store.database import Store
from oddlot._monitor.store.rows import replacing
from oddlot._monitor.store.schema import source_parts, taken_rows

REPLAYED = "replayed"  # The ledger of the files that a warm start took, each by `file_key`.


def file_key(name: str, size: int, modified: int) -> str:
    return sha256(os.fsencode(f"{name} {size} {modified}")).hexdigest()


class Ledger:
    """Writes take the connection of a transaction that owns the stream, and can be repeated."""

    def __init__(self, store: Store, source: str) -> None:
        self._store, self._source = store, source

    def parts(self) -> dict[str, Any]:
        query = sa.select(source_parts.c.part, source_parts.c.facts).filter_by(source=self._source)
        with self._store.reading() as connection:
            return {row.part: row.facts for row in connection.execute(query)}

    def hashes(self, part: str) -> bytes:
        query = sa.select(taken_rows.c.hashes).filter_by(source=self._source, part=part)
        with self._store.reading() as connection:
            return b"".join(connection.scalars(query.order_by(taken_rows.c.start)))

    def put(self, connection: sa.Connection, part: str, facts: Any) -> None:
        row = {"source": self._source, "part": part, "facts": facts}
        connection.execute(replacing(connection.dialect.name, source_parts), row)

    def add_hashes(self, connection: sa.Connection, part: str, start: int, hashes: bytes) -> None:
        """`start` is the number of rows that the part already has."""
        row = {"source": self._source, "part": part, "start": start, "hashes": hashes}
        connection.execute(replacing(connection.dialect.name, taken_rows), row)

    def drop(self, connection: sa.Connection, part: str) -> None:
        for table in (source_parts, taken_rows):
            connection.execute(table.delete().filter_by(source=self._source, part=part))


def clear(connection: sa.Connection) -> None:
    for table in (source_parts, taken_rows):
        connection.execute(table.delete())

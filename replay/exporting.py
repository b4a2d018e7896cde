"""The store's tables, out to files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Unpack

from oddlot._monitor.errors import OddlotError
from oddlot._monitor.store import Store, listing, schema
from oddlot._monitor.store.rows import Query, now, to_frame
from oddlot._monitor.store.selection import Filters, select
from oddlot._replay.desk import Desk
from oddlot._replay.writing import TableWriter, check_output, write_table


def export_tables(desk: Desk, paths: Mapping[str, Path], **filters: Unpack[Filters]) -> dict[str, int]:
    """Stream each named table to its file, in the order it was stored. Return how many rows each had."""
    if not paths:
        raise OddlotError("Name a file for at least one table, as in `--alerts alerts.csv`.")
    if len({check_output(path).resolve() for path in paths.values()}) < len(paths):
        raise OddlotError("Two tables would go to the same file. Give each its own.")
    # A filter that one table refuses must stop all of them.
    queries = {table: _query(desk.store, table, filters) for table in paths if table != "worklist"}
    written = {}
    if path := paths.get("worklist"):
        write_table(items := desk.worklist(**filters), path)
        written["worklist"] = len(items)
    return {table: _export(desk.store, query, paths[table]) for table, query in queries.items()} | written


def _query(store: Store, table: str, filters: Filters) -> Query:
    wanted = select(store, filters, now() if table == "actions" else None)
    return getattr(listing, table)(wanted).order_by(schema.metadata.tables[table].c.id)


def _export(store: Store, query: Query, path: Path) -> int:
    with TableWriter(path, to_frame(query, []).schema) as writer:
        for frame in store.frames(query):
            writer.write(frame)
    return writer.rows

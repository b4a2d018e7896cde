"""The store's tables, out to files."""

from collections.abc import Mapping
from pathlib import Path

from oddlot._monitor.errors import OddlotError
from oddlot._monitor.store import Store, listing, schema
from oddlot._monitor.store.rows import to_frame
from oddlot._replay.writing import TableWriter, check_output


def export_tables(store: Store, paths: Mapping[str, Path]) -> dict[str, int]:
    """Stream each named table to its file, in the order it was stored. Return how many rows each had."""
    if not paths:
        raise OddlotError("Name a file for at least one table, as in `--alerts alerts.csv`.")
    if len({check_output(path).resolve() for path in paths.values()}) < len(paths):
        raise OddlotError("Two tables would go to the same file. Give each its own.")
    return {table: _export(store, table, path) for table, path in paths.items()}


def _export(store: Store, table: str, path: Path) -> int:
    query = getattr(listing, table)().order_by(schema.metadata.tables[table].c.id)
    with TableWriter(path, to_frame(query, []).schema) as writer:
        for frame in store.frames(query):
            writer.write(frame)
    return writer.rows

"""A scan from files to a file."""

from pathlib import Path
from typing import Any

import polars as pl

from oddlot._monitor.settings.formats import Formats
from oddlot._replay.reading import read_table
from oddlot._replay.scanning.options import choose_options
from oddlot._replay.scanning.run import Scan, scan
from oddlot._replay.writing import check_output, write_table


def scan_files(
    files: list[str], formats: Formats, method: str, out: Path, explain: bool, options: dict[str, Any]
) -> Scan:
    """Among the options, `values`, `categories` and `group` are column names joined by commas."""
    listed = {name: options.pop(name) for name in ("values", "categories", "group")}
    choose_options(method, options)
    check_output(out)
    notes: list[str] = []
    needed = [name.strip() for text in (listed["values"], options["time"]) if text for name in (text, *text.split(","))]
    table = read_table(files, formats, needed=needed, notes=notes)
    options |= {name: _split_names(text, table.columns) for name, text in listed.items() if text is not None}
    whole = [name for name in options.get("values", ()) if table.schema.get(name, pl.Null).is_integer()]
    table = table.cast(dict.fromkeys(whole, pl.Float64))
    found = scan(table, method, **options)
    write_table(found.explained_table if explain else found.table, out)
    found.notes[:0] = notes
    return found


def _split_names(text: str, columns: list[str]) -> list[str]:
    """A column's own name may hold commas, so take the longest run of pieces that names one."""
    pieces, names = text.split(","), []
    while pieces:
        length = max((n for n in range(1, len(pieces) + 1) if ",".join(pieces[:n]).strip() in columns), default=1)
        name, pieces = ",".join(pieces[:length]), pieces[length:]
        names.append(name if name in columns else name.strip())
    return [name for name in names if name]

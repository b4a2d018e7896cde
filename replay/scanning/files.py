"""A scan from files to a file, with a summary for the terminal."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from monitor.config.formats import Formats
from replay.reading import read_table
from replay.scanning.options import choose_options
from replay.scanning.run import Scan, scan
from replay.writing import check_output, write_table

ROWS_SHOWN = 20
_SHOWN = {
    "fences": ("group", "field", "count", "centre", "low", "high"),
    "tests": ("group", "field", "count", "p_value", "index", "verdict"),
    "quantiles": ("quantile", "score"),
    "divergence": ("comparison", "kl"),
}


def scan_files(
    files: list[str], formats: Formats, method: str, out: Path, explain: bool, options: dict[str, Any]
) -> None:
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
    found = scan(table, method, **options, progress=_show_progress if sys.stderr.isatty() else None)
    write_table(found.explained_table if explain else found.table, out)
    print(_summary(found, notes, out))


def _split_names(text: str, columns: list[str]) -> list[str]:
    """A column's own name may hold commas, so take the longest run of pieces that names one."""
    pieces, names = text.split(","), []
    while pieces:
        length = max((n for n in range(1, len(pieces) + 1) if ",".join(pieces[:n]).strip() in columns), default=1)
        name, pieces = ",".join(pieces[:length]), pieces[length:]
        names.append(name if name in columns else name.strip())
    return [name for name in names if name]


def _show_progress(share: float) -> None:
    print(f"\rTraining: {share:.0%}", end="\n" if share == 1 else "", file=sys.stderr, flush=True)


def _summary(found: Scan, notes: list[str], out: Path) -> str:
    rows, unscored = len(found.score), int(np.isnan(found.score).sum())
    above = "" if found.threshold is None else f" (score above {found.threshold:.4g})"
    counts = f"Rows: {rows:,}. Without a score: {unscored:,}. Outliers: {found.outlier.sum():,}{above}."
    tables = [_as_text(found.tables[name].select(columns)) for name, columns in _SHOWN.items() if name in found.tables]
    return "\n".join([*tables, *map(_printable, notes + found.notes), counts, f"Wrote {out}."])


def _as_text(table: pl.DataFrame) -> str:
    """Plain text: loading Rich would add a tenth to a scan's time."""
    columns = [[column.name, *map(_cell, column[:ROWS_SHOWN])] for column in table]
    columns = [column for column in columns if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    lines = ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in zip(*columns, strict=True)]
    more = [f"… and {table.height - ROWS_SHOWN:,} more"] if table.height > ROWS_SHOWN else []
    return "\n".join([*lines, *more, ""])


def _cell(value: Any) -> str:
    if isinstance(value, int | float):
        return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:,.6g}"
    return _printable((value or "")[:60])


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)

"""What `oddlot scan` prints."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from oddlot._replay.scanning import Scan
from oddlot.commands.terminal import printable

ROWS_SHOWN = 20
_SHOWN = {
    "fences": ("group", "field", "count", "centre", "low", "high"),
    "tests": ("group", "field", "count", "p_value", "index", "verdict"),
    "quantiles": ("quantile", "score"),
    "divergence": ("comparison", "kl"),
}


def summary(found: Scan, out: Path) -> str:
    rows, unscored = len(found.score), int(np.isnan(found.score).sum())
    above = "" if found.threshold is None else f" (score above {found.threshold:.4g})"
    counts = f"Rows: {rows:,}. Without a score: {unscored:,}. Outliers: {found.outlier.sum():,}{above}."
    tables = [_as_text(found.tables[name].select(columns)) for name, columns in _SHOWN.items() if name in found.tables]
    return "\n".join([*tables, *map(printable, found.notes), counts, f"Wrote {out}."])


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
    return printable((value or "")[:60])

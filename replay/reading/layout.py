"""Finds the table among a file's first rows: below titles, notes and smaller tables."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median_low

HEAD_ROWS = 1000
ROWS_EXAMINED = 40

# Loose patterns, good for both Python and Polars. They tell data from names, and do not read it.
DATE = (
    r"^\W*(?:[A-Za-z]{3,9},? )?"
    r"(?:\d{1,4}[-/. ]+(?:\d{1,2}|[^\W\d]{3,9})[-/. ]+\d{2,4}|[A-Za-z]{3,9}\.? \d{1,2}\w*,? \d{2}|\d{8}[T-]\d)"
)
NUMBER = r"^\W*(?:[A-Z]{3} |[A-Z]{1,2}\$)?\W*\d[\d.,'\s]*(?:[eE][-+]?\d+)?\W*(?:[A-Z]{2,3})?$"
VALUE = f"{DATE}|{NUMBER}"
_is_date, _is_value = re.compile(DATE).match, re.compile(VALUE).match

Row = Sequence[str]


@dataclass
class Layout:
    header: Row  # Empty if the file has none.
    first: int  # The number of rows above the first record, the header included.
    body: list[Row]  # The rows that follow, as far as the file's start was read.

    @cached_property
    def names(self) -> list[str]:
        """A distinct name for each column."""
        names: dict[str, None] = {}
        for place, cell in enumerate(self.header or [""] * max(map(len, self.body)), 1):
            stem = name = " ".join(cell.replace("\ufeff", "").split()) or f"column_{place}"
            while name in names:
                name = f"{stem}_{place}" if name == stem else f"{name}_"
            names[name] = None
        return list(names)

    @property
    def columns(self) -> list[str]:
        """The names, without those of columns that hold neither a header nor data."""
        return [
            name
            for place, name in enumerate(self.names)
            if any(place < len(row) and row[place].strip() for row in (self.header, *self.body))
        ]

    @cached_property
    def examples(self) -> list[Row]:
        rows = [row for row in self.body if any(row)]
        return rows[:: len(rows) // ROWS_EXAMINED + 1]

    @cached_property
    def usually_filled(self) -> int:
        return median_low(map(_filled, self.examples or [self.header]))

    @cached_property
    def holds_values(self) -> list[bool | None]:
        """For each column: True if it holds numbers or dates, False if it does not, None if it is mixed."""
        kinds = []
        for place in range(len(self.names)):
            seen = {bool(_is_value(row[place])) for row in self.examples if place < len(row) and row[place].strip()}
            kinds.append(None if len(seen) > 1 else any(seen))
        return kinds

    @property
    def merit(self) -> tuple[bool, bool, bool, int]:
        """How much this looks like the file's main table."""
        width = len(self.names)
        fitting = [row for row in self.examples if len(row) > 1 and not any(row[width:])]
        fits = width > 1 and 2 * len(fitting) > len(self.examples)
        dated = 2 * sum(any(map(_is_date, row)) for row in self.examples) > len(self.examples)
        records = sum(map(any, self.body))
        return fits and records > 2 and dated, fits, bool(self.header), self.usually_filled * max(records, 1)


def find_layout(rows: Sequence[Row]) -> Layout | None:
    """The likeliest table, or None if the rows are blank."""
    filled = [_filled(row) for row in rows]
    widths = Counter(count for count in filled if count > 1) or Counter(filter(None, filled))
    if not widths:
        return None
    starts = _headers(rows, filled, usual=max(widths, key=lambda width: width * widths[width]))
    ends = [*starts[1:], len(rows)]
    tables = [
        Layout(rows[start], start + 1, list(rows[start + 1 : end])) for start, end in zip(starts, ends, strict=False)
    ]
    if not tables:
        first = next(at for at, count in enumerate(filled) if count in widths)
        return Layout((), first, list(rows[first:]))
    return max(tables, key=lambda table: table.merit)


def _headers(rows: Sequence[Row], filled: list[int], usual: int) -> list[int]:
    """Rows of names that start a table: after a gap or a title, or wider than the table before."""
    starts: list[int] = []
    width, full_rows = min(usual - 1, 1), 0
    for at, row in enumerate(rows):
        is_full = filled[at] >= usual
        after_gap = at > 0 and filled[at - 1] <= 1 < filled[at]
        if (filled[at] > width or after_gap) and not any(map(_is_date, row)):
            # A header may name a year or a code, but once records have begun such a row is one of them.
            values = sum(1 for cell in row if _is_value(cell))
            is_names = values == 0 or (is_full and not full_rows and 3 * values <= filled[at] and not _alike(rows, at))
            names = [cell.strip().casefold() for cell in row if cell.strip()]
            is_repeat = bool(starts) and sorted(names) == sorted(
                cell.strip().casefold() for cell in rows[starts[-1]] if cell.strip()
            )
            under_way = full_rows > 1 and width >= usual > 2 and 2 * filled[at] <= usual
            if is_names and not is_repeat and not under_way:
                starts.append(at)
                width = filled[at]
        full_rows += is_full
    return starts


def _alike(rows: Sequence[Row], at: int) -> bool:
    """Whether a row holds its values in the same columns as the next one."""
    kinds = [[bool(_is_value(cell)) for cell in row] for row in rows[at : at + 2]]
    return len(kinds) == 2 and kinds[0] == kinds[1]


def _filled(row: Row) -> int:
    return len(row) - row.count("")

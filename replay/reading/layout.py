"""Finds the table among a file's first rows: below titles, notes and smaller tables."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, count
from statistics import median_low

HEAD_ROWS = 1000
ROWS_EXAMINED = 40
MOST_EMPTY_COLUMNS = 50

# Loose patterns, good for both Python and Polars. They tell data from names, and do not read it.
DATE = (
    r"^\W*(?:[A-Za-z]{3,9},? )?"
    r"(?:\d{1,4}[-/. ]+(?:\d{1,2}|[^\W\d]{3,9})[-/. ]+\d{2,4}|[A-Za-z]{3,9}\.? \d{1,2}\w*,? \d{2}|\d{8}[T;-]\d)"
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
            # Polars would take "*" and "^...$" for patterns.
            while name in names or re.fullmatch(r"\*|\^.*\$", name):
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
        fitting = [row for row in self.examples if not any(row[len(self.names) :])]
        for place in range(len(self.names)):
            seen = {bool(_is_value(row[place])) for row in fitting if place < len(row) and row[place].strip()}
            kinds.append(None if len(seen) > 1 else any(seen))
        return kinds

    def fits(self, row: Row) -> bool:
        """Whether a row is as wide as the table, with numbers and dates in just the columns that hold them."""
        cells = [(cell, kind) for cell, kind in zip(row, self.holds_values, strict=False) if cell.strip(' "')]
        in_place = all(kind is None or bool(_is_value(cell)) == kind for cell, kind in cells)
        return len(row) == len(self.names) and in_place and any(kind is not False for _, kind in cells)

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
    # A spreadsheet may pad its rows with thousands of empty cells.
    used = max((len(row) - next(compress(count(), reversed(row)), len(row)) for row in rows), default=0)
    rows = [row[: used + MOST_EMPTY_COLUMNS] for row in rows]
    filled = [_filled(row) for row in rows]
    widths = Counter(width for width in filled if width > 1) or Counter(filter(None, filled))
    if not widths:
        return None
    starts = _headers(rows, filled, usual=max(widths, key=lambda width: width * widths[width]))
    ends = [*starts[1:], len(rows)]
    tables = [
        Layout(rows[start], start + 1, list(rows[start + 1 : end])) for start, end in zip(starts, ends, strict=False)
    ]
    if not tables:
        first = next(at for at, width in enumerate(filled) if width in widths)
        return Layout((), first, list(rows[first:]))
    return max(tables, key=lambda table: table.merit)


def _headers(rows: Sequence[Row], filled: list[int], usual: int) -> list[int]:
    """Rows of names that start a table: after a gap or a title, or wider than the table before."""
    starts: list[int] = []
    width = min(usual - 1, 1)
    first_full = next(at for at, cells in enumerate(filled) if cells >= usual)
    for at, row in enumerate(rows):
        after_gap = at > 0 and filled[at - 1] <= 1 < filled[at]
        if filled[at] <= width and not after_gap:
            continue
        # A header may name a year or a code, but once records have begun such a row is one of them.
        if any(map(_is_value, row)) and not (at == first_full and _is_odd_header(rows, at)):
            continue
        if starts and filled[at] <= width:
            is_repeat = _names(row) == _names(rows[starts[-1]])
            if is_repeat or 2 * filled[at] <= usual <= width or _same_shape_around(rows, filled, at):
                continue
        starts.append(at)
        width = filled[at]
    return starts


def _is_odd_header(rows: Sequence[Row], at: int) -> bool:
    """Mostly names, unlike the row below; or columns called 0, 1, 2 or 2023, 2024."""
    values = [cell for cell in rows[at] if _is_value(cell)]
    if re.fullmatch(r"[01]|(?:19|20)[0-9]{2}", values[0]) and (len(values) > 1 or len(values[0]) == 4):
        return values == [str(int(values[0]) + step) for step in range(len(values))]
    return 3 * len(values) <= _filled(rows[at]) and at + 1 < len(rows) and _shape(rows[at]) != _shape(rows[at + 1])


def _same_shape_around(rows: Sequence[Row], filled: list[int], at: int) -> bool:
    before = next((rows[other] for other in range(at - 1, -1, -1) if filled[other] > 1), ())
    after = next((rows[other] for other in range(at + 1, len(rows)) if filled[other] > 1), ())
    return _shape(before) == _shape(after)


def _shape(row: Row) -> list[int]:
    """Where a row has its dates, or else its numbers."""
    dates = [place for place, cell in enumerate(row) if _is_date(cell)]
    return dates or [place for place, cell in enumerate(row) if _is_value(cell)]


def _names(row: Row) -> set[str]:
    return {cell.casefold() for cell in row if cell}


def _filled(row: Row) -> int:
    return len(row) - row.count("")

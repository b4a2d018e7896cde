"""Rows of a sheet that are not records: blanks, repeated headers, totals and notes."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from math import isclose

import polars as pl

from oddlot._monitor.errors import OddlotError
from oddlot._replay.reading.layout import DATE, NUMBER, Layout
from oddlot._replay.reading.table import FAULT, LINE, Piece, counted, fold

_TOTAL = (
    r"(?i)^\W*(?:(?:grand|sub|net|overall|report|page|monthly|daily)[- ]?)?"
    r"(?:totals?|sum|summe|gesamt\w*|totale|totaal|סה.?כ|итого|合計)\b|\btotals?:?$"
)
_NOTE = r"(?i)^(?:[*#†]|\W+$|\(?\d+ (?:rows?|records?)\b|(?:notes?|source|generated|exported|printed|end of|page)\b)"
_is_total, _is_note, _is_number, _is_date = (re.compile(pattern).search for pattern in (_TOTAL, _NOTE, NUMBER, DATE))
MOST_LINES_SHOWN = 3
BLANK = "blank row"


class NonDataRows:
    """Sifts one pass over one table. What it cannot place stays, to be rejected as a record."""

    def __init__(self, name: str, layout: Layout) -> None:
        self._name, self._layout = name, layout
        self._header = [fold(cell) for cell in layout.header]
        self._sums: dict[str, float] = defaultdict(float)
        self._skipped: Counter[str] = Counter()
        self._lines: dict[str, list[int]] = defaultdict(list)

    def sift(self, chunk: Piece, times: pl.Series | None, numbers: Sequence[pl.Series]) -> pl.Series | None:
        """Which rows to keep, or None for all. A row that has a time is always a record."""
        keep = None
        if chunk.whole_rows and (times is None or times.has_nulls()):
            keep = pl.repeat(True, len(chunk.cells), eager=True)
            suspect = keep if times is None else times.is_null()
            rows = (suspect & chunk.cells[FAULT].is_null() if FAULT in chunk.cells else suspect).arg_true()
            cells = chunk.whole_rows(rows).select(pl.all().fill_null("").str.strip_chars())
            kinds = self._classify(cells, rows, numbers, chunk.cells[LINE], timed=times is not None)
            for kind in kinds.drop_nulls().unique().sort():
                skipped = rows.filter(kinds == kind)
                keep.scatter(skipped, False)
                self._skipped[kind] += len(skipped)
                self._lines[kind] += chunk.cells[LINE].gather(skipped.head(MOST_LINES_SHOWN)).to_list()
        for column in numbers:
            self._sums[column.name] += float((column if keep is None else column.filter(keep)).sum())
        return keep

    def _classify(
        self, cells: pl.DataFrame, rows: pl.Series, numbers: Sequence[pl.Series], lines: pl.Series, *, timed: bool
    ) -> pl.Series:
        """Blank rows are found all at once; only rows that look odd are looked at one by one."""
        cell, filled = pl.all(), pl.sum_horizontal(pl.all() != "")
        names = [name.lower() for name in self._layout.header if name]
        is_worded = pl.any_horizontal(cell.str.to_lowercase().is_in(names) | cell.str.contains(_TOTAL))
        is_odd = ((filled < self._layout.usually_filled) | is_worded | (pl.int_range(pl.len()) == 0)) & (filled > 0)
        blank, odd = cells.select(blank=filled == 0, odd=is_odd)
        kinds: list[str | None] = [BLANK if is_blank else None for is_blank in blank]
        sums = [column.fill_null(0).cum_sum().shift(fill_value=0) + self._sums[column.name] for column in numbers]
        for at in odd.arg_true():
            row = rows[at]
            adds_up = any(
                own[row] and isclose(own[row], above[row], rel_tol=1e-6)
                for own, above in zip(numbers, sums, strict=True)
            )
            after_gap = at > 0 and rows[at - 1] == row - 1 and kinds[at - 1] is not None
            if self._repeats_header(cells.row(at), lines[row]):
                kinds[at] = "repeated header"
            elif timed and lines[row] == self._layout.first + 1 and not re.search(r"\d", "".join(cells.row(at))):
                kinds[at] = "row of units"
            else:
                kinds[at] = self._kind(cells.row(at), adds_up=adds_up, after_gap=after_gap, timed=timed)
        return pl.Series(kinds, dtype=pl.String)

    def _kind(self, row: Sequence[str], *, adds_up: bool, after_gap: bool, timed: bool) -> str | None:
        filled, usual = [cell for cell in row if cell], self._layout.usually_filled
        words = [cell for cell in filled if not _is_number(cell)]
        if any(map(_is_date, filled)):
            return None
        # Total is also a firm's name, so the word alone is not enough.
        if any(map(_is_total, words)) and (adds_up or 2 * len(filled) <= usual > 2 or (timed and len(words) == 1)):
            return "totals row"
        if adds_up and not words and len(filled) < usual:
            return "totals row"
        return "note" if len(filled) == len(words) == 1 < usual and (after_gap or _is_note(words[0])) else None

    def _repeats_header(self, row: Sequence[str], line: int) -> bool:
        names = [fold(cell.replace("\ufeff", "")) for cell in row]
        known = [name for name in names if name and name in self._header]
        if 2 * len(set(known)) <= len(set(filter(None, self._header))):
            return False
        if any(name in known and name != own for name, own in zip(names, self._header, strict=False)):
            raise OddlotError(
                f"{self._name}:{line} starts another table, with its columns in another order. Split the file there."
            )
        return True

    def note(self) -> str | None:
        above = self._layout.first - bool(self._layout.header)
        parts = [f"{counted(above, 'row')} above the header"] if above else []
        for kind, count in self._skipped.items():
            shown = [*map(str, self._lines[kind][:MOST_LINES_SHOWN]), *["…"] * (count > MOST_LINES_SHOWN)]
            where = f" (line{'s' if count > 1 else ''} {', '.join(shown)})"
            parts.append(counted(count, kind) + ("" if kind == BLANK else where))
        return f"{self._name}: skipped {', '.join(parts)}." if parts else None

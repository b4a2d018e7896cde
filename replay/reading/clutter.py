"""Rows of a sheet that are not records: blanks, repeated headers, totals and notes."""

import re
from collections import Counter
from collections.abc import Sequence
from math import isclose

import polars as pl

from monitor.errors import OddlotError
from replay.reading.layout import DATE, NUMBER, Layout
from replay.reading.table import FAULT, LINE, Chunk, counted, fold

_TOTAL = (
    r"(?i)^\W*(?:(?:grand|sub|net|overall|report|page|monthly|daily)[- ]?)?"
    r"(?:totals?|sum|summe|gesamt\w*|totale|totaal|סה.?כ|итого|合計)\b|\btotals?:?$"
)
_NOTE = (
    r"(?i)^(?:[*#†]|\(?\d+ (?:rows?|records?)\b|-{3}|={3}|(?:notes?|source|generated|exported|printed|end of|page)\b)"
)
_is_total, _is_note, _is_number, _is_date = (re.compile(pattern).search for pattern in (_TOTAL, _NOTE, NUMBER, DATE))
MOST_LINES_SHOWN = 3


class Clutter:
    """Sifts one pass over one table. What it cannot place stays, to be rejected as a record."""

    def __init__(self, name: str, layout: Layout) -> None:
        self._name, self._layout = name, layout
        self._header = [fold(cell) for cell in layout.header]
        self._sums: Counter[str] = Counter()
        self._skipped: Counter[str] = Counter()
        self._lines: dict[str, list[int]] = {}

    def sift(self, chunk: Chunk, times: pl.Series | None, numbers: Sequence[pl.Series]) -> pl.Series | None:
        """Which rows to keep, or None for all. A row that has a time is always a record."""
        kinds = None
        if chunk.whole_rows and (times is None or times.has_nulls()):
            suspect = pl.repeat(True, len(chunk.cells), eager=True) if times is None else times.is_null()
            rows = (suspect & chunk.cells[FAULT].is_null() if FAULT in chunk.cells else suspect).arg_true()
            found = self._classify(chunk.whole_rows(rows), rows, numbers, chunk.cells[LINE], timed=times is not None)
            kinds = pl.Series(dtype=pl.String).clear(len(suspect)).scatter(rows, found)
            for kind, lines in (
                pl.DataFrame({"kind": kinds, "line": chunk.cells[LINE]})
                .drop_nulls()
                .group_by("kind")
                .all()
                .sort("kind")
                .iter_rows()
            ):
                self._skipped[kind] += len(lines)
                self._lines[kind] = (self._lines.get(kind, []) + lines)[: MOST_LINES_SHOWN + 1]
        keep = None if kinds is None else kinds.is_null()
        for column in numbers:
            self._sums[column.name] += (column if keep is None else column.filter(keep)).sum()  # type: ignore[assignment]
        return keep

    def _classify(
        self, cells: pl.DataFrame, rows: pl.Series, numbers: Sequence[pl.Series], lines: pl.Series, *, timed: bool
    ) -> pl.Series:
        cells = cells.select(pl.all().fill_null("").str.strip_chars())
        filled = pl.sum_horizontal(pl.all() != "")
        named = pl.sum_horizontal(
            pl.all()
            .str.to_lowercase()
            .str.replace_all(r"[\s_\x{FEFF}]", "")
            .is_in([name for name in self._header if name])
        )
        labelled = pl.any_horizontal(pl.all().str.contains(_TOTAL))
        odd = (filled < self._layout.usually_filled) | (named > 0) | labelled
        tests = cells.select(
            blank=filled == 0, odd=(filled > 0) & odd & ~pl.any_horizontal(pl.all().str.contains(DATE))
        )
        kinds: list[str | None] = ["blank row" if blank else None for blank in tests["blank"]]
        before = {column.name: column.fill_null(0).cum_sum().shift(fill_value=0) for column in numbers}
        for at in tests["odd"].arg_true():
            row = rows[at]
            adds_up = any(
                column[row] and isclose(column[row], self._sums[column.name] + before[column.name][row], rel_tol=1e-6)
                for column in numbers
            )
            after_gap = at > 0 and rows[at - 1] == row - 1 and kinds[at - 1] is not None
            kinds[at] = self._kind(cells.row(at), lines[row], adds_up=adds_up, after_gap=after_gap, timed=timed)
        return pl.Series(kinds, dtype=pl.String)

    def _kind(self, row: Sequence[str], line: int, *, adds_up: bool, after_gap: bool, timed: bool) -> str | None:
        filled = [cell for cell in row if cell]
        words = [cell for cell in filled if not _is_number(cell)]
        if self._repeats_header(row, line):
            return "repeated header"
        is_sparse = len(filled) < self._layout.usually_filled
        if any(map(_is_total, words)) and (
            adds_up or 2 * len(filled) <= self._layout.usually_filled or (timed and (is_sparse or len(words) == 1))
        ):
            return "totals row"
        if adds_up and is_sparse and not words:
            return "totals row"
        is_alone = len(filled) == len(words) == 1 and is_sparse
        return "note" if is_alone and (after_gap or _is_note(words[0])) else None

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
            shown = ", ".join(map(str, self._lines[kind][:MOST_LINES_SHOWN])) + (
                ", …" if count > MOST_LINES_SHOWN else ""
            )
            parts.append(counted(count, kind) + ("" if kind == "blank row" else f" (line {shown})"))
        return f"{self._name}: skipped {', '.join(parts)}." if parts else None

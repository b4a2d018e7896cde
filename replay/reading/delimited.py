"""CSV and its kin."""

from collections.abc import Iterator, Sequence
from itertools import islice

import polars as pl

from oddlot._replay.reading.layout import HEAD_ROWS, VALUE, Layout, find_layout
from oddlot._replay.reading.splitting import SplitRows, cut_rows, split_rows
from oddlot._replay.reading.table import Piece, Table, with_faults
from oddlot._replay.reading.text import NotATableError, Text

SEPARATORS = "\t;|,"
SPARE_COLUMNS = 2
LAYOUT_CHARS = 200_000
MOST_LINE_CHARS = 1_000_000
TOO_WIDE = "the row has more cells than the header"


class DelimitedTable(Table):
    layout: Layout
    separator: str

    def __init__(self, text: Text, head: str) -> None:
        lines = head[: head.find("\n", LAYOUT_CHARS) + 1 or None].split("\n", 2 * HEAD_ROWS)[: 2 * HEAD_ROWS]
        if max(map(len, lines)) > MOST_LINE_CHARS:
            raise NotATableError(f"{text.source.name} is not a table: it has a line of over a million characters.")
        uses = {separator: sum(separator in line for line in lines) for separator in SEPARATORS}
        separators = [separator for separator, count in uses.items() if count > max(uses.values()) / 10] or [","]
        readings = [reading for separator in separators if (reading := _try_separator(lines, separator))]
        if not readings:
            raise NotATableError(f"{text.source.name} is empty.")
        self.layout, self.separator, self._lines_above = max(readings, key=lambda reading: reading[0].merit)
        self._text = text
        super().__init__(text.source, self.layout.columns)
        self.notes = text.notes

    def chunks(self, columns: Sequence[str]) -> Iterator[Piece]:
        line, to_skip, rest = self._lines_above + 1, self._lines_above, b""
        for text, done in self._text.blocks():
            block = text.encode()
            start = 0
            while to_skip and start < len(block):
                start, to_skip = block.find(b"\n", start) + 1 or len(block), to_skip - 1
            if start == len(block):
                continue
            block = rest + block[start:] + (b"" if block.endswith(b"\n") else b"\n")
            rows = cut_rows(block, self.separator, self.layout, is_last=False)
            yield self._chunk(rows, columns, line, done)
            line, rest = line + int(rows.lines[-1]), rows.rest
        if rest:
            yield self._chunk(cut_rows(rest, self.separator, self.layout, is_last=True), columns, line, 1.0)

    def _chunk(self, rows: SplitRows, columns: Sequence[str], line: int, done: float) -> Piece:
        names = self.layout.names
        places, spare = [names.index(name) for name in columns], range(len(names), len(names) + SPARE_COLUMNS)
        found = rows.cells([*places, *spare], spare.stop)
        cells = pl.DataFrame([*(found[str(at)].alias(names[at]) for at in places), rows.numbered(line)])
        faults = rows.faults()
        if any(found[str(at)].count() for at in spare):
            faults |= dict.fromkeys(self._shifted(rows.cells(range(spare.stop), spare.stop)), TOO_WIDE)
        cells = with_faults(cells, {row: (reason, rows.text(row)) for row, reason in faults.items()})
        return Piece(cells, done, lambda some: rows.cells(range(len(names)), spare.stop)[some])

    def _shifted(self, cells: pl.DataFrame) -> list[int]:
        """Rows that run past the header and are out of step with it. One with only a remark at its end is read."""
        kinds = self.layout.holds_values
        texts = [pl.col(name).str.strip_chars().replace("", None) for name in cells.columns]
        wide = cells.with_row_index().filter(pl.any_horizontal(text.is_not_null() for text in texts[len(kinds) :]))
        misfits = [texts[at].str.contains(VALUE) != kind for at, kind in enumerate(kinds) if kind is not None]
        torn_numbers = [
            texts[at].str.contains(r"^[^0-9]*[0-9]+$") & texts[at + 1].str.contains(r"^[0-9]{1,3}(?:\.[0-9]+)?[^0-9]*$")
            for at, kind in enumerate(kinds)
            if kind is not False
        ]
        shifted = wide.filter(pl.any_horizontal(*misfits, *torn_numbers))["index"].to_list()
        if len(shifted) < len(wide):
            self.note(f"{self.name}: some rows have cells beyond the last column, which were left out.")
        return shifted


def _try_separator(lines: list[str], separator: str) -> tuple[Layout, str, int] | None:
    found = list(islice(split_rows(lines, separator), HEAD_ROWS))
    layout = find_layout([[] if isinstance(row, str) else list(map(str.strip, row)) for _, row in found])
    if layout is None:
        return None
    return layout, separator, found[layout.first - 1][0] if layout.first else 0

"""Cuts delimited text into rows and cells: with Polars where the quoting is sound, and line by line where not."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddlot._replay.reading.layout import VALUE, Layout
from oddlot._replay.reading.marks import after, before, between_pairs, count_between, is_marked, marks_of
from oddlot._replay.reading.table import LINE

# A quote that is still open after this much text is taken for a stray one.
MOST_QUOTED_BYTES = 1 << 17
_FEED, _QUOTE = b'\n"'
OPEN_QUOTE = "a quote in the row is never closed"
STRAY_QUOTE = "a stray quote has shifted the row's cells"

Split = list[str] | str  # A row's cells, or why it has none.


@dataclass
class SplitRows:
    """The complete rows at the start of a block of UTF-8, and the `rest` that belongs to the next block."""

    block: bytes
    separator: str
    lines: NDArray[np.int64]  # The line of the block on which each row starts, and then its count of lines.
    rest: bytes = b""
    has_empty_quotes: bool = False  # Such cells must be null too, and looking for them slows Polars by a third.
    split: list[Split] | None = None  # Each row's cells, if Polars cannot be trusted with the quoting.

    def __len__(self) -> int:
        return len(self.lines) - 1

    def cells(self, places: Sequence[int], width: int) -> pl.DataFrame:
        """Some columns, named by their places. `width` is above every place."""
        if self.split is not None:
            rows = [() if isinstance(row, str) else row for row in self.split]
            columns = {str(at): [row[at] or None if at < len(row) else None for row in rows] for at in places}
            return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
        header = self.separator.join(map(str, range(width))).encode() + b"\n"
        return pl.read_csv(
            header + self.block,
            columns=[str(place) for place in places],
            separator=self.separator,
            quote_char='"' if b'"' in self.block else None,
            null_values="" if self.has_empty_quotes else None,
            infer_schema=False,
            infer_schema_length=0,
            truncate_ragged_lines=True,
        )

    def numbered(self, first: int) -> pl.Series:
        return pl.Series(LINE, self.lines[:-1] + first)

    def faults(self) -> dict[int, str]:
        return {at: row for at, row in enumerate(self.split or ()) if isinstance(row, str)}

    def text(self, row: int) -> str:
        return b"\n".join(self._by_line[self.lines[row] : self.lines[row + 1]]).decode().replace("\0", "\\x00")

    @cached_property
    def _by_line(self) -> list[bytes]:
        return self.block.split(b"\n")


def cut_rows(block: bytes, separator: str, layout: Layout, *, is_last: bool) -> SplitRows:
    """`block` starts with a row and ends with a line feed."""
    octets = np.frombuffer(block, np.uint8)
    if b'"' not in block:
        return SplitRows(block, separator, np.arange(np.count_nonzero(octets == _FEED) + 1))
    is_feed = octets == _FEED
    quotes, separators = marks_of(octets == _QUOTE), marks_of(octets == ord(separator))
    inside, borders = between_pairs(quotes), quotes | separators | marks_of(is_feed)
    if not (quotes & inside & ~after(borders) | quotes & ~inside & ~before(borders)).any():
        feeds = np.flatnonzero(is_feed)
        ends_inside = is_marked(inside, feeds)
        last_lines = np.flatnonzero(~ends_inside)
        end = feeds[last_lines[-1]] + 1 if len(last_lines) else 0
        # Two stray quotes can hide the separators of a line that would otherwise be as wide as the table.
        is_hidden = (count_between(separators & inside, feeds) > 0) | np.append(False, ends_inside[:-1])
        suspects = np.flatnonzero(is_hidden & (count_between(separators, feeds) == len(layout.names) - 1))
        texts = (block[feeds[line - 1] + 1 if line else 0 : feeds[line]].decode() for line in suspects)
        is_sound = not any(layout.fits(text.split(separator)) for text in texts)
        if is_sound and len(block) - end <= (0 if is_last else MOST_QUOTED_BYTES):
            starts, has_empty_quotes = np.append(0, last_lines + 1), bool((quotes & inside & before(quotes)).any())
            return SplitRows(block[:end], separator, starts, block[end:], has_empty_quotes)
    lines = block.decode().split("\n")[:-1]
    found = list(split_rows(lines, separator, layout, is_last=is_last))
    ends = np.array([0, *(end for end, _ in found)])
    rest = "".join(f"{line}\n" for line in lines[ends[-1] :])
    return SplitRows(block, separator, ends, rest.encode(), split=[row for _, row in found])


def split_rows(
    lines: Sequence[str], separator: str, layout: Layout | None = None, *, is_last: bool = True
) -> Iterator[tuple[int, Split]]:
    """Each row's cells, with the count of lines up to its end. A stray quote spoils one line at most."""
    at = 0
    while at < len(lines):
        if '"' not in lines[at]:
            yield at + 1, lines[at].split(separator)
            at += 1
            continue
        following = (lines[number] + "\n" for number in range(at, len(lines)))
        reader = csv.reader(following, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            row: list[str] | None = next(reader)
        except csv.Error:
            if not is_last and at + reader.line_num == len(lines):
                return
            row = None
        # Two stray quotes can swallow the records between them.
        if layout and row and reader.line_num > 1 and layout.fits(lines[at + 1].split(separator)):
            row = row if lines[at].count(separator) < len(layout.names) - 1 else None
        if row is None:
            yield (at := at + 1), _split_loosely(lines[at - 1], separator, layout)
        else:
            is_shifted = layout and reader.line_num == 1 and _is_shifted(row, lines[at], separator, layout)
            yield (at := at + reader.line_num), STRAY_QUOTE if is_shifted else row


def _is_shifted(row: list[str], line: str, separator: str, layout: Layout) -> bool:
    """Whether quotes have joined cells that belong apart, or failed to hold one together."""
    width = len(layout.names)
    if len(row) < width:
        is_number = any(separator in cell and re.match(VALUE, cell) for cell in row)
        return not is_number and layout.fits(line.split(separator))
    torn = sum(cell.count('"') % 2 for cell in row)
    return len(row) > width and (torn > 1 or (torn == 1 and not layout.fits(row[:width])))


def _split_loosely(line: str, separator: str, layout: Layout | None) -> Split:
    try:
        row = next(csv.reader([line + "\n"], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return OPEN_QUOTE
    if row[-1].endswith("\n"):
        return OPEN_QUOTE
    # A title or a note is no record, whatever its quotes.
    if layout and len(row) > 1 and not layout.fits(row[: len(layout.names)]):
        return STRAY_QUOTE
    return row

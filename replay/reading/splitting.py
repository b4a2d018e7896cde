"""Cuts delimited text into rows and cells: with Polars where the quoting is sound, and line by line where not."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddlot._replay.reading.layout import VALUE, Layout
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
            null_values="",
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
    quotes = np.flatnonzero(octets == _QUOTE)
    borders = np.zeros(256, bool)
    borders[[_FEED, _QUOTE, ord(separator)]] = True
    if borders[octets[quotes[::2] - 1]].all() and borders[octets[quotes[1::2] + 1]].all():
        feeds = np.flatnonzero(octets == _FEED)
        last_lines = np.flatnonzero(np.searchsorted(quotes, feeds) % 2 == 0)
        end = feeds[last_lines[-1]] + 1 if len(last_lines) else 0
        suspects = _lines_in_quotes(block, quotes, feeds, separator, len(layout.names))
        is_sound = not any(layout.fits(line.decode().split(separator)) for line in suspects)
        if is_sound and len(block) - end <= (0 if is_last else MOST_QUOTED_BYTES):
            return SplitRows(block[:end], separator, np.concatenate([[0], last_lines + 1]), block[end:])
    lines = block.decode().split("\n")[:-1]
    found = list(split_rows(lines, separator, layout, is_last=is_last))
    ends = np.array([0, *(end for end, _ in found)])
    rest = "".join(f"{line}\n" for line in lines[ends[-1] :])
    return SplitRows(block, separator, ends, rest.encode(), [row for _, row in found])


def _lines_in_quotes(
    block: bytes, quotes: NDArray[np.int64], feeds: NDArray[np.int64], separator: str, width: int
) -> Iterator[bytes]:
    """Lines that would be as wide as the table, if a pair of quotes did not hide some of their separators."""
    separators_before = _running_count(np.frombuffer(block, np.uint8) == ord(separator))
    is_whole = np.diff(separators_before(feeds), prepend=0) == width - 1
    pairs = quotes[: len(quotes) // 2 * 2].reshape(-1, 2)
    first, last = np.searchsorted(feeds, pairs).T
    lines = np.minimum(first + 1, last)
    pairs, lines = pairs[is_whole[lines]], lines[is_whole[lines]]
    hiding = lines[np.diff(separators_before(pairs))[:, 0] > 0]
    return (block[feeds[line - 1] + 1 if line else 0 : feeds[line]] for line in hiding)


def _running_count(marks: NDArray[np.bool_]) -> Callable[[NDArray[np.int64]], NDArray[np.int64]]:
    """Gives how many marks lie before each of some places. Counting 64 at a time is quicker than listing them."""
    words = np.pad(np.packbits(marks, bitorder="little"), (0, 8))[: len(marks) // 64 * 8 + 8].view("<u8")
    to_ends = np.bitwise_count(words).cumsum(dtype=np.int64)
    return lambda places: to_ends[places // 64] - np.bitwise_count(words[places // 64] >> (places % 64).astype("u8"))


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

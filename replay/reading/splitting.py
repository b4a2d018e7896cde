"""Cuts delimited text into rows and cells: with Polars where the quoting is sound, and line by line where not."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddlot._replay.reading.table import LINE

# A quote that is still open after this much text is taken for a stray one.
MOST_QUOTED_BYTES = 1 << 17
_FEED, _QUOTE = b'\n"'


@dataclass
class SplitRows:
    """The complete rows at the start of a block of UTF-8, and the `rest` that belongs to the next block."""

    block: bytes
    separator: str
    lines: NDArray[np.int64]  # The line of the block on which each row starts, and then its count of lines.
    rest: bytes = b""
    split: list[list[str] | None] | None = None  # Each row's cells, if Polars cannot be trusted with the quoting.

    def __len__(self) -> int:
        return len(self.lines) - 1

    def cells(self, places: Sequence[int], width: int) -> pl.DataFrame:
        """Some columns, named by their places. `width` is above every place."""
        if self.split is not None:
            rows = [row or () for row in self.split]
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

    def unsplit(self) -> list[int]:
        """The rows whose quote is never closed."""
        return [at for at, row in enumerate(self.split or ()) if row is None]

    def text(self, row: int) -> str:
        return b"\n".join(self._by_line[self.lines[row] : self.lines[row + 1]]).decode().replace("\0", "\\x00")

    @cached_property
    def _by_line(self) -> list[bytes]:
        return self.block.split(b"\n")


def cut_rows(block: bytes, separator: str, *, is_last: bool) -> SplitRows:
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
        if len(block) - end <= (0 if is_last else MOST_QUOTED_BYTES):
            return SplitRows(block[:end], separator, np.concatenate([[0], last_lines + 1]), block[end:])
    lines = block.decode().split("\n")[:-1]
    found = list(split_rows(lines, separator, is_last=is_last))
    ends = np.array([0, *(end for end, _ in found)])
    rest = "".join(f"{line}\n" for line in lines[ends[-1] :])
    return SplitRows(block, separator, ends, rest.encode(), [row for _, row in found])


def split_rows(lines: Sequence[str], separator: str, *, is_last: bool = True) -> Iterator[tuple[int, list[str] | None]]:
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
            at += reader.line_num
        except csv.Error:
            if not is_last and at + reader.line_num == len(lines):
                return
            row = _split_loosely(lines[at], separator)
            at += 1
        yield at, row


def _split_loosely(line: str, separator: str) -> list[str] | None:
    try:
        row = next(csv.reader([line + "\n"], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return None
    return None if row[-1].endswith("\n") else row

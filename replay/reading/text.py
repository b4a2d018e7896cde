"""Bytes to text."""

import io
import re
from collections.abc import Iterator

import chardet

from oddlot._monitor.errors import OddlotError
from oddlot._replay.reading.sources import Source
from oddlot._replay.reading.table import BATCH_ROWS

JSON_LINES_NAME = re.compile(r"\.(?:jsonl|ndjson)\b", re.IGNORECASE)
REPLACEMENT = "\ufffd"
HEAD_BYTES = 1 << 20
MOST_BLOCK_BYTES = 5 << 20  # Cut into short cells, a block takes some twenty times as much.


class Text:
    """A source's text, with every kind of line end as a line feed."""

    def __init__(self, source: Source) -> None:
        self.source = source
        with source.open() as (stream, _):
            head = stream.read(HEAD_BYTES)
        encoding = chardet.detect(head, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=HEAD_BYTES)["encoding"]
        if encoding is None:
            raise NotATableError(f"{source.name} is not a table. oddlot reads CSV, Excel, Parquet and JSON.")
        # Only the start was seen: what follows ASCII need not be ASCII.
        self._encoding = "utf-8" if encoding == "ascii" else encoding
        self.notes: list[str] = []  # Its table's too.
        self._lost = (
            f"{source.name} has characters that were lost before, or are not {self._encoding.upper()} as its start is. "
            f"They were read as {REPLACEMENT}. Export it again as UTF-8 to keep them."
        )
        self._block_size = min(len(head) // (head.count(b"\n") + 1) * BATCH_ROWS + HEAD_BYTES // 16, MOST_BLOCK_BYTES)

    def head(self) -> str:
        return next(self.blocks(HEAD_BYTES), ("", 1.0))[0]

    def blocks(self, size: int | None = None) -> Iterator[tuple[str, float]]:
        """Whole lines, about a batch at a time, each with the share of the file read so far."""
        with self.source.open() as (stream, done):
            text = io.TextIOWrapper(stream, self._encoding, errors="replace")
            while block := text.read(size or self._block_size):
                rest = text.readline(MOST_BLOCK_BYTES)
                block += rest
                if REPLACEMENT in block and self._lost not in self.notes:
                    self.notes.append(self._lost)
                yield block, done()


class NotATableError(OddlotError):
    """A file that is passed over, unless the user named it."""

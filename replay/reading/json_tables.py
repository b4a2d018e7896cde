"""JSON Lines and JSON documents, decoded as Kafka's messages are."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import compress
from typing import Any

import msgspec
import polars as pl

from oddlot._monitor.config import Config
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.kafka.decoding import JsonDecoder, flatten, original_text
from oddlot._replay.reading.layout import HEAD_ROWS
from oddlot._replay.reading.sources import MOST_WHOLE_BYTES
from oddlot._replay.reading.table import BATCH_ROWS, LINE, Piece, Table, with_faults
from oddlot._replay.reading.text import JSON_LINES_NAME, NotATableError, Text

_BETWEEN_VALUES = re.compile(r"[\s,]*")


class JsonTable(Table):
    def __init__(self, text: Text, head: str) -> None:
        super().__init__(text.source, [])
        self._text, self.notes = text, text.notes
        self._fractional: set[str] = set()
        lines = [line for line in map(str.strip, head.split("\n", HEAD_ROWS)[:HEAD_ROWS]) if line]
        self._is_lines = _one_a_line(lines, named_so=bool(JSON_LINES_NAME.search(self.name)))
        self._learn_columns(map(str.encode, lines) if self._is_lines else self._document()[:HEAD_ROWS])
        if not self.columns:
            raise NotATableError(f"{self.name} holds no records. Each should be a JSON object.")

    def find_late_columns(self) -> None:
        for messages, _, _ in self._messages():
            self._learn_columns(messages)

    def _learn_columns(self, messages: Iterable[bytes]) -> None:
        names = dict.fromkeys(self.columns)
        for message in messages:
            with suppress(ValueError, RecursionError):
                record = json.loads(message)
                for name, cell in flatten(record).items() if isinstance(record, dict) else ():
                    names[name] = None
                    if isinstance(cell, float):
                        self._fractional.add(name)
        self.columns = list(names)

    def chunks(self, columns: Sequence[str]) -> Iterator[Piece]:
        return self._decoded(JsonDecoder(columns, self._fractional | self.numbers))

    def chunks_with_late_columns(self, columns: Sequence[str], config: Config) -> Iterator[Piece]:
        # Only configured columns are named, so that the others are read exactly as a topic's are.
        named = dict.fromkeys(filter(None, map(self.column_like, config.columns)))
        return self._decoded(JsonDecoder(named, self.numbers, config))

    def _decoded(self, decoder: JsonDecoder) -> Iterator[Piece]:
        for messages, lines, done in self._messages():
            cells, reasons = decoder.decode(messages)
            rows = () if reasons is None else reasons.is_not_null().arg_true()
            faults = {row: (reasons[row], original_text(messages[row])) for row in rows if reasons is not None}
            yield Piece(with_faults(cells.with_columns(lines), faults), done)

    def _messages(self) -> Iterator[tuple[list[bytes], pl.Series, float]]:
        """Records with their line numbers, or in a document their places."""
        if not self._is_lines:
            records = self._document()
            for start in range(0, len(records), BATCH_ROWS):
                some = records[start : start + BATCH_ROWS]
                yield some, pl.Series(LINE, range(start + 1, start + len(some) + 1)), (start + len(some)) / len(records)
            return
        first = 1
        for block, done in self._text.blocks():
            lines = block.encode().removesuffix(b"\n").split(b"\n")
            filled = list(map(bytes.strip, lines))
            numbers = pl.Series(LINE, list(compress(range(first, first + len(lines)), filled)), pl.Int64)
            if len(numbers):
                yield list(filter(None, filled)), numbers, done
            first += len(lines)

    def _require_small(self) -> None:
        with self.source.open() as (stream, _):
            stream.seek(MOST_WHOLE_BYTES)  # This unpacks, and keeps nothing.
            if stream.read(1):
                raise self.source.too_large(MOST_WHOLE_BYTES, "Export it as JSON Lines, which is streamed")

    def _document(self) -> list[bytes]:
        """The records of an array, of an object that wraps one, or of objects written one after another."""
        self._require_small()
        text = "".join(block for block, _ in self._text.blocks())
        decode, values, at = json.JSONDecoder().raw_decode, [], 0
        try:
            while (gap := _BETWEEN_VALUES.match(text, at)) and gap.end() < len(text):
                value, at = decode(text, gap.end())
                values.append(value)
            if len(values) == 1:
                values = values[0] if isinstance(values[0], list) else _wrapped_records(values[0]) or values
            return list(map(msgspec.json.encode, values))
        except (ValueError, RecursionError) as error:
            raise OddlotError(f"{self.name} is not valid JSON ({error}). Mend it, or export it again.") from None


def _one_a_line(lines: list[str], *, named_so: bool) -> bool:
    objects = sum(line.startswith("{") and line.endswith("}") for line in lines)
    opens_document = lines[0].endswith(("{", "[")) or re.match(r"\[\s*\{", lines[0])
    return not opens_document and (objects > 0 if named_so else 2 * objects >= len(lines) > 1)


def _wrapped_records(document: Any) -> list[Any]:
    """The longest list of objects within, as in {"data": [...]}."""
    fields = flatten(document).values() if isinstance(document, dict) else ()
    return max(
        (cell for cell in fields if isinstance(cell, list) and cell and isinstance(cell[0], dict)), key=len, default=[]
    )

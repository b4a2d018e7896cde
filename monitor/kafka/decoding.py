"""JSON messages to a frame of raw cells, a row per message. No row depends on any other."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate, repeat
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import polars as pl

from monitor.config import Config

MOST_MESSAGE_BYTES = 1 << 20
MOST_NESTING = 256
MOST_FIELD_BYTES = 1024

EMPTY = "the message is empty"
NOT_UTF8 = "the message is not UTF-8"
NOT_JSON = "the message is not valid JSON"
NOT_OBJECT = "the message is not a JSON object"
TOO_LARGE = "the message is larger than 1 MiB"
TOO_DEEP = f"the message nests more than {MOST_NESTING} levels deep"

_ALL_BUT_BRACKETS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[^][{}"]++', re.DOTALL)
_NOTHING = type(None)


class Decoded(NamedTuple):
    raw: pl.DataFrame  # The configured columns, as text or as Float64.
    unreadable: pl.Series | None  # Why each row could not be read, unless all could.


class JsonDecoder:
    """Reads the configured columns and skips the rest. `a.b` is the key "a.b", or else "b" within "a"."""

    def __init__(self, config: Config) -> None:
        self._columns = config.columns
        self._numbers = set(config.number_columns)
        self._decimal = config.formats.decimal or "."
        self._shape = _Shape(self._columns)
        self._decode = msgspec.json.Decoder(self._shape.struct).decode

    def decode(self, messages: Sequence[bytes | None], refused: Mapping[int, str] | None = None) -> Decoded:
        """`refused` gives the reason for rows that are already known to be unreadable."""
        blobs = pl.Series(messages, dtype=pl.Binary)
        reasons = _refusals(blobs) | dict(refused or {})
        if reasons:
            messages = [b"{}" if row in reasons else message for row, message in enumerate(messages)]
        rows = self._parse(messages, reasons)
        raw = pl.DataFrame([self._column(name, self._shape.cells(rows, name)) for name in self._columns])
        if (blobs.bin.size() > MOST_FIELD_BYTES).any():
            raw = _without_long_fields(raw, reasons)
        if not reasons:
            return Decoded(raw, None)
        unreadable = pl.Series("unreadable", dtype=pl.String).extend_constant(None, len(raw))
        return Decoded(raw, unreadable.scatter(*zip(*sorted(reasons.items()), strict=True)))

    def _parse(self, messages: Sequence[Any], reasons: dict[int, str]) -> list[Any]:
        rows: list[Any] = []
        remaining = iter(messages)
        while len(rows) < len(messages):
            try:
                # This loop runs in C. What it appended before a failure stays, so it resumes at the next message.
                rows.extend(map(self._decode, remaining))
            except (ValueError, RecursionError):
                row = self._parse_leniently(messages[len(rows)])
                if isinstance(row, str):
                    reasons[len(rows)], row = row, self._shape.struct()
                rows.append(row)
        return rows

    def _parse_leniently(self, message: bytes) -> Any:
        """The row, or why there is none. Many producers write NaN and Infinity, which become null."""
        try:
            return self._decode(msgspec.json.encode(json.loads(message.decode("utf-8-sig"))))
        except msgspec.ValidationError:
            return NOT_OBJECT
        except (ValueError, RecursionError):
            return NOT_JSON

    def _column(self, name: str, cells: list[Any]) -> pl.Series:
        with suppress(TypeError, OverflowError):
            if name not in self._numbers:
                return pl.Series(name, cells, pl.String)
        kinds = set(map(type, cells)) - {_NOTHING}
        with suppress(TypeError, OverflowError):
            if kinds <= {str}:
                return pl.Series(name, cells, pl.String)
            if name in self._numbers and kinds <= {int, float}:
                return pl.Series(name, cells, pl.Float64)
            if kinds in ({int}, {bool}):
                return pl.Series(name, cells, pl.Int64 if int in kinds else pl.Boolean).cast(pl.String)
        # A JSON number among text must be spelled as that text is, or a decimal comma would misread it.
        decimal = self._decimal if name in self._numbers else "."
        return pl.Series(name, [_as_text(cell, decimal) for cell in cells], pl.String)


class _Shape:
    """A struct that holds some dotted paths, and the way to take each out again."""

    def __init__(self, paths: Iterable[str]) -> None:
        below: dict[str, list[str]] = {}
        for path in paths:
            below.setdefault(path, [])
            head, dot, rest = path.partition(".")
            if dot:
                below.setdefault(head, []).append(rest)
        self._attributes = {key: f"field{number}" for number, key in enumerate(below)}
        self._inner = {key: _Shape(rests) for key, rests in below.items() if rests}
        kinds = {key: shape.struct | str | int | float | bool | list | None for key, shape in self._inner.items()}
        self.struct: Any = msgspec.defstruct(
            "Row",
            [(attribute, kinds.get(key, Any), None) for key, attribute in self._attributes.items()],
            rename={attribute: key for key, attribute in self._attributes.items()},
            gc=False,
        )

    def cells(self, rows: list[Any], path: str) -> list[Any]:
        cells = self._take(rows, path)
        head, dot, rest = path.partition(".")
        if not dot or None not in cells:
            return cells
        inner = self._inner[head].cells(self._take(rows, head), rest)
        if cells.count(None) == len(cells):
            return inner
        return [deep if flat is None else flat for flat, deep in zip(cells, inner, strict=True)]

    def _take(self, rows: list[Any], key: str) -> list[Any]:
        try:
            return list(map(attrgetter(self._attributes[key]), rows))
        except AttributeError:  # Some rows hold no object here.
            return list(map(getattr, rows, repeat(self._attributes[key]), repeat(None)))


def flatten(record: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """A record's fields by dotted path."""
    flat: dict[str, Any] = {}
    for key, value in record.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def read_whole(messages: Iterable[bytes | None]) -> pl.DataFrame:
    """Every field of the readable messages as text, by dotted path. It is slow, and meant for samples."""
    records = []
    for message in messages:
        with suppress(ValueError, RecursionError):
            records.append(flatten(msgspec.json.decode(message or b"", type=dict)))
    names = dict.fromkeys(name for record in records for name in record)
    return pl.DataFrame([pl.Series(name, [_as_text(row.get(name)) for row in records], pl.String) for name in names])


def original_text(message: bytes | None) -> str | None:
    """A message as text that any store accepts."""
    if message is None:
        return None
    kept = message if len(message) <= MOST_MESSAGE_BYTES else message[:MOST_FIELD_BYTES]
    return kept.decode("utf-8-sig", "backslashreplace").replace("\0", "\\x00")


def _as_text(cell: Any, decimal: str = ".") -> str | None:
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        return repr(cell).replace(".", decimal)
    return msgspec.json.encode(cell).decode()


def _refusals(blobs: pl.Series) -> dict[int, str]:
    """Why some messages must not be parsed, by row."""
    sizes = blobs.bin.size().fill_null(0).to_numpy()
    reasons = dict.fromkeys((sizes == 0).nonzero()[0].tolist(), EMPTY)
    reasons |= dict.fromkeys((sizes > MOST_MESSAGE_BYTES).nonzero()[0].tolist(), TOO_LARGE)
    try:
        texts = blobs.cast(pl.String)
    except pl.exceptions.PolarsError:
        valid = [blob and blob.decode(errors="ignore").encode() == blob for blob in blobs]
        reasons = {row: NOT_UTF8 for row, is_valid in enumerate(valid) if not is_valid} | reasons
        texts = blobs.clone().scatter(sorted(reasons), None).cast(pl.String)
    if (long := sizes > 2 * MOST_NESTING).any():
        brackets = texts.str.count_matches("{", literal=True) + texts.str.count_matches("[", literal=True)
        for row in (long & (brackets.fill_null(0).to_numpy() > MOST_NESTING)).nonzero()[0].tolist():
            if row not in reasons and _nests_too_deeply(blobs[row]):
                reasons[row] = TOO_DEEP
    return reasons


def _nests_too_deeply(message: bytes) -> bool:
    steps = (1 if bracket in b"[{" else -1 for bracket in _ALL_BUT_BRACKETS.sub(b"", message))
    return any(depth > MOST_NESTING for depth in accumulate(steps))


def _without_long_fields(raw: pl.DataFrame, reasons: dict[int, str]) -> pl.DataFrame:
    for cells in raw.get_columns():
        if cells.dtype == pl.String and (long := cells.str.len_bytes() > MOST_FIELD_BYTES).any():
            for row in long.arg_true():
                reasons.setdefault(row, f"{cells.name} is longer than {MOST_FIELD_BYTES} bytes")
            raw = raw.with_columns(cells.clone().scatter(long.arg_true(), None))
    return raw

"""JSON messages to a frame of raw cells, a row per message. No row depends on any other."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate, repeat
from operator import attrgetter
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddlot._monitor.cells.text import canonical_text
from oddlot._monitor.config import Config

MOST_MESSAGE_BYTES = 1 << 20
MOST_NESTING = 256
KEPT_OF_TOO_LARGE = 1024
EXACT_INTEGERS = 2**53  # Float64 holds every integer below this.
SLICE = 1024  # The objects of so many messages stay in the processor's cache until they are freed.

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
    """Reads the configured columns and skips the rest. `a.b` is the key "a.b", or else "b" within "a".

    The columns in `numbers` come as Float64 where they can. That saves time, and changes no cell's meaning.
    """

    def __init__(self, columns: Iterable[str], numbers: Iterable[str]) -> None:
        self._columns, self._numbers = list(columns), set(numbers)
        self._shape = _Shape(self._columns)
        self._decode = msgspec.json.Decoder(self._shape.struct).decode

    @classmethod
    def configured(cls, config: Config) -> Self:
        return cls(config.columns, config.number_columns)

    def decode(self, messages: Sequence[bytes | None], refused: Mapping[int, str] | None = None) -> Decoded:
        """`refused` gives the reason for rows that are already known to be unreadable."""
        blobs = pl.Series(messages, dtype=pl.Binary)
        sizes = blobs.bin.size().fill_null(0).to_numpy()
        reasons = _refusals(blobs, sizes) | dict(refused or {})
        if reasons:
            messages = [b"{}" if row in reasons else message for row, message in enumerate(messages)]
        parts: dict[str, list[pl.Series]] = {name: [] for name in self._columns}
        for start in range(0, len(messages) or 1, SLICE):
            rows = self._parse(messages[start : start + SLICE], start, reasons)
            for name, column in parts.items():
                column.append(_column(self._shape.cells(rows, name), name in self._numbers))
        columns = {name: _joined(column) for name, column in parts.items()}
        if not reasons:
            return Decoded(pl.DataFrame(columns), None)
        unreadable = pl.Series(dtype=pl.String).clear(len(blobs)).scatter(*zip(*sorted(reasons.items()), strict=True))
        return Decoded(pl.DataFrame(columns), unreadable)

    def _parse(self, messages: Sequence[Any], start: int, reasons: dict[int, str]) -> list[Any]:
        rows: list[Any] = []
        remaining = iter(messages)
        while len(rows) < len(messages):
            try:
                # This loop runs in C. What it appended before a failure stays, so it resumes at the next message.
                rows.extend(map(self._decode, remaining))
            except (ValueError, RecursionError):
                row = self._parse_leniently(messages[len(rows)])
                if isinstance(row, str):
                    reasons[start + len(rows)], row = row, self._shape.struct()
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


def _column(cells: list[Any], holds_numbers: bool) -> pl.Series:
    """In one call where the cells are of one kind, as they nearly always are."""
    with suppress(TypeError, OverflowError):
        if not holds_numbers:
            return pl.Series(cells, dtype=pl.String)
    kinds = set(map(type, cells)) - {_NOTHING}
    with suppress(TypeError, OverflowError):
        if kinds <= {int, float} and (holds_numbers or float in kinds):
            numbers = pl.Series(cells, dtype=pl.Float64)
            if int not in kinds or np.nanmax(np.abs(numbers.to_numpy())) < EXACT_INTEGERS:
                return numbers if holds_numbers else canonical_text(numbers)
        if kinds == {str}:
            return pl.Series(cells, dtype=pl.String)
        if kinds in ({int}, {bool}):
            return pl.Series(cells, dtype=pl.Int64 if int in kinds else pl.Boolean).cast(pl.String)
    fractions = pl.Series([cell if isinstance(cell, float) else None for cell in cells], dtype=pl.Float64)
    return canonical_text(fractions).fill_null(pl.Series(list(map(_as_text, cells)), dtype=pl.String))


def _joined(parts: list[pl.Series]) -> pl.Series:
    if len({part.dtype for part in parts}) > 1:
        parts = [canonical_text(part) for part in parts]
    return pl.concat(parts, rechunk=True)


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
    kept = message if len(message) <= MOST_MESSAGE_BYTES else message[:KEPT_OF_TOO_LARGE]
    return kept.decode("utf-8-sig", "backslashreplace").replace("\0", "\\x00")


def _as_text(cell: Any) -> str | None:
    return cell if cell is None or isinstance(cell, str) else msgspec.json.encode(cell).decode()


def _refusals(blobs: pl.Series, sizes: NDArray[Any]) -> dict[int, str]:
    """Why some messages must not be parsed, by row."""
    reasons = dict.fromkeys((sizes == 0).nonzero()[0].tolist(), EMPTY)
    reasons |= dict.fromkeys((sizes > MOST_MESSAGE_BYTES).nonzero()[0].tolist(), TOO_LARGE)
    try:
        texts = blobs.cast(pl.String)
    except pl.exceptions.PolarsError:
        valid = [blob and blob.decode(errors="ignore").encode() == blob for blob in blobs]
        reasons = {row: NOT_UTF8 for row, is_valid in enumerate(valid) if not is_valid} | reasons
        texts = blobs.clone().scatter(sorted(reasons), None).cast(pl.String)
    if (long := sizes > 2 * MOST_NESTING).any():
        brackets = texts.str.count_matches(r"[\[{]")
        for row in (long & (brackets.fill_null(0).to_numpy() > MOST_NESTING)).nonzero()[0].tolist():
            if row not in reasons and _nests_too_deeply(blobs[row]):
                reasons[row] = TOO_DEEP
    return reasons


def _nests_too_deeply(message: bytes) -> bool:
    steps = (1 if bracket in b"[{" else -1 for bracket in _ALL_BUT_BRACKETS.sub(b"", message))
    return any(depth > MOST_NESTING for depth in accumulate(steps))

"""JSON messages to a frame of raw cells, a row per message. No row depends on any other."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate, chain
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddlot._monitor.cells.following import MOST_COLUMNS, merge_aliases
from oddlot._monitor.cells.json_fields import FRACTION, OTHER, split_fields
from oddlot._monitor.cells.text import canonical_text
from oddlot._monitor.config import Config

MOST_MESSAGE_BYTES = 1 << 20
MOST_NESTING = 256
KEPT_OF_TOO_LARGE = 1024

EMPTY = "the message is empty"
NOT_UTF8 = "the message is not UTF-8"
NOT_JSON = "the message is not valid JSON"
NOT_OBJECT = "the message is not a JSON object"
TOO_LARGE = "the message is larger than 1 MiB"
TOO_DEEP = f"the message nests more than {MOST_NESTING} levels deep"

_ALL_BUT_BRACKETS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[^][{}"]++', re.DOTALL)


class Decoded(NamedTuple):
    raw: pl.DataFrame  # The columns, as text or as Float64.
    unreadable: pl.Series | None  # Why each row could not be read, unless all could.


class _AnyObject(msgspec.Struct, gc=False):
    pass


_check = msgspec.json.Decoder(_AnyObject).decode


class JsonDecoder:
    """Reads `columns`, and with a configuration every other field that it follows.

    `a.b` is the key "a.b", or else "b" within "a". The columns in `numbers` come as Float64 where they can.
    """

    def __init__(self, columns: Iterable[str], numbers: Iterable[str], following: Config | None = None) -> None:
        self._columns, self._numbers, self._following = list(columns), set(numbers), following

    @classmethod
    def configured(cls, config: Config) -> Self:
        return cls(config.columns, config.number_columns, config)

    def decode(self, messages: Sequence[bytes | None], refused: Mapping[int, str] | None = None) -> Decoded:
        """`refused` gives the reason for rows that are already known to be unreadable."""
        blobs = pl.Series(messages, dtype=pl.Binary)
        sizes = blobs.bin.size().fill_null(0).to_numpy()
        reasons = _refusals(blobs, sizes) | dict(refused or {})
        objects = _valid_objects(messages, reasons)
        config = self._following
        aliases, ignored = (config.fields.aliases, config.fields.ignore) if config else ({}, [])
        named = list(dict.fromkeys(chain(self._columns, *aliases.values())))
        texts, forms = split_fields(objects, named, ignored, MOST_COLUMNS if config else 0)
        has_decimal_comma = config and config.formats.decimal == ","
        columns = {}
        for name, cells in texts.items():
            if name in self._numbers and np.count_nonzero(forms[name] != OTHER) == cells.count():
                cells = cells.cast(pl.Float64)
            elif (has_decimal_comma or name in named) and (fractions := forms[name] == FRACTION).any():
                cells = canonical_text(cells.cast(pl.Float64, strict=False)).zip_with(pl.Series(fractions), cells)
            columns[name] = cells
        raw = merge_aliases(pl.DataFrame(columns), aliases)
        if not reasons:
            return Decoded(raw, None)
        unreadable = pl.Series(dtype=pl.String).clear(len(blobs)).scatter(*zip(*sorted(reasons.items()), strict=True))
        return Decoded(raw, unreadable)


def _valid_objects(messages: Sequence[Any], reasons: dict[int, str]) -> list[bytes]:
    """The messages as strict JSON objects. One that cannot be made so becomes {}, and gets a reason."""
    objects = list(messages)
    for row in reasons:
        objects[row] = b"{}"
    checked: list[Any] = []
    remaining = iter(objects)
    while len(checked) < len(objects):
        try:
            # This loop runs in C. What it appended before a failure stays, so it resumes at the next message.
            checked.extend(map(_check, remaining))
        except (ValueError, RecursionError):
            row = len(checked)
            if isinstance(mended := _mended(objects[row]), str):
                reasons[row], mended = mended, b"{}"
            objects[row] = mended
            checked.append(None)
    return objects


def _mended(message: bytes) -> bytes | str:
    """The message as strict JSON, or why it is none. Many producers write NaN and Infinity, which become null."""
    try:
        strict = msgspec.json.encode(json.loads(message.decode("utf-8-sig")))
    except (ValueError, RecursionError):
        return NOT_JSON
    return strict if strict.startswith(b"{") else NOT_OBJECT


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

"""Cuts JSON objects into columns of text by dotted name, with no Python object for any cell."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from oddlot._detectors.compiling import compiled, step
from oddlot._detectors.state import Array
from oddlot._monitor.cells.constants import (
    COLON,
    COMMA,
    DOT,
    FNV_PRIME,
    MINUS,
    MOST_EXACT_DIGITS,
    NINE,
    OF_NOTHING,
    SPACE,
    TO_LOWER,
    ZERO,
)
from oddlot._monitor.hashing import hash_texts

QUOTE, BACKSLASH, OPEN, CLOSE, OPEN_LIST, CLOSE_LIST, LOWER_N, LOWER_U = b'"\\{}[]nu'
UNESCAPED = np.frombuffer(bytes.maketrans(b"bfnrt", b"\b\f\n\r\t"), np.uint8)
FREE, IGNORED = -1, -2
OTHER, INTEGER, FRACTION = range(3)  # JSON numbers, apart from integers too long for a float.


class JsonFields(NamedTuple):
    texts: dict[str, pl.Series]
    forms: dict[str, Array]  # For each cell: OTHER, INTEGER or FRACTION.


class _Names(NamedTuple):
    """A hash table from dotted names to columns."""

    hashes: Array
    columns: Array


class _Texts(NamedTuple):
    """Text `i` is `data[ends[i]:ends[i + 1]]`."""

    data: Array
    ends: Array


class _Key(NamedTuple):
    """Working space for the dotted name in hand."""

    path: Array
    prefixes: Array  # At each depth, the length of the path up to the key.
    # Messages mostly repeat the last one's keys. For each outermost key there: its start, its size and its slot.
    last: Array


def split_fields(messages: Sequence[bytes], named: Sequence[str], ignored: Sequence[str], most: int) -> JsonFields:
    """The `named` columns, and then others as they appear, up to `most` in all. Every message must be a valid object.

    A list is one cell, and so is an object that is named.
    """
    data, most = np.frombuffer(b"".join(messages), np.uint8), max(most, len(named))
    slots = 4 << (most + len(ignored)).bit_length()
    names = _Names(np.zeros(slots, np.uint64), np.full(slots, FREE))
    known = hash_texts(pl.Series([*ignored, *named], dtype=pl.String))
    _enter(names, known, np.array([IGNORED] * len(ignored) + list(range(len(named))), np.int64))
    # A byte is copied once for itself, and once for each named object around it.
    copies = 2 + max((name.count(".") for name in named), default=0)
    cells = _Texts(np.empty(len(data) * copies, np.uint8), np.zeros(len(data) // 3 + 2, np.int64))
    longest = max(map(len, messages), default=0)
    found = _Texts(np.empty(longest * (most - len(named) + 1), np.uint8), np.zeros(most + 1, np.int64))
    places, forms = np.zeros((most, len(messages)), np.uint32), np.zeros((most, len(messages)), np.uint8)
    key = _Key(
        np.empty(longest, np.uint8), np.zeros(longest // 4 + 2, np.int64), np.zeros((longest // 4 + 1, 3), np.int64)
    )
    width, count = _split(data, key, names, len(named), found, cells, places, forms)
    texts = pl.Series(_as_arrow(cells, count)).scatter(0, None).gather(places[:width].ravel())
    columns = [*named, *_as_arrow(found, width - len(named)).to_pylist()]
    return JsonFields(
        {name: texts.slice(at * len(messages), len(messages)) for at, name in enumerate(columns)},
        dict(zip(columns, forms, strict=False)),
    )


def _as_arrow(texts: _Texts, count: int) -> pa.Array:
    ends, data = texts.ends[: count + 1], texts.data[: texts.ends[count]].tobytes()
    return pa.LargeStringArray.from_buffers(count, pa.py_buffer(ends), pa.py_buffer(data))


@compiled
def _enter(names: _Names, hashes: Array, columns: Array) -> None:
    for i in range(len(hashes)):
        slot = _slot(names.hashes, names.columns, hashes[i])
        names.hashes[slot], names.columns[slot] = hashes[i], columns[i]


@step(forceinline=True)
def _slot(hashes: Array, columns: Array, name: np.uint64) -> int:
    slot: Any = np.int64(name >> np.uint64(24)) & (len(hashes) - 1)
    while columns[slot] != FREE and hashes[slot] != name:
        slot = (slot + 1) & (len(hashes) - 1)
    return slot


@compiled(_nrt=False)  # Counting references to the arrays would cost more than the work.
def _split(
    data: Array, key: _Key, names: _Names, named: int, found: _Texts, cells: _Texts, places: Array, forms: Array
) -> tuple[int, int]:
    """Returns the numbers of columns and of cells. `places` gets each cell's number; cell 0 stands for null."""
    (path, prefixes, last), (out, ends), (hashes, columns) = key, cells, names
    at, row, depth, ignored_from, width, count, keys = 0, -1, 0, 0, named, 1, 0
    while at < len(data):
        byte = data[at]
        if byte != QUOTE:
            if byte == OPEN and not depth:
                row, keys = row + 1, 0
            depth += int(byte == OPEN) - int(byte == CLOSE)
            ignored_from = ignored_from if depth >= ignored_from else 0
            at += 1
            continue
        opening, length, name = at, 0, OF_NOTHING
        is_repeat = depth == 1 and _repeats(data, at, last[keys, 0], last[keys, 1])
        if is_repeat:
            at, slot = at + last[keys, 1], last[keys, 2]
        else:
            at, length = _copy_string(data, at, path, prefixes[depth])
            for i in range(length):
                name = (name ^ np.uint64(path[i])) * FNV_PRIME
            slot = _slot(hashes, columns, name)
        size = at - opening
        while data[at] <= SPACE or data[at] == COLON:
            at += 1
        first, column = data[at], columns[slot]
        if depth == 1:  # A key that has no column yet must be read again.
            last[keys, 0], last[keys, 1], last[keys, 2] = opening, size if column != FREE else 0, slot
            keys += 1
        if is_repeat and first == OPEN:
            length = _copy_string(data, opening, path, 0)[1]
        if column == FREE and first != OPEN and width < len(places) and not ignored_from:
            start = found.ends[width - named]
            for i in range(length):
                found.data[start + i] = path[i]
            found.ends[width - named + 1] = start + length
            hashes[slot], columns[slot], column, width = name, width, width, width + 1
        after, end = at, ends[count]
        if first == QUOTE:
            after, end = _copy_string(data, at, out, end)
        elif first != OPEN or 0 <= column < named:
            after, end = _copy_compactly(data, at, out, end)
        # The key "a.b" goes before "b" within "a".
        if after > at and column >= 0 and first != LOWER_N and (depth == 1 or not places[column, row]):
            places[column, row], form = count, OTHER
            if first == MINUS or ZERO <= first <= NINE:
                form = INTEGER if end - ends[count] <= MOST_EXACT_DIGITS else OTHER
                for i in range(ends[count] + 1, end):
                    form = form if ZERO <= out[i] <= NINE else FRACTION
            forms[column, row] = form
            ends[count + 1], count = end, count + 1
        if first == OPEN:
            path[length], prefixes[depth + 1] = DOT, length + 1
            ignored_from = ignored_from or (depth + 1 if column == IGNORED else 0)
        else:
            at = after
    return width, count


@step(forceinline=True)
def _repeats(data: Array, at: int, earlier: int, size: int) -> bool:
    if not size or at + size > len(data):
        return False
    differences = 0
    for i in range(size):  # With no early way out, it takes many bytes at a time.
        differences |= data[np.uint64(at + i)] ^ data[np.uint64(earlier + i)]
    return differences == 0


@step(forceinline=True)
def _copy_string(data: Array, at: int, out: Array, end: int) -> tuple[int, int]:
    """Unescape the string that opens at `at`. Returns the places after it, in `data` and in `out`."""
    at += 1
    while data[np.uint64(at)] != QUOTE:
        byte = data[np.uint64(at)]
        if byte != BACKSLASH:
            out[np.uint64(end)], at, end = byte, at + 1, end + 1
        elif data[at + 1] != LOWER_U:
            out[end], at, end = UNESCAPED[data[at + 1]], at + 2, end + 1
        else:
            at, end = _copy_character(data, at, out, end)
    return at + 1, end


@step
def _copy_character(data: Array, at: int, out: Array, end: int) -> tuple[int, int]:
    """Write a \\u escape, or a surrogate pair of them, as UTF-8."""
    code, at = _hex(data, at + 2), at + 6
    if 0xD800 <= code < 0xDC00:
        code, at = 0x10000 + (code - 0xD800 << 10) + _hex(data, at + 2) - 0xDC00, at + 6
    following = int(code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
    out[end] = (0, 0xC0, 0xE0, 0xF0)[following] | code >> 6 * following
    for i in range(following):
        out[end + following - i] = 0x80 | code >> 6 * i & 0x3F
    return at, end + following + 1


@step
def _hex(data: Array, at: int) -> int:
    value = 0
    for i in range(at, at + 4):
        value = value * 16 + (data[i] - ZERO if data[i] <= NINE else (data[i] | TO_LOWER) - ord("a") + 10)
    return value


@step(forceinline=True)
def _copy_compactly(data: Array, at: int, out: Array, end: int) -> tuple[int, int]:
    """Copy any value but a string as it is written, without the space between its parts."""
    depth, quoted, escaped = 0, False, False
    while True:
        byte = data[at]
        if quoted:
            quoted, escaped = escaped or byte != QUOTE, byte == BACKSLASH and not escaped
        elif not depth and (byte == COMMA or byte == CLOSE):  # noqa: SIM109
            return at, end
        else:
            quoted = byte == QUOTE
            depth += int(byte == OPEN or byte == OPEN_LIST) - int(byte == CLOSE or byte == CLOSE_LIST)  # noqa: SIM109
        out[end] = byte
        at, end = at + 1, end + (quoted or byte > SPACE)

"""Kernels that tell what each cell holds, straight from Arrow's buffers.

They read the commonest spellings of numbers and times, and leave the rest to `parse_numbers` and `parse_times`.
"""

from typing import Any, NamedTuple

import numpy as np

from oddlot._detectors.compiling import compiled, step
from oddlot._detectors.state import Array
from oddlot._monitor.cells.buffers import bytes_at, text_at
from oddlot._monitor.cells.constants import (
    COLON,
    COMMA,
    DOLLAR,
    DOT,
    EMPTY,
    FNV_PRIME,
    LABEL,
    LAST_ASCII,
    MINUS,
    MOST_EXACT_DIGITS,
    NINE,
    NUMBER,
    OF_NOTHING,
    PLUS,
    SLASH,
    SPACE,
    TIME,
    TO_LOWER,
    ZERO,
)

MAYBE_NUMBER, MAYBE_TIME = 4, 5  # Labels, unless the general readers can make more of them.

LONGEST_VALUE = 40
LOWER_A, LOWER_E, LOWER_Z, UPPER_A, UPPER_T, UPPER_Z, SEMICOLON, UNDERSCORE = b"aezATZ;_"
POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])  # All that a float holds exactly.
MONTH_DAYS = np.array([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
ROWS_IN_CACHE = 64


class Columns(NamedTuple):
    """A batch's columns: some as numbers or times, some as text, and some as both."""

    values: Array  # [typed column, row], with NaN where a cell has none.
    value_places: Array  # Each typed column's place in the matrices,
    value_kinds: Array  # and whether it is NUMBER or TIME.
    pieces: Array  # Of the texts, as `strings_of` gives them.
    buffers: Array
    text_places: Array
    is_typed: Array  # By place. Its text is not searched for more values.


@compiled(_nrt=False)
def fill_cells(
    columns: Columns, decimal: int, in_utc: bool, kinds: Array, hashes: Array, symbols: Array, doubtful: Array
) -> None:
    """Fill in the matrices, of which `kinds` and `symbols` come cleared, and mark the columns that have MAYBE cells."""
    numbers = hashes.view(np.float64)
    for first in range(0, len(kinds), ROWS_IN_CACHE):
        end = min(first + ROWS_IN_CACHE, len(kinds))
        for row in range(first, end):
            for column in range(kinds.shape[1]):
                hashes[row, column] = OF_NOTHING
            for i in range(len(columns.values)):
                value, column = columns.values[i, row], columns.value_places[i]
                if not np.isnan(value):
                    kinds[row, column], numbers[row, column] = columns.value_kinds[i], value + 0.0  # No minus zero.
        for i in range(len(columns.pieces)):
            piece = columns.pieces[i]
            column = columns.text_places[piece.column]
            is_typed = columns.is_typed[column]
            for row in range(max(first, piece.first), min(end, piece.end)):
                start, size = text_at(piece, columns.buffers, row)
                while size and bytes_at(start)[0] <= SPACE:
                    start, size = start + 1, size - 1
                if not size:
                    continue
                text = bytes_at(start)
                while text[size - 1] <= SPACE:
                    size -= 1
                if kinds[row, column] != EMPTY:
                    symbols[row, column] = _symbol(text, size) if kinds[row, column] == NUMBER else 0
                    continue
                kind, value = (LABEL, 0.0) if is_typed else _read(text, size, decimal, in_utc)
                kinds[row, column] = kind
                if kind == NUMBER or kind == TIME:  # noqa: SIM109
                    numbers[row, column] = value + 0.0
                    continue
                hashes[row, column] = _label_hash(text, size)
                if kind != LABEL:
                    doubtful[column] = True
                    symbols[row, column] = _symbol(text, size)


@compiled(_nrt=False)
def fill_hashes(pieces: Array, buffers: Array, hashes: Array, plain: Array) -> None:
    """Give each text its FNV-1a hash, and mark those that are unpadded ASCII and cannot be a number like 7.0."""
    for i in range(len(pieces)):
        for row in range(pieces[i].first, pieces[i].end):
            start, size = text_at(pieces[i], buffers, row)
            if not size:
                continue
            text, state, highest, dotted = bytes_at(start), OF_NOTHING, 0, False
            for at in range(size):
                state = (state ^ np.uint64(text[at])) * FNV_PRIME
                highest, dotted = max(highest, text[at]), dotted | (text[at] == DOT)
            first, last = text[0], text[size - 1]
            numeric = dotted and last == ZERO and first <= NINE
            hashes[row], plain[row] = state, highest <= LAST_ASCII and min(first, last) > SPACE and not numeric


@compiled
def sum_hashes(kinds: Array, hashes: Array, keys: Array) -> Array:
    """A hash of each row's filled cells and their columns' keys, in any order. A key of 0 leaves its column out."""
    sums = np.zeros(len(kinds), np.uint64)
    for row in range(len(kinds)):
        total = np.uint64(0)
        for column in range(len(keys)):
            mixed = (hashes[row, column] ^ keys[column]) * np.uint64(0x9E3779B97F4A7C15)
            mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
            total += (mixed ^ (mixed >> np.uint64(32))) * np.uint64((kinds[row, column] != EMPTY) & (keys[column] != 0))
        sums[row] = total
    return sums


@step
def _label_hash(text: Any, size: int) -> np.uint64:
    """FNV-1a of the text in small letters, as far as it is ASCII."""
    state = OF_NOTHING
    for at in range(size):
        lower = TO_LOWER if UPPER_A <= text[at] <= UPPER_Z else 0
        state = (state ^ np.uint64(text[at] | lower)) * FNV_PRIME
    return state


@step
def _symbol(text: Any, size: int) -> int:
    """A code from 1 to 255 for what stands beside a number's digits, signs and marks; 0 for nothing."""
    code = 0
    for at in range(size):
        byte = text[at]
        is_exponent = byte | TO_LOWER == LOWER_E and at > 0 and at + 1 < size and text[at - 1] <= NINE >= text[at + 1]
        if byte == DOLLAR or (byte > NINE and not is_exponent):
            code = (code * 31 + byte) % 255 + 1
    return code


@step
def _is_digit(byte: int) -> bool:
    return ZERO <= byte <= NINE


@step(forceinline=True)
def _read(text: Any, size: int, decimal: int, in_utc: bool) -> tuple[int, float]:
    first = text[0]
    if NINE < first <= LAST_ASCII:
        return LABEL, 0.0
    if size >= 10 and text[4] == MINUS and text[7] == MINUS and _is_digit(first):
        return _iso_time(text, size, in_utc)
    kind, value = _plain_number(text, size, decimal)
    return (kind, value) if kind != EMPTY else (_resembled(text, size), 0.0)


@step
def _plain_number(text: Any, size: int, decimal: int) -> tuple[int, float]:
    """Such as -1,234.5, or 250,000,000+ for a capped amount. Any other spelling gives EMPTY."""
    start = 1 if text[0] == MINUS else 0
    size -= size > 1 and text[size - 1] == PLUS
    whole, digits, run, groups, point = 0, 0, 0, 0, False
    for at in range(start, size):
        byte = text[at]
        if _is_digit(byte):
            whole, digits, run = whole * 10 + (byte - ZERO), digits + 1, run + 1
        elif point or not run or (byte != COMMA and byte != DOT) or (groups and run != 3):
            return EMPTY, 0.0
        elif byte == decimal:
            point, run = True, 0
        elif run > 3 or text[start] == ZERO:
            return EMPTY, 0.0
        else:
            groups, run = groups + 1, 0
    if not run or (groups and not point and run != 3):
        return EMPTY, 0.0
    if not point and not groups and (digits > MOST_EXACT_DIGITS or (digits > 1 and text[start] == ZERO)):
        return LABEL, 0.0
    if digits > MOST_EXACT_DIGITS:
        return MAYBE_NUMBER, 0.0
    value = whole / POWERS_OF_TEN[run if point else 0]
    return NUMBER, -value if start else value


@step
def _resembled(text: Any, size: int) -> int:
    """What the general readers should try: 22/01/2024 and 22-Jan-24 as times; $5, (5.00) and 5e-7 as numbers."""
    digits, letters, gaps, exponents, signed = 0, 0, 0, 0, False
    is_joined = False  # As in 2024-0017 or 10:30, which no number is.
    for at in range(size):
        byte = text[at]
        if byte == SEMICOLON or at == LONGEST_VALUE:  # A list, or prose.
            return LABEL
        if 0 < at < size - 1 and _is_digit(text[at - 1]) and _is_digit(text[at + 1]):
            is_joined |= byte in (MINUS, SLASH, COLON, UNDERSCORE)
        digits += _is_digit(byte)
        letters += LOWER_A <= byte | TO_LOWER <= LOWER_Z
        exponents += byte | TO_LOWER == LOWER_E and 0 < at < size - 1 and _is_digit(text[at - 1])
        gaps += 0 < at < 8 and (MINUS <= byte <= SLASH)
        signed |= byte == DOLLAR or byte > LAST_ASCII
    if gaps == 2 and digits >= 4 and _is_digit(text[0]) and not signed and not exponents:
        return MAYBE_TIME
    return MAYBE_NUMBER if digits and not is_joined and letters == exponents <= 1 else LABEL


@step
def _digits(text: Any, start: int, end: int) -> int:
    """Negative unless all are digits."""
    value = 0
    for at in range(start, end):
        if not _is_digit(text[at]):
            return -1
        value = value * 10 + (text[at] - ZERO)
    return value


@step
def _iso_time(text: Any, size: int, in_utc: bool) -> tuple[int, float]:
    """2024-01-22, or that with T10:30:00, a fraction and Z."""
    year, month, day = _digits(text, 0, 4), _digits(text, 5, 7), _digits(text, 8, 10)
    if not (1678 <= year <= 2261 and 1 <= month <= 12 and day >= 1):
        return LABEL, 0.0
    is_leap = year % 4 == 0 and (year % 100 != 0 or year == 2000)
    if day > MONTH_DAYS[month] + (month == 2 and is_leap):
        return LABEL, 0.0
    if size > LONGEST_VALUE or (size > 15 and text[15] == MINUS):  # A list or a range of dates.
        return LABEL, 0.0
    zoned = size > 19 and text[size - 1] == UPPER_Z
    size, micros = size - zoned, 0
    if not (zoned or in_utc):
        return MAYBE_TIME, 0.0
    if size > 10:
        if size < 19 or size > 26 or (text[10] != UPPER_T and text[10] != SPACE) or not text[13] == text[16] == COLON:
            return MAYBE_TIME, 0.0
        hour, minute, second = _digits(text, 11, 13), _digits(text, 14, 16), _digits(text, 17, 19)
        fraction = _digits(text, 20, size) if size == 19 or text[19] == DOT else -1
        if not (0 <= hour < 24 and 0 <= minute < 60 and 0 <= second < 60 and fraction >= 0):
            return MAYBE_TIME, 0.0
        micros = ((hour * 60 + minute) * 60 + second) * 1_000_000 + fraction * int(POWERS_OF_TEN[26 - size])
    # Years that begin in March have their leap day at the end.
    year, month = (year - 1, month + 9) if month < 3 else (year, month - 3)
    days = year * 365 + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day - 719_469
    return TIME, float(days * 86_400_000_000 + micros)

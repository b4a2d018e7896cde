"""Where one character stands in a block of text, as a bit for each byte.

Some exports quote every cell. Working on 64 bytes at a time is then far quicker than listing the quotes.
"""

import numpy as np
from numpy.typing import NDArray

Marks = NDArray[np.uint64]  # The lowest bit of the first word is the first byte.
Places = NDArray[np.int64]


def marks_of(found: NDArray[np.bool_]) -> Marks:
    return np.pad(np.packbits(found, bitorder="little"), (0, 8))[: len(found) // 64 * 8 + 8].view("<u8")


def after(marks: Marks) -> Marks:
    """The bytes that follow a marked one, and the first byte."""
    return marks << 1 | np.append(np.uint64(1), marks[:-1] >> 63)


def before(marks: Marks) -> Marks:
    return marks >> 1 | np.append(marks[1:] << 63, np.uint64(0))


def between_pairs(marks: Marks) -> Marks:
    """From each odd mark until just before the next."""
    inside = marks.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        inside ^= inside << shift
    is_odd = inside >> 63
    return inside ^ -(np.bitwise_xor.accumulate(is_odd) ^ is_odd)


def is_marked(marks: Marks, places: Places) -> NDArray[np.bool_]:
    return marks[places // 64] >> (places % 64).astype(np.uint64) & 1 == 1


def count_between(marks: Marks, ends: Places) -> Places:
    """How many marks lie before each end, since the end before it."""
    to_word_ends = np.bitwise_count(marks).cumsum(dtype=np.int64)
    totals = to_word_ends[ends // 64] - np.bitwise_count(marks[ends // 64] >> (ends % 64).astype(np.uint64))
    return np.diff(totals, prepend=0)

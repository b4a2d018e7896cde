"""Hashes that stay the same in every release, as saved state needs. Polars' own do not."""

import numpy as np
import polars as pl

from oddlot._detectors.compiling import compiled
from oddlot._detectors.state import Array
from oddlot._monitor.cells import parse_labels
from oddlot._monitor.cells.constants import DOT, FNV_PRIME, LAST_ASCII, NINE, OF_NOTHING, SPACE, ZERO


def hash_texts(texts: pl.Series) -> Array:
    """A uint64 for each text. Null hashes like the empty text."""
    return _hashed(texts)[0]


def hashed_labels(cells: pl.Series) -> tuple[pl.Series, Array]:
    """The cells as labels, and their hashes. Hashing reads every byte anyway, and mostly finds nothing to tidy."""
    if cells.dtype != pl.String:
        labels = parse_labels(cells)
        return labels, hash_texts(labels)
    hashes, plain = _hashed(cells)
    if np.count_nonzero(plain) == cells.count():
        return cells, hashes
    untidy = np.flatnonzero(~plain)
    tidied = parse_labels(cells.gather(untidy))
    hashes[untidy] = hash_texts(tidied)
    return cells.clone().scatter(untidy, tidied), hashes


def _hashed(texts: pl.Series) -> tuple[Array, Array]:
    array = (texts.fill_null("") if texts.has_nulls() else texts).cast(pl.String).to_arrow()
    _, ends, joined = array.buffers()
    return _fnv1a(
        np.array(joined).view(np.uint8), np.frombuffer(ends, np.uint64, len(array) + 1, 8 * array.offset).copy()
    )


@compiled
def _fnv1a(joined: Array, ends: Array) -> tuple[Array, Array]:
    """The hashes, and which of the texts are unpadded ASCII that cannot be a number like 7.0."""
    hashes, plain = np.empty(len(ends) - 1, np.uint64), np.zeros(len(ends) - 1, np.bool_)
    for i in range(len(hashes)):
        state, start, end = OF_NOTHING, ends[i], ends[i + 1]
        highest, dotted = 0, False
        for at in range(start, end):
            state = (state ^ np.uint64(joined[at])) * FNV_PRIME
            highest, dotted = max(highest, joined[at]), dotted | (joined[at] == DOT)
        hashes[i] = state
        if end > start:
            first, last = joined[start], joined[end - np.uint64(1)]
            numeric = dotted and last == ZERO and first <= NINE
            plain[i] = highest <= LAST_ASCII and min(first, last) > SPACE and not numeric
    return hashes, plain


def combined(first: Array, second: Array) -> Array:
    """One hash for an ordered pair of them."""
    mixed = first * np.uint64(0x9E3779B97F4A7C15)
    return (mixed ^ (mixed >> np.uint64(29))) + second

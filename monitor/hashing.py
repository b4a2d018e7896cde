"""Hashes that stay the same in every release, as saved state needs. Polars' own do not."""

import numpy as np
import polars as pl
from numba import njit

from detectors.state import Array


def hash_texts(texts: pl.Series) -> Array:
    """A uint64 for each text. Null hashes like the empty text."""
    text = pl.first()
    row = (
        texts.alias("")
        .to_frame()
        .select_seq(joined=text.str.join("").cast(pl.Binary), lengths=text.str.len_bytes().fill_null(0).implode())
    )
    return _fnv1a(np.frombuffer(row.item(0, 0), np.uint8), row.item(0, 1).to_numpy(writable=True))


@njit(cache=True, nogil=True)
def _fnv1a(joined: Array, lengths: Array) -> Array:
    hashes, end = np.empty(len(lengths), np.uint64), np.uint64(0)
    for i in range(len(lengths)):
        state, start, end = np.uint64(0xCBF29CE484222325), end, end + np.uint64(lengths[i])
        for at in range(start, end):
            state = (state ^ np.uint64(joined[at])) * np.uint64(0x100000001B3)
        hashes[i] = state
    return hashes


def combined(first: Array, second: Array) -> Array:
    """One hash for an ordered pair of them."""
    mixed = first * np.uint64(0x9E3779B97F4A7C15)
    return (mixed ^ (mixed >> np.uint64(29))) + second

"""Hashes that stay the same in every release, as saved state needs. Polars' own do not."""

import numpy as np
import polars as pl

from oddlot._detectors.compiling import compiled
from oddlot._detectors.state import Array
from oddlot._monitor.cells import parse_labels
from oddlot._monitor.cells.buffers import bytes_at, strings_of, text_at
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
    strings = strings_of([texts.cast(pl.String)])
    hashes, plain = np.full(len(texts), OF_NOTHING), np.zeros(len(texts), np.bool_)
    _fnv1a(strings.pieces, strings.buffers, hashes, plain)
    return hashes, plain


@compiled(_nrt=False)
def _fnv1a(pieces: Array, buffers: Array, hashes: Array, plain: Array) -> None:
    """Fill in the hashes, and which of the texts are unpadded ASCII that cannot be a number like 7.0."""
    for i in range(len(pieces)):
        for row in range(pieces[i].first, pieces[i].end):
            start, size = text_at(pieces[i], buffers, row)
            if size:
                text, state, highest, dotted = bytes_at(start), OF_NOTHING, 0, False
                for at in range(size):
                    state = (state ^ np.uint64(text[at])) * FNV_PRIME
                    highest, dotted = max(highest, text[at]), dotted | (text[at] == DOT)
                numeric = dotted and text[size - 1] == ZERO and text[0] <= NINE
                hashes[row], plain[row] = (
                    state,
                    highest <= LAST_ASCII and min(text[0], text[size - 1]) > SPACE and not numeric,
                )


def combined(first: Array, second: Array) -> Array:
    """One hash for an ordered pair of them."""
    mixed = first * np.uint64(0x9E3779B97F4A7C15)
    return (mixed ^ (mixed >> np.uint64(29))) + second

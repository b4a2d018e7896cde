"""Hashes that stay the same in every release, as saved state needs. Polars' own do not."""

import numpy as np
import polars as pl

from oddlot._detectors.state import Array
from oddlot._monitor.cells import parse_labels
from oddlot._monitor.cells.constants import OF_NOTHING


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
    # These load Numba, which reading a configuration can do without.
    from oddlot._monitor.cells.buffers import strings_of
    from oddlot._monitor.cells.scanning import fill_hashes

    strings = strings_of([texts.cast(pl.String)])
    hashes, plain = np.full(len(texts), OF_NOTHING), np.zeros(len(texts), np.bool_)
    fill_hashes(strings.pieces, strings.buffers, hashes, plain)
    return hashes, plain


def combined(first: Array, second: Array) -> Array:
    """One hash for an ordered pair of them."""
    mixed = first * np.uint64(0x9E3779B97F4A7C15)
    return (mixed ^ (mixed >> np.uint64(29))) + second

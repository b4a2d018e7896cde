"""Lets kernels read Polars' strings where they lie, in Arrow's string views."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from numba import types
from numba.extending import intrinsic

from oddlot._detectors.compiling import step
from oddlot._detectors.state import Array, Record

MOST_INLINE_BYTES = 12  # Arrow keeps a shorter text in its view.
VIEW_BYTES = 16
# A run of one column's rows. `validity` and `views` are addresses, and `buffers` is a place in the list of addresses.
PIECE = np.dtype([(name, "i8") for name in ("column", "first", "end", "validity", "views", "offset", "buffers")])
_intrinsic: Any = intrinsic  # Its declared type keeps the first argument, which callers do not pass.


class Strings(NamedTuple):
    pieces: Array
    buffers: Array
    owners: list[pa.ChunkedArray]  # The addresses hold for as long as these are kept.


def strings_of(columns: Sequence[pl.Series]) -> Strings:
    """Pieces that are all null are left out."""
    owners, pieces, buffers = list(map(pa.chunked_array, columns)), [], list[int]()
    for column, chunks in enumerate(owners):
        assert chunks.type == pa.string_view()
        first = 0
        for array in chunks.chunks:
            if array.null_count < (length := len(array)):
                validity, views, *data = (buffer.address if buffer else 0 for buffer in array.buffers())
                pieces.append((column, first, first + length, validity, views, array.offset, len(buffers)))
                buffers += data
            first += length
    return Strings(np.array(pieces, PIECE), np.array(buffers, np.int64), owners)


@_intrinsic
def bytes_at(_: Any, address: Any) -> Any:
    pointer = types.CPointer(types.uint8)
    return pointer(address), lambda context, builder, _, args: builder.inttoptr(
        args[0], context.get_value_type(pointer)
    )


@step(forceinline=True)
def _int32_at(address: int) -> Any:
    text = bytes_at(address)
    return np.int64(text[0] | text[1] << 8 | text[2] << 16 | text[3] << 24)


@step(forceinline=True, _nrt=False)
def text_at(piece: Record, buffers: Array, row: int) -> tuple[int, int]:
    """The address and the size of a row's text. A null has no size."""
    at = row - piece.first + piece.offset
    if piece.validity and not bytes_at(piece.validity)[at >> 3] >> (at & 7) & 1:
        return 0, 0
    view = piece.views + VIEW_BYTES * at
    size = _int32_at(view)
    if size <= MOST_INLINE_BYTES:
        return view + 4, size
    return buffers[piece.buffers + _int32_at(view + 8)] + _int32_at(view + 12), size

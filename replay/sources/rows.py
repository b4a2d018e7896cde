"""Rows on their way from a folder or a table to the engine: packed, set aside on disk, and known by their hashes."""

from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile, gettempdir

import numpy as np
import polars as pl

from oddlot._detectors.arrays import Mask
from oddlot._detectors.state import Array
from oddlot._monitor.hashing import OF_NOTHING, combined, hash_texts, hashed_labels
from oddlot._monitor.kafka.client import UnreachableError
from oddlot._monitor.live.history import HASH

PACKED_START = b"ARROW1"


def pack(rows: pl.DataFrame) -> bytes:
    return rows.write_ipc(None, compression="zstd").getvalue()


def hash_rows(columns: Iterable[pl.Series], height: int) -> Array:
    """The same for the same cells, whatever the file's format, the columns' order, and the columns that are empty."""
    filled = [cells for cells in columns if cells.count()]
    names = hash_texts(pl.Series([cells.name for cells in filled], dtype=pl.String))
    total, zeros = np.zeros(height, HASH), np.zeros(height, HASH)
    for name, cells in zip(names, filled, strict=True):
        hashes = hashed_labels(cells)[1]
        total += combined(combined(hashes, name), zeros) * (hashes != OF_NOTHING)
    return total


def unseen(hashes: Array, known: Array) -> Mask:
    """Which of the hashes are left when each known one is matched with one of them, the earliest first."""
    if not len(known):
        return np.ones(len(hashes), np.bool_)
    order, known = np.argsort(hashes, kind="stable"), np.sort(known)
    ordered = hashes[order]
    earlier_twins = np.arange(len(hashes)) - ordered.searchsorted(ordered)
    left = np.empty(len(hashes), np.bool_)
    left[order] = earlier_twins >= known.searchsorted(ordered, "right") - known.searchsorted(ordered)
    return left


class Spool:
    """A part's rows in a temporary file. Nothing is scored until all of it has been read, and cannot change."""

    def __init__(self, hashes_a_row: int) -> None:
        self._file = TemporaryFile(prefix="oddlot-", buffering=0)  # noqa: SIM115
        self._sizes: list[int] = []
        self._hashes = [np.empty((0, hashes_a_row), HASH)]

    def __len__(self) -> int:
        return sum(map(len, self._hashes))

    def add(self, rows: pl.DataFrame, *hashes: Array) -> None:
        packed = memoryview(pack(rows))
        self._sizes.append(len(packed))
        self._hashes.append(np.column_stack(hashes))
        try:
            while packed:
                packed = packed[self._file.write(packed) :]
        except OSError as error:
            raise UnreachableError(
                f"Cannot write to {gettempdir()}: {error.strerror}. Free it, or set TMPDIR."
            ) from None

    @property
    def hashes(self) -> Array:
        return np.concatenate(self._hashes)

    def pieces(self, wanted: Mask) -> Iterator[tuple[pl.DataFrame, bytes, Array]]:
        """The wanted rows, the same packed, and their hashes."""
        self._file.seek(0)
        for size, hashes in zip(self._sizes, self._hashes[1:], strict=True):
            packed, chosen, wanted = self._file.read(size), wanted[: len(hashes)], wanted[len(hashes) :]
            if chosen.any():
                if not chosen.all():  # Packed first: what is scored must be what a recovery will unpack.
                    packed = pack(pl.read_ipc(packed).filter(chosen))
                yield pl.read_ipc(packed), packed, hashes[chosen]

    def close(self) -> None:
        self._file.close()

"""A cell in six bytes: its column and kind in two, and a code for its content in four."""

import numpy as np

from oddlot._detectors.compiling import compiled, step
from oddlot._monitor.cells.constants import EMPTY, LABEL, NUMBER, TIME

KIND_BITS, KIND_MASK = 2, 3
MICROSECONDS_IN_A_DAY = 86_400e6
SAME_SHARE = 0.05  # Senders round and revalue, which mends no error.
SAME_DAYS = 0.999


@step
def code_of(kind: int, content: np.uint64) -> np.uint32:
    """From a cell of a `CellMatrix`. A number, or a time in days, keeps seven digits."""
    if kind == EMPTY:
        return np.uint32(0)
    if kind == LABEL:
        return np.uint32((content ^ (content >> np.uint64(32))) & np.uint64(0xFFFFFFFF))
    number = np.uint64(content).view(np.float64)
    return np.float32(number / MICROSECONDS_IN_A_DAY if kind == TIME else number).view(np.uint32)


@step
def number_of(code: np.uint32) -> float:
    return float(np.uint32(code).view(np.float32))


@step
def really_differ(kind: int, code: np.uint32, other_kind: int, other_code: np.uint32) -> bool:
    if kind != other_kind or kind == LABEL or code == other_code:
        return kind != other_kind or code != other_code
    old, new = number_of(code), number_of(other_code)
    return abs(old - new) > (SAME_SHARE * max(abs(old), abs(new)) if kind == NUMBER else SAME_DAYS)


@compiled
def compact(kind: int, content: np.uint64) -> tuple[int, int]:
    return np.int64(kind), np.int64(code_of(kind, content))  # type: ignore[return-value]


@compiled
def differ(kind: int, code: int, other_kind: int, other_code: int) -> bool:
    return really_differ(kind, np.uint32(code), other_kind, np.uint32(other_code))


def number_text(code: int) -> str:
    return np.format_float_positional(np.uint32(code).view(np.float32), trim="-")

"""The arrays that the scorer's kernels share, and how to read a node's window."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numba.extending import register_jitable

from detectors.contract import WINDOW
from detectors.state import Array

# Reordering sums lets loops over a window use vector instructions. Full fastmath would remove the tests for NaN.
# No kernel allocates, so reference counting, which would cost more than the arithmetic, is off.
OPTIONS = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}, "_nrt": False}
kernel = register_jitable(**OPTIONS)
inlined = njit(inline="always")  # Without reference counts, only an inlined function may return an array.

f32 = np.float32
ZERO, ONE = f32(0), f32(1)
ABSENT = f32(2000)  # The log of a zero or missing value: far from any real log, and equal to itself.
NEIGHBOURS, RELATION, VIEWS = 0, 1, 2
NARROW, WIDE, BANDWIDTHS = 0, 1, 2


class Model(NamedTuple):
    """What has been learned. A window has a column of logs for each field, then a column of trust for each."""

    cells: Array
    start: Array
    width: Array
    count: Array
    relations: Array  # int8 [node, field, 2]; see relations.py.
    declared: Array  # int8 [field, 2]
    node_weights: Array  # float32 [node, field, view, bandwidth]
    feed_weights: Array  # float32 [field, level, view, size class, bandwidth]
    signs: Array  # float32 [node, field, sign]
    fine: Array  # float32 [field, bin]
    coarse: Array  # float32 [field, bin]
    totals: Array  # float64 [field]
    seen: Array  # int64 [1]; values in the whole feed.


class Desk(NamedTuple):
    """Working space for one record."""

    nodes: Array  # int32 [level]
    logs: Array  # float32 [field]
    odds: Array  # float64 [field]; how much likelier the value is as an error than as a right value.
    distance: Array  # float32 [level, row]; from the record, over all fields.
    # The rest describes one field at a time.
    expected: Array  # float32 [level, view, row]; the log that each row predicts.
    say: Array  # float32 [level, view, row]; how much each row counts.
    size_class: Array  # int64 [level, view]; -1 where a view has nothing to say.
    weight: Array  # float32 [level, view, bandwidth]; sums to 1.
    density: Array  # float32 [level, view, bandwidth]


def new_desk(levels: int, fields: int) -> Desk:
    return Desk(
        nodes=np.zeros(levels, np.int32),
        logs=np.zeros(fields, f32),
        odds=np.zeros(fields),
        distance=np.zeros((levels, WINDOW), f32),
        expected=np.zeros((levels, VIEWS, WINDOW), f32),
        say=np.zeros((levels, VIEWS, WINDOW), f32),
        size_class=np.zeros((levels, VIEWS), np.int64),
        weight=np.zeros((levels, VIEWS, BANDWIDTHS), f32),
        density=np.zeros((levels, VIEWS, BANDWIDTHS), f32),
    )


@inlined
def logs_of(model: Model, node: int, field: int) -> Array:
    return model.cells[model.start[node] + field * model.width[node] :]


@inlined
def trust_of(model: Model, node: int, field: int) -> Array:
    return logs_of(model, node, len(model.totals) + field)


@kernel
def span(model: Model, node: int) -> int:
    """Rows to read, rounded up to whole vectors. The extra rows have no trust."""
    return min((model.count[node] + 7) & ~7, WINDOW)


@kernel
def rough_log2(value: float) -> float:
    """Read log2 from a float's bits, to within 0.09."""
    return f32(f32(value).view(np.int32)) * f32(2.0**-23) - f32(127)

"""What the scorer's kernels share: the layout of what is learned, and of the working space for one record."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numba import njit
from numba.extending import register_jitable
from numpy.typing import NDArray

from oddlot._detectors.arrays import Nodes
from oddlot._detectors.contract import WINDOW
from oddlot._detectors.state import Record

# Reordering sums lets loops over a window use vector instructions. Full fastmath would remove the tests for NaN.
# No kernel allocates, so reference counting, which would cost more than the arithmetic, is off.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}, "_nrt": False}
# Unless inlined, a kernel rounds differently in the process that compiles it than when loaded from the cache.
kernel = register_jitable(forceinline=True, **OPTIONS)
inlined = njit(inline="always")  # Without reference counts, only an inlined function may return an array.

# Kernels read the columns of a structured array's element as attributes. The dtypes below say what each holds.
Local: TypeAlias = Record
Field: TypeAlias = Record
Habit: TypeAlias = Record
Cell: TypeAlias = Record
View: TypeAlias = Record
Locals = NDArray[np.void]  # LOCAL [node, field]
Cells = NDArray[np.void]  # CELL [field]
Views = NDArray[np.void]  # VIEW
Column = NDArray[np.float32]  # One number for each row of a window.
Counts = NDArray[np.int64]  # One for each node.
Terms = NDArray[np.int8]  # A relation's other fields, as `relations.py` writes them.
f32: Any = np.float32  # Arithmetic on a window must stay in float32, or half as many rows fit in a vector.
i64: Any = np.int64  # Passing one integer type everywhere keeps Numba from compiling a kernel twice.
ZERO, ONE = f32(0), f32(1)
ABSENT = f32(2000)  # The log of a zero or missing value: far from any real log, and equal to itself.

SUSPECT_ODDS = 30  # From these on, a value is flagged if it is materially far from its baseline.
CERTAIN_ODDS = 1000  # From these on, it alerts whatever the alert rate is.
# A short feed cannot show that anything is rarer than one in its length, so there lower odds are enough.
CERTAIN_ODDS_PER_VALUE = 0.1

# Errors that repetition does not make normal.
NO_PATTERN, NINES, RARE_SIGN, POWER_OF_TEN, OLD_LEVEL = range(5)
JUMP = 5  # As certain the first time, but it may turn out to be a second mode.
NEIGHBOURS, RELATION, IDENTITY, FALLBACK, KINDS = 0, 1, 2, 3, 4  # Kinds of view.
EXPERTS = 4  # In each view.
MOST_LEVELS = 8
SIZE_CLASSES = 24  # Views are grouped by the power of two of their total weight.
SIGNS = 3  # Positive, negative and zero.
REACH = 40  # The histograms cover logs from -REACH to REACH.
FINE_PER_UNIT, FINE_PER_COARSE = 1000, 250  # Fine bins in one unit of log, and in one coarse bin.
MANTISSA_BINS = 2303  # Fine bins in one power of ten.
SITUATIONS = 8
DECADES, DIGIT_CLASSES = 36, 5
SURPRISE_BINS, RESIDUAL_BINS = 25, 15

# One field within one node.
LOCAL = np.dtype(
    [
        ("weights", "f4", (KINDS, EXPERTS)),
        ("signs", "f4", SIGNS),
        ("latest", "f4"),  # The last trusted log.
        ("step", "f4"),  # The mean distance between the last few trusted logs.
        ("relation", "i1", 2),
        ("accused", "u2"),  # A bit for each of the last 16 rows, the newest lowest: whether it fitted a pattern.
        ("came_back", "?"),  # The field has returned to an old level and stayed there.
    ],
    align=True,
)
# One field of one reporter: its counts of positive and negative values, and its power of ten against its peers.
HABIT = np.dtype([("signs", "i8", 2), ("power", "i1"), ("lead", "i1")], align=True)
# One field over the whole feed.
FIELD = np.dtype(
    [
        ("weights", "f4", (MOST_LEVELS, KINDS, SIZE_CLASSES, EXPERTS)),
        ("declared", "i1", 2),
        ("fine", "f4", 2 * REACH * FINE_PER_UNIT),
        ("coarse", "f4", 2 * REACH * FINE_PER_UNIT // FINE_PER_COARSE),
        ("mantissas", "f4", MANTISSA_BINS),
        ("total", "f8"),
        ("digit_counts", "f8", (DECADES + 1, DIGIT_CLASSES)),  # Of each class or a longer one. The last row has totals.
        # Counts by context and outcome, with the margins in the last row and column.
        ("surprises", "f8", (2 * RESIDUAL_BINS + 1, SURPRISE_BINS + 1)),
        ("sign_runs", "f8", (2 * SIGNS + 1, SIGNS + 1)),
        ("recent_residual", "f8"),  # How far above expectation the last few values ran.
        ("residual_sums", "f8", 2),  # Of that squared, and of that times the next surprise.
        ("doubts", "f8", (SITUATIONS, 2)),  # In each situation: values, and doubtful ones among them.
        ("last_sign", "i8"),
    ],
    align=True,
)
FEED = np.dtype([("values_seen", "i8"), ("last_time", "f8")])

# One value of the record in hand.
CELL = np.dtype(
    [
        ("value", "f8"),
        ("log", "f4"),
        ("learning", "i1"),
        ("odds", "f8"),  # How much likelier the value is as an error than as a right value. The next two are parts.
        ("sign_odds", "f8"),
        ("together_odds", "f8"),
        ("surprise", "f8"),  # The log less its expected value.
        ("distrust_odds", "f8"),  # From these odds on, it is not believed.
        ("score_odds", "f8"),  # What it adds to the score. Flags and learning go by `odds`.
        ("digits_share", "f8"),  # The odds have been divided by this.
        *((name, "i8") for name in ("decade", "digit_class", "pattern")),
        ("level", "i8"),  # The level whose series it breaks, if the pattern is OLD_LEVEL or JUMP.
        ("nines", "?"),
        ("tried", "?"),  # An explanation has been sought.
        ("unlearned", "?"),  # It enters the windows as a missing value.
    ],
    align=True,
)
# One node's predictions of the value in hand.
VIEW = np.dtype(
    [
        ("expected", "f4", WINDOW),  # The log that each row predicts.
        ("row_weight", "f4", WINDOW),  # How much each row counts.
        ("weights", "f4", EXPERTS),
        ("densities", "f4", EXPERTS),
        ("total_weight", "f4"),
        ("weight", "f4"),  # Of all its experts.
        ("lean", "f4"),  # How far above its predictions the last few values suggest that this one lies.
        ("wide", "f4"),  # The plain wide density.
        *((name, "i8") for name in ("rows", "level", "node", "kind", "size_class")),
    ],
    align=True,
)


class Memory(NamedTuple):
    """`Windows` as kernels take it. A window has a column of logs for each field, then a column of trust for each."""

    cells: NDArray[np.float32]
    start: Counts
    width: Counts
    rows: Counts  # Each node's count, those that have left its window included.
    fields: int


class Model(NamedTuple):
    """All that has been learned."""

    memory: Memory
    local: Locals
    fields: NDArray[np.void]  # FIELD [field]
    habits: NDArray[np.void]  # HABIT [reporter, field]
    segment_level: int


class Workspace(NamedTuple):
    """Working space for one record."""

    nodes: Nodes  # int64 [level]
    cells: Cells
    views: Views  # Room for two at each level, the identity and the fallback.
    distances: NDArray[np.float32]  # [level, row]; from the record, over all fields.


def new_workspace(levels: int, fields: int) -> Workspace:
    return Workspace(
        np.zeros(levels, np.int64),
        np.zeros(fields, CELL),
        np.zeros(2 * levels + 2, VIEW),
        np.zeros((levels, WINDOW), f32),
    )


@inlined
def logs_of(memory: Memory, node: int, field: int) -> Column:
    return memory.cells[memory.start[node] + field * memory.width[node] :]


@inlined
def trust_of(memory: Memory, node: int, field: int) -> Column:
    return memory.cells[memory.start[node] + (memory.fields + field) * memory.width[node] :]


@kernel
def at_most(value: float, limit: float) -> float:
    """One vector instruction, where `min` takes three for the sake of NaN."""
    return value if value < limit else limit


@kernel
def at_least(value: float, limit: float) -> float:
    return value if value > limit else limit


@kernel
def span(count: int) -> int:
    """Rows to read in a window, rounded up to whole vectors. The extra rows have no trust."""
    return min((count + 7) & ~7, WINDOW)


@kernel
def rough_log2(value: float) -> float:
    """Read log2 from a float's bits: exact at powers of two, and within 0.09 between them."""
    return f32(f32(value).view(np.int32)) * f32(2.0**-23) - f32(127)

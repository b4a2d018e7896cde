"""What the records just before this one say about it. Lines of one invoice, or legs of one package, are alike."""

import numpy as np
from numpy.typing import NDArray

from oddlot._detectors.density.model import (
    RESIDUAL_BINS,
    SURPRISE_BINS,
    Field,
    kernel,
)

CHANCE_COUNT = 5.0  # A context must have seen about this many of an outcome before it has any effect.
HALVE_AT = 1 << 20
RESIDUAL_BINS_PER_UNIT, SURPRISE_BINS_PER_UNIT = 2.5, 2.0

Table = NDArray[np.float64]  # Counts [context, outcome], with the totals in the last row and column.


@kernel
def lift(table: Table, context: int, outcome: int) -> float:
    """How much more common an outcome is in this context than overall."""
    by_chance = table[context, -1] * table[-1, outcome] / (table[-1, -1] + 1)
    return (table[context, outcome] + CHANCE_COUNT) / (by_chance + CHANCE_COUNT)


@kernel
def count_outcome(table: Table, context: int, outcome: int) -> None:
    table[context, outcome] += 1
    table[context, -1] += 1
    table[-1, outcome] += 1
    table[-1, -1] += 1
    if table[-1, -1] >= HALVE_AT:
        for row in range(table.shape[0]):
            for column in range(table.shape[1]):
                table[row, column] /= 2


@kernel
def _bin(centred: float, bins: int) -> int:
    return int(min(max(centred + bins / 2, 0.0), bins - 1.0))


@kernel
def surprise_cell(field: Field, surprise: float, simultaneous: bool) -> tuple[int, int]:
    """A value's context, which is how far above expectation the last few values ran, and its outcome."""
    context = _bin(field.recent_residual * RESIDUAL_BINS_PER_UNIT, RESIDUAL_BINS) + RESIDUAL_BINS * simultaneous
    return context, _bin(surprise * SURPRISE_BINS_PER_UNIT, SURPRISE_BINS)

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
RESIDUAL_RATE = 0.4  # How fast a field's recent residual follows its values.
SLOPE_DECAY, SLOPE_PRIOR = 0.9999, 5.0
# Odds between these are doubtful. Where more values are doubtful than is usual, the densities are too sure.
LEAST_DOUBT, MOST_DOUBT, USUAL_DOUBTS = 5.0, 300.0, 0.004
DOUBT_PRIOR, MOST_DISCOUNT = 50.0, 8.0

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


@kernel
def expected_surprise(field: Field) -> float:
    """The recent residual, times its slope in a regression of the surprises so far."""
    return field.recent_residual * max(field.residual_sums[1], 0.0) / (field.residual_sums[0] + SLOPE_PRIOR)


@kernel
def follow_surprise(field: Field, surprise: float) -> None:
    sums, residual = field.residual_sums, field.recent_residual
    sums[0], sums[1] = sums[0] * SLOPE_DECAY + residual * residual, sums[1] * SLOPE_DECAY + residual * surprise
    field.recent_residual += RESIDUAL_RATE * (surprise - residual)


@kernel
def situation_of(simultaneous: bool, any_not_positive: bool, new_segment: bool) -> int:
    return simultaneous + 2 * any_not_positive + 4 * new_segment


@kernel
def discount(field: Field, situation: int) -> float:
    """By how much the odds are overstated in a situation such as an invoice's first line, or a return."""
    values, doubtful = field.doubts[situation, 0], field.doubts[situation, 1]
    return min(max((doubtful / USUAL_DOUBTS + DOUBT_PRIOR) / (values + DOUBT_PRIOR), 1.0), MOST_DISCOUNT)


@kernel
def count_doubt(field: Field, situation: int, odds: float) -> None:
    counts = field.doubts[situation]
    counts[0], counts[1] = counts[0] + 1, counts[1] + (LEAST_DOUBT < odds < MOST_DOUBT)
    if counts[0] >= HALVE_AT:
        counts[0], counts[1] = counts[0] / 2, counts[1] / 2

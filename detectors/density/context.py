"""What the records just before this one say about it. Lines of one invoice, or legs of one package, are alike."""

from oddlot._detectors.density.model import RESIDUAL_BINS, SURPRISE_BINS, Struct, kernel
from oddlot._detectors.state import Array

CHANCE_COUNT = 5.0  # A context must have seen about this many of an outcome before it has any effect.
HALVE_AT = 1 << 20


@kernel
def lift(table: Array, context: int, outcome: int) -> float:
    """How much more common an outcome is in this context than overall."""
    by_chance = table[context, -1] * table[-1, outcome] / (table[-1, -1] + 1)
    return (table[context, outcome] + CHANCE_COUNT) / (by_chance + CHANCE_COUNT)


@kernel
def count_outcome(table: Array, context: int, outcome: int) -> None:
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
def surprise_cell(field: Struct, surprise: float, simultaneous: bool) -> tuple[int, int]:
    """The context and outcome of a value. The recent_residual is how far above expectation the last few values ran."""
    return _bin(field.recent_residual * 2.5, RESIDUAL_BINS) + RESIDUAL_BINS * simultaneous, _bin(
        surprise * 2, SURPRISE_BINS
    )

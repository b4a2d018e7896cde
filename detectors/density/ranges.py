"""Whether a value is materially far from what a view expects, and the range that the view expects."""

import math

from oddlot._detectors.density.densities import CLOSE, CLOSE_WIDTH, PLAIN, ROUND, WIDE_WIDTH
from oddlot._detectors.density.model import (
    ZERO,
    View,
    f32,
    kernel,
)

MATERIAL = 0.05  # The least difference worth a look.
MATERIAL_BETWEEN = 0.7  # The same for a value that has ordinary ones on both sides.
TAIL = 0.025  # The share of predictions beyond each end of the expected range.
SLACK = 0.001  # Covers rounding, so that an exact relation's range holds the right value.
FARTHEST_LOG = 750.0  # No float has a larger log.
QUANTILE_ERROR = 1e-4


@kernel
def share_below(view: View, log: float) -> float:
    limit, below = f32(log), ZERO
    for i in range(view.rows):
        below += view.row_weight[i] * f32(view.expected[i] <= limit)
    return below / view.total_weight


@kernel
def quantile(view: View, share: float) -> float:
    """Found by halving, which is quicker than sorting."""
    low, high = -FARTHEST_LOG, FARTHEST_LOG
    while high - low > QUANTILE_ERROR:
        middle = (low + high) / 2
        low, high = (middle, high) if share_below(view, middle) < share else (low, middle)
    return high


@kernel
def expected_range(view: View, log: float) -> tuple[float, float, float]:
    """The low end, middle and high end of the larger group of predictions on one side of the value.

    All are NaN if the value is not materially far from the predictions.
    """
    blur = (view.weights[CLOSE] * CLOSE_WIDTH + (view.weights[ROUND] + view.weights[PLAIN]) * WIDE_WIDTH) / view.weight
    below = share_below(view, log)
    radius = max(blur, MATERIAL_BETWEEN if TAIL < below < 1 - TAIL else MATERIAL)
    if share_below(view, log + radius) - share_below(view, log - radius) > TAIL:
        return math.nan, math.nan, math.nan
    start, share = (0.0, below) if below > 0.5 else (below, 1 - below)
    return (
        quantile(view, start + share * TAIL) - max(blur / 2, SLACK),
        quantile(view, start + share / 2),
        quantile(view, start + share * (1 - TAIL)) + max(blur / 2, SLACK),
    )

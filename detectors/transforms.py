"""Transforms of one field. Each gives NaN for a value that it cannot take."""

import numpy as np

from oddlot._detectors.fences import median_and_scale
from oddlot._detectors.state import Array

WIDEST_POWER = 2.0
MOST_FITTED = 20_000


def log(values: Array) -> Array:
    return np.log(np.where(values > 0, values, np.nan))


def box_cox(values: Array, power: float) -> Array:
    with np.errstate(over="ignore"):
        return np.expm1(power * log(values)) / power if power else log(values)


def undo_box_cox(transformed: Array, power: float) -> Array:
    """A bound beyond the transform's range becomes zero or infinity."""
    with np.errstate(over="ignore", divide="ignore"):
        return np.exp(np.log1p(np.maximum(power * transformed, -1)) / power if power else transformed)


def fit_box_cox(values: Array) -> tuple[float, float]:
    """The likeliest λ for the positive values, and their geometric mean, to divide by first so as to keep precision."""
    logs = np.log(values[values > 0])
    if not len(logs):
        return 0.0, 1.0
    scale = float(np.exp(logs.mean()))
    if logs.min() == logs.max():
        return 0.0, scale
    logs, weights = _thinned(np.sort(logs - logs.mean()))

    def variance(power: float) -> float:
        """Centred logarithms leave only this in the likelihood."""
        with np.errstate(over="ignore", invalid="ignore"):
            transformed = np.expm1(power * logs) / power if power else logs
            spread = np.average((transformed - np.average(transformed, weights=weights)) ** 2, weights=weights)
        return spread if spread == spread else np.inf

    low, high = -WIDEST_POWER, WIDEST_POWER
    while high - low > 1e-8:
        grid = np.linspace(low, high, 5)
        best = 1 + int(np.argmin([variance(power) for power in grid[1:-1]]))
        low, high = grid[best - 1], grid[best + 1]
    return float(low + high) / 2, scale


def _thinned(ordered: Array) -> tuple[Array, Array]:
    """Means of short runs with their lengths. Both tails, which decide λ, are kept value by value."""
    if len(ordered) <= MOST_FITTED:
        return ordered, np.ones(len(ordered))
    tail = np.arange(MOST_FITTED // 4)
    middle = np.linspace(len(tail), len(ordered) - len(tail), MOST_FITTED // 2, endpoint=False).astype(np.intp)
    starts = np.concatenate([tail, middle, len(ordered) - len(tail) + tail])
    weights = np.diff(starts, append=len(ordered))
    return np.add.reduceat(ordered, starts) / weights, weights


def percentage_change(values: Array, previous: Array) -> Array:
    with np.errstate(over="ignore"):
        return 100 * (values - previous) / np.where(previous == 0, np.nan, previous)


def fit_asinh(values: Array) -> tuple[float, float]:
    """The centre and scale that make asinh linear in the bulk of signed values, and logarithmic in both tails."""
    median, scale = median_and_scale(values[~np.isnan(values)])
    return median, 2 * scale or 1.0

"""Fences: mean and SD, MAD, double MAD and Tukey's quartiles.

Each is a core and a spread on either side of it. A value's score is its distance beyond the core, in spreads, so a
fence at multiple `a` flags the scores above `a`. Fences see one field at a time, and one mode.

This is plain NumPy because loading Numba would take longer than scanning a million rows.
"""

from typing import Any

import numpy as np

from oddlot._detectors.state import Array

MULTIPLES = {"sd": 3.0, "mad": 3.0, "double-mad": 3.0, "iqr": 1.5}
SD, MAD, DOUBLE_MAD, IQR = range(4)
CORE_LOW, CORE_HIGH, SPREAD_LOW, SPREAD_HIGH = range(4)
# Round amounts often have a MAD of zero. This multiple of the mean deviation stands in: they agree on normal data.
MAD_PER_MEAN_DEVIATION = 0.8453
SD_PER_MAD = 1.4826


def summarise(ordered: Array, sizes: Array) -> Array:
    """Every fence of sorted runs of values, laid end to end, as [run, method, part]; NaN for an empty run."""
    fences = np.full((len(sizes), 4, 4), np.nan)
    if len(ordered):
        fences[sizes > 0] = np.array(_fences(ordered, sizes[sizes > 0])).transpose(2, 0, 1)
    return fences


def spreads_beyond(value: Any, core_low: Any, core_high: Any, spread_low: Any, spread_high: Any) -> Any:
    """The score, of numbers or arrays. It is infinite beyond a core that has no spread on that side."""
    distance = np.maximum(np.maximum(core_low - value, value - core_high), 0.0)
    return distance / ((value < core_low) * spread_low + (value > core_high) * spread_high + (distance == 0))


def bounds(fences: Array, multiple: float) -> tuple[Array, Array]:
    """The lower and upper bounds of fences whose last axis is the part."""
    low = fences[..., CORE_LOW] - multiple * fences[..., SPREAD_LOW]
    return low, fences[..., CORE_HIGH] + multiple * fences[..., SPREAD_HIGH]


def median_and_scale(values: Array) -> tuple[float, float]:
    """The median and a robust standard deviation, which is zero only if all values are equal."""
    fence = summarise(np.sort(values), np.array([len(values)]))[0, MAD]
    return fence[CORE_LOW], SD_PER_MAD * fence[SPREAD_LOW]


def _fences(ordered: Array, sizes: Array) -> list[tuple[Array, ...]]:
    ends = sizes.cumsum()
    starts = ends - sizes
    first, median, third = _quantile(ordered, starts, sizes, np.array([[0.25], [0.5], [0.75]]))
    deviations = np.repeat(median, sizes)
    np.subtract(ordered, deviations, out=deviations)
    below, above = (np.add.reduceat(side, starts, dtype=np.int32) for side in (deviations < 0, deviations > 0))
    at_most, at_least = sizes - above, sizes - below
    total = np.add.reduceat(deviations, starts)
    np.abs(deviations, out=deviations)
    mad = _kth_smallest(deviations, starts, sizes, np.stack([(sizes - 1) // 2, sizes // 2])).mean(axis=0)
    absolute = np.add.reduceat(deviations, starts)
    squares = np.add.reduceat(np.square(deviations, out=deviations), starts)

    mean = median + total / sizes
    sd = np.sqrt(np.maximum(squares - total * (total / sizes), 0) / np.maximum(sizes - 1, 1))
    mad = _or_stand_in(mad, absolute / sizes)
    lower = _or_stand_in(median - _quantile(ordered, starts, at_most, 0.5), (absolute - total) / 2 / at_most)
    upper = _or_stand_in(_quantile(ordered, starts + below, at_least, 0.5) - median, (absolute + total) / 2 / at_least)
    iqr = _or_stand_in(third - first, 2 * absolute / sizes)
    return [(mean, mean, sd, sd), (median, median, mad, mad), (median, median, lower, upper), (first, third, iqr, iqr)]


def _or_stand_in(spread: Array, mean_deviation: Array) -> Array:
    return np.where(spread > 0, spread, MAD_PER_MEAN_DEVIATION * mean_deviation)


def _quantile(ordered: Array, starts: Array, sizes: Array, share: float | Array) -> Array:
    position = (sizes - 1) * share
    whole = position.astype(np.intp)
    low = ordered[starts + whole].astype(np.float64)
    return low + (ordered[starts + np.minimum(whole + 1, sizes - 1)] - low) * (position - whole)


def _kth_smallest(distances: Array, starts: Array, sizes: Array, k: Array) -> Array:
    """Distances from a median fall and then rise, so the smaller half are neighbours: bisect for where they begin."""
    low, high = starts + 0 * k, starts + sizes - k - 1
    for _ in range(int(sizes.max()).bit_length()):
        middle = (low + high) // 2
        later = (low < high) & (distances[middle] > distances.take(middle + k + 1, mode="clip"))
        low, high = np.where(later, middle + 1, low), np.where(later, high, middle)
    return np.maximum(distances[low], distances[low + k])

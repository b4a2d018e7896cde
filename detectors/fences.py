"""Fences: mean and SD, MAD, double MAD and Tukey's quartiles.

Each is a core and a spread on either side of it. A value's score is its distance beyond the core, in spreads, so a
fence at multiple `a` flags the scores above `a`. Fences see one field at a time, and one mode.
"""

import numpy as np
from numba import njit

from detectors.state import Array

MULTIPLES = {"sd": 3.0, "mad": 3.0, "double-mad": 3.0, "iqr": 1.5}
SD, MAD, DOUBLE_MAD, IQR = range(4)
CORE_LOW, CORE_HIGH, SPREAD_LOW, SPREAD_HIGH = range(4)
# Round amounts often have a MAD of zero. This multiple of the mean deviation stands in: they agree on normal data.
MAD_PER_MEAN_DEVIATION = 0.8453
SD_PER_MAD = 1.4826


@njit(cache=True, nogil=True)
def summarise(ordered: Array, starts: Array, sizes: Array) -> Array:
    """Every fence of each sorted run of values, as [run, method, part]; NaN for an empty run."""
    fences = np.empty((len(starts), 4, 4))
    for run in range(len(starts)):
        if sizes[run]:
            _summarise_run(ordered[starts[run] : starts[run] + sizes[run]], fences[run])
        else:
            for method in range(4):
                _set(fences[run, method], np.nan, np.nan, np.nan, np.nan)
    return fences


@njit(cache=True, nogil=True, error_model="numpy")
def spreads_beyond(value: float, core_low: float, core_high: float, spread_low: float, spread_high: float) -> float:
    """The score. It is NaN for a value beyond a core that has no spread on that side."""
    below, above = core_low - value, value - core_high
    distance = max(below, above)
    spread = spread_low if below > above else spread_high
    score = distance / spread if spread > 0 else np.nan
    return 0.0 if distance <= 0 else score


@njit(cache=True, nogil=True)
def _summarise_run(ordered: Array, fences: Array) -> None:
    size = len(ordered)
    median = _quantile(ordered, 0.5)
    reach = max(median - ordered[0], ordered[size - 1] - median)
    shrink = 1 / reach if reach > 1 else 1.0  # Keeps the squares of absurd values finite.
    under, over, squares, at_most, at_least = 0.0, 0.0, 0.0, 0, 0
    for i in range(size):
        deviation = ordered[i] - median
        under, over = under + max(-deviation, 0.0), over + max(deviation, 0.0)
        at_most, at_least = at_most + (deviation <= 0), at_least + (deviation >= 0)
        squares += (deviation * shrink) * (deviation * shrink)

    offset = (over - under) / size
    sd = np.sqrt(max(squares - size * (offset * shrink) * (offset * shrink), 0.0) / max(size - 1, 1)) / shrink
    _set(fences[SD], median + offset, median + offset, sd, sd)

    stand_in = MAD_PER_MEAN_DEVIATION * (under + over) / size
    mad = (_kth_distance(ordered, median, (size - 1) // 2) + _kth_distance(ordered, median, size // 2)) / 2 or stand_in
    _set(fences[MAD], median, median, mad, mad)

    lower = median - _quantile(ordered[:at_most], 0.5) or MAD_PER_MEAN_DEVIATION * under / at_most
    upper = _quantile(ordered[size - at_least :], 0.5) - median or MAD_PER_MEAN_DEVIATION * over / at_least
    _set(fences[DOUBLE_MAD], median, median, lower, upper)

    first, third = _quantile(ordered, 0.25), _quantile(ordered, 0.75)
    iqr = third - first or 2 * stand_in
    _set(fences[IQR], first, third, iqr, iqr)


@njit(cache=True, nogil=True)
def _set(fence: Array, core_low: float, core_high: float, spread_low: float, spread_high: float) -> None:
    fence[CORE_LOW], fence[CORE_HIGH] = core_low, core_high
    fence[SPREAD_LOW], fence[SPREAD_HIGH] = spread_low, spread_high


@njit(cache=True, nogil=True)
def _quantile(ordered: Array, share: float) -> float:
    position = (len(ordered) - 1) * share
    whole = int(position)
    low, high = ordered[whole], ordered[min(whole + 1, len(ordered) - 1)]
    return low + (high - low) * (position - whole)


@njit(cache=True, nogil=True)
def _kth_distance(ordered: Array, centre: float, k: int) -> float:
    """The k + 1 values nearest the centre are neighbours, so bisect for where they begin."""
    low, high = 0, len(ordered) - k - 1
    while low < high:
        middle = (low + high) // 2
        if centre - ordered[middle] > ordered[middle + k + 1] - centre:
            low = middle + 1
        else:
            high = middle
    return max(centre - ordered[low], ordered[low + k] - centre)


def bounds(fences: Array, multiple: float) -> tuple[Array, Array]:
    """The lower and upper bounds of fences whose last axis is the part."""
    low = fences[..., CORE_LOW] - multiple * fences[..., SPREAD_LOW]
    return low, fences[..., CORE_HIGH] + multiple * fences[..., SPREAD_HIGH]

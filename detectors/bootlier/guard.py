"""The guarded test. Clean tails have gaps too, so Bootlier is asked only about one too wide for an exponential tail."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from oddlot._detectors.bootlier.modes import check_modes
from oddlot._detectors.bootlier.resampling import resample
from oddlot._detectors.compiling import compiled
from oddlot._detectors.state import Array

LEVEL = 0.01
TRIM = 2
RESAMPLES = 1000
FEWEST_VALUES = 25
MOST_PER_TAIL = 5
LOWER, UPPER = 0, 1


class Outliers(NamedTuple):
    lowest: int  # How many of the lowest values are outliers.
    highest: int
    p_value: float


def gap_p_values(ordered: Array, sizes: Array) -> Array:
    """For rows of so many sorted values: p that a tail's j + 1 outermost values belong, as [row, tail, j]."""
    p_values = np.ones((len(ordered), 2, MOST_PER_TAIL))
    _guard(ordered, sizes, np.empty(ordered.shape[1] // 2 + 1), p_values)
    return p_values


def candidates(p_values: Array, level: float) -> Array:
    """How many of each tail's values lie beyond its innermost suspicious gap."""
    return ((p_values <= level) * np.arange(1, MOST_PER_TAIL + 1)).max(axis=-1)


def telling_size(count: int, suspects: int) -> int:
    """The resample size at which about a third of resamples miss every suspect."""
    return max(10, count // max(suspects, 1))


def confirm(ordered: Array, p_values: Array, level: float, random: Generator) -> Outliers:
    """Put one sample's candidates to the Bootlier test. The p-value is the guard's, unless Bootlier overrules it."""
    lowest, highest = candidates(p_values, level).tolist()
    if lowest or highest:
        size = telling_size(len(ordered), max(lowest, highest))
        bootlier = check_modes(resample(ordered, RESAMPLES, size, TRIM, random), level, random)
        if bootlier.p_value > level:
            return Outliers(0, 0, bootlier.p_value)
    return Outliers(lowest, highest, float(p_values.min()))


def guarded_test(ordered: Array, level: float, random: Generator) -> Outliers:
    """Test sorted values, which must already be transformed so that their tails are at most exponential."""
    return confirm(ordered, gap_p_values(ordered[None], np.array([len(ordered)]))[0], level, random)


@compiled
def _guard(ordered: Array, sizes: Array, tail: Array, p_values: Array) -> None:
    for row in range(len(ordered)):
        size = sizes[row]
        if size < FEWEST_VALUES:
            continue
        spacings = min(50, max(8, size // 4))
        most = min(MOST_PER_TAIL, spacings // 4)
        for side in range(2):
            for i in range(size // 2 + 1):
                tail[i] = ordered[row, size - 1 - i] if side == UPPER else -ordered[row, i]
            for j in range(1, most + 1):
                weight = 4 if j == 1 else 4 * (most - 1)  # Shares the level between tails and candidates.
                p_values[row, side, j - 1] = min(1.0, weight * _gap_chance(tail, size, j, spacings))


@compiled
def _gap_chance(tail: Array, size: int, j: int, spacings: int) -> float:
    """The chance of so wide a gap after the j outermost values, given the next spacings of a descending tail."""
    gap, half = tail[j - 1] - tail[j], size // 2
    widest, run, heaps, outer_heap = 0.0, 0, 0, 0.0
    for i in range(j, half + 1):
        step = tail[i - 1] - tail[i] if i > j else 0.0
        widest, run = max(widest, step), 1 if step else run + 1
        # Round amounts pile up in heaps, and the next heap out may be as far again.
        if run == max(3, (size + 99) // 100):
            heaps += 1
            if heaps == 1:
                outer_heap = tail[i]
            elif heaps == 2:
                widest = max(widest, outer_heap - tail[i])
        if gap < 2 * widest:
            return 1.0
    if widest == 0:
        return 1.0
    scale = 0.0
    for i in range(j + 1, spacings + 1):
        scale += i * (tail[i - 1] - tail[i])
    return (1 + j * gap / max(widest, scale)) ** float(j - spacings)

"""The Bootlier plot and test as published. The test alarms far too often on large or heavy-tailed clean samples."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from oddlot._detectors.bootlier.guard import MOST_PER_TAIL, Outliers
from oddlot._detectors.bootlier.modes import CELLS, binned, check_modes, smoothed
from oddlot._detectors.bootlier.resampling import resample
from oddlot._detectors.state import Array


class Resampling(NamedTuple):
    resamples: int
    size: int | None  # The sample's own, if not given.
    trim: int

    def statistics(self, ordered: Array, random: Generator) -> Array:
        return resample(ordered, self.resamples, self.size or len(ordered), self.trim, random)


class Plot(NamedTuple):
    statistic: Array
    density: Array
    bumpiness: float  # The Bootlier index: the area that would fill the valleys. Above 0.1 is bumpy.


def plot(statistics: Array) -> Plot:
    counts, cell = binned(statistics)
    first, third = np.quantile(statistics, [0.25, 0.75])
    spread = min(statistics.std(), (third - first) / 1.34) or statistics.std()
    bandwidth = max(1.5, 0.9 * spread * len(statistics) ** -0.2 / cell)
    shares = smoothed(np.fft.rfft(counts), bandwidth).clip(0) / len(statistics)
    rim = np.minimum(np.maximum.accumulate(shares), np.maximum.accumulate(shares[::-1])[::-1])
    grid = statistics.min() + (np.arange(CELLS) - CELLS // 4) * cell
    shown = slice(*np.flatnonzero(shares > 1e-4 * shares.max())[[0, -1]] + [0, 1])
    return Plot(grid[shown], shares[shown] / cell, float((rim - shares).sum()))


def classic_p_value(ordered: Array, resampling: Resampling, level: float, random: Generator) -> float:
    return check_modes(resampling.statistics(ordered, random), level, random).p_value


def identify(ordered: Array, resampling: Resampling, level: float, random: Generator) -> Outliers:
    """The fewest outermost values whose removal lets the rest pass. None, with a low p-value, means unresolved."""
    p_value = classic_p_value(ordered, resampling, level, random)
    if p_value > level:
        return Outliers(0, 0, p_value)
    for removed in range(1, min(MOST_PER_TAIL, len(ordered) - 2 * resampling.trim - 1) + 1):
        rests = (ordered[lowest : len(ordered) - removed + lowest] for lowest in range(removed + 1))
        passes = [classic_p_value(rest, resampling, level, random) for rest in rests]
        if max(passes) > level:
            lowest = int(np.argmax(passes))
            return Outliers(lowest, removed - lowest, p_value)
    return Outliers(0, 0, p_value)

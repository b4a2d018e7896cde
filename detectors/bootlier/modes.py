"""Silverman's test for several modes, on a binned density."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from oddlot._detectors.state import Array

CELLS = 512  # The values fill the middle half, so that smoothing has room on both sides.
REPLICATES = 200
NARROWEST, WIDEST = 1.5, 128.0  # Bandwidths, in cells.
CELLS_PER_BANDWIDTH = 3  # Replicates are drawn on a grid no finer than they need.
FAINTEST_MODE = 1e-6  # Of the peak.


class ModeTest(NamedTuple):
    p_value: float  # Calibrated for one level, and meaningful only against it.
    bandwidth: float  # The narrowest that leaves one mode, in the values' units.


def hall_york(level: float) -> float:
    """The widening that gives the test its nominal level (Hall and York, 2001)."""
    above = ((0.94029 * level - 1.59914) * level + 0.17695) * level + 0.48971
    return above / (((level - 1.77793) * level + 0.36162) * level + 0.42423)


def check_modes(values: Array, level: float, random: Generator) -> ModeTest:
    if values.min() == values.max():
        return ModeTest(1.0, 0.0)
    counts, cell = binned(values)
    spectrum = np.fft.rfft(counts)
    bandwidth = _critical_bandwidth(spectrum)
    merged = 2 ** int(np.log2(max(1, bandwidth / CELLS_PER_BANDWIDTH)))
    shares = smoothed(spectrum, bandwidth).clip(0).reshape(-1, merged).sum(axis=1)
    # Enough replicates for the smallest p-value to lie below the level.
    replicates = random.multinomial(len(values), shares / shares.sum(), max(REPLICATES, int(2 / level)))
    bumpy = _has_several_modes(smoothed(np.fft.rfft(replicates), hall_york(level) * bandwidth / merged))
    return ModeTest((1 + int(bumpy.sum())) / (1 + len(bumpy)), bandwidth * cell)


def binned(values: Array) -> tuple[Array, float]:
    """Counts by cell, with the lowest value in cell CELLS / 4, and the width of a cell."""
    cell = float(np.ptp(values)) / (CELLS // 2 - 1) or 1.0
    return np.bincount(np.rint((values - values.min()) / cell).astype(np.intp) + CELLS // 4, minlength=CELLS), cell


def smoothed(spectrum: Array, bandwidth: float) -> Array:
    frequencies = np.arange(spectrum.shape[-1]) / (2 * spectrum.shape[-1] - 2)
    return np.fft.irfft(spectrum * np.exp(-2 * (np.pi * bandwidth) ** 2 * frequencies**2))


def _critical_bandwidth(spectrum: Array) -> float:
    narrow, wide = NARROWEST, WIDEST
    for _ in range(12):
        middle = (narrow * wide) ** 0.5
        narrow, wide = (middle, wide) if _has_several_modes(smoothed(spectrum, middle)) else (narrow, middle)
    return wide


def _has_several_modes(density: Array) -> Array:
    inner = density[..., 1:-1]
    visible = inner > FAINTEST_MODE * density.max(axis=-1, keepdims=True)
    return ((inner > density[..., :-2]) & (inner >= density[..., 2:]) & visible).sum(axis=-1) > 1

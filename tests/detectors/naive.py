"""The methods as their definitions read. Nothing here comes from the code under test."""

from collections import Counter

import numpy as np


def fence(values, method):
    """Core low, core high, spread low, spread high."""
    median = np.median(values)

    def mad(some):
        return np.median(np.abs(some - median)) or 0.8453 * np.mean(np.abs(some - median))

    if method == "sd":
        return np.mean(values), np.mean(values), *[np.std(values, ddof=1) if len(set(values)) > 1 else 0] * 2
    if method == "mad":
        return median, median, mad(values), mad(values)
    if method == "double-mad":
        return median, median, mad(values[values <= median]), mad(values[values >= median])
    first, third = np.quantile(values, [0.25, 0.75])
    return first, third, *[third - first or 2 * 0.8453 * np.mean(np.abs(values - median))] * 2


def fence_score(value, core_low, core_high, spread_low, spread_high):
    if core_low <= value <= core_high:
        return 0.0
    distance, spread = (core_low - value, spread_low) if value < core_low else (value - core_high, spread_high)
    return distance / spread if spread else np.nan


def gap_p_values(values):
    """Of the upper tail."""
    n = len(values)
    z = [None, *sorted(values, reverse=True)]
    g = [None, *(z[i] - z[i + 1] for i in range(1, n))]
    half, spacings = n // 2, min(50, max(8, n // 4))
    most, p_values = min(5, spacings // 4), [1.0] * 5
    for j in range(1, most + 1):
        widest = max(g[j + 1 : half + 1])
        heaps = [value for value, count in Counter(z[j + 1 : half + 2]).items() if count >= max(3, n / 100)]
        if len(heaps) > 1:
            widest = max(widest, heaps[0] - heaps[1])
        if widest and g[j] >= 2 * widest:
            scale = max(widest, sum(i * g[i] for i in range(j + 1, spacings + 1)))
            p_values[j - 1] = min(1, (4 if j == 1 else 4 * (most - 1)) * (1 + j * g[j] / scale) ** -(spacings - j))
    return p_values


def bootlier_statistics(values, resamples, size, trim, random):
    samples = np.sort(random.choice(values, (resamples, size)))
    return samples.mean(axis=1) - samples[:, trim:-trim].mean(axis=1)


def bootlier_p_value(values, widening, random, replicates=200):
    """Plain resampling and direct kernel densities."""
    statistics = bootlier_statistics(values, 1000, len(values), 2, random)

    def modes(sample, bandwidth):
        grid = np.linspace(sample.min() - bandwidth, sample.max() + bandwidth, 256)
        density = np.exp(-0.5 * ((grid[:, None] - sample) / bandwidth) ** 2).sum(axis=1)
        return np.sum((density[1:-1] > density[:-2]) & (density[1:-1] >= density[2:]))

    narrow, wide = np.ptp(statistics) / 170, np.ptp(statistics) / 2
    for _ in range(12):
        middle = np.sqrt(narrow * wide)
        narrow, wide = (middle, wide) if modes(statistics, middle) > 1 else (narrow, middle)
    copies = random.choice(statistics, (replicates, 1000)) + wide * random.standard_normal((replicates, 1000))
    return (1 + sum(modes(copy, widening * wide) > 1 for copy in copies)) / (1 + replicates)


def last_refit(feed, record):
    """The record of this one's segment before which the segment's model was last fitted, if any."""
    own = np.flatnonzero(feed.segments[: record + 1] == feed.segments[record])
    marks = [seen for seen in range(len(own)) if seen in (16, 32, 64) or (seen and seen % 128 == 0)]
    return own[marks[-1]] if marks else None


def stream_fences(feed, record, method):
    """Each field's fence for this record; NaN where too little is known."""
    refit = last_refit(feed, record)
    columns = [[]] * feed.values.shape[1] if refit is None else [c[~np.isnan(c)] for c in feed.window_before(refit).T]
    return np.array([fence(column, method) if len(column) >= 16 else [np.nan] * 4 for column in columns])

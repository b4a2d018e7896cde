"""The Bootlier statistic, mean less trimmed mean, of many resamples."""

import numpy as np
from numpy.random import Generator

from oddlot._detectors.state import Array

LARGEST_PLAIN_RESAMPLE = 100
DRAWS_AT_ONCE = 2_000_000


def mean_less_trimmed_mean(samples: Array, trim: int) -> Array:
    ordered = np.sort(samples, axis=-1)
    return ordered.mean(axis=-1) - ordered[..., trim:-trim].mean(axis=-1)


def resample(ordered: Array, resamples: int, size: int, trim: int, random: Generator) -> Array:
    """The statistic of resamples of sorted values, drawn with replacement."""
    centred = ordered - ordered[len(ordered) // 2]
    # The shortcut takes the untrimmed values' mean to be normal, so there must be many of them.
    plain = size <= LARGEST_PLAIN_RESAMPLE or size < 4 * trim
    draw, cost = (_plainly, size) if plain else (_by_extremes, 2 * trim)
    step = max(1, DRAWS_AT_ONCE // cost)
    counts = [min(step, resamples - done) for done in range(0, resamples, step)]
    return np.concatenate([draw(centred, count, size, trim, random) for count in counts])


def _plainly(ordered: Array, resamples: int, size: int, trim: int, random: Generator) -> Array:
    return mean_less_trimmed_mean(ordered[random.integers(len(ordered), size=(resamples, size))], trim)


def _by_extremes(ordered: Array, resamples: int, size: int, trim: int, random: Generator) -> Array:
    """Draw only the trimmed values, as order statistics of uniforms, and the mean of the rest from a normal."""
    count = len(ordered)
    steps = random.standard_exponential((2 * trim, resamples)) / (size - np.arange(2 * trim))[:, None]
    top = count * np.exp(-steps[:trim].cumsum(axis=0))
    bottom = top[-1] * -np.expm1(-steps[trim:].cumsum(axis=0))
    ranks = np.concatenate([top, bottom])
    cells = np.minimum(ranks.astype(np.intp), count - 1)

    def mean_between_extremes(values: Array) -> Array:
        edges = cells[trim - 1 :: trim]
        upper, lower = values.cumsum()[edges] - values[edges] * (edges + 1 - ranks[trim - 1 :: trim])
        return (upper - lower) / (top[-1] - bottom[-1])

    # Values that are always trimmed would only cost the running sums their precision.
    kept = ordered.clip(ordered[cells[-1].min()], ordered[cells[trim - 1].max()])
    mean = mean_between_extremes(kept)
    variance = np.maximum(mean_between_extremes(kept * kept) - mean * mean, 0)
    trimmed_mean = mean + np.sqrt(variance / (size - 2 * trim)) * random.standard_normal(resamples)
    return (ordered[cells].sum(axis=0) - 2 * trim * trimmed_mean) / size

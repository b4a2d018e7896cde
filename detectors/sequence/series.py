"""From a series to the network's windows, and what its attention says."""

from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from oddlot._detectors.fences import median_and_scale
from oddlot._detectors.state import Array

TRAINING_SHARE = 0.85
HELD_OUT = 0.1  # The last of the training span. Its errors set the threshold.
MOST_TRAINING_WINDOWS = 10_000  # The latest, of a longer series.
BATCH = 16
LEVELS, STEPS, LOG_RETURNS = range(3)
WANDERING = 0.2  # A series wanders when its steps are this small beside its spread.


class Scaling(NamedTuple):
    """By field. A wandering series is modelled by its steps: otherwise every record high is an anomaly."""

    form: Array
    centre: Array
    spread: Array

    @classmethod
    def robust(cls, training: Array) -> Self:
        form = np.array([_form(values) for values in training.T])
        centre, spread = np.array([median_and_scale(values[1:]) for values in _reformed(training, form).T]).T
        return cls(form, centre, np.where(spread > 0, spread, 1))

    @classmethod
    def min_max(cls, training: Array) -> Self:
        spread = np.ptp(training, axis=0)
        return cls(np.full(len(spread), LEVELS), training.min(axis=0), np.where(spread > 0, spread, 1))

    def apply(self, series: Array) -> Array:
        """A step that cannot be formed, like the first, is NaN."""
        return (_reformed(series, self.form) - self.centre) / self.spread


def training_span(length: int) -> int:
    return int(TRAINING_SHARE * length)


def window_ends(length: int, window: int, sliding: bool) -> Array:
    return np.arange(window - 1, length, 1 if sliding else window)


def training_ends(length: int, window: int, sliding: bool) -> tuple[Array, Array]:
    """The last steps of the windows that are fitted, which fill whole batches, and of those that are held out."""
    ends = window_ends(training_span(length), window, sliding)
    cut = int(len(ends) * (1 - HELD_OUT))
    fitted = ends[:cut][-MOST_TRAINING_WINDOWS:]
    return fitted[len(fitted) % min(BATCH, len(fitted)) :], ends[cut:]


def windows_ending(scaled: Array, ends: Array, window: int) -> Array:
    """As [window, step, field]."""
    return sliding_window_view(scaled, window, axis=0)[ends - window + 1].swapaxes(1, 2)


def attention_divergences(attention: Array, anomalous: Array) -> dict[str, float]:
    """KL divergence between the two kinds' mean attention, and between halves of each kind as a yardstick."""
    odd, ordinary = attention[anomalous], attention[~anomalous]
    pairs = {
        "anomalous vs ordinary": (odd, ordinary),
        "ordinary vs ordinary": (ordinary[::2], ordinary[1::2]),
        "anomalous vs anomalous": (odd[::2], odd[1::2]),
    }
    return {name: _divergence(first, second) for name, (first, second) in pairs.items() if len(first) and len(second)}


def _divergence(first: Array, second: Array) -> float:
    p, q = (weights.mean(axis=0, dtype=np.float64).clip(1e-12) for weights in (first, second))
    return max(0.0, float((p * np.log(p / q)).sum()))


def _form(values: Array) -> int:
    if median_and_scale(np.diff(values))[1] >= WANDERING * median_and_scale(values)[1]:
        return LEVELS
    return LOG_RETURNS if values.min() > 0 else STEPS


def _reformed(series: Array, form: Array) -> Array:
    # A price that falls to zero or below counts as the smallest positive number, so that it stands out.
    levels = np.where(form == LOG_RETURNS, np.log(series.clip(np.finfo(float).tiny)), series)
    return np.where(form == LEVELS, series, np.diff(levels, axis=0, prepend=np.nan))

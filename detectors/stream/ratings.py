"""What the stream forms share in giving their ratings."""

import numpy as np

from oddlot._detectors.compiling import compiled
from oddlot._detectors.contract import Ratings


def abstentions(*shape: int) -> Ratings:
    """Ratings to be filled in."""
    score, low, high = np.full((3, *shape), np.nan)
    return Ratings(score, np.zeros(shape, np.bool_), np.zeros(shape, np.int16), low, high)


@compiled
def in_own_units(log_low: float, log_high: float, value: float) -> tuple[float, float]:
    """A range of log magnitudes, on the value's side of zero."""
    low, high = np.exp(min(log_low, 709.0)), np.exp(min(log_high, 709.0))  # Higher would overflow.
    return (low, high) if value > 0 else (-high, -low)

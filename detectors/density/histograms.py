"""How often a field has taken each magnitude and each run of digits, over the whole feed."""

import math
from typing import NamedTuple

import numpy as np

from oddlot._detectors.density.model import (
    DECADES,
    DIGIT_CLASSES,
    FINE_PER_COARSE,
    FINE_PER_UNIT,
    MANTISSA_BINS,
    REACH,
    ZERO,
    Field,
    f32,
    kernel,
)

HALVE_AT = 1 << 18
UNSEEN = 0.05  # The count that stands in for a value that was never seen.
FORGOTTEN = 0.01  # Halving sets a smaller count to zero.
SMOOTHING_WIDTH, SMOOTHING_BINS = 0.6, 4  # In logs; and in coarse bins to each side.
EDGE = REACH - 2.0  # Leaves room for those bins.
WHOLE_DECADES = 1000  # Added to a log10, it makes it positive and keeps its mantissa.
_GAPS = np.arange(-SMOOTHING_BINS, SMOOTHING_BINS + 1) * FINE_PER_COARSE / FINE_PER_UNIT
_WEIGHTS = 1 / (1 + (_GAPS / SMOOTHING_WIDTH) ** 2) ** 2
SMOOTHING = f32(_WEIGHTS / _WEIGHTS.sum() / FINE_PER_COARSE)


class Familiarity(NamedTuple):
    density: float  # Of this very value, in the whole feed.
    nearby: float  # The density of the values around it.
    roundness: float  # How much more common it is than the values around it.
    digits: float  # The same for its digits, wherever the decimal point is.
    unseen: float  # What the density may be here for a value that chance has not brought yet.
    repeats: float  # Its count, against that of the values around it and one more.


@kernel
def _bins(log: float) -> tuple[int, int]:
    """The fine bin and the mantissa's. Both are centred on 1, the commonest of values."""
    fine = (min(max(log, -EDGE), EDGE) + REACH) * FINE_PER_UNIT
    mantissa = (log / math.log(10) + WHOLE_DECADES) * MANTISSA_BINS
    return int(fine + 0.5), int(mantissa + 0.5) % MANTISSA_BINS


@kernel
def familiarity(field: Field, log: float) -> Familiarity:
    fine, mantissa = _bins(log)
    around = ZERO
    for i in range(len(SMOOTHING)):
        around += SMOOTHING[i] * field.coarse[fine // FINE_PER_COARSE + i - SMOOTHING_BINS]
    return Familiarity(
        field.fine[fine] * FINE_PER_UNIT / max(field.total, 1.0),
        around * FINE_PER_UNIT / max(field.total, 1.0),
        (field.fine[fine] + UNSEEN) / (around + UNSEEN),
        (field.mantissas[mantissa] + 1) / (field.total / MANTISSA_BINS + 1),
        UNSEEN * min(around, 1.0) * FINE_PER_UNIT / max(field.total, 1.0),
        field.fine[fine] / (around + 1),
    )


@kernel
def count_value(field: Field, log: float) -> None:
    fine, mantissa = _bins(log)
    field.fine[fine] += 1
    field.coarse[fine // FINE_PER_COARSE] += 1
    field.mantissas[mantissa] += 1
    field.total += 1
    if field.total >= HALVE_AT:
        field.total /= 2
        for decade in range(DECADES + 1):
            for each in range(DIGIT_CLASSES):
                field.digit_counts[decade, each] /= 2
        for counts in (field.fine[:], field.coarse[:], field.mantissas[:]):
            for i in range(len(counts)):
                counts[i] = counts[i] / 2 if counts[i] > FORGOTTEN else 0

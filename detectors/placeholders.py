"""Values that are all nines, which senders put where they have no number."""

import math

import numpy as np

from oddlot._detectors.arrays import Logs, Mask, Values
from oddlot._detectors.compiling import compiled, step

kernel = step(forceinline=True, error_model="numpy")

FEWEST_NINES, LARGEST_VALUE = 9000, 1e300
NINES_ROUND_UP = 1e16  # From here on a float cannot hold all the nines, and becomes a power of ten.
FLOAT_ERROR, DECIMALS_ERROR = 1e-14, 0.03  # Of such a power; and of the log10 of what 9,999.99 lacks to 10,000.
NEAR_A_POWER = 1e-4  # As a log10.
# A price may be 9,999, and rounding may leave 9,999,999.99. So these nines must also be of an unusual size.
NINES_ODDS = 100.0  # Multiplies their odds.
NEVER_LEARNED = 999_999.0  # From this size on, they enter no baseline.
NO_NEW_PRICE = math.log(10)  # So do shorter ones that are this far, as a log, from a settled segment's values.
NEVER_RIGHT = 99_999_999_999.0  # From this size on, they are an error in any field.


@kernel
def is_placeholder(value: float) -> bool:
    """Four or more nines and no other digit."""
    if not FEWEST_NINES < abs(value) < LARGEST_VALUE:
        return False
    power = 10.0 ** math.floor(math.log10(abs(value)) + 0.5)
    shortfall = power - abs(value)
    if power >= NINES_ROUND_UP:
        return abs(shortfall) < power * FLOAT_ERROR
    if not 0 < shortfall <= 1:
        return False
    return abs(math.log10(shortfall) - math.floor(math.log10(shortfall) + 0.5)) < DECIMALS_ERROR


@kernel
def has_nines(value: float, log: float) -> bool:
    """The same, but it rules out most values by the log that is at hand."""
    decades = log / math.log(10)
    return abs(decades - np.rint(decades)) < NEAR_A_POWER and is_placeholder(value)


@compiled
def have_nines(values: Values, logs: Logs) -> Mask:
    found = np.empty(values.shape, np.bool_)
    for row in range(len(values)):
        for field in range(values.shape[1]):
            found[row, field] = has_nines(values[row, field], logs[row, field])
    return found

"""How many significant digits a field's values have.

In a feed of round amounts or whole quantities, 2,296,890 or 2.74673 is suspect whatever its size. The fine histogram
learns that too, but needs many thousands of values to do so.
"""

import math

import numpy as np

from oddlot._detectors.density.model import DECADES, DIGIT_CLASSES, Cell, Field, kernel

MOST_DIGITS = 6  # The classes are up to three digits, four, five, six, and more.
FLOAT_ERROR = 1e-4  # In the last of those digits.
LOG_ERROR = 1e-5  # A float32 log may put a power of ten in the decade below its own.
SCALES = 10.0 ** (MOST_DIGITS - 1 + DECADES // 2 - np.arange(DECADES))  # Make a decade's first digits a whole number.
FEED_ROWS = 4.0  # The shares over all decades count as so many values in each.
LEAST_SHARE = 0.005
HISTOGRAM_TAKES_OVER = 200_000.0  # Values.
EMPHASIS = 1.2  # A power of the share. Above 1, it makes up for densities that are too broad while they are young.


@kernel
def classify_digits(cell: Cell) -> None:
    cell.decade = min(max(int(cell.log * (1 / math.log(10)) + DECADES // 2 + LOG_ERROR), 0), DECADES - 1)
    scaled = abs(cell.value) * SCALES[cell.decade]
    if scaled > 10**MOST_DIGITS or abs(scaled - np.rint(scaled)) > FLOAT_ERROR:
        cell.digit_class = DIGIT_CLASSES - 1
    else:
        whole = int(scaled + 0.5)
        cell.digit_class = (whole % 1000 != 0) + (whole % 100 != 0) + (whole % 10 != 0)


@kernel
def digits_share(field: Field, cell: Cell, repeats: float) -> float:
    """The share of the decade's values that have at least as many digits, or 1 where that says nothing new.

    `repeats` says how familiar this very value is, from 0 to 1.
    """
    here, anywhere = field.digit_counts[cell.decade], field.digit_counts[DECADES]
    overall = (anywhere[cell.digit_class] + 1) / (anywhere[0] + 1)
    share = (here[cell.digit_class] + FEED_ROWS * overall) / (here[0] + FEED_ROWS)
    share += LEAST_SHARE + repeats + field.total / HISTOGRAM_TAKES_OVER
    return share**EMPHASIS if share < 1 else 1.0


@kernel
def count_digits(field: Field, cell: Cell) -> None:
    for each in range(cell.digit_class + 1):
        field.digit_counts[cell.decade, each] += 1
        field.digit_counts[DECADES, each] += 1

"""Candidates on one number: placeholders, its sign, and natural bounds."""

from collections.abc import Iterator

import numpy as np

from oddlot._detectors.state import Array
from oddlot._replay.profiling.rules.candidates import MOST_BROKEN, Candidate, Exceptions, Merit
from oddlot._replay.profiling.rules.sample import Sample, SampledColumn
from oddlot._replay.reading.kinds import vocabulary

# A trade's direction is told in another column, so these have no sign.
SIZES = vocabulary("notional nominal principal")
# These may be negative on any day, however long they have not been.
SIGNED = vocabulary("spread rate yield change return pnl profit loss gain balance delta difference adjustment mtm")
# Parts of a whole. A weight or a ratio may well pass 100, and a number of shares or their price is no part at all.
PERCENTAGES = vocabulary("percent percentage pct")
FRACTIONS = PERCENTAGES | vocabulary("share factor ratio probability fraction weight")
NO_FRACTIONS = vocabulary("price value amount")
FEWEST_IN_UPPER_HALF = 0.05  # Otherwise the column may only happen to be small.
MOST_PLACEHOLDERS = 0.02
# A sign that is commoner than this marks refunds or sales.
MOST_OF_THE_OTHER_SIGN = 0.003
MOST_ZEROS = 0.005


def number_rules(sample: Sample) -> Iterator[Candidate]:
    for column in sample.measures:
        numbers, is_watched = sample.numbers(column), column.name in sample.feed.fields.values
        numbers = numbers[~np.isnan(numbers)]
        if not len(numbers):
            continue
        yield Candidate(
            {"field": column.name, "forbid_nines": True}, Merit.CERTAIN, MOST_PLACEHOLDERS, guards=is_watched
        )
        # It takes many records to show that there are no refunds.
        is_shown = is_watched and len(numbers) >= 3 / MOST_OF_THE_OTHER_SIGN
        if (is_shown or column.says(SIZES)) and not column.says(SIGNED):
            yield _sign(column, numbers, is_watched)
        if whole := _whole(column, numbers):
            yield Candidate({"field": column.name, "max": whole}, Merit.STRONG, exceptions=Exceptions.LISTED)


def _whole(column: SampledColumn, numbers: Array) -> int | None:
    """What the column is a part of, if anything."""
    if not column.says(FRACTIONS) or column.says(NO_FRACTIONS) or np.mean(numbers < 0) > MOST_OF_THE_OTHER_SIGN:
        return None
    for whole in (1, 100) if column.says(PERCENTAGES) else (1,):
        if np.mean(numbers > whole / 2) > FEWEST_IN_UPPER_HALF and np.mean(numbers > whole) <= MOST_BROKEN:
            return whole
    return None


def _sign(column: SampledColumn, numbers: Array, is_watched: bool) -> Candidate:
    is_size = column.says(SIZES)
    zeros = np.mean(numbers == 0)
    is_strict = zeros <= MOST_ZEROS if is_size else zeros == 0
    strict, loose = ("below", "max") if np.mean(numbers < 0) > 0.5 else ("above", "min")
    keys = {"field": column.name, strict if is_strict else loose: 0}
    if is_size:
        return Candidate(keys, Merit.CERTAIN, guards=is_watched)
    return Candidate(keys, Merit.STRONG, MOST_OF_THE_OTHER_SIGN, Exceptions.FATAL)

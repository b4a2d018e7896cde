"""A histogram of past sizes, and what it says of a value: is it likelier as it is, or with a power of ten undone?

A histogram holds a reporter's conventions and its mix of business, however many modes they make.
"""

import math

from oddlot._detectors.state import Array, Record
from oddlot._monitor.checks.shift.model import (
    BIN_OF_ONE,
    BINS,
    BINS_A_DECADE,
    DECADE,
    FACTORS,
    MINUTE,
    MOST_TENS,
    hot_step,
    step,
)

FEWEST = 12  # Values before a past is believed.
HALVED_AT = 4_000
# Added to the count at a value, so that one or two old errors are no evidence that its undone size is usual.
FLOOR, FLOOR_A_VALUE = 0.5, 0.002
EMPTY = 0.2  # Added to the undone count. It is under the floor: a value that fits no factor speaks against all.
USUAL_SHARE = 0.05
SMOOTH_STRIDE, VARIED_STRIDE, JUMP = 0.6, 1.0, 3  # In bins.
STRIDE_RATE, LIKENESS_RATE = 1 / 64, 1 / 256
LEAST_WEIGHT, SLICE_WEIGHT = 0.05, 0.3


@hot_step
def bin_of(log: float) -> int:
    return math.floor(log / DECADE * BINS_A_DECADE + 0.5) + BIN_OF_ONE


@step
def log_of(place: float) -> float:
    return (place - BIN_OF_ONE) * DECADE / BINS_A_DECADE


@step
def undone(at: int, factor: int) -> int:
    return at - (factor - MOST_TENS) * BINS_A_DECADE


@hot_step
def count_at(past: Record, at: int) -> float:
    return float(past.counts[at]) if 0 <= at < BINS else 0.0


@hot_step
def floored_count(past: Record, at: int) -> float:
    return count_at(past, at) + FLOOR + FLOOR_A_VALUE * past.total


@hot_step
def best_odds(past: Record, at: int, fewest_tens: int) -> float:
    """The highest likelihood ratio of any factor. It takes no logarithm, and most values need nothing more."""
    most = 0.0
    for tens in range(fewest_tens, MOST_TENS + 1):
        most = max(most, count_at(past, at - tens * BINS_A_DECADE), count_at(past, at + tens * BINS_A_DECADE))
    return (most + EMPTY) / floored_count(past, at)


@step
def fill_ratios(past: Record, at: int, ratios: Array) -> None:
    as_it_is = floored_count(past, at)
    of_nothing = math.log(EMPTY / as_it_is)
    for factor in range(FACTORS):
        count = count_at(past, undone(at, factor))
        ratios[factor] = math.log((count + EMPTY) / as_it_is) if count else of_nothing


@step
def usual_range(past: Record, at: int, factor: int) -> tuple[float, float]:
    """The sizes around the undone value that are clearly more usual than the value, which is thus never among them."""
    least, low = 2 * floored_count(past, at), undone(at, factor)
    high = low
    while count_at(past, low - 1) > least:
        low -= 1
    while count_at(past, high + 1) > least:
        high += 1
    return log_of(low - 0.5), log_of(high + 0.5)


@hot_step
def weigh(past: Record, at: int, time: int) -> float:
    """How much of an independent value this one is, from 0 to 1. It then becomes the previous value."""
    stride, minute, weight = abs(at - past.last_bin), time // MINUTE, 1.0
    past.burst = past.burst + 1 if minute == past.last_minute else 0
    if past.burst:
        # What one more adds to the effective size of a sample whose members are equally correlated. The correlation
        # is learned, because a minute may hold one order's allocations, or a whole day of a feed with dates alone.
        alike = max(past.likeness, 0.0)
        weight = (1 - alike) / ((1 + past.burst * alike) * (1 + (past.burst - 1) * alike))
        weight = max(weight, LEAST_WEIGHT)
    if stride == 0 and past.stride > VARIED_STRIDE:  # Where sizes vary, a string of equal ones is one order in slices.
        weight *= SLICE_WEIGHT
    # Units change at a stroke. A price that glides towards zero passes through other powers of ten on its way.
    if past.was_usual:
        past.jumped = stride >= JUMP
    if past.stride < SMOOTH_STRIDE and not past.jumped:
        weight = 0.0
    past.was_usual = count_at(past, at) > USUAL_SHARE * past.total
    if past.was_usual and past.total:
        past.stride += max(STRIDE_RATE, 1 / past.total) * (min(stride, JUMP) - past.stride)
    if past.burst and past.total >= FEWEST and count_at(past, past.last_bin) > USUAL_SHARE * past.total:
        by_chance = min(count_at(past, past.last_bin) / (2 * past.total), 1.0)
        excess = (max(1 - stride / 2, 0.0) - by_chance) / max(1 - by_chance, 0.25)
        past.bursts_seen = min(past.bursts_seen + 1, HALVED_AT)
        past.likeness += max(LIKENESS_RATE, 1 / (past.bursts_seen + FEWEST)) * (excess - past.likeness)
    past.last_bin, past.last_minute = at, minute
    return weight


@hot_step
def learn(past: Record, at: int) -> None:
    past.counts[at - 1] += 1
    past.counts[at] += 2
    past.counts[at + 1] += 1
    past.total += 1
    if past.total >= HALVED_AT:
        past.total //= 2
        for place in range(BINS):
            past.counts[place] //= 2


@step
def forget(past: Record) -> None:
    past.total = 0
    for place in range(BINS):
        past.counts[place] = 0

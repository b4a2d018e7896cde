"""What the shift check remembers, and what its kernels take and give. Times are seconds; sizes are natural logs."""

import math
from typing import Any, NamedTuple

import numpy as np

from oddlot._detectors import compiling
from oddlot._detectors.state import Array, Record

OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "_nrt": False,
}  # Nothing allocates, so arrays need no reference counts.
step = compiling.step(**OPTIONS)
hot_step = compiling.step(forceinline=True, **OPTIONS)  # Runs for every value. Inlining all would be slow to compile.

MINUTE, HOUR, DAY, WEEK = 60, 3_600, 86_400, 604_800
DECADE = math.log(10)
EXPIRY = WEEK  # A fault with no sign of life for this long is over.
NOBODY = -1  # The owner of a fault that is no one reporter's.

BINS, BINS_A_DECADE, BIN_OF_ONE = 112, 4, 40  # Sizes from 1e-10 to 1e18.
MOST_TENS = 6
FACTORS = 2 * MOST_TENS + 1  # Factor number n is 10 ** (n - MOST_TENS).
SAMPLES = 53  # Hours. A prime, so that values a day apart do not take each other's place.
PANEL = 12

# The sizes that one reporter has sent in one segment (a "pair"), or that all have sent there.
PAST = np.dtype(
    [
        ("counts", "u2", BINS),  # A value adds 2 to its bin and 1 to each neighbour.
        ("total", "i4"),
        ("last_bin", "i4"),
        ("last_minute", "i8"),
        ("burst", "i4"),  # Earlier values in that minute.
        ("likeness", "f4"),  # How much more alike the values of one minute are than any two, from 0 to 1.
        ("bursts_seen", "i4"),
        ("stride", "f4"),  # The usual number of bins from one value to the next.
        ("was_usual", "?"),
        ("jumped", "?"),  # It left its usual sizes in one step.
    ],
    align=True,
)

# The evidence for a change of units in one scope: a pair, a segment, a reporter or the feed.
RUN = np.dtype(
    [
        ("evidence", "f4", FACTORS),  # Page's CUSUM of clipped log likelihood ratios.
        ("fit", "f4", FACTORS),  # The same without clipping, which tells the factors apart.
        ("height", "f4"),  # The highest evidence,
        ("factor", "i8"),  # and the factor that leads or is open.
        ("from_one_pair", "f4"),  # The most that one pair has given, unless that is the scope's main business.
        ("peak", "f4"),
        ("harmless", "f4"),  # The highest run that came to nothing.
        ("recovery", "f4"),  # Evidence against an open shift.
        ("values", "i8"),  # All that it has seen.
        ("records", "i4"),
        ("since", "i8"),  # The serial of the run's first record,
        ("began", "i8"),  # and its time.
        ("shown_at", "i8"),  # An event time by which it was under way, however late some of its records are.
        ("touched_at", "i8"),  # The clock at its latest record.
        ("plain_at", "i8"),  # The latest time of a value that was plainly in the usual units.
        ("began_before", "i8"),  # When the previous shift began,
        ("factor_before", "i4"),
        ("weeks", "i4"),  # and how many have followed each other a week apart.
        ("state", "i1"),
    ],
    align=True,
)
WATCHING, OPEN, LEARNING = 0, 1, 2  # LEARNING is a change that is no fault, such as larger trades.

# A pair's values as a price. A segment uses the last four columns alone.
PRICE = np.dtype(
    [
        ("changes", "i8"),  # Values that differed from the one before.
        ("level", "f4"),
        ("spread", "f4"),
        ("steady_at", "i8"),  # The latest time of a value at the level,
        ("newest", "i8"),  # and of any value.
        ("sample_times", "u4", SAMPLES),  # The last value of each hour, by event time.
        ("samples", "f4", SAMPLES),
        # The present departure from the level.
        ("length", "i4"),
        ("records", "i4"),  # The same, with repeats.
        ("misses", "i4"),
        ("restless", "f4"),  # The lengths of those that lately came to nothing, added up.
        ("size", "f4"),
        ("since", "i8"),
        ("began", "i8"),
        ("until", "i8"),
        ("waiting", "?"),  # For the peers' values of that time.
        # Repeats of one value.
        ("last", "f4"),
        ("earlier", "f4", 2),  # The two different values before it.
        ("repeats", "i4"),
        ("most_repeats", "f4"),
        ("repeats_since", "i8"),
        ("repeats_began", "i8"),
        # An open fault.
        ("stale", "?"),
        ("error", "f4"),
        ("touched_at", "i8"),
        ("panel", "i4", PANEL),  # The rows, plus one, of the pairs that are asked about a departure.
        ("moved_at", "i8"),  # The market's last move.
        ("moved_by", "f4"),
        ("usual_move", "f4"),
    ],
    align=True,
)

ROW = np.dtype([("is_pair", "?"), ("segment", "i8"), ("reporter", "i8"), ("owner", "i8")], align=True)

# The kinds of event. TAKEN_OVER ends an owner's shift because it has proved to be everyone's.
OPENED, SHIFTED, ENDED, TAKEN_OVER, MARKET_MOVED = 0, 1, 2, 3, 4
UNITS, OFF_MARKET, STALE = 0, 1, 2  # The kinds of fault.
EVENT = np.dtype(
    [
        ("kind", "i1"),
        ("fault", "i1"),
        ("shared", "?"),
        ("row", "i4"),
        ("field", "i4"),
        ("fields", "u8"),  # A bit for each field that has the same fault.
        ("owner", "i4"),
        ("size", "f8"),
        ("low", "f8"),
        ("high", "f8"),
        ("baseline", "i8"),  # How many values the range rests on,
        ("borrowed", "?"),  # and whether they are the whole segment's.
        ("since", "i8"),
        ("began", "i8"),
        ("records", "i8"),
    ],
    align=True,
)


class ShiftMemory(NamedTuple):
    """All but the first and the last three are [row or reporter, field]."""

    rows: Array  # ROW
    pasts: Array
    runs: Array
    prices: Array
    to_trust: Array  # Values that the scorer should learn at once, after a new level.
    reporter_runs: Array
    may_repeat: Array  # A person has accepted a stale value of this reporter.
    feed_runs: Array  # [1, field]
    ratios: Array  # Room for one value's log likelihood ratios.
    events: Array
    cursor: Array  # How many events there are.


class Value(NamedTuple):
    """One field of one record."""

    log: float
    field: int
    pair: int
    segment: int  # The same row as `pair` in a feed without reporters.
    reporter: int
    owner: int  # The reporter, or NOBODY if it has no name.
    time: int
    now: int
    serial: int
    row: int


@step
def add_event(memory: ShiftMemory, value: Value, kind: int, fault: int, owner: int) -> Record:
    event = memory.events[memory.cursor[0]]
    memory.cursor[0] += 1
    event.kind, event.fault, event.owner, event.row, event.field = kind, fault, owner, value.row, value.field
    event.fields = np.uint64(1) << np.uint64(value.field)
    return event


@step
def is_recent(fault: Record, now: int) -> bool:
    return fault.touched_at == 0 or now - fault.touched_at <= EXPIRY  # A release's state that had no times has 0.


@step
def is_open(run: Record, now: int) -> bool:
    return run.state == OPEN and is_recent(run, now)


@step
def end_if_last(memory: ShiftMemory, value: Value, owner: int) -> None:
    """An owner has one incident for all its faults, which ends with the last of them."""
    fields = memory.runs.shape[1]
    own = memory.reporter_runs[value.reporter if owner == NOBODY else owner]
    for field in range(fields):
        if (owner != NOBODY or value.owner == NOBODY) and is_open(own[field], value.now):
            return
        if owner == NOBODY and is_open(memory.feed_runs[0, field], value.now):
            return
    for row in range(len(memory.rows)):
        if memory.rows[row].owner == owner:
            for field in range(fields):
                run, price = memory.runs[row, field], memory.prices[row, field]
                if is_open(run, value.now):
                    return
                if (price.stale or price.error != 0) and is_recent(price, value.now):
                    return
    add_event(memory, value, ENDED, UNITS, owner)

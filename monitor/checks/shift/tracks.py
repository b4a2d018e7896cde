"""What the shift check keeps about one field in one scope, and the small steps that update it."""

from typing import NamedTuple

import numpy as np

from oddlot._detectors import compiling
from oddlot._detectors.state import Record

FEWEST = 16  # Values before a centre is believed.
NARROWEST = 0.015  # Smallest spread, so that moves under about 3% are just drift.
TIGHT = 0.05  # A field this narrow is a price, on which reporters agree.
SLACK, MOST_PER_VALUE = 1.5, 2.0  # In spreads: what a value must exceed to add to a run, and the most it adds.
TRIP, HIGHEST_PEAK = 24.0, 40.0
BRIEF = 64  # Values. A shorter shift was probably a burst of ordinary business.
TO_RECOVER, TO_GO_STALE = 8, 20

TRACK = np.dtype(
    [
        ("count", "i8"),
        ("moved", "i8"),  # Values far above, less values far below.
        ("steady", "i8"),  # Values at the segment's centre.
        ("centre", "f4"),  # For a pair or a reporter, the offset from the segment's.
        ("spread", "f4"),
        ("accepted", "f4"),  # Shifts that a user has accepted. They are taken off before anything else.
        ("reporter", "i4"),  # A pair's own. For a segment, the last to move.
        # The present run.
        ("since", "i8"),
        ("peers_count", "i8"),  # The peers' counters when it began.
        ("peers_moved", "i8"),
        ("peers_steady", "i8"),
        ("sum", "f4"),
        ("height", "f4"),
        ("size", "f4"),  # The mean of its residuals that agree with each other.
        ("support", "i4"),
        ("length", "i4"),
        ("switches", "i4"),  # Changes of reporter within a segment's run.
        ("peak", "f4"),  # The highest run of late that came to nothing.
        # An open shift.
        ("shift", "f4"),
        ("recovery", "i2"),
        # After a market move or an accepted level.
        ("settling", "i2"),
        ("epoch", "i4"),
        ("stepped", "f4"),  # The segment's last move.
        # Repeats of one value.
        ("last", "f4"),
        ("repeats", "i4"),
        ("repeat_share", "f4"),
        ("changes", "i4"),  # A pair keeps the segment's count from when its repeats began.
        ("stale", "?"),
    ],
    align=True,
)


class Deviation(NamedTuple):
    residual: float
    spread: float
    weight: float
    serial: int


step = compiling.step(error_model="numpy")


@step
def nudge(track: Record, residual: float, rate: float, clipped: bool) -> None:
    """Move the centre and spread towards a value."""
    if clipped:
        limit = 3 * max(track.spread, NARROWEST)
        residual = min(max(residual, -limit), limit)
    track.centre += rate * residual
    track.spread += rate * (1.25 * abs(residual) + 1e-6 - track.spread)  # 1.25 makes it a normal law's deviation.


@step
def extend_run(track: Record, group: Record, deviation: Deviation) -> None:
    """One step of Page's CUSUM, on whichever side the run began."""
    residual, spread, weight, serial = deviation
    z = residual / spread
    if track.sum == 0:
        track.peak *= 0.9998 if track.peak > 1 else 0.0
        if abs(z) <= SLACK:
            return
        track.support, track.length, track.height, track.switches, track.since = 0, 0, 0, 0, serial
        track.peers_count, track.peers_moved = group.count - track.count, group.moved - track.moved
        track.peers_steady = group.steady - track.steady
    side = 1.0 if (track.sum if track.sum != 0 else z) > 0 else -1.0
    gain = min(max(side * z - SLACK, -2 * MOST_PER_VALUE), MOST_PER_VALUE)
    track.sum = side * max(side * track.sum + gain * (weight if gain > 0 else 1.0), 0.0)
    track.height = max(track.height, abs(track.sum))
    if track.sum == 0:
        track.peak = max(track.peak, min(track.height, HIGHEST_PEAK))
    track.length += 1
    # A majority vote, so that a stray error within the run does not distort its size.
    if track.support == 0 or abs(residual - track.size) <= 4 * spread + abs(track.size) / 2:
        track.support += 1
        track.size += (residual - track.size) / track.support
    else:
        track.support -= 1


@step
def tripped(track: Record) -> bool:
    """Where long runs come and go, as with trades reported in many small pieces, a move must outlast them."""
    return abs(track.sum) >= max(TRIP, 1.5 * track.peak)


@step
def peers_share(track: Record, group: Record) -> float:
    """The share of the peers' values during this run that went the same way. NaN if they had none."""
    moved, count = group.moved - track.moved - track.peers_moved, group.count - track.count - track.peers_count
    return (moved if track.sum > 0 else -moved) / count


@step
def still_shifted(track: Record, residual: float) -> bool:
    """Whether a value belongs to the open shift. Several in a row that do not, end it."""
    progress = residual / track.shift
    if progress > (0.5 if track.recovery else 0.25):
        track.recovery = max(track.recovery - 2, 0)
        track.length = min(track.length + 1, 1000)
        track.shift += (min(progress, 2.0) - 1) * track.shift / track.length
        return True
    track.recovery += 1
    if track.recovery >= TO_RECOVER:
        track.shift, track.peak = 0, HIGHEST_PEAK if track.length < BRIEF else track.peak
    return False


@step
def note_repeat(segment: Record, pair: Record, value: float) -> bool:
    """Follow repeats of one value. A lively price that stands still while the peers' change is stale."""
    if value == pair.last:
        pair.repeats += 1
        lively = pair.repeat_share < 0.2 and pair.count - pair.repeats >= 3 * FEWEST and segment.spread < TIGHT
        pair.stale |= lively and pair.repeats >= TO_GO_STALE and segment.changes - pair.changes >= TO_GO_STALE
        return True
    if not pair.stale:
        pair.repeat_share += max(1 / (pair.count + 1), 1 / 64) * ((pair.repeats > 0) + 1e-6 - pair.repeat_share)
    segment.changes += 1
    pair.last, pair.repeats, pair.changes, pair.stale = value, 0, segment.changes, False
    return False

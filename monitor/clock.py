"""The feed's own clock, in microseconds since 1970."""

from typing import NamedTuple

import numpy as np

from oddlot._detectors.compiling import compiled, step
from oddlot._detectors.state import Array, Record, Stateful, grown

HOUR = 3_600_000_000
UNSET = -(2**62)  # No time: the clock has not started, or a record has none that can be read.

# How many records must agree before the clock starts, jumps by over an hour, or leaps by over LEAP.
TO_START, TO_JUMP, TO_LEAP = 3, 5, 50
LEAP = 40 * 24 * HOUR
# One of several reporters may be the first at work after a weekend, or may just have the wrong date.
TO_JUMP_ALONE, TO_LEAP_ALONE = 20, 5_000
LEAP_ALONE = 5 * 24 * HOUR

PROMPT, BACKDATED, IN_BULK = 0, 1, 2
BULK = 32  # Backdated records from one reporter, with few of anyone else's between them.

HAND = np.dtype(
    [
        ("now", "i8"),
        ("proposed", "i8"),
        ("votes", "i8"),
        ("voter", "i8"),
        ("seconded", "?"),  # By a second reporter.
        ("shared", "?"),  # The feed has several reporters.
        ("uploader", "i8"),
        ("uploaded", "i8"),
    ],
    align=True,
)


class Ticks(NamedTuple):
    now: Array  # The feed's clock after each record.
    reached: Array  # The clock of that record's own partition, which may be ahead.
    lateness: Array  # PROMPT, BACKDATED or IN_BULK
    began: int = UNSET  # The clock's first reading, and its latest.
    last: int = UNSET


class Clock(Stateful):
    """Never goes back. With several partitions it is the slowest of those that still lag."""

    def __init__(self) -> None:
        self.hands = np.zeros(0, HAND)
        self.times = np.full(2, UNSET, np.int64)

    @property
    def now(self) -> int:
        return int(self.times[0])

    def advance(self, times: Array, reporters: Array, partitions: Array, lags_until: Array) -> Ticks:
        """`lags_until` gives, for each partition, the row from which it has nothing more to give."""
        self.hands = grown(self.hands, len(lags_until), np.array((UNSET, 0, 0, -1, False, False, -1, 0), HAND))
        ticks = Ticks(np.empty_like(times), np.empty_like(times), np.zeros(len(times), np.int8))
        _advance(self.hands, self.times, times, reporters, partitions, lags_until, ticks)
        return ticks._replace(began=int(self.times[1]), last=self.now)


@compiled
def _advance(
    hands: Array,
    state: Array,
    times: Array,
    reporters: Array,
    partitions: Array,
    lags_until: Array,
    ticks: Ticks,
) -> None:
    now, reached, lateness = ticks[:3]
    for i in range(len(times)):
        hand = hands[partitions[i]]
        hand.now = max(hand.now, state[0])
        if times[i] != UNSET:
            _move_hand(hand, times[i], reporters[i])
            lateness[i] = _lateness(hand, times[i], reporters[i])
        slowest = hand.now
        for partition in range(len(lags_until)):
            if i < lags_until[partition]:
                slowest = min(slowest, hands[partition].now)
        state[0] = max(state[0], slowest)
        if state[1] == UNSET:
            state[1] = state[0]
        now[i], reached[i] = state[0], hand.now


@step
def _move_hand(hand: Record, time: int, reporter: int) -> None:
    other = hand.voter >= 0 and reporter != hand.voter
    hand.voter = reporter
    if time <= hand.now + HOUR:
        hand.now = max(hand.now, time)
        hand.votes = 0 if other and time >= hand.now - HOUR else max(hand.votes - 1, 0)
        hand.shared |= other
        return
    if hand.votes == 0:
        hand.proposed, hand.seconded = time, False
    else:
        hand.proposed = time if hand.proposed <= hand.now else min(hand.proposed, time)
        hand.seconded |= other
    hand.votes += 1
    if hand.now == UNSET:
        needed = TO_START
    elif hand.seconded or not hand.shared:
        needed = TO_JUMP if hand.proposed - hand.now <= LEAP else TO_LEAP
    else:
        needed = TO_JUMP_ALONE if hand.proposed - hand.now <= LEAP_ALONE else TO_LEAP_ALONE
    if hand.votes >= needed:
        hand.now, hand.votes = hand.proposed, 0


@step
def _lateness(hand: Record, time: int, reporter: int) -> int:
    backdated = time < hand.now - HOUR
    if backdated and (reporter == hand.uploader or hand.uploaded == 0):
        hand.uploader, hand.uploaded = reporter, min(hand.uploaded + 1, 2 * BULK)
        return IN_BULK if hand.shared and hand.uploaded >= BULK else BACKDATED
    hand.uploaded = max(hand.uploaded - 4, 0)
    return BACKDATED if backdated else PROMPT

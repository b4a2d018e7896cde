"""The feed's own clock, in microseconds since 1970: the latest time that its records agree on."""

from typing import NamedTuple

import numpy as np

from oddlot._detectors.arrays import Codes, Places, Reporters, Times
from oddlot._detectors.compiling import compiled, step
from oddlot._detectors.state import Array, Record, Snapshot, Stateful, nested, within

HOUR = 3_600_000_000
DAY = 24 * HOUR
UNSET = -(2**62)  # No time: the clock has not started, or a record has none that can be read.

# How many records must agree before the clock starts, jumps by over an hour, or leaps by over LEAP.
TO_START, TO_JUMP, TO_LEAP = 3, 5, 50
LEAP = 40 * DAY
# One of several reporters may be the first at work after a weekend, or may just have the wrong date.
TO_JUMP_ALONE, TO_LEAP_ALONE = 20, 5_000
LONG_WEEKEND = 5 * DAY

FAR = 30 * HOUR  # Daily files put records up to a day behind a clock that is right.
# How many records far behind the clock make it step back. Fewest, if they go on from where it last jumped.
TO_UNDO_JUMP, TO_STEP_BACK, TO_STEP_BACK_ALONE = 50, 200, 1_000
# Otherwise they must look like a feed, not like a backfill: days of records in order, from reporters taking turns.
FEED_SPAN, FEED_TURNS = 2 * DAY, 4
MISFIT_WEIGHT = 5  # A record that is out of that order cancels so many that are in it.

PROMPT, BACKDATED, IN_BULK = 0, 1, 2
BULK = 32  # Backdated records from one reporter, with few of anyone else's between them.

FRONT = np.dtype(
    [
        ("now", "i8"),  # The clock, if no partition held it back.
        ("proposed", "i8"),  # The earliest of the times that are ahead of it.
        ("votes", "i8"),
        ("voter", "i8"),  # The last record's reporter.
        ("seconded", "?"),  # By a second reporter.
        ("shared", "?"),  # The feed has several reporters.
        ("uploader", "i8"),
        ("uploaded", "i8"),
        ("left", "i8"),  # Where it stood before its last far jump,
        ("leader", "i8"),  # whose record made it jump,
        ("support", "i8"),  # and how many have agreed since.
        ("behind", "i8"),  # A run of records far behind it,
        ("behind_first", "i8"),  # their first and latest times,
        ("behind_latest", "i8"),
        ("behind_reporter", "i8"),  # the last one's reporter,
        ("behind_turns", "i8"),  # and how often the reporter changed.
    ],
    align=True,
)
NOW, BEGAN = 0, 1


class StepBack(NamedTuple):
    place: int  # The record at which the clock stepped back,
    was: int  # and what it had read.


class Ticks(NamedTuple):
    now: Times  # The feed's clock after each record.
    reached: Times  # The same, if no partition held it back.
    lateness: Codes  # PROMPT, BACKDATED or IN_BULK
    began: int = UNSET  # The clock's first reading, and its latest.
    last: int = UNSET
    steps_back: tuple[StepBack, ...] = ()


def _with_one_front(state: Snapshot) -> Snapshot:
    """Format 1 had a front for each partition."""
    front, old = _new_front(), within("hands", state)
    if len(old["now"]):
        for name, column in old.items():
            front[name] = column[old["now"].argmax()]
    columns = {name: front[name] for name in FRONT.names or ()}
    return nested("front", columns) | {"partitions": old["now"], "times": state["times"]}


def _new_front() -> Array:
    front = np.zeros(1, FRONT)
    front[["now", "left", "voter", "uploader"]] = UNSET, UNSET, -1, -1
    return front


class Clock(Stateful):
    """It waits for partitions that lag. It steps back when records go on arriving far behind it."""

    state_version, migrations = 2, {1: _with_one_front}

    def __init__(self) -> None:
        self.front = _new_front()
        self.partitions = np.zeros(0, np.int64)  # The time up to which each has been read.
        self.times = np.full(2, UNSET, np.int64)

    @property
    def now(self) -> int:
        return int(self.times[NOW])

    def advance(self, times: Times, reporters: Reporters, partitions: Places, lags_until: Places) -> Ticks:
        """`lags_until` gives, for each partition, the row from which it has nothing more to give."""
        if (added := len(lags_until) - len(self.partitions)) > 0:
            self.partitions = np.append(self.partitions, np.full(added, UNSET))
        now, reached, lateness = np.empty_like(times), np.empty_like(times), np.zeros(len(times), np.int8)
        arrays = (times, reporters, partitions, lags_until, now, reached, lateness)
        steps_back = tuple(StepBack(*each) for each in _advance(self.front, self.partitions, self.times, *arrays))
        return Ticks(now, reached, lateness, int(self.times[BEGAN]), self.now, steps_back)


@compiled
def _advance(
    fronts: Array,
    read_until: Times,
    state: Times,
    times: Times,
    reporters: Reporters,
    partitions: Places,
    lags_until: Places,
    now: Times,
    reached: Times,
    lateness: Codes,
) -> list[tuple[int, int]]:
    front, steps_back = fronts[0], [(0, 0) for _ in range(0)]
    following = _following_times(times, partitions, read_until) if len(lags_until) > 1 else times
    for i in range(len(times)):
        time, reporter = times[i], np.int64(reporters[i])
        if time != UNSET:
            _move(front, time, reporter)
            # While a partition holds the clock back, records behind the front are just a backlog.
            if _is_proved_wrong(front, time, reporter, state[NOW]):
                steps_back.append((i, state[NOW]))
                front.now = state[NOW] = time
                front.votes, front.behind, front.left = 0, 0, UNSET
                read_until[:] = UNSET
            lateness[i] = _lateness(front, time < state[NOW] - HOUR, reporter)
        slowest = front.now
        if len(lags_until) > 1:
            if following[i] != UNSET and following[i] <= max(front.now, time) + LONG_WEEKEND:
                read_until[partitions[i]] = following[i]
            for partition in range(len(lags_until)):
                if i < lags_until[partition]:
                    slowest = min(slowest, read_until[partition])
        state[NOW] = max(state[NOW], slowest)
        if state[BEGAN] == UNSET:
            state[BEGAN] = state[NOW]
        now[i], reached[i] = state[NOW], front.now
    return steps_back


@step
def _following_times(times: Times, partitions: Places, read_until: Times) -> Times:
    """The time of the next record in each record's partition, or else its own. A partition is read up to there.

    So a thin partition holds nothing back while its next record is at hand. `read_until` gets each one's first.
    """
    following, coming = np.empty_like(times), np.full(len(read_until), UNSET)
    for i in range(len(times) - 1, -1, -1):
        following[i] = times[i] if coming[partitions[i]] == UNSET else coming[partitions[i]]
        coming[partitions[i]] = times[i]
    for partition in range(len(coming)):
        if coming[partition] != UNSET and coming[partition] <= max(read_until[partition], times[0]) + LONG_WEEKEND:
            read_until[partition] = coming[partition]
    return following


@step
def _move(front: Record, time: int, reporter: int) -> None:
    other = front.voter >= 0 and reporter != front.voter
    front.voter = reporter
    if time <= front.now + HOUR:
        front.now = max(front.now, time)
        front.votes = 0 if other and time >= front.now - HOUR else max(front.votes - 1, 0)
        front.shared |= other
        return
    if front.votes == 0:
        front.proposed, front.seconded = time, False
    else:
        front.proposed = time if front.proposed <= front.now else min(front.proposed, time)
        front.seconded |= other
    front.votes += 1
    jump = front.proposed - front.now
    if front.now == UNSET:
        needed = TO_START
    elif front.seconded or not front.shared:
        needed = TO_JUMP if jump <= LONG_WEEKEND else TO_JUMP_ALONE if jump <= LEAP else TO_LEAP
    else:
        needed = TO_JUMP_ALONE if jump <= LONG_WEEKEND else TO_LEAP_ALONE
    if front.votes >= needed:
        if jump > FAR:
            front.left, front.leader, front.support = front.now, reporter, 0
        front.now, front.votes = front.proposed, 0


@step
def _is_proved_wrong(front: Record, time: int, reporter: int, now: int) -> bool:
    """Follow the run of records far behind the clock, and say whether it now outweighs those that moved the clock."""
    if time >= now - FAR:
        front.support += 1
        # The reporter that moved it may go on with its wrong dates. Anyone else confirms it.
        still_leading = reporter == front.leader and reporter != front.behind_reporter
        front.behind = max(front.behind - 1, 0) if still_leading else 0
        return False
    if front.behind and not -DAY <= time - front.behind_latest <= LONG_WEEKEND:
        front.behind = max(front.behind - MISFIT_WEIGHT, 0)
        return False
    if not front.behind:
        front.behind_first = front.behind_latest = time
        front.behind_reporter, front.behind_turns = reporter, 0
    front.behind += 1
    front.behind_turns += reporter != front.behind_reporter
    front.behind_latest, front.behind_reporter = max(front.behind_latest, time), reporter

    from_where_it_left = front.left != UNSET and front.behind_latest > front.left
    if from_where_it_left and front.behind >= max(TO_UNDO_JUMP, 2 * front.support):
        return front.behind_turns > 0 or not front.shared
    if front.behind_latest - front.behind_first < FEED_SPAN:
        return False
    if front.shared:
        return front.behind >= TO_STEP_BACK and front.behind_turns >= FEED_TURNS
    return front.behind >= TO_STEP_BACK_ALONE


@step
def _lateness(front: Record, backdated: bool, reporter: int) -> int:
    if backdated and (reporter == front.uploader or front.uploaded == 0):
        front.uploader, front.uploaded = reporter, min(front.uploaded + 1, 2 * BULK)
        return IN_BULK if front.shared and front.uploaded >= BULK else BACKDATED
    front.uploaded = max(front.uploaded - 4, 0)
    return BACKDATED if backdated else PROMPT

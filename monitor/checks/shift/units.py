"""Changes of units: values that are a power of ten away from their own reporter's past in their segment.

Each value's evidence goes to four runs, from the widest: the feed's, its reporter's, its segment's and its pair's. The
widest that is open speaks for the value. The feed's and a segment's open only if their reporters shifted together.
"""

import math

import numpy as np

from oddlot._detectors.contract import JUDGE, WITHHOLD
from oddlot._detectors.state import Record
from oddlot._monitor.checks.shift import runs, sizes
from oddlot._monitor.checks.shift.model import (
    BINS,
    DECADE,
    HOUR,
    LEARNING,
    MOST_TENS,
    NOBODY,
    OPEN,
    OPENED,
    SHIFTED,
    TAKEN_OVER,
    UNITS,
    WATCHING,
    ShiftMemory,
    Value,
    add_event,
    end_if_last,
    hot_step,
    is_open,
    is_recent,
    step,
)
from oddlot._monitor.checks.shift.runs import BELONGS, TO_CLOSE, TO_OPEN

FEED, REPORTER, SEGMENT, PAIR = 0, 1, 2, 3
IN_ONE_SEGMENT = 3.0  # So many times the evidence is needed, as one segment's business can change a lot.
WITHIN_AN_HOUR = 2.0  # And so many times more if it came at once, as a batch of one kind of business does.
SHORT_PAST = 100  # Values. With so few, a pair may not have shown all its kinds of business yet.
SUSPECT, SUSPECT_RATIO = 8.0, 2.0  # From this evidence on, a value with such a ratio is not learned.
TELLING_ODDS = math.exp(runs.SLACK)  # With less, a value cannot begin a run.
PLAIN_ODDS = 0.4  # A value is plainly in its usual units if no factor does better than this.
ALONG_FOR_EACH_STAYER = 4  # Reporters. With fewer, each has a shift of its own.
ASK_AGAIN_AFTER = TO_OPEN / 4  # More evidence, before the reporters of a shared run are counted again.
HELD_BACK = TO_OPEN / 2  # What a run keeps when a wider one speaks for it, or after a long pause.
FADING = 0.5  # Counted against a change for each value, while it is being learned.
MOST_TENS_OF_RHYTHM = 2  # No business is a thousand times larger once a week: that is an error that recurs.


@hot_step
def follow_units(memory: ShiftMemory, value: Value, is_price: bool) -> int:
    """Weigh a value, report it if it is shifted, and say whether it may be learned."""
    at, past = sizes.bin_of(value.log), memory.pasts[value.pair, value.field]
    if not 0 < at < BINS - 1:
        return JUDGE
    weight = sizes.weigh(past, at, value.time)
    if past.total < sizes.FEWEST:
        learning = _judge_without_past(memory, value, at)
    else:
        # Amounts that grow tenfold may just be larger trades.
        learning = _judge(memory, value, at, weight, 1 if is_price else 2)
    if learning == JUDGE:
        learn_size(memory, value)
    return learning


@hot_step
def learn_size(memory: ShiftMemory, value: Value) -> None:
    at = sizes.bin_of(value.log)
    if 0 < at < BINS - 1:
        sizes.learn(memory.pasts[value.pair, value.field], at)
        if value.segment != value.pair:
            sizes.learn(memory.pasts[value.segment, value.field], at)


@hot_step
def _run_of(memory: ShiftMemory, value: Value, scope: int, field: int) -> Record:
    if scope == FEED:
        return memory.feed_runs[0, field]
    if scope == REPORTER:
        return memory.reporter_runs[value.reporter, field]
    return memory.runs[value.segment if scope == SEGMENT else value.pair, field]


@hot_step
def _is_shared(scope: int) -> bool:
    return scope in (FEED, SEGMENT)


@hot_step
def _judge(memory: ShiftMemory, value: Value, at: int, weight: float, fewest_tens: int) -> int:
    past, ratios = memory.pasts[value.pair, value.field], memory.ratios
    odds, filled, speaker, suspect = sizes.best_odds(past, at, fewest_tens), False, -1, False
    for scope in range(PAIR + 1):
        if _is_shared(scope) and value.segment == value.pair:
            continue
        run = _run_of(memory, value, scope, value.field)
        run.values += 1
        if odds > TELLING_ODDS or run.height or run.state != WATCHING:
            if not filled:
                sizes.fill_ratios(past, at, ratios)
                filled = True
            if not is_recent(run, value.now):
                runs.hold_back(run, HELD_BACK)
                runs.restart(run, value)
                run.began_before = 0
            runs.advance(run, ratios, weight, fewest_tens, value)
            if speaker >= 0:
                runs.hold_back(run, HELD_BACK)
            elif _review(memory, value, scope, fewest_tens):
                speaker = scope
            suspect |= not _is_shared(scope) and run.height >= SUSPECT and ratios[run.factor] > SUSPECT_RATIO
        if odds < PLAIN_ODDS and run.height == 0:
            run.plain_at = max(run.plain_at, min(value.time, value.now))
    if speaker < 0:
        return WITHHOLD if suspect else JUDGE
    run = _run_of(memory, value, speaker, value.field)
    if run.state == LEARNING or ratios[run.factor] <= 0:
        return JUDGE
    for scope in range(speaker + 1, PAIR + 1):  # A shift need not reach every reporter, or every segment.
        stance = runs.stance(_run_of(memory, value, scope, value.field), run.factor, run.shown_at + 1)
        if stance == runs.STAYED and not _is_shared(scope):
            return WITHHOLD
    if ratios[run.factor] > BELONGS:
        _report_value(memory, value, speaker, value.pair, at)
    return WITHHOLD


@step
def _judge_without_past(memory: ShiftMemory, value: Value, at: int) -> int:
    """The segment's past can show that a value is part of an open shift. It never opens one: conventions differ."""
    past = memory.pasts[value.segment, value.field]
    for scope in range(PAIR):
        run = _run_of(memory, value, scope, value.field)
        if is_open(run, value.now):
            if past.total < sizes.FEWEST:
                return WITHHOLD
            sizes.fill_ratios(past, at, memory.ratios)
            if memory.ratios[run.factor] > BELONGS:
                _report_value(memory, value, scope, value.segment, at)
                return WITHHOLD
    return JUDGE


@step
def _review(memory: ShiftMemory, value: Value, scope: int, fewest_tens: int) -> bool:
    """Open or close a run that has just advanced. Returns whether it now speaks for the value."""
    run, shared = _run_of(memory, value, scope, value.field), _is_shared(scope)
    if run.state == WATCHING:
        if run.height < TO_OPEN or memory.ratios[run.factor] <= BELONGS:
            return False
        needed = _needed(memory, value, scope, fewest_tens)
        if run.height < needed:
            return False
        if shared and not _moved_together(memory, value, scope):
            runs.hold_back(run, needed - ASK_AGAIN_AFTER)
            return False
        _open(memory, value, scope, fewest_tens)
        return True
    against = -min(max(memory.ratios[run.factor], -runs.MOST_AGAINST), runs.MOST_FOR)
    run.recovery = max(run.recovery + against + (FADING if run.state == LEARNING else 0.0), 0.0)
    if run.recovery < TO_CLOSE:
        factor = runs.best_fitting(run)
        if run.state == OPEN and abs(factor - MOST_TENS) >= fewest_tens:
            run.factor = factor
        return True
    if shared and run.state == OPEN and _moved_together(memory, value, scope):
        run.recovery = TO_CLOSE - ASK_AGAIN_AFTER
        return True
    was_open = run.state == OPEN
    runs.hold_back(run, 0.0)
    if was_open:
        end_if_last(memory, value, NOBODY if shared else value.owner)
    return False


@step
def _needed(memory: ShiftMemory, value: Value, scope: int, fewest_tens: int) -> float:
    """The evidence at which a run opens. Units change in many segments at once, and business in one at a time."""
    run, pair = _run_of(memory, value, scope, value.field), memory.runs[value.pair, value.field]
    if pair.values < run.values / 2:
        run.from_one_pair = max(run.from_one_pair, pair.evidence[run.factor])
    narrow = scope >= SEGMENT or run.from_one_pair > run.height / 2
    needed = TO_OPEN
    if narrow and fewest_tens > 1:
        needed *= IN_ONE_SEGMENT + SHORT_PAST / memory.pasts[value.pair, value.field].total
        if 0 < value.time - run.began < HOUR:  # Equal times, as with dates alone, were already weighed as a burst.
            needed *= WITHIN_AN_HOUR
    # One reporter's shift raises a shared run too, and is not harmless.
    harmless = 0.0 if _is_shared(scope) else memory.reporter_runs[value.reporter, value.field].harmless
    harmless = max(harmless, pair.harmless if narrow else 0.0)
    return max(needed, runs.OUTLAST * harmless)


@step
def _open(memory: ShiftMemory, value: Value, scope: int, fewest_tens: int) -> None:
    run = _run_of(memory, value, scope, value.field)
    run.factor, run.recovery, run.peak = runs.best_fitting(run), 0.0, 0.0
    tens, weekly = abs(run.factor - MOST_TENS), runs.recurs_weekly(run)
    if tens < fewest_tens or (weekly and fewest_tens > 1 and tens <= MOST_TENS_OF_RHYTHM):
        run.state = LEARNING
        return
    _take_over(memory, value, scope)
    run.state = OPEN
    event = _report(memory, value, scope, OPENED)
    event.records = run.records - 1


@step
def _take_over(memory: ShiftMemory, value: Value, scope: int) -> None:
    """Close the narrower shifts that a wider one has just explained."""
    if scope == FEED:
        for reporter in range(len(memory.reporter_runs)):
            run = memory.reporter_runs[reporter, value.field]
            if run.state == OPEN:
                runs.hold_back(run, HELD_BACK)
                add_event(memory, value, TAKEN_OVER, UNITS, reporter)
    for row in range(len(memory.rows)):
        about, run = memory.rows[row], memory.runs[row, value.field]
        within = about.reporter == value.reporter if scope == REPORTER else about.segment == value.segment
        if (scope == FEED or (within and about.is_pair and scope != PAIR)) and run.state == OPEN:
            runs.hold_back(run, HELD_BACK)
            if _is_shared(scope) and about.owner != NOBODY:
                add_event(memory, value, TAKEN_OVER, UNITS, about.owner)


@step
def _moved_together(memory: ShiftMemory, value: Value, scope: int) -> bool:
    """Whether several reporters show a shared run's shift, and next to none has kept its units since it began."""
    shared = _run_of(memory, value, scope, value.field)
    members = memory.reporter_runs if scope == FEED else memory.runs
    shown_at, along, stayed, evidence, strongest = shared.shown_at, 0, 0, 0.0, 0.0
    for counting in (False, True):  # The first pass finds when the first of them shifted.
        for row in range(len(members)):
            if scope == SEGMENT and not (memory.rows[row].is_pair and memory.rows[row].segment == value.segment):
                continue
            run = members[row, value.field]
            stance = runs.stance(run, shared.factor, shown_at)
            if stance == runs.ALONG and is_recent(run, value.now) and run.touched_at:
                if not counting:
                    shown_at, along = min(shown_at, run.shown_at), along + 1
                    share = run.evidence[shared.factor] / max(1.0, runs.OUTLAST * run.harmless / TO_OPEN)
                    evidence, strongest = evidence + share, max(strongest, share)
            elif stance == runs.STAYED and counting:
                stayed += 1
    return evidence - strongest >= runs.UNDER_WAY and along >= ALONG_FOR_EACH_STAYER * stayed


@step
def _report(memory: ShiftMemory, value: Value, scope: int, kind: int) -> Record:
    run, shared = _run_of(memory, value, scope, value.field), _is_shared(scope)
    event = add_event(memory, value, kind, UNITS, NOBODY if shared else value.owner)
    event.shared, event.size, event.since, event.began = shared, (run.factor - MOST_TENS) * DECADE, run.since, run.began
    for field in range(memory.runs.shape[1]):
        other = _run_of(memory, value, scope, field)
        if other.state == OPEN and other.factor == run.factor:
            event.fields |= np.uint64(1) << np.uint64(field)
    return event


@step
def _report_value(memory: ShiftMemory, value: Value, scope: int, baseline: int, at: int) -> None:
    event, past = _report(memory, value, scope, SHIFTED), memory.pasts[baseline, value.field]
    event.low, event.high = sizes.usual_range(past, at, _run_of(memory, value, scope, value.field).factor)
    event.baseline, event.borrowed = past.total, baseline != value.pair

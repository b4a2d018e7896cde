"""Prices and rates: one reporter's that leave the market or stand still, and moves of the market itself.

A pair is followed against its own level, so nobody is suspected whose own values have not changed. When it departs
from that level, its peers' values of the same event time say whose move it is. Powers of ten are left to `units`.
"""

import math

from oddlot._detectors.contract import JUDGE, WITHHOLD
from oddlot._detectors.state import Record
from oddlot._monitor.checks.shift import peers, sizes
from oddlot._monitor.checks.shift.model import (
    DAY,
    DECADE,
    MARKET_MOVED,
    NOBODY,
    OFF_MARKET,
    OPENED,
    PANEL,
    SHIFTED,
    STALE,
    ShiftMemory,
    Value,
    add_event,
    end_if_last,
    hot_step,
    is_recent,
    step,
)

SMALLEST_MOVE, SPREADS = 0.025, 2.6  # A smaller step is drift, and is simply followed.
SMALLEST_FAULT = 0.035  # Honest prices differ by less, with the hour or the terms.
LEVEL_RATE, SPREAD_RATE = 0.3, 1 / 48
LARGEST_STEP = 0.2  # What one value adds to the spread is capped, so that stray errors leave a price a price.
TO_DEVIATION = 1.25  # From the mean absolute error to a normal law's deviation.
TO_ASK, TO_RETURN, TO_BLAME = 3, 4, 10  # Lengths of a departure, in values that are not repeats.
MOST_MISSES = 3  # Values elsewhere that end a departure.
OUTLAST, FORGETTING = 2.0, 0.99  # A departure, or repeats, must outlast those that came to nothing.
LONGEST_WAIT = 3 * DAY  # For peers that usually trade, as over a weekend.
TO_GO_STALE, CHANGES_TO_BE_LIVELY = 20, 48
TO_TRUST = 24
NEWS_IN_SPREADS = 4.5  # A smaller move may be noise.
# A market's move is news if it exceeds all of: a least size, what it may have drifted while nobody traded (which grows
# with the root of the time), and its own recent moves.
SMALLEST_NEWS, DRIFT_A_DAY, BEYOND_USUAL, MOVES_HALF_LIFE = 0.035, 0.05, 1.5, 14 * DAY
OLD = 2 * DAY  # A value dated so long before its pair's newest is an amendment, and says nothing of today's price.


@hot_step
def tolerance(price: Record) -> float:
    return max(SMALLEST_MOVE, SPREADS * price.spread)


@hot_step
def follow_price(memory: ShiftMemory, value: Value) -> tuple[int, bool]:
    """Returns whether the value may be learned, and whether it is a price at its level, in whatever units."""
    price = memory.prices[value.pair, value.field]
    if not (0 < value.time <= value.now + peers.AHEAD) or price.newest - OLD > value.time:
        if price.newest > value.now + peers.AHEAD:  # The clock has stepped back.
            price.newest = price.steady_at = value.now
        return JUDGE, peers.is_price(price) and peers.gap(value.log, price.level) <= tolerance(price)
    price.newest = max(price.newest, value.time)
    if (price.stale or price.error != 0) and not is_recent(price, value.now):
        price.stale, price.error, price.repeats = False, 0.0, 0
    repeated = _note_repeat(memory, value)
    if not peers.is_price(price):
        if not repeated:
            _settle(price, value, value.log - price.level if price.changes > 1 else 0.0)
            price.level, price.length, price.waiting = value.log, 0, False
        if price.spread < peers.WIDEST_SPREAD:
            peers.keep_sample(price, value)
        return JUDGE, False

    new_hour = peers.begins_hour(price, value)
    if new_hour:  # Before this value counts: with dates alone, a day's first value says little of the day.
        _answer_peers(memory, value)
    peers.keep_sample(price, value)
    residual = value.log - price.level
    apart = peers.gap(value.log, price.level)
    if apart <= tolerance(price) < abs(residual):
        price.level += DECADE * math.floor(residual / DECADE + 0.5)
        residual = value.log - price.level
    continues = price.length > 1 and abs(residual - price.size) < abs(residual)
    if apart <= tolerance(price) and not (continues and apart > tolerance(price) / 2):
        _stay(price, value, residual, repeated)
    else:
        _depart(memory, value, residual, repeated)
    return _conclude(memory, value, new_hour)


@hot_step
def _settle(price: Record, value: Value, residual: float) -> None:
    step_size = TO_DEVIATION * min(abs(residual), LARGEST_STEP)
    price.spread += max(SPREAD_RATE, 1 / max(price.changes - 1, 1)) * (step_size - price.spread)
    price.steady_at = max(price.steady_at, value.time)


@hot_step
def _stay(price: Record, value: Value, residual: float, repeated: bool) -> None:
    if price.length:
        price.misses += 1
        if price.misses < min(price.length, MOST_MISSES):
            return
        _give_up(price)
    if not repeated:
        price.level, price.restless = price.level + LEVEL_RATE * residual, price.restless * FORGETTING
        _settle(price, value, residual)


@step
def _give_up(price: Record) -> None:
    """End a departure that came to nothing. One that waits for the peers keeps its facts."""
    if not price.waiting:
        price.restless += price.length
    price.length = 0


@step
def _depart(memory: ShiftMemory, value: Value, residual: float, repeated: bool) -> None:
    price = memory.prices[value.pair, value.field]
    if price.length and abs(residual - price.size) > max(tolerance(price), peers.nearness(price.size)):
        price.misses += 1
        if price.misses < min(price.length, MOST_MISSES):
            return
        _give_up(price)
    if price.length == 0:
        price.since, price.began, price.until, price.size = value.serial, value.time, value.time, residual
        price.records, price.waiting, steady_at = 0, False, price.steady_at
        _settle(price, value, residual)
        price.steady_at = steady_at
    # The legs of a package come back in turn, with each amendment.
    price.length += price.length == 0 or not (repeated or value.log == price.earlier[1])
    price.records, price.misses = price.records + 1, max(price.misses - 1, 0) if price.length > 1 else 0
    price.size += max(1 / price.length, LEVEL_RATE / 2) * (residual - price.size)
    price.began, price.until = min(price.began, value.time), max(price.until, value.time)

    market = memory.prices[value.segment, value.field]
    near = peers.nearness(price.size)
    if price.error != 0 and abs(price.size + price.error) < near:
        if price.length >= TO_RETURN:
            _take_level(price)
            _mend(memory, value, value.pair)
    elif price.steady_at <= market.moved_at and abs(price.size - market.moved_by) < near:
        _follow_market(memory, value, value.pair)
    elif price.length >= TO_ASK:
        price.waiting = price.length >= max(TO_BLAME, OUTLAST * price.restless)
        _decide(memory, value, value.pair)


@step
def _decide(memory: ShiftMemory, value: Value, row: int) -> None:
    """Ask the peers whose move a departure is. With too few answers it goes on waiting."""
    price = memory.prices[row, value.field]
    along, stayed, unheard = peers.ask_about_departure(memory, value, row)
    last_word = price.waiting and (unheard == 0 or value.time - price.began > LONGEST_WAIT)
    heard_enough = along + stayed >= max(unheard, 1)
    if 2 * stayed > along:
        if price.waiting and (heard_enough or stayed > 1 or last_word):
            if abs(price.size) > SMALLEST_FAULT:
                _blame(memory, value, row)
            elif price.length:
                _take_level(price)
            price.waiting = False
    elif last_word or (stayed == 0 and (heard_enough or along > 1)):
        if price.length:
            _follow_market(memory, value, row)
        price.waiting = False


@step
def _take_level(price: Record) -> None:
    price.level, price.steady_at = price.level + price.size, max(price.steady_at, price.until)
    price.length, price.waiting = 0, False


@step
def _follow_market(memory: ShiftMemory, value: Value, row: int) -> None:
    price, market = memory.prices[row, value.field], memory.prices[value.segment, value.field]
    alike = abs(price.size - market.moved_by) < abs(price.size) / 2
    if not (alike and (price.steady_at <= market.moved_at or abs(price.began - market.moved_at) < DAY / 2)):
        if _is_news(price, market):
            _report_departure(memory, value, price, MARKET_MOVED, NOBODY)
        market.moved_at, market.moved_by = price.began, price.size
    if abs(price.size) > DECADE / 2:  # Its old sizes would make the new ones look like other units.
        sizes.forget(memory.pasts[row, value.field])
    _take_level(price)
    memory.to_trust[row, value.field] = TO_TRUST


@step
def _is_news(price: Record, market: Record) -> bool:
    """Whether a move of the market is worth a notice: sudden, to a new level, and larger than it has lately made."""
    if abs(price.size) < NEWS_IN_SPREADS * price.spread:
        return False
    usual = market.usual_move * 0.5 ** (abs(price.began - market.moved_at) / MOVES_HALF_LIFE)
    market.usual_move = max(usual, min(abs(price.size), LARGEST_STEP))
    unseen = max(price.began - price.steady_at - LONGEST_WAIT, 0) / DAY
    expected = max(SMALLEST_NEWS + DRIFT_A_DAY * math.sqrt(unseen), BEYOND_USUAL * usual)
    return abs(price.size) > expected and not peers.was_there_before(price)


@step
def _blame(memory: ShiftMemory, value: Value, row: int) -> None:
    price, owner = memory.prices[row, value.field], memory.rows[row].owner
    event = _report_departure(memory, value, price, OPENED, owner)
    event.records -= row == value.pair  # This record gets an alert, which counts it.
    event.size = price.error + price.size
    if price.length:
        price.error, price.touched_at = event.size, value.now
        _take_level(price)
    else:  # It was over before the peers' records came.
        end_if_last(memory, value, owner)


@step
def _report_departure(memory: ShiftMemory, value: Value, price: Record, kind: int, owner: int) -> Record:
    event = add_event(memory, value, kind, OFF_MARKET, owner)
    event.size, event.since, event.began, event.records = price.size, price.since, price.began, price.records
    return event


@step
def _mend(memory: ShiftMemory, value: Value, row: int) -> None:
    memory.prices[row, value.field].error = 0.0
    end_if_last(memory, value, memory.rows[row].owner)


@step
def _answer_peers(memory: ShiftMemory, value: Value) -> None:
    """A pair whose file came first is judged when the others' come."""
    peers.join_panel(memory, value)
    for place in range(PANEL):
        row = memory.prices[value.segment, value.field].panel[place] - 1
        if row >= 0 and row != value.pair:
            if memory.prices[row, value.field].waiting:
                _decide(memory, value, row)
            _look_for_stale(memory, value, row)


@hot_step
def _note_repeat(memory: ShiftMemory, value: Value) -> bool:
    price = memory.prices[value.pair, value.field]
    if price.changes and value.log == price.last:
        price.repeats += 1
        _look_for_stale(memory, value, value.pair)
        return True
    if price.stale:
        price.stale = False
        end_if_last(memory, value, value.owner)
    else:
        price.most_repeats = max(price.most_repeats * FORGETTING, price.repeats)
    price.earlier[1], price.earlier[0] = price.earlier[0], price.last
    price.changes, price.last, price.repeats = price.changes + 1, value.log, 0
    price.repeats_since, price.repeats_began = value.serial, value.time
    return False


@step
def _look_for_stale(memory: ShiftMemory, value: Value, row: int) -> None:
    """Only a price that used to change from trade to trade can go stale. A constant, such as a coupon, never did."""
    price, about = memory.prices[row, value.field], memory.rows[row]
    if price.stale or price.repeats < max(TO_GO_STALE, 2 * OUTLAST * price.most_repeats):
        return
    lively = price.changes >= CHANGES_TO_BE_LIVELY and peers.is_price(price)
    if lively and not memory.may_repeat[about.reporter, value.field] and peers.others_moved(memory, value, row):
        price.stale, price.touched_at = True, value.now
        event = add_event(memory, value, OPENED, STALE, about.owner)
        event.since, event.began = price.repeats_since, price.repeats_began
        event.records = price.repeats - (row == value.pair)


@hot_step
def _conclude(memory: ShiftMemory, value: Value, new_hour: bool) -> tuple[int, bool]:
    price = memory.prices[value.pair, value.field]
    if price.stale:
        price.touched_at = value.now
        add_event(memory, value, SHIFTED, STALE, value.owner).baseline = price.changes
        return WITHHOLD, False
    if price.error != 0 and new_hour and peers.agree_again(memory, value):
        _mend(memory, value, value.pair)
    if price.error != 0:
        right, reach = price.level - price.error, min(tolerance(price), abs(price.error) / 2)
        if abs(value.log - right) <= reach:
            return JUDGE, False
        if abs(value.log - price.level) < abs(value.log - right):
            price.touched_at = value.now
            event = add_event(memory, value, SHIFTED, OFF_MARKET, value.owner)
            event.size, event.low, event.high, event.baseline = price.error, right - reach, right + reach, price.changes
        return WITHHOLD, False
    # A wait can be long, so the scorer is then left to make up its own mind.
    return WITHHOLD if price.length >= TO_ASK and not price.waiting else JUDGE, price.length == 0

"""What a segment's other reporters priced at a given event time, whenever their records arrived."""

import math

import numpy as np

from oddlot._detectors.state import Record
from oddlot._monitor.checks.shift.model import (
    DAY,
    DECADE,
    HOUR,
    PANEL,
    SAMPLES,
    WEEK,
    ShiftMemory,
    Value,
    hot_step,
    step,
)

FEWEST_CHANGES = 16  # With fewer, its spread is too uncertain to call a field a price.
WIDEST_SPREAD = 0.03  # A field that varies less from one value to the next is a price. Amounts vary far more.
IDLE = 4 * DAY  # A long weekend. A peer that was last seen earlier is not waited for.
AHEAD = 2 * DAY  # Of the clock. A later time is taken to be wrong.
LIVELY_REPEATS = 3  # A peer that has repeated its value so often may itself be stale.
NEAR = 0.1


@hot_step
def is_price(price: Record) -> bool:
    return price.changes >= FEWEST_CHANGES and price.spread < WIDEST_SPREAD


@hot_step
def gap(first: float, second: float) -> float:
    """The distance between two logs, apart from powers of ten, which are a matter of convention. NaN stays NaN."""
    difference = first - second
    return abs(difference - DECADE * np.rint(difference / DECADE))


@step
def nearness(size: float) -> float:
    """How near two values must be to count as the same, when judging a move of this size."""
    return min(abs(size) / 3, NEAR)


@hot_step
def begins_hour(price: Record, value: Value) -> bool:
    return price.sample_times[value.time // HOUR % SAMPLES] // HOUR != value.time // HOUR


@hot_step
def keep_sample(price: Record, value: Value) -> None:
    slot = value.time // HOUR % SAMPLES
    held = price.sample_times[slot]
    if held <= value.time or held > value.now + AHEAD:
        price.sample_times[slot], price.samples[slot] = value.time, value.log


@step
def _latest_slot(price: Record, start: int, end: int) -> int:
    """Where the last sample from `start` to `end` is, or -1."""
    latest, found = max(start, 1), -1
    for slot in range(SAMPLES):
        if latest <= price.sample_times[slot] <= end:
            latest, found = price.sample_times[slot], slot
    return found


@step
def latest_sample(price: Record, start: int, end: int) -> float:
    slot = _latest_slot(price, start, end)
    return price.samples[slot] if slot >= 0 else math.nan


@step
def was_there_before(price: Record) -> bool:
    """Whether a departure returns to a level of the last days, as a daily curve does."""
    visits = 0
    for slot in range(SAMPLES):
        near = gap(price.samples[slot], price.level + price.size) < nearness(price.size)
        visits += near and price.began - WEEK - DAY < price.sample_times[slot] < price.began
    return visits > 0


@step
def join_panel(memory: ShiftMemory, value: Value) -> None:
    """Take an empty seat, or that of a member that is idle or no longer a price."""
    panel, seat = memory.prices[value.segment, value.field].panel, -1
    for place in range(PANEL):
        if panel[place] == value.pair + 1:
            return
        member = memory.prices[max(panel[place] - 1, 0), value.field]
        if seat < 0 and (panel[place] == 0 or member.newest < value.time - IDLE or not is_price(member)):
            seat = place
    if seat >= 0:
        panel[seat] = value.pair + 1


@step
def _peer(memory: ShiftMemory, value: Value, row: int, place: int) -> int:
    """The row of the panel's member at this place, or -1 if it is `row` itself or no witness."""
    peer = memory.prices[value.segment, value.field].panel[place] - 1
    return peer if peer >= 0 and peer != row and is_price(memory.prices[peer, value.field]) else -1


@step
def ask_about_departure(memory: ShiftMemory, value: Value, row: int) -> tuple[int, int, int]:
    """How many peers went along with a pair's departure, how many stayed put, and how many may yet tell."""
    price, along, stayed, unheard = memory.prices[row, value.field], 0, 0, 0
    near = nearness(price.size)
    for place in range(PANEL):
        other = _peer(memory, value, row, place)
        if other < 0:
            continue
        peer = memory.prices[other, value.field]
        # From the later half: when a price glides, everyone is still near the old level at first.
        slot = _latest_slot(peer, (price.began + price.until) // 2, price.until)
        if slot < 0:
            unheard += peer.newest > price.began - IDLE
            continue
        during, before = peer.samples[slot], latest_sample(peer, 0, min(price.steady_at, price.began - 1))
        same_hour = price.sample_times[slot] // HOUR == peer.sample_times[slot] // HOUR
        own = price.samples[slot] if same_hour else math.nan
        agrees = gap(during, own) < near or gap(during, price.level + price.size) < near
        if agrees or gap(during, before + price.size) < near:
            along += 1
        elif peer.repeats < LIVELY_REPEATS and (gap(during, before) < near or gap(during, price.level) < near):
            stayed += 1
    return along, stayed, unheard


@step
def agree_again(memory: ShiftMemory, value: Value) -> bool:
    """Whether a pair that was off the market is where its peers are, by their move or by a slow one of its own."""
    price, agree, differ = memory.prices[value.pair, value.field], 0, 0
    for place in range(PANEL):
        other = _peer(memory, value, value.pair, place)
        if other >= 0:
            distance = gap(latest_sample(memory.prices[other, value.field], value.time - HOUR, value.time), value.log)
            agree += distance < nearness(price.error)
            differ += distance >= nearness(price.error)
    return agree > 2 * differ


@step
def others_moved(memory: ShiftMemory, value: Value, row: int) -> bool:
    """Whether most peers' prices went on changing while a pair repeated its own."""
    price, moving, still = memory.prices[row, value.field], 0, 0
    for place in range(PANEL):
        other = _peer(memory, value, row, place)
        if other >= 0:
            peer = memory.prices[other, value.field]
            during = latest_sample(peer, price.repeats_began, price.newest)
            if not math.isnan(during):
                moves = during != price.last and peer.repeats < LIVELY_REPEATS
                moving, still = moving + moves, still + (not moves)
    return moving > still

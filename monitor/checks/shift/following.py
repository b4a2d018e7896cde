"""The shift check's one loop: each value as a price, and then for its units."""

import math
from typing import NamedTuple

from oddlot._detectors.arrays import Codes, Logs, Reporters, Serials
from oddlot._detectors.compiling import compiled
from oddlot._detectors.contract import JUDGE, TRUST, WITHHOLD
from oddlot._detectors.state import Array
from oddlot._monitor.checks.shift import peers, prices, units
from oddlot._monitor.checks.shift.model import OPTIONS, ShiftMemory, Value, hot_step


class CheckedRecords(NamedTuple):
    logs: Logs
    pairs: Array  # Rows of the memory, or -1 where there is none yet.
    segments: Array
    reporters: Reporters
    times: Array
    nows: Array
    serials: Serials


@compiled(**OPTIONS)
def follow(memory: ShiftMemory, records: CheckedRecords, start: int, room: int, learning: Codes) -> int:
    """Returns the record at which it stopped: the end, or the first whose events might take more than is free."""
    for i in range(start, len(records.logs)):
        if memory.cursor[0] + room > len(memory.events):
            return i
        pair = records.pairs[i]
        if pair >= 0:
            who = (pair, records.segments[i], records.reporters[i], memory.rows[pair].owner)
            when = (records.times[i], records.nows[i], records.serials[i], i)
            for field in range(records.logs.shape[1]):
                log = records.logs[i, field]
                if not math.isnan(log):
                    learning[i, field] = _follow_value(memory, Value(log, field, *who, *when))
    return len(records.logs)


@hot_step
def _follow_value(memory: ShiftMemory, value: Value) -> int:
    learning, at_level = prices.follow_price(memory, value)
    price = memory.prices[value.pair, value.field]
    if learning == WITHHOLD:
        return WITHHOLD
    if peers.is_price(price) and not at_level and peers.gap(value.log, price.level) > prices.tolerance(price):
        return JUDGE
    if units.follow_units(memory, value, at_level) == WITHHOLD:
        return WITHHOLD
    if memory.to_trust[value.pair, value.field] and price.error == 0:
        memory.to_trust[value.pair, value.field] -= 1
        return TRUST
    return JUDGE

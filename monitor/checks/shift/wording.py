"""The sentences about shifts and market moves."""

import math
from collections.abc import Sequence

from oddlot._detectors.contract import Cause
from oddlot._detectors.state import Record
from oddlot._monitor.checks.shift.model import DECADE, NOBODY, STALE, UNITS
from oddlot._monitor.wording import cause_label, listed, signed_factor, times

STALE_FINDING = "is a stale rate: it stands still while the other reporters' rates move"
LARGEST_LOG = 700  # Beyond this, a float overflows.


def size_of(log: float) -> float:
    return math.exp(min(max(log, -LARGEST_LOG), LARGEST_LOG))


def factor_of(event: Record) -> float:
    return 10.0 ** round(event.size / DECADE) if event.fault == UNITS else size_of(event.size)


def _amount_of_move(factor: float) -> str:
    if 0.5 < factor < 2:
        return f"{abs(factor - 1):.0%} {'higher' if factor > 1 else 'lower'}"
    return f"{times(factor)} times {'larger' if factor > 1 else 'smaller'}"


def alert_cause(event: Record) -> str:
    if event.fault == UNITS:
        return cause_label(Cause.UNIT, factor_of(event))
    return "stale rate" if event.fault == STALE else "shift"


def finding(event: Record, verb: str = "runs") -> str:
    """What follows the field's name."""
    if event.fault == STALE:
        return STALE_FINDING
    move = f"{verb} {_amount_of_move(factor_of(event))} than"
    if event.shared:
        return f"{move} before, for the reporters together"
    if event.fault == UNITS:
        return f"{move} before" if event.owner == NOBODY else f"{move} this reporter's past"
    return f"{move} this reporter's past and its peers"


def shift_cause(event: Record, fields: Sequence[str]) -> str:
    names = [name for bit, name in enumerate(fields) if event.fields >> bit & 1]
    units = f": a change of units ({signed_factor(factor_of(event))})" if event.fault == UNITS else ""
    return f"{listed(names)} {finding(event, 'run' if len(names) > 1 else 'runs')}{units}."


def market_cause(event: Record, field: str, segment: str) -> str:
    return f"{field} now {_amount_of_move(factor_of(event))} across {segment}. Baselines follow."

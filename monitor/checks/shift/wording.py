"""The sentences about shifts and market moves."""

import math

from oddlot._detectors.state import Record
from oddlot._monitor.wording import listed, signed_factor, times


def shift_factor(move: Record) -> tuple[float, bool]:
    """The factor of a move, and whether the evidence allows a power of ten, which it then is."""
    size, scatter = float(move["size"]), float(move["scatter"])
    tens = round(size / math.log(10))
    leeway = min(0.75, 0.05 + scatter * (0.4 + 3 / math.sqrt(move["values"])))
    if 0 < abs(tens) < 300 and abs(size - tens * math.log(10)) <= leeway:
        return 10.0**tens, True
    return math.exp(min(max(size, -700), 700)), False


def _amount_of_move(factor: float) -> str:
    if 0.5 < factor < 2:
        return f"{abs(factor - 1):.0%} {'higher' if factor > 1 else 'lower'}"
    return f"{times(factor)} times {'larger' if factor > 1 else 'smaller'}"


def shift_finding(factor: float) -> str:
    return f"runs {_amount_of_move(factor)} than this reporter's past and its peers"


def shift_cause(fields: list[str], factor: float, is_unit: bool) -> str:
    finding = shift_finding(factor).replace("runs", "run" if len(fields) > 1 else "runs", 1)
    return f"{listed(fields)} {finding}{f': a change of units ({signed_factor(factor)})' if is_unit else ''}."


STALE_FINDING = "is a stale rate: it has stopped moving while the other reporters' moves"


def market_cause(fields: list[str], segment: str, factor: float) -> str:
    return f"{listed(fields)} now {_amount_of_move(factor)} across {segment}"

"""Finds the strptime layout of a common time, for reading its like quickly."""

import re
from functools import cache
from typing import NamedTuple

from oddlot._monitor.settings.formats import DateOrder

# Stricter than strptime, so that a layout takes no cell that the general reading would take differently.
_PATTERNS = {
    "%Y": "[0-9]{4}",
    "%y": "[0-9]{2}",
    "%b": "[A-Za-z]{3}",
    "%p": "[AP]M",
    "%.f": r"(?:\.[0-9]{1,9})?",
    "%#z": "(?:Z|[-+][01][0-9](?::?[0-5][0-9])?)",
    ".": r"\.",
    **dict.fromkeys(("%m", "%d", "%H", "%I"), "[0-9]{1,2}"),
    **dict.fromkeys(("%M", "%S"), "[0-5][0-9]"),
}
_CLOCKS = ["", *(gap + clock for gap in " T;" for clock in ("%H:%M", "%H:%M:%S%.f", "%H:%M:%S%.f%#z"))]
_CLOCKS += [" %I:%M %p", " %I:%M:%S%.f %p"]
_FIXED_ISO = re.compile(
    r"\d{4}-\d\d-\d\d(?:([T ;])\d\d:\d\d:\d\d(?:\.(\d{3}|\d{6}|\d{9}))?(Z|([-+][01]\d):?([0-5]\d))?)?", re.ASCII
)


class TimeLayout(NamedTuple):
    strptime: str
    pattern: str  # What a cell must match.
    minutes_east: int | None  # To be taken off the result; None if the cells name no zone.


def fixed_iso_layout(example: str) -> TimeLayout | None:
    """Polars is five times as fast at a layout of fixed width, so the zone is taken as literal text."""
    if not (shape := _FIXED_ISO.fullmatch(example)):
        return None
    gap, fraction, zone, hours, minutes = shape.groups()
    strptime = "%Y-%m-%d" + (f"{gap}%H:%M:%S" if gap else "") + (f".%{len(fraction)}f" if fraction else "")
    east = int(hours) * 60 + int(hours[0] + minutes) if hours else 0
    pattern = re.sub("[0-9]", "[0-9]", re.escape(example.removesuffix(zone or ""))) + re.escape(zone or "")
    return TimeLayout(strptime + (zone or ""), f"^{pattern}$", east if zone else None)


def loose_layout(example: str, order: DateOrder | None) -> TimeLayout | None:
    for date in _dates(order):
        if start := re.match(f"{_pattern(date)}(?![0-9])", example):
            for clock in _CLOCKS:
                if re.fullmatch(_pattern(clock), example[start.end() :]):
                    return TimeLayout(date + clock, f"^{_pattern(date + clock)}$", 0 if "z" in clock else None)
    return None


@cache
def _dates(order: DateOrder | None) -> list[str]:
    starts = {"day-first": ["%d/%m", "%d/%b"], "month-first": ["%m/%d", "%d/%b"], None: ["%d/%b"]}.get(order, [])
    dates = ["%Y/%m/%d", *(f"{start}/{year}" for start in starts for year in ("%Y", "%y"))]
    return [date.replace("/", mark) for date in dates for mark in "-/. "]


@cache
def _pattern(layout: str) -> str:
    return re.sub(r"%[.#]?\w|\.", lambda token: _PATTERNS[token[0]], layout)

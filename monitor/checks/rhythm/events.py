"""What the kernels report."""

from typing import NamedTuple

SILENCE_GOES_ON, SILENCE_ENDS, SURGE_GOES_ON, DROP_GOES_ON, CHANGE_ENDS = range(5)


class RhythmEvent(NamedTuple):
    place: int  # The record at which it was noticed.
    what: int
    reporter: int  # -1 for the whole feed.
    start: int  # Hours since 1970.
    end: int
    hours: int  # Those between them that were at fault.
    by_day: bool
    records: float
    usual: float
    added: float  # Records since its last event.

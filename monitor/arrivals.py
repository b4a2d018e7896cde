"""What the live monitor knows of a feed's deliveries by the wall clock. Times are in microseconds."""

from collections.abc import Sequence
from typing import NamedTuple


class Arrivals(NamedTuple):
    lag: int = 0  # How far the feed's clock was behind the wall's when the last record came.
    waits: Sequence[Sequence[int]] = ()  # The feed's clock and the wall's, just before earlier records came.
    in_batches: bool = False  # What to assume until those show it.
    is_impatient: bool = False  # A feed that is too new to have a rhythm is expected to bring records all the time.


UNWATCHED = Arrivals()

"""Candidates on the order of two dates."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from oddlot._detectors.state import Array
from oddlot._monitor.cells.times import DAY
from oddlot._monitor.rules.comparing import local_micros
from oddlot._replay.profiling.rules.candidates import FEWEST_JUDGED, MOST_BROKEN, Candidate, Exceptions, Merit
from oddlot._replay.profiling.rules.sample import Sample, SampledColumn
from oddlot._replay.reading.kinds import vocabulary

MOST_DATE_COLUMNS = 16
# Two columns that are the same on most records are one date, and neither comes first.
FEWEST_LATER = 0.2
ENDINGS = vocabulary(
    "expiry expiration expires maturity end ends until termination due settlement settle settled delivery delivered "
    "ship shipped shipping paid payment closed close reported received"
)
# Other orders may be only a habit: most swaps start after they are agreed, but some are rightly backdated.
MOST_BROKEN_BY_HABIT = 0.002


@dataclass(eq=False)
class _Dates:
    column: SampledColumn
    days: Array  # NaN where empty.
    has_clock: bool


def date_rules(sample: Sample) -> Iterator[Candidate]:
    columns = sorted((column for column in sample.columns if column.kind == "time"), key=lambda column: -column.size)
    dates = [_dates(sample, column) for column in columns[:MOST_DATE_COLUMNS]]
    breaches = {}
    for earlier, later in permutations(dates, 2):
        gaps = later.days - earlier.days
        gaps = gaps[~np.isnan(gaps)]
        broken = int(np.count_nonzero(gaps < -_days_of_grace(earlier, later)))
        limit = _most_broken(earlier, later) * len(gaps)
        if len(gaps) >= FEWEST_JUDGED and broken <= limit and np.mean(gaps > 0) >= FEWEST_LATER:
            breaches[earlier, later] = broken
    kept: list[tuple[_Dates, _Dates]] = []
    for earlier, later in sorted(breaches, key=breaches.__getitem__):
        if _is_implied(earlier, later, dates, breaches) or _has_twin(earlier, later, kept):
            continue
        kept.append((earlier, later))
        keys = {"field": later.column.name, "compare": ">=", "other": earlier.column.name}
        keys |= {"grace": "1d"} if _days_of_grace(earlier, later) else {}
        if min(earlier.column.size, later.column.size) > len(sample) / 2:
            yield Candidate(keys, Merit.CERTAIN, _most_broken(earlier, later), Exceptions.LISTED)
        else:
            yield Candidate(keys, Merit.LIKELY, _most_broken(earlier, later), Exceptions.FATAL)


def _most_broken(earlier: _Dates, later: _Dates) -> float:
    is_natural = later.column.says(ENDINGS) and not earlier.column.says(ENDINGS)
    return 2 * MOST_BROKEN if is_natural else MOST_BROKEN_BY_HABIT


def _dates(sample: Sample, column: SampledColumn) -> _Dates:
    clock = local_micros(sample.cells.times(column.name), sample.feed.formats.time_zone)
    return _Dates(column, (clock // DAY).cast(float).to_numpy(), bool((clock % DAY != 0).any()))


def _days_of_grace(earlier: _Dates, later: _Dates) -> int:
    """A date is in the sender's time zone, and a timestamp may be in another."""
    return int(earlier.has_clock != later.has_clock)


def _is_implied(earlier: _Dates, later: _Dates, dates: list[_Dates], orders: dict[tuple[_Dates, _Dates], int]) -> bool:
    """Whether a third date stands between the two on all the records that have both."""
    both = ~np.isnan(later.days - earlier.days)
    between = [date for date in dates if orders.get((earlier, date)) == orders.get((date, later)) == 0]
    return any(not np.isnan(date.days[both]).any() for date in between)


def _has_twin(earlier: _Dates, later: _Dates, kept: list[tuple[_Dates, _Dates]]) -> bool:
    return any(_are_alike(earlier, first) and _are_alike(later, second) for first, second in kept)


def _are_alike(date: _Dates, other: _Dates) -> bool:
    return bool(np.mean((date.days == other.days)[~np.isnan(date.days)]) > 1 - FEWEST_LATER)

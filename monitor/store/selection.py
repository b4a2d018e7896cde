"""The four filters that every list and export takes."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple, TypedDict

from oddlot._monitor.errors import OddlotError, did_you_mean
from oddlot._monitor.settings.detection import parse_duration
from oddlot._monitor.store.database import Store
from oddlot._monitor.store.queries_feed import feed_clock
from oddlot._monitor.store.rows import MOST_KEY_CHARACTERS, clean_text, now

Moment = datetime | date | timedelta | str
EVERY_STATUS = "all"


class Filters(TypedDict, total=False):
    """A time is in UTC unless it has a zone. A date counts whole, and a duration counts back from the feed's clock."""

    since: Moment | None
    until: Moment | None
    reporter: str | None
    status: str | Sequence[str] | None  # Any of several.


class Selection(NamedTuple):
    since: datetime | None = None
    until: datetime | None = None  # The first moment that is left out.
    reporter: str | None = None
    status: tuple[str, ...] = ()

    def statuses(self, choices: Collection[str], what: str) -> tuple[str, ...]:
        """Those asked for. None means all."""
        for name in set(self.status) - {*choices, EVERY_STATUS}:
            advice = did_you_mean(name, [*choices, EVERY_STATUS]) if choices else "Leave the status out."
            raise OddlotError(f"{what.capitalize()} have no status {name!r}. {advice}")
        return () if EVERY_STATUS in self.status else self.status


def select(store: Store, filters: Filters, clock: datetime | None = None) -> Selection:
    """Durations count back from `clock`, or else from the feed's."""
    for name in filters.keys() - Filters.__annotations__.keys():
        raise OddlotError(f"There is no filter {name!r}. {did_you_mean(name, Filters.__annotations__)}")
    since, until = _moment(store, filters.get("since"), clock, 0), _moment(store, filters.get("until"), clock, 1)
    if since and until and since > until - timedelta.resolution:
        raise OddlotError("`since` is not before `until`, so nothing could match. Swap them.")
    reporter, status = filters.get("reporter"), filters.get("status") or ()
    names = (status if isinstance(status, str) else ",".join(status)).lower().replace(",", " ").split()
    return Selection(since, until, reporter and clean_text(reporter, MOST_KEY_CHARACTERS), tuple(names))


def _moment(store: Store, given: Moment | None, clock: datetime | None, days_on: int) -> datetime | None:
    moment = _parsed(given) if isinstance(given, str) else given
    try:
        if isinstance(moment, timedelta):
            return (clock or feed_clock(store) or now()) - moment
        if isinstance(moment, datetime):
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        return datetime.combine(moment, time(), UTC) + timedelta(days=days_on) if moment else None
    except OverflowError:
        raise OddlotError(f"{given} is too far off. Give a nearer time.") from None


def _parsed(text: str) -> datetime | date | timedelta:
    for parse in (date.fromisoformat, datetime.fromisoformat, parse_duration):
        with suppress(ValueError):
            return parse(text.strip())
    raise OddlotError(f'{text!r} is not a time. Write one such as "2024-03-01", "2024-03-01 14:30" or "7d".')

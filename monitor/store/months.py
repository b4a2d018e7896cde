"""The months that scorecards are about. They are in UTC, and begin with that of the first count."""

from datetime import UTC, datetime

import sqlalchemy as sa

from oddlot._monitor.store.schema import counts

EARLIER_MONTHS = 6  # That a scorecard shows beside its own.


def month_start(time: datetime, later: int = 0) -> datetime:
    """Of the month of `time`, or of one so many months later."""
    year, number = divmod(12 * time.year + time.month - 1 + later, 12)
    return datetime(year, number + 1, 1, tzinfo=UTC)


def counted_span(connection: sa.Connection) -> tuple[datetime, datetime] | tuple[None, None]:
    """The first and the last hour in which records were counted."""
    ends = (sa.select(end(counts.c.bucket)).scalar_subquery() for end in (sa.func.min, sa.func.max))
    first, last = connection.execute(sa.select(*ends)).one()
    return first, last

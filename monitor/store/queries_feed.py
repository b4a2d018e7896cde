"""How the feed and its reporters are doing: heartbeats, hourly counts and rejects."""

from datetime import datetime, timedelta
from typing import Any

import polars as pl
import sqlalchemy as sa

from oddlot._monitor.outcome import TIME
from oddlot._monitor.store.database import Store
from oddlot._monitor.store.results import ADDED_COUNTS
from oddlot._monitor.store.schema import counts, rejects, streams

HOUR, WEEK = timedelta(hours=1), timedelta(weeks=1)
WEEKS_COMPARED = 4


def heartbeats(store: Store) -> pl.DataFrame:
    """A row for each stream that a live monitor has read."""
    names = ("stream", "running", "heartbeat_at", "last_record_at", "lag", "records_per_second", "problem", "received")
    return store.frame(sa.select(*(streams.c[name] for name in names)).where(streams.c.heartbeat_at.is_not(None)))


def feed_clock(store: Store) -> datetime | None:
    """The feed's own time. It is far from the wall's in a replay, and while catching up."""
    with store.reading() as connection:
        hour = connection.scalar(sa.select(sa.func.max(counts.c.bucket)))
        seen = connection.scalar(sa.select(sa.func.max(counts.c.last_seen)).where(counts.c.bucket == hour))
    return hour and min(max(hour, seen or hour), hour + HOUR - timedelta(seconds=1))


def _hour_of(clock: datetime) -> datetime:
    return clock.replace(minute=0, second=0, microsecond=0)


def _window(clock: datetime, span: timedelta) -> sa.ColumnElement[bool]:
    """The hours in `span` that end with the clock's own."""
    return counts.c.bucket.between(_hour_of(clock) - span + HOUR, _hour_of(clock))


def _sums() -> list[sa.Label[Any]]:
    return [sa.cast(sa.func.sum(counts.c[name]), sa.BigInteger).label(name) for name in ADDED_COUNTS]


def _earlier_weeks(store: Store, clock: datetime, span: timedelta) -> list[timedelta]:
    """How far back the same span can be compared, as far as the counts reach."""
    with store.reading() as connection:
        first = connection.scalar(sa.select(sa.func.min(counts.c.bucket)))
    return [back * WEEK for back in range(1, WEEKS_COMPARED + 1) if first <= clock - back * WEEK - span + HOUR]


def hourly(store: Store, clock: datetime, span: timedelta, reporter: str | None = None) -> pl.DataFrame:
    """Counts for every hour of `span`. `usual` is the mean received in that hour of earlier weeks, if there are any."""
    query = sa.select(counts.c.bucket, *_sums()).where(_window(clock, span + WEEKS_COMPARED * WEEK))
    if reporter is not None:
        query = query.where(counts.c.reporter == reporter)
    known = store.frame(query.group_by(counts.c.bucket))
    hours = pl.datetime_range(_hour_of(clock) - span + HOUR, _hour_of(clock), HOUR, eager=True).cast(TIME)
    first = pl.lit(known["bucket"].min(), TIME)
    earlier = [
        pl.when(then >= first).then(then.replace_strict(known["bucket"], known["received"], default=0))
        for then in (pl.col("bucket") - back * WEEK for back in range(1, WEEKS_COMPARED + 1))
    ]
    table = hours.to_frame("bucket").join(known, on="bucket", how="left", maintain_order="left").fill_null(0)
    return table.with_columns(usual=pl.mean_horizontal(earlier))


def traffic(store: Store, clock: datetime, span: timedelta) -> pl.DataFrame:
    """Each reporter's counts over `span`, its `usual` volume for that part of the week, and when it was last seen."""
    latest = counts.alias("latest")
    by_reporter = sa.select(counts.c.reporter).group_by(counts.c.reporter)
    last_seen = sa.select(latest.c.last_seen).where(latest.c.reporter == counts.c.reporter)
    last_seen = last_seen.where(latest.c.last_seen.is_not(None)).order_by(latest.c.bucket.desc()).limit(1)
    recent = _window(clock, span + WEEKS_COMPARED * WEEK)
    cards = store.frame(by_reporter.add_columns(last_seen.scalar_subquery().label("last_seen")).where(recent))
    cards = cards.join(store.frame(by_reporter.add_columns(*_sums()).where(_window(clock, span))), "reporter", "left")
    weeks = _earlier_weeks(store, clock, span)
    if not weeks:
        return cards.fill_null(0).with_columns(usual=pl.lit(None, pl.Float64))
    # The present hour is not over, so the same hour of an earlier week counts only as far as the clock has come.
    same_hour = counts.c.bucket.in_([_hour_of(clock) - back for back in weeks])
    weight = sa.case((same_hour, (clock - _hour_of(clock)) / HOUR), else_=1.0)
    usual = sa.cast(sa.func.sum(counts.c.received * weight) / len(weeks), sa.Double).label("usual")
    earlier = by_reporter.add_columns(usual).where(sa.or_(*(_window(clock - back, span) for back in weeks)))
    return cards.join(store.frame(earlier), "reporter", "left").fill_null(0)


def reject_reasons(store: Store, since: datetime | None) -> pl.DataFrame:
    total = sa.func.count().label("records")
    times = sa.func.min(rejects.c.time).label("first"), sa.func.max(rejects.c.time).label("last")
    query = sa.select(rejects.c.reason, total, *times).where(_rejected_since(since)).group_by(rejects.c.reason)
    return store.frame(query.order_by(total.desc(), rejects.c.reason))


def reject_examples(store: Store, reason: str, since: datetime | None, most: int) -> pl.DataFrame:
    query = sa.select(*(rejects.c[name] for name in ("time", "position", "reporter", "record_id", "reason", "record")))
    matching = query.where(rejects.c.reason == reason, _rejected_since(since))
    return store.frame(matching.order_by(rejects.c.time.desc(), rejects.c.id.desc()).limit(most))


def _rejected_since(since: datetime | None) -> sa.ColumnElement[bool]:
    return rejects.c.time >= since if since else sa.true()

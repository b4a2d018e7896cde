"""Each reporter's figures for a month, beside those of the other reporters and of its own earlier months."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from typing import Any, NamedTuple

import polars as pl
import sqlalchemy as sa

from oddlot._monitor.desk import tallies
from oddlot._monitor.errors import OddlotError, did_you_mean
from oddlot._monitor.store import Store, queries
from oddlot._monitor.store.months import EARLIER_MONTHS, counted_span, month_start
from oddlot._monitor.store.queries_feed import feed_clock
from oddlot._monitor.store.rows import Query, in_parts, now
from oddlot._monitor.store.schema import (
    CONFIRMED_ERROR,
    RULE_BREACH,
    actions,
    alerts,
    changes,
    counts,
    incidents,
    item_actions,
    items,
)

FEWEST_PEERS = 2  # With one, "Peers" would hand a reporter the other's own figures.
MOST_COLUMNS = 3
PER = 1_000
SECONDS_A_DAY = 86_400
LARGE = 100  # Shown with no decimals.


class Measure(NamedTuple):
    name: str
    title: str
    meaning: str
    is_rated: bool = False  # Compared for every thousand records, since reporters differ in size.

    @property
    def compared(self) -> str:
        return f"{self.name}_per_{PER}" if self.is_rated else self.name

    @property
    def titles(self) -> dict[str, str]:
        """By the name of each column that it has."""
        return {self.name: self.title} | ({self.compared: f"{self.title} per {PER:,}"} if self.is_rated else {})


MEASURES = (
    Measure("records", "Records", "All that were received in the month."),
    Measure("errors", "Confirmed errors", "Flagged records that were judged wrong, or corrected by the sender.", True),
    Measure("rule_breaches", "Rule breaches", "Each rule that a record broke, unless that was judged expected.", True),
    Measure("corrections", "Corrections", "Records that corrected an earlier one, flagged or not.", True),
    Measure("cancellations", "Cancellations", "Records that cancelled an earlier one.", True),
    Measure("late", "Late records", "Reported too long after the event, in a feed that says when.", True),
    Measure("missed_deliveries", "Missed deliveries", "Times that expected records did not come."),
    Measure("days_to_fix", "Days to fix", "The mean time from an error to its correction or cancellation."),
    Measure(
        "overdue_queries", "Overdue queries", "Items queried in the month, then neither answered nor fixed in time."
    ),
)
HOW_TO_READ = (
    "Peers are the other reporters in the same month: their mean, or for a rate all their records together. "
    "They are left out where there is only one. Months are in UTC. A fault of the whole feed is charged to no reporter."
)
TOTALS = (*(measure.name for measure in MEASURES if measure.name != "days_to_fix"), "fixed", "seconds_to_fix")


class Scorecards(NamedTuple):
    month: date
    table: pl.DataFrame  # A row for each reporter.
    history: pl.DataFrame  # A row for each reporter and month, up to this one.
    period: str  # The month in words, which say so if the store has only a part of it.

    def of(self, reporter: str) -> "Scorecards":
        is_own = pl.col("reporter") == pl.lit(reporter)
        return self._replace(table=self.table.filter(is_own), history=self.history.filter(is_own))


def read_scorecards(store: Store, month: str | date | None = None, reporter: str | None = None) -> Scorecards:
    """Without a month, the one that the feed is in."""
    clock = feed_clock(store) or now()
    chosen = _month_of(month or clock)
    starts = [month_start(chosen, step) for step in range(-EARLIER_MONTHS, 2)]
    overdue = _overdue_queries(store, starts[0], starts[-1], clock)
    totals = pl.concat(_totals(store, start, end, overdue) for start, end in pairwise(starts))
    # Alerts can outlive their month's counts under `store.retention`, or be dated before the feed began.
    with store.reading() as connection:
        first, _ = counted_span(connection)
    totals = totals.filter(pl.col("month") >= month_start(first).date()) if first else totals.clear()
    if not first or totals.filter(month=chosen.date()).is_empty():
        known = months(store) if queries.reporters(store, 1) else []
        advice = f"It has {known[-1]} to {known[0]}." if known else "Is `fields.reporter` set?"
        raise OddlotError(f"The store has no reporter's records for {chosen:%Y-%m}. {advice}")
    table = _compared(totals, chosen.date()).join(_most_corrected(store, chosen, starts[-1]), "reporter", "left")
    history = totals.select("reporter", "month", *_figures(pl.col, pl.lit(1)))
    if reporter is not None and reporter not in table["reporter"]:
        advice = did_you_mean(reporter, table["reporter"])
        raise OddlotError(f"{reporter!r} has no scorecard for {chosen:%Y-%m}. {advice}")
    table = table.sort("errors", "records", "reporter", descending=[True, True, False])
    began = f", from {first.day} {first:%B}" if first.date() > chosen.date() else ""
    period = f"{chosen:%B %Y}{began}{', so far' if clock < starts[-1] else ''}"
    cards = Scorecards(chosen.date(), table, history.sort("reporter", "month"), period)
    return cards if reporter is None else cards.of(reporter)


def side_by_side(cards: Scorecards, reporter: str) -> pl.DataFrame:
    """One reporter's measures as text: the month, its peers, then each earlier month."""
    is_own = pl.col("reporter") == pl.lit(reporter)
    card = cards.table.row(by_predicate=is_own, named=True)
    earlier = cards.history.filter(is_own, pl.col("month") < cards.month).reverse().to_dicts()
    lines = []
    for measure in MEASURES:
        for name, title in measure.titles.items():
            figures = card[name], card.get(f"{name}_peers"), *(month[name] for month in earlier)
            lines.append((title, *map(figure, figures)))
    headings = ["Measure", f"{cards.month:%b %Y}", "Peers", *(f"{month['month']:%b %Y}" for month in earlier)]
    return pl.DataFrame(lines, headings, orient="row")


def figure(value: float | None) -> str:
    return "–" if value is None else f"{value:,.0f}" if value >= LARGE or not value else f"{value:.3g}"


def months(store: Store) -> list[str]:
    """From the feed's last month back to its first."""
    with store.reading() as connection:
        first, last = counted_span(connection)
    if first is None or last is None:
        return []
    span = 12 * (last.year - first.year) + last.month - first.month + 1
    return [f"{month_start(last, -back):%Y-%m}" for back in range(span)]


def _month_of(given: str | date) -> datetime:
    text = f"{given:%Y-%m}" if isinstance(given, date) else given.strip()
    if not (match := re.fullmatch(r"([12]\d{3})-(0?[1-9]|1[0-2])", text)):
        raise OddlotError(f'{given!r} is not a month. Write one such as "2024-03".')
    return datetime(int(match[1]), int(match[2]), 1, tzinfo=UTC)


def _within(time: sa.ColumnElement[Any], start: datetime, end: datetime) -> sa.ColumnElement[bool]:
    return (time >= start) & (time < end)


def _sum(values: sa.ColumnElement[Any], name: str) -> sa.Label[int]:
    return sa.cast(sa.func.sum(values), sa.BigInteger).label(name)


def _totals(store: Store, start: datetime, end: datetime, overdue: pl.DataFrame) -> pl.DataFrame:
    overdue = overdue.filter(pl.col("feed_time").is_between(start, end, "left"))
    parts = [*map(store.frame, _month_queries(store, start, end)), overdue.group_by("reporter").len("overdue_queries")]
    joined = pl.concat(parts, how="diagonal_relaxed").filter(pl.col("reporter") != "")
    return joined.group_by("reporter").agg(pl.col(TOTALS).sum().cast(pl.Int64)).with_columns(month=start.date())


def _month_queries(store: Store, start: datetime, end: datetime) -> Iterator[Query]:
    count, alert, incident = counts.c, alerts.c, incidents.c
    late = sa.case((_during_outage(count.bucket, start, end, store), 0), else_=count.late)
    added = {
        "records": count.received,
        "late": late,
        **{name: count[name] for name in ("corrections", "cancellations")},
    }
    sums = (_sum(values, name) for name, values in added.items())
    yield sa.select(count.reporter, *sums).where(_within(count.bucket, start, end)).group_by(count.reporter)

    of_feed = sa.select(items.c.item_id).where(items.c.reporter.is_(None))
    # Naming the reporters lets SQLite go straight to each one's month.
    charged = (
        alert.reporter.in_(sa.select(items.c.reporter)),
        _within(alert.time, start, end),
        alert.item_id.not_in(of_feed),
    )
    seconds = sa.extract("epoch", alert.resolved_at) - sa.extract("epoch", alert.time)
    yield (
        sa.select(
            alert.reporter,
            sa.func.count(alert.record_id.distinct()).label("errors"),
            sa.func.count(alert.resolved_at).label("fixed"),
            _sum(sa.case((alert.resolved_at > alert.time, seconds)), "seconds_to_fix"),
        )
        .where(sa.text(CONFIRMED_ERROR), *charged)
        .group_by(alert.reporter)
    )
    breaches = sa.select(alert.reporter, sa.func.count().label("rule_breaches"))
    yield breaches.where(sa.text(RULE_BREACH), *charged).group_by(alert.reporter)

    missed = sa.select(incident.reporter, sa.func.count().label("missed_deliveries"))
    missed = missed.where(incident.kind == "silence", _within(incident.opened_at, start, end))
    missed = missed.where(incident.verdict.is_distinct_from("expected"))
    missed = missed.where(~_during_outage(incident.opened_at, start, end, store))
    yield missed.group_by(incident.reporter)


def _during_outage(time: sa.ColumnElement[Any], start: datetime, end: datetime, store: Store) -> sa.ColumnElement[bool]:
    """From the hour in which the whole feed fell silent to the hour after its end, when what was held up arrives."""
    incident, hour = incidents.c, timedelta(hours=1)
    began, ended = sa.func.coalesce(incident.began_at, incident.opened_at), incident.closed_at
    faults = sa.select(began.label("began"), ended).where(incident.reporter.is_(None), incident.kind == "silence")
    spans = store.frame(faults.where(began < end, ended.is_(None) | (ended >= start))).iter_rows()
    return sa.or_(sa.false(), *(time.between(first - hour, (last or end) + hour) for first, last in spans))


def _overdue_queries(store: Store, start: datetime, end: datetime, clock: datetime) -> pl.DataFrame:
    """A row for each item and month, with `reporter` and `feed_time`."""
    action, later, later_item = actions.c, actions.alias(), item_actions.alias()
    dealt_with = sa.exists().where(
        later_item.c.item_id == item_actions.c.item_id,
        later_item.c.action_id > action.id,
        later.c.id == later_item.c.action_id,
        later.c.kind.in_(["answer", "dismiss"]) | later_item.c.is_reminder,
        later.c.undone_at.is_(None),
        later.c.at <= action.due_at,
    )
    query = sa.select(*item_actions.c["item_id", "reporter"], *action["id", "at", "due_at", "feed_time"])
    query = query.where(action.id == item_actions.c.action_id, action.due_at < now(), action.undone_at.is_(None))
    past_due = store.frame(query.where(_within(action.feed_time, start, end), ~dealt_with))
    if past_due.is_empty():
        return past_due
    with store.reading() as connection:
        parts = in_parts(past_due["item_id"].unique().to_list())
        groups = pl.concat(tallies.tally(connection, clock, item_ids=part) for part in parts)
    # Corrections are timed by the feed's clock, and deadlines by the wall's.
    in_time = pl.col("is_fixed") & (pl.col("fixed_at") <= pl.col("feed_time") + (pl.col("due_at") - pl.col("at")))
    asked = past_due.join(groups.drop("reporter"), "item_id").filter(pl.col("queried_by") <= pl.col("id"))
    missed = asked.filter(~in_time.fill_null(False), pl.col("verdict").ne_missing("expected"))
    return missed.group_by("item_id", "reporter", pl.col("feed_time").dt.truncate("1mo")).agg()


def _figures(total: Any, rows: pl.Expr) -> list[pl.Expr]:
    """Every measure, and its rate, from totals over some `rows` of reporters and months."""

    def ratio(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
        return pl.when(whole > 0).then(part / whole).round_sig_figs(3)

    figures = []
    for measure in MEASURES:
        if measure.name == "days_to_fix":
            figures.append(ratio(total("seconds_to_fix") / SECONDS_A_DAY, total("fixed")).alias(measure.name))
            continue
        figures.append(pl.when(rows > 0).then(total(measure.name) / rows).round(2).alias(measure.name))
        if measure.is_rated:
            figures.append(ratio(PER * total(measure.name), total("records")).alias(measure.compared))
    return figures


def _compared(totals: pl.DataFrame, month: date) -> pl.DataFrame:
    """A reporter that has fallen silent keeps its row, with zeros, for as long as it has earlier months."""
    names = [name for measure in MEASURES for name in measure.titles]
    rows = totals.select("reporter").unique().join(totals.filter(month=month), "reporter", "left")
    rows = rows.with_columns(pl.col(TOTALS).fill_null(0))
    whole_numbers = [name for name in names if name in TOTALS]
    table = rows.select("reporter", *_figures(pl.col, pl.lit(1))).with_columns(pl.col(whole_numbers).cast(pl.Int64))
    peers = _peers(rows)
    before = totals.filter(pl.col("month") < month).group_by("reporter").agg(_figures(pl.sum, pl.len()))
    for others, suffix in ((peers, "_peers"), (before, "_earlier")):
        table = table.join(others.select("reporter", pl.col(names).name.suffix(suffix)), "reporter", "left")
    order = (name + suffix for name in names for suffix in ("", "_peers", "_earlier"))
    return table.select("reporter", pl.lit(f"{month:%Y-%m}").alias("month"), *order)


def _peers(rows: pl.DataFrame) -> pl.DataFrame:
    """For each reporter, the figures of the others. None is given that stems from one reporter alone."""

    def of_others(value: pl.Expr) -> pl.Expr:
        return value.sum() - value

    def total(name: str) -> pl.Expr:
        basis = "fixed" if name in ("fixed", "seconds_to_fix") else "records"
        return pl.when(of_others(pl.col(basis) > 0) >= FEWEST_PEERS).then(of_others(pl.col(name)))

    return rows.select("reporter", *_figures(total, of_others(pl.col("month").is_not_null())))


def _most_corrected(store: Store, start: datetime, end: datetime) -> pl.DataFrame:
    query = sa.select(*changes.c["reporter", "field"], sa.func.count().label("times"))
    found = store.frame(query.where(_within(changes.c.time, start, end)).group_by(*changes.c["reporter", "field"]))
    named = pl.format("{} ({})", "field", "times").head(MOST_COLUMNS).str.join("; ")
    return found.sort("times", "field", descending=[True, False]).group_by("reporter").agg(most_corrected=named)

"""The report's tables, counted from the replays."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import polars as pl

from oddlot._monitor.errors import OddlotError, did_you_mean
from oddlot._replay.backtest.history import LABEL, SERIAL, PastRecords
from oddlot._replay.backtest.trials import Hunt
from oddlot._replay.run import Results
from oddlot._replay.simulation import RECORD_ERRORS

RECORD = ["copy", "serial"]
CHECKS = ("shift", "rule")  # These raise alerts whichever detectors are listed.
YES, NO = ("1", "1.0", "true", "t", "yes", "y"), ("0", "0.0", "false", "f", "no", "n")


class KnownErrors(NamedTuple):
    column: str
    errors: int
    alerted: int
    caught: int

    @property
    def precision(self) -> float | None:
        return self.caught / self.alerted if self.alerted else None

    @property
    def recall(self) -> float | None:
        return self.caught / self.errors if self.errors else None


class Comparison(NamedTuple):
    """The configuration under test against another. Each table has one alert for each record."""

    gained: pl.DataFrame  # Raised only by the configuration under test.
    lost: pl.DataFrame  # Raised only by the other.
    shared: int
    summary: dict[str, int]  # The other's.


def counts_by(history: PastRecords, results: Results, key: str) -> pl.DataFrame:
    """Records, alerts and incidents by "hour" or by "reporter"."""

    def group(time: pl.Expr, reporter: pl.Expr) -> pl.Expr:
        return (time.dt.truncate("1h") if key == "hour" else reporter).alias(key)

    counts = history.query(history.scan().group_by(group(history.time, history.reporter)).len("records"))
    for name, table, time in (("alerts", results.alerts, "time"), ("incidents", results.incidents, "opened_at")):
        more = table.group_by(group(pl.col(time), pl.col("reporter").replace("", None))).len(name)
        counts = counts.join(more, key, "full", nulls_equal=True, coalesce=True)
    return counts.with_columns(pl.exclude(key).fill_null(0).cast(pl.Int64)).sort(key)


def regrouped(hourly: pl.DataFrame, every: str) -> pl.DataFrame:
    periods = hourly.drop_nulls("hour").group_by(start=pl.col("hour").dt.truncate(every))
    return periods.agg(pl.sum("records", "alerts", "incidents")).sort("start")


def working_days(hourly: pl.DataFrame) -> list[datetime]:
    """The days that matter, which leaves out quiet weekends and stray dates.

    They have a tenth of the traffic of the typical record's day, or are among the busiest, which hold 95% of it.
    """
    daily, records = regrouped(hourly, "1d"), pl.col("records")

    def least_of_busiest(share: float) -> pl.Expr:
        falling = records.sort(descending=True)
        return falling.filter(falling.cum_sum() >= share * records.sum()).first()

    return daily.filter(records >= pl.min_horizontal(least_of_busiest(0.5) / 10, least_of_busiest(0.95)))[
        "start"
    ].to_list()


def raised_by(alerts: pl.DataFrame, detectors: Sequence[str]) -> pl.DataFrame:
    return alerts.filter(pl.col("detector").is_in([*detectors, *CHECKS]))


def recall_by_kind(planted: pl.DataFrame, alerts: pl.DataFrame) -> pl.DataFrame:
    found = planted.join(alerts, RECORD).group_by(*RECORD, "kind")
    caught = found.agg(named=pl.col("cause").str.starts_with(pl.col("kind")).any())
    counts = caught.group_by("kind").agg(caught=pl.len(), named=pl.sum("named"))
    table = planted.group_by("kind").len("planted").join(counts, "kind", "left").fill_null(0)
    return table.sort(pl.col("kind").cast(pl.Enum(RECORD_ERRORS)))


def _yield_of(alerts: pl.DataFrame, planted: pl.DataFrame, days: float) -> dict[str, float]:
    others = alerts.filter(~pl.col("detector").is_in(CHECKS)).unique(RECORD).join(planted, RECORD, "anti")
    return {"caught": len(planted.join(alerts, RECORD, "semi")), "other_alerts_a_day": len(others) / days}


def by_detector(hunt: Hunt, detectors: Sequence[str], listed: Sequence[str], days: float) -> pl.DataFrame:
    """What each detector catches alone, and how much of that the (other) listed ones miss."""
    rows = []
    for name in detectors:
        own = hunt.alerts.filter(detector=name)
        others = raised_by(hunt.alerts, [other for other in listed if other != name])
        added = _yield_of(own.join(others, RECORD, "anti"), hunt.planted, days)["caught"]
        rows.append({"detector": name, "listed": name in listed, **_yield_of(own, hunt.planted, days), "added": added})
    return pl.DataFrame(rows)


def by_rate(hunts: dict[float, Hunt], listed: Sequence[str], days: float) -> pl.DataFrame:
    rows = [
        {"rate": rate, **_yield_of(raised_by(hunt.alerts, listed), hunt.planted, days)} for rate, hunt in hunts.items()
    ]
    return pl.DataFrame(rows)


def marks_error(history: PastRecords, column: str, value: str | None) -> pl.Expr:
    """Whether a record's label calls it an error."""
    spelled = pl.col(LABEL).str.to_lowercase()
    strange = history.query(history.scan().filter(~spelled.is_in(YES + NO)).select(LABEL).head(1_000))[LABEL]
    if value is None and len(strange):
        raise OddlotError(
            f"The label column {column!r} holds {', '.join(map(repr, strange.unique().sort().head(5)))}, "
            "not just yes and no. Say which value marks an error with --label-value."
        )
    is_error = spelled.is_in(YES if value is None else [value.strip().lower()])
    if not history.query(history.scan().select(is_error.any())).item():
        labels = history.query(history.scan().select(LABEL).drop_nulls().unique().sort(LABEL).head(1_000))[LABEL]
        wanted = "a yes" if value is None else repr(value)
        raise OddlotError(f"No record has {wanted} in the label column {column!r}. {did_you_mean(value or '', labels)}")
    return is_error


def known_errors(history: PastRecords, column: str, is_error: pl.Expr, alerts: pl.DataFrame) -> KnownErrors:
    alerted = alerts["serial"].unique()
    caught = pl.col(SERIAL).is_in(alerted.implode()).sum()
    errors, found = history.query(history.scan().filter(is_error).select(pl.len(), caught)).row(0)
    return KnownErrors(column, errors, len(alerted), found)


def compare(results: Results, other: Results) -> Comparison:
    """Records are matched by position, which no configuration changes."""
    ours, theirs = (strangest(side.alerts).unique("position", maintain_order=True) for side in (results, other))
    gained, lost = ours.join(theirs, "position", "anti"), theirs.join(ours, "position", "anti")
    return Comparison(strangest(gained), strangest(lost), len(ours) - len(gained), other.summary)


def strangest(alerts: pl.DataFrame) -> pl.DataFrame:
    """Most unusual first. Only the default scorer's scores rank records, so other detectors' alerts follow."""
    score = pl.when(pl.col("detector").is_in(["density", "shift"])).then("score")
    return alerts.sort(score, "p_value", "serial", descending=[True, False, False], nulls_last=True)

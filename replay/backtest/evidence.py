"""What the records themselves say about the alerts: their senders' later corrections, and what was really sent."""

from datetime import timedelta
from typing import NamedTuple

import polars as pl

from oddlot._replay.backtest.history import PastRecords
from oddlot._replay.run import Results

FIELDS_SHOWN, EXAMPLES_SHOWN = 3, 2
WEEK = timedelta(weeks=1)


class Confirmations(NamedTuple):
    records: int
    corrected: int  # Records in which a correction changed something,
    caught: int  # and those of them that had alerted on a cell that it changed.
    detectors: pl.DataFrame  # detector, rule, alerts, confirmed, cancelled
    fields: pl.DataFrame  # field, corrected, caught
    reporters: pl.DataFrame  # reporter, corrected, delay, fields


def confirmations(results: Results, changes: pl.DataFrame) -> Confirmations | None:
    """An alert is confirmed when its sender later changed the flagged cell."""
    if changes.is_empty():
        return None
    alerts, status = results.alerts, pl.col("status")
    detectors = alerts.group_by("detector", rule=pl.when(pl.col("detector") == "rule").then("baseline")).agg(
        alerts=pl.len(), confirmed=(status == "corrected").sum(), cancelled=(status == "cancelled").sum()
    )
    flagged = alerts.select("field", original_serial="serial", caught=True).unique()
    changes = changes.join(flagged, ["original_serial", "field"], "left").with_columns(
        pl.col("caught").fill_null(False)
    )
    fields = changes.group_by("field").agg(corrected=pl.len(), caught=pl.sum("caught"))
    commonest = changes.group_by("reporter", "field").len().sort("len", "field", descending=[True, False])
    habits = commonest.group_by("reporter").agg(fields=pl.format("{} ({})", "field", "len").head(FIELDS_SHOWN))
    reporters = (
        changes.unique("original_serial")
        .group_by("reporter")
        .agg(corrected=pl.len(), delay=pl.duration(seconds=pl.median("delay_seconds").cast(pl.Int64)))
        .join(habits, "reporter", nulls_equal=True)
    )
    return Confirmations(
        results.summary["received"],
        changes["original_serial"].n_unique(),
        changes.filter("caught")["original_serial"].n_unique(),
        detectors.sort("confirmed", "alerts", "detector", "rule", descending=[True, True, False, False]),
        fields.sort("corrected", "field", descending=[True, False]),
        reporters.sort("corrected", "reporter", descending=[True, False]),
    )


def critical_incidents(history: PastRecords, results: Results) -> pl.DataFrame:
    """Each, with `evidence`: sentences by which a reader can judge it."""
    incidents, alerts = results.incidents.filter(severity="critical"), results.alerts
    hours = history.scan().group_by(history.reporter, hour=history.time.dt.truncate("1h")).len()
    hourly = history.query(hours) if "silence" in incidents["kind"] else pl.DataFrame()
    evidence = [
        _traffic(incident, hourly)
        if incident["kind"] == "silence"
        else _examples(alerts.filter(incident_id=incident["incident_id"]))
        for incident in incidents.to_dicts()
    ]
    return incidents.with_columns(evidence=pl.Series(evidence, dtype=pl.List(pl.String)))


def _examples(alerts: pl.DataFrame) -> list[str]:
    examples = alerts.gather_every(len(alerts) // EXAMPLES_SHOWN + 1).select("record_id", "explanation").rows()
    corrected = (alerts["status"] == "corrected").sum()
    summary = f"Its sender later corrected {corrected:,} of its {len(alerts):,} flagged records."
    return [*(f"{name}: {sentence}" for name, sentence in examples), summary]


def _traffic(incident: dict, hourly: pl.DataFrame) -> list[str]:
    start, end = incident["began_at"], incident["closed_at"] or incident["updated_at"]
    is_own = pl.col("reporter") == incident["reporter"] if incident["reporter"] else pl.lit(True)

    def records(whose: pl.Expr, earlier: timedelta) -> int:
        whole_hours = pl.col("hour").is_between(start - earlier, end - earlier - timedelta(hours=1), closed="right")
        return int(hourly.filter(whose, whole_hours)["len"].sum())

    groups = {incident["reporter"] or "The feed": is_own} | ({"The others": ~is_own} if incident["reporter"] else {})
    return [
        f"{name}: {records(whose, timedelta(0)):,} records in that time, and {records(whose, WEEK):,} a week before."
        for name, whose in groups.items()
    ]

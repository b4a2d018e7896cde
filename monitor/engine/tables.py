"""The tables of an outcome that have a row for every record, reject or reporter."""

from dataclasses import fields

import numpy as np
import polars as pl

from oddlot._detectors.state import Array
from oddlot._monitor.actions import CANCELS, CORRECTS
from oddlot._monitor.checks.base import Risks
from oddlot._monitor.chunk import Chunk, columns_like, spread_over
from oddlot._monitor.clock import HOUR, UNSET
from oddlot._monitor.engine.scoring import Judged
from oddlot._monitor.outcome import CHANGES, COUNTS, REJECTS, STATUS, STATUSES, TIME, Outcome, table
from oddlot._monitor.settings.detection import Fields
from oddlot._monitor.trades.memory import RecordMemory

SCORED, WARMING, DUPLICATE, REJECTED, UNSCORED = range(5)
_STATUSES = pl.Series("status", STATUSES, STATUS)
_RISKS = {"risk": pl.Float64, "risk_field": pl.String}
_RESULTS = ("status", "score", "p_value", "alert", *_RISKS)


def statuses(chunk: Chunk, judged: Judged) -> Array:
    codes = np.full(len(chunk.serials), UNSCORED, np.uint8)
    codes[chunk.valued] = np.where(np.isnan(judged.ratings["density"].score), WARMING, SCORED)
    codes[chunk.duplicate], codes[chunk.rejected] = DUPLICATE, REJECTED
    return codes


def scores(
    chunk: Chunk, judged: Judged, codes: Array, alerted: Array, risks: Risks | None, named: Fields
) -> pl.DataFrame:
    numbers = {"score": judged.ratings["density"].score, "p_value": judged.p_values["density"]}
    columns = [_STATUSES.gather(codes)]
    for name, values in numbers.items():
        columns.append(pl.Series(name, spread_over(len(codes), chunk.valued, values, np.nan), nan_to_null=True))
    columns.append(pl.Series("alert", alerted))
    if risks:
        columns += [pl.Series("risk", risks.risks, nan_to_null=True), risks.fields.alias("risk_field")]
    else:
        columns += [pl.Series(name, dtype=kind).clear(len(codes)) for name, kind in _RISKS.items()]
    parsed = [chunk.records.get_column("time"), *columns_like(chunk.records, "value")]
    for name, column in zip([named.time, *named.values], parsed, strict=True):
        if name:
            columns.append(column.alias(f"{name} (input)" if name in _RESULTS else name))
    return pl.DataFrame(columns)


def rejects(chunk: Chunk, whole: bool) -> pl.DataFrame:
    """All of them, or only the first for each reason."""
    places = np.flatnonzero(chunk.rejected)
    if len(places) and not whole:
        places = places[chunk.records.get_column("reason").gather(places).arg_unique().sort().to_numpy()]
    if not len(places):
        return table([], REJECTS)
    rows = [identity._asdict() for identity in chunk.identify(places)]
    reasons, clocks = chunk.records.get_column("reason").gather(places), chunk.ticks.now[places].tolist()
    for row, reason, now, original in zip(rows, reasons, clocks, chunk.originals(places.tolist()), strict=True):
        row |= original._asdict() | {"reason": reason, "time": None if now == UNSET else now}
    return table(rows, REJECTS)


def counts(chunk: Chunk, codes: Array, alerted: Array) -> pl.DataFrame:
    # Until the feed has a clock, a record's own time serves, or failing that the start of 1970.
    now = np.where(chunk.ticks.now == UNSET, np.maximum(chunk.times, 0), chunk.ticks.now)
    late = chunk.records.get_column("late").to_numpy() & chunk.accepted
    records = {"reporter": chunk.records.get_column("reporter"), "code": codes, "now": now, "alerts": alerted}
    for name, action in (("corrections", CORRECTS), ("cancellations", CANCELS)):
        records[name] = chunk.accepted & (chunk.actions == action)
    groups = pl.LazyFrame(records | {"late": late, "bucket": now // HOUR * HOUR}).group_by("bucket", "reporter")
    totals = groups.agg(
        pl.len().alias("received"),
        *((pl.col("code") == code).sum().alias(status) for code, status in enumerate(STATUSES)),
        pl.col("alerts", "late", "corrections", "cancellations").sum(),
        last_seen=pl.col("now").max().cast(TIME),
    )
    return totals.cast(COUNTS).collect(engine="in-memory")  # Streaming has three times the fixed cost.


def changes(chunk: Chunk, memory: RecordMemory) -> pl.DataFrame:
    if not len(found := chunk.links.changes):
        return table([], CHANGES)
    rows = memory.records["serial"][found["at"]] - chunk.serials[0]
    now = chunk.ticks.now[rows]
    columns = [
        chunk.records.get_column("reference").gather(rows),
        pl.Series(memory.records["serial"][found["original"]]),
        chunk.records.get_column("reporter").gather(rows).replace("", None),
        pl.Series(memory.names).gather(found["column"].astype(np.int64)),
        pl.Series(now).replace(UNSET, None).cast(TIME),
        pl.Series(found["delay"] // 1_000_000),
    ]
    return pl.DataFrame(dict(zip(CHANGES, columns, strict=True)))


def merged(outcomes: list[Outcome]) -> Outcome:
    """One outcome for consecutive chunks."""
    if len(outcomes) == 1:
        return outcomes[0]
    names = [field.name for field in fields(Outcome) if field.name != "tally"]
    whole = {name: pl.concat([getattr(outcome, name) for outcome in outcomes]) for name in names}
    whole["incidents"] = whole["incidents"].unique("incident_id", keep="last", maintain_order=True)
    whole["slices"] = whole["slices"].unique("slice_id", keep="first", maintain_order=True)
    if len(whole["counts"]):
        totals = pl.exclude("bucket", "reporter", "last_seen").sum(), pl.col("last_seen").max()
        whole["counts"] = whole["counts"].group_by("bucket", "reporter").agg(totals)
    tally = {status: sum(outcome.tally[status] for outcome in outcomes) for status in STATUSES}
    return Outcome(tally=tally, **whole)

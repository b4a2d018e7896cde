"""What goes into the engine and what comes out: the tables that the store, metrics and exports share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

if TYPE_CHECKING:
    from oddlot._monitor.cells.matrix import CellMatrix

TIME = pl.Datetime("us", "UTC")
STATUSES = ("scored", "warming", "duplicate", "rejected", "unscored")
STATUS = pl.Enum(STATUSES)


def _schema(**columns: Any) -> pl.Schema:
    return pl.Schema(columns)


ALERTS = _schema(
    alert_id=pl.String,
    record_id=pl.String,
    time=TIME,
    reporter=pl.String,
    segment=pl.String,
    field=pl.String,
    value=pl.Float64,
    expected_low=pl.Float64,
    expected_high=pl.Float64,
    p_value=pl.Float64,
    detector=pl.String,  # A name from `alerts.detectors`, "shift" or "rule".
    cause=pl.String,  # unit error, inverted rate, swapped legs, wrong sign, another segment, unusual, ...
    incident_id=pl.String,
    explanation=pl.String,
    score=pl.Float64,
    factor=pl.Float64,
    baseline=pl.String,
    baseline_size=pl.Int64,
    verdicts=pl.String,  # JSON: {detector: {"flagged": bool or null, "score": number or null}}
    status=pl.String,  # open, corrected or cancelled
    serial=pl.Int64,  # How many records the engine took before this one.
    position=pl.String,  # Where the record came from.
    record=pl.String,  # The whole record as JSON, when it is known.
    slice_id=pl.String,
    cell=pl.String,  # The flagged cell, as text.
    corrected_to=pl.String,  # What its sender then made of it.
    resolved_at=TIME,  # When it was corrected or cancelled, by the feed's clock.
    review_at=TIME,  # Until then its sender may still correct it unasked. Null means that it is for review at once.
    rule=pl.String,  # What the broken rule demands.
)
INCIDENTS = _schema(
    incident_id=pl.String,
    kind=pl.String,
    reporter=pl.String,
    opened_at=TIME,
    closed_at=TIME,
    records=pl.Int64,
    cause=pl.String,
    segment=pl.String,  # Like `reporter` and `field`, null unless the whole incident shares one.
    field=pl.String,
    severity=pl.String,
    updated_at=TIME,
    began_at=TIME,  # When the fault began. `opened_at` is when it was noticed.
    record_ids=pl.String,  # Of its first records, if they were rejected, resent or late.
)
# An incident that has handed its records to another is given once more, closed, and then kept nowhere.
MERGED_INTO = "Merged into incident "
WAS_MERGED = (pl.col("records") == 0) & pl.col("cause").str.starts_with(MERGED_INTO)
REJECTS = _schema(
    serial=pl.Int64,
    position=pl.String,
    record_id=pl.String,
    time=TIME,  # The feed's clock.
    reporter=pl.String,
    reason=pl.String,  # One of a few fixed phrases, which may name configured columns but never quote a cell.
    record=pl.String,
)
# A segment's recent values of one field. Nearby alerts share a slice, which may therefore be given again.
SLICES = _schema(slice_id=pl.String, times=pl.List(TIME), values=pl.List(pl.Float32))
FINDINGS = _schema(
    finding_id=pl.String,
    detector=pl.String,
    record_id=pl.String,
    serial=pl.Int64,
    time=TIME,
    reporter=pl.String,
    segment=pl.String,
    baseline=pl.String,
    baseline_size=pl.Int64,
    field=pl.String,
    value=pl.Float64,
    p_value=pl.Float64,
)
# Each gives an earlier alert its new status, in order.
CORRECTIONS = _schema(alert_id=pl.String, status=pl.String, corrected_to=pl.String, resolved_at=TIME)
# A row for each column that a record's first correction changed. `record_id` is the id that the correction named.
CHANGES = _schema(
    record_id=pl.String,
    original_serial=pl.Int64,
    reporter=pl.String,
    field=pl.String,
    time=TIME,  # When the correction came, by the feed's clock.
    delay_seconds=pl.Int64,
)
# To be added to what is stored, but `last_seen` is a maximum. `bucket` is an hour of the feed's clock.
COUNTS = _schema(
    bucket=TIME,
    reporter=pl.String,  # Empty where there is none.
    **dict.fromkeys(("received", *STATUSES, "alerts", "late", "corrections", "cancellations"), pl.Int64),
    last_seen=TIME,
)


class Lesson(NamedTuple):
    """A stored alert, with the verdict that now stands on it. None takes back an earlier one."""

    alert_id: str
    verdict: str | None
    detector: str
    reporter: str | None
    segment: str | None
    field: str
    cause: str
    explanation: str
    value: float | None
    expected_low: float | None
    expected_high: float | None
    factor: float | None
    cell: str | None


class Original(NamedTuple):
    position: str  # "trades.csv:17" or "transactions:0:1234"
    record: str | None  # JSON, or the text of a message that is not JSON.


@dataclass(frozen=True)
class Batch:
    """Records as `monitor.records.type_records` typed them."""

    records: pl.DataFrame
    cells: "CellMatrix"  # Every column that is followed, whether configured or not.
    # Looks up rows by their number in the batch. It is asked only about alerts and rejects.
    originals: Callable[[Sequence[int]], list[Original]]
    # For a topic with several partitions: each record's partition, and the partitions that have more to give.
    partitions: pl.Series | None = None
    lagging: tuple[int, ...] = ()
    # For records that were sorted: numbers that rise in the order of the input.
    input_order: pl.Series | None = None


@dataclass(frozen=True)
class Outcome:
    """Everything that one batch caused."""

    scores: (
        pl.DataFrame
    )  # A row per record: status, score, p_value, alert, risk, risk_field, and the parsed time and value fields.
    tally: dict[str, int]  # Records by status.
    alerts: pl.DataFrame
    incidents: pl.DataFrame  # The present state of each that opened, changed or closed. Its kind can change.
    rejects: pl.DataFrame
    findings: pl.DataFrame
    corrections: pl.DataFrame
    changes: pl.DataFrame
    slices: pl.DataFrame  # Empty, like `counts`, unless the engine keeps context.
    counts: pl.DataFrame


def table_of(records: Sequence[Any], schema: pl.Schema) -> pl.DataFrame:
    """The same as `table`, from objects that have an attribute for each column."""
    if not records:
        return table([], schema)
    return pl.DataFrame(dict(zip(schema, zip(*map(attrgetter(*schema), records), strict=True), strict=True)), schema)


def table(rows: Sequence[Mapping[str, Any]], schema: pl.Schema) -> pl.DataFrame:
    """Rows as one of the tables above. Times are microseconds since 1970, and what a row lacks is null."""
    if not rows:
        return _empty(tuple(schema.items()))
    return pl.DataFrame({name: [row.get(name) for row in rows] for name in schema}, schema)


@cache
def _empty(columns: tuple[tuple[str, pl.DataType], ...]) -> pl.DataFrame:
    return pl.DataFrame(schema=columns)

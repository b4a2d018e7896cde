"""Plants lasting faults in any feed.

Each planter takes a frame with the configured columns in their canonical types, and returns it changed, with the
rows that it touched marked in the column PLANTED. A long feed can be planted a part at a time.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

import polars as pl

from oddlot._monitor.config import Config
from oddlot._replay.simulation.errors import PLANTED, with_marks

TOO_LATE = timedelta(days=5)  # Past the next working day, even over a weekend.


@dataclass(frozen=True)
class Fault:
    kind: str  # A key of PLANTERS.
    start: datetime
    end: datetime
    reporter: str | None = None  # None is every reporter.
    fields: tuple[str, ...] = ()  # The columns that it changes.
    factor: float = 1.0
    segment: Mapping[str, str] = field(default_factory=dict)  # Confines it to rows with these cells.

    @property
    def incident(self) -> str:
        """The kind of incident that it should open."""
        return PLANTERS[self.kind].incident

    def concerns(self) -> pl.Expr:
        """Selects incidents of its kind, on its reporter or on several."""
        blamed = (pl.col("reporter") == self.reporter).fill_null(True) if self.reporter else True
        return (pl.col("kind") == self.incident) & blamed

    def covers(self, config: Config) -> pl.Expr:
        cells = dict(self.segment)
        if self.reporter is not None and config.fields.reporter:
            cells[config.fields.reporter] = self.reporter
        during = pl.col(config.fields.time).is_between(self.start, self.end, closed="left")
        return pl.all_horizontal(during, *(pl.col(name) == cell for name, cell in cells.items())).fill_null(False)


def plant(frame: pl.DataFrame, config: Config, faults: Iterable[Fault]) -> pl.DataFrame:
    frame = with_marks(frame)
    for fault in faults:
        frame = PLANTERS[fault.kind].plant(frame, config, fault)
    return frame


def _change(frame: pl.DataFrame, config: Config, fault: Fault, cells: Mapping[str, pl.Expr]) -> pl.DataFrame:
    covered = fault.covers(config)
    changes = {**cells, PLANTED: pl.lit(fault.kind)}
    return frame.with_columns(pl.when(covered).then(new).otherwise(name).alias(name) for name, new in changes.items())


def _scale(frame: pl.DataFrame, config: Config, fault: Fault) -> pl.DataFrame:
    return _change(frame, config, fault, {name: pl.col(name) * fault.factor for name in fault.fields})


def _step_market(frame: pl.DataFrame, config: Config, fault: Fault) -> pl.DataFrame:
    """Like a unit shift, but these records are right, so none is marked."""
    return _scale(frame, config, fault).with_columns(frame[PLANTED])


def _freeze(frame: pl.DataFrame, config: Config, fault: Fault) -> pl.DataFrame:
    """The first of `fields` keeps its first value, and the others are worked out from that."""
    rate = pl.col(fault.fields[0])
    stale = rate.filter(fault.covers(config)).first()
    return _change(frame, config, fault, {name: pl.col(name) / rate * stale for name in fault.fields})


def _silence(frame: pl.DataFrame, config: Config, fault: Fault) -> pl.DataFrame:
    return frame.filter(~fault.covers(config))


def _surge(frame: pl.DataFrame, config: Config, fault: Fault) -> pl.DataFrame:
    """Each trade is followed by others like it, under new ids."""
    copies = pl.when(fault.covers(config)).then(round(fault.factor)).otherwise(1)
    frame = frame.with_columns(_copy=pl.int_ranges(copies)).explode("_copy")
    cells = {}
    if name := config.fields.id:
        cells[name] = pl.when(pl.col("_copy") > 0).then(pl.format("{}-{}", name, "_copy")).otherwise(name)
    return _change(frame, config, fault, cells).drop("_copy")


def _delay(frame: pl.DataFrame, config: Config, fault: Fault) -> pl.DataFrame:
    """The trades that arrive now were made longer ago than is allowed."""
    time = config.fields.time
    return _change(
        frame, config, fault, {time: pl.col(time) - (config.checks.late_after or TOO_LATE) - timedelta(hours=2)}
    )


def _resend(frame: pl.DataFrame, config: Config, fault: Fault) -> pl.DataFrame:
    covered = frame.select(fault.covers(config)).to_series().arg_true()
    if covered.is_empty():
        return frame
    again = frame[covered].with_columns(pl.lit(fault.kind).alias(PLANTED))
    return pl.concat([frame[: covered[-1] + 1], again, frame[covered[-1] + 1 :]])


def _blank(frame: pl.DataFrame, config: Config, fault: Fault) -> pl.DataFrame:
    return _change(frame, config, fault, {name: pl.lit(None) for name in fault.fields or config.fields.values})


class Planter(NamedTuple):
    plant: Callable[[pl.DataFrame, Config, Fault], pl.DataFrame]
    incident: str
    noticed_within: timedelta = timedelta(hours=2)  # Of the fault's end. Checks speak once an hour is over.


PLANTERS = {
    "unit shift": Planter(_scale, "shift"),
    "market step": Planter(_step_market, "market"),
    "stale rate": Planter(_freeze, "shift"),
    "silence": Planter(_silence, "silence"),
    "missed file": Planter(_silence, "silence", timedelta(days=1)),
    "volume surge": Planter(_surge, "volume"),
    "late reports": Planter(_delay, "late"),
    "resent file": Planter(_resend, "duplicates"),
    "rejects": Planter(_blank, "rejects"),
    "broken rule": Planter(_blank, "rule"),  # Name a column that a rule requires.
}


def plant_corrections(frame: pl.DataFrame, clean: pl.DataFrame, config: Config, wrong: pl.Expr) -> pl.DataFrame:
    """Follow each row that `wrong` selects, a little later, with its `clean` values or, one in three, cancel it."""
    fields = config.fields
    assert fields.id and fields.action and fields.reference
    cancels = pl.int_range(pl.len()) % 3 == 2
    action = (
        pl.when(cancels).then(pl.lit(config.corrections.cancel[0])).otherwise(pl.lit(config.corrections.correct[0]))
    )
    kind = pl.when(cancels).then(pl.lit("cancellation")).otherwise(pl.lit("correction"))
    right, columns = clean.select(fields.id, *fields.values), {fields.action: action, PLANTED: kind}
    return followed_up(frame, config, wrong, lambda rows: rows.update(right, on=fields.id).with_columns(**columns))


def followed_up(
    frame: pl.DataFrame, config: Config, which: pl.Expr, amended: Callable[[pl.DataFrame], pl.DataFrame]
) -> pl.DataFrame:
    """Follow some rows, a little later, with amended copies that refer to them."""
    name, reference = str(config.fields.id), str(config.fields.reference)
    numbered = frame.with_row_index("_row")
    follow_ups = amended(numbered.filter(which)).with_columns(
        pl.col("_row") + 200, pl.format("{}-C", name).alias(name), pl.col(name).alias(reference)
    )
    return pl.concat([numbered, follow_ups]).sort("_row", maintain_order=True).drop("_row")


def incidents_of(fault: Fault, incidents: pl.DataFrame) -> pl.DataFrame:
    """The incidents that report a fault: of its kind, on its reporter, and opened during it or just after."""
    latest = fault.end + PLANTERS[fault.kind].noticed_within
    # The feed's clock trails its newest record.
    opened = pl.col("opened_at").is_between(fault.start - timedelta(minutes=30), latest)
    return incidents.filter(fault.concerns(), opened).sort("opened_at")

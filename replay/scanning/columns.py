"""A table's columns as the methods take them."""

from typing import NamedTuple

import numpy as np
import polars as pl

from oddlot._detectors import transforms
from oddlot._detectors.state import Array
from oddlot._monitor.cells import parse_labels, parse_numbers, parse_times
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.settings.formats import Formats
from oddlot._replay.reading.order import rows_by_time

LARGEST = 1e150  # Larger values count as this, so that sums of their squares stay finite.


class Groups(NamedTuple):
    of: Array  # By row.
    labels: pl.Series

    def runs(self, values: Array) -> tuple[Array, Array]:
        """The values that are not NaN, sorted group by group, and the number in each group."""
        present = ~np.isnan(values)
        if len(self.labels) == 1:
            ordered = values[present]
            ordered.sort()
            return ordered, np.array([len(ordered)])
        frame = pl.DataFrame({"group": self.of[present], "value": values[present]})
        runs = frame.group_by("group").agg(pl.col("value").sort()).sort("group")["value"]
        return runs.explode().to_numpy(), np.bincount(self.of[present], minlength=len(self.labels))


class Field(NamedTuple):
    name: str
    original: Array  # NaN where missing,
    values: Array  # and here also where the transform cannot take the value.
    transform: str
    power: float | None = None  # Box-Cox's λ.
    centre: float = 0.0  # What was taken off, and what it was divided by, before the transform.
    scale: float = 1.0

    def in_original_units(self, transformed: Array) -> Array:
        """Percentage changes stay percentages."""
        with np.errstate(over="ignore"):
            if self.transform == "asinh":
                return self.centre + self.scale * np.sinh(transformed)
            if self.transform in ("log", "boxcox"):
                return self.scale * transforms.undo_box_cox(transformed, self.power or 0.0)
        return transformed

    def skipped(self) -> dict[str, int]:
        lost = self.original[np.isnan(self.values)]
        signed = self.transform in ("log", "boxcox")
        counts = {"missing": np.isnan(lost), "zeros": signed & (lost == 0), "negatives": signed & (lost < 0)}
        totals = {reason: int(rows.sum()) for reason, rows in counts.items()}
        return totals | {"undefined": len(lost) - sum(totals.values())}


def read_numbers(cells: pl.Series) -> Array:
    numbers = parse_numbers(cells, Formats()) if not cells.dtype.is_temporal() else cells.clear(len(cells))
    if not cells.dtype.is_numeric():
        filled = parse_labels(cells).drop_nulls()
        if 2 * numbers.count() < len(filled):
            raise OddlotError(
                f"The column {cells.name!r} does not hold numbers: it has {filled[0][:40]!r}. "
                "Choose a numeric column, or give it to iforest among the categories."
            )
    if not numbers.count():
        raise OddlotError(f"The column {cells.name!r} has no values. Choose another.")
    return numbers.to_numpy()


def time_order(cells: pl.Series) -> Array:
    """The rows that have a time, earliest first. Numbers and dates are taken as they are."""
    times = cells.fill_nan(None) if cells.dtype.is_float() else cells
    if not (cells.dtype.is_numeric() or cells.dtype.is_temporal()):
        times = parse_times(cells, Formats())
    if 2 * times.count() < len(times):
        raise OddlotError(
            f"Most cells of {cells.name!r} cannot be read as times. Choose another column, "
            "or none if the rows are already in order."
        )
    rows = rows_by_time(times)
    return rows.filter(times.gather(rows).is_not_null()).to_numpy()


def group_rows(frame: pl.DataFrame, names: tuple[str, ...]) -> Groups:
    """Groups are numbered as they first appear. An empty cell is a value like any other."""
    if not names:
        return Groups(np.broadcast_to(np.uint32(0), frame.height), pl.Series("group", [""]))
    keys = pl.DataFrame({str(number): parse_labels(frame[name]).fill_null("") for number, name in enumerate(names)})
    distinct = keys.unique(maintain_order=True)
    numbered = keys.join(distinct.with_row_index(), on=keys.columns, how="left", maintain_order="left")
    return Groups(
        numbered["index"].to_numpy(), distinct.select(group=pl.concat_str(pl.all(), separator=" | "))["group"]
    )


def transformed(name: str, values: Array, transform: str, groups: Groups, order: Array | None) -> Field:
    if transform == "log":
        field = Field(name, values, transforms.log(values), transform)
    elif transform == "boxcox":
        power, scale = transforms.fit_box_cox(values)
        field = Field(name, values, transforms.box_cox(values / scale, power), transform, power, scale=scale)
    elif transform == "asinh":
        centre, scale = transforms.fit_asinh(values.clip(-LARGEST, LARGEST))
        field = Field(name, values, np.arcsinh((values - centre) / scale), transform, None, centre, scale)
    elif transform == "pct-change":
        field = Field(name, values, transforms.percentage_change(values, _previous(values, groups, order)), transform)
    else:
        field = Field(name, values, values, transform)
    return field._replace(values=field.values.clip(-LARGEST, LARGEST))


def _previous(values: Array, groups: Groups, order: Array | None) -> Array:
    """The value in the group's row before."""
    rows = np.arange(len(values)) if order is None else order
    rows = rows[np.argsort(groups.of[rows], kind="stable")]
    previous = np.full(len(values), np.nan)
    previous[rows[1:]] = np.where(groups.of[rows[1:]] == groups.of[rows[:-1]], values[rows[:-1]], np.nan)
    return previous

"""From a table and a method's name to a scan."""

from dataclasses import replace
from functools import cached_property
from pkgutil import resolve_name
from typing import Any

import numpy as np
import polars as pl

from oddlot._detectors.state import Array
from oddlot._monitor.errors import OddlotError
from oddlot._replay.scanning import tables
from oddlot._replay.scanning.columns import Field, group_rows, read_numbers, time_order, transformed
from oddlot._replay.scanning.job import Job, Result
from oddlot._replay.scanning.options import METHODS, Options, choose_options, column_names

MOST_FIELDS = 1000
_SKIPPED = {
    "missing": "missing or unreadable",
    "zeros": "zero",
    "negatives": "negative",
    "undefined": "with no previous value to change from",
}


class Scan:
    """What a method found. Everything by row is in the input's order.

    `tables` holds Polars frames that sum up the method's work, `arrays` its larger outputs, and `notes` what a reader
    of the result should know. A row is an outlier when its score is above `threshold`, if the method has one.
    """

    def __init__(self, source: Any, job: Job, result: Result, notes: list[str]) -> None:
        self._source, self._job, self._result = source, job, result
        self.method, self.threshold, self.arrays = job.method, result.threshold, result.arrays
        self.notes = notes + result.notes
        self.tables = {"transforms": _describe_transforms(job.fields)} | result.tables

    def __repr__(self) -> str:
        scored, outliers = np.count_nonzero(~np.isnan(self._result.score)), self._result.outlier.sum()
        return f"<Scan by {self.method}: {len(self._source):,} rows, {scored:,} scored, {outliers:,} outliers>"

    @cached_property
    def table(self) -> Any:
        """The input with `score` and `outlier`: a pandas frame with its index if that came in, else a Polars frame."""
        return tables.with_columns(self._source, self._verdicts())

    @cached_property
    def explained_table(self) -> Any:
        """`table` with the columns of `explanation`."""
        return tables.with_columns(self._source, self._verdicts().hstack(self.explanation.get_columns()))

    @property
    def score(self) -> Array:
        """Higher is stranger; NaN for a row that could not be scored."""
        return self._result.score

    @property
    def outlier(self) -> Array:
        return self._result.outlier

    @cached_property
    def explanation(self) -> pl.DataFrame:
        """The field to blame in each row, with its bounds or every field's share. Some methods have none."""
        return self._result.explain()

    @cached_property
    def transformed(self) -> pl.DataFrame:
        return pl.DataFrame({field.name: field.values for field in self._job.fields}, nan_to_null=True)

    def _verdicts(self) -> pl.DataFrame:
        return pl.DataFrame({"score": self.score, "outlier": self.outlier}, nan_to_null=True)


def scan(data: Any, method: str, values: Any = None, **options: Any) -> Scan:
    """Score every row of a NumPy, pandas or Polars table by one method.

    `values` names the columns to judge; by default, all numeric ones. The options are those of `oddlot scan`, with
    underscores, and `progress`, which the autoencoder calls with the share of its training that is done.
    """
    chosen = choose_options(method, options)
    unused = chosen.unused_by(method)
    chosen = replace(chosen, **{name: getattr(Options, name) for name in unused})
    source = tables.as_table(data)
    if not len(source):
        raise OddlotError("There are no rows to scan. Check the file, or any filter before it.")
    job = _prepare(source, method, values, chosen)
    result = resolve_name(f"oddlot._replay.scanning.{METHODS[method][0]}")(job)
    notes = [f"{method} does not use `{name}`." for name in unused]
    if job.order is not None and (untimed := len(source) - len(job.order)):
        notes.append(f"{untimed:,} rows have no readable time.")
    return Scan(source, job, result, notes + [note for field in job.fields for note in _notes(field, chosen)])


def _prepare(source: Any, method: str, values: Any, options: Options) -> Job:
    others = [*options.categories, *options.group, *([options.time] if options.time else [])]
    names = [n for n in tables.numeric_columns(source) if n not in others] if values is None else column_names(values)
    if not 0 < len(names) + len(options.categories) <= MOST_FIELDS:
        raise OddlotError(f"Name from 1 to {MOST_FIELDS:,} numeric columns as the values to scan.")
    if both := set(names) & set(options.categories):
        raise OddlotError(f"{min(both)!r} is named as a value and as a category. Choose one.")
    frame = tables.select(source, [*names, *others])
    groups = group_rows(frame, options.group)
    in_order = options.transform == "pct-change" or method in ("hst", "lstm")
    order = time_order(frame[options.time]) if options.time and in_order else None
    fields = []
    for name in names:
        numbers = read_numbers(frame[name])
        with np.errstate(over="ignore"):
            fields.append(transformed(name, numbers, _transform_for(numbers, method, options), groups, order))
    return Job(frame, method, options, fields, groups, order)


def _transform_for(numbers: Array, method: str, options: Options) -> str:
    if options.transform or method != "bootlier" or options.classic:
        return options.transform or "none"
    return "log" if np.nanmin(numbers) > 0 else "asinh"  # The guard needs tails that are at most exponential.


def _notes(field: Field, options: Options) -> list[str]:
    notes = []
    if field.transform != (options.transform or "none"):
        notes.append(f"{field.name} is tested after the transform {field.transform}.")
    if field.power is not None:
        notes.append(f"Box-Cox λ for {field.name} is {field.power:.4g}.")
    if skipped := [f"{count:,} {_SKIPPED[reason]}" for reason, count in field.skipped().items() if count]:
        notes.append(f"Values of {field.name} left out: {', '.join(skipped)}.")
    return notes


def _describe_transforms(fields: list[Field]) -> pl.DataFrame:
    schema = {"field": pl.String, "transform": pl.String, "power": pl.Float64} | dict.fromkeys(_SKIPPED, pl.Int64)
    rows = [(field.name, field.transform, field.power, *field.skipped().values()) for field in fields]
    return pl.DataFrame(rows, schema, orient="row")

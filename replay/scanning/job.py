"""What a method is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from oddlot._detectors.state import Array
from oddlot._monitor.errors import OddlotError
from oddlot._replay.scanning.columns import Field, Groups
from oddlot._replay.scanning.options import Options

TOP_SHARE = 0.01
QUANTILES = (*(percent / 100 for percent in range(50, 100, 5)), 0.99, 0.999, 1.0)


@dataclass
class Job:
    frame: pl.DataFrame
    method: str
    options: Options
    fields: list[Field]
    groups: Groups
    order: Array | None  # The rows that have a time, earliest first, if a time column is named.

    @property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]

    @cached_property
    def complete(self) -> Array:
        """The rows that have every value, in time order."""
        whole = np.ones(self.frame.height, np.bool_)
        for column in self.fields:
            whole &= ~np.isnan(column.values)
        return np.flatnonzero(whole) if self.order is None else self.order[whole[self.order]]

    def points(self, fewest: int, *more_columns: Array) -> Array:
        """The complete rows' values, as [row, field]."""
        if len(self.complete) < fewest:
            raise OddlotError(
                f"{self.method} needs at least {fewest:,} rows with every value, and there are {len(self.complete):,}. "
                "Give it more rows, or leave out the columns that are often empty."
            )
        columns = *(field.values for field in self.fields), *more_columns
        return np.stack([column[self.complete] for column in columns], axis=1)

    def by_row(self, of_complete: Array) -> Array:
        """Put results back in the table's rows, with NaN for the incomplete ones."""
        spread = np.full((self.frame.height, *of_complete.shape[1:]), np.nan, of_complete.dtype)
        spread[self.complete] = of_complete
        return spread


@dataclass
class Result:
    score: Array
    outlier: Array
    threshold: float | None = None
    notes: list[str] = field(default_factory=list)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    arrays: dict[str, Array] = field(default_factory=dict)
    explain: Callable[[], pl.DataFrame] = pl.DataFrame  # Gives a row for each of the table's, only on request.


def ranked(job: Job, scores: Array, *notes: str) -> Result:
    """The result of a method whose scores have no natural threshold."""
    threshold, ordered = job.options.threshold, np.sort(scores)  # Sorting once is quicker than many partitions.
    if threshold is None:
        threshold = _top_threshold(ordered)
        notes = *notes, f"No threshold was given, so the top {TOP_SHARE:.0%} of scores are marked, however ordinary."
    quantiles = pl.DataFrame({"quantile": QUANTILES, "score": np.quantile(ordered, QUANTILES)})
    score = job.by_row(scores)
    return Result(score, score > threshold, threshold, list(notes), {"quantiles": quantiles})


def _top_threshold(ordered: Array) -> float:
    """Rows that tie for the highest score are all marked, unless they are too many to be outliers."""
    threshold, lower = np.quantile(ordered, 1 - TOP_SHARE), np.searchsorted(ordered, ordered[-1])
    return float(ordered[lower - 1] if threshold == ordered[-1] and lower >= 0.9 * len(ordered) else threshold)


def blamed_names(names: list[str], numbers: Array, known: Array) -> pl.Series:
    return pl.Series("field", names).gather(numbers).set(pl.Series(~known), None)


def explain_shares(names: list[str], shares: Array) -> pl.DataFrame:
    columns = [pl.Series(f"share_{name}", share, nan_to_null=True) for name, share in zip(names, shares.T, strict=True)]
    return pl.DataFrame([blamed_names(names, shares.argmax(axis=1), ~np.isnan(shares[:, 0])), *columns])

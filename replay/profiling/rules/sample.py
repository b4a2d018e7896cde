"""The records in which rules are looked for, and what is known of each of their columns."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from oddlot._detectors.state import Array
from oddlot._monitor.cells.parsed import MOST_FIELD_BYTES, Cells
from oddlot._monitor.settings import FeedSettings
from oddlot._replay.profiling.columns import Column
from oddlot._replay.profiling.values import is_measure
from oddlot._replay.reading.kinds import Kind, kind_of, words_of

EMPTY = -1
# A column with more values than this does not tell kinds of record apart.
MOST_KINDS = 2_000


class ActionColumn(NamedTuple):
    name: str
    new: list[str]
    cancelling: frozenset[str]  # In capitals.


class SampledColumn:
    """`codes` numbers each record's label by its place in `labels`, which are in order of falling `counts`."""

    def __init__(self, name: str, cells: Cells) -> None:
        self.name = name
        self.filled: Array = cells.labels(name).is_not_null().to_numpy()
        rows = np.flatnonzero(self.filled)
        _, inverse, counts = np.unique(cells.hashes(name)[rows], return_inverse=True, return_counts=True)
        order = np.argsort(-counts, kind="stable")
        places, examples = np.empty((2, len(order)), np.int32)
        places[order], examples[inverse] = np.arange(len(order)), rows
        self.labels, self.counts = cells.labels(name).gather(examples[order]), counts[order]
        self.codes: Array = np.full(len(cells), EMPTY, np.int32)
        self.codes[rows] = places[inverse]
        self.size = int(self.counts.sum())
        self.words = {word for word in words_of(name) if not word.isdigit()}
        self.kind: Kind = kind_of(cells.as_read(name).alias(name)) if self.size else "text"
        if name in cells.time_columns:
            self.kind = "time"

    @property
    def distinct(self) -> int:
        return len(self.labels)

    def says(self, words: Iterable[str]) -> bool:
        """Whether the header has one of these words, or its plural."""
        return not {*self.words, *(word.removesuffix("s") for word in self.words)}.isdisjoint(words)

    @cached_property
    def length(self) -> float:
        """Of a filled cell, on average."""
        return self.labels.str.len_chars().to_numpy() @ self.counts / self.size

    def matches(self, pattern: str) -> pl.Series:
        return self.labels.str.contains(pattern)

    def share(self, of_labels: pl.Series) -> float:
        """The share of the filled cells whose label is marked."""
        return self.counts[of_labels.to_numpy()].sum() / max(self.size, 1)


@dataclass
class Sample:
    """New records only: amendments and cancellations fill other columns."""

    cells: Cells
    feed: FeedSettings
    action: ActionColumn | None

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def columns(self) -> list[SampledColumn]:
        """Those that a rule may name. A record is rejected if a column that a rule names is very long."""
        names = [name for name in self.cells.raw.columns if name and _is_short(self.cells.as_sent(name))]
        fields = self.feed.fields
        passed_over = {self.action and self.action.name, fields.time_of_day, *fields.ignore}
        names = [name for name in names if name not in passed_over]
        return [column for name in names if (column := SampledColumn(name, self.cells)).size]

    def named(self, name: str | None) -> SampledColumn | None:
        return next((column for column in self.columns if column.name == name), None)

    @cached_property
    def reporter(self) -> SampledColumn | None:
        return self.named(self.feed.fields.reporter)

    @cached_property
    def measures(self) -> list[SampledColumn]:
        """The columns of amounts, rates and quantities, as against codes: the configured first, then the fullest."""
        values = self.feed.fields.values
        numbers = [column for column in self.columns if column.kind == "number" or column.name in values]
        measures = [
            column
            for column in numbers
            if column.name in values or is_measure(Column(self.cells.numbers(column.name).alias(column.name)))
        ]
        return sorted(measures, key=lambda column: (column.name not in values, -column.size))

    @cached_property
    def labelled(self) -> list[SampledColumn]:
        """The columns of names and codes."""
        return [column for column in self.columns if column.kind != "time" and column not in self.measures]

    @cached_property
    def categories(self) -> list[SampledColumn]:
        """The columns that may say what kind of record this is. Who sent it is no such thing."""
        return [
            column
            for column in self.labelled
            if column is not self.reporter
            and column.distinct <= min(MOST_KINDS, column.size / 3)
            and column.counts[0] < len(self)
        ]

    def numbers(self, column: SampledColumn) -> Array:
        return self.cells.numbers(column.name).to_numpy()


def _is_short(cells: pl.Series) -> bool:
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object, pl.Null):
        return False
    return cells.dtype != pl.String or not (cells.str.len_bytes() > MOST_FIELD_BYTES // 2).any()


def evenly(rows: Array, most: int) -> Array:
    """At most so many of the rows, from all over."""
    return rows[:: len(rows) // most + 1]

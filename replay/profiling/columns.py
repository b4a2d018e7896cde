"""What is known of a column, and the record of a choice between columns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from oddlot._replay.reading.kinds import words_of


@dataclass(eq=False)
class Column:
    """A sample of one column, typed as the reader types it."""

    cells: pl.Series

    @property
    def name(self) -> str:
        return self.cells.name

    @cached_property
    def words(self) -> list[str]:
        return [word for word in words_of(self.name) if not word.isdigit()]

    @cached_property
    def present(self) -> pl.Series:
        return self.cells.drop_nulls()

    @property
    def filled(self) -> float:
        return len(self.present) / len(self.cells)

    @cached_property
    def distinct(self) -> int:
        return self.present.n_unique()

    @property
    def is_time(self) -> bool:
        return self.cells.dtype == pl.Datetime

    @property
    def is_number(self) -> bool:
        return self.cells.dtype.is_numeric()

    @cached_property
    def is_whole(self) -> bool:
        return self.is_number and bool((self.present == self.present.floor()).all())

    @property
    def is_label(self) -> bool:
        return self.cells.dtype == pl.String or self.is_whole

    def says(self, words: Iterable[str]) -> bool:
        """Whether the header has one of these words, or its plural."""
        return not {*self.words, *(word.removesuffix("s") for word in self.words)}.isdisjoint(words)

    def matching(self, pattern: str) -> float:
        """The share of filled cells whose text matches."""
        return share(self.present.head(2000).cast(pl.String).str.contains(pattern))


def share(flags: pl.Series) -> float:
    return flags.sum() / max(flags.count(), 1)  # type: ignore[return-value]


@dataclass
class Choice:
    """What a key of [fields] was set to, why, and why not something else."""

    key: str
    value: Any  # None leaves the key out.
    reason: str
    others: dict[str, str] = field(default_factory=dict)
    lack: str | None = None  # If no column can serve and a feed needs one, what to tell the user.

    @property
    def is_set(self) -> bool:
        return self.value is not None

"""Finding the columns that a loader adds, such as a time of loading, by their alone telling copies apart."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from oddlot._monitor.cells import parse_labels
from oddlot._monitor.cells.times import DAY
from oddlot._replay.profiling.columns import Choice, Column, share
from oddlot._replay.profiling.identity import Actions
from oddlot._replay.profiling.times import EVENT, TERMS
from oddlot._replay.reading import FeedFiles
from oddlot._replay.reading.order import stack

FEWEST_COPIES = 3  # One or two may be amendments.
MOST_IDS_SAMPLED, MOST_IDS_COMPARED = 200, 20_000
NEARLY_ALL = 0.9
# Rows that alternate, as a trade's legs or instalments do, have far more runs than values.
MOST_RUNS_A_VALUE = 1.2


@dataclass
class StampFinder:
    """`free` holds the sampled columns that the draft does not score or group by."""

    free: list[Column]
    time: pl.Series
    actions: Actions | None
    cursor: str | None

    def may_explain(self, sample: pl.DataFrame, name: str) -> bool:
        """Whether this id's first repeats in the sample are all copies."""
        rows = self._ordinary(sample)
        repeated = rows[name].filter(~rows[name].is_first_distinct()).head(MOST_IDS_SAMPLED)
        return self._are_stamps(self._differences(rows.filter(rows[name].is_in(repeated.implode())), name)[0])

    def choose(self, feed: FeedFiles, name: str, repeated: pl.Series) -> Choice | None:
        """`repeated` has the hashes of the ids that repeat, and `feed` gives all columns."""
        wanted = repeated.sort().head(MOST_IDS_COMPARED).implode()
        rows = stack(frame.filter(parse_labels(frame[name]).hash().is_in(wanted)) for frame in feed.frames())
        differences, copies = self._differences(self._ordinary(rows), name)
        is_stamped = max(differences.values(), default=0) >= max(FEWEST_COPIES, NEARLY_ALL * copies)
        if not is_stamped or not self._are_stamps(differences):
            return None
        return Choice("ignore", list(differences), "rises with each load, and alone tells the copies of a record apart")

    def _ordinary(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.filter(self.actions.is_ordinary(rows[self.actions.column.name])) if self.actions else rows

    def _differences(self, rows: pl.DataFrame, name: str) -> tuple[dict[str, int], int]:
        """How many repeats differ from the first row with their id, by column; and how many repeats there are."""
        rows = rows.filter(rows[name].is_not_null())
        _, firsts, ids = np.unique(parse_labels(rows[name]).hash(), return_index=True, return_inverse=True)
        labels = {cells.name: parse_labels(cells) for cells in rows if cells.name != self.cursor}
        counts = {column: int(cells.ne_missing(cells.gather(firsts[ids])).sum()) for column, cells in labels.items()}
        return {column: count for column, count in counts.items() if count}, len(rows) - len(firsts)

    def _are_stamps(self, names: dict[str, int]) -> bool:
        free = {column.name: column for column in self.free}
        return all(name in free and self._is_stamp(free[name]) for name in names)

    def _is_stamp(self, column: Column) -> bool:
        """A name can only speak against it."""
        if column.filled < 0.99 or not (column.is_time or column.is_label):
            return False
        if column.is_time and self.time.dtype == pl.Datetime:
            # A day allows for time zones, and for a stamp that is only a date.
            is_later = share(column.cells.to_physical() + DAY > self.time.to_physical()) >= NEARLY_ALL
            if not is_later or column.says(EVENT | TERMS):
                return False
        return column.matching("[0-9]") == 1 and _follows_the_rows(column)


def _follows_the_rows(column: Column) -> bool:
    """Whether it comes in one run for each value, as a batch's name does, or rises or falls through the file."""
    cells = column.present
    if column.distinct <= len(cells) / 5 and len(cells.rle()) <= MOST_RUNS_A_VALUE * column.distinct:
        return True
    return column.distinct > 1 and abs(np.corrcoef(cells.rank(), np.arange(len(cells)))[0, 1]) >= NEARLY_ALL

"""Reads a sample of bounded size, in which to look for rules."""

import numpy as np
import polars as pl

from oddlot._monitor.cells import canonical_text, parse_times
from oddlot._monitor.cells.parsed import Cells
from oddlot._monitor.settings.formats import Formats
from oddlot._replay.reading import FeedFiles
from oddlot._replay.reading.order import stack

MOST_ROWS = 200_000
MOST_CELLS = 25_000_000
# The sample is of runs of records, as repeats and the records of one customer lie close together.
RUN = 500
_BESIDE = "__sample "  # Begins the names of columns that are not the feed's.
_RUN = _BESIDE
_DAY_AND_MONTH = r"^[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2}"


def sampled_cells(feed: FeedFiles) -> Cells:
    """Every record that has a time or, of a large feed, runs of records from all over it."""
    config, frames, count, step = feed.config, [], 0, 1
    typed = {name: _BESIDE + name for name in (*config.fields.values, *config.time_columns)}
    for raw, written in feed.cells():
        texts = [(written[name] if name in written else canonical_text(raw[name])).alias(typed[name]) for name in typed]
        runs = pl.Series(_RUN, (count + np.arange(len(raw))) // RUN)
        has_time = raw[config.fields.time].is_not_null() if config.fields.time else True
        frames.append(raw.hstack([*texts, runs]).filter((runs % step == 0) & has_time))
        count += len(raw)
        while sum(map(len, frames)) > max(2 * RUN, min(MOST_ROWS, MOST_CELLS // raw.width)):
            step *= 2
            frames = [frame.filter(frame[_RUN] % step == 0) for frame in frames]
    frame = stack(frames).rechunk()
    raw = pl.DataFrame([cells for cells in frame if not cells.name.startswith(_BESIDE)])
    dates = [times for cells in raw if (times := _dates_in_their_order(cells, config.formats)) is not None]
    written = {name: frame[alias] for name, alias in typed.items()} | {times.name: raw[times.name] for times in dates}
    return Cells(raw.with_columns(dates), config, written)


def _dates_in_their_order(cells: pl.Series, formats: Formats) -> pl.Series | None:
    """Dates such as 25/01/2024 as the reader would type them, where no configured column has settled the order."""
    if formats.date_order or cells.dtype != pl.String:
        return None
    if not cells.drop_nulls().head(20).str.contains(_DAY_AND_MONTH).any():
        return None
    orders = (formats.model_copy(update={"date_order": order}) for order in ("day-first", "month-first"))
    times = max((parse_times(cells, order) for order in orders), key=pl.Series.count)
    return times if times.count() > cells.count() / 2 else None

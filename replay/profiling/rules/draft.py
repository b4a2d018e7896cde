"""Looks for rules in a sample, keeps the best, and tries those on all of the data."""

from itertools import chain

import numpy as np
import polars as pl

from oddlot._monitor.cells import canonical_text, parse_times
from oddlot._monitor.cells.parsed import Cells
from oddlot._monitor.config import Config
from oddlot._monitor.settings.formats import Formats
from oddlot._replay.profiling.identity import CANCELLING, NEW
from oddlot._replay.profiling.rules.candidates import FEWEST_JUDGED
from oddlot._replay.profiling.rules.choosing import choose
from oddlot._replay.profiling.rules.codes import code_rules, unreadable_number_rules
from oddlot._replay.profiling.rules.dates import date_rules
from oddlot._replay.profiling.rules.filled import amendment_rules, filled_rules
from oddlot._replay.profiling.rules.formulas import formula_rules
from oddlot._replay.profiling.rules.names import name_rules
from oddlot._replay.profiling.rules.numbers import number_rules
from oddlot._replay.profiling.rules.repeats import repeat_rules
from oddlot._replay.profiling.rules.sample import ActionColumn, Sample
from oddlot._replay.profiling.rules.trial import DraftedRules, try_rules
from oddlot._replay.reading import FeedFiles
from oddlot._replay.reading.inference import UndecidedError
from oddlot._replay.reading.order import stack
from oddlot._replay.reading.sources import Sources
from oddlot._replay.reading.table import fold

MOST_RULES = 40
MOST_WITH_UNBROKEN = 25  # Past this place, a rule must have found something.
MOST_SAMPLED_ROWS = 200_000
MOST_SAMPLED_CELLS = 25_000_000
# The sample is of runs of records, as repeats and the records of one customer lie close together.
RUN = 500
_INTERNAL = "__sample "
_RUN = f"{_INTERNAL}"
FINDERS = (
    number_rules,
    date_rules,
    formula_rules,
    code_rules,
    unreadable_number_rules,
    name_rules,
    repeat_rules,
    filled_rules,
)


def draft_rules(sources: Sources, config: Config, action_column: str | None) -> DraftedRules:
    """The rules, best first. `action_column` tells new records from others, whether or not `config` names it."""
    everything = _sampled(FeedFiles(sources, config, whole=True))
    action = _action_column(everything, action_column)
    cells = everything
    if action:
        cells = everything.rows(everything.labels(action.name).is_in(action.new).arg_true().to_numpy())
    if len(cells) < FEWEST_JUDGED:
        return DraftedRules([], {})
    sample = Sample(cells, config, action)
    candidates = choose(sample, chain.from_iterable(find(sample) for find in FINDERS))
    candidates += amendment_rules(everything, config, action) if action else []
    # The trial drops a few, so it takes some in reserve.
    candidates = sorted(candidates, key=lambda candidate: -candidate.merit)[: MOST_RULES * 5 // 4]
    while candidates:
        try:
            rules, formats = try_rules(sources, config, action, candidates)
            rules = [rule for place, rule in enumerate(rules) if rule.broken or place < MOST_WITH_UNBROKEN]
            return DraftedRules(rules[:MOST_RULES], formats)
        except UndecidedError as error:
            # A rule on a column that can be read in two ways would stop every replay with a question.
            clear = [each for each in candidates if fold(error.column) not in map(fold, each.rule.columns)]
            if len(clear) == len(candidates):
                raise
            candidates = clear
    return DraftedRules([], {})


def _sampled(feed: FeedFiles) -> Cells:
    """Every record that has a time or, of a large feed, runs of records from all over it."""
    config, frames, count, step = feed.config, [], 0, 1
    typed: dict[str, str] = {}
    for raw, written in feed.cells():
        typed |= {name: f"{_INTERNAL}{name}" for name in (*config.fields.values, *config.time_columns)}
        texts = [(written[name] if name in written else canonical_text(raw[name])).alias(typed[name]) for name in typed]
        runs = pl.Series(_RUN, (count + np.arange(len(raw))) // RUN)
        frames.append(raw.hstack([*texts, runs]).filter(raw[config.fields.time].is_not_null() & (runs % step == 0)))
        count += len(raw)
        while sum(map(len, frames)) > max(2 * RUN, min(MOST_SAMPLED_ROWS, MOST_SAMPLED_CELLS // raw.width)):
            step *= 2
            frames = [frame.filter(frame[_RUN] % step == 0) for frame in frames]
    frame = stack(frames).rechunk()
    raw = pl.DataFrame([cells for cells in frame if not cells.name.startswith(_INTERNAL)])
    written = {name: frame[alias] for name, alias in typed.items()}
    dates = (
        []
        if config.formats.date_order
        else [times for cells in raw if (times := _dates_in_their_order(cells, config.formats)) is not None]
    )
    return Cells(raw.with_columns(dates), config, written | {times.name: raw[times.name] for times in dates})


def _dates_in_their_order(cells: pl.Series, formats: Formats) -> pl.Series | None:
    """Dates such as 25/01/2024 as the reader would type them, where no configured column has settled the order."""
    if (
        cells.dtype != pl.String
        or not cells.drop_nulls().head(20).str.contains(r"^[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2}").any()
    ):
        return None
    readings = [
        parse_times(cells, formats.model_copy(update={"date_order": order})) for order in ("day-first", "month-first")
    ]
    return max(readings, key=lambda times: times.count())


def _action_column(cells: Cells, name: str | None) -> ActionColumn | None:
    if name is None:
        return None
    codes = cells.labels(name).drop_nulls().unique().sort().to_list()
    new = [code for code in codes if code.upper() in NEW]
    cancelling = CANCELLING | {code.upper() for code in cells.feed.corrections.cancel}
    return ActionColumn(name, new, cancelling) if new else None

"""Candidates on columns that are filled: always, beside another, or for some values of another."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from oddlot._monitor.cells.parsed import Cells
from oddlot._monitor.settings import FeedSettings
from oddlot._replay.profiling.rules.candidates import FEWEST_JUDGED, MOST_BROKEN, Candidate, Exceptions, Merit
from oddlot._replay.profiling.rules.sample import EMPTY, ActionColumn, Sample, SampledColumn, evenly

PROBED_ROWS = 30_000
MOST_CONDITIONS = 2_000
MOST_CONDITION_VALUES = 20
MOST_CHOICES = 70  # Of a column whose values can be conditions.
# A condition explains a column if it covers this share of the records that fill it.
EXPLAINED = 0.95


def filled_rules(sample: Sample) -> Iterator[Candidate]:
    fields = sample.feed.fields
    central = {fields.id, fields.reporter}
    # Where records fill different columns, a kind that is yet to come may rightly leave out any.
    if np.mean([column.size > 0.9 * len(sample) for column in sample.columns]) > 0.7:
        central |= {*fields.values, *(name for level in fields.levels for name in level)}
    sometimes = []
    for column in sample.columns:
        if column.size >= (1 - MOST_BROKEN) * len(sample):
            # A record with no time, or with no value at all, is rejected instead.
            if column.name not in (fields.time, fields.action) and [column.name] != fields.values:
                keys = {"field": column.name, "required": True}
                if column.name in central:
                    yield Candidate(keys, Merit.STRONG, exceptions=Exceptions.LISTED)
                else:
                    yield Candidate(keys, Merit.LIKELY, exceptions=Exceptions.FATAL, guards=False)
        elif column.size >= FEWEST_JUDGED:
            sometimes.append(column)
    if not sometimes:
        return
    rows = evenly(np.arange(len(sample)), PROBED_ROWS)
    filled = np.array([column.filled[rows] for column in sometimes], np.float32)
    together = filled @ filled.T
    choices = _choices(sample)
    by_value = np.array([column.codes[rows] == code for column, code in choices], np.float32).reshape(-1, len(rows))
    with_value = (filled @ by_value.T) >= (1 - 2 * MOST_BROKEN) * by_value.sum(axis=1)
    for at, column in enumerate(sometimes):
        leaders = [
            sometimes[other] for other in np.flatnonzero(together[at] >= (1 - 2 * MOST_BROKEN) * together.diagonal())
        ]
        deciders = dict.fromkeys(choices[choice][0] for choice in np.flatnonzero(with_value[at]))
        found = [_beside(column, leader, sometimes.index(leader) < at) for leader in leaders if leader is not column]
        found += [_for_values(column, decider) for decider in deciders if decider is not column]
        if best := max(filter(None, found), key=lambda candidate: (candidate.merit, candidate.guards), default=None):
            yield best


def _choices(sample: Sample) -> list[tuple[SampledColumn, int]]:
    """The values that may be conditions. They are of well-filled columns, as a product or a type is."""
    columns = [column for column in sample.categories if column.size > len(sample) / 2]
    columns = sorted((c for c in columns if 1 < c.distinct <= MOST_CHOICES), key=lambda column: column.distinct)
    choices = [(column, int(code)) for column in columns for code in np.flatnonzero(column.counts >= FEWEST_JUDGED / 2)]
    return choices[:MOST_CONDITIONS]


def _beside(column: SampledColumn, leader: SampledColumn, is_later: bool) -> Candidate | None:
    """A column that qualifies another, as "Spread notation" does "Spread", or that comes only with it."""
    both = np.count_nonzero(column.filled & leader.filled)
    keys = {"field": column.name, "required": True, "when_filled": leader.name}
    if both < (1 - MOST_BROKEN) * leader.size:
        return None
    if _qualifies(column, leader):
        return Candidate(keys, Merit.STRONG, exceptions=Exceptions.LISTED)
    if both >= 0.98 * column.size:
        # Of two that have always come together, the later column guards the earlier, if their names are akin.
        guards = is_later and bool(column.words & leader.words)
        return Candidate(keys, Merit.LIKELY, exceptions=Exceptions.FATAL, guards=guards)
    return None


def _qualifies(column: SampledColumn, other: SampledColumn) -> bool:
    return bool(other.words) and other.words < column.words


def _for_values(column: SampledColumn, decider: SampledColumn) -> Candidate | None:
    filling = np.bincount(decider.codes[column.filled & (decider.codes != EMPTY)], minlength=decider.distinct)
    codes = np.flatnonzero((filling >= (1 - 3 * MOST_BROKEN) * decider.counts) & (filling >= FEWEST_JUDGED / 2))
    # If nearly every value asks for the column, it is the decider's presence that does, not its value.
    is_by_value = decider.counts[codes].sum() < 0.95 * decider.size
    is_by_value &= column.size >= MOST_BROKEN * len(column.filled)  # In a rare column, it may be chance.
    if not is_by_value or len(codes) > MOST_CONDITION_VALUES or filling[codes].sum() < EXPLAINED * column.size:
        return None
    keys = {"field": column.name, "required": True, "when": {decider.name: decider.labels.gather(codes).to_list()}}
    return Candidate(keys, Merit.STRONG, exceptions=Exceptions.LISTED)


def amendment_rules(everything: Cells, feed: FeedSettings, action: ActionColumn) -> list[Candidate]:
    """An amendment names the record that it amends."""
    if not (reference := feed.fields.reference):
        return []
    actions = pl.DataFrame({"action": everything.labels(action.name), "filled": everything.filled(reference)})
    shares = actions.drop_nulls().group_by("action").agg(pl.len(), pl.col("filled").mean()).sort("action")
    codes = shares.filter(pl.col("len") >= FEWEST_JUDGED, pl.col("filled") >= 1 - MOST_BROKEN)["action"]
    amending = [code for code in codes if code not in action.new and code.upper() not in action.cancelling]
    keys = {"field": reference, "required": True, "when": {action.name: amending}}
    return [Candidate(keys, Merit.STRONG)] if amending else []

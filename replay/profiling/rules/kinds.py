"""Whether a rule's breaches look like errors, or like a legitimate kind of record."""

import numpy as np
from scipy.special import bdtrc

from oddlot._detectors.state import Array
from oddlot._monitor.settings.rules import Rule
from oddlot._replay.profiling.rules.sample import EMPTY, Sample, SampledColumn

# A value marks a kind of record that rightly breaks a rule if so many of its records do, and such a share of them.
FEWEST_OF_A_KIND, SHARE_OF_A_KIND = 5, 0.3
# A large feed has a few records that are wrong in every column, as when a row is shifted. They are no kind.
FEWEST_IN_A_LARGE_FEED, LARGE_FEED = 25, 10_000
TIMES_THE_RATE, CHANCE = 4, 0.01


def gather(sample: Sample, judged: Array, broken: Array) -> bool:
    """Whether half of the breaches lie in kinds of record that have far more of them than chance would give."""
    rows = np.flatnonzero(broken)
    rate = len(rows) / np.count_nonzero(judged)
    for column in sample.categories if len(rows) else ():
        breaches, records = _counts(column, rows), _counts(column, judged)
        is_unlikely = bdtrc(breaches - 1, records, rate) * column.distinct * len(sample.categories) < CHANCE
        if breaches[is_unlikely & (breaches >= TIMES_THE_RATE * rate * records)].sum() >= len(rows) / 2:
            return True
    return False


def legitimate_kind(sample: Sample, rule: Rule, judged: Array, broken: Array) -> tuple[SampledColumn, Array] | None:
    """The column, and its values, that explain the most breaches, if any explains many."""
    rows = np.flatnonzero(broken)
    best, most = None, 0.3 * len(rows)
    for column in sample.categories if len(rows) >= FEWEST_OF_A_KIND else ():
        breaches = _counts(column, rows)
        if column.name in (rule.field, *rule.unless) or breaches[breaches >= FEWEST_OF_A_KIND].sum() <= most:
            continue
        shares = breaches / np.maximum(_counts(column, judged), 1)
        is_kind = (breaches >= FEWEST_OF_A_KIND) & (shares >= SHARE_OF_A_KIND)
        if len(sample) > LARGE_FEED and column.name not in rule.when_filled:
            is_kind &= column.counts >= FEWEST_IN_A_LARGE_FEED
        for code in np.flatnonzero(is_kind):
            # A kind that never fills a column has no use for it, whoever sends it.
            is_kind[code] = (rule.required and shares[code] > 0.9) or _is_shared(
                sample, rows[column.codes[rows] == code]
            )
        if breaches[is_kind].sum() > most:
            best, most = (column, np.flatnonzero(is_kind)), breaches[is_kind].sum()
    return best


def of_a_kind(sample: Sample, column: SampledColumn, marked: Array) -> Array:
    """Those of the marked records whose kind, by some other column, is mostly marked. Typos fall anywhere."""
    rows, found = np.flatnonzero(marked), np.zeros(len(marked), np.bool_)
    for other in sample.categories if len(rows) >= 3 else ():
        counts = _counts(other, rows)
        if other is not column and (is_kind := (counts >= 3) & (counts >= 0.7 * other.counts)).any():
            found[rows] |= is_kind[other.codes[rows]] & other.filled[rows]
    return found


def _counts(column: SampledColumn, rows: Array) -> Array:
    return np.bincount(column.codes[rows] - EMPTY, minlength=column.distinct + 1)[1:]


def _is_shared(sample: Sample, rows: Array) -> bool:
    """What one reporter alone does may be its fault. What several do is the nature of the record."""
    reporter = sample.reporter
    return reporter is None or reporter.distinct == 1 or int(np.count_nonzero(_counts(reporter, rows))) > 1

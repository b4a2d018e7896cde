"""Candidates in which one column determines another, as a code does a name."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from oddlot._detectors.state import Array
from oddlot._monitor.rules.codes import is_misspelling
from oddlot._replay.profiling.rules.candidates import FEWEST_JUDGED, MOST_BROKEN, MOST_MISTYPED, Candidate, Merit
from oddlot._replay.profiling.rules.kinds import gather, of_a_kind
from oddlot._replay.profiling.rules.sample import EMPTY, Sample, SampledColumn, evenly

MOST_KEYS = 40
PROBED_PAIRS = 2_000
SMALLEST_GROUP = 3  # Of records with one key. In a smaller one, no value is the usual.
FEWEST_GROUPS, FEWEST_GROUPS_WITHOUT_TYPOS = 4, 8
AGREEMENT = 0.9
MOST = 0.7
USUAL_TIMES_RARE = 4  # A spelling is this many times as common as its misspelling.
SHORT_CODE = 4  # Up to this many characters, one changed letter often gives another true code.
MOST_MISNAMED = 0.05


class Dependency(NamedTuple):
    key: SampledColumn
    column: SampledColumn
    usual: Array  # The column's commonest code for each of the key's.
    judged: Array  # Which records are in groups that are large enough,
    broken: Array  # and which of those have another code.


def find_dependencies(sample: Sample) -> list[Dependency]:
    columns = [column for column in sample.labelled if 1 < column.distinct <= column.size / 2]
    keys = [
        column
        for column in sorted(columns, key=lambda column: -column.size)
        if _groups(column) >= FEWEST_GROUPS and column.counts[: _groups(column)].sum() >= MOST * column.size
    ]
    found, codes = [], np.array([column.codes for column in columns])
    for key in keys[:MOST_KEYS]:
        # Pairs of records with one key tell cheaply, for all columns at once, which are worth a closer look.
        rows = np.random.default_rng(0).permutation(np.flatnonzero(key.filled))
        rows = rows[np.argsort(key.codes[rows], kind="stable")]
        pairs = evenly(np.flatnonzero(key.codes[rows[1:]] == key.codes[rows[:-1]]), PROBED_PAIRS)
        first, second = codes[:, rows[pairs]], codes[:, rows[pairs + 1]]
        both = (first != EMPTY) & (second != EMPTY)
        agreeing, compared = (both & (first == second)).sum(axis=1), both.sum(axis=1)
        for at in np.flatnonzero((agreeing >= AGREEMENT**2 * compared) & (compared >= len(pairs) / 4)):
            if columns[at] is not key and (dependency := _dependency(key, columns[at])):
                found.append(dependency)
    return found


def _groups(key: SampledColumn) -> int:
    return int(np.count_nonzero(key.counts >= SMALLEST_GROUP))


def _dependency(key: SampledColumn, column: SampledColumn) -> Dependency | None:
    both = key.filled & column.filled
    pairs = key.codes[both].astype(np.int64) * column.distinct + column.codes[both]
    pairs, counts = np.unique(pairs, return_counts=True)
    pairs, usual = pairs[np.argsort(counts, kind="stable")], np.full(key.distinct, EMPTY)
    usual[pairs // column.distinct] = pairs % column.distinct  # The last, and so the commonest, stays.
    judged = both & (np.bincount(key.codes[both], minlength=key.distinct)[key.codes] >= SMALLEST_GROUP)
    broken = judged & (column.codes != usual[key.codes])
    if judged.sum() < max(FEWEST_JUDGED, MOST * both.sum()) or broken.sum() > (1 - AGREEMENT) * judged.sum():
        return None
    # The key must tell more than "take the commonest value" does.
    unlike_commonest = judged.sum() - np.bincount(column.codes[judged]).max()
    return Dependency(key, column, usual, judged, broken) if broken.sum() < MOST * unlike_commonest else None


def dependency_rules(sample: Sample, dependencies: list[Dependency]) -> Iterator[Candidate]:
    """For each column, the rule with the best key."""
    pairs = {(each.key, each.column) for each in dependencies}
    best: dict[SampledColumn, tuple[tuple[int, float], Candidate]] = {}
    for each in dependencies:
        key, column, is_mutual = each.key, each.column, (each.column, each.key) in pairs
        strays, typos = _strays_and_typos(each)
        if candidate := _candidate(sample, each, is_mutual, strays, typos):
            # A good key covers many records, in large groups, and leaves few breaches that are no typos.
            unexplained = (each.broken.sum() - typos) / each.judged.sum()
            fitness = is_mutual + each.judged.sum() / column.size - key.distinct / key.size - 10 * unexplained
            if column not in best or (candidate.merit, fitness) > best[column][0]:
                best[column] = (candidate.merit, fitness), candidate
    return (candidate for _, candidate in best.values())


def _strays_and_typos(dependency: Dependency) -> tuple[int, int]:
    """How many breaches have a value that their key had once or twice, and how many misspell the usual one."""
    key, column, usual, _, broken = dependency
    (keys, codes), counts = np.unique(np.array([key.codes[broken], column.codes[broken]]), axis=1, return_counts=True)
    texts, rights = column.labels.gather(codes), column.labels.gather(usual[keys])
    # A second value that comes often is another true one: a key with two names, or one that has been renamed.
    is_stray = counts * USUAL_TIMES_RARE <= np.maximum(key.counts[keys], USUAL_TIMES_RARE)
    is_true_code = (texts.str.len_chars() <= SHORT_CODE).to_numpy() & np.isin(codes, usual[: _groups(key)])
    is_rarer = 2 * column.counts[codes] <= column.counts[usual[keys]]
    is_slip = [
        len(right) > 1 and text.lower() != right.lower() and is_misspelling(text, right)
        for text, right in zip(texts, rights, strict=True)
    ]
    is_typo = is_stray & is_rarer & ~is_true_code & np.array(is_slip, np.bool_)
    return counts[is_stray & (counts < SMALLEST_GROUP)].sum(), counts[is_typo].sum()


def _candidate(sample: Sample, dependency: Dependency, is_mutual: bool, strays: int, typos: int) -> Candidate | None:
    key, column, _, judged, broken = dependency
    keys, breaches = {"field": column.name, "determined_by": key.name}, broken.sum()
    if of_a_kind(sample, column, broken).sum() > breaches / 5:
        return None
    if typos >= max(2, MOST * breaches):
        return Candidate(keys, Merit.CERTAIN, MOST_MISTYPED)
    if strays < MOST * breaches or _groups(key) < FEWEST_GROUPS_WITHOUT_TYPOS:
        return None
    if is_mutual:
        # One way round is enough: the code determines the name.
        is_name = (column.length, column.name) > (key.length, key.name) and column.length > SHORT_CODE
        return Candidate(keys, Merit.STRONG, MOST_MISNAMED) if is_name else None
    is_general = judged.mean() > 0.5 and column.counts[0] < MOST * column.size
    if is_general and 0 < breaches <= MOST_BROKEN * judged.sum() and not gather(sample, judged, broken):
        return Candidate(keys, Merit.LIKELY)
    return None

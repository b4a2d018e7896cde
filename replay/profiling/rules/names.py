"""Candidates on names: their spellings, and the columns that determine them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from oddlot._detectors.state import Array
from oddlot._monitor.rules.codes import is_misspelling, meant_spellings
from oddlot._monitor.rules.judging import flags
from oddlot._replay.profiling.rules.candidates import FEWEST_JUDGED, MOST_BROKEN, MOST_MISTYPED, Candidate, Merit
from oddlot._replay.profiling.rules.codes import standard_of
from oddlot._replay.profiling.rules.kinds import gather, of_a_kind
from oddlot._replay.profiling.rules.sample import EMPTY, Sample, SampledColumn, evenly

MOST_SPELLINGS = 120
USUAL_TIMES_RARE = 4  # A spelling is this many times as common as its misspelling.
SHORT_CODE = 4  # Up to this many characters, one changed letter often gives another true code.
_LONG_WORD = re.compile(rf"\b[^\W\d_]{{{SHORT_CODE + 1},}}\b")
FEWEST_MISTYPED_CODES = 3
PROBED_PAIRS = 2_000
MOST_KEYS = 40
FEWEST_GROUPS = 4
FEWEST_GROUPS_WITHOUT_TYPOS = 8
AGREEMENT = 0.9


class _Dependency(NamedTuple):
    key: SampledColumn
    column: SampledColumn
    usual: Array  # The column's commonest code for each of the key's.
    judged: Array  # The rows in groups of three or more,
    broken: Array  # and those of them with another code.


def name_rules(sample: Sample) -> Iterator[Candidate]:
    columns = [column for column in sample.labelled if column.size >= FEWEST_JUDGED]
    dependencies = _dependencies([column for column in columns if 1 < column.distinct <= column.size / 2])
    for column in columns:
        found = [
            pair for each in dependencies if each.column is column and (pair := _determined(sample, each, dependencies))
        ]
        if found:
            yield max(found, key=lambda pair: (pair[1].merit, pair[0]))[1]
        if spelled := _spellings(column, sample, dependencies):
            yield spelled


def _dependencies(columns: list[SampledColumn]) -> list[_Dependency]:
    keys = [
        column
        for column in sorted(columns, key=lambda column: -column.size)
        if np.count_nonzero(column.counts >= 3) >= FEWEST_GROUPS
        and column.counts[column.counts >= 3].sum() >= 0.7 * column.size
    ]
    found = []
    codes = np.array([column.codes for column in columns])
    for key in keys[:MOST_KEYS]:
        # Two records with the same key tell cheaply, for all columns at once, which are worth a closer look.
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


def _dependency(key: SampledColumn, column: SampledColumn) -> _Dependency | None:
    rows = np.flatnonzero(key.filled & column.filled)
    pairs, counts = np.unique(
        key.codes[rows].astype(np.int64) * column.distinct + column.codes[rows], return_counts=True
    )
    usual = np.full(key.distinct, EMPTY)
    by_count = pairs[np.argsort(counts, kind="stable")]
    usual[by_count // column.distinct] = by_count % column.distinct  # The last, and so the commonest, stays.
    judged = rows[np.bincount(key.codes[rows], minlength=key.distinct)[key.codes[rows]] >= 3]
    broken = judged[column.codes[judged] != usual[key.codes[judged]]]
    if len(judged) < max(FEWEST_JUDGED, 0.7 * len(rows)) or len(broken) > (1 - AGREEMENT) * len(judged):
        return None
    # The key must tell more than "take the commonest value" does.
    unlike_commonest = len(judged) - np.bincount(column.codes[judged]).max()
    is_telling = len(np.unique(usual[key.codes[judged]])) > 1 and len(broken) < 0.7 * unlike_commonest
    return _Dependency(key, column, usual, judged, broken) if is_telling else None


def _determined(
    sample: Sample, dependency: _Dependency, all_of_them: list[_Dependency]
) -> tuple[float, Candidate] | None:
    """The rule, and how good a key it has."""
    key, column, usual, judged, broken = dependency
    pairs, counts = np.unique(np.array([key.codes[broken], column.codes[broken]]), axis=1, return_counts=True)
    # A second value that comes often is another true one: a key with two names, or one that has been renamed.
    is_stray = counts * USUAL_TIMES_RARE <= np.maximum(key.counts[pairs[0]], USUAL_TIMES_RARE)
    is_typo = is_stray & (_length(column) > 1) & (column.counts[pairs[1]] * 2 <= column.counts[usual[pairs[0]]])
    # A short code that some key usually has is a true one, however near to another.
    is_typo &= (column.labels.gather(pairs[1]).str.len_chars() > SHORT_CODE).to_numpy() | ~np.isin(
        pairs[1], usual[key.counts >= 3]
    )
    texts = zip(column.labels.gather(pairs[1]), column.labels.gather(usual[pairs[0]]), strict=True)
    is_typo &= np.array(
        [text.lower() != right.lower() and is_misspelling(text, right) for text, right in texts], np.bool_
    )
    keys = {"field": column.name, "determined_by": key.name}
    is_one_to_one = any(each.key is column and each.column is key for each in all_of_them)
    share = len(broken) / len(judged)
    quality = (
        is_one_to_one + len(judged) / column.size - key.distinct / key.size - 10 * counts[~is_typo].sum() / len(judged)
    )
    is_judged, is_broken = np.zeros((2, len(sample)), np.bool_)
    is_judged[judged] = is_broken[broken] = True
    if np.count_nonzero(of_a_kind(sample, column, is_broken)) > len(broken) / 5:
        return None
    if len(pairs.T) >= 2 and counts[is_typo].sum() >= 0.7 * len(broken):
        return quality, Candidate(keys, Merit.CERTAIN, MOST_MISTYPED)
    is_scattered = counts[is_stray & (counts <= 2)].sum() >= 0.7 * len(broken)
    if not is_scattered or np.count_nonzero(key.counts >= 3) < FEWEST_GROUPS_WITHOUT_TYPOS:
        return None
    if is_one_to_one:
        # One way round is enough: the code determines the name.
        is_name = (_length(column), column.name) > (_length(key), key.name) and _length(column) > SHORT_CODE
        return (
            (quality, Candidate(keys, Merit.STRONG, 5 * MOST_BROKEN)) if is_name and share <= 5 * MOST_BROKEN else None
        )
    if 0 < share <= MOST_BROKEN and column.counts[0] < 0.7 * column.size and len(judged) > len(sample) / 2:
        return None if gather(sample, is_judged, is_broken) else (quality, Candidate(keys, Merit.LIKELY))
    return None


def _length(column: SampledColumn) -> float:
    return column.labels.str.len_chars().to_numpy() @ column.counts / column.size


def _spellings(column: SampledColumn, sample: Sample, dependencies: list[_Dependency]) -> Candidate | None:
    """A list of the values in use, if some rare ones are plainly misspellings of common ones."""
    labels, counts = column.labels, column.counts
    is_wordy = column.share(labels.str.contains(r"\p{L}")) > 0.5 and _length(column) > 1
    if column.distinct > 3 * MOST_SPELLINGS or not is_wordy or standard_of(column):
        return None
    is_suspect, in_a_word = np.zeros((2, column.distinct), np.bool_)
    for count in np.unique(counts[counts * USUAL_TIMES_RARE <= counts[0]]):
        own, usual = labels.filter(counts == count), labels.filter(counts >= USUAL_TIMES_RARE * count)
        meant = meant_spellings(own, usual.to_list())
        # Capitals are a sender's habit.
        is_suspect[counts == count] = flags(meant.str.to_lowercase() != own.str.to_lowercase())
        in_a_word[counts == count] = [
            bool(right) and _is_in_a_word(text, right) for text, right in zip(own, meant, strict=True)
        ]
    if not is_suspect.any():
        return None
    is_suspect &= ~_have_details_of_their_own(column, is_suspect, dependencies)
    is_suspect[column.codes[of_a_kind(sample, column, column.filled & is_suspect[column.codes])]] = False
    # One letter turns USD/INR into USD/IDR. Only typos explain why most rare codes are that near to a common one.
    rare = np.count_nonzero(counts <= counts[is_suspect].max(initial=0))
    if np.count_nonzero(is_suspect) < max(FEWEST_MISTYPED_CODES, 0.7 * rare):
        is_suspect &= in_a_word
    known = labels.filter(~is_suspect)
    if len(known) > MOST_SPELLINGS or not is_suspect.any():
        return None
    merit = Merit.CERTAIN if np.count_nonzero(is_suspect) > 1 else Merit.STRONG
    return Candidate({"field": column.name, "spellings": known.sort().to_list()}, merit, MOST_MISTYPED)


def _is_in_a_word(text: str, spelling: str) -> bool:
    return any(not re.search(rf"\b{word}\b", text.lower()) for word in _LONG_WORD.findall(spelling.lower()))


def _have_details_of_their_own(column: SampledColumn, is_suspect: Array, dependencies: list[_Dependency]) -> Array:
    """For each value, whether other columns bear it out. A mistyped name still has the right one's postcode."""
    unknown, seen = np.zeros((2, column.distinct))
    for each in (each for each in dependencies if each.key is column):
        taken = np.unique(each.usual[~is_suspect])
        if len(taken) > np.count_nonzero(~is_suspect) / 2:
            unknown += (each.usual != EMPTY) & ~np.isin(each.usual, taken)
            seen += each.usual != EMPTY
    return unknown > seen / 2

"""Candidates on names: their spellings, and the columns that determine them."""

import re
from collections.abc import Iterator

import numpy as np

from oddlot._detectors.state import Array
from oddlot._monitor.rules.codes import meant_spellings
from oddlot._replay.profiling.rules.candidates import MOST_MISTYPED, Candidate, Merit
from oddlot._replay.profiling.rules.codes import standard_of
from oddlot._replay.profiling.rules.dependencies import (
    MOST,
    SHORT_CODE,
    USUAL_TIMES_RARE,
    Dependency,
    dependency_rules,
    find_dependencies,
)
from oddlot._replay.profiling.rules.kinds import of_a_kind
from oddlot._replay.profiling.rules.sample import EMPTY, Sample, SampledColumn

MOST_SPELLINGS = 120
MOST_WITH_MISSPELLINGS = 500
FEWEST_MISTYPED_CODES = 3
_LONG_WORD = re.compile(rf"\b[^\W\d_]{{{SHORT_CODE + 1},}}\b")


def name_rules(sample: Sample) -> Iterator[Candidate]:
    dependencies = find_dependencies(sample)
    yield from dependency_rules(sample, dependencies)
    for column in sample.labelled:
        is_wordy = column.distinct <= MOST_WITH_MISSPELLINGS and column.share(column.matches(r"\p{L}{2}")) > 0.9
        if is_wordy and not standard_of(column) and (candidate := _spellings(sample, column, dependencies)):
            yield candidate


def _spellings(sample: Sample, column: SampledColumn, dependencies: list[Dependency]) -> Candidate | None:
    """A list of the values in use, if some rare ones are plainly misspellings of common ones."""
    is_suspect, in_a_word = _suspects(column)
    if not is_suspect.any():
        return None
    is_rare = column.counts <= column.counts[is_suspect].max()
    is_rare[column.codes[of_a_kind(sample, column, column.filled & is_rare[column.codes])]] = False
    is_suspect &= is_rare & ~_have_details_of_their_own(column, is_suspect, dependencies)
    # One letter turns USD/INR into USD/IDR. Only typos explain why most rare codes are that near to a common one.
    if is_suspect.sum() < max(FEWEST_MISTYPED_CODES, MOST * is_rare.sum()):
        is_suspect &= in_a_word
    known = column.labels.filter(~is_suspect)
    if len(known) > MOST_SPELLINGS or not is_suspect.any():
        return None
    merit = Merit.CERTAIN if is_suspect.sum() > 1 else Merit.STRONG
    return Candidate({"field": column.name, "spellings": known.sort().to_list()}, merit, MOST_MISTYPED)


def _suspects(column: SampledColumn) -> tuple[Array, Array]:
    """For each value, whether it misspells a much commoner one, and whether it does so in a long word."""
    labels, counts = column.labels, column.counts
    is_suspect, in_a_word = np.zeros((2, column.distinct), np.bool_)
    for count in np.unique(counts[counts * USUAL_TIMES_RARE <= counts[0]]):
        codes, usual = np.flatnonzero(counts == count), labels.filter(counts >= USUAL_TIMES_RARE * count)
        meant = meant_spellings(labels.gather(codes), usual.to_list()).str.to_lowercase()
        for code, text, right in zip(codes, labels.gather(codes).str.to_lowercase(), meant, strict=True):
            if right and text != right:  # Capitals are a sender's habit.
                is_suspect[code] = True
                in_a_word[code] = not set(_LONG_WORD.findall(right)) <= set(_LONG_WORD.findall(text))
    return is_suspect, in_a_word


def _have_details_of_their_own(column: SampledColumn, is_suspect: Array, dependencies: list[Dependency]) -> Array:
    """For each value, whether other columns bear it out. A mistyped name still has the right one's postcode."""
    unknown, seen = np.zeros((2, column.distinct))
    for each in (each for each in dependencies if each.key is column):
        taken = np.unique(each.usual[~is_suspect])
        if len(taken) > np.count_nonzero(~is_suspect) / 2:
            unknown += (each.usual != EMPTY) & ~np.isin(each.usual, taken)
            seen += each.usual != EMPTY
    return unknown > seen / 2

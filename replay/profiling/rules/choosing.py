"""Keeps the few candidates that are worth a query: no twins, and none that a legitimate kind of record breaks."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from oddlot._detectors.state import Array
from oddlot._monitor.rules.judging import Judgement
from oddlot._replay.profiling.rules.candidates import FEWEST_JUDGED, Candidate, Exceptions, Merit
from oddlot._replay.profiling.rules.kinds import gather, legitimate_kind
from oddlot._replay.profiling.rules.sample import Sample

MOST_EXCEPTIONS = 6
COVERED = 0.6  # A rule adds nothing if better ones raise this share of its breaches.
TYPO_KEYS = {"spellings", "pattern", "standard", "forbidden", "determined_by"}


@dataclass
class _Tried:
    candidate: Candidate
    judged: Array
    broken: Array


def choose(sample: Sample, candidates: Iterable[Candidate]) -> list[Candidate]:
    tried = [result for candidate in _merged(candidates) if (result := _tried(sample, candidate))]
    tried.sort(key=lambda each: (each.candidate.merit, each.broken.any(), each.judged.sum()), reverse=True)
    chosen, covered = [], np.zeros(len(sample), np.bool_)
    for each in tried:
        broken = each.broken
        # In a dirty table, typos in different columns meet in one record by chance.
        chance = covered.mean()
        if not broken.any() or covered[broken].mean() < COVERED + (1 - COVERED) * chance or _stands_alone(each):
            chosen.append(each.candidate)
            covered |= broken
    return chosen


def _stands_alone(tried: _Tried) -> bool:
    """Whether to keep a rule whose breaches others raise too: that may be chance, or it guards an amount or date."""
    candidate = tried.candidate
    is_vital = candidate.merit == Merit.CERTAIN and candidate.keys.keys().isdisjoint(TYPO_KEYS)
    return candidate.guards and (is_vital or np.count_nonzero(tried.broken) == 1)


def _merged(candidates: Iterable[Candidate]) -> list[Candidate]:
    """One rule for a column's typos, so that a cell raises one alert however many tests it fails."""
    merged: dict[object, Candidate] = {}
    for number, candidate in enumerate(candidates):
        name = candidate.field if candidate.keys.keys() - {"field"} <= TYPO_KEYS else number
        if other := merged.get(name):
            if candidate.merit == Merit.LIKELY < other.merit and "determined_by" in candidate.keys:
                continue
            limit = max(other.most_broken, candidate.most_broken)
            candidate = Candidate(other.keys | candidate.keys, max(other.merit, candidate.merit), limit)
        merged[name] = candidate
    return list(merged.values())


def _tried(sample: Sample, candidate: Candidate) -> _Tried | None:
    judgement = Judgement(candidate.rule, sample.cells)
    judged, broken = judgement.judged, judgement.broken
    if np.count_nonzero(judged) < FEWEST_JUDGED or broken.sum() > 3 * candidate.most_broken * judged.sum():
        return None
    if candidate.exceptions == Exceptions.FATAL and gather(sample, judged, broken):
        return None
    if candidate.exceptions == Exceptions.LISTED and (kind := legitimate_kind(sample, candidate.rule, judged, broken)):
        column, codes = kind
        if len(codes) > MOST_EXCEPTIONS:
            return None
        unless = candidate.keys.get("unless", {}) | {column.name: column.labels.gather(codes).to_list()}
        candidate = replace(candidate, keys=candidate.keys | {"unless": unless})
        excepted = np.isin(column.codes, codes)
        judged, broken = judged & ~excepted, broken & ~excepted
        if legitimate_kind(sample, candidate.rule, judged, broken):
            return None
    if broken.sum() > candidate.most_broken * judged.sum():
        return None
    is_worth_a_place = broken.any() or candidate.guards or candidate.rule.has_memory
    return _Tried(candidate, judged, broken) if is_worth_a_place else None

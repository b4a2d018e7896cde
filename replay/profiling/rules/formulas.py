"""Candidates on sums and products."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from oddlot._detectors.state import Array
from oddlot._replay.profiling.rules.candidates import FEWEST_JUDGED, Candidate, Exceptions, Merit
from oddlot._replay.profiling.rules.sample import Sample, SampledColumn, evenly

MOST_COLUMNS = 24
MOST_COLUMNS_FOR_THREE_TERMS = 10
PROBED_ROWS = 300
MOST_BROKEN = 0.025
CENT = 0.01
SUM_TOLERANCES = (0.001, 0.01)
# The last is a factor of 300: beyond cents for dollars, which many markets quote, and short of a lost thousand.
TOLERANCES = (0.001, 0.01, 0.05, 0.25, 1, 19, 299)
MOST_BROKEN_AT_WIDEST = 0.05
NEAR = 0.25
HABIT = 0.002  # A zero or a sign that this share of records has is a way of reporting.


class _Formula(NamedTuple):
    kind: str  # "sum" or "product".
    result: SampledColumn
    terms: tuple[SampledColumn, ...]
    rows: int  # About how many it explains.


def formula_rules(sample: Sample) -> Iterator[Candidate]:
    columns = [column for column in sample.measures if column.distinct > 2][:MOST_COLUMNS]
    numbers = np.array([sample.numbers(column) for column in columns])
    groups: list[tuple[int, ...]] = [*combinations(range(len(columns)), 2)]
    groups += combinations(range(min(len(columns), MOST_COLUMNS_FOR_THREE_TERMS)), 3)
    usable = ~np.isnan(numbers)
    found = [formula for group in groups for formula in _formulas(columns, numbers, usable, list(group))]
    kept: list[_Formula] = []
    for formula in sorted(found, key=lambda formula: (formula.kind != "sum", -formula.rows, len(formula.terms))):
        if not any(_is_twin(sample, formula, other) for other in kept) and (candidate := _fitted(sample, formula)):
            kept.append(formula)
            yield candidate


def _formulas(columns: list[SampledColumn], numbers: Array, usable: Array, group: list[int]) -> Iterator[_Formula]:
    """Every column that is mostly the sum or the product of this group, where it is not simply one of them."""
    rows = np.flatnonzero(usable[group].all(axis=0))
    if len(rows) < FEWEST_JUDGED:
        return
    probe = numbers[:, evenly(rows, PROBED_ROWS)]
    terms, filled = probe[group], ~np.isnan(probe)
    with np.errstate(all="ignore"):
        matches = {"sum": (abs(probe - terms.sum(axis=0)) <= 1.1 * CENT, _differ_from_each(probe, terms, 0))}
        if len(group) == 2:
            matches["product"] = (_are_near(probe, terms.prod(axis=0), NEAR), _differ_from_each(probe, terms, NEAR))
    for kind, (holds, is_telling) in matches.items():
        if kind == "sum":
            is_telling &= (abs(terms) > 2 * CENT).all(axis=0)
        counts, telling = filled.sum(axis=1), (holds & is_telling).sum(axis=1)
        fewest = np.maximum(FEWEST_JUDGED / 2, counts * (0.1 if kind == "sum" else 0.3))
        for at in np.flatnonzero((holds.sum(axis=1) > counts / 2) & (telling >= fewest)):
            if at not in group:
                explained = int(telling[at] * len(rows) / probe.shape[1])
                yield _Formula(kind, columns[at], tuple(columns[term] for term in group), explained)


def _are_near(first: Array, second: Array, tolerance: float) -> Array:
    return abs(abs(first) - abs(second)) <= tolerance * np.minimum(abs(first), abs(second))


def _differ_from_each(probe: Array, terms: Array, tolerance: float) -> Array:
    return np.logical_and.reduce([~_are_near(probe, term, tolerance) for term in terms]) & (probe != 0)


def _is_twin(sample: Sample, formula: _Formula, other: _Formula) -> bool:
    """The same equation solved for another column, or seen through columns that mostly hold the same numbers."""

    def are_alike(first: SampledColumn, second: SampledColumn) -> bool:
        numbers = np.array([sample.numbers(first), sample.numbers(second)])
        # Two columns that are mostly zero have only that in common.
        numbers = numbers[:, ~np.isnan(numbers).any(axis=0) & numbers.any(axis=0)]
        return 2 * np.count_nonzero(_are_near(numbers[0], numbers[1], NEAR)) > numbers.shape[1]

    if formula.kind != other.kind:
        return False
    theirs = (other.result, *other.terms)
    return formula.result is other.result or all(
        any(are_alike(column, their) for their in theirs) for column in (formula.result, *formula.terms)
    )


def _fitted(sample: Sample, formula: _Formula) -> Candidate | None:
    """The rule with the narrowest tolerance that nearly all records meet."""
    keys: dict[str, Any] = {"field": formula.result.name, formula.kind: [term.name for term in formula.terms]}
    found, terms = sample.numbers(formula.result), np.array([sample.numbers(term) for term in formula.terms])
    with np.errstate(all="ignore"):
        expected = terms.sum(axis=0) if formula.kind == "sum" else terms.prod(axis=0)
        judged = np.isfinite(found - expected)
        if formula.kind == "product":
            # A price of 0 beside an amount is a price that was left out.
            for term, values in zip(formula.terms, terms, strict=True):
                if np.mean((values[judged] == 0) & (found[judged] != 0)) > HABIT:
                    keys["unless"] = keys.get("unless", {}) | {term.name: [0]}
                    judged &= values != 0
            if np.mean(found[judged] * expected[judged] < 0) > HABIT:
                keys["ignore_sign"], found, expected = True, abs(found), abs(expected)
        found, expected = found[judged], expected[judged]
        gaps, smaller = abs(found - expected), np.minimum(abs(found), abs(expected))
    # Each step is a rounding and a tolerance.
    steps = [(CENT, 0.0), (1.0 if np.all(found % 1 == 0) else 2 * CENT, 0.0)]
    steps += [(CENT, tolerance) for tolerance in (TOLERANCES if formula.kind == "product" else SUM_TOLERANCES)]
    shares = [np.mean(gaps > rounding * 1.001 + tolerance * smaller) for rounding, tolerance in steps]
    for (rounding, tolerance), share, next_share in zip(steps, shares, [*shares[1:], 1], strict=True):
        if tolerance > NEAR and formula.result.name not in sample.feed.fields.values:
            return None  # So loose a rule may be an accident, and is worth that risk only for a watched amount.
        limit = MOST_BROKEN_AT_WIDEST if tolerance == TOLERANCES[-1] else MOST_BROKEN
        # Breaches that the next step would clear are the tail of the ordinary, not errors.
        is_tail = tolerance < NEAR and next_share < 0.8 * share
        if share <= limit and not is_tail:
            keys |= {"tolerance": tolerance} if tolerance else {}
            keys |= {"rounding": rounding} if rounding > CENT else {}
            return Candidate(keys, Merit.STRONG if tolerance else Merit.CERTAIN, limit, Exceptions.LISTED)
    return None

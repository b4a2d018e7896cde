"""Finds the records that break a rule, where each record is judged on its own."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import polars as pl

from oddlot._detectors.state import Array
from oddlot._monitor.cells.parsed import Cells
from oddlot._monitor.rules import wording
from oddlot._monitor.rules.codes import meant_spellings, not_in_standard
from oddlot._monitor.rules.comparing import COMPARISONS, compared
from oddlot._monitor.rules.wording import Words, shown
from oddlot._monitor.settings.rules import Rule, Value, whole_cell

# 99,999.99 may be a price that was chosen. Nobody chooses a longer run of nines.
FEWEST_NINES = 8
NINES = rf"^[^0-9]{{0,5}}9(?:[.,' -]?9){{{FEWEST_NINES - 1},}}(?:[.,]0*)?[^0-9]{{0,5}}$"
# A float holds 15 digits, so a longer run of nines arrives as a power of ten.
FIRST_ROUNDED_NINES = 1e16
FLOAT_NOISE = 1e-12


class Test(NamedTuple):
    """One key of a rule, applied to a batch."""

    broken: pl.Series  # Null where the test cannot be made.
    complaint: Callable[[Array], list[Words]]  # For some broken rows, what follows "Amount is -5".


class Judgement:
    """A rule applied to a batch."""

    def __init__(self, rule: Rule, cells: Cells) -> None:
        self.rule, self._cells = rule, cells
        self.applies = _applies(rule, cells)
        self._tests = list(_tests(rule, cells))
        self._broken = [flags(test.broken) & self.applies for test in self._tests]
        self.broken: Array = reduce(np.logical_or, self._broken, np.zeros(len(cells), np.bool_))

    @property
    def judged(self) -> Array:
        """The records that the rule applies to and that have the cells that it needs."""
        possible = [flags(test.broken.is_not_null()) for test in self._tests]
        possible += [has_key(self.rule, self._cells)] if self.rule.has_memory else []
        return self.applies & reduce(np.logical_or, possible)

    def sentences(self, rows: Array) -> pl.Series:
        """For each of some broken rows, what is wrong by the first test that it fails."""
        rule, cells = self.rule, self._cells
        sentences, left = pl.Series(dtype=pl.String).clear(len(rows)), np.ones(len(rows), np.bool_)
        for test, broken in zip(self._tests, self._broken, strict=True):
            if len(places := np.flatnonzero(left & broken[rows])):
                own, left[places] = rows[places], False
                parts = [f"{rule.field} is ", shown(cells.texts(rule.field, own)), *test.complaint(own)]
                sentences.scatter(places, wording.sentences(rule, *parts))
        return sentences


def _applies(rule: Rule, cells: Cells) -> Array:
    """Which records meet the rule's `when`, `when_filled` and `unless`."""
    inside = np.ones(len(cells), np.bool_)
    for name, values in rule.when.items():
        inside &= _meet(cells, name, values)
    for name in rule.when_filled:
        inside &= flags(cells.filled(name))
    for name, values in rule.unless.items():
        inside &= ~_meet(cells, name, values)
    return inside


def _meet(cells: Cells, name: str, values: Sequence[Value]) -> Array:
    """Many rules share a condition, such as the action, so its answer is kept."""
    if (key := (name, repr(values))) not in cells.conditions:
        cells.conditions[key] = flags(_is_one_of(cells, name, values))
    return cells.conditions[key]


def has_key(rule: Rule, cells: Cells) -> Array:
    """Which records have every cell that a rule with memory needs."""
    names = (rule.field, *rule.determined_by, *rule.unique_with)
    return reduce(np.logical_and, (flags(cells.filled(name)) for name in names))


def flags(answers: pl.Series) -> Array:
    return (answers.fill_null(False) if answers.has_nulls() else answers).to_numpy()


def _tests(rule: Rule, cells: Cells) -> Iterator[Test]:
    field = rule.field

    def must_be(key: str) -> Callable[[Array], list[Words]]:
        return lambda rows: [f", but must be {wording.demands(rule)[key]}", *wording.circumstances(rule, cells, rows)]

    if rule.required:
        yield _required(rule, cells)
    if rule.forbid_nines:
        yield Test(_are_nines(cells, field), lambda rows: [", a placeholder of nines"])
    if rule.forbidden:
        yield Test(_is_one_of(cells, field, rule.forbidden), lambda rows: [", which is not allowed"])
    for key, comparison in wording.BOUND_COMPARISONS.items():
        if (bound := getattr(rule, key)) is not None:
            yield Test(~COMPARISONS[comparison](cells.numbers(field), bound), must_be(key))
    if rule.spellings:
        meant = meant_spellings(cells.labels(field), rule.spellings)
        misspelt = meant.is_not_null().set(cells.labels(field).is_null(), None)
        yield Test(misspelt, lambda rows: [", which looks like a misspelling of ", shown(meant.gather(rows))])
    if rule.allowed is not None:
        yield Test(~_is_one_of(cells, field, rule.allowed), must_be("allowed"))
    if rule.allowed_file:
        yield Test(_is_unlisted(cells.labels(field), rule), must_be("allowed_file"))
    if rule.pattern is not None:
        yield Test(~cells.labels(field).str.contains(whole_cell(rule.pattern)), must_be("pattern"))
    if rule.standard:
        invalid = not_in_standard(cells.labels(field), rule.standard)
        yield Test(invalid, lambda rows: [f", which is not {wording.demands(rule)['standard']}"])
    if rule.compare:
        yield _comparison(rule, cells)
    if rule.terms:
        yield _formula(rule, cells)


def _required(rule: Rule, cells: Cells) -> Test:
    def complaint(rows: Array) -> list[Words]:
        kind = "a time" if rule.field in cells.time_columns else "a number"
        is_empty = cells.texts(rule.field, rows).is_null()
        demand = is_empty.replace_strict({True: "filled in", False: kind}, return_dtype=pl.String)
        return [", but must be ", demand, *wording.circumstances(rule, cells, rows)]

    return Test(~cells.filled(rule.field), complaint)


def _is_one_of(cells: Cells, name: str, values: Sequence[Value]) -> pl.Series:
    """Text matches as labels do, a boolean in any letter case, and a fraction by value.

    A whole number matches by value in a column of numbers, where 1000 may be written 1,000.00. Elsewhere it is a code.
    """
    by_value = (int, float) if name in cells.number_columns else (float,)
    texts = [str(value) for value in values if not isinstance(value, bool | float)]
    for truth in (str(value) for value in values if isinstance(value, bool)):
        texts += [truth, truth.lower(), truth.upper()]
    found = cells.labels(name).is_in(texts)
    if numbers := [float(value) for value in values if type(value) in by_value]:
        found |= cells.numbers(name).is_in(numbers).fill_null(False)
    return found


def _is_unlisted(labels: pl.Series, rule: Rule) -> pl.Series:
    # The list may be far longer than the batch, so only the batch's own labels are looked up.
    unlisted = set(labels.unique().drop_nulls().to_list()) - rule.listed_codes
    return labels.is_in(pl.Series(list(unlisted), dtype=pl.String).implode())


def _are_nines(cells: Cells, name: str) -> pl.Series:
    sent = cells.as_sent(name)
    if sent.dtype == pl.String and name not in cells.number_columns:
        return cells.labels(name).str.contains(NINES)
    # Only a number just under a power of ten needs its digits read.
    sizes = abs(cells.numbers(name).to_numpy())
    with np.errstate(all="ignore"):
        nines = abs(sizes / 10 ** np.log10(sizes).round() - 1) < 2 * 10.0**-FEWEST_NINES
    if len(rows := np.flatnonzero(nines)):
        nines[rows] = flags(cells.texts(name, rows).str.contains(NINES)) | (sizes[rows] >= FIRST_ROUNDED_NINES)
    return _unless_missing(nines, sizes)


def _unless_missing(broken: Array, numbers: Array) -> pl.Series:
    return pl.Series(broken).scatter(np.flatnonzero(np.isnan(numbers)), None)


def _comparison(rule: Rule, cells: Cells) -> Test:
    holds, are_times = compared(rule, cells)

    def complaint(rows: Array) -> list[Words]:
        assert rule.compare and rule.other
        words = {True: wording.TIME_COMPARISON_WORDS[rule.compare], False: wording.COMPARISON_WORDS[rule.compare]}
        demand = are_times.gather(rows).replace_strict(words, return_dtype=pl.String)
        return [", but must be ", demand, f" {rule.other}, which is ", shown(cells.texts(rule.other, rows))]

    return Test(~holds, complaint)


def _formula(rule: Rule, cells: Cells) -> Test:
    def numbers(name: str) -> Array:
        return cells.numbers(name).to_numpy()

    with np.errstate(over="ignore", invalid="ignore"):
        if rule.product:
            worked_out = np.asarray(math.prod(map(numbers, rule.product)))
        else:
            worked_out = np.asarray(sum(map(numbers, rule.sum)) - sum(map(numbers, rule.minus)))
        found, expected = numbers(rule.field), worked_out
        if rule.ignore_sign:
            found, expected = abs(found), abs(expected)
        smaller = np.minimum(abs(found), abs(expected))
        noise = FLOAT_NOISE * sum(abs(numbers(name)) for name in (rule.field, *rule.sum, *rule.minus))
        gap = abs(found - expected)
        broken = (gap > rule.tolerance * smaller + rule.rounding + noise) | (found * expected < 0) & (
            gap > rule.rounding
        )
    # An amount such as "250,000,000+" is a cap, and the true one is unknown.
    for name in (rule.field, *rule.terms):
        if cells.as_sent(name).dtype == pl.String and len(rows := np.flatnonzero(broken)):
            broken[rows] = ~flags(cells.texts(name, rows).str.ends_with("+"))

    def complaint(rows: Array) -> list[Words]:
        values = [shown(cells.texts(name, rows)) for name in rule.terms]
        names, result = wording.formula(rule, rule.terms).item(), wording.figures(pl.Series(worked_out[rows]))
        if cells.feed.formats.decimal == ",":
            result = result.str.replace_many([",", "."], [".", ","])
        working: list[Words] = [wording.formula(rule, values), " = "] if len(values) > 1 else []
        return [f", but {names} is ", *working, result]

    return Test(_unless_missing(broken, gap), complaint)

"""Candidates on one column of codes: a standard, a pattern, and words that stand in for a value."""

from collections.abc import Iterator

from oddlot._monitor.rules.codes import SHAPES, not_in_standard
from oddlot._monitor.settings.rules import Standard
from oddlot._replay.profiling.rules.candidates import MOST_BROKEN, MOST_MISTYPED, Candidate, Exceptions, Merit
from oddlot._replay.profiling.rules.patterns import pattern_rule
from oddlot._replay.profiling.rules.sample import Sample, SampledColumn
from oddlot._replay.reading.kinds import vocabulary

PROBED_LABELS = 200
# Without a check digit, a code can look right by chance: "AL" is also Alabama, and "ALL" a word.
NAMED_AS: dict[Standard, frozenset[str]] = {
    "currency": vocabulary("currency ccy cur curr waehrung währung devise moneda"),
    "country": vocabulary("country ctry nationality jurisdiction domicile land pays"),
    "bic": vocabulary("bic swift"),
}
# How many valid codes show the standard of a column with no telling name. Any eight letters may pass for a BIC.
FEWEST_UNNAMED = {"country": 40, "bic": PROBED_LABELS + 1}
MOSTLY_VALID = 0.9
PLACEHOLDERS = r"(?i)^(?:n/a|#n/a|null|nan|unknown|tbd|tbc|tba|dummy|test|xxx+|\?+|#ref!|#value!|0{5,}|9{5,})$"


def code_rules(sample: Sample) -> Iterator[Candidate]:
    for column in sample.labelled:
        if standard := standard_of(column):
            keys = {"field": column.name, "standard": standard}
            if standard not in NAMED_AS:
                yield Candidate(keys, Merit.CERTAIN, MOST_MISTYPED)
            elif column.size > len(sample) / 2:
                yield Candidate(keys, Merit.CERTAIN, MOST_MISTYPED / 2)
            else:
                yield Candidate(keys, Merit.STRONG, MOST_MISTYPED / 2, guards=False)
            continue
        if pattern := pattern_rule(column):
            yield pattern
        placeholders = column.labels.str.contains(PLACEHOLDERS)
        if placeholders.any() and column.size >= (1 - MOST_BROKEN) * len(sample):
            words = column.labels.filter(placeholders).head(10).to_list()
            yield Candidate({"field": column.name, "forbidden": words}, Merit.LIKELY, exceptions=Exceptions.FATAL)


def standard_of(column: SampledColumn) -> Standard | None:
    labels, counts = column.labels.head(PROBED_LABELS), column.counts[:PROBED_LABELS]
    for standard, shape in SHAPES.items():
        if counts[labels.str.contains(shape).to_numpy()].sum() < MOSTLY_VALID * counts.sum():
            continue
        valid = ~not_in_standard(labels, standard).to_numpy()
        is_plain = valid.sum() >= FEWEST_UNNAMED.get(standard, 4) and valid.mean() >= 0.8
        is_named = column.says(NAMED_AS.get(standard, {standard}))
        if counts[valid].sum() >= MOSTLY_VALID * counts.sum() and (is_named or is_plain):
            return standard
    return None

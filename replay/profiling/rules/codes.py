"""Candidates on one column of codes: a standard, a pattern, and words that stand in for a value."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from oddlot._monitor.rules.codes import SHAPES, not_in_standard
from oddlot._monitor.rules.judging import Judgement
from oddlot._monitor.settings.rules import Standard, whole_cell
from oddlot._replay.profiling.columns import share
from oddlot._replay.profiling.rules.candidates import MOST_BROKEN, MOST_MISTYPED, Candidate, Exceptions, Merit
from oddlot._replay.profiling.rules.sample import Sample, SampledColumn
from oddlot._replay.reading.kinds import vocabulary

PROBED_LABELS = 200
# Without a check digit, a code can look right by chance: "AL" is also Alabama, and "ALL" a word.
NAMED_AS: dict[Standard, frozenset[str]] = {
    "currency": vocabulary("currency ccy cur curr waehrung währung devise moneda"),
    "country": vocabulary("country ctry nationality jurisdiction domicile land pays"),
    "bic": vocabulary("bic swift"),
}
FEWEST_UNNAMED_CODES = 4
PLACEHOLDERS = r"(?i)^(?:n/a|#n/a|null|nan|unknown|tbd|tbc|tba|dummy|test|xxx+|\?+|#ref!|#value!|0{5,}|9{5,})$"
MOST_SHAPES = 3
COMMON_SHAPE = 0.05
FEWEST_DISTINCT = 5


def code_rules(sample: Sample) -> Iterator[Candidate]:
    for column in sample.labelled:
        if standard := standard_of(column):
            has_check_digit = standard not in NAMED_AS
            most_broken = MOST_MISTYPED if has_check_digit else 5 * MOST_BROKEN
            merit = Merit.CERTAIN if has_check_digit or column.size > len(sample) / 2 else Merit.STRONG
            yield Candidate(
                {"field": column.name, "standard": standard}, merit, most_broken, guards=merit == Merit.CERTAIN
            )
            continue
        if pattern := _pattern_rule(column):
            yield pattern
        placeholders = column.labels.str.contains(PLACEHOLDERS)
        if placeholders.any() and column.size >= (1 - MOST_BROKEN) * len(sample):
            keys = {"field": column.name, "forbidden": column.labels.filter(placeholders).head(10).to_list()}
            yield Candidate(keys, Merit.LIKELY, exceptions=Exceptions.FATAL)


def unreadable_number_rules(sample: Sample) -> Iterator[Candidate]:
    """A pattern for numbers that are all written alike, as in "97%", where some have a slip that hides them."""
    for column in sample.measures:
        unreadable = column.filled & np.isnan(sample.numbers(column))
        if unreadable.any() and (candidate := _pattern_rule(column)):
            broken = Judgement(candidate.rule, sample.cells).broken
            if broken.any() and unreadable[broken].mean() > 0.9:
                yield candidate


def standard_of(column: SampledColumn) -> Standard | None:
    labels, counts = column.labels.head(PROBED_LABELS), column.counts[:PROBED_LABELS]
    for standard, shape in SHAPES.items():
        if (
            column.share(
                column.labels.head(0)
                .extend(labels)
                .str.contains(shape)
                .extend_constant(True, column.distinct - len(labels))
            )
            < 0.9
        ):
            continue
        valid = ~not_in_standard(labels, standard).to_numpy()
        is_named = column.says(NAMED_AS.get(standard, {standard}))
        is_plain = (
            np.count_nonzero(valid) >= (FEWEST_UNNAMED_CODES if standard != "country" else 40) and standard != "bic"
        )
        if counts[valid].sum() >= 0.9 * counts.sum() and (is_named or (is_plain and valid.mean() >= 0.8)):
            return standard
    return None


def _pattern_rule(column: SampledColumn) -> Candidate | None:
    """A form that nearly all cells have, where the others miss it by a few characters."""
    if column.distinct < FEWEST_DISTINCT or column.share(column.labels.str.contains("[0-9]")) < 0.5:
        return None
    # First keep the letters as they are, as in "INV-1042" or "17 patients". Then let them vary too.
    for classes in (["[0-9]"], ["[0-9]", "[A-Z]", "[a-z]"], ["[0-9A-Z]"]):
        # Words with spaces between them are free text, such as an address.
        if not (pattern := _common_pattern(column, classes)) or (classes != ["[0-9]"] and " " in pattern):
            continue
        if pattern == "[0-9A-Z]+" or (pattern == "[0-9]+" and column.kind == "number"):
            continue  # It says next to nothing.
        fits = column.labels.str.contains(whole_cell(pattern))
        if column.share(~fits) > MOST_MISTYPED:
            continue
        keys = {"field": column.name, "pattern": pattern}
        if fits.all():
            # "[0-9]+" says little, and a form seen in a few codes is no promise about the next.
            return Candidate(keys, Merit.LIKELY) if "+" not in pattern and column.distinct >= 20 else None
        if _are_slips(column, fits):
            return Candidate(keys, Merit.STRONG, MOST_MISTYPED, exceptions=Exceptions.LISTED)
    return None


def _common_pattern(column: SampledColumn, classes: list[str]) -> str | None:
    runs = re.compile("|".join(f"({each}+)" for each in classes))
    shapes = column.labels
    for number, each in enumerate(classes):
        shapes = shapes.str.replace_all(f"{each}+", chr(number + 1))
    tally = pl.DataFrame({"shape": shapes, "label": column.labels, "count": column.counts})
    common = tally.group_by("shape", maintain_order=True).agg(pl.col("count").sum())
    common = common.filter(pl.col("count") >= COMMON_SHAPE * column.size).sort(
        "count", descending=True, maintain_order=True
    )
    if not 0 < len(common) <= MOST_SHAPES or common["count"].sum() < (1 - MOST_MISTYPED) * column.size:
        return None
    # Several forms of code mean several issuers, and the next will have its own. A word such as "none" is no form.
    if common["shape"].str.contains("[\x01-\x03]").sum() > 1:
        return None
    alternatives = []
    for shape in common["shape"]:
        own = tally.filter(shape=shape)
        lengths = own["label"].str.extract_all(runs.pattern).list.eval(pl.element().str.len_chars())
        parts, run = [], 0
        for character in shape:
            if ord(character) > len(classes) or not ord(character):
                parts.append(pl.escape_regex(character).replace("\\-", "-"))
                continue
            sizes = np.bincount(
                lengths.list.get(run, null_on_oob=True).fill_null(0).to_numpy(), own["count"].to_numpy()
            )
            is_fixed = sizes.max() >= 0.97 * sizes.sum() and not _may_grow(column, own["label"])
            repeat = "+" if not is_fixed else f"{{{sizes.argmax()}}}" if sizes.argmax() > 1 else ""
            parts.append(classes[ord(character) - 1] + repeat)
            run += 1
        alternatives.append("".join(parts))
    return "|".join(alternatives)


def _may_grow(column: SampledColumn, labels: pl.Series) -> bool:
    """A count or a running number gains a digit some day, unless it is padded with zeros."""
    is_running = column.distinct > column.size / 2 and labels.str.contains("^[^0-9]*[0-9]+$").all()
    is_count = share(labels.str.contains("^[^0-9]*[0-9]{1,3}[^0-9]*$")) > 0.9
    return (is_running or is_count) and not labels.str.contains("^[^0-9]*0[0-9]").any()


def _are_slips(column: SampledColumn, fits: pl.Series) -> bool:
    """Whether the misfits are rare, and near to a form in use. Another numbering scheme is neither."""
    from rapidfuzz.distance import OSA
    from rapidfuzz.process import cdist

    forms = column.labels.str.replace_all("[0-9]", "0")
    misfits, counts = forms.filter(~fits).head(PROBED_LABELS), column.counts[~fits.to_numpy()][:PROBED_LABELS]
    usual = forms.filter(fits).unique(maintain_order=True).head(PROBED_LABELS)
    edits = cdist(misfits.to_list(), usual.to_list(), scorer=OSA.distance).min(axis=1)
    is_near = edits <= np.maximum(1, 0.4 * misfits.str.len_chars().to_numpy())
    is_rare = counts <= max(2, 0.005 * column.size)
    return counts[is_near & is_rare].sum() >= 0.7 * counts.sum()

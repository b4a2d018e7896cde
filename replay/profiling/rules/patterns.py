"""Candidates on the form of a column's cells."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from oddlot._monitor.rules.judging import Judgement
from oddlot._monitor.settings.rules import whole_cell
from oddlot._replay.profiling.columns import share
from oddlot._replay.profiling.rules.candidates import MOST_MISTYPED, Candidate, Exceptions, Merit
from oddlot._replay.profiling.rules.sample import Sample, SampledColumn

DIGIT, ANY_CODE = "[0-9]", "[0-9A-Z]"
# What may vary. First the letters stay as they are, as in "INV-1042" or "17 patients". Then they vary too.
VARYING = ([DIGIT], [DIGIT, "[A-Z]", "[a-z]"], [ANY_CODE])
MARKS = "\ue000\ue001\ue002"  # In a shape, each stands for a run of one of the classes that vary.
MOST_SHAPES, COMMON_SHAPE = 3, 0.05
ONE_LENGTH = 0.97
FEWEST_DISTINCT, FEWEST_DISTINCT_WITHOUT_SLIPS = 5, 20
PROBED_LABELS = 200
MOST_CHANGED, RARE, MOST_ARE_SLIPS = 0.4, 0.005, 0.7


def unreadable_number_rules(sample: Sample) -> Iterator[Candidate]:
    """A pattern for numbers that are all written alike, as in "97%", where some have a slip that hides them."""
    for column in sample.measures:
        unreadable = column.filled & np.isnan(sample.numbers(column))
        if unreadable.any() and (candidate := pattern_rule(column)):
            broken = Judgement(candidate.rule, sample.cells).broken
            if broken.any() and unreadable[broken].mean() > 0.9:
                yield candidate


def pattern_rule(column: SampledColumn) -> Candidate | None:
    """A form that nearly all cells have, where the others miss it by a few characters."""
    if column.distinct < FEWEST_DISTINCT or column.share(column.matches(DIGIT)) < 0.5:
        return None
    for classes in VARYING:
        pattern = _common_pattern(column, classes)
        if not pattern or pattern == f"{ANY_CODE}+" or (pattern == f"{DIGIT}+" and column.kind == "number"):
            continue
        if " " in pattern and classes != [DIGIT]:
            continue  # It is free text, such as an address.
        keys, fits = {"field": column.name, "pattern": pattern}, column.matches(whole_cell(pattern))
        if fits.all():
            # A form seen in a few codes is no promise about the next.
            is_telling = "+" not in pattern and column.distinct >= FEWEST_DISTINCT_WITHOUT_SLIPS
            return Candidate(keys, Merit.LIKELY) if is_telling else None
        if column.share(~fits) <= MOST_MISTYPED and _are_slips(column, fits):
            return Candidate(keys, Merit.STRONG, MOST_MISTYPED, Exceptions.LISTED)
    return None


def _common_pattern(column: SampledColumn, classes: list[str]) -> str | None:
    shapes = column.labels
    for each, mark in zip(classes, MARKS, strict=False):
        shapes = shapes.str.replace_all(f"{each}+", mark)
    tally = pl.DataFrame({"shape": shapes, "label": column.labels, "count": column.counts})
    common = tally.group_by("shape", maintain_order=True).agg(pl.col("count").sum())
    common = common.filter(pl.col("count") >= COMMON_SHAPE * column.size)
    if not 0 < len(common) <= MOST_SHAPES or common["count"].sum() < (1 - MOST_MISTYPED) * column.size:
        return None
    # Several forms of code mean several issuers, and the next will have its own. A word such as "none" is no form.
    if common["shape"].str.contains(f"[{MARKS}]").sum() > 1:
        return None
    ranked = common.sort("count", descending=True, maintain_order=True)["shape"]
    return "|".join(_pattern(column, shape, classes, tally.filter(shape=shape)) for shape in ranked)


def _pattern(column: SampledColumn, shape: str, classes: list[str], tally: pl.DataFrame) -> str:
    """The shape as a regular expression, in which a run that nearly always has one length must have it."""
    runs = tally["label"].str.extract_all("|".join(f"{each}+" for each in classes))
    class_of, may_grow = dict(zip(MARKS, classes, strict=False)), _may_grow(column, tally["label"])
    parts, run = [], 0
    for character in shape:
        if character not in class_of:
            parts.append("-" if character == "-" else pl.escape_regex(character))
            continue
        lengths = runs.list.get(run, null_on_oob=True).str.len_chars().fill_null(0)
        counts, run = np.bincount(lengths.to_numpy(), tally["count"].to_numpy()), run + 1
        if may_grow or counts.max() < ONE_LENGTH * counts.sum():
            parts.append(f"{class_of[character]}+")
        else:
            parts.append(f"{class_of[character]}{{{counts.argmax()}}}".removesuffix("{1}"))
    return "".join(parts)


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
    is_near = edits <= np.maximum(1, MOST_CHANGED * misfits.str.len_chars().to_numpy())
    is_rare = counts <= max(2, RARE * column.size)
    return counts[is_near & is_rare].sum() >= MOST_ARE_SLIPS * counts.sum()

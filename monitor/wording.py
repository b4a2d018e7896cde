"""The sentences that explain alerts and incidents."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from oddlot._detectors.contract import Cause

LEVEL_SEPARATOR = " | "
METHODS = {
    "sd": "is outside the standard-deviation fences",
    "mad": "is outside the MAD fences",
    "double-mad": "is outside the double-MAD fences",
    "iqr": "is outside Tukey's fences",
    "hst": "is unusual to the half-space trees",
    "bootlier": "stands apart in the Bootlier test",
}


class Observation(NamedTuple):
    field: str
    value: float
    low: float
    high: float


def number(value: float) -> str:
    if abs(value) >= 1e15 or 0 < abs(value) < 1e-6:
        return f"{value:.3g}"
    if abs(value) >= 10_000 or value == 0:
        return f"{value:,.0f}"
    return f"{value:,.{4 - math.floor(math.log10(abs(value)))}f}".rstrip("0").rstrip(".")


@lru_cache(4096)
def rounded(value: float, digits: int = 3) -> str:
    return number(float(f"{value:.{digits}g}"))


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def segment_label(levels: Sequence[str]) -> str | None:
    return LEVEL_SEPARATOR.join(levels) or None


def baseline_label(levels: Sequence[str], reporter: str | None, level: int) -> str:
    segment = LEVEL_SEPARATOR.join(label or "(empty)" for label in levels[:level]) or "all records"
    return f"{segment} from {reporter or 'no reporter'}" if level > len(levels) else segment


def times(factor: float) -> str:
    return rounded(max(abs(factor), 1 / abs(factor)), 2)


def signed_factor(factor: float) -> str:
    return f"{'×' if abs(factor) > 1 else '÷'}{times(factor)}"


def cause_label(cause: Cause, factor: float) -> str:
    if cause == Cause.UNIT:
        return f"unit error ({signed_factor(factor)})"
    return {
        Cause.INVERTED: "inverted rate",
        Cause.SWAPPED: "swapped legs",
        Cause.SIGN: "wrong sign",
        Cause.FOREIGN: "fits another segment",
        Cause.PLACEHOLDER: "placeholder",
        Cause.ZERO: "zero",
    }.get(cause, "unusual")


def finding_of(cause: Cause, seen: Observation, factor: float, partners: list[str]) -> str:
    """What the default scorer found, to follow the field's name."""
    given = f" for its {listed(partners)}" if partners else ""
    match cause:
        case Cause.UNIT:
            return f"is {times(factor)} times too {'large' if abs(factor) > 1 else 'small'}{given}"
        case Cause.INVERTED:
            return "looks inverted"
        case Cause.SWAPPED:
            return f"looks swapped with {partners[0]}"
        case Cause.SIGN:
            return "seems to have the wrong sign"
        case Cause.FOREIGN:
            return "would fit another segment, but not this one"
        case Cause.PLACEHOLDER:
            return "looks like a placeholder"
        case Cause.ZERO:
            return "is zero, which is rare here"
    side = "unusually high" if seen.value > seen.high else "unusually low" if seen.value < seen.low else "unusual"
    return f"is {side}{given}"


def names_other_fields(explanation: str) -> bool:
    """Whether a value was called wrong only beside other fields, as `finding_of` words that."""
    return any(words in explanation for words in (" for its ", " looks swapped with "))


def explanation(seen: Observation, finding: str, baseline: str, size: int) -> str:
    expected = ""
    if math.isfinite(seen.low) and math.isfinite(seen.high):
        low, high = rounded(seen.low), rounded(seen.high)
        expected = f", against an expected {low}" + (f" to {high}" if high != low else "")
    records = f"{size:,} recent record{'' if size == 1 else 's'}"
    return f"{seen.field} {finding}: {number(seen.value)}{expected} ({baseline}, {records})."

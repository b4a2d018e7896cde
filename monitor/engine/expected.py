"""Patterns that people have marked as expected, and on which the default scorer no longer alerts.

A pattern changes what the scorer reports, never what it learns. So taking one back leaves no trace.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from oddlot._detectors.contract import Cause, Ratings
from oddlot._detectors.state import Snapshot, Stateful, from_json_array, to_json_array
from oddlot._monitor.chunk import Chunk
from oddlot._monitor.outcome import Lesson
from oddlot._monitor.wording import cause_label

ANY_SIZE = (Cause.SIGN, Cause.ZERO, Cause.INVERTED, Cause.SWAPPED)  # These causes alone make a repeat.
LEAST_LEEWAY, MOST_LEEWAY = 1.1, 3.0  # As factors. Between them, it goes by the width of the expected range.
EVEN_ODDS = 0.0  # The highest score that an expected record gets.


class ExpectedPattern(NamedTuple):
    alert_id: str
    reporter: str
    segment: str
    field: str
    cause: str
    value: float
    factor: float | None
    leeway: float  # Within this factor, a value or its factor is a repeat.


PATTERNS = pl.Schema(
    {
        **dict.fromkeys(("alert_id", "reporter", "segment", "field", "cause"), pl.String()),
        **dict.fromkeys(("value", "factor", "leeway"), pl.Float64()),
    }
)


class ExpectedPatterns(Stateful):
    """A repeat has the alert's reporter and field. It is the same placeholder in any segment; or in the alert's
    segment, it has the same sign, zero, inversion or swap, or about the same value or factor.
    """

    growing = ("patterns",)

    def __init__(self, fields: Sequence[str]) -> None:
        self._fields = fields
        self._patterns: dict[str, ExpectedPattern] = {}

    def teach(self, lessons: list[Lesson]) -> None:
        """Only the default scorer's alerts make a pattern. Any other verdict on one takes its pattern back."""
        for alert in lessons:
            self._patterns.pop(alert.alert_id, None)
            if alert.verdict == "expected" and alert.detector == "density" and alert.value is not None:
                low, high = alert.expected_low, alert.expected_high
                width = math.sqrt(max(abs(high / low), abs(low / high))) if low and high else 1.0
                scope = (alert.reporter or "", alert.segment or "", alert.field, alert.cause)
                leeway = min(max(width, LEAST_LEEWAY), MOST_LEEWAY)
                self._patterns[alert.alert_id] = ExpectedPattern(
                    alert.alert_id, *scope, alert.value, alert.factor, leeway
                )

    def excuse(self, chunk: Chunk, ratings: Ratings) -> Ratings:
        """The default scorer's ratings of `chunk.rows`, with repeats neither flagged nor scored as errors."""
        if not (self._patterns and ratings.flagged.any() and ratings.evidence):
            return ratings
        rows = np.flatnonzero(ratings.flagged)
        who, fields = chunk.identify(chunk.valued[rows]), ratings.field[rows]
        flagged = pl.DataFrame(
            {
                "row": rows,
                "reporter": [each.reporter or "" for each in who],
                "new_segment": [each.segment or "" for each in who],
                "field": pl.Series(self._fields).gather(fields),
                "new_cause": ratings.evidence.cause[rows],
                "new_value": chunk.rows.values[rows, fields],
                "new_factor": ratings.evidence.factor[rows],
            }
        )
        patterns = pl.DataFrame(list(self._patterns.values()), PATTERNS, orient="row")
        repeats = flagged.join(patterns, ["reporter", "field"]).filter(_is_repeat())["row"].to_numpy()
        score, still_flagged = ratings.score.copy(), ratings.flagged.copy()
        score[repeats], still_flagged[repeats] = np.minimum(score[repeats], EVEN_ODDS), False
        return ratings._replace(score=score, flagged=still_flagged)

    def views(self) -> Snapshot:
        return super().views() | {"patterns": to_json_array(sorted(self._patterns.values()))}

    def load(self, state: Snapshot) -> None:
        self._patterns = {row[0]: ExpectedPattern(*row) for row in from_json_array(state["patterns"])}


def _is_repeat() -> pl.Expr:
    def has(cause: Cause) -> pl.Expr:
        return pl.col("cause") == cause_label(cause, math.nan)

    def near(name: str) -> pl.Expr:
        return (pl.col(f"new_{name}") / pl.col(name)).is_between(1 / pl.col("leeway"), "leeway")

    same_cause = pl.any_horizontal(has(cause) & (pl.col("new_cause") == cause.value) for cause in ANY_SIZE)
    by_size = ~pl.any_horizontal(map(has, ANY_SIZE)) & (near("value") | near("factor"))
    in_segment = (pl.col("new_segment") == pl.col("segment")) & (same_cause | by_size)
    return pl.when(has(Cause.PLACEHOLDER)).then(pl.col("new_value") == pl.col("value")).otherwise(in_segment)

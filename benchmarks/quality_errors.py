"""Which errors the quality benchmark plants in a real stream, and how recall is counted."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddlot._monitor.config import parse_config
from oddlot._replay.simulation.errors import BURST_ROWS, PLANTED, plant_record_errors

Fields = dict[str, Any]  # The [fields] table of a stream's configuration.
WARM_UP = 0.2  # The share of a stream that gets no errors and is not judged.
ERROR_SHARE, BUDGET = 0.005, 0.01  # Of the other rows: those that are picked for an error, and those that are reviewed.
LEAST_FACTOR = 3.0
SHORT_ROWS, MOST_SHORT_STREAMS = 10_000, 6


def _common_errors(slip: str) -> tuple[str, ...]:
    """Where there is a rate, one error in thirteen inverts it."""
    return (*("power of ten", slip, "another segment's value") * 4, "inverted rate")


VARIANTS = {
    "standard": _common_errors("slip"),
    "round": _common_errors("round slip"),
    "other": ("any sign", "extra digit", "pack size", "copied field", "swapped fields"),
    "together": ("both legs' unit",),
    "bursts": ("burst",),
    "short": _common_errors("slip"),
}


class Trial(NamedTuple):
    clean: pl.DataFrame
    planted: pl.DataFrame  # With the column PLANTED.


def trials(variant: str, stream: pl.DataFrame, fields: Fields, seed: int) -> Iterator[Trial]:
    """The stream with errors; or pieces of it, if the variant is `short`; or nothing, if no such error fits it."""
    pieces, config = [stream], parse_config({"fields": fields})
    if variant == "short":
        count = min(len(stream) // SHORT_ROWS, MOST_SHORT_STREAMS)
        pieces = [stream.slice(piece * (len(stream) // count), SHORT_ROWS) for piece in range(count)]
    share = ERROR_SHARE / BURST_ROWS if variant == "bursts" else ERROR_SHARE
    for number, piece in enumerate(pieces):
        judged = pl.int_range(pl.len()) >= int(len(piece) * WARM_UP)
        planted = plant_record_errors(piece, config, share, [seed, number], VARIANTS[variant], judged, LEAST_FACTOR)
        if planted[PLANTED].count():
            yield Trial(piece, planted)


def recall(trial: Trial, scores: NDArray[np.float64]) -> float:
    """The share of planted errors that are among the highest scores within the budget. Ties fall by lot."""
    judged = trial.planted.select(PLANTED, score=pl.Series(scores, nan_to_null=True)).slice(int(len(scores) * WARM_UP))
    shuffled = judged.sample(fraction=1, shuffle=True, seed=0)
    reviewed = shuffled.sort("score", descending=True, nulls_last=True, maintain_order=True)
    return reviewed[PLANTED].head(int(len(judged) * BUDGET)).count() / judged[PLANTED].count()

"""Plants errors in single records of any feed."""

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddlot._monitor.config import Config

PLANTED = "planted_fault"  # The column that names what was done to each row; null if nothing.
RECORD_ERRORS = ("unit error", "inverted rate", "swapped legs", "wrong sign", "placeholder")
PLACEHOLDER = 99_999_999_999_999.0
UNIT_POWERS = (-3, -2, 2, 3)


class Legs(NamedTuple):
    """Value fields, by number, of which two are amounts and one is the rate between them."""

    first: int
    second: int
    rate: int


def with_marks(frame: pl.DataFrame) -> pl.DataFrame:
    return frame if PLANTED in frame.columns else frame.with_columns(pl.lit(None, pl.String).alias(PLANTED))


def plant_record_errors(
    frame: pl.DataFrame,
    config: Config,
    share: float = 0.001,
    seed: int | Sequence[int] = 0,
    kinds: Sequence[str] = RECORD_ERRORS,
    where: pl.Expr | bool = True,
) -> pl.DataFrame:
    """Spoil about `share` of the unmarked rows that `where` selects, and mark them in the column PLANTED.

    A row is left alone where its error would change next to nothing, as in inverting a rate of 1.
    Inverted rates and swapped legs need two amounts and their rate among the value fields.
    """
    frame, rng, names = with_marks(frame), np.random.default_rng(seed), config.fields.values
    values = frame.select(pl.col(names).cast(pl.Float64)).to_numpy(writable=True)
    legs = find_legs(frame, config)
    kinds = [kind for kind in kinds if legs or kind not in ("inverted rate", "swapped legs")]
    free = frame.select(pl.col(PLANTED).is_null() & where).to_series().fill_null(False).to_numpy()
    chosen = np.flatnonzero(free & (rng.random(len(frame)) < share))
    kind_of, marks = rng.integers(max(len(kinds), 1), size=len(chosen)), frame[PLANTED].clone()
    positive = (values < 0).sum(axis=0) <= 0.01 * len(values)
    for number, kind in enumerate(kinds):
        rows = chosen[kind_of == number]
        with np.errstate(all="ignore"):
            spoiled = _spoil(values[rows], kind, rng, legs, positive)
            ratio = spoiled / values[rows]
            material = (np.isfinite(ratio) & (ratio != 0) & (np.abs(ratio - 1) > 0.1)).any(axis=1)
        values[rows[material]] = spoiled[material]
        marks.scatter(rows[material], kind)
    return frame.with_columns(marks, *(pl.Series(name, values[:, i], nan_to_null=True) for i, name in enumerate(names)))


def _spoil(values: NDArray, kind: str, rng: np.random.Generator, legs: Legs | None, positive: NDArray) -> NDArray:
    cell = np.arange(len(values)), rng.integers(values.shape[1], size=len(values))
    if kind == "unit error":
        values[cell] *= 10.0 ** rng.choice(UNIT_POWERS, len(values))
    elif kind == "wrong sign":
        values[cell] *= np.where(positive[cell[1]], -1, 1)
    elif kind == "placeholder":
        values[cell] = PLACEHOLDER
    elif kind == "inverted rate" and legs:
        values[:, legs.rate] = 1 / values[:, legs.rate]
    elif kind == "swapped legs" and legs:
        values[:, [legs.first, legs.second]] = values[:, [legs.second, legs.first]]
    else:
        raise ValueError(f"{kind!r} is not one of {RECORD_ERRORS}")
    return values


def find_legs(frame: pl.DataFrame, config: Config) -> Legs | None:
    """Three of the first value fields of which one is mostly the ratio of the others, if there are such."""
    names = config.fields.values[:10]
    sample = frame.gather_every(len(frame) // 2_000 + 1).with_columns(pl.col(names).abs().log())
    if len(names) < 3 or sample.is_empty():
        return None
    logs = sample.select(names).to_numpy()
    segment = [pl.col(name) for level in config.fields.levels for name in level] or [pl.lit(0)]
    # In first × rate = second, the rate is the factor that varies less within a segment.
    spread = sample.select((pl.col(names) - pl.col(names).median().over(segment)).abs().median().fill_null(0)).row(0)
    for first, second, rate in permutations(range(len(names)), 3):
        with np.errstate(invalid="ignore"):
            holds = np.abs(np.abs(logs[:, second] - logs[:, first]) - np.abs(logs[:, rate])) < 0.01
        if holds.mean() > 0.5 and spread[rate] < min(spread[first], spread[second]):
            return Legs(first, second, rate)
    return None

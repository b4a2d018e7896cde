"""Plants errors in single records of any feed: for the demo, the backtest and the benchmarks."""

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddlot._monitor.config import Config

PLANTED = "planted_fault"  # The column that names what was done to each row; null if nothing.
RECORD_ERRORS = ("unit error", "inverted rate", "swapped legs", "wrong sign", "placeholder")  # The default kinds.
NEED_LEGS = ("inverted rate", "swapped legs", "both legs' unit")
PLACEHOLDER = 99_999_999_999_999.0
UNIT_POWERS, ANY_POWERS, BOTH_LEGS_POWERS = (-3, -2, 2, 3), (-3, -2, -1, 1, 2, 3), (-6, -3, 3, 6)
LEAST_SLIP, MOST_SLIP = 3, 300  # As factors.
PACK_SIZES = (6.0, 12.0, 24.0, 144.0)
BURST_ROWS = 10
USUAL_DIGITS, ROUND_DIGITS = 6, 2  # A wrong value keeps so many, or a long mantissa would give it away.
MOST_NEGATIVE = 0.01  # In a field with a larger share of negative values, a minus sign is no error.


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
    least_factor: float = 1.1,
) -> pl.DataFrame:
    """Spoil about `share` of the unmarked rows that `where` selects, and mark them in the column PLANTED.

    Each entry of `kinds` is equally likely; `_Spoiler.spoiled` lists them all. Those in NEED_LEGS are left out unless
    the value fields hold two amounts and their rate. A row is left alone unless a value changes its sign or moves by
    more than `least_factor`: inverting a rate of 1 is no error.
    """
    frame, spoiler = with_marks(frame), _Spoiler(frame, config, seed)
    kinds = [kind for kind in kinds if spoiler.legs or kind not in NEED_LEGS]
    free = frame.select(pl.col(PLANTED).is_null() & where).to_series().fill_null(False).to_numpy()
    chosen = np.flatnonzero(free & (spoiler.random.random(len(frame)) < share))
    kind_of = spoiler.random.integers(max(len(kinds), 1), size=len(chosen))
    values, marks = spoiler.clean.copy(), frame[PLANTED].clone()
    for number, kind in enumerate(kinds):
        with np.errstate(all="ignore"):
            rows, spoiled = spoiler.spoiled(chosen[kind_of == number], kind)
            ratio = spoiled / spoiler.clean[rows]
            moved = np.isfinite(ratio) & (ratio != 0) & ((ratio > least_factor) | (ratio < 1 / least_factor))
        material = moved.any(axis=1) & free[rows]
        values[rows[material]] = spoiled[material]
        marks.scatter(np.unique(rows[material]), kind)
    columns = (pl.Series(name, values[:, i], nan_to_null=True) for i, name in enumerate(config.fields.values))
    return frame.with_columns(marks, *columns)


class _Spoiler:
    """Works out wrong values for the rows of one frame."""

    def __init__(self, frame: pl.DataFrame, config: Config, seed: int | Sequence[int]) -> None:
        self._frame, self._config, self.random = frame, config, np.random.default_rng(seed)
        self.clean = frame.select(pl.col(config.fields.values).cast(pl.Float64)).to_numpy()
        self.legs = find_legs(frame, config)

    def spoiled(self, rows: NDArray, kind: str) -> tuple[NDArray, NDArray]:
        """The rows that errors of this kind at `rows` touch, and all their values."""
        random, legs, count, values = self.random, self.legs, len(rows), self.clean[rows]
        fields = random.integers(values.shape[1], size=count)
        cell = np.arange(count), fields
        match kind:
            case "unit error":
                values[cell] *= 10.0 ** random.choice(UNIT_POWERS, count)
            case "power of ten":
                values[cell] = _rounded(values[cell] * 10.0 ** random.choice(ANY_POWERS, count))
            case "slip" | "round slip":
                factors = self._up_or_down(np.exp(random.uniform(np.log(LEAST_SLIP), np.log(MOST_SLIP), count)))
                values[cell] = _rounded(values[cell] * factors, USUAL_DIGITS if kind == "slip" else ROUND_DIGITS)
            case "pack size":
                values[cell] *= self._up_or_down(random.choice(PACK_SIZES, count))
            case "extra digit":
                values[cell] = [self._with_extra_digit(value) for value in values[cell]]
            case "another segment's value":
                donors, segments = random.integers(len(self.clean), size=count), self._segments()
                foreign = segments[donors] != segments[rows]
                values[cell] = np.where(foreign, _rounded(self.clean[donors, fields]), values[cell])
            case "wrong sign":
                positive = (self.clean < 0).sum(axis=0) <= MOST_NEGATIVE * len(self.clean)
                values[cell] *= np.where(positive[fields], -1, 1)
            case "any sign":
                values[cell] *= -1
            case "placeholder":
                values[cell] = PLACEHOLDER
            case "copied field" | "swapped fields":
                other = cell[0], (fields + random.integers(1, max(values.shape[1], 2), count)) % values.shape[1]
                values[cell], values[other] = values[other], values[cell if kind == "swapped fields" else other]
            case "inverted rate" if legs:
                values[:, legs.rate] = 1 / values[:, legs.rate]
            case "swapped legs" if legs:
                values[:, [legs.first, legs.second]] = values[:, [legs.second, legs.first]]
            case "both legs' unit" if legs:
                values[:, [legs.first, legs.second]] *= 10.0 ** random.choice(BOTH_LEGS_POWERS, (count, 1))
            case "burst":
                return self._bursts(rows, fields)
            case _:
                raise ValueError(f"{kind!r} is not a kind of error that can be planted, such as {RECORD_ERRORS}")
        return rows, values

    def _bursts(self, firsts: NDArray, fields: NDArray) -> tuple[NDArray, NDArray]:
        """One factor in one field of a segment's next records."""
        values, segments, touched = self.clean.copy(), self._segments(), np.zeros(len(self.clean), np.bool_)
        sizes = [self.random.choice([10.0, 100.0, 1000.0, self.random.uniform(LEAST_SLIP, MOST_SLIP)]) for _ in firsts]
        for first, field, factor in zip(firsts, fields, self._up_or_down(np.array(sizes)), strict=True):
            rows = first + np.flatnonzero(segments[first:] == segments[first])[:BURST_ROWS]
            values[rows, field], touched[rows] = self.clean[rows, field] * factor, True
        return np.flatnonzero(touched), values[touched]

    def _segments(self) -> NDArray:
        """A number for each row's segment."""
        key = pl.struct(_segment_columns(self._config)).rank("dense")
        return self._frame.with_columns(key.alias(PLANTED))[PLANTED].to_numpy()

    def _up_or_down(self, factors: NDArray) -> NDArray:
        return factors ** self.random.choice([-1, 1], len(factors))

    def _with_extra_digit(self, value: float) -> float:
        if not np.isfinite(value):
            return value
        whole, _, fraction = np.format_float_positional(abs(value)).partition(".")
        at = self.random.integers(len(whole) + 1)
        return float(np.copysign(float(f"{whole[:at]}{self.random.integers(10)}{whole[at:]}.{fraction}"), value))


def _rounded(values: NDArray, digits: int = USUAL_DIGITS) -> NDArray:
    return np.array([float(f"{value:.{digits}g}") for value in values])


def _segment_columns(config: Config) -> list[pl.Expr]:
    return [pl.col(name) for level in config.fields.levels for name in level] or [pl.lit(0)]


def find_legs(frame: pl.DataFrame, config: Config) -> Legs | None:
    """Three of the first value fields of which one is mostly the ratio of the others, if there are such."""
    names = config.fields.values[:10]
    sample = frame.gather_every(len(frame) // 2_000 + 1).with_columns(pl.col(names).abs().log())
    if len(names) < 3 or sample.is_empty():
        return None
    logs = sample.select(names).to_numpy()
    segment = _segment_columns(config)
    # In first × rate = second, the rate is the factor that varies less within a segment.
    spread = sample.select((pl.col(names) - pl.col(names).median().over(segment)).abs().median().fill_null(0)).row(0)
    for first, second, rate in permutations(range(len(names)), 3):
        with np.errstate(invalid="ignore"):
            holds = np.abs(np.abs(logs[:, second] - logs[:, first]) - np.abs(logs[:, rate])) < 0.01
        if holds.mean() > 0.5 and spread[rate] < min(spread[first], spread[second]):
            return Legs(first, second, rate)
    return None

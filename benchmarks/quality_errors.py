"""Reporting errors to plant in a real stream, beside those of ../shared/tools/planted.py."""

import importlib.util
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from benchmarks.timing import SHARED
from oddlot._detectors.state import Array

Fields = dict[str, Any]  # The [fields] table of a stream's configuration.
OTHER_KINDS = ("wrong sign", "extra digit", "pack size", "copied field", "swapped fields")
BURST = 10
SHORT_ROWS, MOST_SHORT_STREAMS = 10_000, 6


@cache
def shared_tool(name: str) -> Any:
    spec = importlib.util.spec_from_file_location(name, SHARED / "tools" / f"{name}.py")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class Trial(NamedTuple):
    clean: pl.DataFrame
    planted: pl.DataFrame
    truth: pl.DataFrame  # Each row's `kind` of error, or null.


def standard(stream: pl.DataFrame, fields: Fields, seed: int) -> Iterator[Trial]:
    yield Trial(stream, *shared_tool("planted").plant(stream, fields, seed))


def round_slips(stream: pl.DataFrame, fields: Fields, seed: int) -> Iterator[Trial]:
    yield Trial(stream, *shared_tool("planted").plant(stream, fields, seed, round_slips=True))


def short(stream: pl.DataFrame, fields: Fields, seed: int) -> Iterator[Trial]:
    count = min(len(stream) // SHORT_ROWS, MOST_SHORT_STREAMS)
    for piece in range(count):
        yield from standard(stream.slice(piece * (len(stream) // count), SHORT_ROWS), fields, 100 * seed + piece)


class _Planter:
    """Changes the same share of rows as the shared tool, and likewise only by a sign or a factor of three or more."""

    def __init__(self, stream: pl.DataFrame, fields: Fields, seed: int) -> None:
        self.stream, self.names, self.random = stream, fields["values"], np.random.default_rng(seed)
        self.clean = stream.select(self.names).to_numpy()
        self.values = self.clean.copy()
        self.kinds: list[str | None] = [None] * len(stream)

    def places(self, rows_each: int = 1) -> Array:
        tool = shared_tool("planted")
        judged = np.arange(int(len(self.stream) * tool.WARM_UP), len(self.stream))
        return self.random.choice(judged, int(len(judged) * tool.PLANTED / rows_each), replace=False)

    def change(self, row: int, kind: str, new: dict[int, float]) -> None:
        with np.errstate(divide="ignore", invalid="ignore"):
            factors = np.array([*new.values()]) / self.clean[row, [*new]]
        if (np.isfinite(factors) & (factors != 0) & ((factors < 1 / 3) | (factors > 3))).all():
            self.values[row, [*new]], self.kinds[row] = [float(f"{value:.12g}") for value in new.values()], kind

    def trial(self) -> Trial:
        changed = [pl.Series(name, self.values[:, i], nan_to_null=True) for i, name in enumerate(self.names)]
        return Trial(self.stream, self.stream.with_columns(changed), pl.DataFrame({"kind": self.kinds}))


def _with_extra_digit(value: float, random: np.random.Generator) -> float:
    whole, _, fraction = np.format_float_positional(abs(value)).partition(".")
    at = random.integers(len(whole) + 1)
    return np.copysign(float(f"{whole[:at]}{random.integers(10)}{whole[at:]}.{fraction}"), value)


def other_kinds(stream: pl.DataFrame, fields: Fields, seed: int) -> Iterator[Trial]:
    planter = _Planter(stream, fields, seed)
    random = planter.random
    for row in planter.places():
        field, other = random.choice(len(planter.names), 2, replace=False)
        own, theirs = planter.clean[row, [field, other]]
        if np.isfinite(own):
            changes = (
                {field: -own},
                {field: _with_extra_digit(own, random)},
                {field: own * random.choice([6.0, 12.0, 24.0, 144.0]) ** random.choice([-1, 1])},
                {field: theirs},
                {field: theirs, other: own},
            )
            kind = random.integers(len(changes))
            planter.change(row, OTHER_KINDS[kind], changes[kind])
    yield planter.trial()


def amounts_together(stream: pl.DataFrame, fields: Fields, seed: int) -> Iterator[Trial]:
    """Every amount of a record in the wrong unit, so that relations between them still hold."""
    planter = _Planter(stream, fields, seed)
    amounts = [i for i, name in enumerate(planter.names) if name.startswith("amount")]
    if len(amounts) > 1:
        for row in planter.places():
            factor = 10.0 ** planter.random.choice([-6, -3, 3, 6])
            planter.change(row, "together", {field: planter.clean[row, field] * factor for field in amounts})
        yield planter.trial()


def bursts(stream: pl.DataFrame, fields: Fields, seed: int) -> Iterator[Trial]:
    """One factor in one field of a segment's next ten records."""
    planter = _Planter(stream, fields, seed)
    random, segments = planter.random, stream.select(pl.struct(fields["segment"]).rank("dense")).to_numpy()[:, 0]
    for first in planter.places(BURST):
        field, size = random.integers(len(planter.names)), random.choice([10.0, 100.0, 1000.0, random.uniform(3, 300)])
        factor = size ** random.choice([-1, 1])
        for row in first + np.flatnonzero(segments[first:] == segments[first])[:BURST]:
            planter.change(row, "burst", {field: planter.clean[row, field] * factor})
    yield planter.trial()


VARIANTS: dict[str, Callable[[pl.DataFrame, Fields, int], Iterator[Trial]]] = {
    "standard": standard,
    "round": round_slips,
    "other": other_kinds,
    "together": amounts_together,
    "bursts": bursts,
    "short": short,
}

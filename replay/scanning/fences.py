"""Scans by fences. With several fields, a row scores as its strangest."""

from typing import NamedTuple

import numpy as np
import polars as pl

from oddlot._detectors.fences import (
    CORE_HIGH,
    CORE_LOW,
    MAD,
    MULTIPLES,
    SPREAD_HIGH,
    SPREAD_LOW,
    bounds,
    spreads_beyond,
    summarise,
)
from oddlot._detectors.state import Array
from oddlot._replay.scanning.columns import Field
from oddlot._replay.scanning.job import Job, Result, blamed_names


class Fenced(NamedTuple):
    score: Array  # By row.
    fences: Array  # [group, part]
    medians: Array
    ordered: Array  # The groups' sorted values, end to end,
    sizes: Array  # and how many each has.


def fence(job: Job, field: Field, method: int) -> Fenced:
    ordered, sizes = job.groups.runs(field.values)
    summaries = summarise(ordered, sizes)
    fences = summaries[:, method]
    parts = list(fences[0] if len(fences) == 1 else (part[job.groups.of] for part in fences.T))
    values = field.values
    if job.options.side != "both":
        upper = job.options.side == "upper"
        values = np.maximum(values, parts[CORE_LOW]) if upper else np.minimum(values, parts[CORE_HIGH])
    with np.errstate(divide="ignore", over="ignore"):
        score = spreads_beyond(values, *parts)
    score[np.isinf(score)] = np.finfo(float).max
    return Fenced(score, fences, summaries[:, MAD, CORE_LOW], ordered, sizes)


def scan_fences(job: Job) -> Result:
    multiple = MULTIPLES[job.method] if job.options.alpha is None else job.options.alpha
    fenced = [fence(job, field, list(MULTIPLES).index(job.method)) for field in job.fields]
    table = pl.concat(_describe(job, *pair, multiple) for pair in zip(job.fields, fenced, strict=True))
    score = strangest(fenced)

    def explain() -> pl.DataFrame:
        blamed = np.nan_to_num([each.score for each in fenced], nan=-1).argmax(axis=0)
        ranges = table.select(expected_low="low", expected_high="high")[blamed * len(job.groups.labels) + job.groups.of]
        return ranges.insert_column(0, blamed_names(job.names, blamed, ~np.isnan(score)))

    flat = table.filter(pl.col("spread_low") == 0, pl.col("spread_high") == 0).group_by("field", maintain_order=True)
    notes = [
        f"{name} never varies{f' in {groups:,} of the groups' * bool(job.options.group)}, so it has no outliers there."
        for name, groups in flat.len().iter_rows()
    ]
    return Result(score, score > multiple, multiple, notes, {"fences": table}, explain=explain)


def strangest(fenced: list[Fenced]) -> Array:
    return np.fmax.reduce([each.score for each in fenced]) if len(fenced) > 1 else fenced[0].score


def _describe(job: Job, field: Field, fenced: Fenced, multiple: float) -> pl.DataFrame:
    low, high = bounds(fenced.fences, multiple)
    marks = {
        "centre": fenced.fences[:, CORE_LOW] if job.method == "sd" else fenced.medians,
        "low": low * np.nan if job.options.side == "upper" else low,
        "high": high * np.nan if job.options.side == "lower" else high,
    }
    return pl.DataFrame(
        {"group": job.groups.labels, "field": field.name, "count": fenced.sizes}
        | {name: field.in_original_units(mark) for name, mark in marks.items()}
        | {f"transformed_{name}": mark for name, mark in marks.items()}
        | {"spread_low": fenced.fences[:, SPREAD_LOW], "spread_high": fenced.fences[:, SPREAD_HIGH]}
    ).fill_nan(None)

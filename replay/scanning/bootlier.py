"""Scans by Bootlier, field by field. It gives verdicts and no scores, so a row's score is its distance in MADs."""

import numpy as np
import polars as pl
from numpy.random import Generator

from detectors.bootlier.classic import Resampling, identify, plot
from detectors.bootlier.guard import FEWEST_VALUES, MOST_PER_TAIL, Outliers, guarded_test, telling_size
from detectors.bootlier.resampling import LARGEST_PLAIN_RESAMPLE
from detectors.fences import MAD
from detectors.state import Array
from detectors.transforms import fit_asinh
from monitor.errors import OddlotError
from replay.scanning.columns import Field
from replay.scanning.fences import Fenced, fence, strangest
from replay.scanning.job import Job, Result, blamed_names
from replay.scanning.options import Options

MOST_DRAWS = 100_000_000
TESTS = {
    **dict.fromkeys(("group", "field"), pl.String),
    "count": pl.Int64,
    "p_value": pl.Float64,
    "outliers": pl.Int64,
    "index": pl.Float64,
    "verdict": pl.String,
}


def scan_bootlier(job: Job) -> Result:
    options = job.options
    _check_resampling(options)
    random = np.random.default_rng(options.seed)
    fenced = [fence(job, field, MAD) for field in job.fields]
    tests, outlying = zip(
        *(_test_field(job, *pair, random) for pair in zip(job.fields, fenced, strict=True)), strict=True
    )
    result = Result(strangest(fenced), np.any(outlying, axis=0), tables={"tests": pl.concat(tests)})
    result.explain = lambda: blamed_names(job.names, np.argmax(outlying, axis=0), result.outlier).to_frame()
    if not options.group:
        _add_plots(job, fenced, result, random)
    if options.classic:
        result.notes.append("The classic test alarms far more often than its level says; the default test does not.")
    elif options.transform == "none":
        result.notes.append("Without a transform, the test alarms too often on heavy tails.")
    return result


def _check_resampling(options: Options) -> None:
    if options.resample_size and options.resample_size <= 2 * options.trim:
        raise OddlotError(f"Trimming {options.trim} from each end needs a `resample_size` above {2 * options.trim}.")
    if options.resamples * max(LARGEST_PLAIN_RESAMPLE, 4 * options.trim) > MOST_DRAWS:
        raise OddlotError(f"With this `trim`, use at most {MOST_DRAWS // (4 * options.trim):,} `resamples`.")


def _test_field(job: Job, field: Field, fenced: Fenced, random: Generator) -> tuple[pl.DataFrame, Array]:
    """The verdict on each group, and which rows are outliers."""
    options, rows = job.options, []
    lows, highs = np.full((2, len(fenced.sizes)), np.nan)
    fewest = max(10, 2 * options.trim + 1) if options.classic else FEWEST_VALUES
    for group, (label, ordered) in enumerate(
        zip(job.groups.labels, np.split(fenced.ordered, fenced.sizes.cumsum()[:-1]), strict=True)
    ):
        if len(ordered) < fewest:
            rows.append((label, field.name, len(ordered), None, f"too few values: the test needs {fewest}"))
            continue
        found = _test(ordered, options, random)
        if found.lowest and options.side != "upper":
            lows[group] = ordered[found.lowest - 1]
        if found.highest and options.side != "lower":
            highs[group] = ordered[-found.highest]
        rows.append((label, field.name, len(ordered), found.p_value, _verdict(found, options.level)))
    outlying = (field.values <= lows[job.groups.of]) | (field.values >= highs[job.groups.of])
    table = pl.DataFrame(
        rows, ["group", "field", "count", "p_value", "verdict"], orient="row", infer_schema_length=None
    )
    counts = np.bincount(job.groups.of[outlying], minlength=len(rows))
    return table.with_columns(outliers=counts, index=None).select(*TESTS).cast(pl.Schema(TESTS)), outlying


def _test(ordered: Array, options: Options, random: Generator) -> Outliers:
    if options.classic:
        return identify(
            ordered, Resampling(options.resamples, options.resample_size, options.trim), options.level, random
        )
    if options.transform == "pct-change":  # Changes have heavier tails than the guard allows for.
        centre, scale = fit_asinh(ordered)
        ordered = np.arcsinh((ordered - centre) / scale)
    return guarded_test(ordered, options.level, random)


def _verdict(found: Outliers, level: float) -> str:
    if found.lowest or found.highest:
        return f"outliers: {found.lowest} low, {found.highest} high"
    return "no outliers" if found.p_value > level else f"unresolved: removing {MOST_PER_TAIL} values is not enough"


def _add_plots(job: Job, fenced: list[Fenced], result: Result, random: Generator) -> None:
    options, curves, indexes = job.options, [], []
    statistics = np.full((len(fenced), options.resamples), np.nan)
    for number, (name, each) in enumerate(zip(job.names, fenced, strict=True)):
        count, suspects = len(each.ordered), result.tables["tests"]["outliers"][number]
        size = options.resample_size or max(
            2 * options.trim + 1, count if options.classic else telling_size(count, suspects)
        )
        if count <= 2 * options.trim:
            indexes.append(None)
            continue
        statistics[number] = Resampling(options.resamples, size, options.trim).statistics(each.ordered, random)
        curve = plot(statistics[number])
        curves.append(pl.DataFrame({"field": name, "statistic": curve.statistic, "density": curve.density}))
        indexes.append(curve.bumpiness)
    empty = pl.DataFrame(schema={"field": pl.String, "statistic": pl.Float64, "density": pl.Float64})
    result.tables["plot"] = pl.concat([empty, *curves])
    result.tables["tests"] = result.tables["tests"].with_columns(index=pl.Series(indexes, dtype=pl.Float64))
    result.arrays["statistics"] = statistics

"""Scans by Bootlier, field by field. It gives verdicts and no scores, so a row's score is its distance in MADs."""

import numpy as np
import polars as pl
from numpy.random import Generator

from oddlot._detectors.bootlier.classic import Resampling, identify, plot
from oddlot._detectors.bootlier.guard import FEWEST_VALUES, MOST_PER_TAIL, Outliers, guarded_test, telling_size
from oddlot._detectors.bootlier.resampling import LARGEST_PLAIN_RESAMPLE
from oddlot._detectors.fences import MAD
from oddlot._detectors.state import Array
from oddlot._detectors.transforms import fit_asinh
from oddlot._monitor.errors import OddlotError
from oddlot._replay.scanning.columns import Field
from oddlot._replay.scanning.fences import Fenced, fence, strangest
from oddlot._replay.scanning.job import Job, Result, blamed_names
from oddlot._replay.scanning.options import Options

MOST_DRAWS = 100_000_000
FEWEST_CLASSIC = 10


def scan_bootlier(job: Job) -> Result:
    options = job.options
    _check_resampling(options)
    random = np.random.default_rng(options.seed)
    fenced = [fence(job, field, MAD) for field in job.fields]
    tested = [_test_field(job, field, each, random) for field, each in zip(job.fields, fenced, strict=True)]
    tests, outlying = pl.concat(table for table, _ in tested), np.array([rows for _, rows in tested])
    result = Result(strangest(fenced), np.logical_or.reduce(outlying), tables={"tests": tests})
    result.explain = lambda: blamed_names(job.names, outlying.argmax(axis=0), result.outlier).to_frame()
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
    options, groups = job.options, job.groups
    fewest = max(FEWEST_CLASSIC, 2 * options.trim + 1) if options.classic else FEWEST_VALUES
    lows, highs, p_values = np.full((3, len(groups.labels)), np.nan)
    verdicts, ends = [f"too few values: the test needs {fewest}"] * len(groups.labels), fenced.sizes.cumsum()
    for group in np.flatnonzero(fenced.sizes >= fewest):
        ordered = fenced.ordered[ends[group] - fenced.sizes[group] : ends[group]]
        found = _test(ordered, options, random)
        p_values[group], verdicts[group] = found.p_value, _verdict(found, options.level)
        if found.lowest and options.side != "upper":
            lows[group] = ordered[found.lowest - 1]
        if found.highest and options.side != "lower":
            highs[group] = ordered[-found.highest]
    outlying = (field.values <= lows[groups.of]) | (field.values >= highs[groups.of])
    columns = {"group": groups.labels, "field": field.name, "count": fenced.sizes, "p_value": p_values}
    columns |= {"outliers": np.bincount(groups.of[outlying], minlength=len(ends)), "index": np.nan, "verdict": verdicts}
    return pl.DataFrame(columns).fill_nan(None), outlying


def _test(ordered: Array, options: Options, random: Generator) -> Outliers:
    if options.classic:
        resampling = Resampling(options.resamples, options.resample_size, options.trim)
        return identify(ordered, resampling, options.level, random)
    if options.transform == "pct-change":  # Changes have heavier tails than the guard allows for.
        centre, scale = fit_asinh(ordered)
        ordered = np.arcsinh((ordered - centre) / scale)
    return guarded_test(ordered, options.level, random)


def _verdict(found: Outliers, level: float) -> str:
    if found.lowest or found.highest:
        return f"outliers: {found.lowest} low, {found.highest} high"
    return "no outliers" if found.p_value > level else f"unresolved: removing {MOST_PER_TAIL} values is not enough"


def _add_plots(job: Job, fenced: list[Fenced], result: Result, random: Generator) -> None:
    options, tests = job.options, result.tables["tests"]
    statistics, indexes = np.full((len(fenced), options.resamples), np.nan), np.full(len(fenced), np.nan)
    curves = [pl.DataFrame(schema={"field": pl.String, "statistic": pl.Float64, "density": pl.Float64})]
    for number, (name, count, outliers) in enumerate(tests.select("field", "count", "outliers").iter_rows()):
        if count > 2 * options.trim:
            usual = count if options.classic else max(2 * options.trim + 1, telling_size(count, outliers))
            resampling = Resampling(options.resamples, options.resample_size or usual, options.trim)
            statistics[number] = resampling.statistics(fenced[number].ordered, random)
            statistic, density, indexes[number] = plot(statistics[number])
            curves.append(pl.DataFrame({"field": name, "statistic": statistic, "density": density}))
    result.tables |= {"plot": pl.concat(curves), "tests": tests.with_columns(index=pl.Series(indexes).fill_nan(None))}
    result.arrays["statistics"] = statistics

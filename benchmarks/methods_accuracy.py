"""Isolation forest against Liu's AUCs, and the guarded Bootlier test's false alarms and power.

Run with `python -m benchmarks.methods_accuracy`.
"""

import numpy as np
import polars as pl
from numpy.random import Generator
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

import oddlot
from benchmarks.timing import SHARED, scaled
from oddlot._detectors.bootlier.guard import guarded_test
from oddlot._detectors.transforms import fit_asinh

# Liu, Ting and Zhou (2008), table 3.
PUBLISHED = {
    "http": 1.0,
    "cover": 0.88,
    "smtp": 0.88,
    "shuttle": 1.0,
    "mammography": 0.86,
    "annthyroid": 0.82,
    "satellite": 0.71,
}
SEEDS = range(10)
SIZES, LEVEL, WINDOWS = (25, 100, 1000, 2000), 0.05, 1000


def forest_aucs() -> pl.DataFrame:
    rows = []
    for name, published in PUBLISHED.items():
        table = pl.read_parquet(SHARED / f"data/labelled/{name}.parquet")
        labels, points = table["label"].to_numpy(), table.drop("label").to_numpy()
        ours = [oddlot.scan(points, "iforest", seed=seed).score for seed in SEEDS]
        theirs = [-IsolationForest(random_state=seed).fit(points).score_samples(points) for seed in SEEDS]
        rows.append((name, published, *(np.mean([roc_auc_score(labels, s) for s in run]) for run in (ours, theirs))))
    return pl.DataFrame(rows, ["data", "published", "oddlot", "scikit-learn"], orient="row")


def round_amounts(random: Generator, size: int, share: float = 1.0) -> np.ndarray:
    amounts, steps = random.lognormal(4, 1, size), np.outer(10.0 ** np.arange(-2, 7), [1, 2, 5]).ravel()
    snapped = steps[np.abs(np.log(amounts[:, None] / steps)).argmin(axis=1)]
    return np.where(random.random(size) < share, snapped, amounts)


def asinh(values: np.ndarray) -> np.ndarray:
    centre, scale = fit_asinh(values)
    return np.arcsinh((values - centre) / scale)


def past_maximum(values: np.ndarray, factor: float) -> np.ndarray:
    return np.append(values[1:], factor * values.max())


FAMILIES = {
    "clean: normal": lambda r, n: r.normal(size=n),
    "clean: log-normal, logged": lambda r, n: np.log(r.lognormal(size=n)),
    "clean: t3, asinh": lambda r, n: asinh(r.standard_t(3, n)),
    "clean: round, logged": lambda r, n: np.log(round_amounts(r, n)),
    "clean: 70% round, logged": lambda r, n: np.log(round_amounts(r, n, 0.7)),
    "clean: Pareto 1.5, logged": lambda r, n: np.log1p(r.pareto(1.5, n)),
    "clean: t3, no transform": lambda r, n: r.standard_t(3, n),
    "normal, one at 5σ": lambda r, n: np.append(r.normal(size=n - 1), 5),
    "normal, one at 6σ": lambda r, n: np.append(r.normal(size=n - 1), 6),
    "normal, one at 8σ": lambda r, n: np.append(r.normal(size=n - 1), 8),
    "normal, three near 8σ": lambda r, n: np.append(r.normal(size=n - 3), r.normal(8, 0.1, 3)),
    "log-normal, 10 × maximum": lambda r, n: np.log(past_maximum(r.lognormal(size=n), 10)),
    "t3, 10 × maximum": lambda r, n: asinh(past_maximum(r.standard_t(3, n), 10)),
    "round, 10 × maximum": lambda r, n: np.log(past_maximum(round_amounts(r, n), 10)),
    "round, 100 × maximum": lambda r, n: np.log(past_maximum(round_amounts(r, n), 100)),
}


def bootlier_alarms() -> pl.DataFrame:
    random, rows = np.random.default_rng(0), []
    for name, draw in FAMILIES.items():
        windows = range(scaled(WINDOWS if name.startswith("clean") else WINDOWS // 5))
        alarms = [[any(guarded_test(np.sort(draw(random, n)), LEVEL, random)[:2]) for _ in windows] for n in SIZES]
        rows.append((name, *100 * np.mean(alarms, axis=1)))
    return pl.DataFrame(rows, ["% of windows that alarm", *(f"n = {n}" for n in SIZES)], orient="row")


if __name__ == "__main__":
    with pl.Config(tbl_rows=-1, fmt_str_lengths=40, float_precision=3):
        print(forest_aucs(), flush=True)
        print(bootlier_alarms())

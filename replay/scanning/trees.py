"""Scans by isolation forest and half-space trees."""

import numpy as np
import polars as pl

from oddlot._detectors.half_space import SEED, half_space_scores
from oddlot._detectors.isolation import IsolationForest, rarity_ranks
from oddlot._replay.scanning.columns import group_rows
from oddlot._replay.scanning.job import Job, Result, explain_shares, ranked


def scan_isolation_forest(job: Job) -> Result:
    categories = job.options.categories
    points = job.points(2, *(rarity_ranks(group_rows(job.frame, (name,)).of) for name in categories))
    # A category too rare for a tree's sample must still be easy to cut off.
    margins = np.array([(0.0, 0.0)] * len(job.fields) + [(0.0, 1.0)] * len(categories))
    forest = IsolationForest(job.options.trees, min(job.options.sample_size, len(points)))
    forest.fit(points, margins, np.random.default_rng(job.options.seed))
    result = ranked(job, forest.score(points))

    def explain() -> pl.DataFrame:
        shares, outlying = np.full(points.shape, np.nan), result.outlier[job.complete]
        shares[outlying] = forest.shares(points[outlying])
        return explain_shares([*job.names, *categories], job.by_row(shares))

    result.explain = explain
    return result


def scan_half_space_trees(job: Job) -> Result:
    return ranked(job, half_space_scores(job.points(2), SEED + job.options.seed))

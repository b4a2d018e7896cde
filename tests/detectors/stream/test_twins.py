"""Each stream detector against its definition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from river.anomaly import HalfSpaceTrees as RiverTrees

from oddlot._detectors.contract import WITHHOLD
from oddlot._detectors.isolation import IsolationForest
from oddlot._detectors.registry import detector_class
from tests.detectors import naive
from tests.detectors.feeds import Run, rough_feed

SIZE = 1500
SAMPLE = [*range(120), *range(120, SIZE, 7)]


@pytest.fixture(scope="module")
def feed():
    feed = rough_feed(SIZE)
    feed.learning[700:760, 0] = WITHHOLD
    return feed


@pytest.fixture(scope="module")
def scaled(feed):
    """Each record's point in the unit cube, or None; and whether it is learned."""
    points, logs = [], feed.logs
    for record in range(SIZE):
        median, _, mad, _ = naive.stream_fences(feed, record, "mad").T
        with np.errstate(all="ignore"):
            z = (logs[record] - median) / np.maximum(1.4826 * mad, 0.01)
            point = np.nan_to_num(0.5 + 0.5 * np.sign(z) * (1 - 1 / (1 + (z / 8) ** 2)), nan=0.5)
        known = not np.isnan(logs[record] - median).all()
        points.append((point if known else None, known and WITHHOLD not in feed.learning[record]))
    return points


def scores(name, feed):
    return Run(detector_class(name)).feed(feed, 0, 777, SIZE).ratings(name)


@pytest.mark.parametrize(("method", "multiple"), [("sd", 3), ("mad", 3), ("double-mad", 3), ("iqr", 1.5)])
def test_fences(feed, method, multiple):
    ratings, logs = scores(method, feed), feed.logs
    for record in SAMPLE:
        fences = naive.stream_fences(feed, record, method)
        by_field = [naive.fence_score(log, *fence) for log, fence in zip(logs[record], fences, strict=True)]
        assert_allclose(ratings.score[record], np.fmax.reduce(by_field), atol=1e-9)
        assert ratings.flagged[record] == (ratings.score[record] > multiple)
        if ratings.flagged[record]:
            field = np.nanargmax(by_field)
            low, high, below, above = fences[field]
            ends = np.sign(feed.values[record, field]) * np.exp([low - multiple * below, high + multiple * above])
            assert_allclose([ratings.low[record], ratings.high[record]], sorted(ends))


def test_half_space_trees_equal_rivers(feed, scaled):
    river, learned, expected = RiverTrees(seed=42), 0, []
    for point, learn in scaled:
        expected.append(river.score_one(dict(enumerate(point))) if point is not None and learned >= 250 else np.nan)
        if learn:
            river.learn_one(dict(enumerate(point)))
            learned += 1
    assert_allclose(scores("hst", feed).score, expected, rtol=1e-12)


def test_the_forest_is_refitted_on_what_came_before(feed, scaled):
    forest, window, expected = IsolationForest(), [], []
    for point, learn in scaled:
        expected.append(np.nan if point is None else forest.score(point[None])[0])
        if learn:
            window.append(point)
            if len(window) in (256, 512, 1024):
                forest.fit(np.array(window), np.full((2, 2), 0.25), np.random.default_rng(len(window)))
    assert_allclose(scores("iforest", feed).score, expected)


def test_mahalanobis(feed):
    found, logs = scores("mahalanobis", feed).score, feed.logs
    for record in SAMPLE:
        refit, present, expected = naive.last_refit(feed, record), ~np.isnan(logs[record]), np.nan
        window = feed.window_before(refit or 0)
        window = window[~np.isnan(window).any(axis=1)][:, present]
        if len(window) >= 32 and present.any():
            deviation = logs[record, present] - window.mean(axis=0)
            expected = deviation @ np.linalg.inv(np.cov(window.T) + 1e-6 * np.eye(present.sum())) @ deviation
        assert_allclose(found[record], expected, rtol=1e-6)


def test_mahalanobis_sees_a_break_in_an_exact_relation(feed):
    feed = rough_feed(SIZE)
    feed.values[:, 0] = np.random.default_rng(0).lognormal(13, 2, SIZE)
    feed.values[:, 1] = 3.7 * feed.values[:, 0]
    feed.values[-1, 1] *= 1.05
    assert np.nanargmax(scores("mahalanobis", feed).score) == SIZE - 1


def test_nearest_neighbours(feed):
    found, logs = scores("knn", feed).score, feed.logs
    for record in SAMPLE:
        window, expected = feed.window_before(record), np.nan
        spreads = np.maximum(1.4826 * naive.stream_fences(feed, record, "mad")[:, 2], 0.001)
        used = ~np.isnan(logs[record] * spreads)
        if len(window) >= 32 and used.any():
            expected = np.sort(np.linalg.norm(((window - logs[record]) / spreads)[:, used], axis=1))[4]
        assert_allclose(found[record], expected, rtol=1e-5)

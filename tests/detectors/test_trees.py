import numpy as np
import pytest
from numpy.random import default_rng
from numpy.testing import assert_allclose, assert_array_equal
from river.anomaly import HalfSpaceTrees as RiverTrees
from sklearn.ensemble import IsolationForest as PeerForest

from oddlot._detectors import half_space
from oddlot._detectors.half_space import HalfSpaceForest
from oddlot._detectors.isolation import IsolationForest, average_path


def test_rivers_documented_scores():
    forest, values = HalfSpaceForest(1, trees=5, height=3, window=3, seed=42), [0.5, 0.45, 0.43, 0.44, 0.445, 0.45, 0]
    points, scores = np.array(values)[:, None], []
    assert np.isnan(forest.update(points[:3], np.ones(3, bool))).all()
    for point in points:  # river's example learns first.
        scores.append(forest.update(np.array([point, point]), np.array([True, False]))[1])
    assert np.round(scores, 3).tolist() == [0.107, 0.071, 0.107, 0.107, 0.107, 0.071, 0.853]


@pytest.mark.parametrize("fields", [1, 12])
def test_scores_equal_rivers_on_the_same_stream(fields):
    points, river, expected = default_rng(0).beta(2, 5, (1200, fields)), RiverTrees(seed=42), []
    for point in points:
        expected.append(river.score_one(dict(enumerate(point))))
        river.learn_one(dict(enumerate(point)))
    assert_array_equal(HalfSpaceForest(fields).update(points, np.ones(1200, bool))[250:], expected[250:])


def test_trees_come_from_the_cache_and_survive_its_damage_or_absence(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    built = HalfSpaceForest(3).thresholds
    with monkeypatch.context() as patch:
        patch.delattr(half_space, "_river_trees")
        assert_array_equal(HalfSpaceForest(3).thresholds, built)
    (cached,) = (tmp_path / "oddlot").iterdir()
    cached.write_bytes(cached.read_bytes()[:200])
    assert_array_equal(HalfSpaceForest(3).thresholds, built)
    monkeypatch.setenv("XDG_CACHE_HOME", str(cached))  # No folder can be made there.
    assert_array_equal(HalfSpaceForest(3).thresholds, built)


def fitted(points, trees=100, sample_size=256):
    forest = IsolationForest(trees, sample_size)
    forest.fit(points, np.zeros((points.shape[1], 2)), default_rng(0))
    return forest


def test_average_path():
    assert_allclose(average_path(np.array([0, 1, 2, 256])), [0, 0, 1, 10.244771])


def test_isolation_scores_are_the_path_lengths_of_a_plain_walk():
    points = default_rng(0).normal(size=(100, 3)).round(1)
    forest = fitted(points, trees=5, sample_size=100)

    def path(point, tree, node=1, company=points, depth=0):
        if depth == 7 or (company == company[0]).all():
            return depth + average_path(len(company))
        field, threshold = forest.features[tree, node], forest.thresholds[tree, node]
        assert company[:, field].min() < threshold <= company[:, field].max()
        right = point[field] >= threshold
        return path(point, tree, 2 * node + right, company[(company[:, field] >= threshold) == right], depth + 1)

    paths = np.array([[path(point, tree) for tree in range(5)] for point in points])
    assert_allclose(forest.score(points), 2 ** (-paths.mean(axis=1) / average_path(100)))


def test_isolation_scores_agree_with_scikit_learns():
    points = default_rng(0).standard_t(4, (2000, 3))
    theirs = -PeerForest(n_estimators=300, random_state=0).fit(points).score_samples(points)
    assert np.abs(fitted(points, trees=300).score(points) - theirs).mean() < 0.01

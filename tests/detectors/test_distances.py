import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from oddlot._detectors.mahalanobis import mahalanobis_distances, mahalanobis_shares
from oddlot._detectors.neighbours import neighbour_distances


@pytest.mark.parametrize("fields", [1, 3, 20])
@pytest.mark.parametrize("k", [1, 4, 299])
def test_neighbour_distances_match_all_pairs_with_duplicates(fields, k):
    random = np.random.default_rng(0)
    points = 1e6 + random.normal(size=(150, fields))[random.integers(150, size=300)]
    assert_allclose(neighbour_distances(points, k), np.sort(cdist(points, points))[:, k], atol=1e-8)


def test_mahalanobis_ignores_units_constants_and_copies():
    points = np.random.default_rng(0).normal(size=(200, 3)) @ [[1, 2, 0], [0, 1, 1], [0, 0, 3]]
    expected = cdist(points, [points.mean(axis=0)], "mahalanobis", VI=np.linalg.inv(np.cov(points.T)))[:, 0] ** 2
    distances, rank = mahalanobis_distances(
        np.c_[points * [1e12, 1, 1e-9], np.full(200, 0.1), points[:, 0] - points[:, 1]]
    )
    assert rank == 3
    assert_allclose(distances, expected)


@pytest.mark.parametrize(("field", "factor"), [(0, 1000), (1, 0.001), (2, 1.1), (2, 0.001)])
def test_mahalanobis_blames_the_wrong_one_of_two_amounts_and_their_rate(field, factor):
    random = np.random.default_rng(0)
    dollars, rates = random.normal(14, 1, 3000), random.normal(7.2, 0.003, 3000)
    logs = np.c_[dollars, dollars + rates + random.normal(0, 1e-4, 3000), rates]
    logs[0] = [15, 22.2, 7.2]
    logs[0, field] += np.log(factor)
    logs[1] = [15, 22.27, 7.27]  # An odd rate that its amounts agree with.
    shares = mahalanobis_shares(logs)
    assert shares.min() >= 0 and shares[0, field] > 0.9 and shares[1, 2] > 0.9
    assert_allclose(shares.sum(axis=1), 1)

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from oddlot._detectors.fences import MULTIPLES, summarise
from oddlot._detectors.transforms import box_cox, fit_box_cox, undo_box_cox
from tests.detectors import naive


@pytest.mark.parametrize("seed", range(3))
def test_every_fence_matches_its_definition_on_ragged_runs_with_ties(seed):
    random = np.random.default_rng(seed)
    sizes = np.array([0, 1, 2, 3, *random.integers(60, size=150), 0])
    draws = [lambda n: random.lognormal(0, 2, n), lambda n: random.choice([1.0, 5, 5, 5, 9], n), np.ones]
    runs = [np.sort(draws[number % 3](size)) for number, size in enumerate(sizes)]
    for run, fences in zip(runs, summarise(np.concatenate(runs), sizes), strict=True):
        expected = [naive.fence(run, method) if len(run) else [np.nan] * 4 for method in MULTIPLES]
        assert_allclose(fences, expected, atol=1e-12)


@pytest.mark.parametrize("size", [500, 60_000])
def test_box_cox_finds_scipys_power(size):
    values = np.random.default_rng(0).gamma(2, 1e6, size)
    assert fit_box_cox(values)[0] == pytest.approx(stats.boxcox_normmax(values / 1e6, method="mle"), abs=1e-5)


@pytest.mark.parametrize("power", [-1.5, 0, 1e-12, 0.5])
def test_box_cox_is_undone(power):
    values = np.array([0.01, 1, 70])
    assert_allclose(undo_box_cox(box_cox(values, power), power), values)


def test_a_bound_beyond_the_transforms_range_is_zero_or_infinite():
    assert undo_box_cox(np.array(-5.0), 0.5) == 0
    assert undo_box_cox(np.array(5.0), -0.5) == np.inf

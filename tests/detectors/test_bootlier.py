import numpy as np
import pytest
from numpy.random import default_rng
from numpy.testing import assert_allclose
from scipy.stats import ks_2samp

from oddlot._detectors.bootlier.classic import Resampling, classic_p_value, identify, plot
from oddlot._detectors.bootlier.guard import LOWER, UPPER, gap_p_values, guarded_test
from oddlot._detectors.bootlier.modes import hall_york
from oddlot._detectors.bootlier.resampling import mean_less_trimmed_mean, resample
from tests.detectors import naive

# Launch temperatures of the space shuttle, the last of them Challenger's.
CHALLENGER = np.sort(
    [66.0, 70, 69, 80, 68, 67, 72, 73, 70, 57, 63, 70, 78, 67, 53, 67, 75, 70, 81, 76, 79, 75, 76, 58, 31]
)
CLASSIC = Resampling(1000, None, 2)


def gaps(values):
    return gap_p_values(np.sort(values)[None], np.array([len(values)]))[0]


def test_known_figures():
    assert_allclose([hall_york(level) for level in (0.01, 0.05, 0.1)], [1.1488, 1.1294, 1.1099], atol=5e-5)
    assert mean_less_trimmed_mean(CHALLENGER, 2) == pytest.approx(-1.3695238)
    assert gaps(CHALLENGER)[LOWER, 0] == pytest.approx(0.338424, abs=1e-6)
    assert gaps(np.r_[1.0:25, 60])[UPPER, 0] == pytest.approx(0.028296, abs=1e-6)


def test_the_classic_test_identifies_challenger_and_the_guard_does_not():
    found = [identify(CHALLENGER, CLASSIC, 0.05, default_rng(seed)) for seed in range(30)]
    assert all(outliers.p_value <= 0.05 for outliers in found)
    assert sum(outliers[:2] == (1, 0) for outliers in found) >= 28
    assert guarded_test(CHALLENGER, 0.05, default_rng(0))[:2] == (0, 0)


def test_challenger_makes_the_plot_bumpy():
    whole, rest = (
        plot(resample(values, 10_000, len(values), 2, default_rng(0))) for values in (CHALLENGER, CHALLENGER[1:])
    )
    assert 0.17 <= whole.bumpiness <= 0.21
    assert rest.bumpiness < 0.005
    assert np.trapezoid(whole.density, whole.statistic) == pytest.approx(1, abs=0.001)


@pytest.mark.parametrize("values", [CHALLENGER, CHALLENGER[1:]])
def test_the_binned_test_agrees_with_direct_densities(values):
    slow = naive.bootlier_p_value(values, hall_york(0.05), default_rng(1), replicates=99)
    assert (classic_p_value(values, CLASSIC, 0.05, default_rng(1)) <= 0.05) == (slow <= 0.05)


@pytest.mark.parametrize(("size", "trim"), [(101, 2), (1000, 2), (400, 10)])
def test_drawing_only_the_extremes_matches_plain_resampling(size, trim):
    values = np.sort(np.r_[default_rng(0).lognormal(size=999), 200])
    quick = resample(values, 5000, size, trim, default_rng(1))
    assert ks_2samp(quick, naive.bootlier_statistics(values, 5000, size, trim, default_rng(2))).statistic < 0.04


def test_the_guard_matches_its_definition():
    random, suspicious = default_rng(0), 0
    for number in range(300):
        size = random.choice([25, 26, 47, 100, 301, 1000])
        values = [random.standard_t(2, size), random.normal(size=size).round(), random.normal(size=size).round(1)]
        values = values[number % 3]
        values[: random.integers(7)] += random.choice([-30, 6, 15])
        assert_allclose(gaps(values), [naive.gap_p_values(-values), naive.gap_p_values(values)])
        suspicious += gaps(values).min() < 1
    assert suspicious > 100


def test_clean_windows_seldom_alarm():
    random = default_rng(0)
    alarms = [any(guarded_test(np.sort(random.normal(size=1000)), 0.05, random)[:2]) for _ in range(500)]
    assert np.mean(alarms) < 0.02


def test_one_outlier_among_175000_is_found_where_the_papers_settings_fail():
    values = np.sort(np.r_[default_rng(0).normal(size=174_999), 10])
    assert all(guarded_test(values, 0.01, default_rng(seed))[:2] == (0, 1) for seed in range(5))
    assert sum(classic_p_value(values, Resampling(1000, 2000, 10), 0.05, default_rng(s)) <= 0.05 for s in range(5)) <= 1

import numpy as np
from numpy.testing import assert_allclose

from oddlot._detectors.calibration import Calibration


def judge(calibration, scores):
    scores = np.array(scores, float)
    return calibration.update(scores, np.ones(len(scores), bool), np.zeros(len(scores), np.int32))


def test_known_p_values():
    for score, expected in [(8, 0.3), (10, 0.1)]:
        assert_allclose(judge(Calibration(0.001), [*range(1, 10), score]).p_values[-1], expected)


def test_p_values_match_their_definition():
    scores = np.random.default_rng(0).integers(0, 50, 300).astype(float)
    naive = [(1 + np.sum(scores[:i] >= score)) / (i + 1) for i, score in enumerate(scores)]
    assert_allclose(judge(Calibration(0.001), scores).p_values, naive)


def test_ordinary_scores_alert_at_about_the_rate():
    alerts = judge(Calibration(0.01), np.random.default_rng(1).exponential(size=100_000)).alerts
    assert 0.008 < alerts.mean() < 0.012


def test_a_burst_cannot_lift_the_threshold():
    random = np.random.default_rng(2)
    alerts = judge(Calibration(0.001), [*random.random(20_000), *(100 + random.random(500)), 50]).alerts
    assert alerts[20_000:].all()


def test_certain_errors_always_alert_and_leave_the_rate_to_doubtful_records():
    doubtful = np.random.default_rng(3).random(30_000)
    scores, certain = np.repeat(doubtful, 2), np.arange(60_000) % 2 == 0
    scores[certain] = 9
    alerts = Calibration(0.001).update(scores, np.ones(60_000, bool), np.zeros(60_000, np.int32), certain).alerts
    assert alerts[certain].all()
    assert alerts[~certain].tolist() == judge(Calibration(0.001), doubtful).alerts.tolist()

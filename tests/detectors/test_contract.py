"""What every registered stream detector promises."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from oddlot._detectors.contract import WITHHOLD, Shape
from oddlot._detectors.registry import DETECTORS, detector_class
from oddlot._detectors.state import UnreadableStateError
from tests.detectors.feeds import Feed, Run, ordinary_feed, rough_feed, serial

SIZE = 5000
SCORERS = [name for name in DETECTORS if name != "bootlier"]
every_detector = pytest.mark.parametrize("name", DETECTORS)
every_scorer = pytest.mark.parametrize("name", SCORERS)


def run(name, feed, *cuts):
    return Run(detector_class(name)).feed(feed, *cuts)


def assert_same_results(name, first, second):
    assert first.findings(name) == second.findings(name)
    assert name in SCORERS or first.findings(name)
    if name in SCORERS:
        for mine, theirs in zip(first.ratings(name)[:2], second.ratings(name)[:2], strict=True):
            assert_array_equal(mine, theirs)
        flagged = first.ratings(name).flagged
        for mine, theirs in zip(first.ratings(name)[2:5], second.ratings(name)[2:5], strict=True):
            assert_array_equal(mine[flagged], theirs[flagged])


@every_scorer
@pytest.mark.parametrize(("field", "factor"), [(0, 1000), (0, 0.001), (1, 10), (1, 0.1)])
def test_a_planted_error_outranks_the_ordinary_records(name, field, factor):
    feed, planted = ordinary_feed(SIZE, seed=field), 4500
    ordinary = feed.values[planted, field]
    feed.values[planted, field] *= factor
    ratings = run(name, feed).ratings(name)
    assert (ratings.score[:planted] >= ratings.score[planted]).sum() <= 3  # Enough to alert at the default rate.
    assert ratings.flagged[planted]
    assert ratings.field[planted] == field
    assert not ratings.low[planted] <= feed.values[planted, field] <= ratings.high[planted]
    assert ratings.low[planted] / 3 < ordinary < ratings.high[planted] * 3


@every_detector
def test_batch_boundaries_change_nothing(name):
    feed = rough_feed(SIZE)
    cuts = sorted([*range(40), 40, 1023, 1024, 1025, SIZE, *np.random.default_rng(0).integers(SIZE, size=30)])
    assert_same_results(name, run(name, feed), run(name, feed, *cuts))


@every_detector
@pytest.mark.parametrize("stop", [0, 10, 2345])
def test_a_restored_detector_goes_on_identically(name, stop):
    feed = rough_feed(SIZE)
    stopped, resumed = run(name, feed, 0, stop), Run(detector_class(name))
    state = stopped.detector.snapshot()
    assert all(not array.dtype.hasobject for array in state.values())
    resumed.history.restore(stopped.history.snapshot())
    resumed.reports = list(stopped.reports)
    stopped.feed(feed, stop, SIZE)  # The snapshot must be a copy.
    resumed.detector.restore(state)
    assert_same_results(name, stopped, resumed.feed(feed, stop, SIZE))


@every_detector
def test_state_of_an_unknown_version_is_refused(name):
    detector = Run(detector_class(name)).detector
    with pytest.raises(UnreadableStateError):
        detector.restore(detector.snapshot() | {"version": np.array(999)})


@every_scorer
def test_missing_zero_and_absurd_values_poison_nothing(name):
    feed, tail = rough_feed(SIZE), slice(-1500, None)
    feed.values[tail], feed.nodes[tail] = ordinary_feed(1500, seed=1).values, ordinary_feed(1500, seed=1).nodes
    done = run(name, feed)
    ratings = done.ratings(name)
    assert not np.isinf(ratings.score).any()
    assert np.isfinite(ratings.score[-500:]).all()
    assert not (ratings.flagged & np.isnan(ratings.score)).any()
    assert not (ratings.low > ratings.high).any()
    assert not np.isinf([ratings.low, ratings.high]).any()


@every_scorer
def test_too_little_history_gives_no_score(name):
    feed = ordinary_feed(8)
    feed.values[:, 0] = [1e9, 0, 0, 0, 0, 0, 0, 0]
    ratings = run(name, feed).ratings(name)
    assert np.isnan(ratings.score).all()
    assert not ratings.flagged.any()


@every_scorer
def test_a_field_that_appears_late_is_monitored(name):
    feed = ordinary_feed(SIZE)
    feed.values[:1000, 1] = np.nan
    planted = 4000 + np.argmax(feed.segments[4000:] == 1)
    feed.values[planted, 1] *= 100
    ratings = run(name, feed).ratings(name)
    assert ratings.flagged[planted]
    assert ratings.field[planted] == 1


@every_scorer
def test_round_amounts_flag_only_what_is_far(name):
    random = np.random.default_rng(3)
    amounts = random.permutation(np.r_[np.full(3000, 1e6), random.normal(1e6, 5e4, 2000)])
    values = np.r_[amounts, 1_000_001, 1000][:, None]
    feed = Feed(values, np.zeros((5002, 1), np.int32), np.zeros((5002, 1), np.int8))
    ratings = Run(detector_class(name), Shape(1, 1, 0)).feed(feed).ratings(name)
    assert np.isfinite(ratings.score[-2:]).all()
    assert ratings.flagged[-2:].tolist() == [False, True]


@every_detector
def test_inputs_are_left_alone(name):
    feed, done = rough_feed(2000), Run(detector_class(name))
    feed.learning[::7] = WITHHOLD
    rows = done.rows(feed, 0, 2000)
    arrays = [*rows[:4], *rows.past, *rows[5:]]
    before = [array.copy() for array in arrays]
    done.detector.update(rows)
    for array, original in zip(arrays, before, strict=True):
        assert_array_equal(array, original)


@every_detector
def test_a_forgotten_segment_leaves_nothing_to_its_successor(name):
    feed = ordinary_feed(SIZE)
    done, gone = run(name, feed, 0, 3000), np.array([2, 6, 7], np.int32)
    done.detector.forget(np.r_[gone, 999].astype(np.int32))
    done.history.forget(gone)
    for gauge in done.detector.gauges(np.array([1, 2, 999], np.int32)).values():
        assert gauge.shape == (3, 2)
        assert np.isfinite(gauge[0]).all()
        assert np.isnan(gauge[1:]).all()
    successor = 3000 + np.flatnonzero(feed.segments[3000:] == 2)
    feed.values[successor] /= 1000
    done.feed(feed, 3000, SIZE)
    assert not done.findings(name) or {finding.level for finding in done.findings(name)} == {0}
    if name in SCORERS:
        assert done.ratings(name).flagged[successor[100:]].mean() < 0.2


@every_detector
def test_findings_name_only_announced_suspects(name):
    feed, done, announced, held = rough_feed(SIZE), Run(detector_class(name)), set(), set()
    for start in range(0, SIZE, 100):
        report = done.feed(feed, start, start + 100).reports[-1]
        if report.suspects is not None:
            announced |= set(serial(start + np.flatnonzero(report.suspects)))
        for finding in report.findings.get(name, []):
            assert finding.serial in announced
            assert finding.serial in held or finding.serial >= serial(start)
        held = set(done.detector.suspects())
        assert held <= announced
        assert len(held) <= 200


@pytest.mark.parametrize("name", ["mad", "hst", "bootlier", "iforest", "mahalanobis", "knn"])
def test_thin_segments_stay_small(name):
    segments = np.tile(np.arange(3000), 15)
    feed = ordinary_feed(len(segments))
    feed.nodes[:, 1], feed.nodes[:, 2] = 1 + segments, 3001 + segments
    empty, full = Run(detector_class(name)).detector, run(name, feed).detector
    sizes = [sum(array.nbytes for array in detector.snapshot().values()) for detector in (empty, full)]
    assert (sizes[1] - sizes[0]) / 3000 < 400

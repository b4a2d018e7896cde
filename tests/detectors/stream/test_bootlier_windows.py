import numpy as np
import pytest

from oddlot._detectors.contract import WITHHOLD
from oddlot._detectors.stream.bootlier import FIRST_TESTS, BootlierWindows
from tests.detectors import naive
from tests.detectors.feeds import Run, ordinary_feed, rough_feed, serial


def guard_findings(feed):
    """As (at, serial, level, field), from each node's full windows."""
    found = set()
    for level, nodes in enumerate(feed.nodes.T):
        for node in set(nodes):
            records = np.flatnonzero(nodes == node)
            for end in range(1024, len(records) + 1, 1024):
                window = records[max(32, end - 1024) : end]
                for field, sign in [(0, 1), (0, -1), (1, 1), (1, -1)]:
                    logs = sign * feed.logs[window, field]
                    p_values = naive.gap_p_values(logs[~np.isnan(logs)])
                    count = max((j + 1 for j, p in enumerate(p_values) if p <= 0.01), default=0)
                    named = window[np.argsort(-logs)[:count]]
                    found |= {(serial(window[-1]), serial(record), level, field) for record in named}
    return found


def dirty_feed():
    feed = rough_feed(12_000)
    feed.values[::500, 0] *= 1e9
    return feed


def test_beyond_the_ration_the_guard_reports_alone():
    feed, run = dirty_feed(), Run(BootlierWindows)
    run.detector.tests[0] = FIRST_TESTS
    run.feed(feed, 0, 5000, 12_000)
    assert run.findings("bootlier") == []
    assert {finding[:4] for finding in run.findings("bootlier-guard")} == guard_findings(feed)
    assert len(run.findings("bootlier-guard")) > 2 * FIRST_TESTS


def test_findings_that_raise_alerts_are_all_confirmed():
    feed, run = dirty_feed(), Run(BootlierWindows)
    run.detector.alerting = True
    run.feed(feed)
    confirmed, suspected = {finding[:4] for finding in run.findings("bootlier")}, guard_findings(feed)
    assert run.findings("bootlier-guard") == []
    assert confirmed <= suspected
    assert len(confirmed) > 0.7 * len(suspected)


@pytest.mark.parametrize("factor", [1000, -1000, 0.001])
def test_a_finding_names_the_planted_record(factor):
    feed = ordinary_feed(4000)
    planted = 500 + np.argmax(feed.segments[500:] == 1)
    feed.values[planted, 0] *= factor
    findings = Run(BootlierWindows).feed(feed).findings("bootlier")
    assert {(finding.serial, finding.field, finding.value) for finding in findings} == {
        (serial(planted), 0, feed.values[planted, 0])
    }
    for finding in findings:
        assert finding.low < finding.high
        assert not finding.low <= finding.value <= finding.high
        assert finding.p_value <= 0.01


def test_withheld_values_stay_out_of_windows():
    feed = ordinary_feed(4000)
    feed.values[500, 0], feed.learning[500, 0] = 1e15, WITHHOLD
    assert Run(BootlierWindows).feed(feed).findings("bootlier") == []

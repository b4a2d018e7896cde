"""A person's `expected` verdict makes the default scorer accept a pattern, until it is taken back."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from polars.testing import assert_frame_equal

from oddlot._monitor.engine import Engine
from oddlot._monitor.outcome import Original
from oddlot._monitor.records import type_records
from tests.detectors.density.test_standing_errors import NINES, config_for, feed, money
from tests.monitor.checks.test_precedent import lessons

PART = 2_000
ERRORS = {"placeholder": NINES, "sign": -100.0, "unit": 10_000.0, "other size": 31_000.0}
# By a row's place in each part: its bank, its item and its error.
PLANTED = {
    1_000 + 40 * number: place
    for number, place in enumerate((bank, item, error) for bank in "AB" for item in "xy" for error in ERRORS)
}


@pytest.fixture(scope="module")
def frame():
    values, rows = money(0, 3 * PART, spread=0.01), np.arange(3 * PART)
    banks, items = np.array(list("AB"))[rows % 2], np.array(list("xy"))[rows // 2 % 2]
    for row, (bank, item, error) in PLANTED.items():
        banks[row::PART], items[row::PART], values[row::PART] = bank, item, ERRORS[error]
    return feed(values, banks, item=items)


def process(engine, frame, part):
    records = frame.slice(part * PART, PART)
    return engine.process(type_records(records, engine.config, lambda rows: [Original("", None)] * len(rows)))


def alerted(outcome):
    return {PLANTED[serial % PART] for serial in outcome.alerts["serial"]}


def after_verdict(frame, error):
    engine = Engine(config_for(frame))
    outcome = process(engine, frame, 0)
    assert alerted(outcome) == set(PLANTED.values())
    place = next(row for row, planted in PLANTED.items() if planted == ("A", "x", error))
    engine.teach(lessons(alert := outcome.alerts.filter(serial=place), "expected"))
    return engine, alert


@pytest.mark.parametrize("error", ERRORS)
def test_only_repeats_are_accepted_even_after_a_restart(frame, error):
    engine, restarted = after_verdict(frame, error)[0], Engine(config_for(frame))
    restarted.restore(engine.snapshot())
    outcome = process(restarted, frame, 1)
    accepted = {("A", item, error) for item in ("xy" if error == "placeholder" else "x")}
    assert alerted(outcome) == set(PLANTED.values()) - accepted
    assert outcome.scores["score"].gather([row for row in PLANTED if PLANTED[row] in accepted]).max() <= 0


@pytest.mark.parametrize("error", ERRORS)
def test_taking_the_verdict_back_leaves_no_trace(frame, error):
    (engine, alert), untold = after_verdict(frame, error), Engine(config_for(frame))
    process(untold, frame, 0)
    for each in (engine, untold):
        process(each, frame, 1)
    engine.teach(lessons(alert, None))
    ours, theirs = (process(each, frame, 2) for each in (engine, untold))
    assert_frame_equal(ours.scores, theirs.scores)
    assert_frame_equal(*(outcome.alerts.select("alert_id", "explanation") for outcome in (ours, theirs)))
    for name, array in untold.snapshot().items():
        if name.startswith(("detectors.density", "thresholds", "expected")):
            assert_array_equal(engine.snapshot()[name], array, name)


def test_a_verdict_on_another_detectors_alert_changes_nothing(frame):
    engine = Engine(config_for(frame))
    engine.teach(lessons(process(engine, frame, 0).alerts.with_columns(detector=pl.lit("rule")), "expected"))
    assert alerted(process(engine, frame, 1)) == set(PLANTED.values())

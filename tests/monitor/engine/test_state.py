import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from oddlot._detectors.state import Stateful
from oddlot._detectors.stream.half_space import HalfSpaceTrees
from oddlot._monitor.engine import Engine
from oddlot._monitor.errors import IncompatibleStateError, OddlotError
from tests.feeds import Run, configured, scaled, trades
from tests.monitor.engine.layouts import layouts

ROW = pl.int_range(pl.len())
SAVED_AT = 3_000


@pytest.fixture(scope="module")
def feed():
    """North reports in thousands from before the snapshot to the end."""
    shifted = (ROW >= SAVED_AT - 400) & (pl.col("bank") == "North")
    return scaled(trades(5_000), shifted, 0.001, "leg1", "leg2").with_columns(fee=pl.col("rate") * 7)


@pytest.fixture(scope="module")
def state(feed):
    return Run(feed[:SAVED_AT]).engine.snapshot()


def continued(state, feed, config=None, forget=()):
    engine = Engine(config or configured())
    return engine.restore(state, forget), Run(feed, engine=engine)


def test_no_layout_changes_without_a_new_version():
    for path, text in layouts().items():
        assert path.exists(), "Record the new version: python -m tests.monitor.engine.layouts"
        assert path.read_text() == text, f"{path.stem} changed: raise its state_version (see docs/architecture.md)."


def test_a_snapshot_is_plain_arrays(state):
    assert {array.dtype.kind for array in state.values()} <= set("biuf")


@pytest.mark.parametrize("key", ["format", "rhythm.version", "detectors.density.windows.version"])
def test_a_newer_format_is_refused_with_the_way_out(state, key):
    with pytest.raises(IncompatibleStateError, match=r"format 99.*oddlot reset"):
        Engine(configured()).restore(state | {key: np.array(99)})
    Engine(configured()).restore(state | {key: np.array(99)}, ["all"])


def test_a_wrong_name_type_or_shape_is_refused(state):
    key = "detectors.density.fields.fine"
    wrong = [
        state | {key: state[key][:, :-1]},
        state | {key: state[key].astype(float)},
        state | {f"{key}r": state[key]},
    ]
    for damaged in [*wrong, {name: array for name, array in state.items() if name != key}]:
        with pytest.raises(IncompatibleStateError, match=r"density detector holds .* in `fields.fine"):
            Engine(configured()).restore(damaged)


def test_migrations_run_in_order_and_within_parts():
    class Inner(Stateful):
        state_version = 3
        migrations = {1: lambda old: {"total": old["sum"]}, 2: lambda old: {"total": old["total"] * 10}}

        def __init__(self):
            self.total = np.zeros(1)

    outer = Stateful()
    outer.inner = Inner()
    outer.restore({"version": np.array(1), "inner.version": np.array(1), "inner.sum": np.array([4.0])})
    assert outer.inner.total.tolist() == [40.0]


def test_a_replaced_method_is_relearned_alone(state, feed, monkeypatch):
    _, unchanged = continued(state, feed[SAVED_AT:])
    for name in ("state_version", "oldest_useful_version"):
        monkeypatch.setattr(HalfSpaceTrees, name, 99)
    notes, run = continued(state, feed[SAVED_AT:])
    assert notes == ["Relearning the hst detector, because this release has a new method."]
    assert_frame_equal(run.table("scores"), unchanged.table("scores"))


def test_a_changed_configuration_keeps_what_still_applies(state, feed):
    notes, run = continued(state, feed[2_990:], configured(alerts={"rate": 0.002, "detectors": ["density", "iqr"]}))
    assert notes == ["Learning the iqr threshold from now on."]
    assert (run.summary["warming"], run.summary["duplicate"]) == (0, 10)
    notes, run = continued(state, feed[2_990:], configured({"segment": []}))
    assert "Relearning the baselines, because `fields.segment` changed." in notes
    assert run.summary["warming"] > 0 and run.summary["duplicate"] == 10


@pytest.mark.parametrize("values", [["leg1", "leg2", "rate", "fee"], ["fee", "rate", "leg2", "leg1"], ["leg2", "leg1"]])
def test_other_value_fields_keep_their_baselines_and_their_shift(state, feed, values):
    (shift,) = continued(state, feed[:0])[1].engine.open_incidents().filter(kind="shift").to_dicts()
    later = scaled(feed[SAVED_AT:], feed[SAVED_AT:]["bank"].index_of("South") == ROW, 1_000_000, "leg2")
    notes, run = continued(state, later, configured({"values": values}))
    assert not [note for note in notes if "baselines" in note or "density" in note or "levels" in note]
    (still,) = run.of_kind("shift")
    assert (still["incident_id"], still["closed_at"]) == (shift["incident_id"], None)
    assert still["records"] > shift["records"] + 0.8 * (later["bank"] == "North").sum()
    others = run.alerts.filter(pl.col("reporter") != "North")
    assert len(others) <= 4 and others["value"][0] > 1e9


def test_a_reset_forgets_only_what_was_named_and_what_rests_on_it(state, feed):
    notes, run = continued(state, feed[2_990:], forget=["clock"])
    assert "Relearning the feed's clock, because of a reset." in notes
    assert "Relearning the reporters' rhythms, because of a reset." in notes
    assert (run.summary["warming"], run.summary["duplicate"]) == (0, 10)
    _, run = continued(state, feed[2_990:], forget=["all"])
    assert run.summary["warming"] > 0 and run.summary["duplicate"] == 0
    assert run.engine.received == SAVED_AT + len(feed[2_990:])
    with pytest.raises(OddlotError, match="Did you mean 'baselines'"):
        Engine(configured()).restore(state, ["baseline"])


def test_reading_a_configuration_does_not_load_the_compiler():
    script = "import sys, oddlot._monitor.config; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0

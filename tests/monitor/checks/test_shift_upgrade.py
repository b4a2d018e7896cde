"""The levels of release 0.1.0, whose stored state ends inside North's shift."""

import lzma

import numpy as np
import pytest

from oddlot._monitor.engine import Engine
from oddlot._monitor.store import Store, StreamWriter
from tests.feeds import Run, configured, scaled, trades
from tests.monitor.checks.shifts import NORTH, accepted
from tests.monitor.store.releases.write import FOLDER, RECORDS

LATER = trades(RECORDS + 1_500)[RECORDS:]
STILL_SHIFTED = scaled(LATER, NORTH, 0.001, "leg1", "leg2")


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    path = tmp_path_factory.mktemp("release") / "store.db"
    path.write_bytes(lzma.decompress((FOLDER / "0.1.0.db.xz").read_bytes()))
    with Store(f"sqlite:///{path}") as store:
        return dict(StreamWriter(store).recover().state)


def restored(state):
    engine = Engine(configured())
    engine.restore(state)
    return Run(LATER[:0], engine=engine)


def test_an_open_shift_closes_when_the_values_return(state):
    (shift,) = restored(state).feed(LATER).of_kind("shift")
    assert shift["closed_at"] < LATER["time"][100]


def test_an_open_shift_can_be_accepted_before_any_record_comes(state):
    assert not accepted(restored(state)).feed(STILL_SHIFTED).of_kind("shift")


def test_an_accepted_level_stays_normal_and_is_still_watched(state):
    shift = state["shifts.reporters.shift"]
    state = state | {"shifts.reporters.accepted": shift, "shifts.reporters.shift": np.zeros_like(shift)}
    assert restored(state).feed(STILL_SHIFTED).alerts.filter(detector="shift").is_empty()
    causes = restored(state).feed(LATER).alerts.filter(detector="shift")["cause"]
    assert len(causes) > 300 and set(causes) == {"unit error (×1,000)"}

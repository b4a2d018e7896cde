"""Stores that releases wrote, from made-up trades. If one fails here, add a migration or convert the state."""

import lzma
import os
import subprocess
import sys
from importlib.metadata import version

import pytest

from oddlot._monitor.engine import Engine
from oddlot._monitor.store import Store, StreamWriter
from oddlot._monitor.store.triage import Triage
from tests.feeds import batch_of
from tests.monitor.store.releases.write import FOLDER, RECORDS, case_of
from tests.support import ROOT

STORES = sorted(FOLDER.glob("*.db.xz"))


def test_this_release_has_left_its_store():
    assert FOLDER / f"{version('oddlot')}.db.xz" in STORES


@pytest.mark.parametrize("packed", STORES, ids=lambda path: path.name)
def test_a_monitor_goes_on_from_it(packed, tmp_path):
    (tmp_path / "store.db").write_bytes(lzma.decompress(packed.read_bytes()))
    config, records = case_of(packed.name.removesuffix(".db.xz"))
    with Store(f"sqlite:///{tmp_path}/store.db") as store:
        desk, writer, engine = Triage(store), StreamWriter(store), Engine(config, context=True)
        assert desk.alerts().filter(verdict="error")["note"].to_list() == ["in thousands"]
        assert desk.actions()["kind"].to_list() == ["mute", "verdict"]
        shift = desk.incidents(kind="shift").row(0, named=True)

        recovery = writer.recover()
        assert not recovery.notes and not any("Relearning" in note for note in engine.restore(recovery.state))
        assert (engine.received, writer.offsets) == (RECORDS, {0: RECORDS})
        outcome = engine.process(batch_of(records[RECORDS:], config))
        writer.commit(outcome, {0: engine.received}, b"")
        assert outcome.tally["scored"] == len(outcome.scores)
        grown = desk.incidents(kind="shift").row(0, named=True)
        assert grown["incident_id"] == shift["incident_id"] and grown["records"] > shift["records"]


def test_no_kernel_reads_out_of_bounds_on_their_state():
    """Numba settles bounds checking when it starts, so the test above runs again in a process of its own."""
    command = [sys.executable, "-m", "pytest", "-q", f"{__file__}::test_a_monitor_goes_on_from_it"]
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | {"NUMBA_BOUNDSCHECK": "1"}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout

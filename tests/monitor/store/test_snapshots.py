import numpy as np
import pytest
import sqlalchemy as sa
from numpy.testing import assert_equal

from oddlot._monitor.errors import OddlotError
from oddlot._monitor.store import LogEntry, StreamWriter, snapshots
from oddlot._monitor.store.schema import chunks
from oddlot._monitor.store.schema import snapshots as manifests
from tests.monitor.store.outcomes import commit, stored


def state(step):
    return {"step": np.array(step), "window": np.arange(50_000.0) + step}


def recover(store):
    return StreamWriter(store).recover()


def run(writer, steps):
    for step in steps:
        commit(writer)
        writer.snapshot(state(step))
    commit(writer)


def damage(store, statement):
    with store.writing() as connection:
        assert connection.execute(statement).rowcount


def test_arrays_of_any_plain_kind_come_back_the_same(store, writer):
    saved = {
        "scalar": np.array(3),
        "empty": np.zeros((0, 4), np.float32),
        "strided": np.arange(60_000).reshape(300, 200).T,
        "text": np.array(["é", "שלום"]),
        "flags": np.array([True, False]),
        "times": np.array(["2024-01-22"], "datetime64[us]"),
        "rows": np.ones(3, [("a", "i2"), ("b", "f8", (2,))]),
    }
    writer.snapshot(saved)
    for name, array in recover(store).state.items():
        np.testing.assert_array_equal(array, saved.pop(name), strict=True)
    assert not saved


def test_objects_are_never_saved(writer):
    with pytest.raises(TypeError, match="plain arrays"):
        writer.snapshot({"x": np.array([{}])})


def test_recovery_gives_the_last_snapshot_and_the_batches_since(store, writer):
    run(writer, [1, 2, 3])
    recovery = recover(store)
    assert_equal(recovery.state, state(3))
    assert (recovery.offsets, recovery.log, recovery.notes) == ({0: 30}, [LogEntry(b"from 30", None)], [])
    assert stored(store, "batch_log")["sequence"].to_list() == [3, 4]


@pytest.mark.parametrize(
    "harm",
    [
        chunks.update().filter_by(slot=0, array="step").values(data=bytes(8)),
        chunks.update().filter_by(slot=0, start=0).values(data=b"short"),
        chunks.delete().filter_by(slot=0, start=snapshots.CHUNK_BYTES),
        manifests.update().filter_by(slot=0).values(manifest=b"{"),
    ],
    ids=["changed", "cut", "missing", "manifest"],
)
def test_a_damaged_snapshot_falls_back_to_the_one_before_and_is_replaced(store, writer, harm):
    run(writer, [1, 2, 3])
    damage(store, harm)
    successor = StreamWriter(store)
    recovery = successor.recover()
    assert_equal(recovery.state, state(2))
    assert [entry.payload for entry in recovery.log] == [b"from 20", b"from 30"]
    assert "damaged" in recovery.notes[0]
    successor.snapshot(state(4))
    assert_equal(recover(store).state, state(4))
    damage(store, harm)
    assert_equal(recover(store).state, state(2))


def test_a_damaged_first_snapshot_falls_back_to_the_whole_log(store, writer):
    run(writer, [1])
    damage(store, chunks.delete())
    recovery = recover(store)
    assert (recovery.state, recovery.offsets, len(recovery.log)) == (None, {}, 2)


@pytest.mark.parametrize(
    ("harm", "message"),
    [(chunks.delete(), "Both snapshots"), (manifests.update().values(format=99), "format 99; this release reads 1")],
)
def test_what_cannot_be_read_is_refused_with_a_way_out(store, writer, harm, message):
    run(writer, [1, 2])
    damage(store, harm)
    with pytest.raises(OddlotError, match=rf"{message}.*oddlot reset all"):
        recover(store)


def test_only_changed_chunks_are_written(store, writer):
    large = {"window": np.zeros(20 * snapshots.CHUNK_BYTES, np.uint8), "dropped": np.ones(5)}
    writer.snapshot(large)
    writer.snapshot(large)
    written = []

    @sa.event.listens_for(store.engine, "before_execute")
    def note(_connection, statement, many, one, _options):
        if getattr(statement, "is_insert", False) and statement.table is chunks:
            written.extend(many or [one])

    changed = {"window": large["window"][: 18 * snapshots.CHUNK_BYTES].copy()}
    changed["window"][-1] = 1
    writer.snapshot(changed)
    assert [row["start"] for row in written] == [17 * snapshots.CHUNK_BYTES]
    assert_equal(recover(store).state, changed)

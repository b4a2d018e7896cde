"""A store that loses what it had confirmed: a failover to a replica that is behind, or a restored backup."""

import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from oddlot._monitor.errors import OddlotError
from oddlot._monitor.kafka.messages import interleaved
from oddlot._monitor.store import Store, StreamWriter, backups, snapshots
from tests.monitor.live.site import trades
from tests.services.postgres import Postgres
from tests.support import oddlot, wait_for


@pytest.fixture
def own_postgres():
    with tempfile.TemporaryDirectory(prefix="oddlot-postgres-") as folder:
        server = Postgres(Path(folder))
        server.start()
        yield server, Path(folder)
        server.stop("immediate")


def feed_and_await_snapshot(site, part):
    site.await_received(site.received() + (site.publish(part) or len(part)))
    wait_for(lambda: site.table("snapshots")["sequence"].max() == site.table("streams")["sequence"].item())


def test_a_failover_to_a_replica_that_is_behind_loses_nothing(make_site, own_postgres, logged):
    (server, folder), feed = own_postgres, trades()
    site = make_site(store={"url": server.new_database()}, kafka={"snapshot_every": "0.1s"})
    with site.running():
        feed_and_await_snapshot(site, feed[:1000])
        feed_and_await_snapshot(site, feed[1000:1100])
        server.stop()
        subprocess.run(["cp", "-a", folder / "data", folder / "replica"], check=True)
        server.start()
        feed_and_await_snapshot(site, feed[1100:2500])
        feed_and_await_snapshot(site, feed[2500:2600])
        server.stop("immediate")
        shutil.rmtree(folder / "data")
        (folder / "replica").rename(folder / "data")
        server.start()
        site.await_received(2600)
        feed_and_await_snapshot(site, feed[2600:2700])
    site.publish(feed[2700:])
    site.run()
    [warning] = logged("store_went_back")
    assert "lacks the last 1,500 records" in warning.getMessage()
    assert not logged("snapshot_damaged")
    site.assert_equals_replay(feed)


def test_a_restore_beneath_a_running_monitor_is_read_again(site, logged, tmp_path):
    feed = trades()
    site.publish(feed[:1000])
    site.run()
    oddlot("backup", tmp_path / "copy.db", "--config", site.path)
    site.publish(feed[1000:])
    with site.running():
        site.await_received(len(feed))
        assert "replaced-1" in oddlot("restore", tmp_path / "copy.db", "--config", site.path).stdout
        wait_for(lambda: logged("store_went_back"))
        site.await_received(len(feed))
    site.assert_equals_replay(feed)


@pytest.mark.parametrize("has_ids", [True, False])
def test_an_alert_that_is_raised_again_in_another_order_keeps_its_id(make_site, tmp_path, has_ids):
    base = '[fields]\ntime = "time"\nvalues = ["size"]\n' + 'id = "id"\n' * has_ids
    site = make_site(2, base=base + '[[rules]]\nfield = "size"\nmax = 10\n')
    site.run()
    backups.back_up(tmp_path / "oddlot.db", tmp_path / "copy.db")
    for partition in (1, 0):
        messages = [b'{"id": "%d-%d", "time": "2024-03-01", "size": 99}' % (partition, number) for number in range(3)]
        site.broker.send(site.topic, messages, partition)
        site.run()
    first = site.table("alerts").sort("position")
    backups.restore(tmp_path / "copy.db", tmp_path / "oddlot.db")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("oddlot._monitor.live.batches.interleaved", lambda parts: interleaved(parts)[::-1])
        site.run()
    again = site.table("alerts").sort("position")
    assert not again["serial"].equals(first["serial"])
    assert len(again) == 6 and again["alert_id"].equals(first["alert_id"])


def test_state_that_cannot_be_taken_over_fences_no_one(site):
    site.publish(trades()[:500])
    site.run()
    with Store(site.config.store) as store:
        running = StreamWriter(store)
        state = running.recover().state
        running.snapshot(state | {"format": state["format"] + 100})
        with pytest.raises(OddlotError, match="format"):
            site.run()
        running.heartbeat(0)


def test_a_lost_snapshot_is_not_built_upon(tmp_path):
    path, copy = tmp_path / "oddlot.db", tmp_path / "copy.db"
    with Store(f"sqlite:///{path}", create=True) as store:
        writer = StreamWriter(store)
        for step in (1, 1, None, 2, 2):
            writer.snapshot({"window": np.full(9, step)}) if step else backups.back_up(path, copy)
        backups.restore(copy, path)
        writer.snapshot({"window": np.full(9, 2)})
        saved = snapshots.peek(store, "")
    assert (saved.state["window"][0], saved.notes) == (2, [])


@pytest.fixture
def crashed(tmp_path):
    """A store with the log that a crash leaves, and an earlier backup made with SQLite's own command."""
    live, path, copy = tmp_path / "live.db", tmp_path / "oddlot.db", tmp_path / "copy.db"
    with Store(f"sqlite:///{live}", create=True) as store:
        StreamWriter(store)
        with closing(sqlite3.connect(live)) as old, closing(sqlite3.connect(copy)) as new:
            old.backup(new)
        StreamWriter(store)
        for ending in ("", "-wal", "-shm"):
            subprocess.run(["cp", f"{live}{ending}", f"{path}{ending}"], check=True)
    return path, copy


def next_epoch(path):
    with Store(f"sqlite:///{path}") as store:
        return StreamWriter(store).epoch


def test_a_crashed_store_keeps_its_own_log(crashed):
    assert next_epoch(crashed[0]) == 3


def test_a_backup_copied_over_a_crashed_store_is_refused_until_the_log_is_gone(crashed):
    path, copy = crashed
    shutil.copy(copy, path)
    with pytest.raises(OddlotError, match=r"delete oddlot\.db-wal"):
        next_epoch(path)
    Path(f"{path}-wal").unlink()
    with Store(f"sqlite:///{path}") as store:
        assert StreamWriter(store).epoch == 2
        assert next_epoch(path) == 3


@pytest.mark.parametrize("state", ["crashed", "copied over", "garbage", "deleted"])
def test_restore_ignores_a_leftover_log(crashed, state):
    path, copy = crashed
    if state == "copied over":
        shutil.copy(copy, path)
    elif state == "garbage":
        path.write_bytes(b"garbage" * 1000)
    elif state == "deleted":
        path.unlink()
    kept = backups.restore(copy, path)
    assert next_epoch(path) == 2
    assert (kept is None) == (state == "deleted")
    if state == "crashed":
        assert next_epoch(kept) == 3


def test_a_damaged_backup_changes_nothing(crashed):
    path, copy = crashed
    copy.write_bytes(copy.read_bytes()[:20_000])
    with pytest.raises(OddlotError, match="Nothing was changed"):
        backups.restore(copy, path)
    assert next_epoch(path) == 3

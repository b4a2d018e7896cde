from types import SimpleNamespace

import numpy as np
import pytest

from oddlot._monitor.errors import OddlotError
from oddlot._monitor.store import StreamWriter
from oddlot._monitor.store.history import HistoryWriter
from tests.monitor.store.outcomes import NOON, alert, commit, count, incident, outcome, stored


class Tally:
    """The least that can stand for an engine."""

    total = 0
    followed = SimpleNamespace(knows_store=[True])

    def teach(self, lessons):
        assert not lessons

    def snapshot(self):
        return {"total": np.array(self.total)}

    def restore(self, state):
        self.total = int(state["total"])
        return ["restored"]


def replay(url, number, meanwhile=lambda: None):
    engine = Tally()
    with HistoryWriter(url, engine) as history:
        engine.total += 10
        history.write(outcome(alerts=[alert(number)], incidents=[incident(number)], counts=[count(10)]))
        meanwhile()
    return history.notes


def test_history_adds_up_and_the_monitor_starts_from_it(store, url):
    assert [replay(url, 1), replay(url, 2)] == [[], ["restored"]]
    writer = StreamWriter(store, outbox=True)
    recovery = writer.recover()
    assert (recovery.state["total"], recovery.log, writer.offsets, writer.received) == (20, [], {}, 20)
    assert stored(store, "alerts")["historical"].to_list() == [True, True]
    assert writer.unsent() == []


def test_a_historical_incident_is_news_only_if_it_goes_on(store, url):
    replay(url, 1)
    replay(url, 2)
    writer = StreamWriter(store, outbox=True)
    commit(writer, incidents=[incident(1, closed_at=NOON), incident(2, records=2)])
    assert stored(store, "incidents")["historical"].to_list() == [True, False]
    assert [message.key for message in writer.unsent()] == ["i2"]


def test_an_interrupted_replay_leaves_nothing(store, url):
    def interrupt():
        raise KeyboardInterrupt

    replay(url, 1)
    with pytest.raises(KeyboardInterrupt):
        replay(url, 2, interrupt)
    assert stored(store, "alerts").height == 1
    assert StreamWriter(store).recover().state["total"] == 10


def test_a_running_monitor_is_left_alone_and_a_stopped_one_keeps_its_offsets(store, writer, url):
    with pytest.raises(OddlotError, match="is running"):
        replay(url, 1)
    commit(writer)
    writer.release()
    with pytest.raises(OddlotError, match="its snapshot lacks"):
        replay(url, 1)
    writer.snapshot({"total": np.array(5)})
    replay(url, 1)
    recovery = StreamWriter(store).recover()
    assert (recovery.state["total"], recovery.offsets, recovery.log) == (15, {0: 10}, [])


def test_a_monitor_that_starts_during_the_replay_wins(store, url):
    monitors = []
    with pytest.raises(OddlotError, match="nothing was stored"):
        replay(url, 1, lambda: monitors.append(StreamWriter(store)))
    commit(monitors[0], alerts=[alert(2)])
    assert stored(store, "alerts")["alert_id"].to_list() == ["a2"]
    assert stored(store, "snapshots").is_empty()

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from oddlot._monitor.errors import OddlotError
from oddlot._monitor.store import LogEntry, Store, StreamWriter, listing, muting, results
from oddlot._monitor.store.rows import now
from oddlot._monitor.store.triage import Triage
from tests.monitor.store.outcomes import NOON, alert, commit, count, incident, outcome, stored


@pytest.fixture
def desk(store, writer):
    commit(writer, alerts=[alert(1), alert(2, field="RATE")], incidents=[incident()])
    return Triage(store, "on-call")


def column(frame, name):
    return dict(frame.select(frame.columns[0], name).rows())


def test_a_verdict_is_logged_and_undoing_it_restores_the_one_before(desk):
    first = desk.judge("unsure", ["a1", "a2"], note="asked the bank")
    second = desk.judge("error", "a1", note="=1+1 \0 \udc80")
    assert column(desk.alerts(), "verdict") == {"a1": "error", "a2": "unsure"}
    desk.undo(second)
    assert set(desk.alerts()["verdict", "note"].rows()) == {("unsure", "asked the bank")}
    desk.undo(first)
    assert desk.alerts()["verdict"].null_count() == 2
    log = desk.actions()
    assert log["kind", "user"].rows() == [("undo", "on-call")] * 2 + [("verdict", "on-call")] * 2
    assert log["undone_at"].is_null().to_list() == [True, True, False, False]
    assert abs(log["at"][0] - now()) < timedelta(minutes=10)


def test_a_verdict_on_an_incident_covers_its_alerts_and_outlives_its_updates(desk, writer):
    action = desk.judge("error", incident="i1")
    commit(writer, alerts=[alert(3)], incidents=[incident(records=3)])
    assert column(desk.alerts(), "verdict") == {"a1": "error", "a2": "error", "a3": "error"}
    assert desk.incidents()["verdict"].item() == "error"
    desk.undo(action)
    assert desk.alerts()["verdict"].null_count() == 3
    assert desk.incidents()["verdict"].item() is None


def test_expected_survives_a_restart_and_mutes_repeats_within_its_scope(desk, url):
    desk.judge("expected", ["a1"], note="their new system")
    with Store(url) as store:
        others = [{"reporter": "Birch"}, {"reporter": None}, {"segment": "EUR/USD"}, {"cause": "wrong sign"}]
        batch = [alert(10 + number, incident_id="i3", **change) for number, change in enumerate(others)]
        batch.append(alert(3, incident_id="i2"))
        assert commit(StreamWriter(store), alerts=batch, incidents=[incident(2), incident(3)]) == {"a3"}
        alerts = Triage(store).alerts()
        assert alerts.height == 7
        assert set(alerts.filter("muted")["alert_id", "verdict"].rows()) == {("a1", "expected"), ("a3", "expected")}
        assert column(Triage(store).incidents(), "muted") == {"i1": False, "i2": True, "i3": False}


def test_a_mute_takes_a_reporters_name_in_another_spelling(desk, writer):
    commit(writer, counts=[count(10)])
    desk.mute("1d", reporter=" ALDER")
    assert commit(writer, alerts=[alert(4), alert(5, reporter="Birch")]) == {"a4"}


def test_expected_without_a_reporter_mutes_no_reporter(desk, writer):
    commit(writer, alerts=[alert(3, reporter=None)])
    desk.judge("expected", ["a3"])
    assert commit(writer, alerts=[alert(4), alert(5, reporter=None)]) == {"a5"}


def test_a_changed_mind_ends_the_mute_of_that_pattern_alone(desk, writer):
    desk.judge("expected", ["a1", "a2"])
    desk.judge("error", ["a1"])
    assert commit(writer, alerts=[alert(3), alert(4, field="RATE")]) == {"a4"}
    assert column(desk.alerts(), "muted") == {"a1": False, "a2": True, "a3": False, "a4": True}


def test_an_expected_silence_mutes_that_reporters_silences(desk, writer):
    commit(writer, incidents=[incident(2, "silence")])
    desk.judge("expected", incident="i2")
    commit(writer, incidents=[incident(3, "silence"), incident(4, "silence", reporter="Birch")])
    assert column(desk.incidents(), "muted") == {"i1": False, "i2": True, "i3": True, "i4": False}
    desk.judge("error", incident="i2")
    assert not desk.incidents()["muted"].any()


@pytest.mark.parametrize(
    ("scope", "alerts", "incidents"),
    [
        ({"reporter": "Alder"}, {"a1", "a2", "a3"}, {"i1", "i3"}),
        ({"reporter": "Alder", "field": "RATE"}, {"a2"}, set()),
        ({"kind": "shift"}, {"a4"}, {"i2"}),
        ({"incident": "i1"}, {"a1", "a2", "a3"}, {"i1"}),
        ({"segment": "a'b"}, {"a4"}, {"i2"}),
    ],
)
def test_a_mute_covers_its_scope_until_it_is_undone(desk, writer, scope, alerts, incidents):
    action = desk.mute("7d", **scope)
    commit(
        writer,
        alerts=[alert(3), alert(4, reporter="Birch", segment="a'b", incident_id="i2")],
        incidents=[incident(2, "shift", reporter="Birch"), incident(3, "silence")],
    )
    assert set(desk.alerts().filter("muted")["alert_id"]) == alerts
    assert set(desk.incidents().filter("muted")["incident_id"]) == incidents
    desk.undo(action)
    assert not desk.alerts()["muted"].any() and not desk.incidents()["muted"].any() and desk.mutes().is_empty()


def test_undoing_one_of_two_mutes_leaves_the_other(desk):
    first = desk.mute("1d", reporter="Alder")
    desk.mute("1d", field="RATE")
    desk.undo(first)
    assert column(desk.alerts(), "muted") == {"a1": False, "a2": True}


def test_an_incident_that_outlasts_its_mute_pages_again(desk, writer, monkeypatch):
    desk.mute("1h", reporter="Alder")
    assert desk.incidents()["muted"].item()
    for module in (listing, muting, results):
        monkeypatch.setattr(module, "now", lambda: now() + timedelta(hours=2))
    assert desk.mutes().is_empty()
    assert commit(writer, alerts=[alert(3)]) == set()
    assert not desk.incidents()["muted"].item()


def test_an_accepted_level_reaches_its_own_stream_once_and_in_order(desk, store, writer):
    commit(writer, incidents=[incident(2, "shift")])
    desk.undo(desk.accept_level("i2"))
    assert writer.pending_accepts() == []
    action = desk.accept_level("i2")
    assert desk.accept_level("i2") == action
    assert StreamWriter(store, "1").pending_accepts() == []
    (request,) = writer.pending_accepts()
    writer.commit_accept(request, outcome(scored=0, incidents=[incident(2, "shift", closed_at=NOON)]))
    commit(writer)
    assert writer.pending_accepts() == []
    assert StreamWriter(store).recover().log[-2:] == [LogEntry(None, "i2"), LogEntry(b"from 20", None)]
    with pytest.raises(OddlotError, match="already learned"):
        desk.undo(action)


def test_a_wrong_call_is_explained_and_changes_nothing(desk, store):
    for message, call in {
        "Did you mean 'error'": lambda: desk.judge("eror", ["a1"]),
        "no alert 'a9'": lambda: desk.judge("error", ["a1", "a9"]),
        "one or the other": lambda: desk.judge("error"),
        "10,000 characters": lambda: desk.judge("error", ["a1"], note="x" * 10_001),
        "no incident 'i9'": lambda: desk.mute("1d", incident="i9"),
        "needs a scope": lambda: desk.mute("1d"),
        "not a duration": lambda: desk.mute("soon", reporter="Alder"),
        "ten years": lambda: desk.mute("999999w", reporter="Alder"),
        "Did you mean 'silence'": lambda: desk.mute("1d", kind="silent"),
        "Only an open shift": lambda: desk.accept_level("i1"),
        "no action": lambda: desk.undo(10**30),
    }.items():
        with pytest.raises(OddlotError, match=message):
            call()
    assert desk.actions().is_empty() and stored(store, "judged_alerts").is_empty()


def test_a_note_stays_until_another_is_written(desk):
    desk.judge("unsure", "a1", note="asked the bank")
    desk.judge("error", "a1")
    desk.judge("unsure", incident="i1", note="all of them?")
    desk.judge("error", incident="i1")
    assert column(desk.alerts(), "note") == {"a1": "asked the bank", "a2": "all of them?"}
    assert desk.incidents()["verdict", "note"].row(0) == ("error", "all of them?")


def test_an_alert_keeps_its_own_verdict_and_mute_when_its_incident_is_judged(desk):
    own = desk.judge("expected", "a1")
    desk.judge("error", incident="i1")
    assert column(desk.alerts(), "verdict") == {"a1": "expected", "a2": "error"}
    assert column(desk.alerts(), "muted") == {"a1": True, "a2": False}
    desk.undo(own)
    assert column(desk.alerts(), "verdict") == {"a1": "error", "a2": "error"}


def test_an_expected_incident_mutes_nothing_that_was_itself_judged_an_error(desk):
    desk.judge("error", ["a1", "a2"])
    desk.judge("expected", incident="i1")
    assert desk.mutes().is_empty()


def test_a_double_click_is_one_action_and_one_mute(desk, writer):
    with ThreadPoolExecutor() as clicks:
        assert len(set(clicks.map(lambda _: desk.judge("expected", "a1", note="known"), range(2)))) == 1
    assert desk.judge("expected", "a1") == 1
    assert desk.mute("1d", reporter="Birch") == desk.mute("1d", reporter="Birch") == 2
    assert len(desk.mutes()) == 2
    first = desk.judge("error", incident="i1")
    commit(writer, alerts=[alert(3)])
    assert desk.judge("error", incident="i1") == first and column(desk.alerts(), "verdict")["a3"] == "error"


def test_a_decision_that_differs_in_anything_is_its_own_action(desk, store):
    taken = [desk.judge("expected", "a1", mute_for=span) for span in (None, "1d", "2d")]
    taken += [desk.judge("error", name, note=note) for name, note in (("a1", ""), ("a2", ""), ("a2", "more"))]
    taken += [Triage(store, "another").judge("error", "a2")]
    taken += [desk.mute(span, reporter=name) for span, name in (("1d", "Alder"), ("2d", "Alder"), ("2d", "Birch"))]
    assert taken == list(range(1, 11))


def test_a_planned_mute_waits_for_its_start(desk, monkeypatch):
    desk.mute("2h", reporter="Alder", start=now() + timedelta(days=1))
    assert len(desk.mutes()) == 1 and not desk.alerts()["muted"].any()
    for hours, muted in ((0, False), (25, True), (27, False)):
        monkeypatch.setattr(listing, "now", lambda hours=hours: now() + timedelta(hours=hours))
        assert desk.incidents()["muted"].item() == muted
    with pytest.raises(OddlotError, match="ended already"):
        desk.mute("2h", reporter="Alder", start=now() - timedelta(days=1))

"""An item's life, on both databases."""

from datetime import date, timedelta

import polars as pl
import pytest

from oddlot import OddlotError
from oddlot._monitor.config.outputs import StoreSettings
from oddlot._monitor.store import Store, StreamWriter, queries, schema
from oddlot._monitor.store.rows import now
from tests.desk.helpers import answer, correct, only, states
from tests.monitor.store.outcomes import NOON, alert, commit, count, incident, stored

DAY = timedelta(days=1)
YESTERDAY = date.today() - 2 * DAY


def test_an_items_whole_life(desk, writer, tmp_path):
    commit(writer, alerts=[alert(1), alert(2)], incidents=[incident(closed_at=NOON)])
    commit(writer, alerts=[alert(3, incident_id="i2", time=NOON + DAY, segment="EUR/USD")], incidents=[incident(2)])
    item = only(desk)
    name = item["item_id"]
    assert (item["status"], item["reporter"], item["records"], item["last_at"]) == ("new", "Alder", 3, NOON + DAY)

    [file] = desk.queries(tmp_path, format="csv", due=YESTERDAY)
    assert (only(desk)["status"], file.rows) == ("overdue", 3)
    [reminder] = desk.queries(tmp_path, format="csv")
    assert pl.read_csv(reminder.path)["Reminder"].to_list() == ["yes"] * 3 and file.path.exists()
    assert only(desk)["status"] == "queried" and desk.worklist().is_empty() and desk.queries(tmp_path) == []

    desk.read_answers(answer(reminder.path, "Sent in thousands"))
    assert (only(desk)["status"], only(desk)["answer"]) == ("answered", "Sent in thousands")
    desk.judge("error", items=name, note="They will resend")
    assert (only(desk)["status"], only(desk)["note"]) == ("queried", "They will resend")

    correct(writer, 1, 2)
    assert (only(desk)["status"], only(desk)["records"], only(desk)["fixed"]) == ("queried", 1, 2)
    correct(writer, 3, status="cancelled")
    assert (only(desk)["status"], only(desk)["records"]) == ("fixed", 3)

    commit(writer, alerts=[alert(4, incident_id=None, time=NOON + 9 * DAY)])
    item = only(desk)
    assert (item["item_id"], item["status"], item["came_back"], item["records"]) == (name, "new", True, 1)
    assert stored(desk.store, "alerts").select("verdict", "taught", "note").row(-1) == (
        "error",
        "error",
        "They will resend",
    )

    dismissal = desk.dismiss(name)
    assert only(desk)["status"] == "dismissed" and desk.dismiss(name) == dismissal
    desk.undo(dismissal)
    assert only(desk)["status"] == "new"


def test_a_revived_record_brings_its_item_back(desk, writer):
    commit(writer, alerts=[alert(1)])
    correct(writer, 1, status="cancelled")
    commit(writer, corrections=[{"alert_id": "a1", "status": "open"}])
    assert only(desk)["status"] == "new"


def test_each_problem_is_one_line_and_the_gravest_comes_first(desk, writer):
    breach = {"detector": "rule", "cause": "broken rule"}
    alerts = [alert(n, cause="unusual") for n in range(1, 6)]
    alerts += [alert(n, rule="AMOUNT must be above 0", **breach) for n in range(10, 60)]
    alerts += [
        alert(60, rule="AMOUNT must be filled in", **breach),
        alert(61, reporter="Birch", incident_id=None, factor=1e-6),
    ]
    alerts += [alert(62, reporter="Cedar", incident_id="i2", cause="shift")]
    others = [incident(3, "late", records=2, closed_at=NOON), incident(4, "late", records=3), incident(5, "market")]
    commit(writer, alerts=alerts, incidents=[incident(), incident(2, "shift", reporter="Cedar"), *others])
    lines = desk.worklist().select("reporter", pl.coalesce("rule", "cause"), "records").rows()
    assert lines == [
        ("Cedar", "shift", 1),
        ("Birch", "unit error", 1),
        ("Alder", "AMOUNT must be above 0", 50),
        ("Alder", "late", 5),
        ("Alder", "AMOUNT must be filled in", 1),
        ("Alder", "unusual", 5),
    ]
    assert len(desk.worklist(reporter="Alder", until=NOON.date())) == 4 and desk.worklist(since="2024-01-23").is_empty()


def test_a_verdict_is_shared_until_it_is_undone_and_spares_an_alerts_own(desk, writer):
    commit(writer, alerts=[alert(1), alert(2)])
    desk.judge("unsure", ["a1"])
    expected = desk.judge("expected", items=only(desk)["item_id"])
    assert commit(writer, alerts=[alert(3, segment="other"), alert(4, field="RATE")]) == {"a3"}
    assert stored(desk.store, "alerts")["verdict"].to_list() == ["unsure", "expected", "expected", None]
    assert desk.worklist()["records"].to_list() == [1, 1]
    desk.undo(expected)
    assert stored(desk.store, "alerts")["verdict"].to_list() == ["unsure", None, None, None]


def test_a_changed_mind_ends_the_mute_and_reaches_the_records_that_joined(desk, writer):
    commit(writer, alerts=[alert(1)])
    name = only(desk)["item_id"]
    desk.judge("expected", items=name)
    commit(writer, alerts=[alert(2)])
    assert only(desk)["status"] == "dismissed"
    desk.judge("error", items=name)
    assert not commit(writer, alerts=[alert(3)]) and desk.mutes().is_empty()
    assert (only(desk)["records"], set(desk.alerts()["verdict"])) == (3, {"error"})


def test_a_verdict_on_an_incident_judges_the_items_that_lie_within_it(desk, writer):
    commit(
        writer,
        alerts=[alert(1), alert(2, field="RATE"), alert(3, field="RATE", incident_id=None)],
        incidents=[incident()],
    )
    desk.judge("error", incident="i1")
    commit(writer, alerts=[alert(4), alert(5, field="RATE")])
    assert stored(desk.store, "alerts")["verdict"].to_list() == ["error", "error", None, "error", None]


def test_what_a_mute_covers_comes_back_when_it_ends(desk, writer):
    desk.mute("2h", reporter="Alder")
    commit(writer, alerts=[alert(1)], incidents=[incident(), incident(2, "silence", closed_at=NOON)])
    assert states(desk) == {"unit error": "dismissed", "silence": "dismissed"}
    with desk.store.writing() as connection:
        connection.execute(schema.mutes.update().values(expires_at=now()))
    assert states(desk) == {"unit error": "new", "silence": "dismissed"}  # That was a planned outage.


def test_a_record_that_its_sender_may_yet_correct_waits(desk, writer):
    waiting = {"detector": "precedent", "incident_id": None, "review_at": NOON + DAY}
    commit(writer, alerts=[alert(1, **waiting), alert(2, **waiting)], counts=[count(2)])
    assert desk.worklist(status="all").is_empty()
    correct(writer, 1, at=NOON + DAY / 2)
    commit(writer, counts=[count(1, bucket=NOON + 2 * DAY)])
    assert (only(desk)["records"], only(desk)["fixed"]) == (1, 0)


def test_an_incident_without_alerts_stays_until_it_is_dealt_with(desk, writer, tmp_path):
    commit(writer, incidents=[incident(1, "silence", closed_at=NOON), incident(2, "late")])
    desk.judge("error", items=desk.worklist()["item_id"])
    assert states(desk) == {"silence": "new", "late": "new"}
    assert set(desk.incidents(closed=True)["verdict"]) == {"error"}
    [file] = desk.queries(tmp_path, format="csv")
    commit(writer, incidents=[incident(2, "late", closed_at=NOON)], counts=[count(1, bucket=NOON + DAY)])
    assert states(desk) == {"silence": "queried", "late": "queried"}  # It closed only because half a day went by.
    desk.read_answers(answer(file.path, "A power cut"))
    desk.judge("error", items=desk.worklist()["item_id"])
    assert states(desk) == {"silence": "fixed", "late": "fixed"}

    commit(writer, incidents=[incident(3, "silence", closed_at=NOON)])
    for _ in ("a query", "its reminder"):
        [file] = desk.queries(tmp_path, format="csv", due=YESTERDAY)
        assert pl.read_csv(file.path)["Our reference"].to_list() == ["i3"]
    assert desk.worklist()["incidents"].to_list() == [1]


def test_a_queried_silence_is_fixed_by_a_delivery_and_not_by_lasting_too_long(desk, writer, tmp_path):
    commit(writer, incidents=[incident(1, "silence")], counts=[count(1, bucket=NOON - DAY)])
    desk.queries(tmp_path)
    commit(writer, incidents=[incident(1, "silence", closed_at=NOON + 28 * DAY)])
    assert only(desk)["status"] == "queried"
    commit(writer, counts=[count(1, bucket=NOON + 30 * DAY)])
    assert only(desk)["status"] == "fixed"


def test_a_decision_that_differs_is_no_double_click(desk, writer):
    commit(writer, alerts=[alert(1)])
    name = only(desk)["item_id"]
    desk.dismiss(name)
    commit(writer, alerts=[alert(2)])
    desk.dismiss(name)
    assert only(desk)["status"] == "dismissed"
    unmuted, muted, again = (desk.judge("expected", items=name, mute_for=span) for span in (None, "7d", "7d"))
    assert unmuted != muted == again and len(desk.mutes()) == 1


def test_a_fault_of_the_whole_feed_is_one_item_and_nobodys_query(desk, writer, tmp_path):
    commit(writer, alerts=[alert(1)], incidents=[incident(1, "shift")])
    desk.queries(tmp_path, due=YESTERDAY)
    commit(writer, alerts=[alert(2, reporter="Birch")], incidents=[incident(1, "shift", reporter=None)])
    assert (only(desk)["reporter"], only(desk)["records"], only(desk)["status"]) == (None, 2, "new")
    assert desk.queries(tmp_path) == []


def test_breaches_that_follow_from_a_change_in_the_whole_feed_are_nobodys(desk, writer, tmp_path):
    def breach(number, reporter, field="AMOUNT", **changes):
        return alert(
            number, reporter=reporter, field=field, incident_id=None, rule=f"{field} must be filled in", **changes
        )

    names = ("Alder", "Birch", "Cedar")
    commit(writer, alerts=[breach(0, "Alder", time=NOON - DAY), *(breach(n, name) for n, name in enumerate(names, 1))])
    desk.queries(tmp_path, reporter="Birch")
    commit(writer, incidents=[incident(1, "column", reporter=None, cause="'AMOUNT' and 'RATE' are empty.")])
    commit(writer, alerts=[breach(4, "Birch"), breach(5, "Birch", "RATE")])
    lines = desk.worklist(status="all").filter(pl.col("rule").is_not_null()).select("reporter", "field", "records")
    assert set(lines.rows()) == {(None, "AMOUNT", 4), ("Alder", "AMOUNT", 1), ("Birch", "RATE", 1)}


def test_what_was_dealt_with_on_the_worklist_is_no_longer_to_review_elsewhere(desk, writer):
    alerts = [alert(n, field=f"F{n}", incident_id=f"i{n}") for n in (1, 2, 3)]
    commit(writer, alerts=alerts, incidents=[incident(1), incident(2), incident(3), incident(4, "late")])
    items = dict(desk.worklist().select("field", "item_id").rows())
    desk.judge("error", items=items["F1"])
    desk.dismiss([items["F2"], items[None]])
    wanted = queries.Filter(state="To review")
    assert (queries.find_alerts(desk.store, wanted), queries.find_incidents(desk.store, wanted)) == (["a3"], ["i3"])


def test_an_alert_shows_no_finding_on_another_reporters_record_of_the_same_id(store, writer):
    commit(writer, findings=[{"finding_id": name, "record_id": "r1", "reporter": name} for name in ("Alder", "Birch")])
    assert queries.findings_of(store, "r1", "Alder")["finding_id"].to_list() == ["Alder"]


def test_retention_spares_what_needs_a_person(desk, writer, url):
    alerts = [alert(n, field=f"F{n}", incident_id=None) for n in (1, 2, 3)]
    commit(
        writer, alerts=alerts, incidents=[incident(1, "silence", closed_at=NOON), incident(2, "late", closed_at=NOON)]
    )
    correct(writer, 2)
    desk.dismiss(desk.worklist().filter((pl.col("field") == "F3") | (pl.col("cause") == "late"))["item_id"])
    before = desk.worklist()
    with Store(StoreSettings(url=url, retention=timedelta(microseconds=1))) as keeping:
        assert StreamWriter(keeping).prune() == 3
    assert len(before) == 2 and desk.worklist(status="all").equals(before)


def test_retention_does_not_bring_back_a_shift_that_was_dealt_with(desk, writer, url):
    commit(writer, alerts=[alert(1)], incidents=[incident(1, "shift", closed_at=NOON)])
    desk.dismiss(only(desk)["item_id"])
    with Store(StoreSettings(url=url, retention=timedelta(microseconds=1))) as keeping:
        StreamWriter(keeping).prune()
    assert desk.worklist(status="all").is_empty()


def test_wrong_calls_name_their_cause(desk, tmp_path):
    for call, words in (
        (lambda: desk.worklist(status="overdu"), "Did you mean 'overdue'"),
        (lambda: desk.worklist(since="March"), "is not a time"),
        (lambda: desk.alerts(since="2024-03-02", until="2024-03-01"), "Swap them"),
        (lambda: desk.judge("error", items="w0000000000"), "There is no item"),
        (lambda: desk.queries(tmp_path, reporter="Nobody"), "There is no reporter"),
        (lambda: desk.scorecard("2024-13"), "is not a month"),
        (lambda: desk.scorecard("2024-03"), "no reporter's records for 2024-03"),
    ):
        with pytest.raises(OddlotError, match=words):
            call()
    assert desk.worklist().is_empty() and desk.actions().is_empty()

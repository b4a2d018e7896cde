from datetime import timedelta

import pytest

from oddlot._monitor.store import Store, queries, queries_feed
from oddlot._monitor.store.queries import Filter
from oddlot._monitor.store.triage import Triage
from tests.dashboards.stores import write
from tests.monitor.store.outcomes import NOON, alert, count, incident

DAY, WEEK = timedelta(days=1), timedelta(weeks=1)
HALF_PAST = NOON + timedelta(minutes=30)


@pytest.fixture
def desk(url):
    alerts = [alert(1), alert(2, status="corrected"), alert(3, reporter="a'b", segment="%", incident_id="i2"), alert(4)]
    incidents = [incident(1), incident(2, "shift", reporter="a'b"), incident(3, "silence", closed_at=NOON)]
    counts = [count(7, last_seen=HALF_PAST), count(1, reporter="a'b", bucket=NOON - 2 * DAY, last_seen=NOON - 2 * DAY)]
    counts += [count(40, bucket=NOON - WEEK), count(3, bucket=NOON - WEEK - DAY / 4), count(1, bucket=NOON - 9 * DAY)]
    rejects = [{"reason": reason, "time": NOON - age * DAY, "position": str(age)} for age, reason in enumerate("aab")]
    write(url, alerts=alerts, incidents=incidents, counts=counts, rejects=rejects)
    with Store(url) as store:
        yield Triage(store)


def test_alerts_and_incidents_are_found_by_each_filter(desk, monkeypatch):
    def alerts(**wanted):
        return queries.find_alerts(desk.store, Filter(**wanted))

    def incidents(**wanted):
        return queries.find_incidents(desk.store, Filter(**wanted))

    desk.judge("error", ["a1"])
    desk.mute("1d", reporter="a'b")
    assert [alerts(state=state) for state in queries.ALERT_STATES] == [["a4"], ["a1"], ["a3"], ["a2"]]
    assert alerts(reporter="a'b") == alerts(segment="%") == alerts(kind="shift") == alerts(record_id="r3") == ["a3"]
    assert alerts(since=NOON + timedelta(seconds=2), until=NOON + timedelta(seconds=4)) == ["a3", "a2"]
    monkeypatch.setattr(queries, "MOST_SORTED", 1)
    assert alerts(kind="outliers") == ["a4", "a2", "a1"]
    assert incidents(segment="%") == incidents(state="Muted") == ["i2"]
    assert (incidents(state="To review"), incidents(state="Closed")) == (["i3", "i1"], ["i3"])
    assert queries.needing_attention(desk.store, 5) == ({"critical": 0, "warning": 1, "info": 0}, ["i1"])
    assert queries.read_alerts(desk.store, ["a3", "gone", "a1"])["kind"].to_list() == ["shift", "outliers"]
    assert set(queries.reporters(desk.store)) == {"Alder", "a'b"} and set(queries.segments(desk.store)) == {
        "%",
        "USD/ILS",
    }


def test_volume_is_compared_with_the_same_part_of_earlier_weeks(desk):
    assert queries_feed.feed_clock(desk.store) == HALF_PAST
    cards = queries_feed.traffic(desk.store, HALF_PAST, DAY).select("reporter", "received", "usual", "last_seen")
    assert set(cards.rows()) == {("Alder", 7, 3 + 40 / 2, HALF_PAST), ("a'b", 0, 0, NOON - 2 * DAY)}
    hours = queries_feed.hourly(desk.store, HALF_PAST, DAY, "Alder")
    assert len(hours) == 24 and hours.select("received", "usual").row(-1) == (7, 40)


def test_rejects_are_grouped_by_reason(desk):
    assert queries_feed.reject_reasons(desk.store, None).rows()[0] == ("a", 2, NOON - DAY, NOON)
    assert queries_feed.reject_examples(desk.store, "a", NOON, 5)["position"].to_list() == ["0"]

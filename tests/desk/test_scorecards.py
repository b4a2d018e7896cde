from datetime import date, timedelta

import pytest

from oddlot import OddlotError
from oddlot._monitor.config.outputs import StoreSettings
from oddlot._monitor.store import Store, StreamWriter
from oddlot._monitor.store.rows import now
from tests.desk.helpers import correct
from tests.monitor.store.outcomes import NOON, alert, commit, count, incident, stored

DAY = timedelta(days=1)
BIRCH = "<b>Birch</b>"


@pytest.fixture
def cards(desk, writer, tmp_path):
    counts = [count(1000, corrections=5, cancellations=2, late=10), count(4000, reporter=BIRCH, corrections=4)]
    counts += [count(500, bucket=NOON - 31 * DAY, late=20), count(1500, bucket=NOON - 62 * DAY)]
    counts += [count(9, bucket=NOON - 250 * DAY), count(1000, reporter="Cedar", bucket=NOON + 5 * DAY, late=1000)]
    breach = {"detector": "rule", "cause": "broken rule", "rule": "AMOUNT must be above 0"}
    alerts = [alert(1), alert(2), alert(3, field="RATE"), alert(4, record_id="r1", **breach), alert(5, **breach)]
    alerts += [alert(6, incident_id="i2")]
    outage = {"opened_at": NOON + 4 * DAY, "closed_at": NOON + 5 * DAY}
    incidents = [incident(), incident(2, "shift", reporter=None), incident(3, "silence", closed_at=NOON)]
    incidents += [incident(4, "silence", reporter=None, **outage), incident(5, "silence", reporter="Cedar", **outage)]
    changes = [{"reporter": "Alder", "field": field, "time": NOON} for field in ("RATE", "AMOUNT", "RATE")]
    commit(writer, counts=counts, alerts=alerts, incidents=incidents, changes=changes)
    desk.judge("error", ["a1", "a4", "a6"])
    desk.judge("expected", ["a5"], mute_for=None)
    correct(writer, 2)
    desk.queries(
        tmp_path,
        items=desk.records(desk.alerts().filter(alert_id="a3")["item_id"].item())["item_id"],
        due=date(2020, 1, 1),
    )
    return {card["reporter"]: card for card in desk.scorecard("2024-01").to_dicts()}


def test_each_figure_stands_beside_the_peers_and_earlier_months(cards):
    wanted = {"records": 1000, "errors": 2, "rule_breaches": 1, "corrections": 5, "cancellations": 2, "late": 10}
    wanted |= {
        "missed_deliveries": 1,
        "days_to_fix": 2.0,
        "overdue_queries": 1,
        "most_corrected": "RATE (2); AMOUNT (1)",
    }
    wanted |= {"records_peers": 2500, "corrections_per_1000": 5, "corrections_per_1000_peers": 0.8}
    wanted |= {"records_earlier": 1000, "late_per_1000_earlier": 10, "days_to_fix_peers": None}
    assert {name: cards["Alder"][name] for name in wanted} == wanted
    assert cards[BIRCH]["records_earlier"] is None and cards[BIRCH]["errors_per_1000_peers"] == 1


def test_peers_are_never_one_other_reporter(desk, writer):
    commit(writer, counts=[count(10), count(20, reporter="Birch")], incidents=[incident(1, "silence", reporter="Gone")])
    peers = desk.scorecard(reporter="Alder").select("^.*_peers$")
    assert peers.width > 10 and set(peers.row(0)) == {None}
    commit(writer, counts=[count(30, reporter="Cedar")], alerts=[alert(1, reporter="Birch")])
    correct(writer, 1)
    assert desk.scorecard(reporter="Alder").select("errors_per_1000_peers", "days_to_fix_peers").row(0) == (20, None)


def prune(url):
    with Store(StoreSettings(url=url, retention=timedelta(microseconds=1))) as store:
        writer = StreamWriter(store)
        while writer.prune():
            pass


def test_a_short_retention_changes_no_figure(cards, desk, writer, url):
    correct(writer, 3, at=NOON + 30 * DAY)
    desk.dismiss(desk.worklist(status="all")["item_id"])
    before = desk.scorecard("2024-01")
    prune(url)
    assert desk.scorecard("2024-01").equals(before)


def test_retention_takes_an_old_month_whole(cards, desk, writer, url):
    commit(writer, counts=[count(1, bucket=NOON.replace(month=8))])
    prune(url)
    assert desk.scorecard("2024-01", reporter="Alder")["errors", "records_earlier"].row(0) == (2, None)
    commit(StreamWriter(desk.store), counts=[count(1, bucket=NOON.replace(month=9))])
    prune(url)
    assert stored(desk.store, "changes").is_empty() and len(desk.alerts(status="error")) == 3
    with pytest.raises(OddlotError, match="It has 2024-08 to 2024-09"):
        desk.scorecard("2024-01")


def test_a_clock_that_jumps_years_ahead_costs_no_month_its_scorecard(desk, writer, url):
    last_month = now() - 31 * DAY
    commit(writer, counts=[count(10, bucket=last_month), count(1, bucket=now() + 3_650 * DAY)])
    prune(url)
    assert desk.scorecard(f"{last_month:%Y-%m}")["records"].to_list() == [10]


def test_a_page_says_when_its_month_is_not_whole(desk, writer, tmp_path):
    commit(writer, counts=[count(10)])
    desk.scorecard(out=tmp_path / "page.html")
    assert "January 2024, from 22 January, so far" in (tmp_path / "page.html").read_text()


def test_a_fault_of_the_whole_feed_is_charged_to_nobody(cards):
    assert (cards["Cedar"]["missed_deliveries"], cards["Cedar"]["late"]) == (0, 0)


def test_a_late_record_that_names_no_reporter_excuses_nobody(desk, writer):
    commit(writer, counts=[count(10, late=4)], incidents=[incident(1, "late", reporter=None)])
    assert desk.scorecard()["late"].item() == 4


def test_a_reporters_page_names_no_other(cards, desk, tmp_path):
    desk.scorecard("2024-01", out=tmp_path / "all.html")
    desk.scorecard("2024-01", reporter="Alder", out=tmp_path / "own.html")
    everyone, own = (tmp_path / "all.html").read_text(), (tmp_path / "own.html").read_text()
    assert "&lt;b&gt;Birch" in everyone and BIRCH not in everyone
    assert all(word in own for word in ("Alder", "Dec 2023", "RATE (2)")) and "Birch" not in own and "Cedar" not in own

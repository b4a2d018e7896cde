"""What happens around a decision: links, reloads, second clicks, and a store or monitor that goes away."""

import getpass
import json
from datetime import date, timedelta

import pytest

from oddlot._monitor.engine.slices import slice_of_move
from oddlot._monitor.store import Store, StreamWriter
from oddlot._monitor.store.rows import now
from oddlot._replay.desk import open_triage
from tests.dashboards import stores
from tests.dashboards.driving import change, checked, click_header, control, new_app, press, text_of, visit
from tests.dashboards.test_triage import PAGES, judged
from tests.monitor.store.outcomes import NOON, alert, count, incident


def fill(url):
    alerts = [alert(1), alert(2), alert(3, reporter="Birch", incident_id="i2")]
    incidents = [incident(1), incident(2, "shift", reporter="Birch")]
    stores.write(url, alerts=alerts, incidents=incidents, counts=[count(10, alerts=2), count(5, reporter="Birch")])
    return url


@pytest.fixture
def url(tmp_path):
    return fill(f"sqlite:///{tmp_path / 'store.db'}")


def delete_store(folder):
    for file in folder.glob("store.db*"):
        file.unlink()


def links(app):
    return {link.proto.label: link.proto.query_string for link in app.get("page_link")}


def test_a_verdict_on_a_deleted_store_is_refused_and_keeps_its_note(url, tmp_path):
    app = visit(new_app(url), "alert", id="a1")
    delete_store(tmp_path)
    control(app, "Note").set_value("Asked them")
    press(app, "Unsure")
    assert "Not saved" in app.toast[0].value and "Waiting for the monitor" in text_of(app)
    assert not list(tmp_path.glob("store.db*"))
    fill(url)
    assert control(checked(app.run()), "Note").value == "Asked them"


def test_a_rebuilt_store_is_shown_takes_verdicts_and_loses_none_to_an_old_undo(url, tmp_path):
    app = press(visit(new_app(url), "alert", id="a1"), "Unsure")
    delete_store(tmp_path)
    with open_triage(fill(url)) as desk:
        desk.judge("error", "a2")
    press(app, "Undo")
    assert "replaced" in app.toast[0].value and "Saved" not in text_of(app)
    press(app, "Reporting error")
    assert judged(url) == {"a1": ("error", None), "a2": ("error", None)}


@pytest.mark.parametrize("reporter", ["Birch", "Silent for months"])
def test_a_link_to_a_reporter_outranks_an_earlier_search(url, reporter):
    app = change(visit(new_app(url), "reporters"), "Find a reporter", "alder")
    visit(app, "incident", id="i2")
    assert visit(app, "reporters", reporter=reporter).header[0].value == reporter
    assert change(app, "Find a reporter", "alder").header[0].value == "Alder"


def test_filters_survive_a_reload_and_a_link_resets_those_that_it_does_not_name(url):
    app = visit(new_app(url), "alerts")
    wanted = {"Reporter": "Birch", "Kind": "shift", "Status": None, "Record id": "r3", "Time": "Between dates"}
    wanted["Dates"] = (date(2024, 1, 20), date(2024, 1, 23))
    for label, value in wanted.items():
        change(app, label, value)
    reloaded = visit(new_app(url), "alerts", **app.query_params)
    assert {label: control(reloaded, label).value for label in wanted} == wanted
    visit(app, "overview")
    assert len(visit(app, "alerts").dataframe[0].value) == 1
    visit(app, "overview")
    assert len(visit(app, "alerts", reporter="Alder").dataframe[0].value) == 2
    assert len(visit(new_app(url), "alerts", kind="?", time="Between dates", dates="soon").dataframe[0].value) == 3


def test_the_log_says_who_judged_whose_record_and_links_to_it(url):
    app = press(visit(new_app(url), "alert", id="a3"), "Unsure")
    visit(app, "log")
    assert "as unsure (record r3 from Birch)" in text_of(app) and getpass.getuser() in text_of(app)
    assert links(app) == {"r3": "id=a3", "Birch": "reporter=Birch"}


def test_an_incident_says_that_some_alerts_keep_their_verdicts(url):
    app = press(visit(new_app(url), "alert", id="a1"), "Expected")
    assert "leaves alone 1 alert" in text_of(visit(app, "incident", id="i1"))


@pytest.mark.parametrize("page", [*PAGES, "alert", "incident"])
def test_a_stopped_monitor_gets_one_banner_on_the_page_itself(url, page):
    with Store(url) as store:
        StreamWriter(store).release()
    (banner,) = visit(new_app(url), page).main.error
    assert "Monitor stopped" in banner.value


def test_an_outage_can_be_muted_ahead_for_any_length(url):
    start = (now() + timedelta(days=3)).replace(minute=0, second=0, microsecond=0)
    app = visit(new_app(url), "log")
    for label, value in {"Reporter": "Birch", "Kind": "silence", "For": 36, "Unit": "hours"}.items():
        control(app, label).set_value(value)
    control(app, "Starting (UTC), if not now").set_value(start.replace(tzinfo=None))
    press(app, "Mute")
    with open_triage(url) as desk:
        planned = desk.mutes()["reporter", "kind", "starts_at", "expires_at"].rows()
    assert planned == [("Birch", "silence", start, start + timedelta(hours=36))]


def test_a_header_sorts_every_page_of_a_list_by_value_and_not_by_spelling(url):
    stores.write(url, alerts=[alert(number, value=2.0 ** (30 - number)) for number in range(10, 30)])
    app = click_header(visit(new_app(url), "alerts"), "Value")
    assert app.dataframe[0].value["Value"].to_list()[:4] == ["2", "4", "8", "12.5"]
    assert click_header(app, "Value").dataframe[0].value["Value"][0] == "1,048,576"
    assert click_header(click_header(app, "Reporter"), "Reporter").dataframe[0].value["Reporter"][0] == "Birch"


def test_a_market_incident_shows_the_values_that_moved(url):
    name = slice_of_move(int(NOON.timestamp()) * 1_000_000, incident()["cause"])
    values = {"slice_id": name, "times": [NOON, NOON + timedelta(hours=1)], "values": [3.5, 3.9]}
    stores.write(url, incidents=[incident(3, "market", reporter=None, field="RATE")], slices=[values])
    (chart,) = visit(new_app(url), "incident", id="i3").get("vega_lite_chart")
    assert "RATE" in chart.proto.spec and "Records an hour" not in chart.proto.spec


def test_every_page_and_decision_works_on_postgresql(postgres_url):
    url = fill(postgres_url)
    stores.write(url, rejects=[{"serial": 9, "position": "t:9", "time": NOON, "reason": "no time", "record": "{}"}])
    app = press(visit(new_app(url), "alert", id="a1"), "Expected")
    press(visit(app, "incident", id="i1"), "Reporting error")
    press(press(visit(app, "incident", id="i2"), "Mute these"), "Accept")
    assert judged(url) == {"a1": ("expected", None), "a2": ("error", None)}
    for page in PAGES:
        assert visit(app, page).title and not app.error
    assert links(app).keys() == {"r1", "Incident", "Alder", "Birch"}
    filters = {"reporter": "Birch", "kind": "shift", "status": "Muted", "time": "Last 7 days", "segment": "USD/ILS"}
    for page in ("alerts", "incidents"):
        assert visit(app, page, **filters).dataframe[0].value["Reporter"].to_list() == ["Birch"]


def test_a_column_of_ranges_is_as_wide_as_its_longest(url):
    stores.write(url, alerts=[alert(0, expected_low=1.25e6, expected_high=9.87e11)])
    table = visit(new_app(url), "alerts").dataframe[0]
    assert table.value["Expected"].iloc[-1] == "1,250,000 to 987,000,000,000"
    assert json.loads(table.proto.columns)["Expected"]["width"] > 200

from datetime import timedelta

import polars as pl
import pytest

from oddlot._dashboards.triage.health import assess
from oddlot._monitor.store import Store, queries
from oddlot._monitor.store.triage import Triage
from oddlot._replay.desk import Desk
from tests.dashboards import stores
from tests.dashboards.driving import change, checked, control, new_app, press, text_of, visit
from tests.monitor.store.outcomes import NOON, alert, count, incident

PAGES = ("worklist", "scorecards", "overview", "incidents", "alerts", "reporters", "rejects", "log")


@pytest.fixture
def url(tmp_path):
    url = f"sqlite:///{tmp_path / 'store.db'}"
    alerts = [alert(1), alert(2), alert(3, reporter="Birch", incident_id="i2")]
    incidents = [incident(1), incident(2, "shift", reporter="Birch")]
    stores.write(url, alerts=alerts, incidents=incidents, counts=[count(10, alerts=2), count(5, reporter="Birch")])
    return url


def judged(url):
    with Store(url) as store:
        found = queries.read_alerts(store, queries.find_alerts(store, queries.Filter(state="With a verdict")))
    return {row["alert_id"]: (row["verdict"], row["note"]) for row in found.to_dicts()}


def test_the_worklist_judges_queries_and_dismisses_items(url):
    with Store(url) as store:
        desk = Desk(store)
        birch, alder = desk.worklist()["item_id"]
        app = visit(new_app(url), "worklist", item=alder)
        assert app.dataframe[0].value["Reporter"].to_list() == ["Birch", "Alder"]
        press(app, "Reporting error")
        assert judged(url).keys() == {"a1", "a2"}
        press(visit(app, "item", id=birch), "Dismiss")
        assert "1 item for 1 reporter, marked as queried" in text_of(
            press(visit(app, "worklist"), "Write and mark as queried")
        )
        assert desk.worklist(status="all")["item_id", "status"].rows() == [(alder, "queried"), (birch, "dismissed")]
    labels = {
        button.label for button in visit(new_app(url, read_only=True), "worklist", status="queried", item=alder).button
    }
    assert "Preview" in labels and not labels & {"Write and mark as queried", "Dismiss", "Expected"}


def test_queries_follow_a_choice_that_comes_with_the_click(url):
    app = visit(new_app(url), "worklist")
    control(app, "Only records judged as error or unsure").check()
    assert "marked as queried, due" not in text_of(press(app, "Write and mark as queried"))
    with Store(url) as store:
        assert Desk(store).worklist()["status"].to_list() == ["new", "new"]


def test_every_page_and_every_kind_of_incident_draws_from_a_real_replay(tmp_path):
    url = stores.replayed(tmp_path / "store.db")
    app = new_app(url)
    for page in PAGES:
        assert visit(app, page).title and not app.error
    with Store(url) as store:
        incidents = Triage(store).incidents(closed=True).unique("kind")
        alerts = Triage(store).alerts(limit=10_000).unique("detector")
        items = Desk(store).worklist().unique("cause")
    for row in items.to_dicts():
        assert row["explanation"] in text_of(visit(app, "worklist", item=row["item_id"])) and not app.error
    assert len(incidents) >= 7
    for row in incidents.to_dicts():
        assert row["cause"] in text_of(visit(app, "incident", id=row["incident_id"])) and not app.error
    for row in alerts.to_dicts():
        assert row["explanation"] in text_of(visit(app, "alert", id=row["alert_id"])) and not app.error


@pytest.mark.parametrize("page", [*PAGES, "item", "alert", "incident"])
def test_pages_say_what_to_do_without_a_store_or_with_an_empty_one(page, tmp_path):
    url = f"sqlite:///{tmp_path / 'store.db'}"
    assert "There is no store to watch" in text_of(visit(new_app(), page))
    assert "Waiting for the monitor" in text_of(visit(new_app(url), page))
    assert not (tmp_path / "store.db").exists()
    Store(url, create=True).close()
    app = visit(new_app(url), page)
    assert "No live monitor yet" in text_of(app) and not app.error


def test_an_alert_with_nothing_but_an_id_can_be_shown(url):
    stores.write(url, alerts=[{"alert_id": "bare", "status": "open"}], incidents=[incident(3, opened_at=None)])
    assert visit(new_app(url), "alert", id="bare").header[0].value == "Alert"
    assert visit(new_app(url), "incident", id="i3").header


def test_filters_narrow_the_list_and_clear_the_selection(url):
    app = visit(new_app(url), "alerts", alert="a1")
    assert len(app.dataframe[0].value) == 3
    change(app, "Kind", "shift")
    assert app.dataframe[0].value["Reporter"].to_list() == ["Birch"] and not app.text_area
    change(app, "Time", "Between dates")
    assert len(app.dataframe[0].value) == 1
    assert "No alerts match" in text_of(change(app, "Reporter", "Alder"))


def test_a_verdict_is_logged_with_its_user_and_can_be_undone(url):
    app = new_app(url, access="proxy", user_header="X-User")
    app.user = {"email": "ada@bank.example"}
    control(visit(app, "alert", id="a2"), "Note").set_value("Asked them")
    press(app, "Reporting error")
    assert judged(url) == {"a2": ("error", "Asked them")} and control(app, "Note").value == ""
    with Store(url) as store:
        assert Triage(store).actions()["user"].to_list() == ["ada@bank.example"]
    press(visit(app, "log"), "Undo")
    assert judged(url) == {}


def test_select_all_judges_what_was_listed_and_not_what_came_since(url):
    app = press(visit(new_app(url), "alerts"), "Select all 3")
    stores.write(url, alerts=[alert(4)])
    assert control(checked(app.run()), "Show 1 new alert")
    press(app, "Unsure")
    assert set(judged(url)) == {"a1", "a2", "a3"}


def test_a_draft_stays_with_its_own_alert(url):
    app = visit(new_app(url), "alerts", alert="a1")
    change(app, "Note", "About the first")
    assert control(visit(app, "alerts", alert="a2"), "Note").value == ""
    assert control(visit(app, "alerts", alert="a1"), "Note").value == "About the first"


def test_an_expected_alerts_repeat_is_muted_and_still_recorded_after_a_restart(url):
    press(visit(new_app(url), "alert", id="a1"), "Expected")
    stores.write(url, alerts=[alert(4), alert(5, segment="EUR/USD")])
    app = change(visit(new_app(url), "alerts"), "Status", None)
    newest_first = app.dataframe[0].value["Status"].to_list()
    assert (newest_first[:2], newest_first[-1]) == (["To review", "Expected, Muted"], "Expected, Muted")


def test_a_mute_takes_the_ticked_scope_and_a_level_can_be_accepted(url):
    app = visit(new_app(url), "incident", id="i2")
    control(app, "Kind: shift").uncheck()
    control(app, "For").set_value(7)
    press(press(app, "Mute these"), "Accept")
    with Store(url) as store:
        assert Triage(store).mutes().select("reporter", "kind").rows() == [("Birch", None)]
        assert Triage(store).actions()["kind"].to_list() == ["accept", "mute"]


def test_a_refused_action_keeps_the_note(url):
    app = visit(new_app(url), "incident", id="i2")
    for label in ("Kind: shift", "Reporter: Birch"):
        control(app, label).uncheck()
    control(app, "Note").set_value("Kept")
    press(app, "Mute these")
    assert "Not saved" in app.toast[0].value and control(app, "Note").value == "Kept"


def test_read_only_offers_no_way_to_change_the_store(url):
    press(visit(new_app(url), "alert", id="a1"), "Expected")
    app = new_app(url, read_only=True)
    for page, query in (("alert", {"id": "a1"}), ("incident", {"id": "i2"}), ("log", {})):
        assert not visit(app, page, **query).button and not app.text_area


@pytest.mark.parametrize(
    ("user", "admitted"),
    [
        ({"is_logged_in": False}, False),
        ({"is_logged_in": True, "email": "ada@bank.example", "email_verified": True}, True),
        ({"is_logged_in": True, "email": "ada@bank.example", "iss": "https://trusted.example"}, True),
        ({"is_logged_in": True, "email": "ada@bank.example", "iss": "https://other.example"}, False),
        ({"is_logged_in": True, "email": "ada@bank.example"}, False),
        ({"is_logged_in": True, "email": "ada@bank.example", "email_verified": False}, False),
        ({"is_logged_in": True, "email": "eve@notbank.example", "email_verified": True}, False),
        ({"is_logged_in": True}, False),
    ],
)
def test_a_login_admits_only_listed_users(url, user, admitted):
    app = new_app(url, access="login", users=["@bank.example"], trusted_issuers=["https://trusted.example/"])
    app.user = user
    assert bool(checked(app.run()).dataframe) == admitted


@pytest.mark.parametrize(
    ("beats", "title"),
    [
        ([(True, 2, None)], "Monitor running"),
        ([(True, 2, "The broker cannot be reached.")], "Monitor in trouble"),
        ([(False, 2, None)], "Monitor stopped"),
        ([(True, 60, None)], "Monitor not responding"),
        ([(True, 2, None), (True, 60, None)], "Monitor partly stopped"),
    ],
)
def test_health_follows_the_heartbeats(beats, title):
    rows = [(running, NOON - timedelta(seconds=age), problem, NOON) for running, age, problem in beats]
    frame = pl.DataFrame(rows, ["running", "heartbeat_at", "problem", "last_record_at"], orient="row")
    assert assess(frame, NOON).title == title

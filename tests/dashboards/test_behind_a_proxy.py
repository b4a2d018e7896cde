"""A shared dashboard as it is deployed: on PostgreSQL, with the user's name in a proxy's header."""

import re

from playwright.sync_api import expect

from oddlot._monitor.store import Store, StreamWriter
from oddlot._replay.desk import open_triage
from tests.dashboards import stores
from tests.dashboards.browsing import browser_page, click_row, go, serving, settle, written_queries
from tests.desk.helpers import answer
from tests.monitor.store.outcomes import NOON, alert, count, incident
from tests.support import free_port

CONFIG = """
[fields]
time = "t"
values = ["v"]
[dashboard]
access = "proxy"
user_header = "X-Forwarded-Email"
"""


def test_an_open_incident_follows_the_store_and_is_judged_once_in_the_users_name(postgres_url, tmp_path):
    (tmp_path / "oddlot.toml").write_text(CONFIG)
    alerts = [alert(number, value=100.0 - number) for number in range(1, 21)]
    stores.write(postgres_url, alerts=alerts, incidents=[incident()], counts=[count(9)])
    with serving(free_port(), "--store", postgres_url, cwd=tmp_path) as address, browser_page() as page:
        page.set_extra_http_headers({"X-Forwarded-Email": "ada@bank.example"})
        page.goto(f"{address}/incident?id=i1")
        expect(page.get_by_text("Still open")).to_be_visible()
        page.get_by_role("textbox", name="Note").press_sequentially("In €")
        stores.write(postgres_url, alerts=[alert(21)], incidents=[incident(records=21, closed_at=NOON)])
        with Store(postgres_url) as store:
            StreamWriter(store).release()
        expect(page.get_by_text("1–8 of 21")).to_be_visible()
        expect(page.get_by_text("Still open")).to_be_hidden()
        expect(page.get_by_test_id("stMain").get_by_text("Monitor stopped")).to_be_in_viewport()

        for _ in range(2):
            page.get_by_role("button", name="Unsure").click(force=True)
            page.wait_for_timeout(250)
        expect(page.get_by_text("Note: In €")).to_be_visible()
        settle(page)
        with open_triage(postgres_url) as desk:
            assert desk.actions()["user", "note"].rows() == [("ada@bank.example", "In €")]

        page.get_by_role("link", name="Its reporter").click()
        queries = written_queries(page)
        assert queries.startswith(b"\xef\xbb\xbf") and "In €".encode() in queries
        page.get_by_role("link", name="Its alerts").click()
        expect(page.get_by_text("No alerts match")).to_be_visible()
        page.get_by_role("combobox", name="Status").click()
        page.get_by_role("option", name="With a verdict").click()
        expect(page).to_have_url(re.compile("status=With"))
        page.reload()
        expect(page.get_by_text("1–8 of 21")).to_be_visible()
        expect(page.get_by_role("combobox", name="Reporter")).to_have_value("Alder")

        (returned := tmp_path / "returned.csv").write_bytes(queries)
        go(page, "Worklist")
        expect(page.get_by_text("Nothing needs a person")).to_be_visible()
        page.get_by_role("button", name="Read answers").click()
        page.locator("input[type=file]").set_input_files(answer(returned, "We will resend"))
        expect(page.get_by_text("New answers on 1 item.")).to_be_visible()
        page.keyboard.press("Escape")
        click_row(page, 0)
        expect(page.get_by_text("We will resend", exact=True)).to_be_visible()

"""Whole flows in Chromium."""

import re
import tomllib

import polars as pl
from playwright.sync_api import expect

import oddlot
from oddlot._monitor.config import parse_config
from oddlot._monitor.store import Store, queries
from oddlot._monitor.store.filing import Problem
from oddlot._replay.simulation import CONFIG_TOML
from tests.dashboards import stores
from tests.dashboards.browsing import (
    browser_page,
    click_row,
    download,
    go,
    metric,
    pick,
    running,
    serving,
    settle,
    written_queries,
)
from tests.monitor.store.outcomes import alert, count, incident
from tests.support import free_port, shared

NOTE = "Amounts are in thousands"


def test_a_mornings_triage_on_the_demo_feed_outlives_a_restart(kafka, tmp_path):
    services = f'[kafka]\nbrokers = "{kafka.address}"\ntopic = "{kafka.topic()}"\n[metrics]\nlisten = "127.0.0.1:0"\n'
    (tmp_path / "oddlot.toml").write_text(CONFIG_TOML + services)
    with browser_page() as page, running("demo", "--feed-only", cwd=tmp_path):
        with serving(free_port(), cwd=tmp_path) as url:
            page.goto(url)
            expect(page.get_by_text("Waiting for the monitor")).to_be_visible()
            with running("run", cwd=tmp_path):
                expect(page.get_by_role("heading", name="Worklist")).to_be_visible()
                go(page, "Overview")
                expect(page.get_by_test_id("stAlert")).to_contain_text("Monitor running")
                link, reporter = _judge_and_mute_a_shift(page)
                page.get_by_role("link", name="Its reporter").click()
                expect(page.get_by_role("heading", name=reporter, exact=True)).to_be_visible()
                sent = pl.read_csv(written_queries(page), infer_schema=False)
                assert NOTE in sent["Our note"]
                go(page, "Overview")
            expect(page.get_by_test_id("stAlert").filter(has_text="Monitor stopped")).to_be_visible()

        with serving(free_port(), cwd=tmp_path) as url, running("run", cwd=tmp_path):
            page.goto(f"{url}/{link}")
            expect(page.get_by_text(f"Note: {NOTE}")).to_be_visible()
            expect(page.get_by_test_id("stSidebar")).to_contain_text("Monitor running")
            expect(page.get_by_test_id("stMarkdown").filter(has_text="Critical")).to_contain_text("Reporting error")
            go(page, "Mutes and log")
            expect(page.get_by_text(f"Muted reporter {reporter}")).to_be_visible()
            expect(page.get_by_text(re.compile("^Until "))).to_have_count(1)


def _judge_and_mute_a_shift(page):
    page.get_by_role("link", name=re.compile("Critical.*Shift")).first.click()
    title = page.get_by_role("heading", name="Shift ·")
    expect(title).to_be_visible()
    settle(page)
    page.get_by_role("textbox", name="Note").fill(NOTE)
    page.get_by_role("button", name="Reporting error").click()
    expect(page.get_by_text("Saved: reporting error")).to_be_visible()
    page.get_by_role("button", name="Mute").last.click()
    page.get_by_role("button", name="Mute these").click()
    expect(page.get_by_text("Muted for 1 day")).to_be_visible()
    return page.url.rpartition("/")[2], title.inner_text().split(" · ")[1].strip()


def test_selection_and_note_survive_new_alerts_among_a_million(tmp_path):
    url = f"sqlite:///{tmp_path / 'store.db'}"
    stores.write(url, alerts=[alert(number, explanation=f"No. {number}.") for number in range(500)], counts=[count(9)])
    stores.grow(tmp_path / "store.db", 1_000_000)
    with serving(free_port(), "--store", url, cwd=tmp_path) as address, browser_page() as page:
        page.goto(f"{address}/alerts")
        click_row(page, 2)
        expect(page.get_by_text("No. 497.")).to_be_visible()
        settle(page)
        note = page.get_by_role("textbox", name="Note")
        note.press_sequentially("Half ")
        stores.write(url, alerts=[alert(number) for number in range(500, 503)])
        arrivals = page.get_by_role("button", name="Show 3 new alerts")
        expect(arrivals).to_be_visible()
        expect(note).to_be_focused()
        page.keyboard.type("typed")
        arrivals.click()
        expect(arrivals).to_be_hidden()
        expect(note).to_have_value("Half typed")
        page.get_by_role("button", name="Unsure").click()
        expect(page.get_by_text("Saved: unsure")).to_be_visible()
        page.reload()
        expect(page.get_by_text("Note: Half typed")).to_be_visible()
    with Store(url) as store:
        assert queries.find_alerts(store, queries.Filter(state="With a verdict")) == ["a497"]
    (tmp_path / "store.db").unlink()


def test_odd_names_stay_text(tmp_path):
    name = '=1+1 <b>x</b> ![x](y) a\'b "c" **d** $e$ :tada: :red[f] :material/home: www.example.com g@example.com -> \\'
    url = f"sqlite:///{tmp_path / 'store.db'}"
    texts = dict.fromkeys(("reporter", "segment", "field", "cause"), name)
    more = dict.fromkeys(("explanation", "baseline", "position", "record"), name)
    stores.write(
        url, alerts=[alert(1, **texts, **more)], incidents=[incident(**texts)], counts=[count(9, reporter=name)]
    )
    with serving(free_port(), "--store", url, cwd=tmp_path) as address, browser_page() as page:
        item = f"item?id={Problem(name, name, name).item_id}"
        pages = {"overview": "Throughput", "alert?id=a1": "Bootlier plot", item: "One of its records"}
        for path, last in (pages | {"scorecards": "Peers are", "reporters": "Its alerts"}).items():
            page.goto(f"{address}/{path}")
            expect(page.get_by_text(last)).to_be_visible()
            settle(page)
            main = page.get_by_test_id("stMain")
            shown = main.inner_text().replace("\u2060", "")
            assert shown.count(name) == shown.count("=1+1") > 0
            assert not main.locator(
                "b, img, .katex, a[href*='example.com']:not([data-testid=stPageLink-NavLink])"
            ).count()
        assert pl.read_csv(written_queries(page))["Query"].to_list() == [f"'{name}"]


def test_the_papers_flow_on_the_real_fx_day(tmp_path):
    path, amount = shared("data/raw/CFTC_CUMULATIVE_FOREX_2024_01_22.zip"), "Notional amount-Leg 1"
    dollars = oddlot.read(path).filter(pl.col("Notional currency-Leg 1") == "USD")
    with serving(free_port(), cwd=tmp_path) as address, browser_page() as page:
        page.goto(address)
        page.locator("input[type=file]").set_input_files(path)
        expect(page.get_by_text("1–10 of 30,243")).to_be_visible()
        page.get_by_test_id("stDataFrame").hover()
        expect(page.get_by_label("Fullscreen").first).to_be_visible()
        expect(page.get_by_label("Download as CSV")).to_be_hidden()
        pick(page, "Filter on", "Notional currency-Leg 1")
        expect(page.get_by_test_id("stMultiSelect")).to_have_count(2)
        pick(page, "Notional currency-Leg 1", "USD")
        expect(page.get_by_text(f"1–10 of {len(dollars):,}")).to_be_visible()
        expect(page.get_by_role("row", name="Median")).to_contain_text(f"{dollars[amount].median():,.0f}")

        go(page, "Explore")
        pick(page, "Category", "Product name")
        expect(page.locator("[data-testid=stVegaLiteChart] canvas")).to_have_count(2)

        go(page, "Fences")
        _enter(page, "α", "4")
        page.get_by_role("radio", name="Median and MAD").click()
        expect(page.get_by_text("Median and MAD: the distribution")).to_be_visible()
        flagged = oddlot.scan(dollars, "mad", [amount], transform="log", alpha=4).outlier.sum()
        expect(metric(page, "Median and MAD")).to_have_text(f"{flagged:,}")
        settle(page)
        assert len(pl.read_csv(download(page, "Flagged rows as CSV"), infer_schema=False)) == flagged
        page.get_by_text("Use this in the monitor").click()
        config = parse_config(tomllib.loads(page.get_by_test_id("stCode").text_content()))
        assert (config.fields.values, config.alerts.detectors) == ([amount], ["density", "mad"])

        go(page, "Isolation forest")
        pick(page, "Categories", "Product name")
        values, mixed = [amount, "Notional amount-Leg 2", "Exchange rate"], ["Product name"]
        forest = oddlot.scan(dollars, "iforest", values, categories=mixed, transform="log", threshold=0.7)
        expect(metric(page, "Outliers")).to_have_text(f"{forest.outlier.sum():,}")

        go(page, "Bootlier")
        page.get_by_role("radio", name="Classic").click()
        _enter(page, "Resample size", "100")
        test = oddlot.scan(dollars, "bootlier", [amount], classic=True, resample_size=100).tables["tests"]
        expect(page.get_by_text(test["verdict"].item().capitalize(), exact=True)).to_be_visible()

        go(page, "Mahalanobis and kNN")
        expect(page.locator("[data-testid=stVegaLiteChart] canvas")).to_have_count(5)


def _enter(page, label, value):
    page.get_by_role("spinbutton", name=label, exact=True).fill(value)
    page.keyboard.press("Enter")
    settle(page)

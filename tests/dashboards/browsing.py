"""A real server, and a real browser on it."""

import subprocess
from contextlib import contextmanager, suppress
from urllib.request import urlopen

from playwright.sync_api import expect, sync_playwright

from tests.support import ODDLOT, program, wait_for

FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
FLAGS += ["--disable-component-update", "--disable-sync"]
PATIENCE = 120_000  # Milliseconds. A page may have to wait for kernels to compile.


@contextmanager
def running(*arguments, cwd):
    with subprocess.Popen([ODDLOT, *map(str, arguments)], cwd=cwd) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def serving(port, *arguments, cwd):
    url = f"http://127.0.0.1:{port}"

    def is_up():
        assert process.poll() is None
        with suppress(OSError), urlopen(f"{url}/_stcore/health"):
            return True

    with running("dashboard", "--port", port, *arguments, cwd=cwd) as process:
        wait_for(is_up)
        yield url


@contextmanager
def browser_page():
    """On leaving, checks that the pages asked for nothing but the dashboard."""
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=FLAGS)
        page = browser.new_page(viewport={"width": 1440, "height": 1000}, timezone_id="Asia/Jerusalem")
        page.set_default_timeout(PATIENCE)
        requests, refusals = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: "Content Security" in message.text and refusals.append(message.text))
        yield page
        browser.close()
    assert not refusals
    assert not [url for url in requests if not url.startswith(("http://127.0.0.1:", "data:", "blob:"))]


def settle(page):
    """Wait for the page's run to end, and check that it ended well and that every chart was painted."""
    expect(page.locator("[data-testid=stApp][data-test-script-state=notRunning]")).to_be_attached()
    expect(page.locator("[data-stale=true], [data-testid=stSkeleton]")).to_have_count(0)
    assert not page.get_by_test_id("stException").count()
    expect(page.locator("[data-testid=stVegaLiteChart]:not(:has(canvas))")).to_have_count(0)


def go(page, title):
    page.get_by_test_id("stSidebarNav").get_by_role("link", name=title).click()
    expect(page.get_by_role("heading", name=title, exact=True, level=1)).to_be_visible()
    settle(page)


def pick(page, label, option):
    page.get_by_role("combobox", name=label).last.click()
    page.keyboard.type(option)
    page.get_by_role("option", name=option, exact=True).click()
    page.keyboard.press("Escape")
    settle(page)


def click_row(page, row):
    table = page.get_by_test_id("stDataFrame").first
    expect(table.locator("canvas").first).to_be_visible()
    settle(page)
    table.click(position={"x": 120, "y": 50 + 31 * row})


def download(page, label):
    with page.expect_download() as started:
        page.get_by_role("button", name=label).click()
    return started.value.path().read_bytes()


def metric(page, label):
    return page.get_by_test_id("stMetric").filter(has_text=label).get_by_test_id("stMetricValue")


def written_queries(page):
    """As CSV, from the panel that is open."""
    page.get_by_text("CSV", exact=True).click()
    settle(page)
    page.get_by_role("button", name="Write and mark as queried").click()
    return download(page, "Download queries")

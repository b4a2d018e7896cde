"""How long the dashboard takes to answer, on a store of a million alerts and on a table of 290,000 rows by 40 columns.

Each step is a whole run of the page on the server: queries, methods and charts, but not the browser's painting.
Every step changes something, so none is answered from a cache. A row gives the slowest step of its page.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.timing import Row, print_rows, scaled, scratch, timed
from oddlot._monitor.store import Store, queries
from oddlot._replay.simulation import BANKS, simulate
from tests.dashboards import stores
from tests.dashboards.driving import change, new_app, press, visit

ALERTS, ROWS, COLUMNS = 1_000_000, 290_000, 40
Step = tuple[str, str, Callable[[], Any]]  # The page, what is done there, and how.


def _page(app: Any, path: str, changes: list[tuple[str, Any]], **query: str) -> Iterator[Step]:
    yield path, "open", partial(visit, app, path, **query)
    for label, value in changes:
        yield path, f"{label}: {value}", partial(change, app, label, value)


def triage_steps(url: str) -> Iterator[Step]:
    app = new_app(url)
    with Store(url) as store:
        alert = queries.find_alerts(store, queries.Filter(kind="outliers"))[0]
        incident = queries.find_incidents(store, queries.Filter(kind="shift"))[0]
        segment = queries.segments(store)[0]
    # Filters that match little are the slow ones, because nothing lets their search end early.
    filters: list[tuple[str, Any]] = [("Kind", "shift"), ("Kind", "silence"), ("Kind", None), ("Status", "Muted")]
    filters += [("Status", "With a verdict"), ("Reporter", BANKS[0].name), ("Status", "To review"), ("Kind", "rule")]
    filters += [("Segment", segment), ("Reporter", None), ("Kind", None), ("Time", "Last 7 days"), ("Segment", None)]
    filters += [("Time", None)]
    yield from _page(app, "worklist", [("Status", "fixed"), ("Status", "to do")])
    yield from _page(app, "scorecards", [])
    yield from _page(app, "overview", [])
    yield from _page(app, "alerts", filters)
    yield from _page(app, "incidents", filters)
    yield from _page(app, "alert", [], id=alert)
    yield "alert", "verdict", partial(press, app, "Expected")
    yield from _page(app, "incident", [], id=incident)
    yield "incident", "verdict", partial(press, app, "Reporting error")
    yield from _page(app, "reporters", [("The last", "7 days")])
    yield from _page(app, "rejects", [("Time", "Last 7 days")])
    yield from _page(app, "log", [])


def wide_table(rows: int) -> pl.DataFrame:
    trades, random = simulate(14, rows // 9 + 10).head(rows), np.random.default_rng(0)
    for number in range(COLUMNS - trades.width):
        draws = random.lognormal(5, 1, len(trades))
        column = pl.Series(draws) if number % 2 else "CODE-" + pl.Series(draws.astype(int)).cast(pl.String)
        trades = trades.with_columns(column.alias(f"EXTRA{number}"))
    return trades


def workbench_steps(frame: pl.DataFrame) -> Iterator[Step]:
    app = new_app(frame=frame)
    browsing = [("Search", "usd"), ("Sort by", "UTI"), ("Search", ""), ("Variable", "AMOUNT2"), ("Log scale", True)]
    filtering = [("Filter on", ["CCY1"]), ("CCY1", ["USD"]), ("Filter on", [])]
    yield from _page(app, "data", [*browsing, *filtering])
    yield from _page(app, "explore", [("Category", "BANK_NAME"), ("Log scale", False)])
    fences = [("Transform", "boxcox"), ("α", 4.0), ("Method", "mad"), ("Side", "upper"), ("Rows", "All")]
    yield from _page(app, "fences", [*fences, ("Separately for each", ["CCY1", "CCY2"])])
    yield from _page(app, "forest", [("Categories", ["PRODUCT", "CCY2"]), ("Transform", "log"), ("Threshold", 0.6)])
    yield from _page(app, "bootlier", [("Resample size", 2000), ("Trim from each end", 10), ("Test", "classic")])
    yield from _page(app, "distances", [("Turn", 50), ("Distance", "knn"), ("k", 5), ("Top rows", 6)])


def _slowest(steps: Iterator[Step], on: str, target: str) -> list[Row]:
    slowest: dict[str, Row] = {}
    for page, what, step in steps:
        timing = timed(step)
        if "-v" in sys.argv:
            print(f"{page:10} {what:50} {timing.wall:6.2f} s, {timing.cpu:6.2f} s of CPU")
        if page not in slowest or timing.wall > slowest[page].value:
            slowest[page] = Row(f"Dashboard, {on}: {page} ({what})", timing.wall, "s", target=target)
    return list(slowest.values())


def _warm_up(steps: Iterator[Step]) -> None:
    """Imports and kernels load once in a server's life, so small data pays for them here."""
    for _, _, step in steps:
        step()


def measure_triage(folder: Path) -> list[Row]:
    url = stores.replayed(folder / "store.db")
    _warm_up(step for step in triage_steps(url) if step[1] == "open")
    stores.grow(folder / "store.db", scaled(ALERTS))
    return _slowest(triage_steps(url), f"{scaled(ALERTS):,} alerts", "under 1 s")


def measure_workbench() -> list[Row]:
    _warm_up(workbench_steps(wide_table(5_000)))
    frame = wide_table(scaled(ROWS))
    return _slowest(workbench_steps(frame), f"{frame.height:,} × {frame.width}", "under 2 s")


def measure() -> list[Row]:
    with scratch() as folder:
        return measure_triage(Path(folder)) + measure_workbench()


if __name__ == "__main__":
    print_rows(measure())

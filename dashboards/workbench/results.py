"""Running a method, and showing, searching and taking away what it found."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import polars as pl
import streamlit as st

from oddlot._dashboards.text import plain
from oddlot._dashboards.widgets import downloads, page_of, pager, table
from oddlot._dashboards.workbench.bench import Bench
from oddlot._replay.profiling.wording import toml_value as toml
from oddlot._replay.scanning import Scan, scan

PAGE_ROWS = 10
TRANSFORMS = {"none": "None", "log": "Log", "boxcox": "Box-Cox", "pct-change": "% change"}
AXIS_TITLES = {"none": "{}", "log": "ln {}", "boxcox": "Box-Cox of {}", "pct-change": "% change in {}"}


def choose(bench: Bench, label: str, names: dict[str, str], default: str = "", page: str = "") -> str:
    """One of a few names, by default the first. Pages share the choice unless they give `page`."""
    options = {"default": default or next(iter(names)), "format_func": names.get, **bench.kept(f"{page}{label}")}
    return st.segmented_control(label, list(names), required=True, **options)


def run(bench: Bench, method: str, values: Sequence[str], **options: Any) -> Scan:
    """The same call as `oddlot scan` makes, with signs of life if it is slow."""
    place = st.empty()

    def work() -> Scan:
        with place.container(), st.spinner("Working…", show_time=True):
            bar = st.empty()
            found = scan(bench.frame, method, list(values), time=bench.time, progress=bar.progress, **options)
        place.empty()
        return found

    return bench.remember(method, repr((values, bench.time, options)), work)


def has_run(bench: Bench, method: str, values: Sequence[str], **options: Any) -> bool:
    return bench.recall(method, repr((values, bench.time, options))) is not None


def show_notes(found: Scan) -> None:
    if found.notes:
        st.caption(" ".join(map(plain, found.notes[:6])))


def browse(bench: Bench, slot: str, rows: pl.DataFrame, version: object = None) -> None:
    """A table to search, sort and page through. `version` changes whenever `rows` do, filters aside."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        search = st.text_input(
            "Search",
            type="search",
            placeholder="Some text, or an exact number",
            width=300,
            **bench.kept(f"{slot} search"),
        )
        order = st.selectbox(
            "Sort by", rows.columns, None, placeholder="Present order", width=260, **bench.kept(f"{slot} order")
        )
        descending = st.toggle("Largest first", True, **bench.kept(f"{slot} descending")) if order else False

    def arrange() -> pl.Series:
        numbers = (
            rows[order].arg_sort(descending=descending, nulls_last=True)
            if order
            else pl.int_range(len(rows), eager=True)
        )
        return numbers.filter(_matches(rows, search.strip()).gather(numbers)) if search.strip() else numbers

    settings = (version, search, order, descending)
    numbers = bench.remember(f"{slot} rows", settings, arrange)
    page = f"{slot} page {hash((bench.dataset.serial, bench.filters, settings))}"
    with st.container(gap="xsmall"):
        table(rows[numbers[page_of(len(numbers), PAGE_ROWS, page)]])
        pager(len(numbers), PAGE_ROWS, page)


def _matches(rows: pl.DataFrame, search: str) -> pl.Series:
    """Rows with the search in some text, or equal to some number."""
    tests = [pl.selectors.string().str.contains_any([search], ascii_case_insensitive=True), pl.repeat(False, pl.len())]
    with suppress(ValueError):
        tests.append(pl.selectors.numeric() == float(search.replace(",", "")))
    return rows.select(pl.any_horizontal(tests).fill_null(False)).to_series()


def show_rows(bench: Bench, found: Scan, slot: str, leading: Sequence[str | None]) -> None:
    """The flagged rows, or all, strangest first and with the `leading` columns in front."""
    with st.card("Rows", caption="Strangest first", height="content") as card:
        which = card.header_extras.segmented_control(
            "Rows",
            ["Flagged", "All"],
            default="Flagged",
            required=True,
            label_visibility="collapsed",
            **bench.kept(f"{slot} which"),
        )
        version = (id(found), which)
        rows = bench.remember(f"{slot} ranked", version, lambda: (found, _ranked(found, leading, which == "All")))[1]
        if rows.is_empty():
            st.markdown("No row is flagged with these settings.")
            return
        browse(bench, slot, rows, version)
        downloads(f"{which} rows", f"{bench.dataset.name}-{slot}", lambda: rows, len(rows))


def _ranked(found: Scan, leading: Sequence[str | None], everything: bool) -> pl.DataFrame:
    rows = found.explained_table
    first = ["score", *(["outlier"] if everything else []), *filter(None, leading), *found.explanation.columns]
    rows = rows[list(dict.fromkeys([*first, *rows.columns]))]
    return (rows if everything else rows.filter("outlier").drop("outlier")).sort(
        "score", descending=True, nulls_last=True
    )


def monitor_toml(method: str, values: Sequence[str], time: str | None, segment: Sequence[str], share: float) -> str:
    lines = ["[fields]", f"time = {toml(time)}" if time else 'time = "TIME"  # Name the column that holds the time.']
    lines += [f"segment = {toml(segment)}"] if segment else []
    lines += [f"values = {toml(values)}", "", "[alerts]", f"detectors = {toml(['density', method])}"]
    return "\n".join([*lines, f"rate = {min(max(share, 0.0001), 0.2):.2g}  # About the share that was flagged."])


def offer_configuration(
    bench: Bench, found: Scan, method: str, values: Sequence[str], segment: Sequence[str] = ()
) -> None:
    with st.expander("Use this in the monitor", icon=":material/content_copy:"):
        st.code(monitor_toml(method, values, bench.time, segment, found.outlier.sum() / len(found.outlier)), "toml")
        st.caption(
            "Put this in `oddlot.toml`. The monitor judges each record against its own segment's recent past, on a log "
            "scale, and sets its threshold from `rate`, so it will not flag quite the same rows. "
            "`oddlot backtest` shows what it would have raised."
        )

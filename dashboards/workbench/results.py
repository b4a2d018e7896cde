"""Running a method, and showing, searching and taking away what it found."""

import re
from collections.abc import Sequence
from typing import Any

import polars as pl
import streamlit as st

from oddlot._dashboards.text import plain
from oddlot._dashboards.widgets import downloads, page_of, pager, sort_mark, table
from oddlot._dashboards.workbench.bench import Bench
from oddlot._monitor.cells import parse_numbers, parse_times
from oddlot._monitor.settings.formats import Formats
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


def browse(bench: Bench, slot: str, rows: pl.DataFrame, version: object = None, what: str = "Rows") -> None:
    """A table to search, sort, page through and download. `version` changes whenever `rows` do, filters aside."""
    state, table_key = st.session_state, f"{slot} table"
    by, direction = bench.kept(f"{slot} order"), bench.kept(f"{slot} descending")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        search = st.text_input(
            "Search",
            type="search",
            placeholder="Text, a date or an exact number",
            width=300,
            **bench.kept(f"{slot} search"),
        )
        order = st.selectbox("Sort by", rows.columns, None, placeholder="Present order", width=260, **by)
        descending = st.toggle("Largest first", True, **direction) if order else False

    formats = Formats.model_validate({"date_order": "day-first"} | bench.dataset.formats)

    def header_clicked() -> None:
        # A second click on a header unselects it.
        column = next(iter(state[table_key]["selection"]["columns"]), order)
        state[by["key"]], state[direction["key"]] = column, column != order or not descending

    def arrange() -> pl.Series:
        numbers = (
            rows[order].arg_sort(descending=descending, nulls_last=True)
            if order
            else pl.int_range(len(rows), eager=True)
        )
        return numbers.filter(_matches(rows, search.strip(), formats).gather(numbers)) if search.strip() else numbers

    settings = (version, search, order, descending)
    numbers = bench.remember(f"{slot} rows", settings, arrange)
    page = f"{slot} page {hash((bench.dataset.serial, bench.filters, settings))}"
    with st.container(gap="xsmall"):
        # Left to itself, the browser would sort only the page that it holds.
        shown, mark = rows[numbers[page_of(len(numbers), PAGE_ROWS, page)]], sort_mark(order, descending)
        table(shown, mark, key=table_key, on_select=header_clicked, selection_mode="single-column")
        pager(len(numbers), PAGE_ROWS, page)
    name = f"{bench.dataset.name}-{slot}"
    downloads("Matching rows" if search.strip() else what, name, lambda: rows[numbers], len(numbers))


def _matches(rows: pl.DataFrame, search: str, formats: Formats) -> pl.Series:
    """Rows with the search in some text or time, or equal to some number or day, as the table or the file spells it."""
    tests = [pl.selectors.string().str.contains_any([search], ascii_case_insensitive=True), pl.repeat(False, pl.len())]
    typed = pl.Series([search])
    if re.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?", search):
        spellings = (parse_numbers(typed, spelling).item() for spelling in (Formats(), formats))
        tests += [pl.selectors.numeric() == value for value in set(spellings) - {None}]
    if re.fullmatch(r"[\d :-]+", search) and re.search(r"\d[:-]|^\d{4}$", search):
        tests.append(pl.selectors.datetime().dt.to_string("%Y-%m-%d %H:%M:%S").str.contains(search, literal=True))
    if re.search(r"\w[-/. ]\w+[-/., ]+\d", search) and (time := parse_times(typed, formats).item()):
        cells = pl.selectors.datetime().dt.replace_time_zone(None)
        tests.append(cells == time.replace(tzinfo=None) if ":" in search else cells.dt.date() == time.date())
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
        browse(bench, slot, rows, version, f"{which} rows")


def _ranked(found: Scan, leading: Sequence[str | None], everything: bool) -> pl.DataFrame:
    rows = found.explained_table
    first = ["score", *(["outlier"] if everything else []), *filter(None, leading), *found.explanation.columns]
    rows = rows[list(dict.fromkeys([*first, *rows.columns]))]
    return (rows if everything else rows.filter("outlier").drop("outlier")).sort(
        "score", descending=True, nulls_last=True
    )

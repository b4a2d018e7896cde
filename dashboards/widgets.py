"""Pieces that several pages use."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape
from typing import Any, Literal

import numpy as np
import polars as pl
import streamlit as st

from oddlot._dashboards.text import plain
from oddlot._detectors.state import Array
from oddlot._monitor.errors import OddlotError
from oddlot._replay.writing import MOST_SHEET_ROWS, file_stem, to_bytes

ROW_HEIGHT = 31
REFRESH_SECONDS = 5
PAGES = "pages"  # In the session: each page by its path.
BY_LINK = "by link"  # In the session: whether the page has just been opened by an address with parameters.
CHARACTER_WIDTH, CELL_PADDING = 7.4, 22  # Pixels in a table, for digits.
MOST_DECIMALS, SIGNIFICANT_DIGITS = 10, 5


def kept(key: str) -> dict[str, Any]:
    """Arguments for a control that keeps its value while another page is shown."""
    st.session_state.setdefault("kept keys", set()).add(key)
    return {"key": key, "persist_state": "session"}


def carry_over_to(path: str) -> None:
    """Streamlit would reset a control that two pages share, on going straight from one to the other."""
    state = st.session_state
    arrived = state.get("last page") != path
    state[BY_LINK] = arrived and bool(st.query_params)
    if arrived:
        state["last page"] = path
        state.update({key: state[key] for key in state.get("kept keys", ()) if key in state})


def heading(title: str, purpose: str) -> None:
    with st.container(gap=None):
        st.title(title, anchor=False)
        st.caption(purpose)


def link(path: str, label: str, icon: str | None = None, **query: str) -> None:
    """A link to another page. `label` is Markdown."""
    st.page_link(
        st.session_state[PAGES][path], label=label, icon=f":material/{icon}:" if icon else "", query_params=query
    )


def empty_state(title: str, advice: str, icon: str = "inbox") -> None:
    with st.container(border=True, horizontal_alignment="center", gap="xsmall"):
        st.space("small")
        st.markdown(f"### :gray[:material/{icon}:] {title}", text_alignment="center", anchors=False)
        st.markdown(f":gray[{advice}]", text_alignment="center")
        st.space("small")


@contextmanager
def explaining_errors() -> Iterator[None]:
    """Show an error that is the user's to mend, in place of the rest of the block."""
    try:
        yield
    except OddlotError as error:
        st.error(plain(error), icon=":material/error:")


def figures(*tiles: tuple[str, ...]) -> None:
    """A row of numbers, each given as a label, the number and perhaps a remark."""
    with st.grid(len(tiles), min_column_width=130):
        for label, value, *remark in tiles:
            st.metric(label, plain(value), delta_description="".join(remark) or None, border=True, height="stretch")


def table(frame: pl.DataFrame, columns: dict[str, Any] | None = None, **options: Any) -> None:
    """Cells are never read as Markdown. Floats keep their digits, and times are UTC whatever the browser's zone."""
    formats: dict[str, Any] = {}
    for name, kind in frame.schema.items():
        if kind == pl.Datetime:
            days = (frame[name] == frame[name].dt.truncate("1d")).all()
            spelling = "YYYY-MM-DD" if days else "YYYY-MM-DD HH:mm:ss"
            formats[name] = st.column_config.DatetimeColumn(format=spelling, timezone="UTC")
        elif kind.is_float():
            formats[name] = _number_column(frame[name])
    defaults: dict[str, Any] = {"hide_index": True, "placeholder": "", "row_height": ROW_HEIGHT, "lazy": False}
    st.dataframe(frame, column_config=merged(formats, columns or {}), **defaults | options)


def merged(formats: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Two sets of column settings as one."""
    given = {name: {part: value for part, value in column.items() if value} for name, column in overrides.items()}
    return {name: formats.get(name, {}) | given.get(name, {}) for name in formats | given}


def width_for(characters: int) -> int:
    """A column that is too narrow clips a number into another number."""
    return math.ceil(CELL_PADDING + CHARACTER_WIDTH * characters)


def sort_mark(column: str | None, descending: bool) -> dict[str, Any]:
    """For `table`: an arrow in the header of the column by which all pages are sorted."""
    return {column: {"label": f"{'↓' if descending else '↑'} {column}"}} if column else {}


def selectable_table(
    rows: pl.DataFrame,
    names: list[str],
    selected: list[str],
    select: Callable[[list[str]], None],
    columns: dict[str, Any] | None = None,
    *,
    several: bool = False,
    sort: Callable[[str], None] | None = None,
    **options: Any,
) -> None:
    """A table whose rows have `names`. A click anywhere on a row, or on its box, calls `select`.

    If it is one page of a longer list, a click on a header calls `sort` with the column's name.
    """
    # Other rows make another widget, so a click is always read against the rows that were on the screen.
    key = f"rows {hash((*rows.columns, *names, repr(columns)))}"
    wanted = [row for row, name in enumerate(names) if name in selected]
    shown = st.session_state.get(key, {}).get("selection", {})
    # Setting it on every refresh could wipe out a click that is still on its way.
    if shown.get("rows", []) != wanted or shown.get("cells") or shown.get("columns"):
        st.session_state[key] = {"selection": {"rows": wanted}}

    def clicked() -> None:
        selection = st.session_state[key]["selection"]
        if sort and selection.get("columns"):
            sort(selection["columns"][0])
        # When its cells change, a table reports the selection that it was given, which knows only this page.
        elif selection.get("cells") or sorted(selection["rows"]) != wanted:
            select([names[row] for row in [row for row, _ in selection.get("cells", [])] or selection["rows"]])

    modes = ["multi-row" if several else "single-row", "single-cell", *(["single-column"] if sort else [])]
    table(rows, columns, key=key, on_select=clicked, selection_mode=modes, **options)


def pick_row(rows: pl.DataFrame, parameter: str, columns: dict[str, Any] | None = None, **options: Any) -> str | None:
    """The first cell of the chosen row, which the page's address keeps. At first it is the top row's."""
    names = rows.to_series().to_list()
    if not names:
        st.caption("Nothing matches.")
        return None
    chosen = st.query_params.get(parameter, "")
    chosen = chosen if chosen in names else names[0]
    selectable_table(
        rows, names, [chosen], lambda picked: st.query_params.update({parameter: picked}), columns, **options
    )
    return chosen


def _number_column(column: pl.Series) -> Any:
    sizes = column.abs().filter(column.is_finite() & (column != 0)).cast(pl.Float64).to_numpy()
    decimals = _decimals(sizes)
    if decimals > MOST_DECIMALS or sizes.max(initial=0) >= 1e15:
        return st.column_config.NumberColumn(format="%,.12g", width=width_for(20))
    longest = f"-{sizes.max(initial=0):,.{decimals}f}"
    width = width_for(max(len(longest), len(column.name)))
    return st.column_config.NumberColumn(format=f"%,.{decimals}f", width=width)


def _decimals(sizes: Array) -> int:
    """As many as the numbers were written with. Computed ones get enough for the smallest to keep its first digits."""
    for decimals in (0, *range(2, MOST_DECIMALS + 1)):
        if np.allclose(sizes, sizes.clip(max=1e15).round(decimals), rtol=1e-14, atol=0):
            return decimals
    return max(2, SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(sizes.min())))


def facts(pairs: dict[str, str]) -> None:
    """Names and values that wrap, and that can be copied exactly."""
    rows = "".join(f"<tr><th>{escape(name)}</th><td>{escape(value)}</td></tr>" for name, value in pairs.items())
    st.html(f'<table class="facts">{rows}</table>')


def page_of(rows: int, size: int, key: str) -> slice:
    """The rows of the page that is chosen in the `pager` with this key, which is drawn below its table."""
    last = max(1, -(-rows // size))
    if st.session_state.get(key, 1) > last:
        st.session_state[key] = last
    start = (st.session_state.get(key, 1) - 1) * size
    return slice(start, min(start + size, rows))


def pager(rows: int, size: int, key: str, *, capped: bool = False, **options: Any) -> None:
    shown = page_of(rows, size, key)
    total = f"the newest {rows:,}. Narrow the filters for older ones" if capped else f"{rows:,}"
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(f"{shown.start + 1:,}–{shown.stop:,} of {total}" if rows else "No rows")
        if rows > size:
            st.pagination(-(-rows // size), key=key, **options)


def downloads(what: str, name: str, make: Callable[[], pl.DataFrame], rows: int = 0) -> None:
    """Buttons for CSV and Excel. The table is made only when one is pressed."""
    stem = file_stem(name)

    def button(label: str, extension: Literal["csv", "xlsx"], disabled: bool = False) -> None:
        st.download_button(
            f"{what} as {label}",
            lambda: to_bytes(make(), extension),
            f"{stem}.{extension}",
            on_click="ignore",
            icon=":material/download:",
            disabled=disabled,
        )

    with st.container(horizontal=True, width="content"):
        button("CSV", "csv")
        button("Excel", "xlsx", disabled=rows > MOST_SHEET_ROWS)


def refresh_by_itself() -> None:
    st.set_page_config(run_every=REFRESH_SECONDS)


def sentence(text: str | None, note: str | None) -> None:
    """The monitor's explanation, and what a person noted about it."""
    with st.container(key=f"sentence-{hash((text, note))}", gap="xsmall"):
        st.text(text or "")
    if note:
        st.text(f"Note: {note}")

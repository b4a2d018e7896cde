"""Pieces that several pages use."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape
from typing import Any, Literal

import polars as pl
import streamlit as st

from oddlot._dashboards.text import plain
from oddlot._monitor.errors import OddlotError
from oddlot._replay.writing import MOST_SHEET_ROWS, to_bytes

ROW_HEIGHT = 31
REFRESH_SECONDS = 5
PAGES = "pages"  # In the session: each page by its path.


def kept(key: str) -> dict[str, Any]:
    """Arguments for a control that keeps its value while another page is shown."""
    st.session_state.setdefault("kept keys", set()).add(key)
    return {"key": key, "persist_state": "session"}


def carry_over_to(path: str) -> None:
    """Streamlit would reset a control that two pages share, on going straight from one to the other."""
    state = st.session_state
    if state.get("last page") != path:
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
            formats[name] = st.column_config.NumberColumn(format=_float_format(frame[name]))
    defaults: dict[str, Any] = {"hide_index": True, "placeholder": "", "row_height": ROW_HEIGHT, "lazy": False}
    st.dataframe(frame, column_config=formats | (columns or {}), **defaults | options)


def selectable_table(
    rows: pl.DataFrame,
    names: list[str],
    selected: list[str],
    select: Callable[[list[str]], None],
    columns: dict[str, Any] | None = None,
    *,
    several: bool = False,
) -> None:
    """A table whose rows have `names`. A click anywhere on a row, or on its box, calls `select`."""
    # Other rows make another widget, so a click is always read against the rows that were on the screen.
    key = f"rows {hash((*rows.columns, *names))}"
    wanted = [row for row, name in enumerate(names) if name in selected]
    shown = st.session_state.get(key, {}).get("selection", {})
    # Setting it on every refresh could wipe out a click that is still on its way.
    if shown.get("rows", []) != wanted or shown.get("cells"):
        st.session_state[key] = {"selection": {"rows": wanted}}

    def clicked() -> None:
        selection = st.session_state[key]["selection"]
        select([names[row] for row in [row for row, _ in selection.get("cells", [])] or selection["rows"]])

    modes = ["multi-row" if several else "single-row", "single-cell"]
    table(rows, columns, key=key, on_select=clicked, selection_mode=modes)


def pick_row(rows: pl.DataFrame, parameter: str, columns: dict[str, Any] | None = None) -> str | None:
    """The first cell of the chosen row, which the page's address keeps. At first it is the top row's."""
    names = rows.to_series().to_list()
    if not names:
        st.caption("Nothing matches.")
        return None
    chosen = st.query_params.get(parameter, "")
    chosen = chosen if chosen in names else names[0]
    selectable_table(rows, names, [chosen], lambda picked: st.query_params.update({parameter: picked}), columns)
    return chosen


def _float_format(column: pl.Series) -> str:
    sizes = column.abs().filter(column != 0).drop_nans()
    if (sizes == sizes.round()).all():
        return "%,.0f"
    if (sizes >= 1000).all() or ((sizes - sizes.round(2)).abs() < 1e-9).all():
        return "%,.2f"
    return "%,.6g" if (sizes < 1e-4).any() else "%,.4f" if (sizes >= 0.1).any() else "%,.6f"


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
    stem = re.sub(r"[^\w-]+", "-", name).strip("-")[:80]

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

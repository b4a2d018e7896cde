"""Choosing a file, filtering it, and a first look at one variable."""

import polars as pl
import streamlit as st

from oddlot._dashboards.charts.base import draw
from oddlot._dashboards.charts.distributions import histogram
from oddlot._dashboards.text import counted, exact, number, plain
from oddlot._dashboards.widgets import facts, heading
from oddlot._dashboards.workbench.bench import DATASET, Bench, describe, filtered
from oddlot._dashboards.workbench.results import browse
from oddlot._dashboards.workbench.source import choose_source, read_upload

SURE_DIGITS = 14  # Of a sum. Rounding errors gather in the rest.


def show() -> None:
    dataset = st.session_state.get(DATASET)
    with st.container(horizontal=True, vertical_alignment="center"):
        heading("Data", "Try the classic methods on a file. It stays in this session's memory, and is never stored.")
        menu = st.popover("Change data", icon=":material/upload_file:") if dataset else None
    with menu or st.container():
        choose_source()
    read_upload()
    if dataset:
        summary = st.empty()
        for note in dataset.notes:
            st.caption(plain(note))
        with st.grid(2, min_column_width=380):
            bench = filtered(dataset)
        summary.markdown(describe(bench))
        with st.card("Rows", caption=counted(dataset.frame.width, "column"), height="content"):
            browse(bench, "data", bench.frame)
        if dataset.numbers:
            _examine(bench)


def _examine(bench: Bench) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        variable = bench.choose_variable()
        column = bench.frame[variable].cast(pl.Float64)
        values = column.filter(column.is_finite())
        log = st.toggle("Log scale", (values.skew() or 0) > 3, **bench.kept(f"histogram log {variable}"))
    left, right = st.columns([1, 2])
    with left, st.card("Summary statistics"):
        facts(_statistics(values, len(column)))
    with right, st.card(f"Histogram of {plain(variable)}"):
        drawn = values.filter(values > 0) if log else values
        if len(drawn):
            draw(histogram(drawn.to_numpy(), variable, log=log), "A histogram of the variable", 380)
        if len(drawn) < len(values) or drawn.is_empty():
            st.caption(f"{counted(len(column) - len(drawn), 'row')} cannot be drawn on this scale.")


def _statistics(values: pl.Series, rows: int) -> dict[str, str]:
    shares = {"Minimum": 0, "Lower quartile": 0.25, "Median": 0.5, "Upper quartile": 0.75, "Maximum": 1}
    value = pl.first()
    measures = {name: value.quantile(share, "linear") for name, share in shares.items()}
    measures |= {"Mean": value.mean(), "Standard deviation": value.std(), "Skewness": value.skew().round(2)}
    tallies = {"Values": len(values), "Missing": rows - len(values), "Zero or negative": (values <= 0).sum()}
    computed = values.to_frame().select(**measures).row(0, named=True)
    counts = {name: f"{count:,}" for name, count in tallies.items()}
    return (
        counts | {"Total": exact(float(values.sum()), SURE_DIGITS)} | {name: number(x) for name, x in computed.items()}
    )

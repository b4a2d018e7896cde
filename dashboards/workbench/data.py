"""Choosing a file, filtering it, and a first look at one variable."""

import polars as pl
import streamlit as st

from oddlot._dashboards.charts.base import draw
from oddlot._dashboards.charts.distributions import histogram
from oddlot._dashboards.text import counted, number, plain
from oddlot._dashboards.widgets import explaining_errors, facts, heading
from oddlot._dashboards.workbench.bench import DATASET, Bench, describe, filtered, load
from oddlot._dashboards.workbench.results import browse
from oddlot._dashboards.workbench.samples import SAMPLES
from oddlot._monitor.settings.formats import Formats
from oddlot._replay.reading import read_table

DECIMALS = {".": "Point: 1,234.5", ",": "Comma: 1.234,5"}
UPLOADS = "uploads"  # In the session: how many there have been.


def show() -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        heading("Data", "Try the classic methods on a file. It stays in this session's memory, and is never stored.")
        menu = st.popover("Change data", icon=":material/upload_file:") if DATASET in st.session_state else None
    with menu or st.container():
        _choose_source()
    if dataset := st.session_state.get(DATASET):
        summary = st.empty()
        for note in dataset.notes:
            st.caption(plain(note))
        with st.container(horizontal=True):
            bench = filtered(dataset)
        summary.markdown(describe(bench))
        with st.card("Rows", caption=counted(dataset.frame.width, "column"), height="content"):
            browse(bench, "data", bench.frame)
        if dataset.numbers:
            _examine(bench)


def _choose_source() -> None:
    uploads = st.session_state.get(UPLOADS, 0)
    files = st.file_uploader(
        "CSV, Excel, Parquet or JSON Lines, plain or compressed. Several files are read as one table.",
        accept_multiple_files=True,
        key=f"upload {uploads}",
    )
    with st.expander("If its numbers or dates can be read in two ways"), st.container(horizontal=True):
        unsaid = "As the file shows"
        decimal = st.selectbox(
            "Decimal mark", list(DECIMALS), None, DECIMALS.__getitem__, "decimal", placeholder=unsaid
        )
        date_order = st.selectbox(
            "Date order", ["day-first", "month-first"], None, key="date order", placeholder=unsaid
        )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("Or take a sample:", width="content")
        sample = [name for name in SAMPLES if st.button(name, name)]
    if not (files or sample):
        return
    with explaining_errors(), st.spinner("Reading…"):
        if sample:
            load(sample[0], SAMPLES[sample[0]]())
        else:
            notes: list[str] = []
            frame = read_table(
                files, Formats.model_validate({"decimal": decimal, "date_order": date_order}), notes=notes
            )
            load(files[0].name if len(files) == 1 else counted(len(files), "file"), frame, notes)
        st.session_state[UPLOADS] = uploads + 1  # A new uploader lets go of the file's bytes.
        st.rerun()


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
    return {name: f"{count:,}" for name, count in tallies.items()} | {name: number(x) for name, x in computed.items()}

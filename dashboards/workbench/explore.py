"""One variable over time and by category."""

from typing import Any

import polars as pl
import streamlit as st

from oddlot._dashboards.charts import distributions, series
from oddlot._dashboards.charts.base import MOST_POINTS, draw
from oddlot._dashboards.text import counted
from oddlot._dashboards.workbench.bench import Bench, open_bench


def show() -> None:
    if not (bench := open_bench("Explore", "See a variable's shape before choosing a method.")):
        return
    with st.container(horizontal=True):
        variable = bench.choose_variable()
        categories = bench.dataset.categories
        category = st.selectbox("Category", categories, width=280, **bench.kept("category")) if categories else None
    points = pl.DataFrame(
        {
            "place": bench.places,
            "value": bench.frame[variable].cast(pl.Float64),
            "category": bench.frame[category] if category else "All rows",
        }
    )
    with st.card("Over time" if bench.time else "In the file's order", height="content") as card:
        drawn, log = _on_scale(bench, card, points, "scatter")
        if len(drawn):
            draw(series.by_category(drawn, variable, log=log), "The variable over time, coloured by category", 380)
        sampled = "Crowded regions are sampled; stray points are all drawn. " if len(drawn) > MOST_POINTS else ""
        st.caption(f"{sampled}Click the legend to pick out a category. {_left_out(points, drawn)}")
    with st.card("Distribution by category", height="content") as card:
        drawn, log = _on_scale(bench, card, points, "ridge")
        if len(drawn):
            chart, ridges = distributions.ridges(drawn["value"].to_numpy(), drawn["category"], variable, log=log)
            draw(chart, "The variable's distribution in each category", 110 + 38 * ridges)
        st.caption(f"The commonest categories come first, each drawn to its own peak. {_left_out(points, drawn)}")


def _on_scale(bench: Bench, card: Any, points: pl.DataFrame, chart: str) -> tuple[pl.DataFrame, bool]:
    log = card.header_extras.toggle("Log scale", True, **bench.kept(f"{chart} log"))
    return points.filter((pl.col("value").log() if log else pl.col("value")).is_finite()), log


def _left_out(points: pl.DataFrame, drawn: pl.DataFrame) -> str:
    count = len(points) - len(drawn)
    return f"Left out: {counted(count, 'row')} with no value on this scale." if count else ""

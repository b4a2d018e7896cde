"""Isolation forest, on numbers and categories together."""

import polars as pl
import streamlit as st

from oddlot._dashboards.charts import distributions
from oddlot._dashboards.charts.base import draw
from oddlot._dashboards.text import number, share
from oddlot._dashboards.widgets import empty_state, figures, table
from oddlot._dashboards.workbench import results
from oddlot._dashboards.workbench.bench import open_bench
from oddlot._dashboards.workbench.snippet import offer_configuration
from oddlot._replay.scanning import Scan


def show() -> None:
    purpose = "Rows that random cuts isolate quickly score near 1. It grows 100 trees, each on 256 rows."
    if not (bench := open_bench("Isolation forest", purpose)):
        return
    numbers, labels = bench.dataset.numbers, bench.dataset.categories
    with st.container(horizontal=True):
        values = st.multiselect("Numbers", numbers, numbers[:3], wrap=True, **bench.kept("forest numbers"))
        categories = st.multiselect(
            "Categories", [name for name in labels if name not in numbers], wrap=True, **bench.kept("forest categories")
        )
    with st.container(horizontal=True):
        transform = results.choose(
            bench, "Transform", results.TRANSFORMS, "log" if bench.dataset.categories else "none", "forest "
        )
        threshold = st.slider("Threshold", 0.4, 1.0, 0.7, 0.01, width=320, **bench.kept("forest threshold"))
    if not values:
        empty_state("Choose a number", "The forest needs at least one, and can mix in categories.", "forest")
        return
    found = results.run(bench, "iforest", values, categories=categories, transform=transform, threshold=threshold)
    _summary(found, threshold)
    results.show_rows(bench, found, "forest", [*values, *categories])
    offer_configuration(bench, found, "iforest", values, categories)


def _summary(found: Scan, threshold: float) -> None:
    scored = pl.DataFrame({"score": found.score, "flagged": found.outlier}).filter(pl.col("score").is_finite())
    flagged = int(scored["flagged"].sum())
    figures(
        ("Outliers", f"{flagged:,}", f"{share(flagged, len(scored))} of scored rows"),
        ("Scored", f"{len(scored):,}", f"of {len(found.score):,} rows"),
        ("Highest score", number(scored.select(pl.max("score")).item(), 3), f"against a threshold of {threshold:g}"),
    )
    results.show_notes(found)
    if scored.is_empty():
        return
    left, right = st.columns([3, 1])
    with left, st.card("Scores"):
        lines = {f"Threshold {threshold:g}": threshold}
        chart = distributions.fenced_histogram(scored["score"].to_numpy(), scored["flagged"].to_numpy(), "Score", lines)
        draw(chart, "A histogram of the scores, with the threshold", 440)
    with right, st.card("Quantiles"):
        quantiles = found.tables["quantiles"]
        names = pl.Series("Quantile", [f"{100 * quantile:g}%" for quantile in quantiles["quantile"]])
        table(quantiles.select(names, Score="score"), height="content")

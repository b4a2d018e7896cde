"""Histograms, ridges and densities, binned here so that the browser gets a few hundred rows."""

from collections.abc import Mapping

import altair as alt
import numpy as np
import polars as pl

from oddlot._dashboards.charts.base import AnyChart, coloured, commonest, count_axis, number_axis, number_tip
from oddlot._dashboards.theme import BLUE, GREY, ORANGE, VERMILION
from oddlot._detectors.state import Array

BINS = 70
MOST_RIDGES = 12


def _edges(values: Array, bins: int) -> Array:
    low, high = float(values.min()), float(values.max())
    margin = 0 if high - low > 1e-9 * abs(high) else max(abs(high) / 100, 0.5)
    return 2 * np.linspace((low - margin) / 2, (high + margin) / 2, bins + 1)  # Halved, so that the width is finite.


def histogram(values: Array, title: str, *, log: bool = False, flagged: Array | None = None) -> alt.Chart:
    """`values` are finite, and positive if `log`. Each bin also counts its `flagged`."""
    scaled = np.log(values) if log else values
    edges = _edges(scaled, BINS)
    bounds = np.exp(edges) if log else edges
    rows = np.histogram(scaled, edges)[0]
    marked = np.zeros_like(rows) if flagged is None else np.histogram(scaled[flagged], edges)[0]
    bins = pl.DataFrame({"start": bounds[:-1], "end": bounds[1:], "rows": rows, "flagged": marked, "floor": 0})
    return (
        alt.Chart(bins.filter(pl.col("rows") > 0))
        .mark_rect(color=BLUE, x2Offset=-1)
        .encode(
            alt.X("start", **number_axis(title, log=log, nice=False, padding=12)),
            alt.X2("end"),
            alt.Y("rows", **count_axis("Rows")),
            alt.Y2("floor"),
            tooltip=[number_tip("start", "From"), number_tip("end", "To"), number_tip("rows", "Rows")],
        )
    )


def fenced_histogram(
    values: Array, flagged: Array, title: str, lines: Mapping[str, float], normal: tuple[float, float] | None = None
) -> AnyChart:
    """A histogram with named vertical lines, and the normal curve of a centre and a standard deviation."""
    bars = histogram(values, title, flagged=flagged)
    colours = {"Rows": BLUE, "Flagged": VERMILION} | ({"Normal curve": ORANGE} if normal else {})
    colour = coloured(colours)
    marked = alt.Chart(bars.data.filter(pl.col("flagged") > 0).with_columns(kind=pl.lit("Flagged")))
    tips = [number_tip("start", "From"), number_tip("end", "To"), number_tip("flagged", "Flagged")]
    headroom = alt.Scale(domainMax=float(bars.data["rows"].max()) * (1 + 0.1 * len(lines)))  # For the lines' labels.
    layers = [
        bars.encode(alt.Y("rows", scale=headroom, **count_axis("Rows"))),
        marked.mark_rect(x2Offset=-1).encode(x="start:Q", x2="end", y="flagged:Q", y2="floor", color=colour),
        marked.transform_calculate(middle="(datum.start + datum.end) / 2")
        .mark_point(shape="diamond", filled=True, size=55, opacity=1, yOffset=-7)
        .encode(x="middle:Q", y="flagged:Q", color=colour, tooltip=tips),
    ]
    if normal:
        edges = _edges(values, BINS)
        layers.append(_normal_curve(*normal, edges, len(values)).encode(color=colour))
    named = pl.DataFrame({"name": list(lines), "at": list(lines.values())}, {"name": pl.String, "at": pl.Float64})
    rules = alt.Chart(named.filter(pl.col("at").is_finite()).with_row_index("rank")).encode(x="at:Q")
    layers.append(rules.mark_rule(color=GREY, strokeDash=[5, 4], strokeWidth=1.5))
    # Each label has its own height, so that lines close together stay legible.
    far_right = "scale('x', datum.at) > width - 130"
    labels = rules.mark_text(
        color=GREY,
        align=alt.ExprRef(f"{far_right} ? 'right' : 'left'"),
        dx=alt.ExprRef(f"{far_right} ? -5 : 5"),
        dy=alt.ExprRef("8 + 15 * datum.rank"),
        fontSize=12,
    )
    return alt.layer(*layers, labels.encode(text="name:N", y=alt.value(0)))


def _normal_curve(centre: float, deviation: float, edges: Array, count: int) -> alt.Chart:
    at = np.linspace(max(edges[0], centre - 5 * deviation), min(edges[-1], centre + 5 * deviation), 200)
    density = np.exp(-(((at - centre) / deviation) ** 2) / 2) / (deviation * np.sqrt(2 * np.pi))
    # A curve far narrower than a bar would otherwise tower over every row there is.
    rows = np.minimum(density * (edges[1] - edges[0]), 1) * count
    curve = pl.DataFrame({"at": at, "rows": rows, "kind": "Normal curve"})
    return alt.Chart(curve).mark_line(strokeWidth=2).encode(x="at:Q", y="rows:Q")


def ridges(values: Array, categories: pl.Series, title: str, *, log: bool) -> tuple[alt.LayerChart, int]:
    """A smoothed distribution for each of the commonest categories, each to its own peak, and how many there are."""
    merged, colours = commonest(categories, MOST_RIDGES)
    scaled = np.log(values) if log else values
    edges = _edges(scaled, 160)
    middles = (edges[:-1] + edges[1:]) / 2
    kernel = np.exp(-(np.linspace(-3, 3, 9) ** 2) / 2)
    curves = []
    for rank, name in enumerate(colours):
        counts = np.histogram(scaled[(merged == name).to_numpy()], edges)[0]
        smooth = np.convolve(counts, kernel, "same")
        curve = {"at": np.exp(middles) if log else middles, "top": 1.15 * smooth / smooth.max() - rank, "floor": -rank}
        curves.append(pl.DataFrame(curve).with_columns(category=pl.lit(name), rows=int(counts.sum())))
    table = pl.concat(curves)
    areas = alt.Chart(table).mark_area(fillOpacity=0.6, line={"strokeWidth": 1})
    names = alt.Chart(table.unique("category")).mark_text(
        align="right", dx=-8, dy=-7, limit=190, color=GREY, fontSize=13
    )
    chart = areas.encode(
        alt.X("at", **number_axis(title, log=log, nice=False)),
        alt.Y("top:Q", axis=None, stack=None, scale=alt.Scale(nice=False, zero=False)),
        alt.Y2("floor"),
        coloured(colours, "category").legend(None),
        tooltip=[alt.Tooltip("category:N", title="Category"), number_tip("rows", "Rows")],
    )
    return chart + names.encode(x=alt.value(0), y="floor:Q", text="category:N"), len(colours)


def bootlier_plot(plot: pl.DataFrame) -> alt.Chart:
    return (
        alt.Chart(plot.select("density", at="statistic"))
        .mark_area(color=BLUE, fillOpacity=0.35, line={"color": BLUE})
        .encode(
            alt.X("at", **number_axis("Mean minus trimmed mean of a resample", nice=False)),
            alt.Y("density", **number_axis("Density", zero=True)),
        )
    )

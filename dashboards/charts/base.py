"""Axes, colours, sampling and drawing that all charts share."""

from typing import Any

import altair as alt
import numpy as np
import polars as pl
import streamlit as st

from oddlot._dashboards.theme import BLUE, CATEGORY_COLOURS, GREY, VERMILION

MOST_POINTS = 4_000
LABEL_WIDTH, CHARACTER_WIDTH, SYMBOL_WIDTH = 280, 7, 30  # Pixels in a legend.
OTHER, EMPTY = "(other)", "(empty)"
AnyChart = alt.Chart | alt.LayerChart | alt.FacetChart

_SHORT_NUMBER = (
    "datum.label == '' ? '' : abs(datum.value) >= 1e15 ? format(datum.value, '.3~e') : "
    "abs(datum.value) >= 1e12 ? format(datum.value / 1e12, ',.7~g') + 'tn' : "
    "abs(datum.value) >= 1e9 ? format(datum.value / 1e9, ',.7~g') + 'bn' : "
    "abs(datum.value) >= 1e6 ? format(datum.value / 1e6, ',.7~g') + 'M' : format(datum.value, ',.7~g')"
)
_WHERE_LABELLED: Any = {"condition": {"test": "datum.label == ''", "value": 0}, "value": 1}
_TIME_LABELS = dict.fromkeys(("milliseconds", "seconds"), "%H:%M:%S") | dict.fromkeys(("minutes", "hours"), "%H:%M")
_TIME_LABELS |= {"date": "%a %-d %b", "week": "%a %-d %b", "month": "%b %Y", "quarter": "%b %Y", "year": "%Y"}


def draw(chart: AnyChart, description: str, height: int = 280) -> None:
    """`description` is for screen readers, in place of a label on each of thousands of marks."""
    sized = chart.properties(height=height, usermeta={"embedOptions": {"renderer": "canvas"}})
    configured = sized.configure(aria=False, background="transparent").configure_legend(
        orient="top", labelLimit=LABEL_WIDTH, symbolOpacity=1, titleOrient="left", titleAnchor="middle", offset=6
    )
    st.altair_chart(configured, width="stretch", alt=description)


def number_axis(title: str | None, *, log: bool = False, zero: bool = False, **scale: Any) -> dict[str, Any]:
    """Arguments for `alt.X` or `alt.Y`."""
    return {
        "type": "quantitative",
        "title": f"{title} (log scale)" if log else title,
        "scale": alt.Scale(type="log", **scale) if log else alt.Scale(zero=zero, **scale),
        "axis": alt.Axis(labelExpr=_SHORT_NUMBER, tickCount=6, labelOverlap=True, gridWidth=_WHERE_LABELLED),
    }


def count_axis(title: str) -> dict[str, Any]:
    return {
        "type": "quantitative",
        "title": title,
        "axis": alt.Axis(labelExpr=_SHORT_NUMBER, tickMinStep=1, tickCount=5),
    }


def place_axis(places: pl.Series, title: str = "Time (UTC)") -> dict[str, Any]:
    """The same for times, or for row numbers where there are no times."""
    if not places.dtype.is_temporal():
        return number_axis("Row", nice=False, padding=10)
    scale = alt.Scale(type="utc", padding=10)
    if bulk := bulk_of(places):
        domain = [f"{np.datetime64(int(bound), 'ms')}Z" for bound in bulk]
        scale = alt.Scale(type="utc", padding=10, domain=domain, clamp=True)
        title += f"; {(~places.dt.epoch('ms').is_between(*bulk)).sum():,} far-off rows are drawn at the edge"
    several_days = places.dt.date().n_unique() > 2 and not bulk
    labels = _TIME_LABELS | {"hours": "%a %H:%M"} if several_days else _TIME_LABELS
    axis = alt.Axis(format=labels, labelOverlap=True, labelSeparation=12)
    return {"type": "temporal", "title": title, "scale": scale, "axis": axis}


def bulk_of(places: pl.Series) -> tuple[float, float] | None:
    """The milliseconds within which nearly all times lie, if a few strays would squeeze those into a sliver."""
    if not places.dtype.is_temporal() or places.count() < 50:
        return None
    times = places.drop_nulls().dt.epoch("ms").to_numpy()
    early, late = np.quantile(times, [0.04, 0.96])
    near = times[(times >= 2 * early - late) & (times <= 2 * late - early)]
    return (float(near.min()), float(near.max())) if 0 < 3 * np.ptp(near) < np.ptp(times) else None


def place_tip(places: pl.Series) -> alt.Tooltip:
    if not places.dtype.is_temporal():
        return alt.Tooltip("place:Q", title="Row", format=",")
    return alt.Tooltip("utcyearmonthdatehoursminutesseconds(place):T", title="Time", format="%Y-%m-%d %H:%M:%S")


def number_tip(field: str, title: str) -> alt.Tooltip:
    return alt.Tooltip(f"{field}:Q", title=title, format=",.10~g")


def coloured(colours: dict[str, str], field: str = "kind", title: str | None = None) -> alt.Color:
    scale = alt.Scale(domain=list(colours), range=list(colours.values()))
    return alt.Color(f"{field}:N", title=title, scale=scale, legend=_wrapping(list(colours)))


def _wrapping(labels: list[str]) -> alt.Legend:
    """A legend on one line runs off a narrow chart."""
    widths = [min(CHARACTER_WIDTH * len(label), LABEL_WIDTH) + SYMBOL_WIDTH for label in labels]
    fitting = f"width >= {sum(widths)} ? {len(labels)} : max(1, floor(width / {max(widths, default=1)}))"
    return alt.Legend(columns=alt.ExprRef(fitting))


def commonest(categories: pl.Series, most: int = len(CATEGORY_COLOURS)) -> tuple[pl.Series, dict[str, str]]:
    """The categories with all but the commonest merged into one, and a colour for each that is left."""
    text = categories.cast(pl.String).fill_null(EMPTY).alias("category")
    names = text.value_counts().sort("count", "category", descending=[True, False])["category"].to_list()
    colours = {name: CATEGORY_COLOURS[rank % len(CATEGORY_COLOURS)] for rank, name in enumerate(names[:most])}
    if len(names) <= most:
        return text, colours
    merged = pl.when(pl.col("category").is_in(names[:most])).then("category").otherwise(pl.lit(OTHER))
    return text.to_frame().select(merged).to_series(), colours | {OTHER: GREY}


def thinned(points: pl.DataFrame, axes: list[pl.Expr]) -> pl.DataFrame:
    """A sample for drawing, with every `flagged` point, and a point from each small region that holds any."""
    if len(points) <= MOST_POINTS:
        return points
    steps = MOST_POINTS ** (1 / len(axes))
    cells = [((axis - axis.min()) / (axis.max() - axis.min()) * steps).floor().fill_nan(0) for axis in axes]
    region = pl.sum_horizontal(cell * (int(steps) + 2) ** power for power, cell in enumerate(cells))
    sampled = pl.Series(np.random.default_rng(0).random(len(points)) < MOST_POINTS / len(points))
    flagged = pl.col("flagged") if "flagged" in points else pl.lit(False)
    return points.filter(sampled | region.is_first_distinct() | flagged)


def marked_points(points: pl.DataFrame, labels: tuple[str, str] = ("Ordinary", "Flagged"), size: int = 16) -> alt.Chart:
    """Points whose `flagged` shows in colour, shape and size at once, with the flagged on top."""
    kind = pl.when("flagged").then(pl.lit(labels[1])).otherwise(pl.lit(labels[0]))
    flagged_size = 170 if points["flagged"].sum() == 1 else 70 if points["flagged"].sum() < 500 else 24
    return (
        alt.Chart(points.sort("flagged", maintain_order=True).with_columns(kind=kind))
        .mark_point(filled=True)
        .encode(
            color=coloured(dict(zip(labels, (BLUE, VERMILION), strict=True))),
            shape=alt.Shape("kind:N", title=None, scale=alt.Scale(domain=labels, range=["circle", "diamond"])),
            size=alt.condition("datum.flagged", alt.value(flagged_size), alt.value(size)),
            opacity=alt.condition("datum.flagged", alt.value(1), alt.value(0.55)),
        )
    )

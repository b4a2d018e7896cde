"""Points in two and three dimensions, and heat maps."""

from itertools import combinations, product

import altair as alt
import numpy as np
import polars as pl

from oddlot._dashboards.charts.base import AnyChart, marked_points, number_axis, number_tip, thinned
from oddlot._dashboards.text import number
from oddlot._dashboards.theme import GREY
from oddlot._detectors.state import Array

AXES = ["a", "b", "c"]
TILT = np.radians(22)
# The ends of viridis vanish on a dark and on a light page.
SCORE_COLOURS = alt.Scale(scheme=alt.SchemeParams("viridis", extent=[0.2, 0.95]))


def _projected(cube: Array, turn: float) -> dict[str, Array]:
    """Screen positions of points in the cube from -1 to 1, turned by `turn` degrees."""
    sine, cosine = np.sin(np.radians(turn)), np.cos(np.radians(turn))
    depth = cube[:, 0] * sine + cube[:, 1] * cosine
    return {"x": cube[:, 0] * cosine - cube[:, 1] * sine, "y": cube[:, 2] * np.cos(TILT) + depth * np.sin(TILT)}


def _on_screen(table: pl.DataFrame) -> alt.Chart:
    return alt.Chart(table).encode(
        alt.X("x:Q", axis=None, scale=alt.Scale(domain=[-2, 2])),
        alt.Y("y:Q", axis=None, scale=alt.Scale(domain=[-1.75, 1.6], nice=False)),
    )


def cloud(points: pl.DataFrame, titles: list[str], turn: float) -> AnyChart:
    """A three-dimensional scatter of a, b and c, coloured by `score`. Those with a `rank` are larger, and numbered."""
    points = thinned(points, [pl.col(axis) for axis in AXES]).sort("score")
    values = points.select(AXES).to_numpy()
    low, high = values.min(axis=0), values.max(axis=0)
    cube = (2 * values - low - high) / np.where(high > low, high - low, 1)
    dots = _on_screen(points.with_columns(**_projected(cube, turn)))
    tips = [number_tip(axis, f"Axis {rank + 1}") for rank, axis in enumerate(AXES)]
    circles = dots.mark_circle(opacity=0.85).encode(
        color=alt.Color(
            "score:Q", title="Score", scale=SCORE_COLOURS, legend=alt.Legend(orient="right", titleOrient="top")
        ),
        size=alt.condition("datum.rank > 0", alt.value(150), alt.value(22)),
        tooltip=[number_tip("score", "Score"), *tips],
    )
    ranks = dots.transform_filter("datum.rank > 0").mark_text(dx=13, color=GREY, fontSize=13, fontWeight="bold")
    return alt.layer(_box(turn), _box_labels(titles, low, high, turn), circles, ranks.encode(text="rank:Q"))


def _box(turn: float) -> alt.Chart:
    corners = np.array(list(product((-1, 1), repeat=3)))
    ends = np.array([pair for pair in combinations(corners, 2) if (pair[0] != pair[1]).sum() == 1])
    finish = _projected(ends[:, 1], turn)
    edges = pl.DataFrame(_projected(ends[:, 0], turn) | {"x2": finish["x"], "y2": finish["y"]})
    return _on_screen(edges).mark_rule(color=GREY, opacity=0.4).encode(x2="x2", y2="y2")


def _box_labels(titles: list[str], low: Array, high: Array, turn: float) -> alt.Chart:
    """Each axis's name and values along the edge that stays in front, for turns of 0 to 90 degrees."""
    spots, labels = [], []
    for axis, edge in enumerate(np.array([(0, -1, -1), (-1, 0, -1), (-1, 1, 0)], float)):
        outwards = edge * (1, 1, 0)
        for tick, along in _ticks(low[axis], high[axis]):
            spots.append(edge + 0.16 * outwards + along * np.eye(3)[axis])
            labels.append(number(tick))
        spots.append(edge + 0.75 * outwards if axis < 2 else edge + np.array([0, 0, 1.18]))
        labels.append(titles[axis])
    table = pl.DataFrame(_projected(np.array(spots), turn) | {"label": labels})
    return _on_screen(table).mark_text(color=GREY, fontSize=12, limit=200).encode(text="label:N")


def _ticks(low: float, high: float) -> list[tuple[float, float]]:
    """A few round values, each with its place from -1 to 1."""
    if not 0 < high - low < np.inf:
        return [(low, 0.0)]
    power = 10 ** np.floor(np.log10((high - low) / 4))
    step = next(power * multiple for multiple in (1, 2, 5, 10) if (high - low) / (power * multiple) <= 5)
    ticks = step * np.arange(np.ceil(low / step), np.floor(high / step) + 1) + 0.0  # Adding zero mends a -0.
    return [(tick, (2 * tick - low - high) / (high - low)) for tick in ticks]


def plane(points: pl.DataFrame, titles: tuple[str, str]) -> alt.Chart:
    """`points` has a, b and flagged."""
    return marked_points(thinned(points, [pl.col("a"), pl.col("b")])).encode(
        alt.X("a", **number_axis(titles[0])), alt.Y("b", **number_axis(titles[1]))
    )


def heat_map(weights: Array, across: str, down: str, most: float) -> alt.Chart:
    """`most` tops the colour scale, so that two maps can be compared."""
    rows, columns = np.indices(weights.shape).reshape(2, -1) + 1
    return (
        alt.Chart(pl.DataFrame({"row": rows, "column": columns, "weight": weights.ravel().astype(float)}))
        .mark_rect()
        .encode(
            alt.X("column:O", title=across, axis=alt.Axis(labelAngle=0)),
            alt.Y("row:O", title=down),
            alt.Color("weight:Q", title="Weight", scale=alt.Scale(scheme="viridis", domain=[0, most])),
            tooltip=[alt.Tooltip("weight:Q", title="Weight", format=".3f")],
        )
    )

"""The four classic fences, side by side."""

import polars as pl
import streamlit as st

from oddlot._dashboards.charts import distributions, series
from oddlot._dashboards.charts.base import draw
from oddlot._dashboards.text import DETECTOR_NAMES, number, share
from oddlot._dashboards.widgets import figures, table
from oddlot._dashboards.workbench import results
from oddlot._dashboards.workbench.bench import Bench, open_bench
from oddlot._dashboards.workbench.snippet import offer_configuration
from oddlot._detectors.fences import MULTIPLES, SD_PER_MAD
from oddlot._replay.scanning import Scan

SIDES = {"both": "Both", "upper": "Upper", "lower": "Lower"}
MOST_GROUPS_SHOWN = 500


def show() -> None:
    if not (bench := open_bench("Fences", "Flag whatever lies more than α spreads from the centre.")):
        return
    with st.container(horizontal=True):
        variable = bench.choose_variable()
        transform = results.choose(bench, "Transform", results.TRANSFORMS, "log", "fences ")
        groups = bench.dataset.categories
        group = st.multiselect(
            "Separately for each", groups, placeholder="All rows together", wrap=True, **bench.kept("groups")
        )
    with st.container(horizontal=True):
        method = results.choose(bench, "Method", {name: DETECTOR_NAMES[name] for name in MULTIPLES})
        side = results.choose(bench, "Side", SIDES)
        alpha, tukey = _choose_alpha(bench, "α", "sd"), _choose_alpha(bench, "α for Tukey's", "iqr")
    shared = {"transform": transform, "group": group, "side": side}
    scans = {
        name: results.run(bench, name, [variable], alpha=tukey if name == "iqr" else alpha, **shared)
        for name in MULTIPLES
    }
    figures(*(_tile(name, scan, name == method) for name, scan in scans.items()))
    found, title = scans[method], results.AXIS_TITLES[transform].format(variable)
    results.show_notes(found)
    points = pl.DataFrame({"place": bench.places, "value": found.transformed[:, 0], "flagged": found.outlier})
    points = points.filter(pl.col("value").is_finite())
    if len(points):
        left, right = st.columns(2)
        with left, st.card(f"{DETECTOR_NAMES[method]}: the distribution"):
            lines, normal = (
                ({}, None)
                if group
                else (_lines(found, side), _normal(scans["sd" if method == "sd" else "mad"], method))
            )
            chart = distributions.fenced_histogram(
                points["value"].to_numpy(), points["flagged"].to_numpy(), title, lines, normal
            )
            draw(chart, "A histogram with the centre, the thresholds and a normal curve", 340)
        with right, st.card("Over time" if bench.time else "In the file's order"):
            draw(series.with_flags(points, title), "Flagged and ordinary values over time", 340)
    if group:
        with st.card(
            "Each group's fences", caption="The largest groups, in the variable's own units", height="content"
        ):
            fences = found.tables["fences"].sort("count", descending=True).head(MOST_GROUPS_SHOWN)
            table(fences.select(Group="group", Rows="count", Lower="low", Centre="centre", Upper="high"))
    results.show_rows(bench, found, "fences", [bench.time, *group, variable])
    offer_configuration(bench, found, method, [variable], group)


def _choose_alpha(bench: Bench, label: str, method: str) -> float:
    return st.number_input(label, 0.1, 1000.0, MULTIPLES[method], 0.5, "%g", width=140, **bench.kept(f"alpha {method}"))


def _tile(method: str, found: Scan, chosen: bool) -> tuple[str, str, str]:
    label, flagged = DETECTOR_NAMES[method], int(found.outlier.sum())
    return (
        f":primary[**{label}**]" if chosen else label,
        f"{flagged:,}",
        f"flagged, {share(flagged, len(found.outlier))} of rows",
    )


def _lines(found: Scan, side: str) -> dict[str, float]:
    """Placed on the transformed scale, and labelled in the variable's own units."""
    fence = found.tables["fences"].row(0, named=True)
    names = {"low": "Lower", "centre": "Centre", "high": "Upper"}
    shown = {part: name for part, name in names.items() if side in ("both", name.lower()) or part == "centre"}
    return {f"{name} {number(fence[part], 4)}": fence[f"transformed_{part}"] for part, name in shown.items()}


def _normal(found: Scan, method: str) -> tuple[float, float] | None:
    """The normal distribution with the same mean and SD, or with the same median and MAD."""
    centre, spread = found.tables["fences"].select("transformed_centre", "spread_high").row(0)
    return (centre, spread if method == "sd" else spread * SD_PER_MAD) if spread else None

"""Mahalanobis and nearest-neighbour distances."""

import polars as pl
import streamlit as st

from oddlot._dashboards.charts import series, space
from oddlot._dashboards.charts.base import draw
from oddlot._dashboards.text import DETECTOR_NAMES, number, when
from oddlot._dashboards.widgets import empty_state, table
from oddlot._dashboards.workbench import results
from oddlot._dashboards.workbench.bench import Bench, open_bench
from oddlot._dashboards.workbench.snippet import offer_configuration
from oddlot._replay.scanning import Scan

ROWS_AROUND = 5


def show() -> None:
    purpose = "How far each row lies from the centre of all rows, or from its nearest neighbours."
    if not (bench := open_bench("Mahalanobis and kNN", purpose)):
        return
    numbers = bench.dataset.numbers
    with st.container(horizontal=True):
        values = st.multiselect(
            "Variables", numbers, numbers[:3], max_selections=8, wrap=True, **bench.kept("distance values")
        )
    with st.container(horizontal=True):
        method = results.choose(bench, "Distance", {name: DETECTOR_NAMES[name] for name in ("mahalanobis", "knn")})
        usual = "log" if bench.dataset.categories else "pct-change"  # Trades have categories; a price series has none.
        transform = results.choose(bench, "Transform", results.TRANSFORMS, usual, "distances ")
        options = {}
        if method == "knn":
            options["k"] = st.number_input(
                "k", 1, 100, 3, help="Counts other rows, not the row itself.", width=130, **bench.kept("k")
            )
        count = st.number_input("Top rows", 1, 12, 4, width=130, **bench.kept("top rows"))
    if not values:
        empty_state("Choose variables", "Three make the best picture.", "deployed_code")
        return
    found = results.run(bench, method, values, transform=transform, **options)
    scores = found.table["score"]
    top = scores.arg_sort(descending=True, nulls_last=True).head(min(count, scores.count()))
    titles = [results.AXIS_TITLES[transform].format(name) for name in values]
    places, change = bench.places, results.AXIS_TITLES[transform].format("value")
    left, right = st.columns([3, 2])
    with left:
        _scatter(bench, found, top, titles)
    with right, st.card("Top rows", caption=f"Each variable as: {change}"):
        rows = found.transformed[top]
        lead = pl.DataFrame({"When": [when(place) for place in places[top]], "Score": scores[top]})
        table(lead.hstack([column for column in rows if column.name not in lead]))
        results.show_notes(found)
    _surroundings(found, places, top, change)
    results.show_rows(bench, found, "distances", [bench.time, *values])
    offer_configuration(bench, found, method, values)


def _scatter(bench: Bench, found: Scan, top: pl.Series, titles: list[str]) -> None:
    with st.card("Rows in space", caption="The first three variables. The top rows are numbered.") as card:
        if len(titles) < 3 or top.is_empty():
            st.caption("This needs three variables with values.")
            return
        turn = card.header_extras.slider(
            "Turn", 5, 85, 30, 5, "%d°", label_visibility="collapsed", width=170, **bench.kept("turn")
        )
        ranks = pl.repeat(None, len(found.score), dtype=pl.Int64, eager=True).scatter(top, range(1, len(top) + 1))
        axes = dict(zip(space.AXES, found.transformed, strict=False))
        points = pl.DataFrame(
            {**axes, "score": found.score, "rank": ranks, "flagged": ranks.is_not_null() | found.table["outlier"]}
        )
        points = points.filter(pl.all_horizontal(pl.col("score", *space.AXES).is_finite()))
        draw(space.cloud(points, titles, turn), "A three-dimensional scatter of the rows, coloured by score", 480)


def _surroundings(found: Scan, places: pl.Series, top: pl.Series, title: str) -> None:
    order = places.arg_sort(nulls_last=True)
    positions = order.arg_sort()
    with st.grid(2, min_column_width=380):
        for rank, row in enumerate(top, 1):
            start = max(positions[row] - ROWS_AROUND, 0)
            near = order[start : positions[row] + ROWS_AROUND + 1]
            with st.card(f"No. {rank}: around {when(places[row])}", caption=f"Score {number(found.score[row], 4)}"):
                chart = series.around(places[near], found.transformed[near], positions[row] - start, title)
                draw(chart, "Each variable just before and after this row", 260)

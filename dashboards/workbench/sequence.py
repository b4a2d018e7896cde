"""The LSTM autoencoder with attention."""

import numpy as np
import polars as pl
import streamlit as st

from oddlot._dashboards.charts import series, space
from oddlot._dashboards.charts.base import draw
from oddlot._dashboards.text import number, share
from oddlot._dashboards.widgets import empty_state, figures, table
from oddlot._dashboards.workbench import results
from oddlot._dashboards.workbench.bench import open_bench
from oddlot._replay.scanning import Scan

SET_UPS = {False: "Returns, dated to their step", True: "Prices, as in the write-up"}
MOST_ROWS = 50_000
WINDOWS_SHOWN = 24


def show() -> None:
    purpose = "A network learns the first part of a series, and flags the steps that it then fails to rebuild."
    if not (bench := open_bench("LSTM autoencoder", purpose)):
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        variable = bench.choose_variable()
        options = {
            "classic": st.selectbox(
                "Learn from", list(SET_UPS), format_func=SET_UPS.__getitem__, width=260, **bench.kept("set-up")
            ),
            "window": st.number_input("Window", 3, 60, 10, width=130, **bench.kept("window")),
            "epochs": st.number_input("Epochs", 1, 50, 10, width=130, **bench.kept("epochs")),
        }
        train = st.button("Train", type="primary", icon=":material/play_arrow:", disabled=len(bench.frame) > MOST_ROWS)
    if not (train or results.has_run(bench, "lstm", [variable], **options)):
        advice = (
            f"It suits one series of up to {MOST_ROWS:,} rows, such as daily prices, so filter a file of trades first."
        )
        empty_state("Not trained with these settings", f"{advice} Training takes a minute or so.", "neurology")
        return
    found = results.run(bench, "lstm", [variable], **options)
    points = pl.DataFrame(
        {
            "place": bench.places,
            "value": bench.frame[variable].cast(pl.Float64),
            "error": found.score,
            "flagged": found.outlier,
        }
    )
    _anomalies(found, points.sort("place"), variable)
    left, right = st.columns(2)
    with left, st.card("Latent space", caption="Each window's code, along its two widest directions"):
        _latent_space(found)
    with right, st.card("KL divergence", caption="How far apart the windows' attention is"):
        table(found.tables["divergence"].select(Comparison="comparison", Divergence="kl"))
        st.caption("Attention tells anomalies apart only if the first comparison is well above the others.")
    _attention(found)
    results.show_rows(bench, found, "autoencoder", [bench.time, variable])
    st.caption("The autoencoder works on files only: the monitor has no detector of this kind.")


def _anomalies(found: Scan, points: pl.DataFrame, variable: str) -> None:
    flagged, scored = int(found.outlier.sum()), found.table["score"].count()
    figures(
        ("Anomalies", f"{flagged:,}", f"{share(flagged, scored)} of {scored:,} scored steps"),
        ("Threshold", number(found.threshold, 3), "on the reconstruction error"),
        ("Held-out loss", number(found.tables["training"]["held_out_loss"][-1], 3), "after the last epoch"),
    )
    results.show_notes(found)
    with st.card("Anomalies on the series", height="content"):
        draw(series.line_with_flags(points, variable), "The series, with its anomalies marked", 320)
    with st.card("Reconstruction error", height="content"):
        chart = series.line_with_flags(points.with_columns(value="error"), "Error", found.threshold)
        draw(chart, "The error at each step, and the threshold", 320)


def _latent_space(found: Scan) -> None:
    known = np.isfinite(found.arrays["latent"]).all(axis=1)
    centred = found.arrays["latent"][known] - found.arrays["latent"][known].mean(axis=0)
    widest = np.linalg.eigh(centred.T @ centred).eigenvectors[:, :-3:-1]
    points = pl.DataFrame(centred @ widest, ["a", "b"], orient="row").with_columns(flagged=found.outlier[known])
    draw(space.plane(points, ("First component", "Second component")), "Windows in the latent space", 320)


def _attention(found: Scan) -> None:
    weights, flagged = found.arrays["attention"], found.outlier
    known = np.isfinite(weights).all(axis=1)
    groups = {"Anomalous windows": weights[known & flagged], "Ordinary windows": weights[known & ~flagged]}
    shown = {name: rows[:: -(-len(rows) // WINDOWS_SHOWN)] for name, rows in groups.items() if len(rows)}
    most = max(float(rows.max()) for rows in shown.values())
    for column, (name, rows) in zip(st.columns(2), shown.items(), strict=False):
        with (
            column,
            st.card(f"Attention: {name.lower()}", caption=f"{len(rows)} of {len(groups[name]):,}, evenly spaced"),
        ):
            draw(space.heat_map(rows, "Step of the window, oldest first", "Window", most), f"Attention in {name}", 340)

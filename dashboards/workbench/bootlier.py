"""The Bootlier plot and test."""

import streamlit as st

from oddlot._dashboards.charts import distributions
from oddlot._dashboards.charts.base import draw
from oddlot._dashboards.text import number, plain
from oddlot._dashboards.widgets import figures
from oddlot._dashboards.workbench import results
from oddlot._dashboards.workbench.bench import open_bench
from oddlot._dashboards.workbench.snippet import offer_configuration

GUARDED = (
    "Clean data can be bumpy too, so the guarded test also asks that a gap be too wide for a long tail. "
    "It picks its own resampling: yours shapes the plot, and the classic test."
)


def show() -> None:
    purpose = "Resamples that hold an outlier differ from those that do not, which gives the plot a second bump."
    if not (bench := open_bench("Bootlier", purpose)):
        return
    with st.container(horizontal=True):
        variable = bench.choose_variable()
        transform = results.choose(bench, "Transform", {"auto": "Automatic"} | results.TRANSFORMS, page="bootlier ")
        classic = results.choose(bench, "Test", {"guarded": "Guarded", "classic": "Classic"}) == "classic"
    with st.container(horizontal=True):
        options = {
            "resamples": st.number_input("Resamples", 100, 20_000, 1000, 500, width=180, **bench.kept("resamples")),
            "resample_size": st.number_input(
                "Resample size",
                5,
                10_000_000,
                None,
                50,
                placeholder="Automatic",
                width=200,
                **bench.kept("resample size"),
            ),
            "trim": st.number_input("Trim from each end", 1, 500, 2, width=180, **bench.kept("trim")),
            "level": st.selectbox("Level", [0.01, 0.05, 0.1], width=120, **bench.kept("level")),
        }
    chosen = None if transform == "auto" else transform
    found = results.run(bench, "bootlier", [variable], classic=classic, transform=chosen, **options)
    for test in found.tables["tests"].to_dicts():
        figures(
            ("Outliers identified", f"{test['outliers']:,}", f"among {test['count']:,} values"),
            ("p-value", number(test["p_value"], 2), f"against a level of {options['level']}"),
            ("Bootlier index", number(test["index"] and round(test["index"], 3)), "bumpy above about 0.1"),
        )
        with st.card("Bootlier plot", caption=plain(test["verdict"].capitalize()), height="content"):
            draw(distributions.bootlier_plot(found.tables["plot"]), "The density of the Bootlier statistic", 320)
            if not classic:
                st.caption(GUARDED)
    results.show_notes(found)
    results.show_rows(bench, found, "bootlier", [bench.time, variable])
    offer_configuration(bench, found, "bootlier", [variable])

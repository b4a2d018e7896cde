import tomllib

import numpy as np
import polars as pl
import pytest

from oddlot._dashboards.charts.base import MOST_POINTS, bulk_of, thinned
from oddlot._dashboards.workbench.results import monitor_toml
from oddlot._monitor.config import parse_config
from oddlot._monitor.outcome import TIME
from tests.dashboards.driving import change, checked, control, new_app, press, visit
from tests.support import shared

METHOD_PAGES = ("explore", "fences", "forest", "bootlier", "distances")
FENCE_EXAMPLE = [1, 4, 4, 4, 5, 5, 5, 5, 7, 7, 8, 10, 16, 30]


def upload(name, content):
    app = visit(new_app(), "data")
    app.file_uploader[0].upload(name, content)
    return checked(app.run())


def test_the_four_fences_counts_stand_side_by_side():
    app = change(visit(new_app(frame=pl.DataFrame({"x": FENCE_EXAMPLE})), "fences"), "Transform", "none")
    assert [metric.value for metric in app.metric] == ["1", "3", "3", "2"]
    assert change(app, "Method", "double-mad").dataframe[0].value["x"].to_list() == [30, 1, 16]
    assert change(app, "Side", "lower").dataframe[0].value["x"].to_list() == [1]


def test_the_tutorials_top_days_come_from_an_upload():
    app = visit(upload("stocks.csv", shared("data/papers/stocks.csv").read_bytes()), "distances")
    assert app.dataframe[0].value["When"].to_list() == ["2008-10-13", "2008-11-26", "2009-04-09", "2008-11-28"]
    change(app, "Distance", "knn")
    assert app.dataframe[0].value["When"].to_list() == ["2008-10-13", "2008-11-26", "2008-10-07", "2008-11-28"]


def test_filters_hold_across_pages_and_search_finds_text_and_numbers():
    app = press(visit(new_app(), "data"), "Simulated FX trades")
    change(change(app, "Filter on", ["PAIR"]), "PAIR", ["USD/ILS"])
    assert set(change(app, "Search", "lindenau").dataframe[0].value["BANK_NAME"]) == {"Lindenau Kredit"}
    found = change(app, "Search", "1,000,000").dataframe[0].value
    assert len(found) and (found[["AMOUNT1", "AMOUNT2"]] == 1e6).any(axis=1).all()
    assert set(visit(app, "fences").dataframe[0].value["PAIR"]) == {"USD/ILS"}


def test_a_file_that_cannot_be_read_is_explained_and_an_ambiguous_one_can_be_settled():
    assert upload("empty.csv", b"").error
    app = upload("days.csv", b"day,amount\n01/02/2024,5\n03/04/2024,6\n")
    assert app.error
    assert change(app, "Date order", "day-first").dataframe[0].value["day"][0].month == 2


def test_a_file_name_never_reaches_the_servers_files(tmp_path):
    (tmp_path / "secret.csv").write_text("secret\n1\n")
    assert list(upload(str(tmp_path / "secret.csv"), b"sent\n2\n").dataframe[0].value) == ["sent"]


AWKWARD_TABLES = {
    "one row": {"x": [1.0]},
    "constant": {"x": [5.0] * 40, "y": [5.0] * 40, "z": [5.0] * 40},
    "nothing positive": {"x": [0.0, -1.0, None, float("nan")] * 10},
    "huge": {"x": [1e308, -1e308, float("inf"), 1.0] * 10, "y": range(40), "z": range(40)},
    "text only": {"x": ["a", "b"]},
    "odd names": {
        **{name: np.arange(1.0, 41) ** power for power, name in enumerate(["*", "^a.*$", "score", "a.b[0]"], 1)},
        "value": ["![x](y)", None] * 20,
        "outlier": [[1]] * 40,
        "place": pl.Series([*range(39), None]).cast(TIME),
    },
}


@pytest.mark.parametrize("columns", AWKWARD_TABLES.values(), ids=AWKWARD_TABLES)
def test_an_awkward_table_gets_a_result_or_a_message_on_every_page(columns):
    app = new_app(frame=pl.DataFrame([pl.Series(name, cells) for name, cells in columns.items()]))
    for page in ("data", *METHOD_PAGES):
        assert visit(app, page).title


def test_the_autoencoder_trains_only_when_asked_and_shows_all_its_views():
    pytest.importorskip("jax")
    prices = 100 + np.sin(np.arange(300.0))
    prices[280] = 120
    app = change(visit(new_app(frame=pl.DataFrame({"close": prices})), "autoencoder"), "Epochs", 1)
    assert not app.metric
    press(app, "Train")
    assert len(app.get("vega_lite_chart")) == 5
    divergences, rows = app.dataframe
    assert len(divergences.value) == 3 and rows.value["close"][0] == 120
    assert control(change(app, "Rows", "All"), "Train") and app.metric


def test_copied_configuration_loads_whatever_the_columns_are_called():
    names = ['a "b"\\', "שער\n\x7f"]
    config = parse_config(tomllib.loads(monitor_toml("iqr", names, "t", ["pair"], share=0.26)))
    assert (config.fields.values, config.fields.segment, config.alerts.rate) == (names, ["pair"], 0.2)


def test_sampling_keeps_every_flagged_point_and_every_stray():
    random = np.random.default_rng(0)
    points = pl.DataFrame({"a": random.random(100_000), "b": [*random.random(99_999), 50]})
    drawn = thinned(points.with_columns(flagged=pl.col("a") < 0.01), [pl.col("a"), pl.col("b")])
    assert drawn["flagged"].sum() == (points["a"] < 0.01).sum() and drawn["b"].max() == 50
    assert len(drawn) < 2 * MOST_POINTS


def test_a_few_far_off_times_do_not_squeeze_the_rest():
    seconds = pl.Series(range(1000)) * 1_000_000
    assert bulk_of(seconds.cast(TIME)) is None
    assert bulk_of(seconds.append(pl.Series([10**15])).cast(TIME)) == (0, 999_000)

import json
import tomllib
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import oddlot
from oddlot._dashboards.charts.base import MOST_POINTS, bulk_of, thinned
from oddlot._dashboards.workbench import results
from oddlot._dashboards.workbench.snippet import monitor_toml
from oddlot._monitor.config import parse_config
from oddlot._monitor.outcome import TIME
from tests.dashboards.driving import change, checked, click_header, control, new_app, press, text_of, visit
from tests.support import shared

METHOD_PAGES = ("explore", "fences", "forest", "bootlier", "distances")
FENCE_EXAMPLE = [1, 4, 4, 4, 5, 5, 5, 5, 7, 7, 8, 10, 16, 30]


def upload(name, content, app=None):
    app = app or visit(new_app(), "data")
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
    assert "Choose “Date order”" in app.error[0].value and "formats" not in app.error[0].value
    assert change(app, "Date order", "day-first").dataframe[0].value["day"][0].month == 2
    assert change(app, "Date order", "month-first").dataframe[0].value["day"][0].month == 1


def test_another_decimal_mark_reads_this_file_again_and_not_the_next():
    content = b'name,amount\na,"1,250"\nb,"2,500"\n'
    app = upload("first.csv", content)
    assert app.dataframe[0].value["amount"][0] == 1250
    assert change(app, "Decimal mark", ",").dataframe[0].value["amount"][0] == 1.25
    assert upload("second.csv", content, app).dataframe[0].value["amount"][0] == 1250


def test_a_refused_file_does_not_join_the_next():
    app = upload("good.csv", b"day,amount\n2024-01-13,7\n", upload("days.csv", b"day,amount\n01/02/2024,5\n"))
    assert app.dataframe[0].value["amount"].to_list() == [7] and not app.error


def test_a_spending_file_opens_on_its_amounts_with_their_total_and_whole_ids():
    app = upload("spend.csv", shared("data/messy/spend-10.csv").read_bytes())
    assert control(app, "Variable").options == ["Spend"]
    assert "<th>Total</th><td>874,200,601.28</td>" in app.main.get("html")[-1].proto.body
    assert change(app, "Search", "RCT0043176").dataframe[0].value["Transaction Number"].to_list() == ["RCT0043176"]
    assert control(upload("a.csv", b"Invoice no,Paid\n1001,5\n1002,6\n"), "Variable").options == ["Paid"]


def trades_file():
    """Two pairs a thousandfold apart, one unit error, and dates that read both ways."""
    random = np.random.default_rng(0)
    rows = ["Date;Pair;Amount"]
    for row in range(2400):
        pair, size = ("USD/ILS", 1e3) if row % 2 else ("USD/KRW", 1e6)
        amount = size * random.lognormal(0, 0.1) * (1000 if row == 2001 else 1)
        time = datetime(2024, 3, 1) + timedelta(minutes=5 * row)
        rows.append(f"{time:%d/%m/%Y %H:%M};{pair};{amount:.2f}".replace(".", ","))
    return "\n".join(rows).encode()


def test_an_uploads_snippet_replays_that_file_with_its_segment_and_formats(tmp_path):
    app = change(upload("trades.csv", trades_file()), "Date order", "month-first")
    change(change(app, "Filter on", ["Pair"]), "Pair", ["USD/ILS"])
    change(app, "Date order", "day-first")
    (tmp_path / "oddlot.toml").write_text(change(visit(app, "fences"), "Method", "mad").code[0].value)
    (tmp_path / "trades.csv").write_bytes(trades_file())
    config = oddlot.load_config(tmp_path / "oddlot.toml")
    assert (config.fields.segment, config.formats.date_order, config.formats.decimal) == (["Pair"], "day-first", ",")
    alerts = oddlot.replay(tmp_path / "trades.csv", config).alerts
    assert set(alerts.filter(pl.col("value") > 1e5, segment="USD/ILS")["time"].dt.date()) == {date(2024, 3, 7)}
    assert len(alerts.filter(segment="USD/ILS")) < 1.5 * int(app.metric[1].value)


@pytest.fixture
def month():
    days = pl.datetime_range(datetime(2024, 3, 1, 18), datetime(2024, 3, 30, 18), "1d", eager=True).cast(TIME)
    app = new_app(frame=pl.DataFrame({"day": days, "amount": np.arange(30.0), "rate": [0.000748, 1337.25] * 15}))
    return visit(app, "data")


def amounts(app):
    return app.dataframe[0].value["amount"].to_list()


def test_ranges_of_dates_and_amounts_include_their_ends(month):
    change(month, "Filter on", ["day", "amount"])
    assert amounts(change(month, "day to", date(2024, 3, 4))) == [0, 1, 2, 3]
    assert amounts(change(month, "amount to", 0.0)) == [0]
    change(change(month, "amount to", None), "amount from", 2.0)
    assert "2 of 30 rows" in text_of(visit(month, "explore"))


def test_a_header_sorts_all_pages_and_a_download_holds_what_a_search_found(month, monkeypatch):
    assert amounts(click_header(month, "amount"))[0] == 29
    assert amounts(click_header(month, None))[0] == 0
    for search in ("2024-03-25", "25/03/2024", "25 Mar 2024", "2024-03-25 18:00"):
        assert amounts(change(month, "Search", search)) == [24], search
    offered = []
    monkeypatch.setattr(results, "downloads", lambda what, name, make, rows: offered.append(make()))
    change(month, "Search", "1,337.25")
    assert offered[-1]["amount"].to_list() == list(range(1, 30, 2))


def test_numbers_are_shown_with_the_digits_that_are_used(month):
    assert json.loads(month.dataframe[0].proto.columns)["rate"]["type_config"]["format"] == "%,.6f"
    assert control(visit(month, "fences"), "α").proto.format % 2.25 == "2.25"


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

import gzip
import hashlib
import re
import tomllib
from datetime import timedelta
from html import unescape

import polars as pl
import pytest

import oddlot
from oddlot._monitor.config import parse_config
from oddlot._replay.backtest.charts import column_chart
from oddlot._replay.backtest.conclusion import criteria, summary_lines
from oddlot._replay.backtest.provenance import settings_as_toml
from oddlot._replay.backtest.tallies import working_days
from oddlot._replay.simulation import (
    BANKS,
    PLANTED,
    RECORD_ERRORS,
    START,
    faulty_feed,
    feed_config,
    plant_record_errors,
    simulate,
)
from tests import support

CONFIG = feed_config(alerts={"rate": 0.01})
BARE = {"fields": {"time": "t", "values": ["v"]}}
ODD_NAMES = {BANKS[0].name: "<b>x</b>", BANKS[1].name: "=1+1", BANKS[2].name: "a'b\"</svg>{{ 7*7 }}"}


@pytest.fixture(scope="module")
def trades():
    return plant_record_errors(simulate(12, per_day=2_000), CONFIG, share=0.002).with_columns(
        pl.col("BANK_NAME").replace(ODD_NAMES), wrong=pl.col(PLANTED).is_not_null()
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory, trades):
    folder = tmp_path_factory.mktemp("backtest")
    (folder / "trades.csv.gz").write_bytes(gzip.compress(trades.reverse().write_csv().encode(), 1))
    return folder


@pytest.fixture(scope="module")
def result(folder):
    config = feed_config(alerts={"rate": 0.01}, store={"url": "postgresql://me:hunter2@127.0.0.1/db"})
    other = feed_config(alerts={"rate": 0.0005}, rules=[{"field": "AMOUNT1", "min": 20_000}])
    return oddlot.backtest(folder / "trades.csv.gz", config, report=folder / "r.html", against=other, label="wrong")


@pytest.fixture(scope="module")
def page(result, folder):
    return (folder / "r.html").read_text("utf-8")


def test_it_agrees_with_a_replay_in_time_order(result, folder):
    unlabelled = CONFIG.fields.model_copy(update={"ignore": ["wrong", PLANTED]})
    replayed = oddlot.replay(folder / "trades.csv.gz", CONFIG.model_copy(update={"fields": unlabelled}), sort=True)
    assert result.summary == replayed.summary
    assert result.alerts.drop("record", "slice_id").equals(replayed.alerts.drop("record", "slice_id"))
    for table in (result.hourly, result.reporters):
        assert table.sum().row(0)[1:] == tuple(replayed.summary[name] for name in ("received", "alerts", "incidents"))
    assert len(result.working_days) == 10


def test_planted_errors_are_caught(result):
    assert tuple(result.record_errors["kind"]) == RECORD_ERRORS
    assert result.planted > 100
    assert result.caught > 0.75 * result.planted


def test_each_lasting_fault_is_noticed_in_good_time(result):
    delays = dict(result.lasting_faults.group_by("kind").agg(pl.min("delay")).rows())
    assert delays["resent file"] == timedelta(0)
    assert timedelta(0) < delays["unit shift"] < timedelta(hours=2)
    assert timedelta(minutes=30) < delays["silence"] < timedelta(hours=6)


def test_the_tables_agree_on_the_configured_rate(result):
    assert result.rates["caught"].is_sorted()
    assert result.rates["rate"].to_list() == [0.002, 0.01, 0.05]
    assert result.rates.filter(rate=0.01)["caught"].item() == result.caught
    density, *others = result.detectors.to_dicts()
    assert density["listed"] and density["caught"] == density["added"] == result.caught
    assert all(other["added"] <= result.planted - result.caught for other in others)
    assert any(other["caught"] for other in others)


def test_known_errors_give_precision_and_recall(result, trades):
    wrong, alerted = set(trades.filter("wrong")["UTI"]), set(result.alerts["record_id"])
    assert result.known_errors.recall == len(wrong & alerted) / len(wrong) > 0.5
    assert result.known_errors.precision == len(wrong & alerted) / len(alerted)


def test_alerts_gained_and_lost(result, folder):
    theirs = set(oddlot.replay(folder / "trades.csv.gz", result.against, sort=True).alerts["record_id"])
    ours = set(result.alerts["record_id"])
    assert set(result.comparison.gained["record_id"]) == ours - theirs != set()
    assert set(result.comparison.lost["record_id"]) == theirs - ours != set()


def test_the_page_stands_alone_and_keeps_text_as_text(page):
    assert not re.search(r"<script|<link|<img|href=|src=|url\(|@import|<b>x", page)
    assert page.count("<svg") == page.count("</svg>")
    assert all(name in unescape(page) for name in ODD_NAMES.values())


def test_the_page_says_how_to_repeat_it_and_holds_no_secret(page, folder, result):
    assert hashlib.sha256((folder / "trades.csv.gz").read_bytes()).hexdigest() in page
    assert "hunter2" not in page and str(folder) not in page
    shown = [parse_config(tomllib.loads(unescape(text))) for text in re.findall(r"<pre>(.*?)</pre>", page, re.DOTALL)]
    assert [config.model_dump() for config in shown] == [CONFIG.model_dump(), result.against.model_dump()]


def test_every_kind_of_setting_is_written_back():
    config = feed_config(
        alerts={"rate": 0.00001, "close_after": "90s"},
        checks={"late_after": "1.5h", "shift": False},
        reporters={'a "b".é': {"dates": ["2025-01-01"]}},
        rules=[{"field": "PRODUCT", "allowed": ["SPOT", 1]}, {"field": "RATE", "max": float("inf")}],
    )
    assert parse_config(tomllib.loads(settings_as_toml(config))).model_dump() == config.model_dump()


def test_the_command_gives_the_same_page_from_a_pipe_and_gives_its_conclusion(tmp_path):
    text = "t,v\n" + "".join(
        f"2025-01-06 {minute // 60:02}:{minute % 60:02},{100 + minute % 7}\n" for minute in range(600)
    )
    (tmp_path / "oddlot.toml").write_text('[fields]\ntime = "t"\nvalues = ["v"]\n')
    done = support.oddlot("backtest", "-", "--against", "oddlot.toml", "--report", "a.html", input=text, cwd=tmp_path)
    result = oddlot.backtest(("stdin", text.encode()), BARE, against=BARE, report=tmp_path / "b.html")
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()
    assert done.stdout.splitlines()[:-1] == list(summary_lines(result))
    assert set(result.untried) == {"resent file", "silence"}


@pytest.mark.parametrize(
    "columns",
    [
        {"t": [START], "v": [1.0]},
        {"t": [START] * 40, "v": [None] * 39 + [0.0]},
        {"t": [None, START.replace(year=1975), START, START.replace(year=2099)], "v": [1.0, 2.0, 3.0, 4.0]},
    ],
    ids=["one record", "hardly a value", "stray dates"],
)
def test_scant_records_give_a_page_that_claims_nothing(tmp_path, columns):
    result = oddlot.backtest(pl.DataFrame(columns), BARE, report=tmp_path / "r.html")
    assert [criterion.met for criterion in criteria(result) if "planted errors" in criterion.name] == [None]
    assert "Ready to switch on" not in (tmp_path / "r.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("t,v\n", {}, "nothing to backtest"),
        ("t,v,fraud\n2025-01-06,1,no\n", {"label": "frau"}, "Did you mean 'fraud'"),
        ("t,v,fraud\n2025-01-06,1,maybe\n", {"label": "fraud"}, "'maybe'.*--label-value"),
        ("t,v,check\n2025-01-06,1,fraud\n", {"label": "check", "label_value": "frod"}, "No record has 'frod'.*'fraud'"),
        ("t,v\n2025-01-06,1\n", {"label_value": "x"}, "needs --label"),
        ("t,v\n2025-01-06,1\n", {"report": "trades.csv"}, r"ends in \.html"),
        ("t,v\n2025-01-06,1\n", {"report": "nowhere/r.html"}, "nowhere"),
    ],
)
def test_a_wrong_call_is_explained(tmp_path, monkeypatch, text, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(oddlot.OddlotError, match=message):
        oddlot.backtest(("trades.csv", text.encode()), BARE, **options)
    assert not list(tmp_path.iterdir())


def test_faults_are_planted_clear_of_real_incidents():
    feed = simulate(1, per_day=300)
    result = oddlot.backtest(pl.concat([feed, feed]), feed_config())
    assert "resent file" in result.untried and "resent file" not in result.lasting_faults["kind"]


@pytest.mark.parametrize(
    ("records", "days"), [([1, 1, 1_000, 1], [2]), ([90, 2, 100, 30], [0, 2, 3]), ([20, 20, 500, 20], [0, 1, 2, 3])]
)
def test_working_days_leave_out_strays_but_survive_one_huge_day(records, days):
    starts = [START + timedelta(day) for day in range(4)]
    hourly = pl.DataFrame({"hour": starts, "records": records, "alerts": 0, "incidents": 0})
    assert working_days(hourly) == [starts[day] for day in days]


def test_a_label_value_marks_errors():
    text = b"t,v,check\n2025-01-06,1,Fraud\n2025-01-07,1,ok\n2025-01-08,1,\n"
    assert oddlot.backtest(("a.csv", text), BARE, label="check", label_value="fraud").known_errors.errors == 1


@pytest.mark.parametrize("counts", [[0, 0], [1], [3, 7, 5], [999_999] * 130])
def test_columns_stay_inside_their_chart(counts):
    chart = column_chart(list(map(str, counts)), counts)
    assert all(0 < mark.y <= chart.floor and chart.left < mark.x < chart.right for mark in chart.marks)
    assert len({tick.label for tick in chart.up}) == len(chart.up) > 1


def test_a_backtest_follows_every_column_as_a_replay_does():
    feed = simulate(3, per_day=700).with_columns(venue=pl.when(pl.int_range(pl.len()) < 1_200).then(pl.lit("XOFF")))
    assert oddlot.backtest(feed, CONFIG).incidents.filter(kind="column")["field"].to_list() == ["venue"]


def test_real_evidence_leads_and_critical_incidents_are_left_to_the_reader(tmp_path, monkeypatch):
    monkeypatch.setattr("oddlot._replay.backtest.trials.MOST_COPIED_RECORDS", 1)
    feed = faulty_feed(per_day=2_000)[0]
    result = oddlot.backtest(feed, feed_config(), report=tmp_path / "r.html")
    alerts, real = oddlot.replay(feed.drop(PLANTED), feed_config()).alerts, result.confirmations
    confirmed = alerts.group_by("detector").agg((pl.col("status") == "corrected").sum())
    assert dict(real.detectors.select("detector", "confirmed").rows()) == dict(confirmed.rows())
    assert real.detectors["rule"].drop_nulls().to_list() == ["PRODUCT must be filled in"]
    assert real.corrected == (feed["ACTION"] == "CORR").sum() > real.caught > real.corrected / 2
    assert real.reporters["fields"][0][0].startswith("PRODUCT (")

    page = unescape((tmp_path / "r.html").read_text("utf-8"))
    assert "Ready to switch on" not in page
    assert page.index("What the senders confirmed") < page.index("for you to judge") < page.index("as they are")
    assert set(result.critical["kind"]) == {"shift", "silence"}
    assert all(line in page for lines in result.critical["evidence"] for line in lines)
    assert re.search(r"Harrowgate Trust: 0 records in that time, and [1-9]", page)

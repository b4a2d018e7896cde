import json
import os

import polars as pl
import pytest

import oddlot
from tests import support
from tests.feeds import FIELDS, scaled, trades

ROW = pl.int_range(pl.len())
CONFIG = "[fields]\n" + "\n".join(f"{key} = {json.dumps(value)}" for key, value in FIELDS.items())


@pytest.fixture
def feed(tmp_path):
    feed = scaled(trades(3_000), ROW == 2_500, 1_000, "leg2")
    feed = feed.with_columns(
        time=pl.when(ROW != 7).then("time"), bank=pl.when(ROW == 2_500).then(pl.lit("=1+1")).otherwise("bank")
    )
    feed.write_csv(tmp_path / "trades.csv")
    (tmp_path / "oddlot.toml").write_text(CONFIG)
    return feed


def test_the_command_writes_every_table(feed, tmp_path):
    outputs = ["--scores", "s.parquet", "--alerts", "a.csv", "--incidents", "i.jsonl", "--rejects", "r.csv"]
    summary = json.loads(support.oddlot("replay", "trades.csv", *outputs, "--json", cwd=tmp_path).stdout)
    assert list(summary) == [
        "received",
        "scored",
        "warming",
        "duplicate",
        "rejected",
        "unscored",
        "alerts",
        "incidents",
    ]
    scores, alerts = pl.read_parquet(tmp_path / "s.parquet"), pl.read_csv(tmp_path / "a.csv")
    assert scores["leg2"].equals(feed["leg2"]) and scores["time"].equals(feed["time"])
    assert scores["alert"].sum() == len(alerts) == summary["alerts"]
    assert alerts.filter(record_id="T2500").select("reporter", "position").row(0) == ("'=1+1", "trades.csv:2502")
    assert len(pl.read_ndjson(tmp_path / "i.jsonl")) == summary["incidents"]
    assert pl.read_csv(tmp_path / "r.csv")["position"].to_list() == ["trades.csv:9"]
    assert not list(tmp_path.glob("*.db"))


def test_the_summary_says_what_was_found_and_what_was_not_read(feed, tmp_path):
    said = support.oddlot("replay", "trades.csv", cwd=tmp_path).stdout
    assert "no readable time in 'time' (first at trades.csv:9)" in said
    assert "leg2 is 1,000 times too large" in said


def test_an_output_may_not_replace_an_input(feed, tmp_path):
    said = support.oddlot("replay", "trades.csv", "--scores", "trades.csv", cwd=tmp_path, status=2).stderr
    assert "already an input" in said
    assert len(pl.read_csv(tmp_path / "trades.csv")) == len(feed)


def test_the_api_gives_the_same_for_files_polars_and_pandas(feed, tmp_path):
    expected = oddlot.replay(tmp_path / "trades.csv", tmp_path / "oddlot.toml")
    for data in (feed, feed.to_pandas()):
        result = oddlot.replay(data, {"fields": FIELDS})
        assert result.scores.equals(expected.scores)
        assert result.alerts["alert_id"].equals(expected.alerts["alert_id"])


def test_the_api_sorts_and_still_names_the_right_row(feed):
    (alert,) = oddlot.replay(feed.reverse(), {"fields": FIELDS}, sort=True).alerts.filter(record_id="T2500").to_dicts()
    assert (alert["position"], json.loads(alert["record"])["id"]) == ("row 499", "T2500")


def test_the_api_names_a_missing_column_and_takes_an_empty_table(feed):
    with pytest.raises(oddlot.OddlotError, match="Did you mean 'rates'"):
        oddlot.replay(feed.rename({"rate": "rates"}), {"fields": FIELDS})
    assert oddlot.replay(feed[:0], {"fields": FIELDS}).scores.columns[:2] == ["status", "score"]


def test_sorted_scores_come_in_the_order_of_the_input(feed, tmp_path):
    shuffled = feed.sample(fraction=1, shuffle=True, seed=1)
    shuffled.write_csv(tmp_path / "trades.csv")
    support.oddlot("replay", "trades.csv", "--sort", "--scores", "s.parquet", cwd=tmp_path)
    scores = pl.read_parquet(tmp_path / "s.parquet")
    assert scores["leg2"].equals(shuffled["leg2"])
    assert scores.equals(oddlot.replay(shuffled, {"fields": FIELDS}, sort=True).scores)


def test_the_first_run_says_that_it_compiles_and_scores_like_later_ones(feed, tmp_path):
    cold = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    said = [support.oddlot("replay", "trades.csv", "--scores", f"{run}.csv", cwd=tmp_path, env=cold) for run in (1, 2)]
    assert ["Compiling" in run.stderr for run in said] == [True, False]
    assert pl.read_csv(tmp_path / "1.csv").equals(pl.read_csv(tmp_path / "2.csv"))

import json
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

import oddlot
from oddlot._monitor.outcome import ALERTS, REJECTS
from oddlot._monitor.store import Store, StreamWriter
from oddlot.cli import app
from tests import support
from tests.monitor.store.outcomes import alert, commit, incident, outcome

BATCH = {
    "alerts": [alert(1, reporter="=1+1"), alert(2, reporter="\x1b[2J<b>x</b>", incident_id="i2")],
    "incidents": [incident(1), incident(2, "shift")],
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOGNAME", "on-call")
    (tmp_path / "oddlot.toml").write_text('[fields]\ntime = "t"\nvalues = ["v"]\n')
    with Store("sqlite:///oddlot.db", create=True) as store:
        commit(StreamWriter(store), **BATCH)


def run(line):
    return CliRunner().invoke(app, line, catch_exceptions=False).output


def test_a_morning_at_the_command_line():
    assert "i2  2024-01-22 12:00:00Z  critical  shift  Alder" in run("incidents --kind shift")
    listed = run("alerts --incident i2")
    assert "<b>x</b>" in listed and "1,000 times too small" in listed and "\x1b" not in listed and "a1" not in listed
    assert run("verdict error a1 a2 --note 'asked them'").startswith("Action 1: Marked 2 alerts as error (records r1,")
    assert "Action 2: Muted reporter Alder until" in run("mute --for 2d --reporter Alder")
    assert "reporter: Alder" in run("mutes") and "muted" in run("incidents")
    assert "Undid action 2" in run("undo 2")
    assert run("mutes") == "No mutes are in force.\n"
    assert "Accepted the new level of incident i2" in run("accept i2")
    log = [json.loads(line) for line in run("actions --json").splitlines()]
    assert [entry["kind"] for entry in log] == ["accept", "undo", "mute", "verdict"]
    assert (log[-1]["user"], log[-1]["note"]) == ("on-call", "asked them")


def test_a_mute_can_start_later():
    day = f"{datetime.now(UTC) + timedelta(days=9):%Y-%m-%d}"
    assert f"from {day} 06:00 until {day} 07:30 UTC" in run(f"mute --for 90m --from '{day} 06:00' --reporter Alder")


def test_the_python_api_reaches_the_same_desk():
    run("verdict expected a1 --mute-for none")
    with oddlot.open_triage(oddlot.load_config("oddlot.toml"), user="noa") as desk:
        assert desk.alerts(reporter="=1+1")["verdict", "muted"].row(0) == ("expected", False)
        desk.judge("unsure", incident="i2")
    assert "noa  Marked incident i2 as unsure" in run("actions")


def test_exports_keep_their_types_and_are_safe_in_a_spreadsheet():
    assert "Wrote 2 alerts" in run("export --alerts a.parquet --rejects r.parquet --incidents i.jsonl --findings f.csv")
    assert_frame_equal(pl.read_parquet("a.parquet").select(*ALERTS), outcome(**BATCH).alerts)
    assert pl.read_parquet("r.parquet").select(*REJECTS).schema == REJECTS
    assert pl.read_ndjson("i.jsonl")["kind"].to_list() == ["outliers", "shift"]
    run("export --alerts a.csv --store sqlite:///oddlot.db --config absent.toml")
    assert pl.read_csv("a.csv")["reporter"][0] == "'=1+1"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("export", "at least one table"),
        ("export --alerts a.csv --incidents ./a.csv", "same file"),
        ("export --alerts a.csv --incidents i.txt", "which format"),
    ],
)
def test_a_wrong_export_writes_nothing(tmp_path, line, message):
    with pytest.raises(oddlot.OddlotError, match=message):
        run(line)
    assert not (tmp_path / "a.csv").exists()


def test_a_missing_store_ends_with_one_message_and_is_not_created(tmp_path):
    done = support.oddlot("export", "--alerts", "a.csv", "--store", "sqlite:///typo.db", status=2)
    assert "There is no store at" in done.stderr
    assert not (tmp_path / "typo.db").exists()

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

import oddlot
from oddlot._monitor.outcome import ALERTS, REJECTS
from oddlot._monitor.store import Store, StreamWriter
from oddlot.cli import app
from tests import support
from tests.desk.helpers import answer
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


def test_the_desk_at_the_command_line():
    first = json.loads(run("worklist --json").splitlines()[0])
    name = first["item_id"]
    assert first["severity"] == "critical" and "\x1b" not in run("worklist") + run(f"worklist {name}")
    assert run(f"verdict error {name}").startswith(f"Action 1: Marked item {name} as error")
    assert run("queries --out out --format csv --reviewed").count("1 item in 1 row") == 1
    assert "1 new. 1 with reporters" in run("worklist")
    assert "Action 3: Read in" in run(f"answers '{answer(next(Path('out').iterdir()), 'Will resend')}'")
    assert "“Will resend”" in run("worklist --status answered")
    assert "Dismissed item" in run(f"dismiss {name}")


def test_lists_and_exports_take_the_same_filters():
    def listed(line):
        return [next(iter(json.loads(row).values())) for row in run(f"{line} --json").splitlines()]

    run("verdict unsure a1")
    run("mute --for 1d --reporter Birch")
    assert listed("alerts --since 2024-01-22T12:00:02 --until 2024-01-22") == ["a2"]
    assert listed("alerts --status unsure,corrected") == listed("alerts --reporter =1+1") == ["a1"]
    assert listed("incidents --status closed") == listed("incidents --until 2024-01-21") == []
    assert (listed("actions --reporter =1+1"), listed("actions --reporter Birch --since 1h")) == ([1], [2])
    assert (listed("mutes --status active"), listed("mutes --status planned")) == ([2], [])
    run("export --alerts a.csv --worklist w.csv --reporter =1+1 --since 2024-01-22")
    assert (pl.read_csv("a.csv")["alert_id"].item(), pl.read_csv("w.csv")["verdict"].item()) == ("a1", "unsure")
    with pytest.raises(oddlot.OddlotError, match="Rejects have no status"):
        run("export --alerts b.csv --rejects r.csv --status open")
    assert not Path("b.csv").exists()

import polars as pl
import pytest

from benchmarks import __main__ as table
from benchmarks import start_up
from benchmarks.river_stack import LearningStack, RiverStack, csv_records
from benchmarks.timing import Row
from benchmarks.workloads import shaped
from oddlot._monitor.config import parse_config


def test_a_ratio_above_one_is_always_better():
    assert Row("", 100, "records/s", "peer", 10).ratio == Row("", 1, "s", "peer", 10).ratio == 10
    assert Row("", 1, "s").ratio is None


def test_only_the_chosen_benchmarks_run(monkeypatch, capsys):
    monkeypatch.setattr(start_up, "measure", lambda: [Row("[b]work", 2_500, "records/s", "peer", 100)])
    assert not table.main(["start_up"])
    assert capsys.readouterr().out.splitlines()[1].split() == ["[b]work", "2,500", "records/s", "peer", "100", "25"]
    assert "replay" in table.speed_benchmarks() and "timing" not in table.speed_benchmarks()
    with pytest.raises(SystemExit):
        table.main(["timing"])


def test_a_failed_benchmark_fails_the_run(monkeypatch):
    monkeypatch.setattr(start_up, "measure", lambda: 1 / 0)
    assert table.main(["start_up"])


def test_the_river_stack_is_a_working_monitor(tmp_path):
    workload = shaped(2_000, segments=3)
    stack = RiverStack(workload.config).run(csv_records(workload.write(tmp_path / "records.csv")))
    assert stack.received == 2_000 and stack.alerts < 100
    usual = workload.frame.filter(segment="S0").select(pl.first("segment"), pl.col("^value.$").median()).to_dicts()[0]
    assert not stack.is_alert(usual)
    assert stack.is_alert(usual | {"value0": usual["value0"] * 1_000})


def test_the_learning_stack_learns_from_corrections():
    fields = {"id": "id", "time": "time", "values": ["amount"], "action": "action", "reference": "original"}
    stack = LearningStack(parse_config({"fields": fields}))
    for number in range(300):
        stack.is_alert({"id": f"A{number}", "action": "NEWT", "venue": "right"})
        stack.is_alert({"id": f"B{number}", "action": "NEWT", "venue": "wrong"})
        stack.is_alert({"id": f"C{number}", "action": "CORR", "original": f"B{number}"})
    right, wrong = (
        stack.model.predict_proba_one(stack.hasher.transform_one({"action": "NEWT", "venue": venue}))[True]
        for venue in ("right", "wrong")
    )
    assert wrong > 2 * right

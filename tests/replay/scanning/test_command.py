import subprocess
import sys

import polars as pl
import pytest
from typer.testing import CliRunner

from oddlot import OddlotError
from oddlot.cli import app
from tests.support import oddlot

TRADES = 'bank,"Amount, USD",other\n' + "".join(f'=1+1,"1,00{n}",{n}\n' for n in range(9)) + "b,0,1\nb,5000000,2\n"


def scan(tmp_path, text, *arguments):
    (tmp_path / "in.csv").write_text(text)
    arguments = ["scan", str(tmp_path / "in.csv"), "--out", str(tmp_path / "out.parquet"), *arguments]
    printed = CliRunner().invoke(app, arguments, catch_exceptions=False).output
    return printed, pl.read_parquet(tmp_path / "out.parquet")


def test_the_output_is_the_input_with_score_and_outlier(tmp_path):
    printed, table = scan(tmp_path, TRADES, "--method", "mad", "--values", "Amount, USD", "--transform", "log")
    assert table.schema == {
        "bank": pl.String,
        "Amount, USD": pl.Float64,
        "other": pl.Int64,
        "score": pl.Float64,
        "outlier": pl.Boolean,
    }
    assert table["outlier"].to_list() == [False] * 10 + [True]
    assert table["score"][9] is None
    assert "Rows: 11. Without a score: 1. Outliers: 1 (score above 3)." in printed
    assert "1 zero" in printed


def test_explain_adds_the_field_and_its_bounds(tmp_path):
    _, table = scan(tmp_path, TRADES, "--method", "iqr", "--values", "other,Amount, USD", "--alpha", "2", "--explain")
    assert table.select("field", "expected_low", "expected_high").row(-1) == ("Amount, USD", 991.5, 1016.5)


def test_challenger(tmp_path):
    temperatures = "F 66 70 69 80 68 67 72 73 70 57 63 70 78 67 53 67 75 70 81 76 79 75 76 58 31".replace(" ", "\n")
    printed, table = scan(tmp_path, temperatures, "--method", "bootlier", "--classic", "--level", "0.05")
    assert table.filter("outlier")["F"].to_list() == [31]
    assert "outliers: 1 low, 0 high" in printed


@pytest.mark.parametrize("text", ["", "a,b\n"])
def test_an_empty_file_gets_one_message(tmp_path, text):
    with pytest.raises(OddlotError, match=r"empty|no rows"):
        scan(tmp_path, text, "--method", "sd", "--values", "a")


def test_a_fence_scan_loads_no_heavy_library():
    script = "import sys, replay.scanning.files, replay.scanning.fences; print(*{'numba', 'scipy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"


def test_a_text_column_ends_with_status_2_and_no_output(tmp_path):
    (tmp_path / "in.csv").write_text(TRADES)
    done = oddlot("scan", "in.csv", "--method", "knn", "--values", "bank", "--out", "out.csv", status=2, cwd=tmp_path)
    assert "'bank' does not hold numbers" in done.stderr
    assert not (tmp_path / "out.csv").exists()

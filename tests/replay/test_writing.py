import csv
import io
import zipfile
from datetime import UTC, datetime

import polars as pl
import pytest

from oddlot._monitor.errors import OddlotError
from oddlot._replay import writing
from oddlot._replay.writing import EXTENSIONS, TableWriter, to_bytes, write_table

TEXTS = ["=1+1", "@SUM(A1)", "-2+3", " +cmd", "{=1+1}", "http://example.org", "<b>x</b>", "-12.5"]
TABLE = pl.DataFrame({"=name": TEXTS}).with_columns(
    value=-1.5, time=datetime(2024, 1, 22, 9, 30, tzinfo=UTC), alert=True, seen=pl.lit([1, 2])
)


def test_csv_runs_no_formula_and_keeps_negative_numbers():
    header, *rows = csv.reader(io.StringIO(to_bytes(TABLE, "csv").decode("utf-8-sig")))
    assert header[0] == "'=name"
    assert [row[0] for row in rows] == ["'" + text for text in TEXTS[:4]] + TEXTS[4:]
    assert rows[0][1:] == ["-1.5", "2024-01-22T09:30:00.000000+0000", "true", "[1,2]"]


def test_a_workbook_holds_text_as_text():
    content = to_bytes(TABLE, "xlsx")
    assert b"<f" not in zipfile.ZipFile(io.BytesIO(content)).read("xl/worksheets/sheet1.xml")
    read = pl.read_excel(content)
    assert read["=name"].to_list() == TEXTS
    assert read.row(0)[1:3] == (-1.5, datetime(2024, 1, 22, 9, 30))


@pytest.mark.parametrize(("extension", "read"), [(".parquet", pl.read_parquet), (".csv", pl.read_csv)])
@pytest.mark.parametrize("pieces", [0, 1, 7])
def test_pieces_make_one_table(tmp_path, monkeypatch, extension, read, pieces):
    monkeypatch.setattr(writing, "BYTES_HELD", 25)
    path = tmp_path / f"[out]{extension}"
    with TableWriter(path, {"n": pl.Int64, "text": pl.String}) as writer:
        for n in range(pieces):
            writer.write(pl.DataFrame({"text": ["a"], "n": [n]}))
    assert read(path.read_bytes()).to_dict(as_series=False) == {"n": list(range(pieces)), "text": ["a"] * pieces}
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_failure_leaves_the_old_file(tmp_path, extension):
    path = tmp_path / f"out{extension}"
    write_table(TABLE, path)
    before = path.read_bytes()
    with pytest.raises(KeyboardInterrupt), TableWriter(path, TABLE.schema) as writer:
        writer.write(TABLE.head(1))
        raise KeyboardInterrupt
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(("name", "cause"), [("out.txt", "End its name"), ("none/out.csv", "no folder")])
def test_a_bad_path_is_refused_at_once(tmp_path, name, cause):
    with pytest.raises(OddlotError, match=cause):
        TableWriter(tmp_path / name, TABLE.schema)


def test_too_many_rows_for_a_sheet_are_refused():
    with pytest.raises(OddlotError, match="rows at most"):
        to_bytes(pl.DataFrame({"n": pl.int_range(2**20, eager=True)}), "xlsx")


def test_a_csv_file_for_a_spreadsheet_says_that_it_is_utf_8():
    assert to_bytes(pl.DataFrame({"note": ["€5"]}), "csv") == b"\xef\xbb\xbfnote\n\xe2\x82\xac5\n"

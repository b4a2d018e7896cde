import bz2
import gzip
import io
import json
import zipfile
from datetime import datetime

import polars as pl
import pytest
import xlsxwriter

import oddlot
from oddlot._monitor.config import parse_config
from oddlot._monitor.errors import OddlotError
from oddlot._replay.reading import POSITION, FeedFiles, read_table
from tests.replay.reading.samples import CLEAN, EXPECTED, HEADER, ROWS, config, feed_of, frame_of, lines, rejects_of

RECORDS = [dict(zip(HEADER, [*row[:3], float(row[3])], strict=True)) for row in ROWS]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


def zipped(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number + 1, 1, row)
    return file.getvalue()


def parquet(frame):
    file = io.BytesIO()
    frame.write_parquet(file)
    return file.getvalue()


CELLS = [[datetime.fromisoformat(row[0]), *row[1:3], float(row[3])] for row in ROWS]
FORMATS = {
    "csv": CLEAN,
    "utf-16 tsv": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "zip": zipped(**{"day10.csv": lines([HEADER, *ROWS[5:]]), "day9.csv": lines([HEADER, *ROWS[:5]]), "a.pdf": "%PDF"}),
    "gzip in zip": zipped(**{"a.csv.gz": gzip.compress(CLEAN.encode()), "readme.txt": "Spending, by day.\n"}),
    "parquet": parquet(pl.DataFrame(CELLS, HEADER, orient="row").cast({"Supplier": pl.Categorical})),
    "json lines": "\n" + JSON_LINES + "\n",
    "json array": json.dumps(RECORDS, indent=2),
    "wrapped json": json.dumps({"meta": {"tags": [{"a": 1}]}, "result": {"records": RECORDS}}),
    "pretty objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "xlsx": workbook(data=[["Spending"], [], HEADER, *CELLS, ["Total", None, None, 186006]]),
    "sheets": workbook(cover=[["About"], ["Payments"]], a=[HEADER, *CELLS[:4]], b=[HEADER, *CELLS[4:]], empty=[]),
}


def test_a_sheet_with_only_a_header_has_no_records():
    assert list(feed_of(workbook(data=[HEADER])).batches()) == []


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_gives_the_same_records(kind):
    feed = feed_of(FORMATS[kind])
    assert frame_of(feed).equals(EXPECTED)
    assert feed.progress == 1
    assert read_table(feed.sources).select(EXPECTED.columns).equals(EXPECTED)


def test_folders_globs_and_standard_input(tmp_path, monkeypatch):
    (tmp_path / "later").mkdir()
    (tmp_path / "[9].csv").write_text(lines([HEADER, *ROWS[:5]]), "utf-8")
    (tmp_path / "later/[10].csv").write_text(lines([HEADER, *ROWS[5:]]), "utf-8")
    for junk in ("oddlot.toml", ".hidden.csv", "~$open.xlsx", "empty.csv"):
        (tmp_path / junk).write_text("")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    for given in (tmp_path, f"{tmp_path}/**/*.csv", "-"):
        feed = FeedFiles([given], config())
        assert frame_of(feed).equals(EXPECTED)
        assert frame_of(FeedFiles(feed.sources, config())).equals(EXPECTED)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (bytes(range(256)) * 9, "not a table"),
        (gzip.compress(b"a," * 10**6), "not a table"),
        (b"<!DOCTYPE html><p>Not found", "web page"),
        (gzip.compress(CLEAN.encode())[:-20], "damaged"),
        (FORMATS["zip"][:-30], "damaged"),
        (FORMATS["parquet"][:-30], "damaged"),
        (zipped(**{"[Content_Types].xml": "<a/>"}), "damaged"),
        (json.dumps(RECORDS)[:-9], "not valid JSON"),
        ("[]", "no records"),
        (CLEAN.replace("Amount", "Amout"), "no column 'Amount' in 0.csv. Did you mean 'Amout'"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_bad_file_is_refused_with_its_cause(content, cause):
    with pytest.raises(OddlotError, match=cause):
        frame_of(feed_of(content))


def test_a_missing_file_is_named_with_its_likeness(tmp_path):
    (tmp_path / "trades.csv").write_text(CLEAN, "utf-8")
    with pytest.raises(OddlotError, match=r"Did you mean 'trades\.csv'"):
        FeedFiles(tmp_path / "trade.csv", config())


def test_bad_json_lines_are_rejected_at_their_lines():
    feed = feed_of('{"Date": "2024-01\n' + JSON_LINES + "\n[1]\n")
    assert rejects_of(feed) == [
        ("0.csv:1", '{"Date": "2024-01', "the message is not valid JSON"),
        ("0.csv:15", "[1]", "the message is not a JSON object"),
    ]


def test_one_json_line_with_a_list_in_it_is_one_record():
    line = json.dumps(RECORDS[0] | {"legs": [{"a": 1}, {"a": 2}]}).encode()
    assert frame_of(FeedFiles(("a.jsonl", line), config())).equals(EXPECTED[:1])


def test_nested_and_late_json_fields_are_found():
    records = [{"t": 1705915800, "a": {"b": 1.234}}] * 1500 + [{"t": 1705915800, "a": {"b": "n/a"}, "late": 7}]
    settings = parse_config({"fields": {"time": "t", "values": ["a.b", "late"]}, "formats": {"decimal": ","}})
    frame = frame_of(FeedFiles(("a.jsonl", "\n".join(map(json.dumps, records)).encode()), settings))
    assert (frame["a.b"].max(), frame["late"].sum()) == (1.234, 7)


def test_columns_may_move_appear_and_change_case():
    first = lines([["Amount", "Date"], *([row[3], row[0]] for row in ROWS[:2])])
    feed = feed_of(first, lines([[" DATE ", "supplier", "Kind", "amount"], *ROWS[2:]]))
    assert (
        frame_of(feed).rows() == [(time, None, amount) for time, _, amount in EXPECTED[:2].rows()] + EXPECTED[2:].rows()
    )
    assert feed.notes == ["0.csv lacks 'Supplier', which counts as empty there."]
    assert read_table(feed.sources).columns == ["Amount", "Date", "supplier", "Kind"]


def test_originals_are_as_written():
    text = "Title\n" + CLEAN.replace("10000.5", '"£10,000.50"')
    batch = next(feed_of(text, whole=True).batches())
    position, record = batch.originals([0])[0]
    assert (position, json.loads(record)) == ("0.csv:3", dict(zip(HEADER, [*ROWS[0][:3], "£10,000.50"], strict=True)))
    assert next(feed_of(text).frames(positions=True))[POSITION][-1] == "0.csv:14"


def test_read_types_numbers_and_times_but_not_codes(tmp_path):
    rows = [
        [f"{40000 + n}", f"00{n}", f"{10**17 + n}", f'"{n + 1},000.5"', "n/a" if n < 3 else "2.5", f"A{n}"]
        for n in range(9)
    ]
    path = tmp_path / "a.csv"
    path.write_text(lines([["Paid date", "code", "id", "^a*$", "rate", "ref"], *rows, [""] * 6]))
    with pytest.warns(UserWarning, match="1 blank row|3 cells of 'rate'"):
        frame = oddlot.read(path)
    assert frame.dtypes == [EXPECTED["Date"].dtype, pl.String, pl.Int64, pl.Float64, pl.Float64, pl.String]
    assert frame["Paid date"][0].year == 2009
    assert frame["id"][-1] == 10**17 + 8


def test_characters_that_cannot_be_read_are_told_of():
    content = (CLEAN + CLEAN.partition("\n")[2] * 10_000).encode("ascii", "replace")
    assert len(content) > 2**20
    for ending, is_told in ((b"", False), ("Soci\xe9t\xe9\n".encode("cp1252"), True)):
        files = FeedFiles(("a.csv", content + ending), config())
        list(files.frames())
        assert any("not UTF-8" in note for note in files.notes) == is_told


def test_a_url_in_place_of_a_file_is_not_quoted():
    with pytest.raises(OddlotError, match="A URL is no file") as raised:
        FeedFiles("postgresql://monitor:hunter2@127.0.0.1/trades", config())
    assert "hunter2" not in str(raised.value)

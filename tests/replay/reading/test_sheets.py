"""Delimited text as people save it."""

import csv
import io
import random

import polars as pl
import pytest

from oddlot._monitor.errors import OddlotError
from oddlot._replay.reading import POSITION, read_table, text
from tests.replay.reading.samples import CLEAN, EXPECTED, HEADER, ROWS, feed_of, frame_of, lines, rejects_of

SUMMARY = "Supplier,Amount\n" + "".join(f"Firm {n},{n}.5\n" for n in range(300))
SAVED = {
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "pipes": CLEAN.replace(",", " | "),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r").rstrip(),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "all quoted": lines([f'"{cell}"' for cell in row] for row in [HEADER, *ROWS]),
    "spaces before quotes": lines(([f'"{cell}"' for cell in row] for row in [HEADER, *ROWS]), ", "),
    "titles": 'Spend over £25,000\n"Notes: see\nbelow; or not",,,\nPeriod:,January\nRun,2024-02-01\n,,,\n' + CLEAN,
    "notes above": "A note, with a comma.\n" * 300 + CLEAN,
    "table above": SUMMARY + "\n" + CLEAN,
    "table right above": SUMMARY + CLEAN,
    "dated table above": "Date,Amount\n2024-01-01,5\n2024-01-02,6\n2024-01-03,7\n\n" + CLEAN,
    "names in rows": lines([HEADER, ROWS[0], [""], ["Section two"], *ROWS[1:]]),
    "units": lines([HEADER, ["(day)", "name", "type", "GBP"], *ROWS]),
    "group headers": "When,Who,,\n" + CLEAN,
    "empty columns": lines(["", *row, "", ""] for row in [HEADER, *ROWS]),
    "trailing separators": lines([HEADER, *([*row, ""] for row in ROWS)]),
    "blank rows": CLEAN.replace("\n", "\n\n , ,,\n"),
    "repeated header": lines([HEADER, *ROWS[:5], [""], HEADER, *ROWS[5:]]),
    "totals": lines([HEADER, *ROWS[:2], ["", "Subtotal", "", "21001"], *ROWS[2:], ["Grand total:", "", "", "1"]]),
    "bare total": CLEAN + ",,,186006\n",
    "footnotes": CLEAN + "\nFigures include VAT\nAsk us for more\n(12 rows)\n",
    "a remark beside a row": CLEAN.replace("11000.5", "11000.5,see note"),
    "a sum beside a row": CLEAN.replace("11000.5", "11000.5,21001"),
    "thousands of empty columns": CLEAN.replace("\n", "," * 16_380 + "\n") + ",,,\n",
    "a date in the header": lines([[*HEADER, "31/01/2024"], *ROWS]),
    "inches": CLEAN.replace("rent", '5" disk', 3),
    "line breaks": CLEAN.replace("rent", '"rent\n""due"",\n\n"'),
    "semicolons in cells": CLEAN.replace("rent", "1;2;3;4;5;6"),
}


@pytest.mark.parametrize("kind", SAVED)
def test_the_same_records_are_found(kind):
    feed = feed_of(SAVED[kind])
    assert frame_of(feed).equals(EXPECTED)
    assert read_table(feed.sources).select(EXPECTED.columns).equals(EXPECTED)


def test_skipped_rows_are_counted_and_shown():
    feed = feed_of("Title\n" + SAVED["totals"] + "\n\nSource: ledger\n")
    frame_of(feed)
    assert feed.notes == [
        "0.csv: skipped 1 row above the header, 2 blank rows, 1 note (line 19), 2 totals rows (lines 5, 16)."
    ]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ('2024-01-15,"Cut off,rent,5', "a quote in the row is never closed"),
        ("2024-01-15,Société,rent,1,234.50", "the row has more cells than the header"),
        ("2024-01-15,Smith, Jones,rent,5", "the row has more cells than the header"),
        ('2024-01-15,"Acme,rent",5', "a stray quote has shifted the row's cells"),
        ('2024-01-15,"Acme,"rent",5', "a stray quote has shifted the row's cells"),
        ('2024-01-15,Acme "A, B" Ltd,rent,', "a stray quote has shifted the row's cells"),
        ("2024-01-15,Caf", "no readable value in 'Amount'"),
        (",Total Gas,fuel,5", "no readable time in 'Date'"),
        (",,,5", "no readable time in 'Date'"),
        ("not a record", "no readable time in 'Date'"),
    ],
)
def test_a_bad_row_is_rejected_and_spoils_no_other(row, reason):
    feed = feed_of(lines([HEADER, *ROWS[:5], [row], *ROWS[5:]]).replace("Société 20", '"Société 20"'))
    [(position, record, why)] = rejects_of(feed)
    assert (position, why) == ("0.csv:7", reason)
    assert record == row or row.rpartition(",")[2] in record
    assert frame_of(feed).drop_nulls().equals(EXPECTED)


def test_unreadable_cells_are_counted_and_shown():
    feed = feed_of(CLEAN.replace("11000.5", "about 5").replace("12000.5", "#REF!").replace("13000.5", " "))
    frame_of(feed)
    assert feed.notes == ["0.csv: 2 cells of 'Amount' could not be read (line 3: 'about 5')."]


def test_a_row_of_words_after_a_gap_is_no_header():
    feed = feed_of(lines([HEADER, *ROWS[:2], [""], ["to follow", "Smith", "rent", "unknown"], *ROWS[2:]]))
    assert frame_of(feed).drop_nulls().equals(EXPECTED)
    assert len(rejects_of(feed)) == 1


def test_a_second_table_in_another_order_is_refused():
    with pytest.raises(OddlotError, match=r"0\.csv:14 starts another table"):
        frame_of(feed_of(CLEAN + lines(row[::-1] for row in [HEADER, *ROWS])))


def test_a_file_with_no_header_or_no_rows():
    assert read_table(("a.csv", lines(ROWS).encode())).shape == (12, 4)
    assert read_table(("a.csv", lines([HEADER]).encode())).columns == HEADER
    assert list(feed_of(lines([HEADER])).batches()) == []


def test_a_table_without_times_loses_only_its_total():
    frame = read_table(("a.csv", b"name,2023\nTotal,5\nShell,\nBP,7\nTotal,12\n"))
    assert frame.to_dict(as_series=False) == {"name": ["Total", "Shell", "BP"], "2023": [5, None, 7]}


@pytest.mark.parametrize("stray_quotes", [False, True])
def test_rows_and_lines_survive_any_cut_into_blocks(monkeypatch, stray_quotes):
    chance = random.Random(1)
    file, expected = io.StringIO(lines([HEADER])), []
    file.seek(0, io.SEEK_END)
    for number in range(150):
        name = "a" + "".join(chance.choices('é,"x\n\n', k=chance.randrange(9))) + "z"
        expected.append((name, number, f"0.csv:{file.getvalue().count(chr(10)) + 1}"))
        if stray_quotes and number % 9 == 0:
            file.write(f'2024-01-15,az,5" disk,{number}\n')
            expected[-1] = ("az", *expected[-1][1:])
        else:
            csv.writer(file, lineterminator="\n").writerow(["2024-01-15", name, "rent", number])
    monkeypatch.setattr(text, "MOST_BLOCK_BYTES", 150)
    frames = feed_of(file.getvalue()).frames(positions=True)
    assert [row for frame in frames for row in frame.select("Supplier", "Amount", POSITION).rows()] == expected


def test_two_stray_quotes_swallow_no_records_between_them():
    rows = [[ROWS[2][0], '"Acme', *ROWS[2][2:]], *ROWS[3:6], [ROWS[6][0], 'Pipes 5"', *ROWS[6][2:]]]
    feed = feed_of(lines([HEADER, *ROWS[:2], *rows, *ROWS[7:]]))
    assert [position for position, _, _ in rejects_of(feed)] == ["0.csv:4"]
    assert frame_of(feed)["Amount"].drop_nulls().equals(EXPECTED["Amount"].filter(pl.arange(0, 12, eager=True) != 2))


def test_a_short_row_may_hold_a_quoted_separator():
    text = "Date,Supplier,Amount,Fee\n" + "2024-01-15,Acme,5,1\n" * 9 + '2024-01-15,"A, B",6\n2024-01-15,C,"7,000"\n'
    assert frame_of(feed_of(text))["Amount"].to_list()[-2:] == [6, 7000]

from datetime import date

import pytest

from oddlot._monitor.errors import OddlotError
from oddlot._replay.reading import read_table, text
from tests.replay.reading.samples import feed_of, frame_of


def table(dates, amounts, separator=";", **others):
    columns = {"Date": dates, "Supplier": "x", "Amount": amounts, **others}
    height = max(len(cells) for cells in columns.values() if isinstance(cells, list))
    cells = [cells if isinstance(cells, list) else [cells] * height for cells in columns.values()]
    return "".join(separator.join(f'"{cell}"' for cell in row) + "\n" for row in [columns, *zip(*cells, strict=True)])


def first_date(feed):
    return frame_of(feed)["Date"][0].date()


@pytest.mark.parametrize(
    ("dates", "first"),
    [
        (["01/02/2024", "13/02/2024"], date(2024, 2, 1)),
        (["01/02/24", "2024-02-13", "2/13/2024 9:30 PM"], date(2024, 1, 2)),
        (["01.01.2024", "02.02.2024"], date(2024, 1, 1)),
        (["98/01/02", "98/01/03"], date(1998, 1, 2)),
        (["45313", "45314.5", "0"], date(2024, 1, 22)),
        (["45313", "13/02/2024", "1705915800"], date(2024, 1, 22)),
        (["0", "30", "45313", "90000"], date(1970, 1, 1)),
        (["01/02/2024", *["13/02/2024"] * 30, "02/13/2024"], date(2024, 2, 1)),
    ],
)
def test_the_column_settles_its_dates(dates, first):
    assert first_date(feed_of(table(dates, "1"))) == first


@pytest.mark.parametrize(
    ("amounts", "first"),
    [
        (["1.234", "5,5"], 1234),
        (["1.234", "5.5"], 1.234),
        (["1,234", "1.000.000"], 1.234),
        (["1,234", "1,000,000"], 1234),
        (["1.234", "0.125"], 1.234),
        (["(1.234 €)", "1 234,567"], -1234),
    ],
)
def test_the_column_settles_its_decimal_mark(amounts, first):
    assert frame_of(feed_of(table("2024-01-22", amounts)))["Amount"][0] == first


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (table(["01/02/2024", "03/04/2024"], "1"), r"'Date'.*'01/02/2024' \(0.csv:2\).*date_order"),
        (table(["13/02/2024", "02/13/2024"], "1"), r"'Date' disagrees.*date_order"),
        (table([f"24/01/{day:02}" for day in range(1, 20)], "1"), r"'Date'.*date_order"),
        (table("2024-01-22", ["1.234", "12"], ","), r"'Amount'.*'1.234'.*decimal"),
        (table("2024-01-22", ["1,234", "12"]), r"'Amount'.*'1,234'.*decimal"),
        (table("2024-01-22", ["1,5", "1.5", "1.234"]), r"'Amount' disagrees.*decimal"),
    ],
    ids=range(6),
)
def test_what_stays_ambiguous_is_never_guessed(content, message):
    with pytest.raises(OddlotError, match=message):
        frame_of(feed_of(content))
    assert frame_of(feed_of(content, formats={"decimal": ".", "date_order": "day-first"})).height >= 2


def test_other_columns_and_other_files_decide():
    unsure = table(["01/02/2024"], "1")
    assert first_date(feed_of(unsure, table(["02/13/2024"], "1"))) == date(2024, 1, 2)
    assert first_date(feed_of(table(["01/02/2024"], "1", Due="28/02/2024"))) == date(2024, 2, 1)
    with pytest.raises(OddlotError, match="date_order"):
        frame_of(feed_of(unsure, table(["02/13/2024"], "1"), table(["13/02/2024"], "1")))


def test_a_lone_comma_groups_thousands_and_says_so():
    feed = feed_of(table("2024-01-22", ["1,000", "250"], ","))
    assert frame_of(feed)["Amount"].to_list() == [1000, 250]
    assert "'Amount'" in feed.notes[0]
    assert feed.inference.findings() == {}


def test_a_setting_yields_only_to_a_column_that_plainly_contradicts_it():
    stray = feed_of(table(["01/02/2024"] * 9 + ["02/13/2024"], "1"), formats={"date_order": "day-first"})
    assert (first_date(stray), frame_of(stray)["Date"].null_count()) == (date(2024, 2, 1), 1)
    other = feed_of(table(["01/02/2024"] + ["02/13/2024"] * 3, "1"), formats={"date_order": "day-first"})
    assert first_date(other) == date(2024, 1, 2)
    assert "not the configured" in other.notes[0]


def test_evidence_counts_wherever_in_a_long_file_it_is(monkeypatch):
    monkeypatch.setattr(text, "MOST_BLOCK_BYTES", 1000)
    frame = frame_of(feed_of(table(["01/02/2024"] * 99 + ["02/13/2024"], ["1.234"] * 99 + ["1,5"])))
    assert (frame["Date"][0].month, frame["Amount"][0]) == (1, 1234)
    for late in (
        table("2024-01-22", ["1.5"] * 99 + ["1,5"] * 99),
        table(["13/02/2024"] * 99 + ["02/13/2024"] * 99, "1"),
    ):
        with pytest.raises(OddlotError, match="disagrees"):
            frame_of(feed_of(late))


def test_an_ambiguous_column_that_is_not_needed_stays_text():
    upload = ("a.csv", table(["01/02/2024"], "1.5").encode())
    assert read_table(upload, needed=["Amount"]).row(0) == ("01/02/2024", "x", 1.5)
    with pytest.raises(OddlotError, match="date_order"):
        read_table(upload)

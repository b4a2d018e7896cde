from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from itertools import product

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddlot._monitor.cells import TIME, canonical_text, parse_labels, parse_numbers, parse_times
from oddlot._monitor.settings.formats import Formats

PLAIN = Formats()
COMMA = Formats(decimal=",")
seeded = settings(derandomize=True, deadline=None, max_examples=30, database=None)

NUMBERS = {
    "1000": 1000, "-1.5": -1.5, "1e3": 1000, ".5": 0.5, "1.234": 1.234, "1,000": 1000, "1,000,000": 1e6,
    "250,000,000+": 2.5e8, "99,999,999,999,999,999,999.99999": 1e20, "12,34,567.5": 1234567.5, " 61,687.50 ": 61687.5,
    "£1,200.50": 1200.5, "-£18.5": -18.5, "£-18.5": -18.5, "(1,200)": -1200, "($5.00)": -5, "$(5.00)": -5,
    "12.50-": -12.5, "−3": -3, "1 234.5": 1234.5, "1\xa0234": 1234, "1'234.50": 1234.5, "USD 1,000": 1000,
    "1000 eur": 1000, "US$7": 7, "R$ 7": 7, "7 zł": 7, "5%": 0.05, "100 CR": -100, "100DR": 100, " £-   ": 0,
    "'12": 12, '="12"': 12, "\u200f₪ 12": 12, "Â£3": 3, "Ł3": 3, "１，２３４": 1234,
    **dict.fromkeys(["", " ", "-", "NaN", "inf", "1e999", "n/a", "1,5", "1,00", "0,123", "1.2.3", "1.234,5", "12 34"]),
    **dict.fromkeys(["INV 1042", "1.5M", "(5", "--5", "5-6", "2024-01-22", "12abc", ",", ".", "+"]),
}  # fmt: skip
COMMA_NUMBERS = {
    "1,5": 1.5, "1,234": 1.234, "1.234": 1234, "-1.234": -1234, "1.234.567,89": 1234567.89, "$106,89": 106.89,
    "1 234,5 €": 1234.5, "(1.234,00)": -1234, "1,5E+03": 1500, "1.5": 1.5, "0.123": 0.123, "1234.567": 1234.567,
    "€1.5": 1.5, "€1.234": 1234, "1,234.5": None, "1,234,567": None,
}  # fmt: skip
MORNING = datetime(2024, 1, 22, 9, 30, tzinfo=UTC)
MORNINGS = [
    "2024-01-22T09:30:00Z", "2024-01-22 09:30:00", "2024-01-22T09:30", "2024-01-22T09:30:00.000Z",
    "2024-01-22T11:30:00+02:00", "2024-01-22 04:00:00-0530", "2024-01-22 10:30:00+01", " 2024-01-22t09:30:00z ",
    "2024-01-22 09:30:00 UTC", "2024-01-22T10:30:00+01:00[Europe/Paris]", "2024-01-22T09:30:00.0000000",
    "2024/1/22 9:30", "20240122T093000Z", "20240122-09:30:00", "20240122093000", "1705915800", "1705915800.0",
    "1705915800000", "1705915800000000", "1705915800000000000", "1.7059158e9", " 1705915800", "22-Jan-24 09:30",
    "22-JAN-24 09.30.00.000000 AM", "22JAN2024:09:30:00", "Jan 22, 2024 9:30 AM", "Monday, 22nd January 2024 at 9:30",
    "Mon, 22 Jan 2024 09:30:00 GMT", "Mon Jan 22 04:30:00 EST 2024", "22. Januar 2024 09:30",
    "2024-01-22 09:30:00 +0000 UTC", "2024-01-22 09:30:00,000",
]  # fmt: skip
QUICK = ["22/01/2024 09:30", "2/1/69 12:30:00 AM", "22-Jan-68 9:30:00.5", "2024.1.22"]
NO_TIMES = [
    "", "soon", "2024-02-30", "2024-01-22 25:00:00", "2024-01-22T09:61:00Z", "9999-12-31", "0001-01-01T00:00:00Z",
    "01/02/2024", "22/01/2024", "09:30:00", "2024-01", "nan", "inf", "1e300", "20241399", "22 Foo 2024",
    "2024-01-22T09:30:0", "2024-01-22 13:00 pm",
]  # fmt: skip


def alone_and_together(parse, cells, formats):
    together = parse(pl.Series("x", cells, dtype=pl.String), formats)
    assert together.name == "x"
    assert together.to_list() == [parse(pl.Series([cell], dtype=pl.String), formats)[0] for cell in cells]
    return together.to_list()


@pytest.mark.parametrize(("spellings", "formats"), [(NUMBERS, PLAIN), (COMMA_NUMBERS, COMMA)])
def test_number_spellings(spellings, formats):
    assert dict(zip(spellings, alone_and_together(parse_numbers, list(spellings), formats), strict=True)) == spellings


def test_time_spellings():
    cells = [*MORNINGS, *NO_TIMES, None]
    read = dict(zip(cells, alone_and_together(parse_times, cells, PLAIN), strict=True))
    assert read == dict.fromkeys(cells) | dict.fromkeys(MORNINGS, MORNING)


@pytest.mark.parametrize(
    ("cell", "formats", "expected"),
    [
        ("01/02/2024", {"date_order": "day-first"}, "2024-02-01"),
        ("01/02/2024", {"date_order": "month-first"}, "2024-01-02"),
        ("1.2.99 12:05 am", {"date_order": "day-first"}, "1999-02-01T00:05"),
        ("24/01/22", {"date_order": "year-first"}, "2024-01-22"),
        ("01/25/2024", {"date_order": "day-first"}, None),
        ("45313.5", {"time_numbers": "excel"}, "2024-01-22T12:00"),
        ("45313,5", {"time_numbers": "excel", "time_zone": "Asia/Jerusalem"}, "2024-01-22T10:00"),
        ("0", {"time_numbers": "excel"}, None),
        ("1705915800", {"time_numbers": "excel", "time_zone": "Asia/Tokyo"}, "2024-01-22T09:30"),
        ("45313", {}, "1970-01-01T12:35:13"),
        ("20240122", {}, "2024-01-22"),
        ("20240122", {"time_numbers": "epoch"}, "1970-08-23T06:15:22"),
        ("2024-03-31 01:30:00", {"time_zone": "Europe/London"}, "2024-03-31T01:30"),
        ("2024-10-27 01:30:00", {"time_zone": "Europe/London"}, "2024-10-27T00:30"),
        ("2016-12-31T23:59:60Z", {}, "2017-01-01"),
    ],
)
def test_formats_decide_times(cell, formats, expected):
    expected = expected and datetime.fromisoformat(expected).replace(tzinfo=UTC)
    assert alone_and_together(parse_times, ["junk", cell], Formats(**formats)) == [None, expected]


def test_the_type_of_a_column_changes_nothing():
    def typed(value, *kinds):
        return [pl.Series([value]).cast(kind) for kind in kinds] + [pl.Series([Decimal(str(value))])]

    for cells in typed(1.1, pl.Float64, pl.Float32, pl.String):
        assert parse_numbers(cells, PLAIN).to_list() == [1.1]
    for cells in [*typed(7, pl.Int8, pl.Float32, pl.String), pl.Series([" 7.0 "]), pl.Series([Decimal("7.00")])]:
        assert parse_labels(cells).to_list() == ["7"]
    for cells in typed(1705915800, pl.Int64, pl.Float64, pl.String):
        assert parse_times(cells, PLAIN).to_list() == [MORNING]
    tokyo = Formats(time_zone="Asia/Tokyo")
    for cell in (date(2024, 1, 22), datetime(2024, 1, 22), "2024-01-22", 20240122):
        assert parse_times(pl.Series([cell]), tokyo).to_list() == [datetime(2024, 1, 21, 15, tzinfo=UTC)]


@pytest.mark.parametrize("cell", [None, True, [1], {"a": 1}, b"\xff", timedelta(1), float("nan")])
def test_cells_of_other_types_are_unreadable(cell):
    for cells in (pl.Series([cell]), pl.Series([cell]).clear()):
        numbers, times = parse_numbers(cells, PLAIN), parse_times(cells, PLAIN)
        assert (numbers.dtype, times.dtype, parse_labels(cells).dtype) == (pl.Float64, TIME, pl.String)
        assert numbers.count() == times.count() == 0


def test_labels_keep_what_tells_them_apart():
    assert parse_labels(pl.Series(["007", "1.10", " a\xa0b ", " ", "NA"])).to_list() == [
        "007",
        "1.10",
        "a b",
        None,
        "NA",
    ]
    assert parse_labels(pl.Series([1e16, 7.5, float("nan")])).to_list() == ["10000000000000000", "7.5", None]


def test_canonical_values_mean_the_same_under_any_formats():
    numbers, times = pl.Series([1.234, -12.345, 1000.0, 1e-7, 1e20]), pl.Series([MORNING])
    for mark, order, kind in product(".,", ("day-first", "month-first", "year-first"), ("epoch", "excel")):
        formats = Formats(decimal=mark, date_order=order, time_numbers=kind, time_zone="Asia/Tokyo")
        for spell in (lambda cells: cells, canonical_text):
            assert parse_numbers(spell(numbers), formats).equals(numbers)
            assert parse_times(spell(times), formats).equals(times)


@seeded
@given(
    st.lists(
        st.tuples(
            st.integers(-(10**13), 10**13),
            st.sampled_from(["", "G", " ", "'", "\u202f"]),
            st.sampled_from(["{}", "£{}", "{} €", " {} ", "CHF {}"]),
            st.sampled_from(["-{}", "({})", "{}-"]),
        ),
        min_size=1,
    ),
    st.sampled_from([".,", ",."]),
)
def test_any_mix_of_written_amounts_is_read_back(amounts, marks):
    def spell(cents, group, dress, negative):
        digits = f"{abs(cents) / 100:_.2f}".replace(".", marks[0]).replace("_", group.replace("G", marks[1]))
        return (negative if cents < 0 else "{}").format(dress.format(digits))

    read = parse_numbers(pl.Series([spell(*amount) for amount in amounts]), Formats(decimal=marks[0]))
    assert read.to_list() == [amount[0] / 100 for amount in amounts]


@seeded
@given(
    st.lists(
        st.tuples(
            st.datetimes(datetime(1975, 1, 1), datetime(2068, 1, 1)),
            st.sampled_from(["%Y-%m-%d", "{}/%Y", "{}/%y", "%d-%b-%y", "%B %d, %Y", "%a %d %b %Y"]),
            st.sampled_from([" %H:%M:%S.%f", "T%H:%M:%S.%f%z", " %I:%M:%S.%f %p"]),
            st.integers(-47, 52),
        ),
        min_size=1,
    ),
    st.sampled_from([("day-first", "%d/%m"), ("month-first", "%m/%d")]),
)
def test_any_mix_of_written_times_is_read_back(written, order):
    def spell(time, day, clock, quarters):
        zone = timezone(timedelta(minutes=15 * quarters * ("%z" in clock)))
        return time.replace(tzinfo=UTC).astimezone(zone).strftime(day.format(order[1]) + clock)

    read = parse_times(pl.Series([spell(*time) for time in written]), Formats(date_order=order[0]))
    assert read.to_list() == [time[0].replace(tzinfo=UTC) for time in written]


@seeded
@given(st.data())
def test_a_damaged_cell_is_read_alike_whatever_its_neighbours(data):
    formats = Formats(date_order="day-first")
    for parse, spellings in ((parse_times, [*MORNINGS[:7], *QUICK]), (parse_numbers, list(NUMBERS))):
        good = data.draw(st.sampled_from(spellings))
        at = data.draw(st.integers(0, len(good)))
        damaged = good[:at] + data.draw(st.sampled_from(["", *"069 +-.,:٣"])) + good[at + 1 :]
        read = alone_and_together(parse, [good, damaged], formats)
        # A leading tab leaves a cell to the general reading.
        assert parse(pl.Series([f"\t{good}", f"\t{damaged}"]), formats).to_list() == read

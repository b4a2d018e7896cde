"""`aliases`, `ignore` and `time_of_day` mean the same for files, frames and messages."""

import io
from datetime import UTC, datetime, time

import polars as pl
import pytest

from oddlot._monitor.cells import parse_times
from oddlot._monitor.cells.times import with_time_of_day
from oddlot._monitor.config import parse_config
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.kafka.decoding import JsonDecoder
from oddlot._monitor.records import type_records
from oddlot._monitor.settings.formats import Formats
from oddlot._replay.publish import json_lines
from oddlot._replay.reading import FeedFiles
from oddlot._replay.replaying import _frame_batches

FIELDS = {"time": "Date", "values": ["Spend"]}
FRAME = pl.DataFrame(
    {
        "Date": ["2024-01-22"] * 3,
        "Time": ["15:00:00", "09:30:00", None],
        "Spend": [1.5, None, None],
        "Amount": [None, 2, 3],
        "meta.loaded": ["a", "b", "c"],
        "metal": ["x", "y", "z"],
    }
)


def batch_from(source, config):
    if source == "frame":
        return next(_frame_batches(FRAME, config, sort=False))
    if source in ("messages", "published"):
        feed = FeedFiles(("a.csv", FRAME.write_csv().encode()), config, whole=True)
        messages = json_lines(FRAME if source == "messages" else next(feed.frames()))
        return type_records(JsonDecoder.configured(config).decode(messages).raw, config, list)
    content = io.BytesIO()
    getattr(FRAME, f"write_{source}")(content)
    return next(FeedFiles(("a", content.getvalue()), config).batches())


@pytest.mark.parametrize("source", ["csv", "parquet", "ndjson", "frame", "messages", "published"])
def test_every_source_follows_the_settings(source):
    fields = FIELDS | {"time_of_day": "Time", "aliases": {"Spend": ["Amount"]}, "ignore": ["Meta"]}
    batch = batch_from(source, parse_config({"fields": fields, "formats": {"time_zone": "Asia/Tokyo"}}))
    assert batch.records["value0"].to_list() == [1.5, 2, 3]
    assert batch.records["time"].dt.strftime("%d %R").to_list() == ["22 06:00", "22 00:30", "21 15:00"]
    assert sorted(batch.cells.names) == ["Date", "Spend", "Time", "metal"]


def test_sorting_goes_by_the_time_of_day():
    config = parse_config({"fields": {"time": "Date", "time_of_day": "Time", "values": ["Amount"]}})
    files = FeedFiles(("a.csv", FRAME.write_csv().encode()), config, sort=True)
    for batches in (files.batches(), _frame_batches(FRAME, config, sort=True)):
        assert next(batches).records["value0"].to_list() == [3, 2, None]


@pytest.mark.parametrize(
    "clock",
    [
        "09:30",
        "9:30:00 AM",
        "093000",
        93000,
        "0930",
        "11:30+02:00",
        time(9, 30),
        datetime(1899, 12, 31, 9, 30),
        19 / 48,
    ],
)
def test_a_time_of_day_has_many_spellings(clock):
    dates = parse_times(pl.Series(["2024-01-22"]), Formats())
    assert with_time_of_day(dates, pl.Series([clock]), Formats())[0] == datetime(2024, 1, 22, 9, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("cell", "hour"), [("2024-01-22;09:00:00", 9), ("20240122;090000", 9), ("01/22/2024 as of 01/19/2024", 0)]
)
def test_brokers_times_are_read(cell, hour):
    config = parse_config({"fields": FIELDS})
    frame = next(FeedFiles(("a.csv", ("Date,Symbol,Spend\n" + f"{cell},A,5.5\n" * 9).encode()), config).frames())
    assert frame["Date"].to_list() == [datetime(2024, 1, 22, hour, tzinfo=UTC)] * 9


@pytest.mark.parametrize("aliases", [{"Spend": ["a"], "b": ["a"]}, {"b": ["Spend"]}])
def test_an_alias_means_one_column(aliases):
    with pytest.raises(OddlotError, match="alias"):
        parse_config({"fields": FIELDS | {"aliases": aliases}})

"""Drafts for exports as banks, brokers and councils write them."""

import io
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from oddlot._monitor.settings.formats import Formats
from oddlot._replay.profiling import draft_from_files
from oddlot._replay.profiling.wording import account
from oddlot._replay.reading import FeedFiles

COUNT = 600
CHANCE = np.random.default_rng(5)
TIMES = pl.Series([datetime(2024, 1, 10, 9, tzinfo=UTC) + timedelta(minutes=37 * n) for n in range(COUNT)])
PAYMENTS = pl.DataFrame({"Date": TIMES.dt.date(), "Spend": CHANCE.lognormal(5, 0.5, COUNT).round(2)})


def drafted(*frames, write="write_csv"):
    files = []
    for number, frame in enumerate(frames):
        getattr(frame, write)(content := io.BytesIO())
        files.append((f"month{number}", content.getvalue()))
    draft = draft_from_files(files, Formats())
    return draft, pl.concat(batch.records for batch in FeedFiles(files, draft.config).batches())


@pytest.mark.parametrize(
    ("clock", "write"),
    [
        (TIMES.dt.strftime("%H:%M"), "write_csv"),
        (TIMES.dt.strftime("%I:%M:%S %p"), "write_csv"),
        (TIMES.dt.strftime("%H%M%S"), "write_csv"),
        (TIMES.dt.time(), "write_parquet"),
        (TIMES.dt.time(), "write_excel"),
    ],
)
def test_a_date_and_a_time_of_day_are_joined(clock, write):
    frame = PAYMENTS.with_columns(clock.reverse().alias("Settlement time"), Time=clock, Duration=pl.lit("00:03:00"))
    draft, records = drafted(frame, write=write)
    assert (draft.config.fields.time_of_day, draft.config.fields.values) == ("Time", ["Spend"])
    assert records["time"].to_list() == TIMES.to_list()


@pytest.mark.parametrize("spelling", ["%Y-%m-%d;%H:%M:%S", "%m/%d/%Y %H:%M as of 01/02/2024"])
def test_a_brokers_time_is_found(spelling):
    _, records = drafted(PAYMENTS.with_columns(Date=TIMES.dt.strftime(spelling), Symbol=pl.lit("AAA")))
    assert records["time"].to_list() == TIMES.to_list()


@pytest.mark.parametrize("names", [("Outflow", "Inflow"), ("Soll", "Haben")])
def test_an_amount_that_is_mostly_zero_is_kept(names):
    is_in = pl.int_range(COUNT) % 30 == 0
    sides = [
        pl.when(side).then("Spend").otherwise(0).alias(name) for side, name in zip((~is_in, is_in), names, strict=True)
    ]
    assert drafted(PAYMENTS.select("Date", *sides, Fee=0.0))[0].config.fields.values == list(names)


@pytest.mark.parametrize("name", ["MCC", "Product", "Account No", "Konto"])
@pytest.mark.parametrize("value", ["Spend", "Wert"])
def test_a_numeric_code_is_a_segment(name, value):
    kinds = CHANCE.integers(1, 21, COUNT)
    frame = PAYMENTS.select("Date", pl.Series(name, kinds * 100), (pl.col("Spend") * 2.0 ** (kinds % 7)).alias(value))
    fields = drafted(frame)[0].config.fields
    assert (fields.segment, fields.values) == ([name], [value])


def test_a_currency_that_only_later_files_have_is_a_segment():
    later = PAYMENTS.with_columns(
        Currency=pl.when(pl.int_range(COUNT) % 150 == 9).then(pl.lit("HUF")).otherwise(pl.lit("GBP"))
    )
    assert drafted(*[PAYMENTS] * 9, later)[0].config.fields.segment == ["Currency"]


def test_a_renamed_column_gets_an_alias():
    first = PAYMENTS.with_columns(Entity=pl.lit("X"), Units=pl.lit(2))
    second = first.rename({"Date": "Paid on", "Spend": "Amount"}).drop("Units").with_columns(Balance=pl.lit(9e5))
    draft, records = drafted(first, first, second)
    assert draft.config.fields.aliases == {"Date": ["Paid on"], "Spend": ["Amount"]}
    assert records["value0"].to_list() == PAYMENTS["Spend"].to_list() * 3
    assert not records["reason"].count()


def test_findings_come_before_one_note_on_all_the_files():
    lines = account(drafted(*[pl.concat([PAYMENTS, PAYMENTS.clear(1)])] * 12)[0])
    (note,) = [line for line in lines if "blank row" in line]
    assert lines.index(note) > lines.index('values      ["Spend"]') and "Likewise in 11 more files" in note

"""Columns that alone tell the copies of a record apart."""

import tomllib
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import oddlot
from oddlot._monitor.settings.formats import Formats
from oddlot._replay.profiling import draft_from_files
from oddlot._replay.profiling.wording import as_toml

COUNT = 600
ROW = pl.int_range(pl.len())
TRADES = pl.DataFrame(
    {
        "Trade ID": [f"T{number:05}" for number in range(COUNT)],
        "Trade time": [datetime(2024, 1, 10, 9) + timedelta(minutes=37 * number) for number in range(COUNT)],
        "Amount": np.random.default_rng(5).lognormal(5, 0.5, COUNT).round(2),
    }
)
RELOADED = pl.concat([TRADES[:500], TRADES[470:]])
LOADED_AT = pl.datetime(2024, 2, 1) + pl.duration(hours=ROW // 100)
IS_COPY = ~pl.col("Trade ID").is_first_distinct()


def drafted(frame, folder):
    frame.write_csv(folder / "feed.csv")
    return tomllib.loads(as_toml(draft_from_files(folder / "feed.csv", Formats())))


@pytest.mark.parametrize(
    "stamps",
    [
        {"x": LOADED_AT},
        {"loaded_at": pl.datetime(2024, 2, 1) + pl.duration(seconds=ROW)},
        {"x": ROW // 100 + 17, "y": pl.format("{}.csv", (ROW // 100).hash())},
    ],
)
@pytest.mark.parametrize("sampled", [200, COUNT * 2])
def test_a_loaders_columns_are_ignored_so_that_duplicates_show(stamps, sampled, tmp_path, monkeypatch):
    monkeypatch.setattr("oddlot._replay.reading.whole.SAMPLE_ROWS", sampled)
    config = drafted(RELOADED.with_columns(**stamps), tmp_path)
    assert (config["fields"]["id"], config["fields"]["ignore"]) == ("Trade ID", list(stamps))
    assert oddlot.replay(tmp_path / "feed.csv", config).summary["duplicate"] == 30


@pytest.mark.parametrize(
    "frame",
    [
        TRADES.with_columns(loaded_at=LOADED_AT),  # Nothing shows what it is.
        pl.concat([TRADES[:500], TRADES[499:]]).with_columns(x=LOADED_AT),
        RELOADED.with_columns(pl.col("Amount") + IS_COPY, x=LOADED_AT),
        RELOADED.with_columns(pl.col("Trade time") + pl.duration(days=IS_COPY.cast(int))),
        RELOADED.with_columns(executed=LOADED_AT),
        RELOADED.with_columns(x=pl.datetime(2023, 2, 1) + pl.duration(hours=ROW // 100)),
        RELOADED.with_columns(x=pl.when(ROW < 500).then(pl.lit("pending")).otherwise(pl.lit("settled"))),
        pl.concat([TRADES, TRADES]).sort("Trade ID").with_columns(x=1 + ROW % 2),  # Two legs.
        RELOADED.sort("Trade ID").with_columns(x=pl.col("Trade time") + pl.duration(days=30 + ROW % 7 * 30)),
    ],
)
def test_a_column_that_may_be_the_senders_own_is_followed(frame, tmp_path):
    assert "ignore" not in drafted(frame, tmp_path)["fields"]

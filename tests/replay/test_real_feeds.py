"""How much the monitor says about real feeds, with and without a planted fault."""

from datetime import datetime, timedelta

import polars as pl
import pytest

import oddlot
from tests.feeds import during, scaled
from tests.support import shared


def stream(name):
    return pl.read_parquet(shared(f"data/streams/{name}.parquet")), shared(f"data/streams/{name}.toml")


def test_the_real_fx_day_is_accounted_for():
    day = "data/raw/CFTC_CUMULATIVE_FOREX_2024_01_22"
    result = oddlot.replay(shared(f"{day}.zip"), shared(f"{day}.toml"))
    assert result.summary["received"] == len(result.scores) == 30_243
    assert result.summary["scored"] > 27_000
    assert result.summary["rejected"] == len(result.rejects)


@pytest.mark.parametrize("name", ["fx", "credit_2024", "retail_h1"])
def test_untouched_streams_raise_few_alerts(name):
    feed, config = stream(name)
    result = oddlot.replay(feed, config)
    assert 0 < result.scores["alert"].mean() <= 0.003  # Certain errors, which these have, come on top of the rate.
    if name == "credit_2024":
        weekdays = feed["time"].dt.date().unique().dt.weekday().le(5).sum()
        assert len(result.incidents) / weekdays <= 3


@pytest.mark.parametrize("sort", [False, True])
def test_an_index_roll_and_a_holiday_open_few_incidents(sort):
    result = oddlot.replay(shared("data/raw/credit_days"), shared("data/raw/credit_days.toml"), sort=sort)
    assert result.incidents["opened_at"].dt.date().value_counts()["count"].max() <= 10


@pytest.mark.parametrize(("reporter", "start"), [("BBSF", (4, 17)), ("TWSF", (6, 11))])
@pytest.mark.parametrize("kind", ["shift", "silence", "duplicates"])
def test_a_fault_of_one_day_opens_one_incident_of_its_kind(kind, reporter, start):
    feed, config = stream("credit_2024")
    start = datetime(2024, *start)
    that_day = start, start + timedelta(days=1)
    faulty = (pl.col("platform") == reporter) & during(*that_day)
    planted = {
        "shift": scaled(feed, faulty, 0.001, "amount"),
        "silence": feed.filter(~faulty),
        "duplicates": pl.concat(
            feed.filter(part) for part in (pl.col("time") < that_day[1], faulty, pl.col("time") >= that_day[1])
        ),
    }[kind]
    incidents = oddlot.replay(planted.filter(pl.col("time") < start + timedelta(days=3)), config).incidents
    found = incidents.filter(pl.col("opened_at").dt.date() == start.date(), kind=kind)
    assert found["reporter"].to_list() == [reporter]


def test_a_year_of_credit_reports_shows_its_few_changes_in_columns():
    result = oddlot.replay(shared("data/feeds/credits_2024.parquet"), shared("data/feeds/credits_2024.toml"))
    changes = result.incidents.filter(kind="column")
    assert len(changes) <= 10
    assert changes.filter(reporter="TPSE", field="Fixed rate-Leg 2")["began_at"].dt.month().to_list() == [5]

import json

import numpy as np
import polars as pl
import pytest

from oddlot._monitor.checks.columns import state
from oddlot._monitor.checks.columns.check import ColumnCheck
from oddlot._monitor.engine import Engine, core
from oddlot._replay.replaying import replay
from tests.feeds import FIELDS, Run, assert_same, configured, day, during, interrupted, trades, working_hours

ROW = pl.int_range(pl.len())
FROM_DAY_8 = pl.col("time") >= day(8)
NORTH = FROM_DAY_8 & (pl.col("bank") == "North")


@pytest.fixture(autouse=True)
def alone(monkeypatch):
    monkeypatch.setattr(core, "CHECKS", [ColumnCheck])


@pytest.fixture(scope="module")
def feed():
    feed = trades(working_hours(12, per_hour=60))
    random = np.random.default_rng(1)
    return feed.with_columns(
        venue=pl.Series(random.choice(["XOFF", "BILT", "XXXX"], len(feed), p=[0.6, 0.3, 0.1])),
        fee=pl.format("${}", pl.Series(random.lognormal(3, 1, len(feed)).round(2))),
        expiry=(pl.col("time") + pl.duration(days=ROW % 90)).dt.date().cast(pl.String),
        strike=pl.when(ROW % 3 == 0).then("rate"),
    )


def changed(feed, where, **columns):
    return feed.with_columns(
        pl.when(where).then(new).otherwise(name if name in feed else None).alias(name) for name, new in columns.items()
    )


CHANGES = {
    "emptied": ({"rate": None}, "'rate' is empty in the last 50 records, and was filled in all"),
    "emptied, not configured": ({"expiry": None}, "'expiry' is empty"),
    "emptied, sparse": ({"strike": None}, "'strike' is empty"),
    "unreadable": ({"rate": pl.lit("#N/A")}, "'rate' holds no readable number in its last 20 cells, such as '#N/A'"),
    "unreadable date": ({"expiry": pl.lit("00/00/00")}, "'expiry' holds no readable time"),
    "renamed": ({"rate": None, "fx": "rate"}, "'rate' seems to have been renamed: the last 50 records have 'fx'"),
    "nested": ({"venue": None, "venue.mic": "venue"}, "'venue' seems to have been nested"),
    "new code": ({"venue": pl.col("venue").replace("BILT", "OTC")}, "'venue' has moved to the new code 'OTC': 'BILT'"),
    "new symbol": ({"fee": pl.col("fee").str.replace("$", "€", literal=True)}, "'fee' has moved to a new symbol"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_one_reporters_change_is_one_incident(feed, change):
    columns, words = CHANGES[change]
    (incident,) = Run(changed(feed, NORTH, **columns)).of_kind("column")
    assert (incident["reporter"], incident["field"]) == ("North", next(iter(columns)))
    assert words in incident["cause"]
    assert day(7) < incident["began_at"] < day(8, 12) and day(8) < incident["opened_at"] < day(11)


@pytest.mark.parametrize("column", ["time", "rate", "pair", "id", "bank"])
def test_a_column_renamed_for_everyone_is_one_incident(feed, column):
    run = Run(feed[:3_000]).feed(feed[3_000:].rename({column: "other"}), size=700)
    (incident,) = run.of_kind("column")
    assert f"{column!r} seems to have been" in incident["cause"] or f"{column!r} is empty" in incident["cause"]
    assert (incident["reporter"], incident["records"]) == (None, len(feed) - 3_000)


@pytest.mark.parametrize(
    ("emptied", "rule", "incidents"),
    [
        (["venue"], {"required": True}, 0),
        (["venue"], {"required": True, "when_filled": "expiry"}, 1),
        (["venue"], {"pattern": "[A-Z]+"}, 1),
        (["time"], {"pattern": "[A-Z]+"}, 0),
        (FIELDS["values"], {"pattern": "[A-Z]+"}, 0),
    ],
)
def test_an_emptied_column_is_left_to_the_incident_that_it_has_already(feed, emptied, rule, incidents):
    run = Run(changed(feed, NORTH, **dict.fromkeys(emptied)), configured(rules=[{"field": "venue"} | rule]))
    assert len(run.of_kind("column")) == incidents


def test_a_required_column_that_everyone_empties_is_the_whole_feeds_change(feed):
    feed, config = changed(feed, FROM_DAY_8, venue=None), configured(rules=[{"field": "venue", "required": True}])
    (incident,) = Run(feed, config).of_kind("column")
    assert incident["reporter"] is None
    assert Run(feed[:3_000], config).feed(feed[3_000:], size=333).of_kind("column") == [incident]


def test_a_value_that_a_message_nests_is_reported(feed):
    rows = [json.loads(line) for line in feed[:2_000].write_ndjson().splitlines()]
    rows[1_000:] = [row | {"leg1": {"v": row["leg1"]}} if row["bank"] == "East" else row for row in rows[1_000:]]
    result = replay(("a.jsonl", "\n".join(map(json.dumps, rows)).encode()), {"fields": FIELDS})
    (cause,) = result.incidents.filter(kind="column", reporter="East")["cause"]
    assert "'leg1' seems to have been nested: the last 20 records have 'leg1.v' in its place" in cause


def test_a_column_that_is_never_readable_is_reported_at_once():
    run = Run(trades(40, banks=["North"]).with_columns(rate=pl.format("{} per unit", "rate")))
    (incident,) = run.of_kind("column")
    assert "'rate' is filled, but none of its first 5 cells can be read" in incident["cause"]
    assert incident["records"] == 40


@pytest.mark.parametrize(
    ("where", "columns"),
    [
        (ROW % 400 < 240, {"rate": None}),  # Bursts of a product that has none.
        (ROW % 4 > 0, {"rate": pl.lit("n/a")}),
        (NORTH, {"rate": pl.col("rate").cast(pl.String)}),
        (NORTH & (ROW % 3 == 0), {"venue": pl.lit("NEW")}),  # One more code is no move.
        (NORTH, {"venue": pl.lit("BILT")}),
        (pl.lit(True), {"year": 2023 + FROM_DAY_8.cast(pl.Int64)}),
        (NORTH, {"added": pl.lit("x")}),
    ],
)
def test_ordinary_variety_is_no_change(feed, where, columns):
    assert not Run(changed(feed, where, **columns)).of_kind("column")


def test_an_ignored_column_is_not_followed(feed):
    assert not Run(changed(feed, NORTH, expiry=None), configured({"ignore": ["expiry"]})).of_kind("column")


def test_an_incident_lasts_as_long_as_its_change(feed):
    outage = during(day(7), day(9)) & (pl.col("bank") == "North")
    (incident,) = Run(changed(feed, outage, rate=None)).of_kind("column")
    assert incident["records"] == len(feed.filter(outage))
    assert day(9) < incident["closed_at"] < day(9, 10)


def test_a_later_change_has_its_own_incident_and_one_can_be_accepted(feed):
    feed = changed(changed(feed, (pl.col("time") > day(3)) & (pl.col("bank") == "North"), rate=None), NORTH, fee=None)
    run = Run(feed.filter(pl.col("time") < day(10)))
    first, second = run.of_kind("column")
    run.add(run.engine.accept_level(first["incident_id"]))
    run.feed(feed.filter(pl.col("time") >= day(10)))
    assert [(each["field"], each["closed_at"] is None) for each in run.of_kind("column")] == [
        ("rate", False),
        (second["field"], True),
    ]


def test_batches_restarts_and_the_order_of_columns_change_nothing(feed):
    feed = changed(feed, NORTH, rate=None, fx="rate", venue=pl.col("venue").str.to_lowercase())
    feed = changed(feed, during(day(3), day(5)) & (pl.col("bank") != "East"), expiry=pl.lit("?"), leg2=None)
    whole = Run(feed)
    assert len(whole.of_kind("column")) == 2
    assert_same(whole, interrupted(feed[:, ::-1], configured(), 3))


def test_reporters_beyond_the_limit_cost_no_memory(feed, monkeypatch):
    monkeypatch.setattr(state, "MOST_TRACKS", 100)
    feed = changed(changed(feed, NORTH, rate=None), (ROW > 500) & (ROW % 2 == 0), bank=ROW.cast(pl.String))
    run = Run(feed, engine=Engine(configured()))
    assert len(run.of_kind("column")) == 1
    assert len(run.engine.views()["column_changes.tracks.codes"]) < 150

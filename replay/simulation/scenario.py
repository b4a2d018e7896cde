"""The simulated feed's configuration, and where its faults are."""

import tomllib
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import count
from typing import Any

import polars as pl

from oddlot._monitor.config import Config, parse_config
from oddlot._replay.simulation.errors import PLANTED, RECORD_ERRORS, plant_record_errors
from oddlot._replay.simulation.faults import Fault, followed_up, plant, plant_corrections
from oddlot._replay.simulation.market import BANKS, START, as_delivered, simulate

WEEK = timedelta(weeks=1)
HABIT = "wrong product"
ERROR_SHARE = 0.002
STEPPING_PAIRS = ("USD/ILS", "USD/JPY", "GBP/USD")  # In turn: a price that stepped every week would be no news.
CONFIG_TOML = """\
[fields]
id = "UTI"
time = "EXECUTION_TIMESTAMP"
reported = "REPORTING_TIMESTAMP"
reporter = "BANK_NAME"
segment = [["CCY1", "CCY2"], "PRODUCT"]
values = ["AMOUNT1", "AMOUNT2", "RATE"]
action = "ACTION"
reference = "ORIGINAL_UTI"

[[rules]]
field = "PRODUCT"
required = true

[reporters]
""" + "".join(f'"{bank.name}" = {{ time_zone = "{bank.time_zone}" }}\n' for bank in BANKS)


def feed_config(**sections: Any) -> Config:
    """The feed's configuration, with whole sections added or replaced: `feed_config(alerts={"rate": 0.01})`."""
    table = tomllib.loads(CONFIG_TOML)
    table["fields"]["ignore"] = [PLANTED]  # The engine must not see the answers.
    return parse_config(table | sections)


def faults_of_week(week: int, start: datetime = START) -> list[Fault]:
    """Every lasting fault, once. Week 0 has none, so that each bank's rhythm can be learned."""
    if week == 0:
        return []

    def span(day: int, hour: int, hours: int) -> tuple[datetime, datetime]:
        begins = start + week * WEEK + timedelta(days=day, hours=hour)
        return begins, begins + timedelta(hours=hours)

    london, jerusalem, new_york, berlin, singapore, tokyo = (bank.name for bank in BANKS[:6])
    nightly = next(bank.name for bank in BANKS if bank.nightly)
    steps_before, turn = divmod(week - 1, len(STEPPING_PAIRS))
    stepping, euro = ({"CCY1": pair[:3], "CCY2": pair[4:]} for pair in (STEPPING_PAIRS[turn], "EUR/USD"))
    step, forever = 1 / 1.08 if steps_before % 2 else 1.08, 24 * 365 * 100
    return [
        Fault("resent file", *span(0, 1, 3), singapore),
        Fault("unit shift", *span(0, 8, 3), jerusalem, ("AMOUNT1", "AMOUNT2"), 0.001),
        Fault("silence", *span(0, 14, 5), new_york),
        Fault("rejects", *span(1, 1, 3), tokyo),
        Fault("missed file", *span(1, -2, 24), nightly),
        Fault("market step", *span(1, 9, forever), None, ("RATE", "AMOUNT2"), step, stepping),
        Fault("broken rule", *span(1, 14, 1), berlin, ("PRODUCT",)),
        Fault("late reports", *span(2, 2, 3), singapore),
        Fault("stale rate", *span(2, 7, 10), london, ("RATE", "AMOUNT2"), segment=euro),
        Fault("volume surge", *span(2, 14, 2), new_york, factor=8),
    ]


def faulty_weeks(per_day: int = 4_000, seed: int = 0, start: datetime = START) -> Iterator[pl.DataFrame]:
    """The feed with its faults, a week at a time and without end. `start` is a Monday's midnight in UTC."""
    config, faults = feed_config(), list[Fault]()
    for week in count():
        monday = start + week * WEEK
        faults = [fault for fault in faults if fault.end > monday] + faults_of_week(week, start)
        true = plant(as_delivered(simulate(7, per_day, seed, monday)), config, faults)
        warm = pl.col(config.fields.time) >= start + timedelta(days=1)
        spoiled = plant_record_errors(true, config, ERROR_SHARE, [seed, week], where=warm)
        noticed = pl.col(PLANTED).is_in(RECORD_ERRORS) & pl.col("UTI").str.contains("[0-2]$")
        yield _with_a_habit(plant_corrections(spoiled, true.unique("UTI"), config, noticed))


def _with_a_habit(week: pl.DataFrame) -> pl.DataFrame:
    """One bank books its yen swaps as forwards, and soon corrects most of them."""
    is_wrong = (pl.col("BANK_NAME") == BANKS[5].name) & (pl.col("CCY1") + pl.col("CCY2") == "USDJPY")
    is_wrong &= (pl.col("PRODUCT") == "FORWARD") & pl.col(PLANTED).is_null()
    week = week.with_columns(pl.when(is_wrong).then(pl.lit(HABIT)).otherwise(PLANTED).alias(PLANTED))
    noticed = (pl.col(PLANTED) == HABIT) & pl.col("UTI").str.contains("[0-7]$")
    right = {"PRODUCT": pl.lit("SWAP"), "ACTION": pl.lit("CORR"), PLANTED: pl.lit("correction")}
    return followed_up(week, feed_config(), noticed, lambda rows: rows.with_columns(**right))


def faulty_feed(weeks: int = 2, per_day: int = 4_000, seed: int = 0) -> tuple[pl.DataFrame, list[Fault]]:
    """The feed, with each spoiled row marked in the column PLANTED, and its lasting faults."""
    frames = faulty_weeks(per_day, seed)
    faults = [fault for week in range(weeks) for fault in faults_of_week(week)]
    return pl.concat([next(frames) for _ in range(weeks)]), faults

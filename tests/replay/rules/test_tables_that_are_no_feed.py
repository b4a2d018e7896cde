import tomllib

import numpy as np
import polars as pl
import pytest

import oddlot
from oddlot._monitor.config import parse_config
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.settings.formats import Formats
from oddlot._replay.profiling import draft_from_files
from oddlot._replay.profiling.wording import account, as_toml
from tests.replay.rules.tables import clinics, mistyped, times

RULES_ALONE = {"fields": {"time": "", "values": []}, "rules": [{"field": "code", "allowed": ["A"]}]}


def drafted(table):
    draft = draft_from_files(("table.csv", table.write_csv().encode()), Formats())
    assert account(draft)[0].startswith(f"Read {len(table):,} rows")
    return tomllib.loads(as_toml(draft))


@pytest.mark.parametrize("time", ["", "when"])
def test_typos_are_found_without_times_or_amounts(time):
    table, typos = mistyped(clinics(1), 1)
    table = table.with_columns(when=times(len(table))) if time else table
    config = drafted(table)
    assert config["fields"] == {"time": time, "values": []}
    found = oddlot.replay(("table.csv", table.write_csv().encode()), config, sort=True)
    cells = set(found.alerts.select("serial", "field").rows())
    assert len(cells & typos) > 0.95 * max(len(cells), len(typos))
    assert found.summary["unscored"] == len(table) and set(found.incidents["kind"]) == {"rule"}


@pytest.mark.parametrize(
    ("name", "first", "step"),
    [
        ("Phone", 1_705_000_000, 997),
        ("Created number", 1_705_000_000, 997),
        ("Kontakt", 2_053_000_000 + 10**9, 997),
        ("Kunde", 1_000_000_000, 2_000_003),
        ("Beleg", 1_705_000_000, 1),
    ],
)
def test_a_phone_number_or_an_id_is_no_time(name, first, step):
    with pytest.raises(OddlotError, match="No column holds dates"):
        drafted(pl.DataFrame({name: first + step * np.arange(300), "Amount": np.arange(300) + 0.5}))


def test_epochs_need_no_name():
    table = pl.DataFrame({"t": 1_705_000_000 + 997 * np.arange(300), "Amount": np.arange(300) + 0.5})
    assert drafted(table)["fields"]["time"] == "t"


@pytest.mark.parametrize("sort", [False, True])
def test_a_frame_is_held_to_rules_alone(sort):
    found = oddlot.replay(pl.DataFrame({"code": ["A", "B", "A"]}), RULES_ALONE, sort=sort)
    assert found.alerts.select("serial", "time").rows() == [(1, None)]


def test_a_backtest_needs_a_feed():
    with pytest.raises(OddlotError, match=r"needs `fields\.time` and `fields\.values`"):
        oddlot.backtest(("table.csv", b"code\nA\nB\n"), RULES_ALONE)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"fields": {"time": "t", "values": []}}, "no .*rules"),
        ({"fields": {"time": "", "values": ["v"]}}, "only if `values` is"),
        (RULES_ALONE | {"rules": [{"field": "code", "unique_within": "1d"}]}, "needs `fields.time`"),
    ],
)
def test_what_cannot_work_without_times_or_values_is_refused(config, cause):
    with pytest.raises(OddlotError, match=cause):
        parse_config(config)

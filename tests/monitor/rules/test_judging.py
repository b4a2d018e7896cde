"""Rules that judge each record on its own, as a user writes them."""

import tomllib
from datetime import date, timedelta

import polars as pl
import pytest

import oddlot
from oddlot._monitor.config import load_config
from oddlot._monitor.errors import OddlotError
from tests.feeds import MONDAY, Run, configured, trades

LEAST = '[fields]\ntime = "time"\nvalues = ["amount"]\n[[rules]]\n'


def breaches(rule, formats=None, **columns):
    """The sentence for each row that breaks a rule on the column `x`."""
    feed = trades(len(columns["x"])).with_columns(pl.Series(name, cells) for name, cells in columns.items())
    config = configured(rules=[{"field": "x"} | tomllib.loads(rule.replace(";", "\n"))], formats=formats or {})
    alerts = Run(feed, config).alerts
    assert set(alerts["detector"]) <= {"rule"} and set(alerts["field"]) <= {"x"}
    return dict(alerts.select("serial", "explanation").rows())


@pytest.mark.parametrize(
    ("rule", "cells", "broken"),
    [
        ("above = 0", ["1", "0", "(5)", None], [1, 2]),
        ("below = 0", [-1.0, 0.0], [1]),
        ('forbidden = ["N/A", 0, 0.5]', ["N/A", "0.00", "0.50", "1", None], [0, 1, 2]),
        ("min = 0; forbidden = [0, 1000]", ["1,000", "$0", "1,001", None], [0, 1]),
        ("forbidden = [7]", ["7", "007"], [0]),
        ("forbid_nines = true", ["999,999,999", "$9,999,999.99", "99,999.99", "1999999999", "99999999.00"], [0, 1, 4]),
        ("forbid_nines = true", [999_999_999.0, 1e9, 99999999999999999999.99999, 0.0, -9.9999999999], [0, 2, 4]),
        ("allowed = [true, false]", ["TRUE", "false", "USD"], [2]),
        ('pattern = "[A-Z]{2}-[0-9]+|none"', ["AB-1", "AB-1x", "xnone", "none", None], [1, 2]),
        ('spellings = ["Lisbon", "Series 41"]', ["Lisbon", "Lisbno", "LISBON", "Porto", "Series 42", None], [1, 2]),
        ('standard = "lei"', ["5493001KJTIIGC8Y1R12", "5493001KJTIIGC8Y1R13", "98", None], [1, 2]),
        ('standard = "isin"', ["US0378331005", "US0378331006"], [1]),
        ('standard = "cusip"', ["037833100", "037833101"], [1]),
        ('standard = "iban"', ["GB82 WEST 1234 5698 7654 32", "GB82WEST12345698765433"], [1]),
        ('standard = "bic"', ["DEUTDEFF", "DEUTDEFF500", "DEUT1EFF"], [2]),
        ('standard = "currency"', ["USD", "CNH", "XAU", "usd", "EUD", None], [3, 4]),
        ('standard = "country"', ["GB", "DEU", "UK"], [2]),
    ],
)
def test_one_cell(rule, cells, broken):
    found = breaches(rule, x=cells)
    assert list(found) == broken
    assert all(cells[row].removesuffix(".00") in found[row] for row in broken if isinstance(cells[row], str))


def test_conditions_choose_the_records():
    columns = {"x": [None] * 4, "kind": ["Option", "Option", "Swap", None], "spread": ["0.5", None, "2", "3"]}
    assert breaches('required = true; when.kind = "Option"; when_filled = "spread"', **columns) == {
        0: "x is empty, but must be filled in when spread is 0.5 and kind is “Option”."
    }
    assert list(breaches('required = true; unless.kind = ["Swap", "Option"]', **columns)) == [3]


def test_a_sentence_gives_the_first_test_that_fails():
    assert breaches('name = "Size"; required = true; min = 1000', x=["soon", "-5", None]) == {
        0: "Size: x is “soon”, but must be a number.",
        1: "Size: x is -5, but must be at least 1,000.",
        2: "Size: x is empty, but must be filled in.",
    }


@pytest.mark.parametrize(
    ("rule", "first", "second", "is_broken"),
    [
        ('compare = ">="', "2026-01-05", "2026-01-05 10:40:00", False),
        ('compare = ">="', "2026-01-05T00:00:00", "2026-01-05 10:40:00", False),
        ('compare = ">="', "2026-01-04", "2026-01-05 10:40:00", True),
        ('compare = ">="', "2026-01-05 10:39:00", "2026-01-05 10:40:00", True),
        ('compare = ">="', date(2026, 1, 5), "2026-01-05 10:40:00", False),
        ('compare = "<="', "2026-01-05 23:00:00", "2026-01-05", False),
        ('compare = "=="', "2026-01-05 23:00:00", "2026-01-05", False),
        ('compare = ">"', "2026-01-05 10:00:00", "2026-01-05", True),
        ('compare = ">"', "2026-01-05 10:00:00", "2026-01-05 00:00:00", False),
        ('compare = ">="; grace = "1d"', "2026-01-04", "2026-01-05 10:40:00", False),
        ('compare = ">="; grace = "1d"', "2026-01-03", "2026-01-05 00:40:00", True),
        ('compare = "<="', "n/a", "2026-01-05", False),
    ],
)
def test_times_compare_at_the_coarser_grain(rule, first, second, is_broken):
    assert bool(breaches(f'{rule}; other = "y"', x=[first], y=[second])) == is_broken


def test_a_day_is_that_of_the_configured_zone():
    rule, columns = 'compare = ">="; other = "y"', {"x": ["2026-01-04"], "y": ["2026-01-05T01:00:00Z"]}
    assert breaches(rule, **columns)
    assert not breaches(rule, {"time_zone": "America/New_York"}, **columns)


def test_a_file_with_a_same_day_expiry(tmp_path):
    rows = [
        f"2026-01-05 10:4{i}:00,100,{expiry}" for i, expiry in enumerate(["2026-01-05", "2026-01-04", "2027-01-05"])
    ]
    (tmp_path / "a.csv").write_text("\n".join(["time,amount,expiry", *rows]))
    config = tomllib.loads(LEAST + 'field = "expiry"\ncompare = ">="\nother = "time"')
    assert list(oddlot.replay(tmp_path / "a.csv", config).alerts["explanation"]) == [
        "expiry is 2026-01-04, but must be no earlier than time, which is 2026-01-05 10:41:00."
    ]


def test_sums():
    columns = {
        "x": ["120", "120.01", "1,200", "5"],
        "net": ["100"] * 4,
        "tax": ["25", "25", "25", None],
        "off": [5] * 4,
    }
    assert breaches('sum = ["net", "tax"]; minus = "off"', **columns) == {
        2: "x is 1,200, but net + tax − off is 100 + 25 − 5 = 120."
    }


def test_products():
    columns = {"x": ["21,000", "5", "-20,000", "1,000+", "0"], "quantity": [10] * 5, "price": ["2,000.5"] * 5}
    rule = 'product = ["quantity", "price"]; tolerance = 0.1'
    assert list(breaches(rule, **columns)) == [1, 2, 4]
    assert breaches(f"{rule}; ignore_sign = true; unless.x = 0", **columns) == {
        1: "x is 5, but quantity × price is 10 × 2,000.5 = 20,005."
    }


def test_a_code_list_lies_beside_the_configuration(tmp_path):
    (tmp_path / "codes.csv").write_text('\ufeff007,first\n"A,B",second\n')
    (tmp_path / "oddlot.toml").write_text(LEAST + 'field = "x"\nallowed_file = "codes.csv"')
    feed = pl.DataFrame({"time": MONDAY, "amount": 1, "x": ["007", "7", "A,B", None]})
    alerts = Run(feed, load_config(tmp_path / "oddlot.toml")).alerts
    assert alerts["explanation"].to_list() == ["x is 7, but must be listed in codes.csv."]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"allowed_file": "nowhere.txt"}, "cannot read `allowed_file`"),
        ({"pattern": "a)(b"}, "is not a regular expression"),
        ({"standard": "isbn"}, "'lei'"),
        ({"min": 0, "tolerance": 0.1}, "`tolerance` needs `sum` or `product`"),
        ({"sum": ["x", "y"]}, "from itself"),
        ({"above": 2, "max": 1}, "`above` is above `max`"),
        ({"when": {"kind": "a"}}, "a rule needs"),
    ],
)
def test_a_wrong_rule_is_refused(rule, message):
    with pytest.raises(OddlotError, match=message):
        configured(rules=[{"field": "x", **rule}])


def test_each_rule_makes_one_incident_for_each_reporter():
    times = pl.Series([MONDAY + timedelta(days=days) for days in range(40)])
    feed = trades(times, banks=["North", "South"]).with_columns(x=-1, y=pl.lit(None, pl.String))
    run = Run(feed, configured(rules=[{"field": "x", "min": 0}, {"field": "y", "required": True}]))
    incidents = {(each["reporter"], each["field"]): each["records"] for each in run.of_kind("rule")}
    assert len(run.of_kind("rule")) == 4
    assert incidents == {(bank, field): count for bank, count in feed["bank"].value_counts().rows() for field in "xy"}

"""What `init` drafts from tables whose errors are known, and what a replay then finds."""

import tomllib
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from stdnum import isin

import oddlot
from oddlot._monitor.settings.formats import Formats
from oddlot._replay.profiling import Draft, draft_from_files
from oddlot._replay.profiling.columns import Choice
from oddlot._replay.profiling.rules import DraftedRule, sampling
from oddlot._replay.profiling.rules import draft as drafting
from oddlot._replay.profiling.wording import account, as_toml
from tests.replay.rules.tables import clinics, mistyped, times

ROW = pl.int_range(pl.len())
COUNT = 4_000


def changed(table, rows, **cells):
    where = ROW.is_in(rows) if isinstance(rows, list) else rows
    return table.with_columns(pl.when(where).then(cell).otherwise(name).alias(name) for name, cell in cells.items())


def drafted(table, folder):
    """The draft, its rules as read back from its file, and the (row, column) of each breach in a replay."""
    table.write_csv(path := folder / "feed.csv")
    draft = draft_from_files(path, Formats())
    config = tomllib.loads(as_toml(draft))
    alerts = oddlot.replay(path, config).alerts.filter(detector="rule")
    assert len(alerts) == sum(rule.broken for rule in draft.rules)
    return draft, config["rules"], set(alerts.select("serial", "field").rows())


def swaps(seed=0):
    random = np.random.default_rng(seed)
    product, when = random.choice(["Swap", "Option", "Basis swap"], COUNT, p=[0.7, 0.28, 0.02]), times(COUNT)
    securities = [f"US{number:09}" + isin.calc_check_digit(f"US{number:09}") for number in range(7_000, 7_040)]
    table = pl.DataFrame(
        {
            "trade id": [f"T{row:06}" for row in range(COUNT)],
            "action": "NEWT",
            "original id": pl.Series([None] * COUNT, dtype=pl.String),
            "time": when,
            "bank": random.choice(["North", "South", "East"], COUNT),
            "product": product,
            "isin": random.choice(securities, COUNT),
            "currency": random.choice(["USD", "EUR"], COUNT),
            "quantity": random.integers(10, 900, COUNT),
            "price": random.lognormal(4, 0.3, COUNT).round(2),
            "strike": pl.Series(random.lognormal(4, 0.3, COUNT).round(2)).set(pl.Series(product != "Option"), None),
            "spread": pl.Series(random.normal(0, 0.01, COUNT).round(5)).set(
                pl.Series(random.random(COUNT) < 0.6), None
            ),
            "expiry": (
                when + pl.Series([timedelta(days=int(days)) for days in random.integers(0, 300, COUNT)])
            ).dt.date(),
        }
    )
    return table.with_columns(
        (pl.col("quantity") * pl.col("price")).round(2).alias("notional"),
        pl.when(pl.col("spread").is_not_null()).then(pl.lit("decimal")).alias("spread notation"),
    )


def test_each_planted_error_in_trades_is_found_and_nothing_else(tmp_path):
    table = swaps()
    option, spread = (table[name].is_not_null().arg_true()[-1] for name in ("strike", "spread"))
    errors = {
        (10, "notional"): pl.lit(999_999_999.0),
        (20, "notional"): -pl.col("notional"),
        (30, "notional"): pl.lit(5.0),
        (40, "expiry"): pl.date(2014, 1, 31),
        (50, "isin"): pl.lit("US0000070000"),
        (60, "currency"): pl.lit("EUD"),
        (70, "bank"): pl.lit(None),
        (option, "strike"): pl.lit(None),
        (spread, "spread notation"): pl.lit(None),
    }
    for (row, name), cell in errors.items():
        table = changed(table, [row], **{name: cell})
    draft, rules, found = drafted(table, tmp_path)
    assert found == set(errors)
    assert len(rules) <= drafting.MOST_WITH_UNBROKEN
    assert "# Held in 99.97% of 4,000 records; 1 breaks it.\n# For example, in T000060: currency is “EUD”" in as_toml(
        draft
    )
    assert any("T000010" in line for line in account(draft)[:8])


def test_a_legitimate_kind_of_record_breaks_no_rule(tmp_path):
    is_basis = pl.col("product") == "Basis swap"
    table = changed(swaps(), is_basis & (ROW % 8 == 0), price=-pl.col("price"), notional=pl.col("notional") * 7)
    table = changed(table, is_basis & (ROW % 8 != 0), notional=pl.col("notional") * 3)
    _, rules, found = drafted(
        changed(table, table["product"].eq("Swap").arg_true()[:1].to_list(), notional=5.0), tmp_path
    )
    assert [field for _, field in found] == ["notional"]
    assert next(rule for rule in rules if "product" in rule)["unless"] == {"product": ["Basis swap"]}


def test_rules_keep_to_the_actions_that_meet_them(tmp_path):
    original = pl.format("T{}", (ROW - 1).cast(pl.String).str.zfill(6))
    table = changed(swaps(), ROW % 10 == 1, action=pl.lit("CORR"), **{"original id": original})
    table = changed(table, ROW % 10 == 3, action=pl.lit("TERM"), strike=None, **{"original id": original})
    table = changed(table, ROW % 10 == 5, action=pl.lit("EROR"), bank=None, notional=-1.0, **{"original id": original})
    _, rules, found = drafted(changed(table, [101], **{"original id": None}), tmp_path)
    assert found == {(101, "original id")}
    strike = next(rule for rule in rules if rule["field"] == "strike" and "required" in rule)
    assert strike["when"] == {"product": ["Option"], "action": ["NEWT", "CORR"]}


def invoices():
    random = np.random.default_rng(1)
    suppliers, net = random.integers(0, 200, COUNT), random.lognormal(6, 1, COUNT).round(2)
    names = ["".join(random.choice(list("abdeilmnorstu"), 9)).title() + " Ltd" for _ in range(200)]
    table = pl.DataFrame(
        {
            "id": np.arange(COUNT) + 1,
            "date": times(COUNT),
            "due date": (times(COUNT) + timedelta(days=30)).dt.to_string("%d/%m/%Y"),
            "supplier code": [f"S{number:04}" for number in suppliers],
            "supplier name": [names[number] for number in suppliers],
            "invoice": [f"INV-{number:06}" for number in random.permutation(COUNT)],
            "net": net,
            "tax": (net * random.choice([0, 0.05, 0.2], COUNT)).round(2),
        }
    )
    return table.with_columns(total=(pl.col("net") + pl.col("tax")).round(2))


def test_each_planted_error_in_invoices_is_found_and_nothing_else(tmp_path):
    table = changed(invoices(), [500], **{name: pl.col(name).get(300) for name in invoices().columns[3:]})
    table = changed(table, [600, 700], total=pl.col("total") + 9)
    table = changed(table, [3_000], **{"supplier name": pl.col("supplier name").str.replace(" Ltd", " Holdings")})
    table = changed(table, [3_500], **{"due date": pl.lit("25/01/2023")})
    draft, _, found = drafted(table, tmp_path)
    assert found == {(500, "invoice"), (600, "total"), (700, "total"), (3_000, "supplier name"), (3_500, "due date")}
    assert draft.config.formats.date_order == "day-first"


def test_equal_lines_of_one_invoice_are_no_repeats(tmp_path):
    table = invoices().with_columns(centre=pl.lit("Sales"))
    lines = table[::100].with_columns(id=pl.col("id") + COUNT, centre=pl.lit("Legal"))
    assert not drafted(pl.concat([table, lines]).sort("date"), tmp_path)[2]


@pytest.mark.parametrize("seed", [4, 5])
def test_typos_in_names_and_codes(seed, tmp_path):
    table, typos = mistyped(clinics(seed), seed)
    _, _, found = drafted(table.with_columns(time=times(len(table)), amount=ROW * 1.5 + 100), tmp_path)
    assert len(found & typos) >= 0.95 * len(typos)
    assert len(found - typos) <= 0.02 * len(found)


def test_a_draft_is_toml_whatever_the_names_of_columns_and_files():
    keys = {"field": "Betrag", "required": True, "when": {"Währung": ["€"], "סוג": ["a"], "a.b": ["c"]}}
    choice = Choice("aliases", {"Größe": ["size"]}, "the file a\n[store]\nurl = 'x'\n#.csv has it")
    config = tomllib.loads(as_toml(Draft([choice], rules=[DraftedRule(keys, 100, 0, None, None)])))
    assert config == {"fields": {"aliases": choice.value}, "alerts": {"rate": 0.001}, "rules": [keys]}


def test_codes_that_are_merely_alike_are_no_typos(tmp_path):
    pairs = np.random.default_rng(2).choice(
        ["USD/INR", "USD/IDR", "EUR/USD", "GBP/JPY"], COUNT, p=[0.5, 0.002, 0.496, 0.002]
    )
    assert not drafted(swaps().with_columns(pair=pairs), tmp_path)[2]


def test_counts_are_of_all_records_though_the_search_is_in_a_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_ROWS", 1_000)
    table = changed(swaps(), ROW % 400 == 0, currency=pl.lit('a"\n[[rules]]\x7f'))
    draft, _, found = drafted(table, tmp_path)
    assert [(rule.judged, rule.broken) for rule in draft.rules if rule.broken] == [(COUNT, 10)] and len(found) == 10


@pytest.mark.parametrize(
    ("name", "whole", "bound"),
    [("Share price", 100, None), ("Shares", 100, None), ("Weight", 100, None), ("Pct", 100, 100), ("Factor", 1, 1)],
)
def test_only_a_part_of_a_whole_gets_its_bound_and_one_wrong_sign_does_not_hide_it(name, whole, bound, tmp_path):
    random = np.random.default_rng(1)
    columns = {"Date": times(900), "Amount": random.lognormal(5, 1, 900), name: whole * random.uniform(0.2, 0.99, 900)}
    table = changed(pl.DataFrame(columns), [7] if bound else [], **{name: -pl.col(name)})
    rules = drafted(table, tmp_path)[1]
    assert next((rule["max"] for rule in rules if "max" in rule), None) == bound


def test_two_sums_are_no_twins_for_their_small_terms_being_mostly_zero(tmp_path):
    random = np.random.default_rng(2)
    fee, tax = (random.uniform(1, 9, 900).round(2) * (random.random(900) < 0.2) for _ in range(2))
    goods = random.lognormal(6, 1, 900).round(2)
    table = pl.DataFrame({"Date": times(900), "Goods amount": goods, "Fee amount": fee, "Tax amount": tax})
    table = table.with_columns(Net=(goods + fee).round(2), Total=(goods + fee + tax).round(2))
    rules = drafted(table, tmp_path)[1]
    assert {rule["field"] for rule in rules if "sum" in rule} == {"Net", "Total"}

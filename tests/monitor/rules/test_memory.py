"""Rules that judge a record by earlier ones."""

from datetime import timedelta

import numpy as np
import polars as pl

from oddlot._monitor.engine import Engine
from oddlot._monitor.rules import memory
from tests.feeds import MONDAY, Run, assert_same, configured, interrupted, trades

ONE_NAME = {"field": "name", "determined_by": "code"}
ONCE = {"field": "invoice", "unique_with": ["leg1"], "unique_within": "30d"}


def sentences(run):
    return dict(run.alerts.filter(detector="rule").select("serial", "explanation").rows())


def test_a_code_keeps_its_commonest_name():
    names = ["Acne", "Acme", "Acme", "Acme", "Other", "Acne", None, "Acne"]
    feed = trades(8).with_columns(name=pl.Series(names), code=pl.Series([7, 7, 7, 7, 8, 7, 7, 7]))
    for size in (1, 8):
        assert sentences(Run(feed, configured(rules=[ONE_NAME]), size)) == {
            5: "name is “Acne”, but 3 of the 4 earlier records with code 7 have “Acme”.",
            7: "name is “Acne”, but 3 of the 5 earlier records with code 7 have “Acme”.",
        }


def test_what_is_wrong_on_its_face_alerts_once_and_is_not_remembered():
    feed = trades(5).with_columns(name=pl.Series(["Acne", "Acne", "Acme", "Acme", "Acne"]), code=7)
    run = Run(feed, configured(rules=[ONE_NAME | {"spellings": ["Acme"]}]))
    assert run.alerts["serial"].to_list() == [0, 1, 4]


def invoices(days, **columns):
    feed = trades(pl.Series([MONDAY + timedelta(days=day) for day in days]), banks=["North"])
    feed = feed.with_columns(invoice=pl.lit("A-1"), leg1=pl.lit("1,000"))
    return feed.with_columns(pl.Series(name, cells) for name, cells in columns.items())


def test_a_repeat_within_the_period_names_the_earlier_record():
    feed = invoices([0, 1, 29, 60], leg1=["1,000", "999", "1000.00", "1,000"])
    assert sentences(Run(feed, configured(rules=[ONCE]))) == {
        2: "invoice “A-1” and leg1 1000 came already in record T0 of 2024-03-04 00:00 UTC, within 30 days of this one."
    }


def test_corrections_and_rebookings_are_no_repeats():
    actions, originals = ["NEWT", "EROR", "NEWT", "CORR", "NEWT"], [None, "T0", None, "T2", None]
    feed = invoices(range(5), action=actions, original=originals, invoice=["A-1", None, "A-1", "A-1", "A-1"])
    config = configured({"action": "action", "reference": "original"}, rules=[ONCE])
    assert list(sentences(Run(feed, config))) == [4]


def test_memory_is_bounded_and_the_same_whatever_the_batches_and_restarts(monkeypatch):
    monkeypatch.setattr(memory, "EVICT_EVERY", 64)
    random, count = np.random.default_rng(1), 9_000
    codes = np.arange(count) // 20 + random.integers(0, 30, count)
    names = np.where(random.random(count) < 0.1, random.integers(0, 3, count), codes)
    feed = trades(count).with_columns(code=codes, name=names, invoice=np.arange(count) - random.integers(0, 300, count))
    config = configured(rules=[ONE_NAME, ONCE | {"unique_with": []}], limits={"rule_keys": 100})
    whole = Run(feed, config)
    assert min(whole.alerts.filter(detector="rule")["field"].value_counts()["count"]) > 300
    assert_same(whole, interrupted(feed, config, 3))
    kept = [np.count_nonzero(keys) for name, keys in whole.engine.views().items() if name.endswith("keys.keys")]
    assert 0 < max(kept[-2:]) <= 164


def test_memory_outlives_a_change_to_other_rules():
    feed = trades(4).with_columns(name=pl.Series(["Acme", "Acme", "Acme", "Acne"]), code=7)
    state = Run(feed[:3], configured(rules=[ONE_NAME])).engine.snapshot()
    engine = Engine(configured(rules=[{"field": "code", "min": 0}, ONE_NAME | {"name": "One name"}]))
    engine.restore(state)
    assert list(sentences(Run(feed[3:], engine=engine))) == [3]

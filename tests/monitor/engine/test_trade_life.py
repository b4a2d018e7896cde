"""An alert's status is true, whatever later happens to its trade."""

from datetime import timedelta

import polars as pl
import pytest

from oddlot._monitor.engine import Engine, core
from tests.feeds import Run, assert_same, configured, interrupted, trades

RIGHT, WRONG = 3.7, 3_700.0
OWN_ID = {"values": ["rate"], "action": "action", "reported": "sent"}
BY_REFERENCE = OWN_ID | {"reference": "original"}
PAST = trades(1_500).select(
    *("id", "time", "bank", "pair", "rate"),
    action=pl.lit("NEWT"),
    original=pl.lit(None, pl.String),
    sent="time",
    book=pl.lit("rates"),
    desk=pl.lit("London"),
)
NOW = PAST["time"][-1]


def feed_of(steps, by_reference=False):
    """The past, then a record of the trade X for each (action, rate) or (action, rate, other cells)."""
    rows = []
    for number, (action, rate, *cells) in enumerate(steps):
        row = PAST.row(-1, named=True) | {"id": "X", "bank": "North", "pair": "USD/ILS", "rate": rate, "action": action}
        if by_reference and action != "NEWT":
            row |= {"id": f"X{number}", "original": "X"}
        rows.append(row | {"sent": NOW + timedelta(seconds=number)} | dict(*cells))
    return pl.concat([PAST, pl.DataFrame(rows, PAST.schema)])


def life(*steps, by_reference=False, **sections):
    """The same whether the records come together, or one by one with restarts."""
    config, feed = configured(BY_REFERENCE if by_reference else OWN_ID, **sections), feed_of(steps, by_reference)
    together, apart = Run(feed, config), Run(PAST, config)
    for record in feed[len(PAST) :].iter_slices(1):
        state, apart.engine = apart.engine.snapshot(), Engine(config, context=True)
        apart.engine.restore(state)
        apart.feed(record)
    assert_same(together, apart)
    return together


def statuses(run):
    return run.alerts.filter(pl.col("serial") >= len(PAST))["status"].to_list()


@pytest.mark.parametrize("by_reference", [False, True])
@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([("NEWT", WRONG), ("CORR", WRONG)], ["open"]),
        ([("NEWT", WRONG), ("CORR", WRONG), ("MODI", RIGHT)], ["corrected"]),
        ([("NEWT", WRONG), ("TERM", WRONG)], ["open"]),
        ([("NEWT", RIGHT), ("TERM", WRONG)], ["open"]),
        ([("NEWT", RIGHT), ("TERM", RIGHT / 1_000)], []),
        ([("NEWT", RIGHT), ("MODI", RIGHT / 1_000)], ["open"]),
        ([("NEWT", RIGHT), ("CORR", 3.71), ("MODI", WRONG)], ["open"]),
        ([("NEWT", RIGHT), ("MODI", WRONG), ("CORR", RIGHT)], ["corrected"]),
        ([("NEWT", RIGHT), ("CANC", None), ("NEWT", WRONG)], ["open"]),
        ([("NEWT", WRONG), ("EROR", None), ("REVI", WRONG)], ["open"]),
        ([("NEWT", WRONG), ("EROR", None), ("REVI", RIGHT)], ["corrected"]),
        ([("NEWT", WRONG), ("EROR", None), ("REVI", None)], ["open"]),
        ([("NEWT", WRONG), ("MODI", None, {"book": "new"})], ["open"]),
        ([("NEWT", WRONG), ("CORR", None)], ["corrected"]),
        ([("NEWT", WRONG), ("EROR", None, {"time": None})], ["cancelled"]),
        ([("NEWT", WRONG), ("MODI", None, {"pair": None, "desk": None, "book": "new"})], ["open"]),
    ],
)
def test_the_status_follows_the_trade(steps, expected, by_reference):
    run = life(*steps, by_reference=by_reference)
    assert statuses(run) == expected
    assert run.summary["rejected"] == run.summary["duplicate"] == 0


def test_a_report_that_replaces_one_cancelled_long_ago_is_open():
    assert statuses(life(("CANC", None), ("NEWT", WRONG))) == ["open"]


def test_a_modification_without_values_that_overtakes_its_original_puts_nothing_right():
    assert statuses(life(("MODI", None), ("NEWT", WRONG), by_reference=True)) == ["open"]


def test_an_alert_from_before_the_engine_followed_trades_is_not_raised_again():
    config, feed = configured({"action": "action"}), trades(1_500).with_columns(action=pl.lit("NEWT"))
    wrong = feed[-1].with_columns(pl.col("rate") * 100)
    past, engine = Run(pl.concat([feed[:-1], wrong]), config), Engine(config, context=True)
    engine.restore(past.engine.snapshot(), forget=["precedents"])
    engine.followed.load(Engine(config).followed.snapshot())
    engine.followed.recall(stored := past.alerts.filter(record_id=wrong["id"][0]))
    later = Run(wrong.with_columns(action=pl.lit("CORR")), engine=engine)
    assert later.alerts.is_empty() and later.table("corrections").is_empty()
    later.feed(feed[-1].with_columns(action=pl.lit("MODI")))
    assert later.table("corrections")["alert_id", "status"].rows() == [(stored["alert_id"].item(), "corrected")]


def test_a_corrected_alert_shows_the_old_and_the_new_value():
    (alert,) = life(("NEWT", WRONG), ("MODI", RIGHT)).alerts.filter(record_id="X").to_dicts()
    assert (alert["cell"], alert["corrected_to"], alert["resolved_at"]) == ("3700", "3.7", NOW)
    (alert,) = life(("CORR", RIGHT), ("NEWT", WRONG), by_reference=True).alerts.filter(record_id="X").to_dicts()
    assert (alert["status"], alert["corrected_to"]) == ("corrected", "3.7")


def test_a_rule_is_put_right_by_either_of_its_columns():
    rules = [{"field": "book", "compare": "!=", "other": "desk"}]
    broken = ("NEWT", RIGHT, {"desk": "rates"})
    assert life(broken, ("CORR", RIGHT), rules=rules).alerts["status", "corrected_to"].row(-1) == (
        "corrected",
        "desk: London",
    )
    assert statuses(life(broken, ("CORR", 3.71, {"desk": "rates"}), rules=rules)) == ["open"]


def test_valuations_are_counted_and_passed_over():
    run = life(("VALU", None), ("maru", WRONG), ("VALU", None, {"time": None}), ("EROR", None))
    assert run.table("scores")["status"][-4:].to_list() == ["unscored"] * 4
    assert not statuses(run) and not run.of_kind("rejects")


def test_an_amendment_is_neither_late_nor_a_duplicate_unless_it_repeats_the_whole_record():
    old = {"time": NOW - timedelta(days=30), "sent": NOW}
    run = life(("MODI", RIGHT, old), ("MODI", RIGHT, old | {"book": "credit"}), ("MODI", RIGHT, old))
    assert run.table("scores")["status"][-3:].to_list() == ["scored", "scored", "duplicate"]
    assert not run.of_kind("late")


def test_other_codes_can_be_configured_and_outrank_the_defaults():
    codes = {"modify": ["M"], "cancel": ["TERM"]}
    assert statuses(life(("NEWT", WRONG), ("m", RIGHT), corrections=codes)) == ["corrected"]
    assert statuses(life(("NEWT", WRONG), ("TERM", None), corrections=codes)) == ["cancelled"]


def test_what_a_correction_changed_is_given_by_column_with_its_delay():
    later = {"time": NOW + timedelta(minutes=30), "desk": "Paris", "book": "RATES"}
    changes = life(("NEWT", RIGHT), ("CORR", 3.71, later), ("CORR", 5.0), by_reference=True).table("changes")
    assert changes.drop("time").rows() == [("X", len(PAST), "North", "desk", 1_800)]


def test_an_alert_outlives_its_records_place_in_the_memory(monkeypatch):
    monkeypatch.setattr(core, "SWEEP", 256)
    life_of_x = feed_of([("NEWT", WRONG), ("CORR", RIGHT)], by_reference=True)
    meanwhile = PAST.with_columns(id=pl.format("again {}", "id"))
    feed, config = (
        pl.concat([life_of_x[:-1], meanwhile, life_of_x[-1]]),
        configured(BY_REFERENCE, limits={"ids": 1_000}),
    )
    run = Run(feed, config)
    assert run.alerts.filter(record_id="X")["status"].to_list() == ["corrected"]
    assert len(run.engine.snapshot()["records.records.id"]) < 250 + 256
    assert_same(run, interrupted(feed, config, 1))

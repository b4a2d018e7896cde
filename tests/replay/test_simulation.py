from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from oddlot._monitor.config import parse_config
from oddlot._replay.simulation import (
    BANKS,
    PLANTED,
    PLANTERS,
    RECORD_ERRORS,
    START,
    Fault,
    faults_of_week,
    faulty_feed,
    feed_config,
    plant,
    plant_record_errors,
    simulate,
)
from oddlot._replay.simulation.errors import Legs, find_legs
from oddlot._replay.simulation.market import as_delivered

CONFIG = feed_config()
TIME = pl.col("EXECUTION_TIMESTAMP")


@pytest.fixture(scope="module")
def clean():
    return simulate()


def fault_of(kind):
    return next(fault for fault in faults_of_week(1) if fault.kind == kind)


def test_the_seed_decides_the_feed(clean):
    assert_frame_equal(simulate(), clean)
    assert not simulate(seed=1).head().equals(clean.head())


def test_the_clean_feed_is_consistent(clean):
    assert set(CONFIG.columns) == set(clean.columns)
    assert clean["UTI"].is_unique().all()
    assert clean["EXECUTION_TIMESTAMP"].is_sorted()
    assert clean.select((pl.col("AMOUNT1") * pl.col("RATE") - pl.col("AMOUNT2")).abs().max()).item() < 0.01
    assert len(clean) == pytest.approx(10 * 4_000, rel=0.1)


def test_banks_differ_in_size_and_keep_their_own_hours(clean):
    sizes = clean["BANK_NAME"].value_counts()["count"]
    assert len(sizes) == 12
    assert sizes.max() > 100 * sizes.min()
    for bank in BANKS:
        local = clean.filter(BANK_NAME=bank.name)["EXECUTION_TIMESTAMP"].dt.convert_time_zone(bank.time_zone).dt
        assert local.weekday().max() <= 5
        assert local.hour().is_between(7, 17).mean() > 0.8


def test_many_amounts_are_round(clean):
    assert 0.3 < (clean["AMOUNT1"] % 100_000 == 0).mean() < 0.75


def test_rates_drift_and_join_across_spans():
    def euro(day):
        return simulate(1, start=START + timedelta(days=day)).filter(CCY1="EUR", CCY2="USD", PRODUCT="SPOT")["RATE"]

    assert euro(0)[-1] == pytest.approx(euro(1)[0], rel=0.003)
    assert 0.003 < pl.Series([euro(day).median() for day in range(0, 140, 7)]).std() < 0.1


def test_a_span_without_trades_keeps_its_columns(clean):
    assert simulate(1, per_day=0).schema == clean.schema


def test_record_errors_change_exactly_the_marked_rows(clean):
    spoiled = plant_record_errors(clean, CONFIG, share=0.01, where=START + timedelta(days=3) < TIME)
    changed = (spoiled.select(CONFIG.fields.values) != clean.select(CONFIG.fields.values)).select(
        pl.any_horizontal(pl.all())
    )
    assert changed.to_series().equals(spoiled[PLANTED].is_not_null())
    assert set(spoiled[PLANTED].drop_nulls()) == set(RECORD_ERRORS)
    assert spoiled.filter(START + timedelta(days=3) >= TIME)[PLANTED].is_null().all()


def test_legs_are_found_whatever_their_names_and_order(clean):
    frame = clean.select(t=TIME, pair=pl.col("CCY1") + pl.col("CCY2"), x="RATE", y="AMOUNT2", z="AMOUNT1")
    config = parse_config({"fields": {"time": "t", "segment": ["pair"], "values": ["x", "y", "z"]}})
    assert find_legs(frame, config) == Legs(1, 2, rate=0)
    assert find_legs(frame.with_columns(pl.col("y").reverse()), config) is None


def test_only_errors_that_make_sense_are_planted():
    frame = pl.DataFrame({"t": [START] * 3_000, "v": [5.0, -5.0, 0.0, None] * 750})
    spoiled = plant_record_errors(frame, parse_config({"fields": {"time": "t", "values": ["v"]}}), share=0.5)
    assert set(spoiled[PLANTED].drop_nulls()) == {"unit error", "placeholder"}
    assert (spoiled["v"] == 0).sum() == spoiled["v"].null_count() == 750


@pytest.mark.parametrize("kind", PLANTERS)
def test_a_fault_changes_its_own_rows_and_no_others(clean, kind):
    fault = fault_of(kind)
    planted, covered = plant(clean, CONFIG, [fault]), fault.covers(CONFIG)
    assert not planted.drop(PLANTED).equals(clean)
    assert_frame_equal(planted.filter(~covered, pl.col(PLANTED).is_null()).drop(PLANTED), clean.filter(~covered))


def test_a_stale_rate_stands_still_and_its_legs_agree(clean):
    stale = plant(clean, CONFIG, [fault_of("stale rate")]).filter(pl.col(PLANTED).is_not_null())
    assert stale["RATE"].n_unique() == 1
    assert (stale["AMOUNT2"] / stale["AMOUNT1"]).to_list() == pytest.approx(stale["RATE"].to_list())


def test_a_surge_has_new_ids_and_a_resent_file_has_old_ones(clean):
    assert plant(clean, CONFIG, [fault_of("volume surge")])["UTI"].is_unique().all()
    resent = plant(clean, CONFIG, [fault_of("resent file")])
    assert resent["UTI"].is_first_distinct().equals(resent[PLANTED].is_null())


def test_a_fault_outside_the_feed_changes_nothing(clean):
    faults = [Fault(kind, START - timedelta(9), START - timedelta(8), fields=("RATE",)) for kind in PLANTERS]
    assert_frame_equal(plant(clean, CONFIG, faults).drop(PLANTED), clean)


def test_corrections_follow_their_originals_with_the_true_values():
    feed = faulty_feed(weeks=3)[0].with_row_index()
    pairs = feed.join(feed, left_on="ORIGINAL_UTI", right_on="UTI", suffix="_original")
    assert set(pairs["ACTION"]) == {"CORR", "EROR"}
    assert (pairs["index"] > pairs["index_original"]).all()
    assert set(pairs[f"{PLANTED}_original"]) <= {*RECORD_ERRORS, "wrong product"}
    assert (pairs["AMOUNT1"] * pairs["RATE"]).to_list() == pytest.approx(pairs["AMOUNT2"].to_list())


def test_one_bank_sends_each_days_trades_in_one_file_at_night(clean):
    (bank,) = [bank for bank in BANKS if bank.nightly]
    own = as_delivered(clean).with_row_index().filter(BANK_NAME=bank.name)
    assert len(own) == len(clean.filter(BANK_NAME=bank.name))
    assert (own["index"].diff() > 1).sum() <= 12
    assert (own["REPORTING_TIMESTAMP"].dt.convert_time_zone(bank.time_zone).dt.hour() == 23).all()

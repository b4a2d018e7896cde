from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest

from tests.feeds import (
    BANKS,
    Run,
    batch_of,
    configured,
    day,
    during,
    in_order,
    scaled,
    trades,
    weeks_of_trades,
    working_hours,
)

NORTH = pl.col("bank") == "North"
RHYTHM = ("silence", "volume")


@pytest.fixture(scope="module")
def feed():
    return weeks_of_trades(18)


def extra(number, times, bank="North"):
    return trades(working_hours(1, 40 * times, start=day(number), seed=number), number, [bank], f"X{bank}{number}-")


def test_ordinary_weeks_raise_nothing(feed):
    assert not Run(feed).of_kind(*RHYTHM)


@pytest.mark.parametrize("number", [2, 15])
def test_silence_is_noticed_during_the_gap(feed, number):
    (silence,) = Run(feed.filter(~(NORTH & during(day(number, 11), day(number + 1))))).of_kind(*RHYTHM)
    assert (silence["kind"], silence["reporter"]) == ("silence", "North")
    assert day(number, 11) < silence["opened_at"] < day(number, 13.1)
    assert day(number, 16.9) < silence["closed_at"] < day(number + 1, 10)


def test_a_stop_of_the_whole_feed_is_blamed_on_no_reporter(feed):
    assert not Run(feed.filter(~during(day(8, 11.1), day(9, 14.9)))).of_kind(*RHYTHM)


def test_traffic_is_expected_in_working_hours_only(feed):
    assert Run(feed.filter(pl.col("time") < day(15, 11))).engine.expects_traffic(1_800)
    assert not Run(feed.filter(pl.col("time") < day(12))).engine.expects_traffic(48 * 3_600)


def test_a_huge_surge_does_not_hide_a_small_one(feed):
    surges = Run(in_order(feed, extra(14, 49), extra(16, 2))).of_kind(*RHYTHM)
    found = [(surge["kind"], surge["reporter"], surge["opened_at"].date()) for surge in surges]
    assert found == [("volume", "North", day(14).date()), ("volume", "North", day(16).date())]


def test_a_surge_of_everyone_is_one_incident(feed):
    (surge,) = Run(in_order(feed, *(extra(15, 3, bank) for bank in BANKS))).of_kind(*RHYTHM)
    assert (surge["kind"], surge["reporter"]) == ("volume", None)


def test_a_trickle_is_a_drop(feed):
    thinned = feed.filter(~(NORTH & during(day(15), day(16)) & (pl.int_range(pl.len()) % 7 > 0)))
    (drop,) = Run(thinned).of_kind(*RHYTHM)
    assert (drop["kind"], drop["reporter"]) == ("volume", "North") and "drop" in drop["cause"]


def test_a_reporter_that_uploads_at_night_is_neither_silent_nor_surging(feed):
    # The rate steps at noon each day, so the morning's trades are far from the night's baseline.
    steps = ((pl.col("time") - day(0, 13)).dt.total_hours() // 24 % 2 == 0) & (pl.col("time") > day(7))
    sent = pl.when(NORTH).then(pl.col("time").dt.truncate("1d") + timedelta(hours=23.5)).otherwise("time")
    run = Run(scaled(feed, steps, 1.08, "rate", "leg2").sort(sent, maintain_order=True))
    assert not run.of_kind(*RHYTHM, "shift")
    assert run.alerts.filter(reporter="North", field="rate").is_empty()


def test_a_late_upload_does_not_push_others_out_of_shared_baselines():
    upload = trades(3_000, 1, ["Night"], "N").with_columns(pl.col("leg1", "leg2") / 3)
    probe = trades(6_000)[-1].with_columns(id=pl.lit("probe"), bank=pl.lit("New"))
    without = Run(pl.concat([trades(6_000), probe])).table("scores")["score"][-1]
    after = Run(pl.concat([trades(6_000), upload, probe])).table("scores")["score"][-1]
    assert after < without + 2


@pytest.mark.parametrize("start", [datetime(2024, 3, 11, tzinfo=UTC), datetime(2024, 10, 7, tzinfo=UTC)])
@pytest.mark.parametrize("declared", [True, False])
def test_clock_changes_raise_nothing(start, declared):
    zones = {"Jerusalem": ("Asia/Jerusalem", (7, 1, 2, 3, 4)), "London": ("Europe/London", range(1, 6))}
    feeds = [
        trades(working_hours(35, 80, zone, start, len(bank), days), 0, [bank], bank)
        for bank, (zone, days) in zones.items()
    ]
    calendars = {bank: {"time_zone": zone} for bank, (zone, _) in zones.items()} if declared else {}
    assert not Run(in_order(*feeds), configured(reporters=calendars)).of_kind(*RHYTHM)


@pytest.mark.parametrize(
    "calendar", [{"holidays": ["GB-ENG"]}, {"holidays": ["ECB"]}, {"dates": [date(2024, 3, 29)]}, {"month_end": True}]
)
def test_on_a_day_of_rest_volume_and_silence_rest_but_values_are_checked(calendar):
    good_friday = during(day(25), day(26))
    feed = in_order(weeks_of_trades(33).filter(~(NORTH & good_friday)), extra(25, 9, "South"))
    bad = feed.filter(good_friday)["id"][500]
    feed = scaled(feed, pl.col("id") == bad, 100, "rate")
    assert len(Run(feed).of_kind(*RHYTHM)) == 2
    run = Run(feed, configured(calendar=calendar))
    assert not run.of_kind(*RHYTHM)
    assert bad in run.alerts["record_id"]


@pytest.mark.parametrize("number", [1, 8, 15])
def test_a_day_in_reverse_order_raises_nothing(feed, number):
    parts = [
        feed.filter(during(day(start), day(end)))
        for start, end in [(0, number), (number, number + 1), (number + 1, 99)]
    ]
    assert not Run(pl.concat([parts[0], parts[1].reverse(), parts[2]])).of_kind(*RHYTHM)


@pytest.mark.parametrize("year", [2099, 2012])
@pytest.mark.parametrize("wrong", [[0], [9_000], range(9_000, 9_400)])
def test_a_wild_timestamp_does_not_move_the_clock(feed, year, wrong):
    misdated = pl.int_range(pl.len()).is_in(list(wrong)) & (NORTH | (len(wrong) == 1))
    run = Run(feed.with_columns(time=pl.when(misdated).then(datetime(year, 1, 1, tzinfo=UTC)).otherwise("time")))
    assert run.engine.clock == feed["time"][-1]
    assert not run.of_kind(*RHYTHM)


def test_a_backlog_over_several_partitions_raises_nothing():
    feed = weeks_of_trades(31).with_columns(partition=pl.col("bank").replace_strict(BANKS, range(4)))
    # Each partition is read in pieces of a different size, so they drift days apart.
    turn = pl.int_range(pl.len()).over("partition") // (300 * (pl.col("partition") + 1))
    pieces = feed.with_columns(turn=turn).sort("turn", "partition", maintain_order=True)
    pieces = pieces.partition_by("turn", "partition", maintain_order=True)
    run = Run(feed[:0])
    for number, piece in enumerate(pieces):
        lagging = tuple({later["partition"][0] for later in pieces[number + 1 :]})
        run.add(
            run.engine.process(replace(batch_of(piece, configured()), partitions=piece["partition"], lagging=lagging))
        )
    assert run.summary["received"] == len(feed)
    assert not run.of_kind(*RHYTHM)


def test_a_surge_is_noticed_again_a_week_later(feed):
    assert len(Run(in_order(feed, extra(8, 7), extra(15, 7))).of_kind("volume")) == 2


def test_stray_records_from_earlier_days_make_no_rhythm(feed):
    strays = trades(working_hours(7, per_hour=1, start=day(-7)), prefix="old")
    assert not Run(in_order(strays, feed)).of_kind(*RHYTHM)

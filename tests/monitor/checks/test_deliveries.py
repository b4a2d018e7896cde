"""Silence, volume and lateness, however the records arrive."""

from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest

from tests.feeds import Run, assert_same, configured, day, during, in_order, interrupted
from tests.monitor.checks.deliveries import (
    CHANCE,
    DATE,
    DELIVERIES,
    NEXT_MORNING,
    NORTH,
    PLAIN,
    TIME,
    in_files,
    office_trades,
    rhythm_incidents,
    without,
)

TUESDAY, FRIDAY = 29, 32
every_delivery = pytest.mark.parametrize("delivery", DELIVERIES)
by_date = pytest.mark.parametrize("delivery", ["dates", "dates in files", "one stamp a file"])


@every_delivery
@pytest.mark.parametrize("per_day", [(400, 100, 100, 20, 2), (20,) * 4, (5,) * 4])
def test_nothing_opens_while_all_deliver(delivery, per_day):
    assert not rhythm_incidents(DELIVERIES[delivery](office_trades(70, per_day)))


@every_delivery
@pytest.mark.parametrize(("missed", "following"), [(TUESDAY, TUESDAY + 1), (FRIDAY, FRIDAY + 3)])
@pytest.mark.parametrize("days", [1, 99])
def test_a_missed_delivery_is_one_silence_by_the_end_of_the_next_working_day(delivery, missed, following, days):
    (silence,) = rhythm_incidents(DELIVERIES[delivery](without(office_trades(), missed, days)))
    assert (silence["kind"], silence["reporter"]) == ("silence", "North")
    assert silence["opened_at"] < day(following + 1)
    assert day(missed) <= silence["began_at"] <= day(missed, 9)
    assert silence["closed_at"] is None if days > 1 else silence["closed_at"] > silence["opened_at"]


def test_each_missed_file_is_a_silence_of_its_own():
    feed = without(without(without(office_trades(), 15, 1), 22, 1), 24, 1)
    assert [found["began_at"] for found in rhythm_incidents(in_files(feed))] == [day(15), day(22), day(24)]


def test_yesterdays_file_again_is_no_delivery():
    feed = in_files(without(office_trades(), TUESDAY, 1))
    again = feed.filter(NORTH & during(day(TUESDAY - 1), day(TUESDAY)))
    split = (feed["time"] < day(TUESDAY, 24)).sum()
    assert [found["kind"] for found in rhythm_incidents(pl.concat([feed[:split], again, feed[split:]]))] == ["silence"]


@pytest.mark.parametrize("delivery", ["streamed", "files in any order", "dates"])
def test_a_stop_in_a_feed_of_twenty_records_a_day_is_noticed_within_a_week(delivery):
    (silence,) = rhythm_incidents(DELIVERIES[delivery](without(office_trades(per_day=(5,) * 4), TUESDAY, 99)))
    assert silence["reporter"] == "North" and silence["opened_at"] < day(TUESDAY + 8)


@by_date
def test_a_stop_is_told_in_days(delivery):
    (silence,) = rhythm_incidents(DELIVERIES[delivery](without(office_trades(), TUESDAY, 2)))
    assert silence["cause"].startswith("No records for Tue 2 Apr 2024 to Wed 3 Apr 2024, though about ")


@by_date
@pytest.mark.parametrize(("per_day", "within"), [(100, 2), (40, 2), (20, 3)])
def test_a_drop_of_nine_tenths_is_told_in_days(delivery, per_day, within):
    feed = without(
        office_trades(per_day=(per_day,) * 4), TUESDAY, 99, NORTH & (pl.int_range(pl.len()).over("bank") % 10 > 0)
    )
    (drop,) = rhythm_incidents(DELIVERIES[delivery](feed))
    assert (drop["kind"], drop["reporter"], drop["began_at"]) == ("volume", "North", day(TUESDAY))
    assert drop["opened_at"] <= day(TUESDAY + within, 18)
    assert drop["cause"].startswith("A drop") and "Tue 2 Apr 2024" in drop["cause"] and "hour" not in drop["cause"]


def test_a_feed_with_no_reporter_can_drop():
    feed = DELIVERIES["dates"](without(office_trades(), TUESDAY, 1, CHANCE >= 10))
    (drop,) = rhythm_incidents(feed, {"reporter": None})
    assert (drop["kind"], drop["reporter"]) == ("volume", None)


def test_a_silence_says_when_it_began_and_how_long_it_has_lasted():
    feed = office_trades().filter(~(NORTH & during(day(TUESDAY, 11), day(TUESDAY + 2, 9))))
    (silence,) = rhythm_incidents(feed)
    assert silence["began_at"] == day(TUESDAY, 11)
    assert silence["cause"].startswith("No records for 46 hours from Tue 2 Apr 2024 11:00 UTC")


def test_a_surge_counts_all_its_records():
    extra = office_trades(3, (500,), day(TUESDAY), seed=1)
    (surge,) = rhythm_incidents(feed := in_order(office_trades(), extra))
    during_it = feed.filter(NORTH & TIME.is_between(surge["began_at"], day(TUESDAY + 3)))
    assert surge["records"] == len(during_it) > 0.85 * len(extra)
    assert f"{len(during_it):,} records" in surge["cause"]


MONTHLY = {
    "the 15th": lambda days: days.dt.day() == 15,
    "the last working day": lambda days: days == days.dt.month_end().dt.add_business_days(0, roll="backward"),
    "the third Friday": lambda days: (days.dt.weekday() == 5) & days.dt.day().is_between(15, 21),
}


@pytest.mark.parametrize("delivery", ["streamed", "dates"])
@pytest.mark.parametrize("run_day", MONTHLY)
def test_a_monthly_run_is_quiet_from_the_fifth_month_and_another_day_is_not(run_day, delivery):
    start, odd = datetime(2023, 1, 2, tzinfo=UTC), date(2023, 8, 7)
    runs = office_trades(270, (350,), start, 7, seed=1).filter(
        MONTHLY[run_day](DATE.dt.date()) | (DATE.dt.date() == odd)
    )
    found = rhythm_incidents(DELIVERIES[delivery](in_order(office_trades(270, (50,) * 3, start, 7), runs)))
    assert [each["began_at"].date() for each in found if each["opened_at"].month >= 5] == [odd]


@every_delivery
@pytest.mark.parametrize("working", ["nobody", "a tenth", "one bank"])
def test_christmas_with_no_calendar_is_at_most_one_incident_of_the_whole_feed(delivery, working):
    holiday = DATE.dt.date().is_in([date(2024, 12, 25), date(2024, 12, 26), date(2025, 1, 1)])
    works = {"nobody": False, "a tenth": CHANCE < 10, "one bank": pl.col("bank") == "West"}[working]
    feed = office_trades(56, start=datetime(2024, 11, 18, tzinfo=UTC)).filter(~holiday | works)
    assert [found["reporter"] for found in rhythm_incidents(DELIVERIES[delivery](feed))] in ([], [None])


def test_a_missing_file_is_nobodys_silence_even_when_later_files_mention_its_day():
    feed = office_trades(per_day=(400,) * 4)
    missing = during(day(TUESDAY), day(TUESDAY + 1))
    sent = pl.when(missing).then(TIME + timedelta(days=2)).otherwise(TIME)
    assert not rhythm_incidents(feed.filter(~missing | (~NORTH & (CHANCE < 50))).sort(sent))


def test_most_banks_stopping_for_good_is_no_holiday():
    found = rhythm_incidents(without(office_trades(), TUESDAY, 99, pl.col("bank") != "West"))
    assert {each["reporter"] for each in found if each["kind"] == "silence"} == {"North", "South", "East"}


@pytest.mark.parametrize("delivery", ["files in any order", "dates in files"])
def test_batches_and_restarts_change_nothing(delivery):
    feed, config = DELIVERIES[delivery](without(office_trades(), TUESDAY, 2)), configured(PLAIN)
    assert_same(Run(feed, config), interrupted(feed, config, 3))


def test_delivery_on_the_next_working_day_is_not_late():
    feed = in_files(office_trades()).with_columns(sent=NEXT_MORNING + timedelta(hours=13))
    assert not rhythm_incidents(feed, {"reported": "sent"})


@pytest.mark.parametrize(
    ("traded", "sent", "calendar", "is_late"),
    [
        ("2024-03-05 08:00", "2024-03-07 00:01", {}, True),
        ("2024-03-05 08:00", "2024-03-07 00:01", {"time_zone": "America/New_York"}, False),
        ("2024-03-08 08:00", "2024-03-12 06:00", {}, True),
        ("2024-03-28 08:00", "2024-04-02 06:00", {}, True),
        ("2024-03-28 08:00", "2024-04-02 06:00", {"holidays": ["ECB"]}, False),
        ("2024-12-24 08:00", "2024-12-27 06:00", {}, False),
        ("2024-03-07 08:00", "2024-03-10 06:00", {"holidays": ["IL"]}, False),
        ("2024-03-07 08:00", "2024-03-11 06:00", {"holidays": ["IL"]}, True),
    ],
)
def test_a_report_is_late_after_the_reporters_next_working_day(traded, sent, calendar, is_late):
    feed = office_trades()[:5].with_columns(time=pl.lit(traded), sent=pl.lit(sent), bank=pl.lit("North"))
    found = rhythm_incidents(feed, {"reported": "sent"}, reporters={"NORTH": calendar})
    assert [each["cause"] for each in found] == ["5 records: reported after the next working day (5)."] * is_late


def test_a_days_batch_stamped_some_hours_later_is_no_silence_and_no_surge():
    batch = DATE + pl.when(day(TUESDAY) == DATE).then(timedelta(hours=15)).otherwise(timedelta(hours=10))
    feed = office_trades(per_day=(400,) * 4).with_columns(
        time=pl.when(NORTH & (CHANCE < 95)).then(batch).otherwise(TIME)
    )
    assert not rhythm_incidents(feed.sort(TIME))

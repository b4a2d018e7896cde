"""The stopped-feed check, with a real engine and store, under a wall clock that the test moves."""

from collections import Counter
from datetime import timedelta
from types import SimpleNamespace

import polars as pl
import pytest

from oddlot._monitor.engine import Engine
from oddlot._monitor.live import silence
from oddlot._monitor.store import Store, StreamWriter, schema, writer
from tests.feeds import batch_of, configured, day
from tests.monitor.checks.deliveries import DATE, DELIVERIES, NEXT_MORNING, PLAIN, TIME, office_trades

ROUND = timedelta(hours=1)


class Watched:
    """A stream, and the source and services around it."""

    def __init__(self, folder, monkeypatch):
        self.store, self.now = Store(f"sqlite:///{folder}/store.db", create=True), day(0)
        self.engine = Engine(configured(PLAIN))
        source = SimpleNamespace(title="the source", in_batches=False, activity=lambda: None, lag=lambda: 0)
        retrier = SimpleNamespace(call=lambda function, *arguments: function(*arguments))
        self.services = SimpleNamespace(config=self.engine.config, source=source, retrier=retrier, totals=Counter())
        monkeypatch.setattr(silence, "_wall_clock", lambda: int(self.now.timestamp() * 1e6))
        monkeypatch.setattr(writer, "now", lambda: self.now)
        self.restart()

    def restart(self):
        self.writer, self.check = StreamWriter(self.store), silence.FeedSilence(self.services)

    def take(self, records):
        if len(records):
            self.writer.commit(self.engine.process(batch_of(records, self.engine.config)), {}, b"")
            self.services.totals["received"] += len(records)

    def run(self, feed, start, end, restarts=False):
        """Records come at their `sent`. Those from before the start are waiting."""
        self.now, taken = start, self.engine.received
        while self.now <= end:
            if restarts and self.now.hour % 5 == 0:
                self.restart()
            arrived = feed["sent"].search_sorted(self.now, "right")
            self.take(feed[taken:arrived])
            self.check.check([self])
            self.now, taken = self.now + ROUND, arrived
        pages = schema.incidents.select().where(schema.incidents.c.wall_clock)
        return self.store.frame(pages).to_dicts()


@pytest.fixture
def watched(tmp_path, monkeypatch):
    watched = Watched(tmp_path, monkeypatch)
    yield watched
    watched.store.close()


@pytest.mark.parametrize("restarts", [False, True])
def test_a_stream_of_200_a_day_pages_only_when_it_stops_and_a_restart_hides_nothing(watched, restarts):
    feed = office_trades(28, (50,) * 4).with_columns(sent=TIME).filter(day(26) > TIME)
    (page,) = watched.run(feed, day(21), day(29, 17), restarts)
    assert day(28, 9) <= page["opened_at"] <= day(28, 11)
    assert page["began_at"] == day(25, 17)
    assert page["cause"].startswith("No record has reached the source for 4 days, since Fri 29 Mar 2024 17:00 UTC")


def test_a_feed_of_20_a_day_pages_only_when_it_stops(watched):
    feed = office_trades(35, (5,) * 4).with_columns(sent=TIME)
    (page,) = watched.run(feed, day(21), day(38))
    assert day(35, 8) < page["opened_at"] < day(37)


@pytest.mark.parametrize("delivery", ["streamed", "files in any order", "dates"])
def test_daily_batches_page_only_when_one_is_missed(watched, delivery):
    feed = DELIVERIES[delivery](office_trades(16)).with_columns(
        sent=NEXT_MORNING + pl.duration(hours=DATE.dt.day() % 3)
    )
    (page,) = watched.run(feed, day(0), day(19))
    assert day(17, 12) < page["opened_at"] <= day(18, 17)  # Wednesday's was due on Thursday morning.


def test_a_new_monitor_sees_that_the_feed_died_before_it_started(watched):
    feed = office_trades(22).with_columns(sent=TIME)
    (page,) = watched.run(feed, day(22, 12), day(22, 14))
    assert page["opened_at"] <= day(22, 13)


def test_a_backlog_of_files_is_not_taken_for_a_stream(watched):
    assert not watched.run(
        DELIVERIES["files in any order"](office_trades(23)).with_columns(sent=DATE), day(23, 6), day(24, 16)
    )

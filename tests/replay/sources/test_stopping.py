"""A folder or a table that stops getting its daily delivery, under a wall clock that the test moves."""

from types import SimpleNamespace

import pytest

from oddlot._monitor.live import silence
from oddlot._monitor.store import writer
from tests.feeds import day, during
from tests.monitor.checks.deliveries import TIME, in_files, office_trades
from tests.replay.sources.sites import FolderSite, TableSite

CONFIG = '[fields]\nid = "id"\ntime = "time"\nreporter = "bank"\nvalues = ["leg1"]\n'


@pytest.mark.parametrize("kind", [FolderSite, TableSite])
def test_a_missed_delivery_is_one_incident_that_ends_with_the_next(kind, tmp_path, monkeypatch):
    feed, wall = in_files(office_trades(22)), SimpleNamespace(now=None)
    monkeypatch.setattr(silence, "_wall_clock", lambda: int(wall.now.timestamp() * 1e6))
    monkeypatch.setattr(writer, "now", lambda: wall.now)

    def silences_at(now, delivered=None):
        wall.now = now
        if delivered is not None:
            site.publish(feed.filter(delivered))
        site.run()
        return site.table("incidents").filter("wall_clock").to_dicts()

    with kind(tmp_path, base=CONFIG) as site:
        assert not silences_at(day(15, 6), day(15) > TIME)
        for today in (16, 17, 18):
            assert not silences_at(day(today, 6), during(day(today - 1), day(today)))
        assert not silences_at(day(21, 9))  # Friday's is due on Monday morning, and may be a little late.
        (stopped,) = silences_at(day(22, 17))
        assert stopped["began_at"] == day(18, 6) and "for 4 days, since Fri 22 Mar 2024 06:00 UTC" in stopped["cause"]
        (ended,) = silences_at(day(22, 18), day(18) <= TIME)
        assert ended["incident_id"] == stopped["incident_id"] and ended["closed_at"] == day(22, 18)

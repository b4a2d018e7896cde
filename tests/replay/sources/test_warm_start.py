"""A monitor whose source holds what a replay has already put in its store."""

import polars as pl
import pytest

from oddlot._monitor.live.stream import Stream
from oddlot._monitor.store import StreamWriter
from oddlot._replay.replaying import FileReplay
from tests.monitor.live.site import trades
from tests.monitor.live.test_faults import crashing

FEED = trades()[:2500]
NO_ID = '[fields]\ntime = "EXECUTION_TIMESTAMP"\nvalues = ["AMOUNT1"]'


def warm_start(site, frame=None):
    if frame is not None:
        frame.write_csv(site.folder / "history.csv")
    files = None if frame is None else [str(site.folder / "history.csv")]
    FileReplay(files, site.config, False, {}, site.config.store.url).run(lambda *_: None)


@pytest.mark.parametrize("kind", ["topic", "folder", "sqlite", "postgres"])
def test_history_is_taken_once_through_crashes_and_a_later_copy_is_a_duplicate(open_site, kind, logged, monkeypatch):
    monkeypatch.setattr("oddlot._replay.sources.table.BATCH_ROWS", 1000)
    site = open_site(kind)
    warm_start(site, FEED[:1500])
    site.publish(FEED[:1100])
    with crashing(StreamWriter, "commit", after=True):
        site.run()
    site.publish(FEED[1100:2000])
    with crashing(Stream, "close"):
        site.run()
    site.publish(FEED[2000:])
    site.run()
    site.assert_equals_replay(FEED)
    assert not logged("records_unlearned")
    site.publish(FEED[:10])
    assert site.run()["duplicate"] == 10


def test_a_table_that_was_itself_replayed_gives_only_its_new_rows(open_site):
    site = open_site("sqlite")
    site.publish(FEED[:500])
    warm_start(site)
    assert site.run()["received"] == 0
    site.publish(FEED[500:600])
    assert site.run()["received"] == 100


def test_with_no_id_each_replayed_record_stands_for_one_and_none_is_lost(open_site, logged):
    site = open_site("topic", base=NO_ID)
    warm_start(site, FEED[100:300].rename(str.lower))
    warm_start(site, pl.concat([FEED[300:400], FEED[399]]))
    site.publish(pl.concat([FEED[:400], FEED[399], FEED[399:500]]).with_columns(loader=pl.lit("nightly")))
    assert site.run()["received"] == 100 + 1 + 100
    assert "301 records" in logged("history_passed")[0].getMessage()
    assert site.table("taken_rows").is_empty()

"""A folder of files as the source."""

import gzip
import json
import os
import shutil
import sys
import time

import polars as pl
import pytest

from oddlot._monitor.config import load_config, parse_config
from oddlot._monitor.live.topic import TopicSource
from oddlot._replay.reading.sources import Source
from oddlot._replay.replaying import FileReplay
from oddlot._replay.sources import folder
from oddlot._replay.sources.arrivals import ending_of, reading_order
from oddlot._replay.sources.choosing import source_type
from tests.monitor.live.site import trades
from tests.support import oddlot, wait_for

FEED = trades()[:600]
CSV = FEED.write_csv().encode()


@pytest.fixture
def site(open_site):
    return open_site("folder")


def causes(site, still_open=True):
    incidents = site.table("incidents").filter(pl.col("closed_at").is_null() == still_open, kind="source")
    return sorted(incidents["cause"])


def test_files_of_any_format_are_read_once_and_left_as_they_are(site, logged):
    (site.incoming / "bank").mkdir()
    FEED[:200].write_parquet(site.incoming / "a.parquet")
    FEED[200:400].write_ndjson(site.incoming / "b.jsonl")
    (site.incoming / "bank" / os.fsdecode(b"c\xff.csv.gz")).write_bytes(gzip.compress(FEED[400:].write_csv().encode()))
    for name in ("d.csv.part", ".e.csv", "f.pdf"):
        (site.incoming / name).write_bytes(CSV)
    before = {file: file.stat().st_ctime_ns for file in site.incoming.rglob("*")}
    assert [site.run()["received"] for _ in range(2)] == [600, 0]
    assert before == {file: file.stat().st_ctime_ns for file in site.incoming.rglob("*")}
    assert "1 file not named as a table, such as f.pdf" in logged("files_passed_over")[0].getMessage()
    assert not causes(site)


@pytest.mark.parametrize(("name", "content"), [("a.csv", CSV), ("a.csv.gz", gzip.compress(CSV))])
def test_a_half_written_file_waits(site, name, content):
    file = site.incoming / name
    file.write_bytes(content[: content.index(b",", len(content) // 2)])
    assert site.run()["received"] == 0
    file.write_bytes(content)
    totals = site.run()
    assert (totals["received"], totals["rejected"], totals["duplicate"]) == (600, 0, 0)
    assert not causes(site)


def test_a_file_waits_for_as_long_as_it_keeps_growing(site, logged):
    site.configure(source={"settle": "1.5s"})
    with site.running():
        wait_for(lambda: logged("watching"))
        for line in CSV.splitlines(keepends=True):
            with (site.incoming / "a.csv").open("ab") as file:
                file.write(line)
            time.sleep(0.004)
        site.await_received(600)
    assert [record.facts["records"] for record in logged("file_read")] == [600]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells which files are open.")
def test_a_writer_that_pauses_at_a_line_end_is_waited_for(site):
    half = CSV.index(b"\n", len(CSV) // 2) + 1
    site.configure(source={"settle": "0.3s"})
    with (site.incoming / "a.csv").open("wb", buffering=0) as file:
        file.write(CSV[:half])
        assert site.run()["received"] == 0
        file.write(CSV[half:])
    with (site.incoming / "a.csv").open("rb"):
        assert site.run()["received"] == 600
    assert not causes(site)


def test_a_file_that_grows_and_is_rotated_doubles_no_record(site):
    today = site.incoming / "today.csv"
    for day, rows in enumerate(FEED.iter_slices(300)):
        rows[:200].write_csv(today)
        assert site.run()["received"] == 200
        rows.write_csv(today)
        today.rename(site.incoming / f"day{day}.csv")
        assert site.run()["received"] == 100
    assert not causes(site)


def test_a_file_that_stays_cut_is_read_in_the_end_and_reported(site, monkeypatch):
    monkeypatch.setattr(folder, "MID_ROW", 5)
    (site.incoming / "a.csv").write_bytes(CSV[:-40])
    time.sleep(0.3)
    assert site.run()["received"] == 600
    assert "ends in the middle of a row" in causes(site)[0]


@pytest.mark.parametrize(
    ("text", "has_line_end", "is_mid_row"),
    [
        ("a,b,c\n1,2,3\n", True, False),
        ("a,b,c\n1,2,3", False, False),
        ("a;b;c\n1,5;2", False, True),
        ('a,b\n"1,000","2', False, True),
        ("a,b,c\n1,2,3\nTRAILER 1", False, False),
        ('{"a": 1}\n{"a": 2}', True, False),
        ('{"a": 1}\n{"a"', False, True),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_how_text_ends(text, has_line_end, is_mid_row, encoding):
    data = text.encode(encoding)
    assert ending_of(Source("file", data, len(data))) == (has_line_end, is_mid_row)


def test_a_backlog_is_read_day_by_day():
    names = ["A_20240301.csv", "B/2024/03/01/x.csv", "A_2024-03-02.csv", "B_20240302.csv", "A.csv"]
    assert sorted(sorted(names), key=reading_order) == names


def test_files_that_are_copied_in_together_are_read_in_order(site, logged):
    site.configure(source={"settle": "1s"})
    with site.running():
        wait_for(lambda: logged("watching"))
        FEED[300:].write_csv(site.incoming / "day2.csv")
        time.sleep(0.3)
        FEED[:300].write_csv(site.incoming / "day1.csv")
        wait_for(lambda: len(logged("file_read")) == 2)
    assert [record.facts["file"] for record in logged("file_read")] == ["day1.csv", "day2.csv"]


def test_files_that_a_warm_start_took_are_not_read_again(site):
    FEED[:300].write_csv(site.incoming / "a.csv")
    FileReplay(None, site.config, True, {}, site.config.store.url).run(lambda *_: None)
    FEED[400:].write_csv(site.incoming / "b.csv")
    assert site.run()["received"] == 200
    FEED[:400].write_csv(site.incoming / "a.csv")
    assert site.run()["received"] == 100
    assert site.received() == 600 and not causes(site)


def test_a_drafted_folder_gives_way_to_a_topic_that_is_added():
    def chosen(unless_topic, **kafka):
        source = {"folder": "incoming", "unless_topic": unless_topic}
        return source_type(parse_config({"fields": {"time": "t", "values": ["v"]}, "source": source, "kafka": kafka}))

    assert chosen(True, topic="trades") is chosen(True, brokers="kafka:9092") is TopicSource
    assert chosen(True) is chosen(False, topic="trades") is folder.FolderSource
    assert chosen(True, brokers="kafka:9092", alert_topic="alerts") is folder.FolderSource


def test_a_file_that_is_sent_again_is_reported_and_one_that_is_moved_is_not(site, monkeypatch):
    (site.incoming / "a.csv").write_bytes(CSV)
    site.run()
    (site.incoming / "a.csv").rename(site.incoming / "b.csv")
    site.run()
    (site.incoming / "b.csv").chmod(0o400)
    assert site.run()["received"] == 0 and not causes(site)
    os.utime(site.incoming / "b.csv")
    (site.incoming / "c.csv.gz").write_bytes(gzip.compress(CSV))
    assert site.run()["received"] == 0
    assert [cause[:16] for cause in causes(site)] == ["b.csv was sent a", "c.csv.gz repeats"]
    site.run()
    assert len(causes(site)) == 2
    monkeypatch.setattr(folder, "NOTICE_SECONDS", 0)
    site.run()
    assert len(causes(site, still_open=False)) == 2


def test_of_a_replaced_file_only_what_is_new_is_read(open_site):
    site = open_site("folder")
    file, twins = site.incoming / "today.csv", pl.concat([FEED[:300], FEED[:1]])

    def replace_with(frame):
        frame.write_csv(file)
        return site.run()["received"]

    assert [replace_with(frame) for frame in (FEED[:200], FEED[:300], twins)] == [200, 100, 1]
    assert not causes(site)
    mended = twins.with_columns(pl.col("AMOUNT1") * pl.when(pl.int_range(pl.len()) == 7).then(1000).otherwise(1))
    assert replace_with(mended.reverse()) == 1
    assert replace_with(FEED[300:]) == 300  # The next day's, under the same name.
    [cause] = causes(site)
    assert "1 of its 301 records changed" in cause


def test_an_unreadable_file_is_an_incident_until_it_is_mended_or_removed_and_stops_nothing(site, logged):
    bad = {"a.csv.gz": gzip.compress(CSV)[:-9], "b.parquet": b"PAR1 no", "c.csv": b"x,y\n1,2\n3", "d.csv": b""}
    for name, content in bad.items():
        (site.incoming / name).write_bytes(content)
    FEED[:100].drop("RATE").write_csv(site.incoming / "e.csv")
    assert [site.run()["received"] for _ in range(2)] == [100, 0]
    assert [cause.split()[0] for cause in causes(site)] == list(bad)
    assert not causes(site, still_open=False)
    assert "lacks 'RATE'" in logged("file_note")[0].getMessage()
    (site.incoming / "b.parquet").unlink()
    FEED[100:].write_csv(site.incoming / "c.csv")
    assert site.run()["received"] == 500
    assert [cause.split()[0] for cause in causes(site)] == ["a.csv.gz", "d.csv"]


def test_a_folder_that_goes_away_is_waited_for(site, logged):
    site.publish(FEED[:100])
    with site.running():
        site.await_received(100)
        away = site.incoming.rename(site.folder / "away")
        wait_for(lambda: logged("source_unavailable") and not site.metric("oddlot_broker_up"))
        shutil.move(away, site.incoming)
        site.publish(FEED[100:])
        site.await_received(600)
    assert site.received() == 600 and not causes(site)


def test_two_commands_lead_from_a_folder_to_a_monitor(tmp_path):
    (tmp_path / "incoming").mkdir()
    (tmp_path / "incoming" / "monday.csv").write_bytes(CSV)
    assert "oddlot run" in oddlot("init", "incoming/", cwd=tmp_path).stdout
    with (tmp_path / "oddlot.toml").open("a") as config:
        config.write('[metrics]\nlisten = "127.0.0.1:0"\n')
    assert load_config(tmp_path / "oddlot.toml").source.folder == "incoming"
    assert "unless_topic = true  # If [kafka] is given a topic" in (tmp_path / "oddlot.toml").read_text()
    log = oddlot("run", "--stop-at-end", cwd=tmp_path).stderr
    assert json.loads(log.splitlines()[-1])["received"] == 600

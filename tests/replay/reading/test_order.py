import numpy as np
import polars as pl
import pytest

from oddlot._monitor.kafka.decoding import JsonDecoder
from oddlot._monitor.records import type_records
from oddlot._replay.publish import json_lines
from oddlot._replay.reading import order
from tests.replay.reading.samples import CLEAN, HEADER, ROWS, feed_of, frame_of, lines, rejects_of


@pytest.mark.parametrize("run_bytes", [5_000, 10**9])
def test_sorting_is_stable_in_memory_and_through_the_disk(monkeypatch, run_bytes):
    for name, value in {"RUN_BYTES": run_bytes, "BLOCKS_PER_RUN": 5, "BATCH_ROWS": 100}.items():
        monkeypatch.setattr(order, name, value)
    rows = pl.DataFrame({"t": np.random.default_rng(1).integers(0, 40, 2000)}).with_row_index()
    assert pl.concat(order.in_time_order(rows.iter_slices(70), "t")).rows() == sorted(rows.rows(), key=lambda r: r[1])


def test_sorted_rows_keep_their_positions():
    feed = feed_of(lines([HEADER, *ROWS[6:]]), lines([HEADER, ROWS[1], ["soon", "x", "y", "1"], ROWS[0]]), sort=True)
    assert frame_of(feed)["Amount"].to_list()[:4] == [10000.5, 11000.5, 1, 16000.5]
    assert [position for position, _, _ in rejects_of(feed)] == ["1.csv:3"]
    assert not any("--sort" in note for note in feed.notes)


def test_disorder_is_noted_but_a_few_wild_times_are_not():
    wild = [["2099-01-01", *ROWS[0][1:]], *(row for row in ROWS for _ in range(9)), ["2012-01-01", *ROWS[0][1:]]]
    for rows, noted in ((ROWS[::-1], True), (wild, False)):
        feed = feed_of(lines([HEADER, *rows]))
        frame_of(feed)
        assert any("--sort" in note for note in feed.notes) == noted


def test_published_frames_are_typed_as_replay_types_them():
    text = (
        CLEAN.replace(",", ";")
        .replace("000.5", ",125")
        .replace("2024-01-15", "01.02.2024")
        .replace("Société 11", " 7.0")
    )
    feed = feed_of(
        text + "2024-01-22;x;y;n/a\n",
        formats={"decimal": ",", "date_order": "day-first", "time_zone": "Asia/Tokyo"},
        whole=True,
    )
    decoded = JsonDecoder.configured(feed.config).decode(json_lines(frame_of(feed)))
    assert type_records(decoded.raw, feed.config, list).records.equals(next(feed.batches()).records)

import json
from contextlib import closing
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from typer.testing import CliRunner

from oddlot._monitor.config.kafka import Kafka
from oddlot._monitor.kafka.client import open_consumer
from oddlot._monitor.kafka.sampling import read_extents
from oddlot._replay.publish import paced
from oddlot.cli import app


def test_files_arrive_as_canonical_values_keyed_by_reporter(kafka, tmp_path):
    settings = Kafka(brokers=kafka.address, topic=kafka.topic())
    (tmp_path / "trades.csv").write_text(
        "when;bank;amount;note\n22.01.2024 10:00:00;A;1.234,5;x\n23.01.2024 11:00:00;B;7,25;y\n"
    )
    (tmp_path / "oddlot.toml").write_text(
        '[fields]\ntime = "when"\nreporter = "bank"\nvalues = ["amount"]\n'
        f'[kafka]\nbrokers = "{settings.brokers}"\ntopic = "{settings.topic}"\n'
    )
    result = CliRunner().invoke(app, ["publish", str(tmp_path / "trades.csv"), "-c", str(tmp_path / "oddlot.toml")])
    assert "Sent 2 records" in result.output
    with closing(open_consumer(settings)) as consumer:
        messages, keys = read_extents(consumer, consumer.extents())
    first = json.loads(messages.values[0])
    assert datetime.fromisoformat(first.pop("when")) == datetime(2024, 1, 22, 10, tzinfo=UTC)
    assert (first, keys) == ({"bank": "A", "amount": 1234.5, "note": "x"}, [b"A", b"B"])


def sending_times(seconds, speed, rows_a_frame=1000):
    start, now = datetime(2024, 1, 1, tzinfo=UTC), [0.0]
    times = [None if second is None else start + timedelta(seconds=second) for second in seconds]
    frames = pl.DataFrame({"time": times}).iter_slices(rows_a_frame)
    parts = paced(frames, "time", speed, lambda: now[0], lambda pause: now.__setitem__(0, now[0] + pause))
    return [now[0] for part in parts for _ in range(len(part))]


@pytest.mark.parametrize("rows_a_frame", [1, 1000])
def test_records_leave_at_a_multiple_of_their_own_pace(rows_a_frame):
    assert sending_times([0, 10, 20, 60, 100], 10, rows_a_frame) == pytest.approx([0, 1, 2, 6, 10], abs=0.02)


@pytest.mark.parametrize("place", [0, 10, 20])
@pytest.mark.parametrize("stray", [-1e9, 1e9, None])
def test_a_stray_time_holds_nothing_up(stray, place):
    seconds = list(range(20))
    seconds.insert(place, stray)
    times = sending_times(seconds, 1)
    assert len(times) == 21 and times[-1] == pytest.approx(19, abs=1.1)

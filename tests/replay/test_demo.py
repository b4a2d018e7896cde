import os
import re
import socket
import subprocess
from contextlib import ExitStack, suppress
from itertools import islice
from urllib.request import urlopen

import pytest

from oddlot._monitor.config.kafka import Kafka
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.kafka.sampling import sample_topic
from oddlot._replay.demo import feeding
from oddlot._replay.demo.sample import write_sample
from oddlot._replay.demo.stage import _command
from tests.support import ODDLOT, wait_for


def fetch(url):
    with suppress(OSError), urlopen(url, timeout=10) as answer:
        return answer.read().decode()


def test_the_demo_finds_faults_on_free_ports_and_leaves_nothing(tmp_path):
    work, temporary, output = tmp_path / "work", tmp_path / "temporary", tmp_path / "output"
    work.mkdir(), temporary.mkdir()
    with ExitStack() as stack:
        for usual in (8501, 9464):
            with suppress(OSError):
                stack.enter_context(socket.create_server(("127.0.0.1", usual)))
        options = {"cwd": work, "env": os.environ | {"TMPDIR": str(temporary)}, "start_new_session": True}
        log = stack.enter_context(output.open("w"))
        demo = stack.enter_context(subprocess.Popen([ODDLOT, "demo"], stdout=log, stderr=log, **options))
        stack.callback(demo.terminate)

        wait_for(lambda: demo.poll() is not None or "change of units" in output.read_text(), 240)
        assert demo.poll() is None, output.read_text()
        dashboard, metrics = re.findall(r"http://\S+", output.read_text())
        assert not dashboard.endswith(":8501") and ":9464/" not in metrics
        assert wait_for(lambda: fetch(f"{dashboard}/_stcore/health")) == "ok"
        assert re.search(r'oddlot_alerts_total\{detector="density"\} [1-9]', fetch(metrics))

        demo.terminate()
        assert demo.wait(60) == 0
    with pytest.raises(ProcessLookupError):
        os.killpg(demo.pid, 0)
    assert set(re.findall(r"\d\d:\d\d  (\w+)", output.read_text())) <= {"alert", "duplicates", "precedent", "shift"}
    assert output.read_text().endswith("Stopped.\n")
    assert not [*work.iterdir(), *temporary.glob("oddlot-*")]


def test_a_part_that_ends_is_reported_with_its_last_words(tmp_path):
    with _command("run", tmp_path / "absent.toml") as check, pytest.raises(OddlotError, match="no configuration"):
        wait_for(check)


def test_the_feed_alone_continues_where_it_stopped(kafka, monkeypatch):
    settings, paced_parts = Kafka(brokers=kafka.address, topic=kafka.topic()), feeding.paced_parts
    monkeypatch.setattr(feeding, "paced_parts", lambda frames: islice(paced_parts(frames), 2))
    for _ in range(2):
        feeding.feed_topic(settings, print)
    weeks = feeding.weeks()
    expected = [*next(weeks)["UTI"], *next(weeks)["UTI"][: 4 * feeding.RECORDS_A_TICK]]
    assert sorted(sample_topic(settings, most=50_000).records["UTI"]) == sorted(expected)


def test_the_feed_never_joins_real_records(kafka):
    topic = kafka.topic()
    kafka.send(topic, [b'{"EXECUTION_TIMESTAMP": "2025-01-06T00:00:00Z", "BANK_NAME": "Another Bank"}'])
    with pytest.raises(OddlotError, match="not simulated"):
        feeding.feed_topic(Kafka(brokers=kafka.address, topic=topic), print)


def test_the_sample_overwrites_nothing(tmp_path):
    (tmp_path / "oddlot.toml").write_text("mine")
    with pytest.raises(OddlotError, match="already there"):
        write_sample(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]

"""Drills run on the embedded broker. Those marked `both_brokers` run on Apache Kafka too, and those that use the
fixture `kafka` run on it alone."""

import logging
from contextlib import ExitStack

import pytest

from oddlot._monitor.kafka import kafka_python
from oddlot._monitor.live import loop
from tests.monitor.live.site import Site


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_brokers"):
        metafunc.parametrize("broker", ["embedded_kafka", "kafka"], indirect=True)


@pytest.fixture
def broker(request, monkeypatch):
    name = getattr(request, "param", "kafka" if "kafka" in request.fixturenames else "embedded_kafka")
    if name == "embedded_kafka":
        for defaults in (kafka_python.CONSUMING, kafka_python.PRODUCING):
            monkeypatch.setitem(defaults, "api_version", (2, 3))  # It cannot read this broker's answer about versions.
    return request.getfixturevalue(name)


@pytest.fixture
def make_site(broker, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "ROUND_SECONDS", 0.2)
    with ExitStack() as sites:
        yield lambda *arguments, **sections: sites.enter_context(Site(broker, tmp_path, *arguments, **sections))


@pytest.fixture
def site(make_site):
    return make_site()


@pytest.fixture
def logged(caplog):
    """Gives the log records of an event."""
    caplog.set_level(logging.INFO, "oddlot")
    return lambda event: [record for record in caplog.records if getattr(record, "event", None) == event]

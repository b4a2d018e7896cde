import logging
from contextlib import ExitStack

import pytest

from oddlot._monitor.live import loop
from tests.monitor.live.site import Site


@pytest.fixture
def make_site(kafka, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "ROUND_SECONDS", 0.2)
    with ExitStack() as sites:
        yield lambda *arguments, **sections: sites.enter_context(Site(kafka, tmp_path, *arguments, **sections))


@pytest.fixture
def site(make_site):
    return make_site()


@pytest.fixture
def logged(caplog):
    """Gives the log records of an event."""
    caplog.set_level(logging.INFO, "oddlot")
    return lambda event: [record for record in caplog.records if getattr(record, "event", None) == event]

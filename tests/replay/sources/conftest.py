from contextlib import ExitStack

import pytest

from oddlot._monitor.live import loop
from tests.monitor.live.conftest import logged  # noqa: F401
from tests.monitor.live.site import Site, trades
from tests.replay.sources.sites import FolderSite, TableSite


@pytest.fixture
def open_site(request, tmp_path, monkeypatch):
    """Makes a site of any kind, with nothing in its source yet."""
    monkeypatch.setattr(loop, "ROUND_SECONDS", 0.1)

    def open_one(kind, **sections):
        if kind == "topic":
            return sites.enter_context(Site(request.getfixturevalue("embedded_kafka"), tmp_path, **sections))
        if kind == "folder":
            return sites.enter_context(FolderSite(tmp_path, **sections))
        url = request.getfixturevalue("postgres_url") if kind == "postgres" else None
        site = sites.enter_context(TableSite(tmp_path, url, **sections))
        site.create(trades())
        return site

    with ExitStack() as sites:
        yield open_one

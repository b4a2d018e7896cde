import pytest

from oddlot._replay.desk import Desk
from tests.monitor.store.conftest import sqlite_url, store, url, writer  # noqa: F401


@pytest.fixture
def desk(store):  # noqa: F811
    return Desk(store, "noa")

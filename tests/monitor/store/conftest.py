import pytest

from oddlot._monitor.store import Store, StreamWriter


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path / 'oddlot.db'}"


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def store(url):
    with Store(url, create=True) as opened:
        yield opened


@pytest.fixture
def writer(store):
    return StreamWriter(store, outbox=True)

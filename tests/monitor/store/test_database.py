import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from oddlot._monitor.config import parse_config
from oddlot._monitor.config.outputs import StoreSettings
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.store import NoStoreError, Store, StoreUnavailableError, schema
from oddlot._monitor.store.database import MIGRATIONS
from tests.services.postgres import PASSWORD
from tests.support import free_port


def test_the_migrations_build_the_schema(store):
    with store.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": schema.VERSION_TABLE})
        assert compare_metadata(context, schema.metadata) == []
    assert ScriptDirectory(str(MIGRATIONS)).get_current_head() == schema.REVISION


def test_a_reader_creates_nothing(url, tmp_path):
    for _ in range(2):
        with pytest.raises(NoStoreError, match="oddlot run"):
            Store(url)
    assert not list(tmp_path.iterdir())


def test_monitors_that_start_together_create_one_store(url):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: Store(url, create=True).close(), range(3)))
    with Store(url) as store:
        assert store.frame(sa.select(schema.alerts)).is_empty()


def test_threads_can_create_different_stores(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: Store(f"sqlite:///{tmp_path}/{name}.db", create=True).close(), "abcd"))
    for name in "abcd":
        with Store(f"sqlite:///{tmp_path}/{name}.db") as store:
            assert store.frame(sa.select(schema.streams)).is_empty()


def test_a_newer_store_is_refused(store, url):
    with store.writing() as connection:
        connection.exec_driver_sql("UPDATE oddlot_version SET version_num = '9999'")
    with pytest.raises(OddlotError, match=r"format 9999.*Upgrade"):
        Store(url, create=True)


def test_another_programs_files_are_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("not a database " * 100)
    sqlite3.connect(tmp_path / "other.db").execute("CREATE TABLE alerts (x)").connection.close()
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for name, message in {
        "notes.txt": "not a database",
        "other.db": "not oddlot's",
        "": "folder",
        "a/b": "folder",
    }.items():
        with pytest.raises(OddlotError, match=message) as refusal:
            Store(f"sqlite:///{tmp_path / name}", create=True)
        assert not isinstance(refusal.value, StoreUnavailableError)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    "url",
    [
        "oddlot.db",
        "sqlite://",
        "mysql://me:hunter2@127.0.0.1/x",
        "postgresql://me:hunter2@127.0.0.1:port/x",
        "postgresql://me:a@hunter2@127.0.0.1/x",
    ],
)
def test_a_wrong_url_is_explained_without_being_quoted(url):
    with pytest.raises(OddlotError, match="URL") as refusal:
        Store(url, create=True)
    assert "hunter2" not in str(refusal.value)


def test_the_password_comes_from_the_environment_or_a_file(postgres_url, monkeypatch, tmp_path):
    bare = postgres_url.replace(f":{PASSWORD}", "")
    with pytest.raises(OddlotError, match="Set the environment variable STORE_PASSWORD"):
        Store(StoreSettings(url=bare, password_env="STORE_PASSWORD"))
    monkeypatch.setenv("STORE_PASSWORD", PASSWORD)
    Store(StoreSettings(url=bare, password_env="STORE_PASSWORD"), create=True).close()
    (tmp_path / "secret").write_text(f"{PASSWORD}\n")
    with Store(StoreSettings(url=bare, password_file=str(tmp_path / "secret"))) as store:
        assert PASSWORD not in store.name


def test_a_wrong_password_is_not_an_outage(postgres_url):
    with pytest.raises(OddlotError, match="refused the login") as refusal:
        Store(postgres_url.replace(PASSWORD, "hunter2"))
    assert not isinstance(refusal.value, StoreUnavailableError)
    assert "hunter2" not in str(refusal.value)


def test_secrets_stay_out_of_messages_and_dumps():
    url = f"postgresql://me:hunter2@127.0.0.1:{free_port()}/x?sslpassword=hunter2"
    config = parse_config({"fields": {"time": "t", "values": ["v"]}, "store": {"url": url}})
    with pytest.raises(StoreUnavailableError) as outage:
        Store(config.store)
    assert "hunter2" not in f"{outage.value} {config!r} {config.model_dump_json()}"

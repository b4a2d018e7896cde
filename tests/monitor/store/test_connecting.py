"""The store behind poolers and failovers, and what it lets others see."""

import grp
import os
import sqlite3
import stat

import pytest
import sqlalchemy as sa

from oddlot._monitor.config.outputs import StoreSettings, without_secrets
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.store import Store, StoreUnavailableError, StreamWriter, schema
from oddlot._monitor.store.connecting import parse_url
from tests.monitor.store.outcomes import NOON, alert, incident, outcome
from tests.services.postgres import PASSWORD, pgbouncer
from tests.support import free_port


def write_and_read(url):
    with Store(url, create=True) as store:
        writer = StreamWriter(store)
        for number in range(8):  # The driver would prepare a statement at its sixth use.
            writer.commit(outcome(alerts=[alert(number)], incidents=[incident()]), {0: number + 1}, b"")
        parts = store.frames(sa.select(schema.alerts.c.time).order_by("time"), rows=3)
        assert [(time - NOON).total_seconds() for part in parts for time in part["time"]] == list(range(8))


def test_through_pgbouncer_in_transaction_mode(postgres):
    with pgbouncer(postgres) as url:
        write_and_read(url)


def test_of_two_hosts_the_one_that_answers_is_used(postgres_url):
    write_and_read(postgres_url.replace("@", f"@127.0.0.1:{free_port()},"))


def test_a_host_that_takes_no_writes_is_passed_over(postgres_url):
    read_only = f"{postgres_url}%20-cdefault_transaction_read_only%3Don"
    with pytest.raises(StoreUnavailableError, match=r"connection.*failed"):
        Store(read_only.replace("@", f"@127.0.0.1:{free_port()},"), create=True)


def test_a_password_among_the_options_works(postgres_url):
    write_and_read(f"{postgres_url.replace(f':{PASSWORD}', '')}&password={PASSWORD}&application_name=a@b")


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me@127.0.0.1:PORT/x?password=hunter@hunter",
        "postgresql://127.0.0.1:PORT/x?user=me&password=hunter@hunter",
        "postgresql://127.0.0.1:PORT?password=hunter@hunter/hunter",
        "postgresql://me:hunter@127.0.0.1:PORT/x?sslpassword=hunter@hunter",
        "postgresql://me:hunter/hunter?hunter@127.0.0.1:PORT/x",
        "postgresql://me@127.0.0.1:typo/x?password=hunter@hunter/x:typo",
    ],
)
def test_no_part_of_a_password_is_printed(url):
    url = url.replace("PORT", str(free_port()))
    assert "hunter" not in without_secrets(url)
    assert (parsed := parse_url(url)) is None or parsed.host == "127.0.0.1"
    with pytest.raises(OddlotError) as failure:
        Store(url)
    assert "hunter" not in str(failure.value)


@pytest.mark.parametrize(
    "url",
    [
        "sqlite:////data/a@b/oddlot.db",
        "sqlite:///C:\\data\\oddlot.db",
        "postgresql:///oddlot?host=/run/postgresql",
        "postgresql://me@server:p%40ss@[::1]:5433/oddlot?sslmode=require",
        "postgresql://me@/oddlot?host=a:1&host=b:2",
        "mssql+pyodbc://me:secret@server\\instance/db?driver=ODBC+Driver+18",
    ],
)
def test_an_ordinary_url_means_what_it_does_to_sqlalchemy(url):
    assert parse_url(url) == sa.make_url(url)


def modes(folder):
    return {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()}


def test_a_new_sqlite_store_is_its_owners_alone_until_a_group_is_named(tmp_path):
    url, files = f"sqlite:///{tmp_path}/a.db", ["a.db", "a.db-wal", "a.db-shm"]
    with Store(url, create=True):
        assert modes(tmp_path) == dict.fromkeys(files, 0o600)
    group = (grp.getgrall()[-1] if os.getuid() == 0 else grp.getgrgid(os.getgid())).gr_name
    with Store(StoreSettings(url=url, group=group)):
        assert modes(tmp_path) == dict.fromkeys(files, 0o660)
        assert {path.group() for path in tmp_path.iterdir()} == {group}
    with pytest.raises(OddlotError, match=r"store\.group"):
        Store(StoreSettings(url=url, group="no-such-group"))


def test_what_sqlite_will_never_do_is_not_waited_for(tmp_path, monkeypatch):
    url = f"sqlite:///{tmp_path}/a.db"
    with (
        Store(url, create=True) as store,
        pytest.raises(OddlotError, match="refused a statement"),
        store.writing() as to,
    ):
        to.exec_driver_sql("SELECT FROM")
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(OddlotError, match=r"SQLite 3\.34\.1, and the store needs 3\.35"):
        Store(url, create=True)

"""From settings to an SQLAlchemy engine. What differs between SQLite and PostgreSQL is set here."""

import os
import re
import sqlite3
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import sqlalchemy as sa

from oddlot._monitor.config.outputs import DATABASE_URL, StoreSettings
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.store.schema import VERSION_TABLE

WAIT_SECONDS = 5
# A paused monitor would otherwise hold its stream's row for ever, and keep its successor out.
ABANDONED_TRANSACTION_SECONDS = 30
POSTGRES_DEFAULTS = {"connect_timeout": WAIT_SECONDS, "tcp_user_timeout": 30_000, "keepalives_idle": 10}
# A pooler such as PgBouncer gives each transaction another session, so nothing may be prepared or set in one.
POSTGRES_FIXED = {"prepare_threshold": None, "client_encoding": "UTF8"}
OLDEST_SQLITE = (3, 35)  # The first with RETURNING.


def parse_url(text: str) -> sa.URL | None:
    """Any database's URL, or None if it is not one. Several hosts become libpq's options."""
    if not (parts := DATABASE_URL.fullmatch(text)):
        return None
    user, password, database = (part and unquote(part) for part in parts.group("user", "password", "database"))
    url = sa.URL.create(parts["scheme"], user, password, database=database).update_query_string(parts["options"] or "")
    places = re.findall(r"(\[.*?\]|[^:,]+|(?=:)):?(\d*)", parts["hosts"])
    hosts, ports = [unquote(host.strip("[]")) for host, _ in places], [port for _, port in places]
    if len(hosts) > 1:
        # Left to itself, libpq would settle for a standby.
        several = {"host": ",".join(hosts), "port": ",".join(ports), "target_session_attrs": "read-write"}
        return url.set(query=several | dict(url.query))
    return url.set(host=hosts[0] or None, port=int(ports[0]) if ports[0] else None) if hosts else url


def resolve_url(settings: StoreSettings) -> sa.URL:
    if (url := parse_url(settings.url)) is None and settings.url.count("@") > 1:
        raise OddlotError("The store's URL has a second `@`. Write it as %40, or use `store.password_env`.")
    backend = url.get_backend_name() if url else None
    if url and backend == "sqlite" and url.database not in (None, "", ":memory:") and not url.host:
        return sa.URL.create("sqlite", database=str(Path(str(url.database)).expanduser().absolute()))
    if not url or backend not in ("postgresql", "postgres"):
        raise OddlotError('The store\'s URL must look like "sqlite:///oddlot.db" or "postgresql://user@host/database".')
    return url.set(drivername="postgresql+psycopg", password=_password(settings))


def _password(settings: StoreSettings) -> str | None:
    if name := settings.password_env:
        if name not in os.environ:
            raise OddlotError(f"Set the environment variable {name}, which `store.password_env` names.")
        return os.environ[name]
    if path := settings.password_file:
        try:
            return Path(path).read_text(encoding="utf-8").rstrip("\r\n")
        except (OSError, UnicodeError):
            raise OddlotError(f"Cannot read {path}, which `store.password_file` names, as text.") from None
    return None


def create_engine(url: sa.URL) -> sa.Engine:
    return _sqlite_engine(url) if url.get_backend_name() == "sqlite" else _postgres_engine(url)


def require_recent_sqlite() -> None:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        found, needed = (".".join(map(str, version)) for version in (sqlite3.sqlite_version_info, OLDEST_SQLITE))
        raise OddlotError(
            f"This Python has SQLite {found}, and the store needs {needed} or later. "
            "Use a Python with a newer SQLite, or set `store.url` to a PostgreSQL database."
        )


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    engine = sa.create_engine(url, hide_parameters=True, connect_args={"timeout": WAIT_SECONDS})

    @sa.event.listens_for(engine, "connect")
    def prepare(connection: Any, _: Any) -> None:
        connection.isolation_level = None  # The driver would begin too late, and never for reads.
        names = connection.execute("SELECT name FROM sqlite_master").fetchall()
        if not names or (VERSION_TABLE,) in names:  # The mode is kept in the file, which may be another program's.
            connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA journal_size_limit = 67108864")

    @sa.event.listens_for(engine, "begin")
    def begin(connection: sa.Connection) -> None:
        options = connection.get_execution_options()
        if not options.get("writes"):
            connection.exec_driver_sql("BEGIN")
            return
        connection.exec_driver_sql(f"PRAGMA synchronous = {'NORMAL' if options.get('repeatable') else 'FULL'}")
        # A transaction that reads before it takes the write lock fails at once instead of waiting.
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    return engine


def server_engine(url: sa.URL) -> sa.Engine:
    """For any database but SQLite, be it the store or the source."""
    options: dict[str, Any] = {}
    if is_postgres := url.drivername == "postgresql+psycopg":
        options = {name: value for name, value in POSTGRES_DEFAULTS.items() if name not in url.query} | POSTGRES_FIXED
    try:
        return sa.create_engine(url, hide_parameters=True, pool_pre_ping=True, connect_args=options)
    except (ImportError, sa.exc.NoSuchModuleError):
        how = " In oddlot's folder, run: pip install '.[postgres]'" if is_postgres else ""
        raise OddlotError(f"To use a {url.get_backend_name()} database, install its SQLAlchemy driver.{how}") from None
    except (ValueError, sa.exc.ArgumentError):  # Their words can quote the URL.
        raise OddlotError(f"The {url.get_backend_name()} URL has a wrong driver, host or port. Check it.") from None


def _postgres_engine(url: sa.URL) -> sa.Engine:
    engine = server_engine(url)

    @sa.event.listens_for(engine, "begin")
    def begin(connection: sa.Connection) -> None:
        settings = ["TIME ZONE 'UTC'", f"lock_timeout = '{WAIT_SECONDS}s'"]
        if connection.get_execution_options().get("writes"):
            settings.append(f"idle_in_transaction_session_timeout = '{ABANDONED_TRANSACTION_SECONDS}s'")
        connection.exec_driver_sql("; ".join(f"SET LOCAL {setting}" for setting in settings))

    return engine

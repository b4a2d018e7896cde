"""From settings to an SQLAlchemy engine. What differs between SQLite and PostgreSQL is set here."""

import os
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from oddlot._monitor.config.outputs import StoreSettings
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.store.schema import VERSION_TABLE

WAIT_SECONDS = 5
# A paused monitor would otherwise hold its stream's row for ever, and keep its successor out.
ABANDONED_TRANSACTION_SECONDS = 30
POSTGRES_DEFAULTS = {"connect_timeout": WAIT_SECONDS, "tcp_user_timeout": 30_000, "keepalives_idle": 10}


def resolve_url(settings: StoreSettings) -> sa.URL:
    try:
        url = sa.make_url(settings.url)
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("unreadable")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:") and not url.host:
        return sa.URL.create("sqlite", database=str(Path(str(url.database)).expanduser().absolute()))
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise OddlotError('The store\'s URL must look like "sqlite:///oddlot.db" or "postgresql://user@host/database".')
    if "@" in (url.host or "") + (url.database or ""):
        raise OddlotError("The store's URL has a second `@`. Write it as %40, or use `store.password_env`.")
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


def _postgres_engine(url: sa.URL) -> sa.Engine:
    defaults = {name: value for name, value in POSTGRES_DEFAULTS.items() if name not in url.query}
    try:
        engine = sa.create_engine(url, hide_parameters=True, pool_pre_ping=True, connect_args=defaults)
    except ImportError:
        raise OddlotError("A PostgreSQL store needs its driver: pip install 'oddlot[postgres]'.") from None

    @sa.event.listens_for(engine, "connect")
    def prepare(connection: Any, _: Any) -> None:
        connection.execute(f"SET TIME ZONE 'UTC'; SET lock_timeout = '{WAIT_SECONDS}s'; SET client_encoding = 'UTF8'")
        connection.commit()

    @sa.event.listens_for(engine, "begin")
    def begin(connection: sa.Connection) -> None:
        if connection.get_execution_options().get("writes"):
            limit = f"{ABANDONED_TRANSACTION_SECONDS}s"
            connection.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = '{limit}'")

    return engine

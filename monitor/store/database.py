"""Opening a store, and transactions on it."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from threading import Lock
from typing import Self

import polars as pl
import sqlalchemy as sa

from oddlot._monitor.config.outputs import StoreSettings, without_secrets
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.store import backups, permissions, schema
from oddlot._monitor.store.connecting import create_engine, require_recent_sqlite, resolve_url
from oddlot._monitor.store.errors import NoStoreError, StoreUnavailableError
from oddlot._monitor.store.rows import Query, to_frame

MIGRATIONS = Path(__file__).with_name("migrations")
MIGRATION_LOCK = 0x0DD107
_ALEMBIC_IN_USE = Lock()  # It keeps the running migration in module globals.
# PostgreSQL reports a refused login without a code, like an outage.
REFUSED_LOGIN = ("authentication failed", "no password supplied", "does not exist", "no pg_hba.conf entry")


class Store:
    """A store whose schema is this release's. Threads can share it.

    Only a writer passes `create`: a reader that is given the wrong URL must not find an empty store there.
    """

    def __init__(self, settings: StoreSettings | str, *, create: bool = False) -> None:
        self.settings = StoreSettings(url=settings) if isinstance(settings, str) else settings
        url = resolve_url(self.settings)
        self.name = without_secrets(self.settings.url)
        if url.get_backend_name() == "sqlite":
            self.name = str(url.database)
            require_recent_sqlite()
            self._check_file(Path(self.name), create)
            backups.refuse_foreign_log(Path(self.name))
            permissions.create_private(Path(self.name))
        self.engine = create_engine(url)
        self._writing_engine = self.engine.execution_options(writes=True)
        self._repeatable_engine = self.engine.execution_options(writes=True, repeatable=True)
        self._opened = False
        try:
            self._bring_up_to_date(create)
            if self.engine.name == "sqlite" and self.settings.group:
                permissions.share(Path(self.name), self.settings.group)
        except BaseException:
            self.close()
            raise
        self._opened = True
        if self.engine.name == "sqlite":
            backups.mark_as_opened(Path(self.name))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.engine.dispose()

    def reading(self) -> AbstractContextManager[sa.Connection]:
        return self._transaction(self.engine)

    def writing(self, *, repeatable: bool = False) -> AbstractContextManager[sa.Connection]:
        """A `repeatable` write need not wait for the disk: if a power cut takes it, its records are read again."""
        return self._transaction(self._repeatable_engine if repeatable else self._writing_engine)

    def frame(self, query: Query) -> pl.DataFrame:
        """The query's rows, with the right column types even when there are none."""
        with self.reading() as connection:
            return to_frame(query, connection.execute(query).all())

    def frames(self, query: Query, rows: int = 20_000) -> Iterator[pl.DataFrame]:
        """The same in parts, for results of any size."""
        with self.reading() as connection:
            for part in connection.execute(query.execution_options(yield_per=rows)).partitions():
                yield to_frame(query, part)

    @contextmanager
    def _transaction(self, engine: sa.Engine) -> Iterator[sa.Connection]:
        try:
            with engine.begin() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            raise self._explained(error) from None

    def _explained(self, error: sa.exc.DBAPIError) -> OddlotError:
        # Later lines can quote a record.
        reason = str(error.orig).partition("\n")[0].rstrip(".")
        if not self._opened and any(phrase in reason for phrase in REFUSED_LOGIN):
            return OddlotError(
                f"The store {self.name} refused the login: {reason}. Check `store.url` and the password."
            )
        passing = sa.exc.OperationalError | sa.exc.InterfaceError | sa.exc.InternalError
        if (isinstance(error, passing) or error.connection_invalidated) and not _is_wrong_statement(error.orig):
            return StoreUnavailableError(f"The store {self.name} is unavailable: {reason}.")
        if type(error.orig) is sqlite3.DatabaseError:
            return OddlotError(f"Cannot read {self.name}: {reason}. Check `store.url`, or restore a backup.")
        return OddlotError(f"The store {self.name} refused a statement: {reason}. Check its tables and privileges.")

    def _check_file(self, path: Path, create: bool) -> None:
        if path.is_dir():
            raise OddlotError(f"{path} is a folder. The store's URL must name a file.")
        if not create and not (path.exists() and path.stat().st_size):
            raise self._absent()
        if not path.parent.is_dir():
            raise OddlotError(f"Cannot create the store {path}: its folder does not exist.")

    def _absent(self) -> NoStoreError:
        return NoStoreError(
            f"There is no store at {self.name}. `oddlot run` or `oddlot replay --store` creates one; "
            "if it is elsewhere, set `store.url`."
        )

    def _bring_up_to_date(self, create: bool) -> None:
        with self.reading() as connection:
            found = _revision(connection)
        if found == schema.REVISION:
            return
        if found is None and not create:
            raise self._absent()
        if found is not None and found > schema.REVISION:
            raise OddlotError(
                f"The store {self.name} has format {found}; this release reads up to {schema.REVISION}. "
                "Upgrade oddlot, or set `store.url` to a new store."
            )
        with _ALEMBIC_IN_USE, self.writing() as connection:
            self._migrate(connection)

    def _migrate(self, connection: sa.Connection) -> None:
        from alembic import command, config

        if connection.dialect.name == "postgresql":
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(MIGRATION_LOCK)))
        taken = set(sa.inspect(connection).get_table_names()) & set(schema.metadata.tables)
        if taken and _revision(connection) is None:
            raise OddlotError(
                f"{self.name} already has a table {min(taken)!r} that is not oddlot's. Give oddlot its own database."
            )
        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(settings, "head")


def _is_wrong_statement(error: BaseException | None) -> bool:
    """SQLite's driver puts a missing table in one class with a full disk, which can also end a transaction."""
    return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_ERROR and "transaction" not in str(error)


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(schema.VERSION_TABLE):
        return None
    return connection.scalar(sa.text(f"SELECT version_num FROM {schema.VERSION_TABLE}"))

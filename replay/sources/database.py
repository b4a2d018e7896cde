"""A user's table or view, read through SQLAlchemy and never written to."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import polars as pl
import sqlalchemy as sa

from oddlot._monitor.cells import canonical_text
from oddlot._monitor.config.outputs import PASSWORD_NAME, SECRET_GIVEN, without_secrets
from oddlot._monitor.config.source import SourceSettings
from oddlot._monitor.errors import OddlotError, did_you_mean
from oddlot._monitor.kafka.client import RefusedError, UnreachableError
from oddlot._monitor.live.source import NotFoundError
from oddlot._monitor.store.connecting import parse_url, server_engine
from oddlot._monitor.store.database import REFUSED_LOGIN

ROWS_AT_ONCE = 16_384
EXACT_IN_A_FLOAT = 2**53
# Python has no 'infinity' among its dates, and one such cell would stop the whole table.
POSTGRES_TYPES_AS_TEXT = ("date", "time", "timetz", "timestamp", "timestamptz", "interval", "uuid", "json", "jsonb")
_PLAIN_TYPES: dict[type, Any] = {str: pl.String, bool: pl.Boolean, datetime: None, date: pl.Date, bytes: pl.Binary}


class DatabaseTable:
    """Values of the cursor go back to the database as they came from it, and only the database compares them."""

    _table: sa.TableClause
    _cursor: sa.ColumnClause[Any]

    def __init__(self, settings: SourceSettings) -> None:
        self.name, self.cursor_name = str(settings.table), str(settings.cursor)
        self.place = without_secrets(str(settings.url))
        self.columns: list[str] = []
        self.primary_key: list[str] = []
        self.numbered_key: str | None = None  # The primary key, if it is one column of whole numbers.
        url = _url_with_password(settings)
        self._file = Path(url.database or "").expanduser().absolute() if url.get_backend_name() == "sqlite" else None
        self._engine = _sqlite_engine(self._file) if self._file else _server_engine(url)

    def describe(self) -> None:
        """Find the table, its columns and its key."""
        if self._file and not self._file.is_file():
            raise NotFoundError(f"There is no database at {self.place}. Check `source.url`.")
        with self._reading() as connection:
            inspector = sa.inspect(connection)
            schema, name = None, self.name
            if "." in name and not inspector.has_table(name):
                schema, _, name = name.partition(".")
            if not inspector.has_table(name, schema):
                choices = did_you_mean(self.name, [*inspector.get_table_names(), *inspector.get_view_names()])
                raise NotFoundError(f"{self.place} has no table or view {self.name!r}. {choices}".strip())
            self.primary_key = inspector.get_pk_constraint(name, schema)["constrained_columns"]
            self.columns = list(connection.execute(_all_of(sa.table(name, schema=schema)).where(sa.false())).keys())
            numbers = [
                one["name"] for one in inspector.get_columns(name, schema) if isinstance(one["type"], sa.Integer)
            ]
        self.numbered_key = next((column for column in numbers if [column] == self.primary_key), None)
        self._table = sa.table(name, *map(sa.column, {self.cursor_name, *self.primary_key}), schema=schema)
        self._cursor = self._table.c[self.cursor_name]

    def open(self) -> None:
        self.describe()
        if self.cursor_name not in self.columns:
            hint = did_you_mean(self.cursor_name, self.columns)
            raise OddlotError(f"The table {self.name!r} has no column {self.cursor_name!r} to be the cursor. {hint}")

    def close(self) -> None:
        self._engine.dispose()

    def frames(self, after: Any = None, up_to: Any = None) -> Iterator[pl.DataFrame]:
        """The rows in the cursor's order, from one statement. With no bounds, even those that have no cursor."""
        order = [self._table.c[name] for name in dict.fromkeys([self.cursor_name, *self.primary_key])]
        query = _all_of(self._table).where(*self._between(after, up_to)).order_by(*order)
        query = query.execution_options(yield_per=ROWS_AT_ONCE)
        with self._reading() as connection, connection.execute(query) as result:
            names = list(result.keys())
            for rows in result.partitions():
                yield pl.DataFrame(list(map(_column, names, zip(*rows, strict=True))))

    def count(self, after: Any, up_to: Any = None) -> int:
        return self._count(self._cursor.is_not(None), *self._between(after, up_to))

    def count_without_cursor(self) -> int:
        return self._count(self._cursor.is_(None))

    def cursor_ahead(self, after: Any, rows: int) -> Any:
        """The cursor so many rows further on, or the last one. None if there are no more."""
        ahead = sa.select(self._cursor).where(self._cursor.is_not(None), *self._between(after, None))
        with self._reading() as connection:
            # The last comes first: a later look could see a million more rows than this one did.
            last = connection.scalar(ahead.order_by(self._cursor.desc()).limit(1))
            further = connection.scalar(ahead.order_by(self._cursor).offset(rows - 1).limit(1))
        return last if further is None else further

    def transactions(self) -> tuple[int, int]:
        """The oldest transaction that is still open, and the first that has not ended. Only PostgreSQL tells."""
        if self._engine.name != "postgresql":
            return 0, 0
        with self._reading() as connection:
            snapshot = connection.exec_driver_sql("SELECT txid_current_snapshot()::text").scalar_one()
        oldest, newest, _ = snapshot.split(":")
        return int(oldest), int(newest)

    def _count(self, *conditions: sa.ColumnElement[bool]) -> int:
        with self._reading() as connection:
            return connection.execute(
                sa.select(sa.func.count()).select_from(self._table).where(*conditions)
            ).scalar_one()

    def _between(self, after: Any, up_to: Any) -> list[sa.ColumnElement[bool]]:
        untyped = partial(sa.bindparam, None, type_=sa.types.NullType())  # So the column's own type reads it.
        return [
            *([] if after is None else [self._cursor > untyped(after)]),
            *([] if up_to is None else [self._cursor <= untyped(up_to)]),
        ]

    @contextmanager
    def _reading(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:  # It ends with a rollback.
                if connection.dialect.name == "postgresql":
                    connection.exec_driver_sql(
                        "SET TRANSACTION READ ONLY; SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; "
                        "SET LOCAL lock_timeout = '5s'"
                    )
                yield connection
        except sa.exc.DBAPIError as error:
            # A complaint about data can quote a cell, as can any later line.
            is_about_data = isinstance(error, sa.exc.DataError)
            reason = type(error.orig).__name__ if is_about_data else str(error.orig).partition("\n")[0].rstrip(".")
            is_refusal = not self.columns and any(phrase in reason for phrase in (*REFUSED_LOGIN, "permission denied"))
            raise (RefusedError if is_refusal else UnreachableError)(
                f"Cannot read the table {self.name!r} at {self.place}: {reason}. Check the database, and `[source]`."
            ) from None


def _all_of(table: sa.TableClause) -> sa.Select[Any]:
    return sa.select(sa.literal_column("*")).select_from(table)


def split_off_password(text: str) -> tuple[str, bool]:
    """The URL without its password, and whether it had one."""
    url = _parsed(text)
    passwords = [name for name in url.query if re.fullmatch(PASSWORD_NAME, name, re.IGNORECASE)]
    public = url._replace(password=None).difference_update_query(passwords)
    if any(SECRET_GIVEN.search(f"{name}={value}") for name, value in public.query.items()):
        raise OddlotError(
            "An option in the URL holds a secret, which would be written into the draft. "
            "Leave it out, and give a password with --password-env."
        )
    return (public.render_as_string(), True) if url.password or passwords else (text, False)


def _parsed(text: str) -> sa.URL:
    if (url := parse_url(text)) is None:
        raise OddlotError(
            'The source\'s URL must look like "postgresql://user@host/database" or "sqlite:///trades.db". '
            "Write any second `@` as %40."
        )
    return url


def _url_with_password(settings: SourceSettings) -> sa.URL:
    url = _parsed(str(settings.url))
    if url.drivername in ("postgresql", "postgres"):
        url = url.set(drivername="postgresql+psycopg")
    return url.set(password=settings.password.read()) if settings.password else url


def _server_engine(url: sa.URL) -> sa.Engine:
    engine = server_engine(url)
    if url.drivername == "postgresql+psycopg":
        sa.event.listen(engine, "connect", _load_as_text)
    return engine


def _sqlite_engine(file: Path) -> sa.Engine:
    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)
        connection.text_factory = partial(str, encoding="utf-8", errors="replace")
        return connection

    # A new connection each time, in case the file has been replaced.
    return sa.create_engine("sqlite://", creator=connect, poolclass=sa.NullPool)


def _load_as_text(connection: Any, _: Any) -> None:
    from psycopg.types.string import TextLoader

    for name in POSTGRES_TYPES_AS_TEXT:
        connection.adapters.register_loader(name, TextLoader)


def _column(name: str, cells: Sequence[Any]) -> pl.Series:
    """Each cell reads the same whatever shares its batch, though in SQLite one column can hold several types."""
    kinds = set(map(type, cells)) - {type(None)}
    if not kinds:
        return pl.Series(name, dtype=pl.Null).clear(len(cells))
    if len(kinds) == 1 and kinds <= _PLAIN_TYPES.keys():
        return pl.Series(name, cells, _PLAIN_TYPES[kinds.pop()])
    if kinds <= {int, float, Decimal}:
        numbers = pl.Series(name, cells, pl.Float64, strict=False)
        if kinds == {float} or not (numbers.fill_nan(None).abs() >= EXACT_IN_A_FLOAT).any():
            return numbers.cast(pl.Int64) if kinds == {int} else numbers
    numbers = pl.Series(
        name, [cell if isinstance(cell, float | Decimal) else None for cell in cells], pl.Float64, strict=False
    )
    fractions = canonical_text(numbers.set(numbers.abs() >= EXACT_IN_A_FLOAT, None))
    return fractions.fill_null(pl.Series([_as_text(cell) for cell in cells], dtype=pl.String)).alias(name)


def _as_text(cell: Any) -> str | None:
    if isinstance(cell, list | dict):
        return msgspec.json.encode(cell, enc_hook=str).decode()
    if cell is None or cell != cell:  # The second is NaN.
        return None
    return cell.hex() if isinstance(cell, bytes) else str(cell)

"""Frames into tables, quickly, whatever their cells hold.

SQLAlchemy writes the SQL, but converting parameters one by one through it costs several times the write itself. So
whole columns are converted here and handed to the driver.
"""

from collections.abc import Iterable
from datetime import datetime
from itertools import repeat
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from oddlot._monitor.store.rows import MOST_KEY_CHARACTERS, MOST_TEXT_CHARACTERS, REPLACEMENT

FREE_TEXT = ("record", "explanation", "cause", "verdicts", "position", "record_ids")
EARLIEST, LATEST = np.datetime64("0001-01-02", "us"), np.datetime64("9999-12-30", "us")
DIALECTS = {"sqlite": sqlite.dialect(), "postgresql": postgresql.psycopg.dialect(paramstyle="format")}


class BulkStatement:
    """A statement that is run once for each row of a frame. An INSERT names the `columns` that it is given."""

    def __init__(self, statement: sa.Insert | sa.Update, dialect: str, columns: Iterable[str] = ()) -> None:
        compiled = statement.inline().compile(dialect=DIALECTS[dialect], column_keys=list(columns))
        self._sql, self._order = compiled.string, compiled.positiontup or []

    def run(self, connection: sa.Connection, frame: pl.DataFrame, **shared: Any) -> None:
        """`shared` gives the parameters that are the same in every row. Its times must be in UTC."""
        if frame.height:
            given: dict[str, Iterable[Any]] = {column.name: _cells(column) for column in frame}
            for name, value in shared.items():
                given[name] = repeat(f"{value:%Y-%m-%d %H:%M:%S.%f}" if isinstance(value, datetime) else value)
            connection.exec_driver_sql(self._sql, list(zip(*(given[name] for name in self._order), strict=False)))


def _cells(column: pl.Series) -> list[Any]:
    kind = column.dtype.base_type()
    if kind is pl.Datetime:  # As SQLAlchemy spells them for SQLite. PostgreSQL reads that too.
        times = np.datetime_as_string(column.to_numpy().clip(EARLIEST, LATEST)).tolist()
        return [None if time == "NaT" else time.replace("T", " ") for time in times]
    cells = column.to_list()
    if kind is pl.String:
        most = MOST_TEXT_CHARACTERS if column.name in FREE_TEXT else MOST_KEY_CHARACTERS
        return [text and text[:most].replace("\0", REPLACEMENT) for text in cells]
    if kind is pl.Float64:  # SQLite has no NaN, so neither store keeps one.
        return [number if number == number else None for number in cells]
    return cells

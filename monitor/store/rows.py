"""Between frames and rows that both databases take."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from monitor.outcome import TIME

# PostgreSQL indexes at most 2,704 bytes, and a character can take four.
MOST_KEY_CHARACTERS = 512
MOST_TEXT_CHARACTERS = 100_000
FREE_TEXT = ("record", "explanation", "cause", "verdicts", "position")
REPLACEMENT = "\N{REPLACEMENT CHARACTER}"  # For NUL, which PostgreSQL refuses.
EARLIEST, LATEST = datetime(1, 1, 2, tzinfo=UTC), datetime(9999, 12, 30, tzinfo=UTC)
FRAME_TYPES: list[tuple[Any, Any]] = [
    (sa.Boolean, pl.Boolean),
    (sa.Integer, pl.Int64),
    ((sa.Float, sa.Numeric), pl.Float64),
    (sa.DateTime, TIME),
    (sa.LargeBinary, pl.Binary),
    (sa.String, pl.String),
]


def now() -> datetime:
    return datetime.now(UTC)


def clean_text(text: str, most: int = MOST_TEXT_CHARACTERS) -> str:
    return text[:most].encode(errors="replace").decode().replace("\0", REPLACEMENT)


def to_rows(frame: pl.DataFrame, **shared: Any) -> list[dict[str, Any]]:
    """Rows that no cell can stop from being written, each with the `shared` columns too."""
    kinds = frame.dtypes
    cleaners = [_cleaner(name, kind) for name, kind in zip(frame.columns, kinds, strict=True)]
    # Cell by cell, because these frames are so short that a Polars expression costs more than it saves.
    columns = [clean(column) for clean, column in zip(cleaners, frame, strict=True)]
    return [dict(zip(frame.columns, row, strict=True), **shared) for row in zip(*columns, strict=True)]


def _cleaner(name: str, kind: pl.DataType) -> Any:
    if kind == pl.String:
        most = MOST_TEXT_CHARACTERS if name in FREE_TEXT else MOST_KEY_CHARACTERS
        return lambda column: [text and text[:most].replace("\0", REPLACEMENT) for text in column.to_list()]
    if kind == pl.Float64:
        return lambda column: [number if number == number else None for number in column.to_list()]
    if kind == TIME:
        return lambda column: column.clip(EARLIEST, LATEST).to_list()
    return pl.Series.to_list


def to_frame(query: sa.Select[Any], rows: Sequence[Sequence[Any]]) -> pl.DataFrame:
    types = {name: _frame_type(column.type) for name, column in query.selected_columns.items()}
    columns = zip(*rows, strict=True) if rows else [()] * len(types)
    return pl.DataFrame(
        [pl.Series(name, cells, kind, strict=False) for (name, kind), cells in zip(types.items(), columns, strict=True)]
    )


def _frame_type(sql_type: Any) -> Any:
    stored = getattr(sql_type, "impl_instance", sql_type)
    return next((kind for family, kind in FRAME_TYPES if isinstance(stored, family)), None)


def in_parts(items: Sequence[Any], size: int = 5_000) -> Iterator[Sequence[Any]]:
    """Both databases limit the parameters of one statement."""
    return (items[start : start + size] for start in range(0, len(items), size))


def upsert(dialect: str, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that takes `on_conflict_…`."""
    return sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)


def pack_slice(times: pl.Series, values: pl.Series) -> dict[str, bytes]:
    return {
        "times": times.to_physical().to_numpy().astype("<i8").tobytes(),
        "values": values.to_numpy().astype("<f4").tobytes(),
    }


def unpack_slice(times: bytes, values: bytes) -> pl.DataFrame:
    """A row of `slices` as a frame of `time` and `value`."""
    return pl.DataFrame(
        {"time": pl.Series(np.frombuffer(times, "<i8")).cast(TIME), "value": np.frombuffer(values, "<f4")}
    )

"""Between frames and rows that both databases take."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from oddlot._monitor.outcome import TIME

# PostgreSQL indexes at most 2,704 bytes, and a character can take four.
MOST_KEY_CHARACTERS = 512
MOST_TEXT_CHARACTERS = 100_000
REPLACEMENT = "\N{REPLACEMENT CHARACTER}"  # For NUL, which PostgreSQL refuses.
FRAME_TYPES: list[tuple[Any, Any]] = [
    (sa.Boolean, pl.Boolean),
    (sa.Integer, pl.Int64),
    ((sa.Float, sa.Numeric), pl.Float64),
    (sa.DateTime, TIME),
    (sa.LargeBinary, pl.Binary),
    (sa.String, pl.String),
]
Query = sa.Select[*tuple[Any, ...]]


def now() -> datetime:
    return datetime.now(UTC)


def clean_text(text: str, most: int = MOST_TEXT_CHARACTERS) -> str:
    return text[:most].encode(errors="replace").decode().replace("\0", REPLACEMENT)


def to_frame(query: Query, rows: Sequence[Sequence[Any]]) -> pl.DataFrame:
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


def replacing(dialect: str, table: sa.Table) -> sa.Insert:
    """An INSERT that overwrites the row with the same primary key."""
    insert = upsert(dialect, table)
    others = {column.name: insert.excluded[column.name] for column in table.c if not column.primary_key}
    return insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=others)


def pack_slices(slices: pl.DataFrame) -> pl.DataFrame:
    """An outcome's slices as the table holds them."""
    packed = [slices["slice_id"]]
    for name, kind in (("times", "<i8"), ("values", "<f4")):
        packed.append(pl.Series(name, [cells.astype(kind).tobytes() for cells in slices[name].to_numpy()], pl.Binary))
    return pl.DataFrame(packed)


def unpack_slice(times: bytes, values: bytes) -> pl.DataFrame:
    """A row of `slices` as a frame of `time` and `value`."""
    return pl.DataFrame(
        {"time": pl.Series(np.frombuffer(times, "<i8")).cast(TIME), "value": np.frombuffer(values, "<f4")}
    )

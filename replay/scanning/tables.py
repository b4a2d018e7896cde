"""Tables of NumPy, pandas or Polars in, and the same kind out."""

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from oddlot._monitor.errors import OddlotError, did_you_mean


def is_pandas(data: Any) -> bool:
    pandas = sys.modules.get("pandas")  # Whoever has one of its tables has imported it.
    return pandas is not None and isinstance(data, pandas.DataFrame | pandas.Series)


def as_table(data: Any) -> Any:
    """A pandas or Polars frame. An array's columns are named by their numbers."""
    if is_pandas(data):
        return data.to_frame() if data.ndim == 1 else data
    if isinstance(data, pl.Series):
        return data.to_frame()
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data.lazy().collect()
    try:
        array = np.asarray(data, np.float64)
        columns = array[:, None].T if array.ndim == 1 else array.transpose(1, 0)
    except (TypeError, ValueError):
        raise OddlotError(
            "Give a pandas or Polars table, or an array of numbers in one or two dimensions. "
            "To read a file, use oddlot.read."
        ) from None
    return pl.DataFrame({str(number): np.ascontiguousarray(column) for number, column in enumerate(columns)})


def numeric_columns(table: Any) -> list[str]:
    if is_pandas(table):
        return [str(name) for name in table.select_dtypes("number", exclude="timedelta").columns]
    return [name for name, kind in table.schema.items() if kind.is_numeric()]


def select(table: Any, names: Iterable[str]) -> pl.DataFrame:
    present, wanted = [str(name) for name in table.columns], list(dict.fromkeys(names))
    for name in wanted:
        if name not in present:
            raise OddlotError(f"There is no column {name!r}. {did_you_mean(name, present)}")
        if present.count(name) > 1:
            raise OddlotError(f"Several columns are named {name!r}. Rename all but one.")
    if not is_pandas(table):
        return pl.DataFrame({name: table[name] for name in wanted})
    columns = {name: table.iloc[:, present.index(name)] for name in wanted}
    # A column of objects can mix numbers and text.
    return pl.DataFrame(
        {name: pl.from_pandas(c.astype("string") if c.dtype == object else c) for name, c in columns.items()}
    )


def with_columns(table: Any, added: pl.DataFrame) -> Any:
    """An input column with the name of an added one is kept, as `input_<name>`."""
    taken, renamed = {*map(str, table.columns), *added.columns}, {}
    for name in added.columns:
        if name in table.columns:
            new = name
            while new in taken:
                new = f"input_{new}"
            renamed[name] = new
    if is_pandas(table):
        return table.rename(columns=renamed).assign(**{column.name: column.to_numpy() for column in added})
    return table.rename(renamed).hstack(added)

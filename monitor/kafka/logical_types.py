"""Decimals, dates and times as Kafka Connect, Avro and Protobuf encode them, turned into numbers and ISO text."""

from collections.abc import Callable, Mapping
from decimal import Context, Decimal
from functools import partial
from itertools import compress, repeat
from operator import methodcaller, setitem
from typing import Any, NamedTuple

import polars as pl

from oddlot._monitor.cells.times import DAY, EARLIEST, LATEST

Record = dict[str, Any]
EXACT = Context(prec=1000, traps=[])
MILLIS, MICROS, NANOS = 1000, 1, 0.001  # In microseconds.


class Conversion(NamedTuple):
    takes: type | tuple[type, ...]  # A cell of another type is left as it is.
    column: Callable[[list[Any]], list[Any]]


# What a schema says of a value: how to convert it, or the same for each field of a record, or nothing.
LogicalType = Conversion | dict[str, Any] | None


def convert(records: list[Record], types: Mapping[str, LogicalType]) -> None:
    """Replace encoded cells, in place and a column at a time."""
    for name, kind in types.items() if records else ():
        if not kind:
            continue
        cells = list(map(methodcaller("get", name), records))
        fitting = list(map(isinstance, cells, repeat(kind.takes if isinstance(kind, Conversion) else dict)))
        if not isinstance(kind, Conversion):
            convert(list(compress(cells, fitting)), kind)
        elif any(fitting):
            list(map(setitem, compress(records, fitting), repeat(name), kind.column(list(compress(cells, fitting)))))


def conversion(name: object, scale: Any = 0) -> Conversion | None:
    """For a type's name in any of the formats."""
    if name in ("decimal", "org.apache.kafka.connect.data.Decimal"):
        return Conversion((str, bytes), partial(_decimals, scales=repeat(int(scale))))
    return _BY_NAME.get(str(name))


def _decimals(cells: list[Any], scales: Any) -> list[Decimal | None]:
    """Each cell holds the digits as a signed big-endian integer: as bytes, or in JSON as base64."""
    if str in set(map(type, cells)):
        cells = pl.Series(cells, dtype=pl.String, strict=False).str.decode("base64", strict=False).to_list()
    return [
        Decimal(int.from_bytes(digits, signed=True)).scaleb(-scale, EXACT)
        if digits and isinstance(digits, bytes) and isinstance(scale, int)
        else None
        for digits, scale in zip(cells, scales, strict=False)
    ]


def _scaled_decimals(cells: list[Record]) -> list[Decimal | None]:
    return _decimals(list(map(methodcaller("get", "value"), cells)), map(methodcaller("get", "scale", 0), cells))


def _times(cells: list[int], unit: float, layout: str) -> list[str | None]:
    """A sentinel, such as the largest long or PostgreSQL's infinity, is no time."""
    counts = pl.Series(cells, dtype=pl.Int64, strict=False)
    counts = counts.set(~(counts.cast(pl.Float64) * unit).is_between(EARLIEST, LATEST).fill_null(False), None)
    micros = counts * unit if unit >= 1 else counts // round(1 / unit)
    return micros.cast(pl.Datetime("us")).dt.to_string(layout).to_list()


def _single_floats(cells: list[float]) -> list[float]:
    """Through their digits, so that 1.1 does not become 1.100000023841858."""
    return pl.Series(cells, dtype=pl.Float32).cast(pl.String).cast(pl.Float64).to_list()


# A time with no zone stays without one, so that `formats.time_zone` applies to it.
_DATE, _CLOCK, _LOCAL, _UTC = "%Y-%m-%d", "%H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.fZ"
_CONNECT, _DEBEZIUM = "org.apache.kafka.connect.data.", "io.debezium.time."
_TIMES = {
    (DAY, _DATE): ("date", f"{_CONNECT}Date", f"{_DEBEZIUM}Date"),
    (MILLIS, _UTC): ("timestamp-millis", f"{_CONNECT}Timestamp"),
    (MICROS, _UTC): ("timestamp-micros", "google.protobuf.Timestamp"),
    (NANOS, _UTC): ("timestamp-nanos",),
    (MILLIS, _LOCAL): ("local-timestamp-millis", f"{_DEBEZIUM}Timestamp"),
    (MICROS, _LOCAL): ("local-timestamp-micros", f"{_DEBEZIUM}MicroTimestamp"),
    (NANOS, _LOCAL): ("local-timestamp-nanos", f"{_DEBEZIUM}NanoTimestamp"),
    (MILLIS, _CLOCK): ("time-millis", f"{_CONNECT}Time", f"{_DEBEZIUM}Time"),
    (MICROS, _CLOCK): ("time-micros", f"{_DEBEZIUM}MicroTime"),
    (NANOS, _CLOCK): (f"{_DEBEZIUM}NanoTime",),
}
_BY_NAME = {
    **{
        name: Conversion(int, partial(_times, unit=unit, layout=layout))
        for (unit, layout), names in _TIMES.items()
        for name in names
    },
    "io.debezium.data.VariableScaleDecimal": Conversion(dict, _scaled_decimals),
    "confluent.type.Decimal": Conversion(dict, _scaled_decimals),
    "float": Conversion(float, _single_floats),
}

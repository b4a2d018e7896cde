"""Whatever a topic holds, as plain JSON objects, so that one decoder serves every format."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import compress, count, repeat
from operator import is_not
from typing import NamedTuple

import msgspec
import polars as pl

from oddlot._monitor.config import Config
from oddlot._monitor.config.kafka import Kafka
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.kafka.connect import ChangeEvents, open_envelopes
from oddlot._monitor.kafka.logical_types import convert

NEEDS_REGISTRY = "the message begins with a schema id, and `kafka.registry` is not set"

_encode = msgspec.json.Encoder(decimal_format="number").encode


class Unpacked(NamedTuple):
    values: list[bytes | None]
    refused: dict[int, str]  # Why some values could not be unpacked, by row. They are left as they came.
    kept: slice | list[int]  # Which messages these are. The others, such as tombstones, are no records.


class Unpacker:
    def __init__(self, settings: Kafka, config: Config | None = None) -> None:
        self._events, self._registry = ChangeEvents(config), None
        if settings.registry:
            try:
                from oddlot._monitor.kafka.registry import SchemaRegistry
            except ImportError:
                raise OddlotError(
                    "`kafka.registry` needs an extra. In oddlot's folder, run: pip install '.[registry]'"
                ) from None
            self._registry = SchemaRegistry(settings.registry)

    def unpack(self, messages: Sequence[bytes | None]) -> Unpacked:
        """Raises UnreachableError while the registry is in trouble: then try again."""
        values, refused = list(messages), dict[int, str]()
        if self._registry:
            groups = [(group, False) for group in self._registry.read(messages, refused)]
        else:
            blobs = pl.Series(messages, dtype=pl.Binary)
            refused = dict.fromkeys(blobs.bin.starts_with(b"\0\0").arg_true(), NEEDS_REGISTRY)
            groups = list(open_envelopes(messages, blobs))
        for (records, types), was_wrapped in groups:
            if isinstance(types, dict):
                convert(list(filter(None, records.values())), types)
            for row, payload in records.items():
                record = self._events.record(payload, was_wrapped)
                values[row] = None if record is None else _encode(record)
        if None not in values:
            return Unpacked(values, refused, slice(None))
        kept = list(compress(count(), map(is_not, values, repeat(None))))
        refused = {bisect_left(kept, row): reason for row, reason in refused.items()}
        return Unpacked(list(map(values.__getitem__, kept)), refused, kept)

"""Kafka Connect's JSON envelope, and Debezium's change events in any format."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import polars as pl

from oddlot._monitor.actions import DELETE, OPERATION, UPDATE
from oddlot._monitor.config import Config
from oddlot._monitor.kafka.decoding import MOST_MESSAGE_BYTES
from oddlot._monitor.kafka.logical_types import LogicalType, Record, conversion

CHANGE_TIME = "__source_ts_ms"  # When the database made the change.
ROW_OPERATIONS = ("c", "r", UPDATE, DELETE)
OTHER_OPERATIONS = ("t", "m")  # A truncation and a note in the database's log.
UNAVAILABLE = "__debezium_unavailable_value"  # Stands for a long value that an update left as it was.
_ENVELOPE_PATH = re.compile(r"^(?:payload\.|after\.|before\.)+")

# The records of one schema by their rows, and its logical types.
Group = tuple[dict[int, Any], LogicalType]


class _Envelope(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    schema: msgspec.Raw
    payload: dict[str, Any] | None


class _ChangeEvent(msgspec.Struct, gc=False):
    op: str
    source: dict[str, Any]


_decode_envelope = msgspec.json.Decoder(_Envelope).decode
_decode_event = msgspec.json.Decoder(_ChangeEvent).decode


def open_envelopes(messages: Sequence[bytes | None], blobs: pl.Series) -> Iterator[tuple[Group, bool]]:
    """The messages that Connect has wrapped or Debezium has made, and whether each group came with a schema."""
    is_likely = (blobs.bin.contains(b'"payload"') | blobs.bin.contains(b'"op"')) & (
        blobs.bin.size() <= MOST_MESSAGE_BYTES
    )
    by_schema: dict[bytes, dict[int, Any]] = defaultdict(dict)
    bare = {}
    for row in is_likely.arg_true():
        message: Any = messages[row]
        try:
            envelope = _decode_envelope(message)
            by_schema[bytes(envelope.schema)][row] = envelope.payload
        except (ValueError, RecursionError):
            with suppress(ValueError, RecursionError):  # The decoder will say what is wrong.
                _decode_event(message)
                if _is_change(event := msgspec.json.decode(message)):
                    bare[row] = event
    yield (bare, None), False
    for schema, records in by_schema.items():
        with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):  # It is not Connect's.
            declared = msgspec.json.decode(schema)
            if declared is None or declared["type"] == "struct":
                yield (records, declared and _logical_type(declared)), True


def _logical_type(schema: Record) -> LogicalType:
    if found := conversion(schema.get("name"), (schema.get("parameters") or {}).get("scale", 0)):
        return found
    return {field["field"]: _logical_type(field) for field in schema.get("fields") or ()}


def _is_change(record: Record) -> bool:
    operation = record.get("op")
    has_row = operation in ROW_OPERATIONS and isinstance(record.get("before" if operation == DELETE else "after"), dict)
    return (has_row or operation in OTHER_OPERATIONS) and isinstance(record.get("source"), dict)


class ChangeEvents:
    """Gives the row of each change event, with its operation in OPERATION. Other records stay as they are."""

    def __init__(self, config: Config | None) -> None:
        columns = config.columns if config else [CHANGE_TIME]
        named = (config.fields.id or "", config.fields.time) if config else ("", CHANGE_TIME)
        self._id, self._time = (_ENVELOPE_PATH.sub("", name) for name in named)
        self._adds_time = CHANGE_TIME in columns
        # A configuration may name a column by its whole path, as in `payload.after.amount`.
        self._keeps_envelope = any(map(_ENVELOPE_PATH.match, columns))
        self._keeps_payload = any(name.startswith("payload.") for name in columns)

    def record(self, payload: Record | None, was_wrapped: bool) -> Record | None:
        """None where the message tells of no row."""
        if payload is None:
            return None
        added: Record = {}
        if _is_change(payload):
            if payload["op"] in OTHER_OPERATIONS:
                return None
            added[OPERATION] = payload["op"]
            if self._adds_time:
                added[CHANGE_TIME] = payload["source"].get("ts_ms")
            row = self._row(payload)
            payload = payload | {"after": row} if self._keeps_envelope else row
        return ({"payload": payload} if was_wrapped and self._keeps_payload else payload) | added

    def _row(self, event: Record) -> Record:
        if event["op"] == UPDATE:
            return {name: cell for name, cell in event["after"].items() if cell != UNAVAILABLE}
        if event["op"] != DELETE:
            return event["after"]
        # By default PostgreSQL logs only the key of a deleted row, and Debezium fills required columns with zeros.
        known = {name: cell for name, cell in event["before"].items() if name == self._id or not _is_zero(cell)}
        return {self._time: event["source"].get("ts_ms")} | known


def _is_zero(cell: Any) -> bool:
    return not cell or (isinstance(cell, str) and cell.startswith("1970-01-01"))

"""JSON bodies. They are not validated: a record that breaks its schema is just what should be looked at."""

import json
from typing import Any

import msgspec

from oddlot._monitor.kafka.logical_types import LogicalType, Record, conversion


class JsonSchemaReader:
    format = "JSON"

    def __init__(self, schema: str, references: dict[str, str]) -> None:
        self._types = _logical_type(json.loads(schema))

    def read(self, body: bytes) -> tuple[Record, LogicalType]:
        try:
            return msgspec.json.decode(body), self._types
        except msgspec.DecodeError:
            return json.loads(body.decode("utf-8-sig")), self._types  # It takes NaN and Infinity too.


def _logical_type(schema: Any) -> LogicalType:
    """Kafka Connect gives a type's name as its title, and spells out every part."""
    if not isinstance(schema, dict):
        return None
    title = str(schema.get("title"))
    if "." in title and (found := conversion(title, schema.get("connect.parameters", {}).get("scale", 0))):
        return found
    if "oneOf" in schema:
        return next(filter(None, map(_logical_type, schema["oneOf"])), None)
    return {name: _logical_type(part) for name, part in schema.get("properties", {}).items()}

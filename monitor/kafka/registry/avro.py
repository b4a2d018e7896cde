"""Avro bodies."""

import json
from io import BytesIO
from typing import Any

import fastavro

from oddlot._monitor.kafka.logical_types import LogicalType, Record, conversion

# Neither changes the bytes. fastavro would refuse a whole message for one sentinel in a logical type, and a whole
# schema for a default that Java's library lets pass.
NOT_NEEDED = ("logicalType", "default")


class AvroReader:
    format = "Avro"

    def __init__(self, schema: str, references: dict[str, str]) -> None:
        parsed: dict[str, Any] = {}
        self._named: dict[str, LogicalType] = {}
        for text in (*references.values(), schema):
            self._schema = fastavro.parse_schema(json.loads(text, object_hook=_bare), parsed)
            self._types = self._logical_type(json.loads(text), "")

    def read(self, body: bytes) -> tuple[Record, LogicalType]:
        stream = BytesIO(body)
        record: Any = fastavro.schemaless_reader(stream, self._schema, None, handle_unicode_errors="replace")
        if stream.read(1):
            raise ValueError("bytes follow the record")
        return record, self._types

    def _logical_type(self, schema: Any, namespace: str) -> LogicalType:
        if isinstance(schema, str):
            return self._named.get(_full_name(schema, namespace), self._named.get(schema, conversion(schema)))
        if isinstance(schema, list):
            branches = list(filter(None, [self._logical_type(branch, namespace) for branch in schema]))
            if len(branches) > 1 and all(isinstance(branch, dict) for branch in branches):
                return {name: kind for branch in branches for name, kind in dict(branch).items()}  # type: ignore[arg-type]
            return branches[0] if branches else None
        name = _full_name(schema.get("name", ""), schema.get("namespace", namespace))
        scale = schema.get("scale", 0)
        kind: LogicalType = (
            conversion(schema.get("logicalType"), scale) or conversion(schema.get("connect.name")) or conversion(name)
        )
        if kind or "fields" not in schema:
            kind = kind or (None if "name" in schema else self._logical_type(schema["type"], namespace))
            return self._named.setdefault(name, kind) if "name" in schema else kind
        fields = self._named[name] = {}  # Before its fields, which may refer to it.
        for field in schema["fields"]:
            fields[field["name"]] = self._logical_type(field["type"], name.rpartition(".")[0])
        return fields


def _bare(part: Record) -> Record:
    return {key: value for key, value in part.items() if key not in NOT_NEEDED}


def _full_name(name: str, namespace: str | None) -> str:
    return f"{namespace}.{name}" if namespace and "." not in name else name

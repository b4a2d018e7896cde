"""Protobuf bodies, read by the writer's descriptor."""

from base64 import b64decode
from importlib import import_module
from typing import Any

from confluent_kafka.schema_registry.confluent import meta_pb2
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from oddlot._monitor.kafka.logical_types import LogicalType, Record, conversion

# The files that a schema may import without a reference, and the packages that hold them.
BUILT_IN = {"google/": "", "confluent/": "confluent_kafka.schema_registry."}
FIELD_META = meta_pb2.DESCRIPTOR.extensions_by_name["field_meta"]  # Where Kafka Connect names a field's type.


class ProtobufReader:
    format = "Protobuf"

    def __init__(self, schema: str, references: dict[str, str]) -> None:
        self._pool, self._references = descriptor_pool.DescriptorPool(), references
        self._added: set[str] = set()
        self._types: dict[str, dict[str, LogicalType]] = {}
        self._file = self._add("", b64decode(schema, validate=True))
        self._classes: dict[bytes, Any] = {}

    def _add(self, name: str, serialized: bytes) -> Any:
        file = descriptor_pb2.FileDescriptorProto.FromString(serialized)
        file.name = name or "the registered schema"
        self._added.add(name)
        for used in file.dependency:
            if used not in self._added:
                self._add(used, self._imported(used))
        self._pool.Add(file)
        return self._pool.FindFileByName(file.name), file

    def _imported(self, name: str) -> bytes:
        if name in self._references:
            return b64decode(self._references[name], validate=True)
        package = BUILT_IN[name[: name.find("/") + 1]]
        return import_module(f"{package}{name.removesuffix('.proto').replace('/', '.')}_pb2").DESCRIPTOR.serialized_pb

    def read(self, body: bytes) -> tuple[Record, LogicalType]:
        path, start = _message_path(body)
        if body[:start] not in self._classes:
            self._classes[body[:start]] = self._message_class(path)
        kind, types = self._classes[body[:start]]
        return _plain(kind.FromString(body[start:])), types

    def _message_class(self, path: list[int]) -> tuple[Any, LogicalType]:
        file, declared = self._file
        descriptor = file.message_types_by_name[declared.message_type[path[0]].name]
        for index in path[1:]:
            descriptor = descriptor.nested_types[index]
        return message_factory.GetMessageClass(descriptor), self._logical_types(descriptor)

    def _logical_types(self, message: Any) -> dict[str, LogicalType]:
        if message.full_name not in self._types:
            fields = self._types[message.full_name] = {}  # Before its fields, which may refer to it.
            fields |= {field.name: self._logical_type(field) for field in message.fields}
        return self._types[message.full_name]

    def _logical_type(self, field: Any) -> LogicalType:
        if named := conversion(field.GetOptions().Extensions[FIELD_META].params.get("connect.name")):
            return named
        if field.message_type:
            return conversion(field.message_type.full_name) or self._logical_types(field.message_type)
        return conversion("float") if field.type == field.TYPE_FLOAT else None


def _message_path(body: bytes) -> tuple[list[int], int]:
    """Which of the schema's messages this is, and where it starts. A count comes first, then as many indexes."""
    count, at = _zigzag(body, 0)
    path = []
    for _ in range(count):
        index, at = _zigzag(body, at)
        path.append(index)
    return path or [0], at


def _zigzag(body: bytes, at: int) -> tuple[int, int]:
    number = shift = 0
    while True:
        number |= (body[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if body[at - 1] < 0x80:
            return number >> 1, at


def _plain(message: Any) -> Any:
    """Protobuf's own conversion would refuse a whole message for one time that is out of range."""
    descriptor = message.DESCRIPTOR
    if descriptor.full_name == "google.protobuf.Timestamp":
        return message.seconds * 1_000_000 + message.nanos // 1000
    if descriptor.full_name == "google.type.Date":
        return f"{message.year:04}-{message.month:02}-{message.day:02}"
    if descriptor.file.name == "google/protobuf/wrappers.proto" or descriptor.full_name == "google.type.Decimal":
        return message.value
    return {
        field.name: _cell(field, getattr(message, field.name))
        for field in descriptor.fields
        if not field.has_presence or message.HasField(field.name)
    }


def _cell(field: Any, value: Any) -> Any:
    if field.message_type and field.message_type.GetOptions().map_entry:
        return {str(key): _single(field.message_type.fields_by_name["value"], value[key]) for key in sorted(value)}
    return [_single(field, item) for item in value] if field.is_repeated else _single(field, value)


def _single(field: Any, value: Any) -> Any:
    if field.enum_type and value in field.enum_type.values_by_number:
        return field.enum_type.values_by_number[value].name
    return _plain(value) if field.message_type else value

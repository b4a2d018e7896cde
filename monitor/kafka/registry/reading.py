"""Finding each message's schema. No message is set aside for a fault of the registry."""

import ssl
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from http import HTTPStatus
from typing import Any, Protocol
from uuid import UUID

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from oddlot._monitor.config.kafka import Registry
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.kafka.client import ANSWER_SECONDS, CatchingUpError, UnreachableError
from oddlot._monitor.kafka.connect import Group
from oddlot._monitor.kafka.decoding import MOST_MESSAGE_BYTES
from oddlot._monitor.kafka.logical_types import LogicalType, Record
from oddlot._monitor.kafka.registry.avro import AvroReader
from oddlot._monitor.kafka.registry.json_schema import JsonSchemaReader
from oddlot._monitor.kafka.registry.protobuf import ProtobufReader

NO_SCHEMA_ID = "the message does not begin with a schema id"
UNKNOWN_SCHEMA = "the registry has no schema for the message"
HEADER_BYTES = {0: 5, 1: 17}  # By the first byte: a schema id or a GUID follows it.
SCHEMA_NOT_FOUND = 40403
MOST_SCHEMAS = 1024
# A replica that lags or is starting also answers "not found".
CATCH_UP_SECONDS = 30
# Stray bytes can look like a schema id. Where more messages agree on one, it is the registry that is wrong.
MOST_STRAYS = 10
# Ids are given out in order, from 1. Four stray bytes are seldom within this of an id that the topic uses.
MOST_IDS_AHEAD = 1_000_000


class BodyReader(Protocol):
    format: str

    def __init__(self, schema: str, references: dict[str, str]) -> None:
        """`references` holds the schemas that this one uses, by name, each after those that it uses."""

    def read(self, body: bytes) -> tuple[Record, LogicalType]: ...


READERS: dict[str, type[BodyReader]] = {"AVRO": AvroReader, "PROTOBUF": ProtobufReader, "JSON": JsonSchemaReader}


class _NotFoundError(Exception):
    pass


@dataclass
class _Absence:
    since: float
    set_aside: int = 0


class SchemaRegistry:
    def __init__(self, settings: Registry) -> None:
        self._settings = settings
        # A client remembers a schema in the format that it first asked for, so Protobuf needs its own.
        self._clients = {form: _connect(settings) for form in (None, "serialized")}
        self._reader = lru_cache(MOST_SCHEMAS)(self._fetch_reader)  # It keeps no failure.
        self._absence = lru_cache(MOST_SCHEMAS)(lambda _: _Absence(time.monotonic()))
        self._last_served: int | str | None = None

    def read(self, messages: Sequence[Any], refused: dict[int, str]) -> Iterator[Group]:
        """The records, grouped by schema. Why any other message is unreadable goes into `refused`."""
        by_header: dict[bytes, list[int]] = defaultdict(list)
        for row, message in enumerate(messages):
            if message and len(message) <= MOST_MESSAGE_BYTES:
                if len(message) >= (start := HEADER_BYTES.get(message[0], len(message) + 1)):
                    by_header[message[:start]].append(row)
                else:
                    refused[row] = NO_SCHEMA_ID
        readers = self._readers(by_header)
        for header, rows in by_header.items():
            if reader := readers.get(header):
                yield from _read_bodies(reader, {row: messages[row][len(header) :] for row in rows}, refused)
            else:
                refused |= dict.fromkeys(rows, UNKNOWN_SCHEMA)

    def _readers(self, by_header: dict[bytes, list[int]]) -> dict[bytes, BodyReader]:
        readers, absent = {}, {}
        for header in by_header:
            if (name := _schema_name(header)) not in self._settings.set_aside:
                try:
                    readers[header] = self._reader(name)
                except _NotFoundError:
                    absent[name] = self._absence(name), len(by_header[header])
        for name, (absence, count) in absent.items():
            if absence.set_aside + count > MOST_STRAYS:
                raise self._unusable(name, "has no schema")
            if time.monotonic() - absence.since < CATCH_UP_SECONDS:
                raise CatchingUpError(f"The schema registry at {self._settings.url} has no schema {name} yet.")
            if not self._is_stray(name):
                raise self._unusable(name, "has no schema")
        for absence, count in absent.values():
            absence.set_aside += count
        return readers

    def _is_stray(self, name: int | str) -> bool:
        """Whether the fault is the message's: the registry still serves the topic, and cannot be so far behind."""
        self._clients[None].clear_caches()
        if self._last_served is None or not self._has(self._last_served):
            return False
        if isinstance(name, str):  # A GUID tells nothing of its age.
            return isinstance(self._last_served, int)
        served = self._last_served if isinstance(self._last_served, int) else 0
        return not 0 < name <= served + MOST_IDS_AHEAD

    def _has(self, name: int | str) -> bool:
        try:
            self._fetch(name, None)
        except _NotFoundError:
            return False
        return True

    def _fetch_reader(self, name: int | str) -> BodyReader:
        schema, references = self._fetch(name, None)
        self._last_served = name
        if schema.schema_type == "PROTOBUF":
            schema, references = self._fetch(name, "serialized")
        try:
            return READERS[schema.schema_type or "AVRO"](str(schema.schema_str), references)
        except Exception as error:  # Each library has its own.
            raise self._unusable(name, f"gives what cannot be read ({error!s:.200}) as the schema") from None

    def _fetch(self, name: int | str, form: str | None) -> tuple[Schema, dict[str, str]]:
        client, url = self._clients[form], self._settings.url
        references: dict[str, str] = {}

        def follow(schema: Any) -> None:
            for reference in schema.references or ():
                if reference.name not in references:
                    # A subject that is deleted softly still serves the schemas that use it.
                    used = client.get_version(reference.subject, reference.version, deleted=True, fmt=form).schema
                    follow(used)
                    references[reference.name] = str(used.schema_str)

        try:
            schema = (
                client.get_schema(name, fmt=form) if isinstance(name, int) else client.get_schema_by_guid(name, form)
            )
            follow(schema)
        except SchemaRegistryError as error:
            status = error.http_status_code
            if error.error_code == SCHEMA_NOT_FOUND:  # Any other 404 means a wrong URL.
                raise _NotFoundError from None
            is_wrong_login = self._last_served is None and status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
            kind = OddlotError if is_wrong_login else UnreachableError
            raise kind(f"The schema registry at {url} answers {status}. Check `kafka.registry`.") from None
        except Exception as error:  # The client lets through whatever its HTTP library or a strange answer raises.
            raise UnreachableError(
                f"Cannot reach the schema registry at {url} ({error}). Check `kafka.registry`."
            ) from None
        return schema, references

    def _unusable(self, name: int | str, trouble: str) -> UnreachableError:
        return UnreachableError(
            f"The schema registry at {self._settings.url} {trouble} with the id {name}, which the topic uses. "
            "Mend the registry, or list that id in `kafka.registry.set_aside` to go on without its messages."
        )


def _connect(settings: Registry) -> SchemaRegistryClient:
    system = ssl.get_default_verify_paths()
    options = {"url": settings.url, "timeout": ANSWER_SECONDS, "max.retries": 0}
    if authorities := settings.ca_file or system.cafile or system.capath:
        options["ssl.ca.location"] = str(authorities)
    if settings.password:
        options["basic.auth.user.info"] = f"{settings.username}:{settings.password.read()}"
    try:
        return SchemaRegistryClient(options)
    except OSError:
        raise OddlotError(f"Cannot read a certificate from {authorities} (`kafka.registry`).") from None


def _schema_name(header: bytes) -> int | str:
    return str(UUID(bytes=header[1:])) if header[0] else int.from_bytes(header[1:])


def _read_bodies(reader: BodyReader, bodies: dict[int, bytes], refused: dict[int, str]) -> Iterator[Group]:
    groups: dict[int, Group] = {}  # One Protobuf schema can hold several kinds of message.
    for row, body in bodies.items():
        try:
            record, types = reader.read(body)
        except Exception:  # No library has one error for a damaged body.
            refused[row] = f"the message is not valid {reader.format}"
            continue
        if isinstance(record, dict):
            groups.setdefault(id(types), ({}, types))[0][row] = record
        else:
            refused[row] = "the message is not a record"
    yield from groups.values()

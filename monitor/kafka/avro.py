"""Avro messages in Confluent's framing, turned into JSON so that one decoder serves both."""

import json
import ssl
from base64 import b64encode
from collections.abc import Iterable
from functools import lru_cache
from http import HTTPStatus
from http.client import HTTPException
from io import BytesIO
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen
from uuid import UUID

import msgspec

from oddlot._monitor.config.kafka import Registry
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.kafka.client import ANSWER_SECONDS, RefusedError, UnreachableError
from oddlot._monitor.kafka.decoding import MOST_MESSAGE_BYTES

NOT_AVRO = "the message is not valid Avro"
UNKNOWN_SCHEMA = "the registry has no Avro schema for the message"
HEADER_BYTES = {0: 5, 1: 17}  # By the first byte: a schema id or a GUID follows it.
SCHEMA_NOT_FOUND = 40403


class AvroTranslator:
    def __init__(self, registry: Registry) -> None:
        try:
            import fastavro
        except ImportError:
            raise OddlotError("`kafka.registry` needs the Avro extra: pip install 'oddlot[avro]'.") from None
        self._fastavro = fastavro
        self._registry = registry
        self._password = registry.password and registry.password.read()
        try:
            self._tls = ssl.create_default_context(cafile=registry.ca_file)
        except OSError:
            raise OddlotError(f"Cannot read a certificate from {registry.ca_file} (`kafka.registry`).") from None
        self._encode = msgspec.json.Encoder(decimal_format="number").encode
        self._schema = lru_cache(1024)(self._fetch_schema)

    def to_json(self, messages: Iterable[bytes | None]) -> tuple[list[bytes | None], dict[int, str]]:
        """Each message as JSON, or as it was with a reason by its row. Raises UnreachableError: then try again."""
        translated, reasons = [], {}
        for row, message in enumerate(messages):
            result = self._translate(message) if message and len(message) <= MOST_MESSAGE_BYTES else message
            if isinstance(result, str):
                reasons[row], result = result, message
            translated.append(result)
        return translated, reasons

    def _translate(self, message: bytes) -> bytes | str:
        start = HEADER_BYTES.get(message[0])
        if start is None or len(message) < start:
            return NOT_AVRO
        if (schema := self._schema(message[:start])) is None:
            return UNKNOWN_SCHEMA
        body = BytesIO(message[start:])
        try:
            record = self._encode(self._fastavro.schemaless_reader(body, schema, None))
        except Exception:  # fastavro has no one error for a damaged body.
            return NOT_AVRO
        return NOT_AVRO if body.read(1) else record

    def _fetch_schema(self, header: bytes) -> Any:
        name = f"guids/{UUID(bytes=header[1:])}" if header[0] else f"ids/{int.from_bytes(header[1:])}"
        found = self._get(f"schemas/{name}")
        if found is None or found.get("schemaType", "AVRO") != "AVRO":
            return None
        try:
            return self._parsed(found, {})
        except (ValueError, KeyError, TypeError, self._fastavro.schema.SchemaParseException):
            return None

    def _parsed(self, found: Any, named: dict[str, Any]) -> Any:
        for reference in found.get("references", ()):
            if reference["name"] not in named:
                subject = quote(reference["subject"], safe="")
                self._parsed(self._get(f"subjects/{subject}/versions/{int(reference['version'])}"), named)
        return self._fastavro.parse_schema(json.loads(found["schema"]), named)

    def _get(self, path: str) -> Any:
        url = self._registry.url
        request = Request(f"{url.rstrip('/')}/{path}")
        if self._password:
            login = b64encode(f"{self._registry.username}:{self._password}".encode()).decode()
            request.add_unredirected_header("Authorization", f"Basic {login}")
        try:
            with urlopen(request, timeout=ANSWER_SECONDS, context=self._tls) as answer:
                return msgspec.json.decode(answer.read(), type=dict)
        except HTTPError as error:
            # A plain 404 means a wrong URL, for which no message should be set aside.
            if error.code == HTTPStatus.NOT_FOUND and str(SCHEMA_NOT_FOUND).encode() in error.read():
                return None
            kind = RefusedError if error.code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN) else UnreachableError
            raise kind(f"The schema registry at {url} answers {error.code}. Check `kafka.registry`.") from None
        except (OSError, HTTPException, ValueError) as error:
            raise UnreachableError(
                f"Cannot reach the schema registry at {url} ({error}). Check `kafka.registry`."
            ) from None

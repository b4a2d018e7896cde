"""Avro topics, with a local stand-in for the schema registry."""

import json
from datetime import UTC, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO
from threading import Thread
from uuid import UUID

import fastavro
import pytest

from oddlot._monitor.config.kafka import Registry
from oddlot._monitor.kafka.avro import NOT_AVRO, UNKNOWN_SCHEMA, AvroTranslator
from oddlot._monitor.kafka.client import RefusedError, UnreachableError
from oddlot._monitor.kafka.sampling import sample_topic
from tests.support import wait_for

AMOUNT = {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2}
LEG = {"type": "record", "name": "Leg", "fields": [{"name": "amount", "type": AMOUNT}]}
TIME = {"name": "time", "type": {"type": "long", "logicalType": "timestamp-millis"}}
TRADE = {"type": "record", "name": "Trade", "fields": [TIME, {"name": "leg", "type": ["null", "Leg"]}]}
GUID = UUID(int=7)
ENTRY = {"schema": json.dumps(TRADE), "references": [{"name": "Leg", "subject": "leg", "version": 1}]}
PAGES = {
    "/schemas/ids/1": ENTRY,
    f"/schemas/guids/{GUID}": ENTRY,
    "/subjects/leg/versions/1": {"schema": json.dumps(LEG)},
}
FIELDS = '[fields]\ntime = "time"\nvalues = ["leg.amount"]\n'


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        missing = {"error_code": 40403 if self.path.startswith("/schemas/") else 404}
        status = self.server.failure or (200 if self.path in PAGES else 404)
        self.send_response(status if self.headers["Authorization"] == "Basic dTpw" else 401)  # u:p
        self.end_headers()
        self.wfile.write(json.dumps(PAGES.get(self.path, missing)).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setenv("REGISTRY_PASSWORD", "p")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        server.failure, server.settings = None, {"url": url, "username": "u", "password": {"env": "REGISTRY_PASSWORD"}}
        Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


def message(header=b"\0\0\0\0\1"):
    named, body = {}, BytesIO()
    fastavro.parse_schema(LEG, named)
    trade = {"time": datetime(2024, 1, 2, tzinfo=UTC), "leg": {"amount": Decimal("12.50")}}
    fastavro.schemaless_writer(body, fastavro.parse_schema(TRADE, named), trade)
    return header + body.getvalue()


def test_avro_is_read_once_the_registry_answers_and_bad_messages_are_set_aside(make_site, registry, logged):
    site = make_site(base=FIELDS, kafka={"registry": registry.settings})
    bad = [message()[:-1], message() + b"x", b"{}", message(b"\0\0\0\0\2")]
    site.broker.send(site.topic, [message(), message(b"\1" + GUID.bytes), *bad])
    registry.failure = 503
    with site.running():
        assert "schema registry" in wait_for(lambda: logged("kafka_unavailable"))[0].getMessage()
        assert site.received() == 0
        registry.failure = None
        site.await_received(6)
    assert site.table("rejects")["reason"].to_list() == [NOT_AVRO] * 3 + [UNKNOWN_SCHEMA]
    assert sample_topic(site.config.kafka).drop_nulls().rows() == [("2024-01-02T00:00:00Z", "12.5")] * 2


def test_a_wrong_password_or_address_sets_no_message_aside(registry, monkeypatch):
    with pytest.raises(UnreachableError, match="answers 404"):
        AvroTranslator(Registry(**registry.settings | {"url": f"{registry.settings['url']}/api"})).to_json([message()])
    monkeypatch.setenv("REGISTRY_PASSWORD", "wrong")
    with pytest.raises(RefusedError, match="answers 401"):
        AvroTranslator(Registry(**registry.settings)).to_json([message()])

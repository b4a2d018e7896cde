"""Topics whose schemas are in a registry."""

import json
from datetime import UTC, datetime
from decimal import Decimal
from io import BytesIO
from uuid import UUID

import fastavro
import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient, topic_subject_name_strategy
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, timestamp_pb2

from oddlot._monitor.config.kafka import Kafka
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.kafka.client import UnreachableError
from oddlot._monitor.kafka.registry import reading
from oddlot._monitor.kafka.sampling import sample_topic
from oddlot._monitor.kafka.unpacking import Unpacker
from tests.services.registry import schema_registry
from tests.support import wait_for

STRAY_ID = int.from_bytes(b"text")
AMOUNT = {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2}
LEG = {"type": "record", "name": "Leg", "namespace": "fx", "fields": [{"name": "amount", "type": AMOUNT}]}
MILLIS = {"type": "long", "logicalType": "timestamp-millis"}
FIELDS = '[fields]\ntime = "time"\nvalues = ["leg.amount"]\n'
VALUE = SerializationContext("trades", "value")


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


TRADE = record("fx.Trade", time=MILLIS, leg=["null", "Leg"])


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setenv("REGISTRY_PASSWORD", "p")
    with schema_registry() as server:
        server.settings = {"url": server.url, "username": "u", "password": {"env": "REGISTRY_PASSWORD"}}
        reference = {"name": "fx.Leg", "subject": "leg", "version": 1}
        server.register("trade", {"schema": json.dumps(TRADE), "references": [reference]})
        server.register("leg", {"schema": json.dumps(LEG)})
        yield server


def unpacker(registry, **changes):
    return Unpacker(Kafka(registry=registry.settings | changes))


def unpacked(registry, message):
    [value], refused, _ = unpacker(registry).unpack([message])
    assert not refused
    return json.loads(value)


def header(number):
    return number.to_bytes(5)


def avro(schema, value, named=None):
    body = BytesIO()
    fastavro.schemaless_writer(body, fastavro.parse_schema(schema, named), value)
    return body.getvalue()


def trade(start=b"\0\0\0\0\1"):
    fastavro.parse_schema(LEG, named := {})
    return start + avro(TRADE, {"time": datetime(2024, 1, 2, tzinfo=UTC), "leg": {"amount": Decimal("-12.50")}}, named)


def test_avro_is_read_once_the_registry_answers_and_bad_messages_are_set_aside(
    make_site, registry, logged, monkeypatch
):
    monkeypatch.setattr(reading, "CATCH_UP_SECONDS", 0.1)
    site = make_site(base=FIELDS, kafka={"registry": registry.settings})
    bad = [trade()[:-1], trade() + b"x", b"{}", trade(header(STRAY_ID))]
    site.broker.send(site.topic, [trade(), None, trade(b"\1" + UUID(int=1).bytes), *bad])
    registry.failure = 503
    with site.running():
        assert "schema registry" in wait_for(lambda: logged("kafka_unavailable"))[0].getMessage()
        assert site.received() == 0
        registry.failure = None
        site.await_received(6)
    reasons = ["the message is not valid Avro"] * 2 + [reading.NO_SCHEMA_ID, reading.UNKNOWN_SCHEMA]
    assert site.table("rejects", "position", "reason").rows() == [
        (f"{site.topic}:0:{offset}", reason) for offset, reason in enumerate(reasons, 3)
    ]
    assert sample_topic(site.config.kafka).records.drop_nulls().rows() == [("2024-01-02T00:00:00Z", "-12.5")] * 2
    with pytest.raises(OddlotError, match="--registry"):
        site.broker.send(bare := site.broker.topic(), [trade()])
        sample_topic(Kafka(brokers=site.broker.address, topic=bare))


def test_a_wrong_password_or_address_sets_no_message_aside(make_site, registry, monkeypatch):
    with pytest.raises(UnreachableError, match="answers 404"):
        unpacker(registry, url=f"{registry.url}/api").unpack([trade()])
    monkeypatch.setenv("REGISTRY_PASSWORD", "wrong")
    site = make_site(base=FIELDS, kafka={"registry": registry.settings})
    site.broker.send(site.topic, [trade()])
    with pytest.raises(OddlotError, match="answers 401"):
        site.run()
    assert site.received() == 0


def test_one_message_is_set_aside_only_if_the_registry_is_shown_to_be_sound(registry, monkeypatch):
    monkeypatch.setattr(reading, "CATCH_UP_SECONDS", 0)
    reader, far = unpacker(registry), trade(header(STRAY_ID))

    def waits_for(message):
        with pytest.raises(UnreachableError, match="set_aside"):
            reader.unpack([message])

    waits_for(far)  # It has served no schema of the topic yet.
    reader.unpack([trade()])
    for unheard_of in (3, 24, 900, 100_001):  # By a replica that lags.
        waits_for(trade(header(unheard_of)))
    entries, registry.entries = registry.entries, []
    waits_for(far)
    registry.entries = entries
    assert reader.unpack([far, trade(header(0))]).refused == dict.fromkeys((0, 1), reading.UNKNOWN_SCHEMA)


def test_a_schema_that_the_registry_lacks_is_waited_for_and_asked_for_again(registry, monkeypatch):
    entries, registry.entries, reader = registry.entries, [], unpacker(registry)
    with pytest.raises(UnreachableError, match="no schema 1 yet"):
        reader.unpack([trade()])
    monkeypatch.setattr(reading, "CATCH_UP_SECONDS", 0)
    with pytest.raises(UnreachableError, match="set_aside"):
        reader.unpack([trade()] * 50)
    assert len(unpacker(registry, set_aside=[1]).unpack([trade()] * 50).refused) == 50
    registry.entries = entries
    assert not reader.unpack([trade()] * 50).refused


def test_a_softly_deleted_reference_still_serves(registry):
    registry.deleted.add("leg")
    assert unpacked(registry, trade())["leg"] == {"amount": -12.5}


def test_sentinels_and_lax_defaults_cost_no_message(registry):
    schema = record("T", ends=MILLIS, uuid={"type": "string", "logicalType": "uuid"}, note="string", rate="float")
    schema["fields"][2]["default"] = None
    start = header(registry.register("lax", {"schema": json.dumps(schema)})["id"])
    plain = record("T", ends="long", uuid="string", note="string", rate="float")
    values = {"ends": 2**63 - 1, "uuid": "", "note": "x", "rate": 1.1}
    assert unpacked(registry, start + avro(plain, values)) == values | {"ends": None}


def test_debezium_in_avro(registry):
    day = {"type": "int", "connect.name": "io.debezium.time.Date"}
    amount = record("io.debezium.data.VariableScaleDecimal", scale="int", value="bytes")
    row = record("db.Value", day=day, amount=amount)
    schema = record("db.Envelope", before=["null", row], after=["null", "Value"], source=record("S"), op="string")
    start = header(registry.register("changes", {"schema": json.dumps(schema)})["id"])
    event = {"before": None, "after": {"day": 19724, "amount": {"scale": 1, "value": b"\1\0"}}, "source": {}, "op": "u"}
    found = unpacked(registry, start + avro(schema, event))
    assert (found["day"], found["amount"], found["__op"]) == ("2024-01-02", 25.6, "u")


def client(registry):
    return SchemaRegistryClient({"url": registry.url, "basic.auth.user.info": "u:p"})


LEG_PROTO = """name: "leg.proto" syntax: "proto3"
message_type { name: "Leg" field { name: "amount" number: 1 type: TYPE_DOUBLE } }"""
TRADE_PROTO = """name: "trade.proto" syntax: "proto3" dependency: ["leg.proto", "google/protobuf/timestamp.proto"]
enum_type { name: "Side" value { name: "BUY" number: 0 } }
message_type { name: "Other" }
message_type { name: "Outer" nested_type { name: "Trade"
  field { name: "trade_time" number: 1 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
  field { name: "ends" number: 2 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
  field { name: "leg" number: 3 type: TYPE_MESSAGE type_name: ".Leg" }
  field { name: "side" number: 4 type: TYPE_ENUM type_name: ".Side" }
  field { name: "fees" number: 5 type: TYPE_INT64 label: LABEL_REPEATED } } }"""


def test_protobuf_as_confluent_writes_it(registry):
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
    for text in (LEG_PROTO, TRADE_PROTO):
        pool.Add(text_format.Parse(text, descriptor_pb2.FileDescriptorProto()))
    kind = message_factory.GetMessageClass(pool.FindMessageTypeByName("Outer.Trade"))
    value = kind(trade_time={"seconds": 1704153600}, ends={"seconds": 2**63 - 1}, leg={"amount": 0}, fees=[2**60])
    options = {"subject.name.strategy": topic_subject_name_strategy}
    message = ProtobufSerializer(kind, client(registry), options)(value, VALUE)
    assert unpacked(registry, message) == {
        "trade_time": "2024-01-02T00:00:00Z",
        "ends": None,
        "leg": {"amount": 0},
        "side": "BUY",
        "fees": [2**60],
    }
    assert unpacker(registry).unpack([message[:-1]]).refused == {0: "the message is not valid Protobuf"}


def test_json_schema_as_confluent_writes_it(registry):
    day = {"oneOf": [{"type": "null"}, {"type": "integer", "title": "org.apache.kafka.connect.data.Date"}]}
    schema = json.dumps({"title": "Trade", "type": "object", "properties": {"day": day, "amount": {"type": "number"}}})
    serialize = JSONSerializer(schema, client(registry), conf={"subject.name.strategy": topic_subject_name_strategy})
    assert unpacked(registry, serialize({"day": 19724, "amount": 5}, VALUE)) == {"day": "2024-01-02", "amount": 5}

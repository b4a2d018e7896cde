"""Kafka Connect's JSON and Debezium's change events, as their default settings write them for PostgreSQL."""

import json
import tomllib
from base64 import b64encode
from contextlib import closing

import numpy as np
import pytest
from confluent_kafka import Producer
from typer.testing import CliRunner

from oddlot._monitor.config.kafka import Kafka
from oddlot._monitor.kafka.client import open_consumer
from oddlot._monitor.kafka.unpacking import Unpacker
from oddlot.cli import app
from tests.services.debezium import debezium
from tests.services.kafka import PASSWORD, USER
from tests.support import wait_for

START = 1_704_153_600_000  # 2024-01-02, in milliseconds.
DECIMAL = {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
COLUMNS = {
    "seq": {"type": "int64"},
    "bank": {"type": "string"},
    "executed_at": {"type": "int64", "name": "io.debezium.time.MicroTimestamp"},
    "settles_on": {"type": "int32", "name": "io.debezium.time.Date"},
    "amount": DECIMAL,
}
WRONG = (500, 520, 540)


def struct(**fields):
    return {"type": "struct", "fields": [kind | {"field": name} for name, kind in fields.items()]}


def wrapped(schema, payload):
    return json.dumps({"schema": schema, "payload": payload}).encode()


def cents(number):
    return b64encode(number.to_bytes(number.bit_length() // 8 + 1, signed=True)).decode()


def event(op, row, minute):
    schema = struct(before=struct(**COLUMNS), after=struct(**COLUMNS), source=struct(), op={"type": "string"})
    sides = {"before": row, "after": None} if op == "d" else {"before": None, "after": row}
    payload = sides | {"source": {"ts_ms": START + minute * 60_000}, "op": op}
    return wrapped(struct(seq=COLUMNS["seq"]), {"seq": row["seq"]}), wrapped(schema, payload)


def changes():
    """Inserts, three of them wrong. The first of those is then put right, and the second is deleted."""
    amounts = np.random.default_rng(0).normal(100_000, 5000, 600).astype(int).tolist()
    rows = [
        {"seq": n, "bank": f"bank {n % 2}", "executed_at": (START + n * 60_000) * 1000, "settles_on": 19726}
        | {"amount": cents(amount * (1000 if n in WRONG else 1))}
        for n, amount in enumerate(amounts)
    ]
    key_alone = {"seq": WRONG[1], "bank": "", "executed_at": 0, "settles_on": 0, "amount": cents(0)}
    deletion = event("d", key_alone, 601)
    return [
        *(event("r" if n < 100 else "c", row, n) for n, row in enumerate(rows)),
        event("u", rows[WRONG[0]] | {"amount": cents(amounts[WRONG[0]])}, 600),
        deletion,
        (deletion[0], None),
    ]


def send(site, messages):
    producer = Producer({"bootstrap.servers": site.broker.address})
    for key, value in messages:
        producer.produce(site.topic, value, key)
    assert producer.flush() == 0


def assert_followed(site):
    assert site.run()["received"] == 602
    assert site.table("rejects").is_empty()
    alerts = site.table("alerts").filter(detector="density").sort("serial")
    wrong = alerts.filter(alerts["value"] > 100_000)
    assert wrong["record_id", "status"].rows() == [("500", "corrected"), ("520", "cancelled"), ("540", "open")]
    assert set(alerts["time"].dt.year()) == {2024}
    assert site.table("incidents")["kind"].unique().to_list() == ["outliers"]


@pytest.mark.parametrize("path", ["", "payload.after."])
def test_changes_are_trades_corrections_and_cancellations(make_site, path):
    fields = {"id": f"{path}seq", "time": f"{path}executed_at", "reporter": f"{path}bank", "values": [f"{path}amount"]}
    site = make_site(base="", fields=fields, alerts={"rate": 0.01})
    send(site, changes())
    assert_followed(site)
    site.broker.send(site.topic, [None])
    assert site.run()["received"] == 0


TABLE = """CREATE TABLE trades (seq bigint PRIMARY KEY, bank text NOT NULL, executed_at timestamp NOT NULL,
    settles_on date NOT NULL, ends_on date, amount numeric(18, 2) NOT NULL, fee numeric NOT NULL)"""
INSERT = f"""INSERT INTO trades SELECT n, 'bank ' || mod(n, 2), timestamp '2024-01-02' + n * interval '1 minute',
    '2024-01-04', 'infinity', usual * CASE WHEN n IN {WRONG} THEN 1000 ELSE 1 END, 2.5
    FROM (SELECT n, 1000 + 100 * sin(n * n) AS usual FROM generate_series({{}}, {{}}) n) amounts"""


def test_init_drafts_all_of_a_real_debezium_through_the_configured_security(make_site, kafka, tmp_path, monkeypatch):
    topic = kafka.topic(name="fx.public.trades")
    with (
        debezium(kafka, "fx", f"{TABLE}; {INSERT.format(0, 99)}") as (database, check),
        closing(open_consumer(Kafka(brokers=kafka.address, topic=topic))) as consumer,
    ):
        wait_for(lambda: check() or consumer.extents()[0].end == 100)
        database.execute(INSERT.format(100, 599))
        database.execute(f"UPDATE trades SET amount = amount / 1000 WHERE seq = {WRONG[0]}")
        database.execute(f"DELETE FROM trades WHERE seq = {WRONG[1]}")
        wait_for(lambda: check() or consumer.extents()[0].end == 603)
    monkeypatch.setenv("KAFKA_PASSWORD", PASSWORD)
    login = {"mechanism": "PLAIN", "username": USER, "password": {"env": "KAFKA_PASSWORD"}}
    secured = {"brokers": kafka.listeners["SASL_SSL"], "security": login | {"ca_file": f"{kafka.folder}/broker.crt"}}
    site, out = make_site(kafka=secured | {"options": {"client.rack": "north"}}), tmp_path / "draft.toml"
    done = CliRunner().invoke(app, ["init", "--topic", topic, "--config", str(site.path), "--out", str(out)])
    assert done.exit_code == 0, done.exception
    draft = tomllib.loads(out.read_text())
    expected = {"id": "seq", "time": "executed_at", "reporter": "bank", "values": ["amount"], "action": "__op"}
    assert expected.items() <= draft["fields"].items()
    assert secured.items() <= draft["kafka"].items()
    assert_followed(make_site(base=out.read_text(), kafka=draft["kafka"], alerts={"rate": 0.01}))


@pytest.mark.parametrize(
    ("kind", "cell", "plain"),
    [
        (DECIMAL, cents(-1250), -12.5),
        (DECIMAL, cents(10**45), 1e43),
        (DECIMAL, 12.5, 12.5),  # With decimal.format=NUMERIC.
        (DECIMAL, "no base64!", None),
        ({"name": "io.debezium.data.VariableScaleDecimal"}, {"scale": 3, "value": cents(1234)}, 1.234),
        ({"name": "org.apache.kafka.connect.data.Date"}, 19724, "2024-01-02"),
        ({"name": "org.apache.kafka.connect.data.Date"}, 2**31 - 1, None),
        ({"name": "org.apache.kafka.connect.data.Timestamp"}, START + 5, "2024-01-02T00:00:00.005Z"),
        ({"name": "io.debezium.time.NanoTimestamp"}, START * 10**6 + 1000, "2024-01-02T00:00:00.000001"),
        ({"name": "io.debezium.time.MicroTime"}, 3_600_000_000, "01:00:00"),
        (struct(amount=DECIMAL), {"amount": cents(1)}, {"amount": 0.01}),
    ],
)
def test_encoded_cells_are_decoded(kind, cell, plain):
    messages = [wrapped(struct(a=kind), {"a": each}) for each in (cell, None)]
    assert list(map(json.loads, Unpacker(Kafka()).unpack(messages).values)) == [{"a": plain}, {"a": None}]


def test_records_that_only_resemble_envelopes_stay_as_they_are():
    messages = [
        b'{"op": "c", "source": {"desk": "a"}, "amount": 5}',
        b'{"schema": {}, "payload": {"a": 1}, "amount": 5}',
        b'{"schema": {"version": 1}, "payload": {"a": 1}}',
        b'{"payload": ',
    ]
    assert Unpacker(Kafka()).unpack(messages).values == messages

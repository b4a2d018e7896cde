"""One suite for both clients, on Apache Kafka."""

import json
import re
import time
import tomllib
from base64 import urlsafe_b64encode
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import confluent_kafka
import pytest
from kafka.errors import LogTruncationError
from kafka.partitioner import murmur2

from oddlot._monitor.config import parse_config
from oddlot._monitor.config.kafka import Kafka
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.kafka import client as clients
from oddlot._monitor.kafka.client import (
    Extent,
    OffsetGoneError,
    RefusedError,
    UnreachableError,
    open_consumer,
    open_producer,
)
from oddlot._monitor.kafka.embedded import embedded_broker
from oddlot._monitor.kafka.sampling import read_extents, sample_topic
from tests.services.kafka import PASSWORD, USER
from tests.support import ROOT, free_port, wait_for


@pytest.fixture(params=clients.ADAPTERS)
def client(request):
    return request.param


@pytest.fixture
def impatience(client, monkeypatch):
    monkeypatch.setattr(f"{clients.ADAPTERS[client]}.ANSWER_SECONDS", 3)


def everything(settings):
    with closing(open_consumer(settings)) as consumer:
        return read_extents(consumer, consumer.extents())


def test_what_is_produced_is_consumed_with_keys_placed_by_murmur2(kafka, client):
    settings = Kafka(brokers=kafka.address, topic=kafka.topic(3), client=client)
    keys = [f"bank {number}".encode() for number in range(40)]
    with closing(open_producer(settings, settings.topic)) as producer:
        producer.send(keys, keys)
        producer.flush()
    messages, found = everything(settings)
    assert sorted(found) == sorted(keys) == sorted(messages.values)
    assert messages.partitions.tolist() == [(murmur2(key) & 0x7FFFFFFF) % 3 for key in found]


def test_tombstones_arrive_and_aborted_records_do_not(kafka, client):
    settings = Kafka(brokers=kafka.address, topic=kafka.topic(), client=client)
    kafka.send(settings.topic, [None])
    producer = confluent_kafka.Producer({"bootstrap.servers": kafka.address, "transactional.id": settings.topic})
    producer.init_transactions()
    for value, finish in ((b"kept", producer.commit_transaction), (b"aborted", producer.abort_transaction)):
        producer.begin_transaction()
        producer.produce(settings.topic, value)
        producer.flush()
        finish()
    with closing(open_consumer(settings)) as consumer:
        wait_for(lambda: consumer.extents() == {0: Extent(0, 5)})
        consumer.assign({0: 0})
        values = []
        wait_for(lambda: values.extend(consumer.poll(10, 0.05).values) or consumer.reached()[0] == 5, 30)
    assert values == [None, b"kept"]


def test_an_offset_lost_to_retention_is_never_skipped_in_silence(kafka, client):
    settings = Kafka(brokers=kafka.address, topic=kafka.topic(), client=client)
    kafka.send(settings.topic, [b"x"] * 10)
    kafka.delete_records(settings.topic, before=5)
    with closing(open_consumer(settings)) as consumer, pytest.raises(OffsetGoneError):
        consumer.assign({0: 2})
        wait_for(lambda: len(consumer.poll(10, 0.05)), 30)


def test_looking_at_a_missing_topic_does_not_create_it(kafka, client):
    with closing(open_consumer(Kafka(brokers=kafka.address, topic="never-made", client=client))) as consumer:
        assert consumer.extents() == {}
        kafka.topic()  # By now the broker would have made it.
        assert consumer.extents() == {}


def test_a_message_that_the_broker_refuses_is_an_error(kafka, client):
    roomy = {"message.max.bytes" if client == "confluent-kafka" else "max_request_size": 5_000_000}
    producer = open_producer(Kafka(brokers=kafka.address, client=client, options=roomy), kafka.topic())
    with closing(producer), pytest.raises(OddlotError, match="did not confirm"):
        producer.send([None], [b"x" * 2_000_000])
        producer.flush()


@pytest.mark.parametrize("limit", [20_000, 200_000])
def test_batches_fit_a_topic_that_takes_only_small_ones(kafka, client, limit):
    settings = Kafka(brokers=kafka.address, topic=kafka.topic(settings={"max.message.bytes": limit}), client=client)
    with closing(open_producer(settings, settings.topic)) as producer:
        producer.send([b"bank"] * 5000, [b"x" * 700] * 5000)
        producer.flush()
    assert len(everything(settings)[0]) == 5000


def test_a_truncation_found_while_asking_for_a_position_is_a_lost_offset(kafka):
    settings = Kafka(brokers=kafka.address, topic=kafka.topic(), client="kafka-python")
    with closing(open_consumer(settings)) as consumer, pytest.raises(OffsetGoneError):
        consumer.assign({0: 0})
        consumer._client._fetcher._cached_log_truncation = LogTruncationError({})  # As its background check leaves it.
        consumer.reached()


def test_an_unreachable_broker_is_named(client, impatience):
    address = f"127.0.0.1:{free_port()}"
    with pytest.raises(UnreachableError, match=f"Cannot reach Kafka at {address}"):
        everything(Kafka(brokers=address, client=client))


def test_an_unknown_option_is_named(kafka, client):
    with pytest.raises(OddlotError, match="no_such_option"):
        open_consumer(Kafka(brokers=kafka.address, client=client, options={"no_such_option": 1}))


def secured(kafka, client, listener, **security):
    topic = kafka.topic()
    kafka.send(topic, [b"through"])
    security = {"ca_file": kafka.folder / "broker.crt", **security}
    return Kafka(brokers=kafka.listeners[listener], topic=topic, client=client, security=security)


@pytest.fixture
def login(monkeypatch):
    monkeypatch.setenv("KAFKA_PASSWORD", PASSWORD)
    return {"mechanism": "SCRAM-SHA-512", "username": USER, "password": {"env": "KAFKA_PASSWORD"}}


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_sasl_over_tls(kafka, client, login, mechanism):
    settings = secured(kafka, client, "SASL_SSL", **login | {"mechanism": mechanism})
    assert everything(settings)[0].values.tolist() == [b"through"]
    assert PASSWORD not in repr(settings)


class TokenEndpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        parts = ({"alg": "none"}, {"sub": USER, "iat": int(time.time()), "exp": int(time.time()) + 600})
        token = "".join(f"{urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip('=')}." for part in parts)
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"access_token": token}).encode())


def test_the_manuals_example_of_oauthbearer(kafka, monkeypatch):
    monkeypatch.setenv("OAUTH_SECRET", PASSWORD)
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    [example] = re.findall(r"```toml\n([^`]*OAUTHBEARER[^`]*)```", manual)
    with HTTPServer(("127.0.0.1", 0), TokenEndpoint) as provider:
        Thread(target=provider.serve_forever, args=[0.02], daemon=True).start()
        options = tomllib.loads(example)["kafka"]["options"]
        options["sasl.oauthbearer.token.endpoint.url"] = f"http://127.0.0.1:{provider.server_port}/token"
        settings = secured(kafka, "confluent-kafka", "SASL_SSL").model_dump(include={"brokers", "topic"})
        settings = Kafka(**settings, security={"ca_file": kafka.folder / "broker.crt"}, options=options)
        assert everything(settings)[0].values.tolist() == [b"through"]
        provider.shutdown()


def test_mutual_tls(kafka, client):
    files = {"certificate_file": kafka.folder / "client.crt", "key_file": kafka.folder / "client.key"}
    assert everything(secured(kafka, client, "SSL", **files))[0].values.tolist() == [b"through"]


def test_a_wrong_password_is_one_clear_message(kafka, client, impatience, login, tmp_path):
    (tmp_path / "password").write_text("mistaken\n")
    settings = secured(kafka, client, "SASL_SSL", **login | {"password": {"file": tmp_path / "password"}})
    with pytest.raises(RefusedError, match="refused the user name or password") as refused:
        everything(settings)
    assert "mistaken" not in str(refused.value)


def test_an_untrusted_certificate_is_one_clear_message(kafka, client, impatience, login):
    with pytest.raises(RefusedError, match="certificate that is not trusted"):
        everything(secured(kafka, client, "SASL_SSL", **login, ca_file=kafka.folder / "stranger.crt"))


def test_a_missing_client_certificate_is_one_clear_message(kafka, client, impatience):
    with pytest.raises(RefusedError, match="wants a client certificate"):
        everything(secured(kafka, client, "SSL"))


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ({"security": {"mechanism": "PLAIN", "username": "u", "password": "hunter2"}}, "stays out of this file"),
        ({"options": {"sasl.password": "hunter2"}}, "stays out of this file"),
        ({"registry": {"url": "https://u:hunter2@127.0.0.1"}}, "Credentials go in"),
        ({"security": {"username": "u"}}, "go together"),
        ({"options": {"enable_auto_commit": True}}, "sets 'enable_auto_commit' itself"),
        ({"options": {"session": {"timeout": {"ms": 1}}}}, "in quotes"),
        ({"topic": "two words"}, "letters, digits"),
    ],
)
def test_unsafe_settings_are_refused_without_being_quoted(table, said):
    with pytest.raises(OddlotError, match=said) as refused:
        parse_config({"fields": {"time": "t", "values": ["v"]}, "kafka": table})
    assert "hunter2" not in str(refused.value)


def test_the_embedded_broker_can_be_sampled(client):
    with embedded_broker() as address:
        # kafka-python cannot read its answer about versions.
        options = {"api_version": [2, 3]} if client == "kafka-python" else {}
        settings = Kafka(brokers=address, client=client, options=options)
        with closing(open_producer(settings, settings.topic)) as producer:
            producer.send([b"a"] * 100, [b'{"trade": {"n": %d}}' % number for number in range(100)])
            producer.flush()
        assert sample_topic(settings, most=12).records["trade.n"].to_list() == ["97", "98", "99"]

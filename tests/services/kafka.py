"""Apache Kafka on 127.0.0.1, from the jars that Apache publishes. `python -m tests.services.kafka` starts one."""

import base64
import fcntl
import os
import signal
import socket
import subprocess
import sys
import tempfile
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from confluent_kafka import KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic

from tests.support import ROOT, free_port, program, wait_for

HOME = Path(os.environ.get("ODDLOT_KAFKA_HOME", ROOT / ".kafka"))
POM = Path(__file__).with_name("kafka-pom.xml")
JVM_FLAGS = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
USER = "monitor"
PASSWORD = "only-for-tests-7f3a"


def fetch_jars(pom=POM, home=HOME):
    """Return their class path."""
    program("java")
    home.mkdir(parents=True, exist_ok=True)
    with open(home / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        fetched = home / "fetched.xml"
        if not fetched.exists() or fetched.read_bytes() != pom.read_bytes():
            for stale in home.glob("libs/*.jar"):
                stale.unlink()
            copy = ["dependency:copy-dependencies", f"-DoutputDirectory={home / 'libs'}"]
            subprocess.run([program("mvn"), "--quiet", "--batch-mode", "--file", pom, *copy], check=True)
            fetched.write_bytes(pom.read_bytes())
    return home / "libs/*"


def write_properties(path, settings):
    path.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))


def make_certificate(folder, name):
    """A self-signed certificate for 127.0.0.1, which is its own authority."""
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj", f"/CN={name}"]
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", f"{name}.key", "-out", f"{name}.crt"]
    subprocess.run([program("openssl"), *request, *files], cwd=folder, check=True, capture_output=True)


class Broker:
    """One node that is broker and controller, with a plain, a SASL_SSL and a mutual-TLS listener."""

    def __init__(self, folder, port=None):
        self.folder = Path(folder)
        ports = {"PLAINTEXT": port or free_port(), **{name: free_port() for name in ("SASL_SSL", "SSL", "CONTROLLER")}}
        self.listeners = {name: f"127.0.0.1:{port}" for name, port in ports.items()}
        self.address = self.listeners["PLAINTEXT"]
        self._process = self._admin = None
        self._jars = fetch_jars()
        for name in ("broker", "client", "stranger"):
            make_certificate(self.folder, name)
        pem = (self.folder / "broker.key").read_text() + (self.folder / "broker.crt").read_text()
        (self.folder / "broker.pem").write_text(pem)
        self._properties = self.folder / "server.properties"
        write_properties(self._properties, self._settings())
        cluster = base64.urlsafe_b64encode(b"oddlot-test-node").decode().rstrip("=")
        users = [f"--add-scram=SCRAM-SHA-{bits}=[name={USER},password={PASSWORD}]" for bits in (256, 512)]
        formatting = self._java("kafka.tools.StorageTool", "format", "-t", cluster, "-c", self._properties, *users)
        assert formatting.wait() == 0, self._log()

    def _settings(self):
        listeners = [f"{name}://{address}" for name, address in self.listeners.items()]
        login = "listener.name.sasl_ssl.{}.sasl.jaas.config".format
        plain = "org.apache.kafka.common.security.plain.PlainLoginModule required"
        scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        oauth = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required"
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{self.listeners['CONTROLLER']}",
            "controller.listener.names": "CONTROLLER",
            "listeners": ",".join(listeners),
            "advertised.listeners": ",".join(listeners),
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL,CONTROLLER:PLAINTEXT",
            "log.dirs": self.folder / "data",
            "log.cleaner.dedupe.buffer.size": 2 << 20,
            "num.network.threads": 1,
            "num.io.threads": 2,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "broker.heartbeat.interval.ms": 300,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.folder / "broker.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.folder / "client.crt",
            "listener.name.ssl.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
            login("plain"): f'{plain} user_{USER}="{PASSWORD}";',
            login("scram-sha-256"): scram,
            login("scram-sha-512"): scram,
            login("oauthbearer"): f'{oauth} unsecuredLoginStringClaim_sub="broker";',  # It takes unsigned tokens.
        }

    def _java(self, *arguments):
        command = [program("java"), *JVM_FLAGS, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", self._jars]
        with open(self.folder / "kafka.log", "a") as log:
            return subprocess.Popen([*command, *arguments], stdout=log, stderr=log, stdin=subprocess.DEVNULL)

    def _log(self):
        return (self.folder / "kafka.log").read_text()[-4000:]

    def start(self):
        self._process = self._java("kafka.Kafka", self._properties)
        wait_for(self._answers)

    def _answers(self):
        assert self._process.poll() is None, self._log()
        host, port = self.address.split(":")
        with suppress(OSError, KafkaException):
            socket.create_connection((host, int(port))).close()
            self._admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0})
            return self._admin.list_topics(timeout=5).brokers
        return None

    def stop(self, how=signal.SIGTERM):
        self._admin = None
        self._process.send_signal(how)
        self._process.wait()

    def topic(self, partitions=1, name=None, settings=None):
        """Create a topic and return its name."""
        name = name or f"trades-{uuid.uuid4().hex[:8]}"
        self._admin.create_topics([NewTopic(name, partitions, 1, config=settings or {})])[name].result()
        self._await_partitions(name, partitions)
        return name

    def add_partitions(self, topic, total):
        self._admin.create_partitions([NewPartitions(topic, total)])[topic].result()
        self._await_partitions(topic, total)

    def delete_topic(self, topic):
        self._admin.delete_topics([topic])[topic].result()
        self._await_partitions(topic, 0)

    def delete_records(self, topic, before, partition=0):
        """Do what retention does."""
        [deletion] = self._admin.delete_records([TopicPartition(topic, partition, before)]).values()
        deletion.result()

    def _await_partitions(self, topic, count):
        def listed():
            found = self._admin.list_topics(timeout=30).topics.get(topic)
            return len(found.partitions) if found else 0

        wait_for(lambda: listed() == count)

    def send(self, topic, values, partition=0):
        send(self.address, topic, values, partition)


def send(address, topic, values, partition):
    """Write bytes, or None for a tombstone, to one partition."""
    producer = Producer({"bootstrap.servers": address, "enable.idempotence": True, "log_level": 0})
    failures = []
    for value in values:
        producer.produce(topic, value, partition=partition, on_delivery=lambda error, _: failures.append(error))
        if len(producer) > 50_000:
            producer.flush()
    producer.flush()
    assert not any(failures), failures[:1]


@contextmanager
def apache_kafka(port=None):
    with tempfile.TemporaryDirectory(prefix="oddlot-kafka-") as folder:
        broker = Broker(folder, port)
        try:
            broker.start()
            yield broker
        finally:
            broker.stop(signal.SIGKILL)


@pytest.fixture(scope="session")
def kafka():
    with apache_kafka() as broker:
        yield broker


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), apache_kafka(int(sys.argv[1]) if sys.argv[1:] else 9092) as running:
        print(f"Apache Kafka is at {running.address}. Ctrl-C stops it and deletes its topics.", flush=True)
        signal.pause()

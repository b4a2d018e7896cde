"""The adapter for kafka-python."""

import logging
import re
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from operator import attrgetter
from typing import Any

import numpy as np
from kafka import ConsumerRebalanceListener, KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition, errors
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor

from oddlot._monitor.config.kafka import Kafka
from oddlot._monitor.errors import OddlotError, did_you_mean
from oddlot._monitor.kafka import client
from oddlot._monitor.kafka.client import ANSWER_SECONDS, DELIVERY_SECONDS, Extent, OffsetGoneError
from oddlot._monitor.kafka.messages import Messages

SECURITY_NAMES = {
    "protocol": "security_protocol",
    "ca_file": "ssl_cafile",
    "certificate_file": "ssl_certfile",
    "key_file": "ssl_keyfile",
    "key_password": "ssl_password",
    "mechanism": "sasl_mechanism",
    "username": "sasl_plain_username",
    "password": "sasl_plain_password",
}
CONSUMING = {
    "enable_auto_commit": False,
    "auto_offset_reset": "none",  # Any other choice skips lost records in silence.
    "isolation_level": "read_committed",
    "check_crcs": False,  # As in librdkafka. Checking in pure Python costs eight times the rest of consuming.
    "fetch_max_wait_ms": 100,
    "partition_assignment_strategy": (CooperativeStickyAssignor,),
}
PRODUCING = {
    "linger_ms": 5,
    "batch_size": client.BATCH_BYTES,
    "max_block_ms": 10_000,
    "request_timeout_ms": DELIVERY_SECONDS * 500,
    "delivery_timeout_ms": DELIVERY_SECONDS * 1000,
}
MOST_UNCONFIRMED = 20_000
HUNG_UP = re.compile(r"node_id=bootstrap.* broker_version=\(.*socket disconnected")  # After telling its version.


class _Complaints(logging.Handler):
    """Why a connection fails, which kafka-python tells only its log."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.recent: deque[str] = deque(maxlen=64)

    def emit(self, record: logging.LogRecord) -> None:
        self.recent.append(record.getMessage())


_complaints = _Complaints()
logging.getLogger("kafka").addHandler(_complaints)


@contextmanager
def _reaching(settings: Kafka) -> Iterator[None]:
    _complaints.recent.clear()
    try:
        yield
    except (errors.KafkaConfigurationError, TypeError, ValueError, AssertionError) as error:
        raise client.bad_options(settings, error) from None
    except errors.KafkaError as error:
        complaints = [*_complaints.recent.copy(), str(error)]
        # It drops an answer that comes together with the end of the connection, as the refusal of a login can.
        if settings.security.mechanism and sum(bool(HUNG_UP.search(said)) for said in complaints) > 1:
            complaints.append("invalid credentials")
        raise client.unreachable(settings, complaints) from None


def _connect(kind: Any, settings: Kafka, defaults: dict[str, Any]) -> Any:
    options: dict[str, Any] = {"bootstrap_servers": settings.brokers.replace(" ", "").split(","), "client_id": "oddlot"}
    options |= {"bootstrap_timeout_ms": ANSWER_SECONDS * 1000, "reconnect_backoff_max_ms": 2000}
    options |= {"metrics_enabled": False} | defaults | client.client_options(settings, SECURITY_NAMES)
    known = KafkaConsumer.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG
    for name in options.keys() - known.keys():
        raise OddlotError(f"In `kafka.options`: kafka-python has no option {name!r}. {did_you_mean(name, known)}")
    if "api_version" in options:
        options["api_version"] = tuple(options["api_version"])
    # A constructor that fails leaves its network thread running, so the object is kept at hand to stop it.
    connection = kind.__new__(kind)
    try:
        with _reaching(settings):
            connection.__init__(**{name: value for name, value in options.items() if name in kind.DEFAULT_CONFIG})
    except OddlotError:
        with suppress(AttributeError):
            connection._client.close()
        raise
    return connection


class _Listener(ConsumerRebalanceListener):
    def __init__(self, gained: Callable[[set[int]], None], lost: Callable[[set[int]], None]) -> None:
        self._gained, self._lost = gained, lost

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        self._gained({place.partition for place in assigned})

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        self._lost({place.partition for place in revoked})


class Consumer:
    def __init__(self, settings: Kafka) -> None:
        self._settings = settings
        self._topic = settings.topic
        self._client = _connect(KafkaConsumer, settings, {**CONSUMING, "group_id": settings.group})
        # The option of this name never reaches the part that asks for metadata.
        self._client._cluster.config["allow_auto_create_topics"] = False

    def extents(self) -> dict[int, Extent]:
        with _reaching(self._settings):
            # The public calls either answer from a stale cache or wait without a limit.
            cluster = self._client._cluster
            cluster.add_topic(self._topic)
            try:
                for _ in range(2):  # The first answer may be to a request that was sent before the topic was added.
                    self._client._net.run(
                        self._client._manager.wait_for, cluster.request_update(), ANSWER_SECONDS * 1000
                    )
                    if cluster.partitions_for_topic(self._topic):
                        break
            except errors.UnknownTopicOrPartitionError:
                return {}
            if self._topic in cluster.unauthorized_topics:
                raise errors.TopicAuthorizationFailedError
            places = self._named(sorted(cluster.partitions_for_topic(self._topic) or ()))
            if not places:
                return {}
            oldest = self._client.beginning_offsets(places, ANSWER_SECONDS * 1000)
            ends = self._client.end_offsets(places, ANSWER_SECONDS * 1000)
        return {place.partition: Extent(oldest[place], ends[place]) for place in places}

    def assign(self, offsets: Mapping[int, int]) -> None:
        self._client.assign(self._named(offsets))
        self.resume(offsets)
        for partition, offset in offsets.items():
            self._client.seek(TopicPartition(self._topic, partition), offset)

    def poll(self, most: int, seconds: float) -> Messages:
        return _columns(self._consume(most, seconds))

    def poll_keyed(self, most: int, seconds: float) -> tuple[Messages, list[bytes | None]]:
        records = self._consume(most, seconds)
        return _columns(records), list(map(attrgetter("key"), records))

    def _consume(self, most: int, seconds: float) -> list[Any]:
        records: list[Any] = []
        deadline = time.monotonic() + seconds
        while len(records) < most and (left := deadline - time.monotonic()) > 0:
            with self._reading():
                for fetched in self._client.poll(left * 1000, most - len(records)).values():
                    records += fetched
        return records

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except errors.UnsupportedCodecError as error:
            raise OddlotError(
                f"kafka-python cannot unpack this topic ({error}). Install lz4, python-snappy or zstandard."
            ) from None
        except (errors.OffsetOutOfRangeError, errors.LogTruncationError):
            raise OffsetGoneError from None
        except errors.KafkaError as error:
            raise client.unreachable(self._settings, [error]) from None

    def reached(self) -> dict[int, int]:
        with self._reading():  # Asking for a position also checks it against the leader's log.
            positions = {place.partition: self._client.position(place, 0) for place in self._client.assignment()}
        return {partition: offset for partition, offset in positions.items() if offset is not None}

    def pause(self, partitions: Collection[int]) -> None:
        self._client.pause(*self._named(partitions))

    def resume(self, partitions: Collection[int]) -> None:
        self._client.resume(*self._named(partitions))

    def join(self, gained: Callable[[set[int]], None], lost: Callable[[set[int]], None]) -> None:
        def on_assign(partitions: set[int]) -> None:
            self.pause(partitions)
            for place in self._named(partitions):
                self._client.seek(place, 0)  # It insists on a position, though it will not read.
            gained(partitions)

        self._client.subscribe([self._topic], listener=_Listener(on_assign, lost))

    def commit(self, offsets: Mapping[int, int]) -> None:
        positions = (OffsetAndMetadata(offset, "", -1) for offset in offsets.values())
        with suppress(errors.KafkaError):
            self._client.commit_async(dict(zip(self._named(offsets), positions, strict=True)))

    def close(self) -> None:
        self._client.close(autocommit=False, timeout_ms=2000)

    def _named(self, partitions: Iterable[int]) -> list[TopicPartition]:
        return [TopicPartition(self._topic, partition) for partition in partitions]


def _columns(records: list[Any]) -> Messages:
    kinds = {"value": object, "partition": np.int32, "offset": np.int64, "timestamp": np.int64}
    return Messages(*(np.fromiter(map(attrgetter(name), records), kind, len(records)) for name, kind in kinds.items()))


class Producer:
    def __init__(self, settings: Kafka, topic: str) -> None:
        self._settings = settings
        self._topic = topic
        self._client = _connect(KafkaProducer, settings, PRODUCING)
        self._unconfirmed: deque[Any] = deque()

    def send(self, keys: Iterable[bytes | None], values: Iterable[bytes]) -> None:
        with self._delivering():
            for key, value in zip(keys, values, strict=True):
                self._unconfirmed.append(self._client.send(self._topic, value, key))
                self._confirm(MOST_UNCONFIRMED)

    def flush(self) -> None:
        with self._delivering():
            self._confirm(0)

    def close(self) -> None:
        self._client.close(timeout=1)

    def _confirm(self, leaving: int) -> None:
        while self._unconfirmed and (len(self._unconfirmed) > leaving or self._unconfirmed[0].is_done):
            self._unconfirmed.popleft().get(timeout=DELIVERY_SECONDS + ANSWER_SECONDS)

    @contextmanager
    def _delivering(self) -> Iterator[None]:
        try:
            yield
        except errors.KafkaError as error:
            raise client.undelivered(self._settings, self._topic, error) from None

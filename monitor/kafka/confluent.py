"""The adapter for confluent-kafka."""

import logging
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from itertools import compress
from operator import itemgetter, not_
from typing import Any

import confluent_kafka
import numpy as np
from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, KafkaError, KafkaException, Message, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource

from oddlot._monitor.config.kafka import Kafka
from oddlot._monitor.kafka import client
from oddlot._monitor.kafka.client import ANSWER_SECONDS, DELIVERY_SECONDS, Extent, OffsetGoneError
from oddlot._monitor.kafka.messages import Messages, joined

SECURITY_NAMES = {
    "protocol": "security.protocol",
    "ca_file": "ssl.ca.location",
    "certificate_file": "ssl.certificate.location",
    "key_file": "ssl.key.location",
    "key_password": "ssl.key.password",
    "mechanism": "sasl.mechanism",
    "username": "sasl.username",
    "password": "sasl.password",
}
CONSUMING = {
    "enable.auto.commit": False,
    "auto.offset.reset": "error",  # Any other choice skips lost records in silence.
    "enable.partition.eof": True,
    "fetch.queue.backoff.ms": 10,  # The default stalls a backlog for a second at a time.
    "fetch.wait.max.ms": 100,
    "queued.min.messages": 40_000,  # About a batch. Each waiting message costs several times a small record's size.
    "partition.assignment.strategy": "cooperative-sticky",
}
PRODUCING = {
    "enable.idempotence": True,
    "partitioner": "murmur2_random",
    "message.timeout.ms": DELIVERY_SECONDS * 1000,
    "topic.metadata.propagation.max.ms": 10_000,
    "queue.buffering.max.kbytes": 64 << 10,
}
# Expected in an outage or a rebalance. The client recovers from them, and `extents` reports what lasts.
PASSING = ("UNKNOWN_TOPIC_OR_PART", "UNKNOWN_TOPIC_ID", "_UNKNOWN_PARTITION", "_UNKNOWN_TOPIC", "_MAX_POLL_EXCEEDED")
SLICE = 512  # So few message objects stay in the processor's cache, and never wake the garbage collector.

log = logging.getLogger("oddlot.kafka")
library_log = logging.getLogger("librdkafka")
library_log.addHandler(logging.NullHandler())


class _Connection:
    def __init__(self, kind: Callable[..., Any], settings: Kafka, defaults: dict[str, Any]) -> None:
        self._settings = settings
        self._complaints: deque[str] = deque(maxlen=8)
        options = {"bootstrap.servers": settings.brokers, "client.id": "oddlot", "reconnect.backoff.max.ms": 2000}
        options |= defaults | client.client_options(settings, SECURITY_NAMES)
        if options.get("group.protocol") == "consumer":
            options.pop("partition.assignment.strategy", None)  # There, the broker assigns.
        complaints = self._complaints
        try:
            self._client = kind(options, error_cb=lambda error: complaints.append(error.str()), logger=library_log)
        except (KafkaException, TypeError, ValueError) as error:
            raise client.bad_options(settings, _said(error)) from None

    def _unreachable(self, error: KafkaException) -> client.UnreachableError:
        self._client.poll(0)  # Delivers the complaints.
        telling = [complaint for complaint in reversed(self._complaints) if "brokers are down" not in complaint]
        self._complaints.clear()
        return client.unreachable(self._settings, [*telling, _said(error)])


class Consumer(_Connection):
    def __init__(self, settings: Kafka) -> None:
        super().__init__(confluent_kafka.Consumer, settings, {**CONSUMING, "group.id": settings.group})
        self._topic = settings.topic
        self._assigned: list[int] = []
        self._reached: dict[int, int] = {}
        self._reported: set[int] = set()

    def extents(self) -> dict[int, Extent]:
        try:
            topic = self._client.list_topics(self._topic, timeout=ANSWER_SECONDS).topics[self._topic]
            if topic.error is not None and topic.error.name() not in PASSING:
                raise KafkaException(topic.error)
            if not topic.partitions:
                return {}
            oldest, ends = (self._offsets(topic.partitions, which) for which in (OFFSET_BEGINNING, OFFSET_END))
        except KafkaException as error:
            raise self._unreachable(error) from None
        return {partition: Extent(oldest[partition], ends[partition]) for partition in sorted(ends)}

    def _offsets(self, partitions: Iterable[int], which: int) -> dict[int, int]:
        answers = self._client.offsets_for_times(self._places(dict.fromkeys(partitions, which)), ANSWER_SECONDS)
        for answer in answers:
            if answer.error is not None or answer.offset < 0:
                raise KafkaException(answer.error or KafkaError(KafkaError.LEADER_NOT_AVAILABLE))
        return {answer.partition: answer.offset for answer in answers}

    def assign(self, offsets: Mapping[int, int]) -> None:
        self.resume(self._assigned)
        self._client.incremental_unassign(self._named(self._assigned))
        self._client.incremental_assign(self._places(offsets))
        self._assigned, self._reached = list(offsets), dict(offsets)

    def poll(self, most: int, seconds: float) -> Messages:
        deadline, parts = time.monotonic() + seconds, []
        while most > 0 and (left := deadline - time.monotonic()) > 0:
            parts.append(_columns(self._consume(min(most, SLICE), left)))
            most -= len(parts[-1])
        return joined(parts)

    def poll_keyed(self, most: int, seconds: float) -> tuple[Messages, list[bytes | None]]:
        messages = self._consume(most, seconds)
        return _columns(messages), list(map(Message.key, messages))

    def _consume(self, most: int, seconds: float) -> list[Message]:
        messages = self._client.consume(most, seconds)
        errors = list(map(Message.error, messages))
        if not any(errors):
            return messages
        for event in compress(messages, errors):
            self._note(event)
        return list(compress(messages, map(not_, errors)))

    def _note(self, event: Any) -> None:
        error = event.error()
        if error.code() == KafkaError._PARTITION_EOF:
            self._reached[event.partition()] = event.offset()
        elif error.code() == KafkaError._AUTO_OFFSET_RESET:
            raise OffsetGoneError
        elif _is_fatal(error):
            raise client.ended(self._settings, error.str())
        elif refused := client.refusal(self._settings, [error.str()]):
            raise refused
        elif error.name() not in PASSING and error.code() not in self._reported:
            self._reported.add(error.code())
            log.warning("Kafka reports: %s", client.without_secrets(error.str(), self._settings))

    def reached(self) -> dict[int, int]:
        return self._reached

    def pause(self, partitions: Collection[int]) -> None:
        self._client.pause(self._named(partitions))

    def resume(self, partitions: Collection[int]) -> None:
        self._client.resume(self._named(partitions))

    def join(self, gained: Callable[[set[int]], None], lost: Callable[[set[int]], None]) -> None:
        def on_assign(consumer: Any, places: list[TopicPartition]) -> None:
            partitions = {place.partition for place in places}
            consumer.incremental_assign(self._places(dict.fromkeys(partitions, OFFSET_END)))
            self.pause(partitions)
            gained(partitions)

        def on_revoke(_: Any, places: list[TopicPartition]) -> None:
            lost({place.partition for place in places})

        self._client.subscribe([self._topic], on_assign=on_assign, on_revoke=on_revoke)

    def commit(self, offsets: Mapping[int, int]) -> None:
        with suppress(KafkaException):
            self._client.commit(offsets=self._places(offsets), asynchronous=True)

    def close(self) -> None:
        self._client.close()

    def _places(self, offsets: Mapping[int, int]) -> list[TopicPartition]:
        return [TopicPartition(self._topic, partition, offset) for partition, offset in offsets.items()]

    def _named(self, partitions: Iterable[int]) -> list[TopicPartition]:
        return [TopicPartition(self._topic, partition) for partition in partitions]


def _columns(messages: list[Message]) -> Messages:
    return Messages(
        np.fromiter(map(Message.value, messages), object, len(messages)),
        np.fromiter(map(Message.partition, messages), np.int32, len(messages)),
        np.fromiter(map(Message.offset, messages), np.int64, len(messages)),
        np.fromiter(map(itemgetter(1), map(Message.timestamp, messages)), np.int64, len(messages)),
    )


class _Admin(_Connection):
    def __init__(self, settings: Kafka) -> None:
        super().__init__(AdminClient, settings, {"allow.auto.create.topics": True})  # As a producer would.

    def batch_bytes(self, topic: str) -> int:
        """As large as the topic takes, because small batches cost three times as much."""
        try:
            cluster = self._client.list_topics(topic, timeout=2 * ANSWER_SECONDS)
        except KafkaException as error:
            raise self._unreachable(error) from None
        with suppress(KafkaException):  # Not every user may ask.
            if cluster.controller_id in cluster.brokers:  # The embedded broker has none to answer.
                asked = [ConfigResource("topic", topic)]
                [answer] = self._client.describe_configs(asked, request_timeout=ANSWER_SECONDS).values()
                return int(answer.result()["max.message.bytes"].value)
        return client.BATCH_BYTES


class Producer(_Connection):
    def __init__(self, settings: Kafka, topic: str) -> None:
        batch_bytes = _Admin(settings).batch_bytes(topic)
        super().__init__(confluent_kafka.Producer, settings, {**PRODUCING, "batch.size": batch_bytes})
        self._topic = topic
        self._failure: str | None = None

    def send(self, keys: Iterable[bytes | None], values: Iterable[bytes]) -> None:
        produce, topic, report = self._client.produce, self._topic, self._report
        for key, value in zip(keys, values, strict=True):
            while True:
                try:
                    produce(topic, value, key, -1, report)
                    break
                except BufferError:
                    self._serve(0.05)
                except KafkaException as error:
                    raise client.undelivered(self._settings, topic, _said(error)) from None
        self._serve(0)

    def flush(self) -> None:
        while self._client.flush(0.2):  # It returns 0 even when all have failed: only the reports tell.
            self._serve(0)
        self._serve(0)

    def close(self) -> None:
        self._client.purge()
        self._client.close()

    def _report(self, error: KafkaError | None, _: Message) -> None:
        if error is not None and self._failure is None:
            self._failure = error.str()

    def _serve(self, seconds: float) -> None:
        self._client.poll(seconds)
        if self._failure:
            raise client.undelivered(self._settings, self._topic, self._failure)


def _is_fatal(error: KafkaError) -> bool:
    """A consumer's fatal errors come with this code, and without the flag."""
    return error.fatal() or error.code() == KafkaError._FATAL


def _said(error: Exception) -> str:
    return error.args[0].str() if isinstance(error.args[0], KafkaError) else str(error)

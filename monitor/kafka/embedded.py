"""A broker inside this process, for the demo: librdkafka's mock cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import Producer


@contextmanager
def embedded_broker() -> Iterator[str]:
    """Give the address of a broker on 127.0.0.1 that other processes can reach too.

    A topic appears, with four partitions, when it is first produced to. Each keeps only its last 5 MiB, in memory.
    """
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    try:
        [broker] = host.list_topics(timeout=30).brokers.values()
        yield f"{broker.host}:{broker.port}"
    finally:
        host.close()

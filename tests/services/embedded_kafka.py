"""A broker that needs only Python: the mock cluster inside confluent-kafka, with the controls of its C interface.

It has no TLS, no transactions and no limit on messages. It cannot add partitions, and keeps only 5 MiB of each.
"""

import ctypes
import uuid
from contextlib import closing

import pytest
from confluent_kafka import cimpl

from tests.services.kafka import send

LIBRARY = ctypes.CDLL(cimpl.__file__)  # Its symbols include those of librdkafka, which it loads.
NODE = 1


def _call(name, *arguments, gives=ctypes.c_int):
    function = LIBRARY[f"rd_kafka_{name}"]
    function.restype = gives
    return function(*(argument.encode() if isinstance(argument, str) else argument for argument in arguments))


def _new(name, *arguments):
    return ctypes.c_void_p(_call(name, *arguments, gives=ctypes.c_void_p))


class EmbeddedBroker:
    """It has the methods of `Broker` that it can honour."""

    def __init__(self):
        settings = _new("conf_new")
        _call("conf_set", settings, "log_level", "0", None, ctypes.c_size_t(0))
        self._host = _new("new", 0, settings, None, ctypes.c_size_t(0))
        self._cluster = _new("mock_cluster_new", self._host, 1)
        self.address = _call("mock_cluster_bootstraps", self._cluster, gives=ctypes.c_char_p).decode()
        _call("mock_group_initial_rebalance_delay_ms", self._cluster, 0)

    def close(self):
        _call("mock_cluster_destroy", self._cluster)
        _call("destroy", self._host)

    def _control(self, name, *arguments):
        assert _call(f"mock_{name}", self._cluster, *arguments) == 0, name

    def start(self):
        self._control("broker_set_up", NODE)

    def stop(self, how=None):
        self._control("broker_set_down", NODE)

    def topic(self, partitions=1, name=None):
        name = name or f"trades-{uuid.uuid4().hex[:8]}"
        self._control("topic_create", name, partitions, 1)
        return name

    def delete_topic(self, topic):
        self._control("topic_delete", topic)

    def delete_records(self, topic, before, partition=0):
        self._control("partition_delete_records", topic, partition, ctypes.c_int64(before))

    def send(self, topic, values, partition=0):
        send(self.address, topic, values, partition)


@pytest.fixture(scope="session")
def embedded_kafka():
    with closing(EmbeddedBroker()) as broker:
        yield broker

from dataclasses import replace

import numpy as np

from oddlot._monitor.kafka import reader as reading
from oddlot._monitor.kafka.client import Extent
from oddlot._monitor.kafka.messages import NO_MESSAGES, Messages, interleaved
from oddlot._monitor.kafka.reader import Reader
from oddlot._monitor.live.resuming import TopicIdentity, is_another_topic


def messages(partition, timestamps, first=0):
    count = len(timestamps)
    offsets = np.arange(first, first + count)
    return Messages(np.full(count, b"x", object), np.full(count, partition, np.int32), offsets, np.array(timestamps))


class Scripted:
    """A consumer that gives what it is told to, in turn."""

    def __init__(self, *polls):
        self.polls = list(polls)

    def assign(self, offsets):
        pass

    pause = assign

    def poll(self, most, seconds):
        return self.polls.pop(0) if self.polls else NO_MESSAGES

    def poll_keyed(self, most, seconds):
        return self.poll(most, seconds), []

    def reached(self):
        return {}


def test_large_messages_are_polled_in_smaller_numbers():
    class Sized(Scripted):
        def poll(self, most, seconds):
            self.most = most
            return replace(messages(0, [1] * 64), values=np.full(64, b"x" * self.polls.pop(0), object))

    reader = Reader(consumer := Sized(10_000, 100, 100))
    reader.start({0: 0})
    asked = []
    for _ in range(3):
        reader.fill()
        asked.append(consumer.most)
    assert asked[1] * 10_000 <= reading.POLL_BYTES < asked[1] * 13_000
    assert asked[2] == reading.MOST_MESSAGES


def turns(reader, count):
    taken = []
    for _ in range(count):
        reader.fill()
        taken.append(interleaved(reader.take([0, 1])).timestamps.tolist())
    return taken


def started(ends, *polls):
    reader = Reader(Scripted(*polls))
    reader.start({0: 0, 1: 0})
    reader.ends = ends
    return reader


def test_a_partition_that_runs_ahead_waits_for_one_that_has_more_to_give():
    reader = started({0: 3, 1: 3}, messages(0, [1, 5, 9]), messages(1, [2, 6]), messages(1, [7], first=2))
    assert turns(reader, 3) == [[], [1, 2, 5, 6], [7, 9]]


def test_a_partition_that_gives_nothing_is_not_awaited_for_ever(monkeypatch):
    reader = started({0: 1, 1: 1}, messages(0, [1]))
    assert turns(reader, 1) == [[]]
    monkeypatch.setattr(reading, "STALL_SECONDS", 0)
    assert turns(reader, 1) == [[1]]
    assert reader.lag(1) == 1


def test_merging_keeps_each_partition_in_its_own_order():
    assert interleaved({0: messages(0, [5, 1, 7]), 1: messages(1, [4, 6])}).timestamps.tolist() == [4, 5, 1, 6, 7]


def test_a_log_that_lost_its_tail_is_told_from_a_recreated_topic():
    source = TopicIdentity("trades")
    source.note({0: messages(0, [1, 2, 3])})
    assert not is_another_topic(source, {0: 3}, {0: Extent(0, 2)}, Scripted(messages(0, [1, 2])))
    assert is_another_topic(source, {0: 3}, {0: Extent(0, 2)}, Scripted(messages(0, [8, 9])))

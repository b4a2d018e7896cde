"""Where to go on reading, given what has happened to the topic meanwhile."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from oddlot._monitor.kafka.client import Consumer, Extent
from oddlot._monitor.kafka.messages import NO_MESSAGES, Messages
from oddlot._monitor.kafka.sampling import read_extents

NOTHING = Extent(0, 0)


class Landmark(NamedTuple):
    offset: int
    fingerprint: int


class TopicIdentity(msgspec.Struct):
    """What the stored offsets refer to. Kafka keeps a topic's name when it is recreated, but not its messages."""

    topic: str
    first: dict[int, Landmark] = {}
    latest: dict[int, Landmark] = {}

    def note(self, parts: Mapping[int, Messages]) -> None:
        for partition, part in parts.items():
            self.first.setdefault(partition, Landmark(int(part.offsets[0]), part.fingerprint(0)))
            self.latest[partition] = Landmark(int(part.offsets[-1]), part.fingerprint(-1))

    def as_json(self) -> Any:
        return msgspec.to_builtins(self, str_keys=True)


def is_another_topic(
    source: TopicIdentity, offsets: Mapping[int, int], extents: Mapping[int, Extent], consumer: Consumer
) -> bool:
    """Whether the topic was recreated. A log that has only lost its tail must not be read, and counted, again."""
    if matches := _compare(source.latest, extents, consumer) or _compare(source.first, extents, consumer):
        return not all(matches)
    shrunk = [partition for partition, offset in offsets.items() if extents.get(partition, NOTHING).end < offset]
    return any(extents.get(partition, NOTHING).oldest == 0 for partition in shrunk)


def _compare(landmarks: Mapping[int, Landmark], extents: Mapping[int, Extent], consumer: Consumer) -> list[bool]:
    """For each landmark whose offset still holds a message, whether it is the same one."""
    places = {
        partition: Extent(offset, offset + 1)
        for partition, (offset, _) in landmarks.items()
        if offset in range(*extents.get(partition, NOTHING))
    }
    parts = read_extents(consumer, places)[0].by_partition() if places else {}
    found = {partition: parts.get(partition, NO_MESSAGES)[:1] for partition in places}
    return [
        message.fingerprint(0) == landmarks[partition].fingerprint
        for partition, message in found.items()
        if landmarks[partition].offset in message.offsets
    ]

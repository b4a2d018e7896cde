"""What oddlot asks of a Kafka client, and what the adapters for the two clients share."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from importlib import import_module
from typing import Any, NamedTuple, Protocol

from oddlot._monitor.config.kafka import Kafka, Secret
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.kafka.messages import Messages

ANSWER_SECONDS = 4  # How long a broker may take to answer before it counts as unreachable.
DELIVERY_SECONDS = 30
# A topic's `max.message.bytes` limits whole batches. Where it is not known, this size serves: it is the default of
# Java's client, so every topic in use takes it. A larger message travels alone.
BATCH_BYTES = 16_384
ADAPTERS = {"confluent-kafka": "oddlot._monitor.kafka.confluent", "kafka-python": "oddlot._monitor.kafka.kafka_python"}
# The clients word these differently, so they are known by what OpenSSL and the broker say.
REFUSALS = {
    r"certificate verify failed": "shows a certificate that is not trusted, or is for another host. "
    "Name its authority in `kafka.security.ca_file`, and use a host name that it lists.",
    r"alert (bad certificate|certificate|unknown ca)": "wants a client certificate that it trusts. "
    "Check `kafka.security.certificate_file` and `key_file`.",
    r"unsupported ?sasl ?mechanism": "does not offer this SASL mechanism. Check `kafka.security.mechanism`.",
    r"invalid (username|credentials)": "refused the user name or password. "
    "Check `kafka.security.username`, `password` and `mechanism`.",
    r"authorization ?failed": "does not let this user use the topic or group. Ask for access to both.",
}


class UnreachableError(OddlotError):
    """A service does not answer. Waiting may mend it."""


class RefusedError(UnreachableError):
    """A service answers, but one side does not accept the other."""


class CatchingUpError(UnreachableError):
    """The registry lacks a schema, and is given a short time to learn of it."""


class OffsetGoneError(Exception):
    """A partition no longer holds the offset that was being read."""


class Extent(NamedTuple):
    oldest: int
    end: int  # The next offset to be written, or the start of a transaction that is still open.


class Consumer(Protocol):
    """Reads the configured topic. It never moves or commits an offset by itself."""

    def extents(self) -> dict[int, Extent]:
        """Ask the brokers about every partition. A topic that does not exist has none."""

    def assign(self, offsets: Mapping[int, int]) -> None:
        """Read just these partitions, from these offsets."""

    def poll(self, most: int, seconds: float) -> Messages:
        """Wait for `most` messages or until the time is up. After any error, assign again."""

    def poll_keyed(self, most: int, seconds: float) -> tuple[Messages, list[bytes | None]]:
        """Like `poll`, with each message's key."""

    def reached(self) -> dict[int, int]:
        """Offsets below which all has been delivered. They can pass the last message, over transaction markers.

        It can fail as `poll` does.
        """

    def pause(self, partitions: Collection[int]) -> None: ...

    def resume(self, partitions: Collection[int]) -> None: ...

    def join(self, gained: Callable[[set[int]], None], lost: Callable[[set[int]], None]) -> None:
        """Join the group and hear, while polling, which partitions it gives and takes. Nothing is read from them."""

    def commit(self, offsets: Mapping[int, int]) -> None:
        """Tell the group how far oddlot is, for lag tools. It neither waits nor fails."""

    def close(self) -> None: ...


class Producer(Protocol):
    """Writes to one topic, and places keys as Java's client does (murmur2)."""

    def send(self, keys: Iterable[bytes | None], values: Iterable[bytes]) -> None:
        """Queue messages. Raises OddlotError once any has failed."""

    def flush(self) -> None:
        """Return only when the broker has confirmed every message. Raises OddlotError otherwise."""

    def close(self) -> None: ...


def open_consumer(settings: Kafka) -> Consumer:
    return import_module(ADAPTERS[settings.client]).Consumer(settings)


def open_producer(settings: Kafka, topic: str) -> Producer:
    return import_module(ADAPTERS[settings.client]).Producer(settings, topic)


def client_options(settings: Kafka, names: Mapping[str, str]) -> dict[str, Any]:
    """Security settings under the client's `names` for them, then the options passed through, with secrets read."""
    security = settings.security
    for path in (security.ca_file, security.certificate_file, security.key_file):
        if path and not path.is_file():
            raise OddlotError(f"There is no file at {path}. Check the paths in `kafka.security`.")
    options = {name: value for key, name in names.items() if (value := getattr(security, key)) is not None}
    options = {name: value if isinstance(value, Secret) else str(value) for name, value in options.items()}
    options |= settings.options
    return {name: value.read() if isinstance(value, Secret) else value for name, value in options.items()}


def without_secrets(text: str, settings: Kafka) -> str:
    """Clients sometimes quote their options in errors."""
    for source in (settings.security.password, settings.security.key_password, *settings.options.values()):
        if isinstance(source, Secret) and (secret := source.read()):
            text = text.replace(secret, "***")
    return text


def bad_options(settings: Kafka, complaint: object) -> OddlotError:
    said = without_secrets(str(complaint), settings).rstrip(".")
    return OddlotError(f"{settings.client} cannot start: {said}. Check `kafka.options` and `kafka.security`.")


def ended(settings: Kafka, complaint: object) -> OddlotError:
    said = without_secrets(str(complaint), settings).rstrip(".")
    return OddlotError(
        f"Kafka at {settings.brokers} has ended this client for good: {said}. "
        "Check `kafka.options`, and give each monitor a `group.instance.id` of its own, or none."
    )


def refusal(settings: Kafka, complaints: Iterable[object]) -> RefusedError | None:
    said = " ".join(map(str, complaints))
    for pattern, meaning in REFUSALS.items():
        if re.search(pattern, said, re.IGNORECASE):
            return RefusedError(f"Kafka at {settings.brokers} {meaning}")
    return None


def unreachable(settings: Kafka, complaints: list[Any]) -> UnreachableError:
    """One clear error from what a client said while it failed, most telling first."""
    return refusal(settings, complaints) or UnreachableError(
        f"Cannot reach Kafka at {settings.brokers} ({without_secrets(str(complaints[0]), settings)[:300]}). "
        "Check that it is running, and check `kafka.brokers` and `kafka.security`."
    )


def undelivered(settings: Kafka, topic: str, complaint: object) -> OddlotError:
    said = without_secrets(str(complaint), settings)
    return refusal(settings, [said]) or OddlotError(
        f"Kafka at {settings.brokers} did not confirm every message for the topic {topic!r} ({said}). "
        "Check that it is running, and that the topic exists and takes messages of this size. Some may have arrived."
    )

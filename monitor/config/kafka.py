"""Where records come from."""

import os
import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from oddlot._monitor.config.outputs import SECRET_GIVEN
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.settings.base import Section
from oddlot._monitor.settings.detection import Duration

# Client options that the promise of counting each record once rests on, as librdkafka spells them.
RESERVED_OPTIONS = ("auto.offset.reset", "enable.auto.commit", "enable.partition.eof", "group.id")
SECRET_OPTION = re.compile(r"password|passphrase|secret|key\.pem|jaas")
SECRET_FORMS = 'write { env = "VARIABLE" } or { file = "PATH" }, so that the secret stays out of this file.'


class Secret(Section):
    """Where a secret is kept. It is read when needed, so the configuration never holds it."""

    env: str | None = None
    file: Path | None = None

    @model_validator(mode="before")
    @classmethod
    def _names_one_source(cls, table: Any) -> Any:
        if not isinstance(table, dict) or sum(source is not None for source in table.values()) != 1:
            raise ValueError(SECRET_FORMS)
        return table

    def read(self) -> str:
        if self.file is None:
            if not (secret := os.environ.get(self.env or "")):
                raise OddlotError(f"The environment variable {self.env} is not set. Put the secret in it.")
            return secret
        try:
            return self.file.read_text(encoding="utf-8").rstrip("\r\n")
        except (OSError, ValueError):
            raise OddlotError(f"Cannot read a secret from {self.file}. Check its path and permissions.") from None


class Security(Section):
    tls: bool | None = None
    ca_file: Path | None = None
    certificate_file: Path | None = None
    key_file: Path | None = None
    key_password: Secret | None = None
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    username: str | None = None
    password: Secret | None = None

    @property
    def protocol(self) -> str:
        """Kafka's `security.protocol`. A password travels unencrypted only where `tls = false` says so."""
        tls = bool(self.ca_file or self.certificate_file or self.mechanism) if self.tls is None else self.tls
        if self.mechanism:
            return "SASL_SSL" if tls else "SASL_PLAINTEXT"
        return "SSL" if tls else "PLAINTEXT"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len({part is None for part in (self.mechanism, self.username, self.password)}) > 1:
            raise ValueError("`mechanism`, `username` and `password` go together.")
        if (self.certificate_file is None) != (self.key_file is None):
            raise ValueError("`certificate_file` and `key_file` go together.")
        return self


class Registry(Section):
    """The schema registry of a topic that holds Avro, Protobuf or JSON Schema."""

    url: str
    ca_file: Path | None = None
    username: str | None = None
    password: Secret | None = None
    set_aside: list[int | str] = []

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not re.fullmatch(r"https?://[^@?\s]+", self.url):
            raise ValueError(
                "`url` must begin with http:// or https://, and have no `@` or `?`. "
                "Credentials go in `username` and `password`."
            )
        if (self.username is None) != (self.password is None):
            raise ValueError("`username` and `password` go together.")
        return self


def _legal_topic(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name):
        raise ValueError("a topic's name has up to 249 letters, digits, dots, hyphens and underscores.")
    return name


TopicName = Annotated[str, AfterValidator(_legal_topic)]


class Kafka(Section):
    brokers: str = Field("localhost:9092", min_length=1)
    topic: TopicName = "transactions"
    group: str = Field("oddlot", min_length=1)
    client: Literal["confluent-kafka", "kafka-python"] = "confluent-kafka"
    state: Literal["topic", "partition"] = "topic"
    alert_topic: TopicName | None = None
    silence_after: Duration = timedelta(minutes=5)
    snapshot_every: Duration = timedelta(minutes=1)
    security: Security = Security()
    registry: Registry | None = None
    options: dict[str, Any] = Field(default_factory=dict)

    @field_validator("options")
    @classmethod
    def _check_options(cls, options: dict[str, Any]) -> dict[str, Any]:
        for name, value in options.items():
            if name.replace("_", ".") in RESERVED_OPTIONS:
                raise ValueError(f"oddlot sets {name!r} itself. Remove it.")
            if isinstance(value, dict) and not value.keys() <= Secret.model_fields.keys():
                raise ValueError('put a name with dots in quotes, as in "session.timeout.ms" = 10000.')
            if not isinstance(value, dict) and (SECRET_OPTION.search(name) or SECRET_GIVEN.search(str(value))):
                raise ValueError(f"for {name!r}, {SECRET_FORMS}")
        return {name: Secret(**value) if isinstance(value, dict) else value for name, value in options.items()}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.alert_topic == self.topic:
            raise ValueError("`alert_topic` must differ from `topic`.")
        return self

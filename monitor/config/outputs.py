"""Where results go."""

import re
from datetime import timedelta
from typing import Self

from pydantic import Field, field_serializer, field_validator, model_validator

from oddlot._monitor.settings.base import Section
from oddlot._monitor.settings.detection import Duration

_HOST = r"(?:\[[^][/@]*\]|[^][:/?@,]*)(?::\d*)?"
# SQLAlchemy's own pattern knows only one host, and takes an `@` among the options for the end of the password.
DATABASE_URL = re.compile(
    r"(?P<scheme>[\w+]+)://"
    r"(?:(?P<user>[^:/?]*?)(?::(?P<password>(?:(?![?&]\w*(?:password|pwd)=)[^@])*))?@)??"
    rf"(?P<hosts>{_HOST}(?:,{_HOST})*)"
    r"(?:/(?P<database>(?<=///)[^?]*|[^?@]*))?"
    r"(?:\?(?P<options>(?:\w+=.*)?))?",
    re.DOTALL | re.IGNORECASE,
)


def without_secrets(url: str) -> str:
    """The URL with its password and its options, which can hold secrets too, left out."""
    if not (parts := DATABASE_URL.fullmatch(url)):
        return "(an unreadable URL)"
    address = url[: max(parts.end("hosts"), parts.end("database"))]
    if parts["password"] is None:
        return address
    return f"{address[: parts.start('password')]}***{address[parts.end('password') :]}"


class StoreSettings(Section):
    url: str = Field("sqlite:///oddlot.db", repr=False)
    password_env: str | None = None
    password_file: str | None = None
    group: str | None = None
    retention: Duration | None = None

    @field_serializer("url", when_used="json")
    def _hide_secrets(self, url: str) -> str:
        return without_secrets(url)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.password_env and self.password_file:
            raise ValueError("give `password_env` or `password_file`, not both.")
        return self


class Metrics(Section):
    listen: str = "127.0.0.1:9464"
    reporters: int = Field(200, ge=0, le=10_000)
    segments: int = Field(20, ge=0, le=1_000)
    hold: Duration = timedelta(minutes=1)

    @property
    def address(self) -> tuple[str, int]:
        host, _, port = self.listen.rpartition(":")
        return host.strip("[]"), int(port)

    @field_validator("listen")
    @classmethod
    def _host_and_port(cls, listen: str) -> str:
        match = re.fullmatch(r"\S+:(\d{1,5})", listen)
        if not match or int(match[1]) > 65535:
            raise ValueError(f'{listen!r} is not a host and a port, such as "127.0.0.1:9464".')
        return listen

"""Where results go, and keeping the secrets in a database's URL out of messages."""

import re
from datetime import timedelta
from typing import Annotated, Self
from urllib.parse import unquote

from pydantic import AfterValidator, Field, PlainSerializer, field_validator, model_validator

from oddlot._monitor.errors import OddlotError
from oddlot._monitor.settings.base import Section
from oddlot._monitor.settings.detection import Duration

PASSWORD_NAME = r"(?:password|passwd|pwd)"
SECRET_NAME = rf"(?:{PASSWORD_NAME}|passphrase|secret|token|(?:client|server|private|access|api)_?key)"
SECRET_GIVEN = re.compile(rf"{SECRET_NAME}\s*=", re.IGNORECASE)
_HOST = r"(?:\[[^][/@]*\]|[^][:/?@,]*)(?::\d*)?"
# SQLAlchemy's own pattern knows only one host, and takes an `@` among the options for the end of the password.
DATABASE_URL = re.compile(
    r"(?P<scheme>[\w+]+)://"
    rf"(?:(?P<user>[^:/?]*?)(?::(?P<password>(?:(?![?&]\w*{SECRET_NAME}=)[^@])*))?@)??"
    rf"(?P<hosts>{_HOST}(?:,{_HOST})*)"
    r"(?:/(?P<database>(?<=///)[^?]*|[^?@]*))?"
    r"(?:\?(?P<options>(?:\w+=.*)?))?",
    re.DOTALL | re.IGNORECASE,
)
# libpq's options. Whatever else follows a secret may be the rest of it, which the driver would quote as unknown.
_KNOWN_OPTION = re.compile(
    r"(?:host|hostaddr|port|dbname|user|password|passfile|service|options|replication|connect_timeout|client_encoding"
    r"|(?:fallback_)?application_name|keepalives(?:_idle|_interval|_count)?|tcp_user_timeout|channel_binding"
    r"|ssl(?:mode|negotiation|compression|cert|certmode|key|keylogfile|password|rootcert|crl|crldir|sni)"
    r"|(?:ssl_)?(?:min|max)_protocol_version|requirepeer|require_auth|gss(?:encmode|lib|delegation)|krbsrvname"
    r"|target_session_attrs|load_balance_hosts|scram_(?:client|server)_key"
    r"|oauth_(?:issuer|client_id|client_secret|scope))="
)
_AFTER_WRONG_SEPARATOR = re.compile(rf"[?;]\w*{SECRET_NAME}=", re.IGNORECASE)


def without_secrets(url: str) -> str:
    """The URL with its password and its options, which can hold secrets too, left out."""
    if not (parts := DATABASE_URL.fullmatch(url)):
        return "(an unreadable URL)"
    address = url[: max(parts.end("hosts"), parts.end("database"))]
    if parts["password"] is None:
        return address
    return f"{address[: parts.start('password')]}***{address[parts.end('password') :]}"


def _with_secrets_in_place(url: str) -> str:
    """Refuse a URL in which a driver would take part of a secret for something else, and so print it."""
    if not (parts := DATABASE_URL.fullmatch(url)) or parts["scheme"].startswith("sqlite"):
        return url
    options = [unquote(option) for option in (parts["options"] or "").split("&") if option]
    secrets = [place for place, option in enumerate(options) if SECRET_GIVEN.search(option)]
    if secrets and not all(map(_KNOWN_OPTION.match, options[secrets[0] + 1 :])):
        raise OddlotError(
            "In the database's URL, a password or other secret is followed by `&` and no known option. "
            "Write an `&` within the secret as %26, and put the secret last."
        )
    is_in_a_name = any(SECRET_GIVEN.search(name or "") for name in parts.group("user", "hosts", "database"))
    plain = [option for option in options if _KNOWN_OPTION.match(option)]
    if is_in_a_name or any(map(_AFTER_WRONG_SEPARATOR.search, plain)):
        raise OddlotError(
            "In the database's URL, a password or other secret is out of place. "
            "Begin the options with `?`, and join them with `&`."
        )
    return url


DatabaseUrl = Annotated[str, AfterValidator(_with_secrets_in_place), PlainSerializer(without_secrets, when_used="json")]


class StoreSettings(Section):
    url: DatabaseUrl = Field("sqlite:///oddlot.db", repr=False)
    password_env: str | None = None
    password_file: str | None = None
    group: str | None = None
    retention: Duration | None = None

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

"""Who can reach the dashboard, and what they can do there."""

from collections.abc import Mapping
from ipaddress import ip_address
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from oddlot._monitor.settings.base import Section


class Dashboard(Section):
    address: str = "127.0.0.1"
    port: int = Field(default=8501, ge=1, le=65535)
    access: Literal["local", "login", "proxy"] = "local"
    users: list[str] = []
    trusted_issuers: list[str] = []
    user_header: str | None = Field(default=None, pattern=r"^[A-Za-z0-9-]+$")
    hosts: list[str] = []
    read_only: bool = False
    upload_limit_mb: int = Field(default=200, ge=1, le=4096)

    @property
    def on_loopback(self) -> bool:
        return self.address == "localhost" or ip_address(self.address).is_loopback

    @model_validator(mode="after")
    def _check(self) -> Self:
        try:
            on_loopback = self.on_loopback
        except ValueError:
            raise ValueError('`address` must be an IP address, such as "127.0.0.1" or "0.0.0.0".') from None
        if self.access == "local" and (self.hosts or not on_loopback):
            raise ValueError(
                "this `address` or `hosts` would open the dashboard to other machines with no login. "
                'Set access = "login", or access = "proxy" if a proxy in front of it checks who comes in.'
            )
        if (self.access == "login") != bool(self.users):
            raise ValueError('access = "login" and `users` go together: list the e-mail addresses, or "@a.domain".')
        if self.user_header and self.access != "proxy":
            raise ValueError('`user_header` can be trusted only with access = "proxy".')
        return self

    def believes(self, token: Mapping[str, Any]) -> bool:
        """Whether a login's address is its user's. At some providers anyone can claim any address."""
        if (verified := token.get("email_verified")) is not None:
            return verified is True or verified == "true"
        return str(token.get("iss")).rstrip("/") in [issuer.rstrip("/") for issuer in self.trusted_issuers]

    def admits(self, email: str) -> bool:
        _, at, domain = email.casefold().rpartition("@")
        return bool(at) and any(user.casefold() in (email.casefold(), f"@{domain}") for user in self.users)

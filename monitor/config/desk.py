"""Queries to reporters, and notifications to people."""

from datetime import time
from typing import Literal, Self

from pydantic import Field, SecretStr, model_validator

from oddlot._monitor.settings.base import Section

MOST_DUE_DAYS = 365


class Queries(Section):
    due_days: int = Field(default=7, ge=0, le=MOST_DUE_DAYS)


class Notifications(Section):
    urls: list[SecretStr] = []
    urls_env: str | None = None
    urls_file: str | None = None
    digest_at: time | Literal[False] = time(7)
    record_contents: bool = False
    dashboard_url: str | None = Field(default=None, pattern=r"^https?://\S+$")

    @property
    def is_on(self) -> bool:
        return bool(self.urls or self.urls_env or self.urls_file)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.digest_at and self.digest_at.tzinfo:
            raise ValueError('`digest_at` is a time such as "07:00", in `calendar.time_zone`.')
        return self

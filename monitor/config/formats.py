"""How numbers and times are spelled."""

from typing import Literal

from monitor.config.base import Section


class Formats(Section):
    decimal: Literal[".", ","] | None = None
    date_order: Literal["day-first", "month-first"] | None = None
    time_zone: str = "UTC"

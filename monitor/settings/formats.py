"""How numbers and times are spelled."""

from typing import Literal

from oddlot._monitor.settings.base import Section
from oddlot._monitor.settings.detection import TimeZone

DecimalMark = Literal[".", ","]
DateOrder = Literal["day-first", "month-first", "year-first"]


class Formats(Section):
    """What is left unset, the file reader settles from the data; a topic's messages get the defaults."""

    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    time_numbers: Literal["epoch", "excel"] | None = None
    time_zone: TimeZone = "UTC"

"""What the records hold, and what is checked."""

import re
from datetime import date, timedelta
from functools import cache
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, field_validator, model_validator

from oddlot._detectors.registry import DETECTORS
from oddlot._monitor.actions import ACTION_OF_KEY
from oddlot._monitor.errors import did_you_mean
from oddlot._monitor.settings.base import Section

PRECEDENT = "precedent"  # A detector to its users, and a check within.
LOWEST_RATE, HIGHEST_RATE = 0.00001, 0.2
MOST_VALUE_FIELDS = 64
MOST_SEGMENT_LEVELS = 6
UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def parse_duration(text: Any) -> timedelta:
    if isinstance(text, timedelta):
        return text
    if match := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhdw])", str(text).strip()):
        return timedelta(**{UNITS[match[2]]: float(match[1])})
    raise ValueError(f'{text!r} is not a duration. Write one such as "90s", "15m", "2h", "30d" or "4w".')


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"unknown time zone {name!r}. {did_you_mean(name, sorted(available_timezones()))}") from None
    return name


Duration = Annotated[timedelta, BeforeValidator(parse_duration), Field(gt=timedelta(0))]
TimeZone = Annotated[str, AfterValidator(_known_zone)]
Column = Annotated[str, Field(min_length=1)]


class Fields(Section):
    id: Column | None = None
    time: str  # Empty for a table that has none.
    time_of_day: Column | None = None
    reporter: Column | None = None
    segment: list[Column | Annotated[list[Column], Field(min_length=1)]] = Field([], max_length=MOST_SEGMENT_LEVELS)
    values: list[Column] = Field(max_length=MOST_VALUE_FIELDS)
    relations: list[str] = []
    reported: Column | None = None
    action: Column | None = None
    reference: Column | None = None
    aliases: dict[Column, list[Column]] = {}
    ignore: list[Column] = []

    @property
    def levels(self) -> list[list[str]]:
        """The segment's columns, level by level."""
        return [[level] if isinstance(level, str) else level for level in self.segment]

    @property
    def signed_relations(self) -> tuple[tuple[tuple[int, int], ...], ...]:
        """Each declared relation as (value field, sign) terms whose logarithms sum to a constant."""
        return tuple(self._signed_terms(relation) for relation in self.relations)

    def _signed_terms(self, relation: str) -> tuple[tuple[int, int], ...]:
        name = "|".join(map(re.escape, sorted(self.values, key=len, reverse=True)))
        match = re.fullmatch(rf"\s*({name})\s*=\s*({name})\s*(?:([*/])\s*({name})\s*)?", relation)
        names = [term for term in match.group(1, 2, 4) if term] if match else []
        if not match or len(set(names)) < len(names):
            raise ValueError(
                f'the relation {relation!r} must be "A = B", "A = B * C" or "A = B / C" over different `values`.'
            )
        return tuple(zip(map(self.values.index, names), (1, -1, -1 if match[3] == "*" else 1), strict=False))

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len({self.time, *self.values}) <= len(self.values):
            raise ValueError("`values` must name each column once, and not the time column.")
        if not self.time and (self.values or self.time_of_day or self.reported or self.action):
            raise ValueError("`fields.time` can be empty only if `values` is, with no other time and no `action`.")
        if self.action and not (self.id or self.reference):
            raise ValueError("`action` needs `id`, so that a correction can find its original.")
        if self.reference and not (self.action and self.id):
            raise ValueError("`reference` needs `action` and `id`.")
        names = [name for column, others in self.aliases.items() for name in (column, *others)]
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"{repeated!r} stands in `aliases` twice. A name can mean only one column.")
        _ = self.signed_relations
        return self


class Alerts(Section):
    rate: float = Field(0.001, ge=LOWEST_RATE, le=HIGHEST_RATE)
    detectors: list[str] = ["density", PRECEDENT]
    close_after: Duration = timedelta(hours=2)

    @property
    def of_values(self) -> list[str]:
        """The listed detectors that score value fields."""
        return [name for name in self.detectors if name != PRECEDENT]

    @field_validator("detectors")
    @classmethod
    def _known(cls, names: list[str]) -> list[str]:
        for name in names:
            if name not in (*DETECTORS, PRECEDENT):
                raise ValueError(f"unknown detector {name!r}. {did_you_mean(name, [*DETECTORS, PRECEDENT])}")
        return list(dict.fromkeys(names))


class Corrections(Section):
    correct: list[str] = ["CORR"]
    cancel: list[str] = ["EROR", "CANC"]
    modify: list[str] = ["MODI"]
    revive: list[str] = ["REVI"]
    terminate: list[str] = ["TERM", "ETRM", "PRTO"]
    ignore: list[str] = ["VALU", "MARU", "COLU"]

    @property
    def actions(self) -> dict[str, int]:
        """By code, in capitals. What the user has listed outranks a default."""
        keys = sorted(ACTION_OF_KEY, key=lambda key: key not in self.model_fields_set)
        return {code.upper(): ACTION_OF_KEY[key] for key in reversed(keys) for code in getattr(self, key)}


@cache
def public_holidays(code: str) -> Any:
    """The holidays of a country ("IL"), a part of one ("GB-ENG") or a market ("ECB", "NYSE")."""
    import holidays

    place, _, part = code.upper().partition("-")
    try:
        return holidays.country_holidays(place, subdiv=part or None)
    except NotImplementedError:
        raise ValueError(
            f'no holidays are known for {code!r}. Use a country ("IL"), a part of one ("GB-ENG") or a market ("ECB").'
        ) from None


class Calendar(Section):
    """When a reporter works. On a day of rest, volume and silence are neither judged nor learned."""

    time_zone: TimeZone = "UTC"
    holidays: list[str] = []
    dates: list[date] = []
    month_end: bool = False

    @field_validator("holidays")
    @classmethod
    def _known(cls, codes: list[str]) -> list[str]:
        for code in codes:
            public_holidays(code)
        return codes


class Limits(Section):
    memory: ByteSize = Field(ByteSize(10**9), ge=10**7)
    baselines: int = Field(250_000, ge=100)
    reporters: int = Field(10_000, ge=10)
    ids: int = Field(1_000_000, ge=100)
    rule_keys: int = Field(250_000, ge=100)

"""The configuration file."""

import tomllib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from oddlot._monitor.config.base import Section
from oddlot._monitor.config.dashboard import Dashboard
from oddlot._monitor.config.detection import Alerts, Calendar, Checks, Corrections, Fields, Limits, Rule
from oddlot._monitor.config.formats import Formats
from oddlot._monitor.config.kafka import Kafka
from oddlot._monitor.config.outputs import Metrics, StoreSettings
from oddlot._monitor.errors import OddlotError


class Config(Section):
    fields: Fields
    formats: Formats = Field(default_factory=Formats)
    alerts: Alerts = Field(default_factory=Alerts)
    checks: Checks = Field(default_factory=Checks)
    corrections: Corrections = Field(default_factory=Corrections)
    calendar: Calendar = Field(default_factory=Calendar)
    reporters: dict[str, Calendar] = {}
    rules: list[Rule] = []
    limits: Limits = Field(default_factory=Limits)
    kafka: Kafka = Field(default_factory=Kafka)
    store: StoreSettings = Field(default_factory=StoreSettings)
    metrics: Metrics = Field(default_factory=Metrics)
    dashboard: Dashboard = Field(default_factory=Dashboard)

    @property
    def columns(self) -> list[str]:
        """Every column that the configuration names, once."""
        fields = self.fields
        names = [fields.id, fields.time, fields.reporter, *(name for level in fields.levels for name in level)]
        names += [*fields.values, fields.reported, fields.action, fields.reference]
        names += [name for rule in self.rules for name in (rule.field, rule.other)]
        return [name for name in dict.fromkeys(names) if name]

    @property
    def label_columns(self) -> set[str]:
        """The columns whose spelling can matter. Some are read as numbers or times too."""
        fields = self.fields
        unspelled = fields.model_copy(update={"time": None, "values": [], "reported": None})
        return set(self.model_copy(update={"fields": unspelled}).columns)

    @property
    def time_columns(self) -> list[str]:
        return [name for name in (self.fields.time, self.fields.reported) if name]

    @property
    def number_columns(self) -> list[str]:
        ranged = [rule.field for rule in self.rules if rule.min is not None or rule.max is not None]
        return list(dict.fromkeys([*self.fields.values, *ranged]))


ConfigLike = Config | Mapping[str, Any] | str | PathLike[str]


def parse_config(table: Mapping[str, Any], source: str = "The configuration") -> Config:
    try:
        return Config.model_validate(dict(table))
    except ValidationError as error:
        raise OddlotError(f"{source}: {' '.join(_describe(problem) for problem in error.errors()[:3])}") from None


def load_config(path: Path | str) -> Config:
    try:
        table = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise OddlotError(
            f"There is no configuration at {path}. Draft one with `oddlot init FILE`, or name yours with --config."
        ) from None
    except OSError as error:
        raise OddlotError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise OddlotError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    return parse_config(table, str(path))


def as_config(config: ConfigLike) -> Config:
    """A configuration from itself, its path, or a dict shaped like its TOML."""
    if isinstance(config, Config):
        return config
    return parse_config(config) if isinstance(config, Mapping) else load_config(Path(config))


def _describe(problem: Mapping[str, Any]) -> str:
    place = ".".join(map(str, problem["loc"]))
    if problem["type"] == "missing":
        return f"`{place}` is required."
    message = problem["msg"].removeprefix("Value error, ")
    message += "" if message.endswith((".", "?", "…")) else "."
    return f"in `{place}`: {message}" if place else message

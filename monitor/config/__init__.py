"""The configuration file."""

import tomllib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError, model_validator

from oddlot._monitor.checks.registry import CHECKS
from oddlot._monitor.config.dashboard import Dashboard
from oddlot._monitor.config.desk import Notifications, Queries
from oddlot._monitor.config.kafka import Kafka
from oddlot._monitor.config.outputs import Metrics, StoreSettings
from oddlot._monitor.config.source import SourceSettings
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.settings import FeedSettings
from oddlot._monitor.settings.base import Section

# The table `[checks]` holds every check's own settings.
Checks: Any = type("Checks", tuple({check.Settings: None for check in CHECKS if check.Settings is not Section}), {})


class Config(FeedSettings):
    checks: Checks = Field(default_factory=Checks)
    source: SourceSettings = Field(default_factory=SourceSettings)
    kafka: Kafka = Field(default_factory=Kafka)
    store: StoreSettings = Field(default_factory=StoreSettings)
    metrics: Metrics = Field(default_factory=Metrics)
    dashboard: Dashboard = Field(default_factory=Dashboard)
    queries: Queries = Field(default_factory=Queries)
    notifications: Notifications = Field(default_factory=Notifications)

    @model_validator(mode="after")
    def _ignore_cursor(self) -> Self:
        """The database fills it, so a record that is sent twice differs there."""
        if self.source.cursor and self.source.cursor not in (*self.columns, *self.fields.ignore):
            self.fields.ignore.append(self.source.cursor)
        return self


ConfigLike = Config | Mapping[str, Any] | str | PathLike[str]


def parse_config(table: Mapping[str, Any], source: str = "The configuration", folder: Path = Path()) -> Config:
    """Files that the configuration names are looked for in `folder`."""
    try:
        return Config.model_validate(dict(table), context={"folder": folder})
    except ValidationError as error:
        raise OddlotError(f"{source}: {' '.join(_describe(problem) for problem in error.errors()[:3])}") from None


def load_config(path: Path | str) -> Config:
    return parse_config(read_toml(path), str(path), Path(path).parent)


def read_toml(path: Path | str) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise OddlotError(
            f"There is no configuration at {path}. Draft one with `oddlot init FILE`, or name yours with --config."
        ) from None
    except OSError as error:
        raise OddlotError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise OddlotError(f"{path} is not valid TOML in UTF-8: {error}.") from None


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

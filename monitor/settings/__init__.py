"""The part of the configuration that describes the feed. Checks read it, and `config` builds on both."""

from typing import Any, Self

from pydantic import Field, model_validator

from oddlot._monitor.errors import OddlotError
from oddlot._monitor.settings.base import Section
from oddlot._monitor.settings.detection import Alerts, Calendar, Corrections, Fields, Limits
from oddlot._monitor.settings.formats import Formats
from oddlot._monitor.settings.rules import Rule


class FeedSettings(Section):
    fields: Fields
    formats: Formats = Field(default_factory=Formats)
    alerts: Alerts = Field(default_factory=Alerts)
    corrections: Corrections = Field(default_factory=Corrections)
    calendar: Calendar = Field(default_factory=Calendar)
    reporters: dict[str, Calendar] = {}
    rules: list[Rule] = []
    limits: Limits = Field(default_factory=Limits)

    @model_validator(mode="after")
    def _check_aliases(self) -> Self:
        for column, others in self.fields.aliases.items():
            for alias in set(others).intersection(self.columns):
                raise ValueError(f"{alias!r} is an alias of {column!r}, so write {column!r} in its place.")
        return self

    @model_validator(mode="after")
    def _check_rules_alone(self) -> Self:
        if not self.fields.values and "rules" not in self.model_fields_set:
            raise ValueError("`fields.values` is empty, and there are no [[rules]]. Name a column of numbers.")
        if not self.fields.time and any(rule.unique_within for rule in self.rules):
            raise ValueError("`unique_within` needs `fields.time`.")
        return self

    def require_feed(self, use: str) -> None:
        """A table with no times or no values can only be replayed against its rules."""
        if not self.fields.values:
            raise OddlotError(
                f"{use} needs `fields.time` and `fields.values`. To check the rules alone, use `oddlot replay FILE`."
            )

    def of_fields(self, *keys: str) -> dict[str, Any]:
        """Some of `[fields]`, as saved state records what it was learned under."""
        table = self.fields.model_dump(mode="json")
        return {f"fields.{key}": table[key] for key in keys}

    @property
    def columns(self) -> list[str]:
        """Every column that the configuration names, once."""
        fields = self.fields
        names = [fields.id, fields.time, fields.reporter, *(name for level in fields.levels for name in level)]
        names += [*fields.values, fields.reported, fields.action, fields.reference, fields.time_of_day]
        names += [name for rule in self.rules for name in rule.columns]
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
        ranged = [name for rule in self.rules for name in rule.number_columns]
        return list(dict.fromkeys([*self.fields.values, *ranged]))

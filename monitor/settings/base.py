from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from oddlot._monitor.errors import did_you_mean


class Section(BaseModel):
    """A table of the configuration file. An unknown key is an error that offers the nearest known one."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {did_you_mean(key, cls.model_fields)}")
        return table

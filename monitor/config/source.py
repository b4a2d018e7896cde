"""A folder or a database table to watch, in place of a Kafka topic."""

from datetime import timedelta
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from oddlot._monitor.config.kafka import Secret
from oddlot._monitor.config.outputs import DatabaseUrl
from oddlot._monitor.settings.base import Section
from oddlot._monitor.settings.detection import Duration


class SourceSettings(Section):
    folder: str | None = Field(None, min_length=1)
    settle: Duration = timedelta(seconds=5)
    unless_topic: bool = False

    url: DatabaseUrl | None = Field(None, min_length=1, repr=False)
    table: str | None = Field(None, min_length=1)
    cursor: str | None = Field(None, min_length=1)
    password: Secret | None = None
    overlap: Duration = timedelta(hours=1)

    @property
    def path(self) -> Path:
        return Path(self.folder or "").expanduser()

    @model_validator(mode="after")
    def _check(self) -> Self:
        of_table = (self.url, self.table, self.cursor)
        if self.folder and any(of_table):
            raise ValueError("give either `folder`, or `url`, `table` and `cursor`.")
        if any(of_table) and not all(of_table):
            raise ValueError("`url`, `table` and `cursor` go together. The cursor is a column that rises.")
        return self

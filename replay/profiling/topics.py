"""A draft from the newest records of a topic."""

import io
from dataclasses import replace
from typing import Any

import polars as pl

from oddlot._monitor.actions import DELETE, OPERATION, UPDATE
from oddlot._monitor.config import parse_config
from oddlot._monitor.settings.formats import Formats
from oddlot._replay.profiling.columns import Choice
from oddlot._replay.profiling.draft import Draft, draft_from_files
from oddlot._replay.reading.kinds import kind_of


def draft_from_topic(kafka: dict[str, Any], formats: Formats) -> Draft:
    """`kafka` is that table of a configuration, and goes into the draft as it is."""
    from oddlot._monitor.kafka.sampling import sample_topic

    settings = parse_config({"fields": {"time": "time", "values": ["value"]}, "kafka": kafka}, "The options").kafka
    records, key_fields = sample_topic(settings)
    key = [name for name in key_fields if name in records]
    file = io.BytesIO()
    (_table_rows(records, key) if OPERATION in records else records).write_parquet(file)
    draft = draft_from_files((f"topic {settings.topic}", file.getvalue()), formats)
    if OPERATION in records:
        _follow_changes(draft, key)
    draft.sections["kafka"] = kafka
    return draft


def _table_rows(events: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """One version of each row that a stream of changes tells of."""
    from oddlot._monitor.kafka.connect import CHANGE_TIME

    rows = events.filter(events[OPERATION].ne_missing(DELETE))
    if key:
        rows = rows.filter(pl.DataFrame([rows[name] for name in key]).to_struct().is_first_distinct())
    elif (inserted := rows[OPERATION].ne_missing(UPDATE)).any():
        rows = rows.filter(inserted)
    has_own_time = any(kind_of(cells) == "time" for cells in rows if cells.name != CHANGE_TIME)
    return rows.drop(OPERATION, *[CHANGE_TIME] * has_own_time, strict=False)


def _follow_changes(draft: Draft, key: list[str]) -> None:
    choices = {choice.key: choice for choice in draft.choices}
    if len(key) == 1:
        choices["id"] = replace(choices["id"], value=key[0], reason="the table's primary key", others={})
    if not choices["id"].value:
        draft.notes.append("No one column identifies a row, so updates and deletes cannot find their originals.")
    elif "action" not in choices:
        choices["action"] = Choice("action", OPERATION, "an update is a correction, and a delete a cancellation")
        draft.sections["corrections"] = {"correct": [UPDATE], "cancel": [DELETE]}
    draft.choices = list(choices.values())

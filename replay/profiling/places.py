"""A draft for a folder or a table, which also tells `oddlot run` to watch it."""

from contextlib import closing
from pathlib import Path
from typing import Any

from oddlot._monitor.config.source import SourceSettings
from oddlot._monitor.errors import OddlotError, did_you_mean
from oddlot._monitor.settings.formats import Formats
from oddlot._replay.profiling.draft import Draft, draft_from_files
from oddlot._replay.sources.copying import copy_table
from oddlot._replay.sources.database import DatabaseTable, split_off_password

PASSWORD_VARIABLE = "ODDLOT_SOURCE_PASSWORD"


def draft_from_folder(folder: str, formats: Formats) -> Draft:
    # It may be only a sample of what a topic will bring.
    return draft_from_files(folder, formats, source={"folder": str(Path(folder)), "unless_topic": True})


def draft_from_table(url: str, table: str, cursor: str | None, password_env: str | None, formats: Formats) -> Draft:
    secret: dict[str, Any] = {"password": {"env": password_env}} if password_env else {}
    settings = SourceSettings(url=url, table=table, cursor=cursor or "?", **secret)
    public_url, had_password = split_off_password(url)
    settings = settings.model_copy(update={"cursor": cursor or _numbered_key(settings)})
    default: dict[str, Any] = {"password": {"env": PASSWORD_VARIABLE}} if had_password and not secret else {}
    source = {"url": public_url, "table": table, "cursor": settings.cursor, **secret, **default}
    draft = draft_from_files(copy_table(settings), formats, source=source)
    if default:
        draft.notes.append(f"The password is left out of the draft. Put it in the variable {PASSWORD_VARIABLE}.")
    return draft


def _numbered_key(settings: SourceSettings) -> str:
    with closing(DatabaseTable(settings)) as table:
        table.describe()
    if not table.numbered_key:
        choices = did_you_mean("", table.columns)
        raise OddlotError(f"Name a column of {table.name!r} that rises with each new row, with --cursor. {choices}")
    return table.numbered_key

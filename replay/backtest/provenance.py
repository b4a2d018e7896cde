"""What it takes to repeat a backtest."""

import hashlib
import json
import re
from datetime import date, timedelta
from io import SEEK_END, BytesIO
from pathlib import Path
from typing import Any, NamedTuple

from oddlot._monitor.config import Config
from oddlot._replay.reading.sources import Source

# Only these decide results. The others say where services are, and can hold passwords.
DECIDING_SECTIONS = {"fields", "formats", "alerts", "checks", "corrections", "calendar", "reporters", "rules", "limits"}


class Input(NamedTuple):
    name: str
    size: int
    sha256: str


def describe_inputs(sources: list[Source]) -> list[Input]:
    """Each file as it is stored, so an archive comes once."""
    inputs = []
    for origin, source in {source.origin: source for source in sources}.items():
        name = origin.name if isinstance(origin, Path) and not source.spool else source.name
        with origin.open("rb") if isinstance(origin, Path) else BytesIO(origin) as file:
            inputs.append(
                Input(name, sha256=hashlib.file_digest(file, "sha256").hexdigest(), size=file.seek(0, SEEK_END))
            )
    return inputs


def settings_as_toml(config: Config) -> str:
    """Every setting that decides results, defaults included."""
    tables = []
    for name, section in config.model_dump(include=DECIDING_SECTIONS, exclude_none=True).items():
        heading, entries = (f"[[{name}]]", section) if isinstance(section, list) else (f"[{name}]", [section])
        tables += ["\n".join([heading, *_pairs(entry)]) for entry in entries if entry]
    return "\n\n".join(tables) + "\n"


def _pairs(table: dict[str, Any]) -> list[str]:
    return [
        f"{key if re.fullmatch(r'[a-z_]+', key) else _spell(key)} = {_spell(value)}" for key, value in table.items()
    ]


def _spell(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(_pairs(value))} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_spell, value))}]"
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
        units = (("d", 86_400), ("h", 3_600), ("m", 60), ("s", 1))
        return next((f'"{seconds / size:.0f}{unit}"' for unit, size in units if seconds % size == 0), f'"{seconds}s"')
    return str(value) if isinstance(value, date | float) else json.dumps(value, ensure_ascii=False)

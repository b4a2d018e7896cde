"""Which of a feed's columns reach the engine, and under which names."""

from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from oddlot._monitor.cells.text import canonical_text
from oddlot._monitor.settings import FeedSettings

MOST_COLUMNS = 256


def followed_columns(names: Iterable[str], feed: FeedSettings) -> list[str]:
    """The configured columns first, then the others in their order, up to the limit."""
    configured, ignored = set(feed.columns), tuple(f"{fold(name)}." for name in feed.fields.ignore)
    kept = [name for name in names if not ignored or not f"{fold(name)}.".startswith(ignored)]
    return sorted(kept, key=lambda name: name not in configured)[:MOST_COLUMNS]


def fold(name: str) -> str:
    """A header without what varies between exports: case, spacing and underscores."""
    return "".join(name.replace("_", "").casefold().split())


def merge_aliases(frame: pl.DataFrame, aliases: Mapping[str, Sequence[str]]) -> pl.DataFrame:
    """Put each column's other names under its own. A record's first filled one counts."""
    if not aliases:
        return frame
    columns = frame.to_dict()
    for name, others in aliases.items():
        if parts := [columns.pop(each).alias("") for each in (name, *others) if each in columns]:
            parts = [part for part in parts if part.count()] or parts[:1]
            if len({part.dtype for part in parts}) > 1:
                parts = list(map(canonical_text, parts))
            columns[name] = pl.select(pl.coalesce(parts)).to_series()
    return pl.DataFrame(columns)

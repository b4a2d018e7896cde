"""Finding the columns that go by another name in some files."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import isclose

import polars as pl

from oddlot._monitor.settings.formats import Formats
from oddlot._replay.profiling.columns import Choice, Column, share
from oddlot._replay.reading.belonging import header_of
from oddlot._replay.reading.table import Table, fold
from oddlot._replay.reading.whole import sample_tables

MOST_HEADERS = 12
MOST_SIZE_RATIO = 5


def choose_aliases(tables: Sequence[Table], formats: Formats) -> Choice | None:
    """A new column is an old one if no file has both, their cells are alike, and neither has a rival as good."""
    headers: dict[tuple[str, ...], Table] = {}
    for table in tables:
        headers.setdefault(header_of(table), table)
    if len(set(map(frozenset, headers))) == 1:
        return None
    known: dict[str, tuple[Column, int]] = {}  # By folded name, with its place in the first file that had it.
    names_of: dict[str, set[str]] = {}
    aliases: dict[str, list[str]] = {}
    reasons = []
    for table in list(headers.values())[:MOST_HEADERS]:
        own = {fold(cells.name): (Column(cells), at) for at, cells in enumerate(sample_tables([table], formats))}
        new = {name: column for name, column in own.items() if not any(name in names for names in names_of.values())}
        candidates = [
            (old, name)
            for old, name in product(known, new)
            if not any(name in header and names_of[old].intersection(header) for header in headers)
            and _are_alike(known[old][0], new[name][0])
        ]
        in_place = [(old, name) for old, name in candidates if known[old][1] == new[name][1]]
        for old, name in dict.fromkeys([*in_place, *_unrivalled(candidates)]):
            if name not in new:
                continue
            column, alias = known[old][0].name, new.pop(name)[0].name
            names_of[old].add(name)
            aliases.setdefault(column, []).append(alias)
            reasons.append(f"{table.name} has {alias!r} in place of {column!r}")
        known |= new
        names_of |= {name: {name} for name in new}
    more = f", and {len(reasons) - 1} more" if len(reasons) > 1 else ""
    return Choice("aliases", aliases, f"the file {reasons[0]}{more}") if aliases else None


def _unrivalled(pairs: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    names = [name for pair in pairs for name in pair]
    return (pair for pair in pairs if names.count(pair[0]) == names.count(pair[1]) == 1)


def _are_alike(old: Column, new: Column) -> bool:
    if not (old.filled and new.filled) or (old.is_time, old.is_number) != (new.is_time, new.is_number):
        return False
    if old.is_time:
        return True
    if old.is_number:
        sizes = [column.present.cast(pl.Float64).abs().replace(0.0, None).median() or 0 for column in (old, new)]
        return isclose(*sizes, rel_tol=1 - 1 / MOST_SIZE_RATIO)  # type: ignore[arg-type]
    texts = [column.present.cast(pl.String) for column in (old, new)]
    if all(2 * column.distinct > len(column.present) for column in (old, new)):
        return isclose(*(text.str.len_chars().median() for text in texts), rel_tol=0.2)  # type: ignore[arg-type]
    return share(texts[1].is_in(texts[0].implode())) > 0.5

"""Which tables of a folder or a workbook hold the feed, and which are a read-me, a cover sheet or a list of codes."""

from collections.abc import Sequence
from typing import Any

from oddlot._replay.reading.kinds import Kind, kind_of
from oddlot._replay.reading.table import Table, fold


def belonging(tables: Sequence[Table], notes: list[str], wanted: Sequence[str] = ()) -> list[Table]:
    """The tables like the main one, and any that the user named.

    `wanted` is a feed's time column and then its values. A table with the time and a value is always kept.
    """

    def weight(table: Table) -> tuple[Any, ...]:
        merit = table.layout.merit if table.layout else (True,)
        return sum(map(bool, map(table.column_like, wanted))), merit[0], table.source.size, merit

    main, comparing, kept = max(tables, key=weight), _Comparing(), []
    for table in tables:
        has_wanted = len(wanted) > 1 and table.column_like(wanted[0]) and any(map(table.column_like, wanted[1:]))
        if table.source.named or has_wanted or table is main or comparing.are_alike(table, main):
            kept.append(table)
        else:
            notes.append(f"{table.name} was passed over: its columns are not those of {main.name}.")
    return kept


def header_of(table: Table) -> tuple[str, ...]:
    return tuple(map(fold, table.columns))


class _Comparing:
    """Looks into a table only if its header leaves doubt, and into one table for each header."""

    def __init__(self) -> None:
        self._kinds: dict[tuple[str, ...], dict[str, Kind]] = {}

    def are_alike(self, table: Table, main: Table) -> bool:
        own, its = set(header_of(table)), set(header_of(main))
        shared = own & its
        if not shared or 2 * len(shared) > max(len(own), len(its)):
            return bool(shared)
        own_kinds, main_kinds = self._kinds_of(table), self._kinds_of(main)
        if "time" not in main_kinds.values():
            return 2 * len(shared) > len(its)
        is_renamed = list(own_kinds.values()) == list(main_kinds.values()) and 2 * len(shared) == len(own)
        is_part = "time" in own_kinds.values() and 2 * len(shared) > min(len(own), len(its))
        return is_renamed or is_part or {"time", "number"} <= {main_kinds[name] for name in shared}

    def _kinds_of(self, table: Table) -> dict[str, Kind]:
        if (header := header_of(table)) not in self._kinds:
            start = next(table.chunks(table.columns), None)
            self._kinds[header] = {
                fold(name): kind_of(start.cells[name]) if start else "text" for name in table.columns
            }
        return self._kinds[header]

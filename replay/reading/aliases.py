"""A table whose columns go by the names that `fields.aliases` gives them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from oddlot._monitor.cells.following import merge_aliases
from oddlot._monitor.config import Config
from oddlot._replay.reading.table import Piece, Table

Aliases = Mapping[str, Sequence[str]]


def with_aliases(tables: list[Table], aliases: Aliases) -> list[Table]:
    return [_AliasedTable(table, aliases) for table in tables] if aliases else tables


class _AliasedTable(Table):
    def __init__(self, table: Table, aliases: Aliases) -> None:
        super().__init__(table.source, [])
        self.layout, self.separator, self.notes = table.layout, table.separator, table.notes
        self._table, self._aliases = table, aliases
        self._name_columns()

    def find_late_columns(self) -> None:
        self._table.find_late_columns()
        self._name_columns()

    def _name_columns(self) -> None:
        own = self._table.column_like
        self._spellings = {
            name: [own(each) or each for each in (name, *others)] for name, others in self._aliases.items()
        }
        names = {spelling: name for name, spellings in self._spellings.items() for spelling in spellings}
        self._names = {column: names.get(column, column) for column in self._table.columns}
        self.columns = list(dict.fromkeys(self._names.values()))

    def chunks(self, columns: Sequence[str]) -> Iterator[Piece]:
        return self._merged(self._table.chunks(self._own(columns)))

    def chunks_with_late_columns(self, columns: Sequence[str], config: Config) -> Iterator[Piece]:
        return self._merged(self._table.chunks_with_late_columns(self._own(columns), config))

    def _own(self, columns: Sequence[str]) -> list[str]:
        return [column for column, name in self._names.items() if name in columns]

    def _merged(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        return (replace(piece, cells=merge_aliases(piece.cells, self._spellings)) for piece in pieces)

"""Files as a configured feed, streamed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import ceil, log2
from pathlib import Path

import polars as pl

from oddlot._monitor.cells import TIME, canonical_text, parse_labels, parse_numbers, parse_times
from oddlot._monitor.cells.following import MOST_COLUMNS, followed_columns
from oddlot._monitor.cells.text import as_text
from oddlot._monitor.cells.times import with_time_of_day
from oddlot._monitor.config import Config
from oddlot._monitor.errors import OddlotError, did_you_mean
from oddlot._monitor.outcome import Batch, Original
from oddlot._replay.reading.aliases import with_aliases
from oddlot._replay.reading.belonging import belonging
from oddlot._replay.reading.inference import Inference
from oddlot._replay.reading.kinds import Kind, kind_of
from oddlot._replay.reading.notes import folded
from oddlot._replay.reading.opening import open_tables
from oddlot._replay.reading.order import Disorder, in_time_order, stack
from oddlot._replay.reading.records import Records, read_records
from oddlot._replay.reading.sources import Sources, find_sources
from oddlot._replay.reading.table import BATCH_ROWS, FAULT, LINE, TEXT, Table, common_names, fold

POSITION = "__position"
# With more value fields or columns, a batch has fewer rows, so that it takes no more memory.
FIELDS_A_FULL_BATCH, COLUMNS_A_FULL_BATCH = 8, 32
_FILE, _WRITTEN = "__file", "__written "
Positions = Callable[[pl.DataFrame], pl.Series]
_DTYPES = {"time": TIME, "number": pl.Float64(), "text": pl.String()}


class FeedFiles:
    """The records of some files, in file order or with `sort` in time order. They can be read more than once.

    Batches carry every followed column, and frames the configured ones and those in `also`, as labels.
    With `whole`, both carry all columns. Some file must have each `required` column: by default, all that are named.
    """

    def __init__(
        self,
        sources: Sources,
        config: Config,
        sort: bool = False,
        whole: bool = False,
        also: Sequence[str] = (),
        required: Sequence[str] | None = None,
    ) -> None:
        self.config, self.sort, self.whole = config, sort and bool(config.fields.time), whole
        self.sources = find_sources(sources)  # Another reader can be given these, even for a pipe.
        self.progress = 0.0
        self.opening_notes: list[str] = []  # On what was passed over or is lacking. They quote no cell.
        tables = with_aliases(open_tables(self.sources, self.opening_notes), config.fields.aliases)
        self._tables = _with_columns(tables, config, also, required, self.opening_notes)
        self._kinds, self._spelled = self._column_kinds(also), config.label_columns
        self.inference = Inference(self._tables, config.formats)
        self._disorder = Disorder()

    @property
    def paths(self) -> list[Path]:
        """The files on disk; for a pipe, its temporary copy."""
        return [source.origin for source in self.sources if isinstance(source.origin, Path)]

    @property
    def notes(self) -> list[str]:
        """What the user should know about the reading. It is complete once the last record has been read."""
        notes = [*self.opening_notes, *(note for table in self._tables for note in table.notes), self._disorder.note()]
        return folded(filter(None, notes), [table.name for table in self._tables])

    def frames(self, positions: bool = False) -> Iterator[pl.DataFrame]:
        """Times as UTC, numbers as Float64 and labels as text: values that mean the same under any formats.

        A row that could not be read is all nulls. With `positions`, the column POSITION holds "file:line".
        """
        for rows in self._rows(following=False):
            frame = _own(rows)
            frame = frame.with_columns(parse_labels(rows[name]) for name, kind in self._kinds.items() if kind == "text")
            frame = frame.with_columns(self._spellings(rows))
            yield frame.with_columns(self._positions(rows)) if positions else frame

    def batches(self) -> Iterator[Batch]:
        for rows in self._rows(following=True):
            batch = batch_of(rows, self.config, self._positions)
            order = rows[_FILE].cast(pl.Int64) * 2**40 + rows[LINE].cast(pl.Int64) if self.sort else None
            yield replace(batch, input_order=order)

    def rows(self) -> Iterator[pl.DataFrame]:
        """Frames that can be put away, and made into batches later by `batch_of`."""
        return (rows.with_columns(self._positions(rows)) for rows in self._rows(following=True))

    def cells(self) -> Iterator[tuple[pl.DataFrame, dict[str, pl.Series]]]:
        """What `type_records` takes: the columns, of which some are typed, and the text of those."""
        return ((_own(rows), _written(rows)) for rows in self._rows(following=False))

    def _spellings(self, rows: pl.DataFrame) -> Iterator[pl.Series]:
        """Columns that only a rule types keep their spelling, wherever the configured formats read it rightly."""
        config = self.config
        for name, written in _written(rows).items():
            if name not in (*config.fields.values, *config.time_columns):
                parse = parse_numbers if self._kinds[name] == "number" else parse_times
                reads_alike = parse(written, config.formats).eq_missing(rows[name])
                yield written.zip_with(reads_alike, canonical_text(rows[name])).alias(name)

    def _names(self) -> dict[Table, dict[str, str]]:
        """What each table's columns are called in the feed: as configured, or else as first spelled."""
        names = common_names(self._tables)
        for table, own in names.items():
            own |= {column: name for name in self._kinds if (column := table.column_like(name))}
        return names

    def _column_kinds(self, also: Sequence[str]) -> dict[str, Kind]:
        config = self.config
        kinds: dict[str, Kind] = dict.fromkeys([*config.columns, *also], "text")
        # A rule compares two columns as whatever they hold, and that must be read by the file's formats too.
        compared = {name for rule in config.rules if rule.other for name in (rule.field, rule.other)}
        for table in self._tables if compared else ():
            own = {name: column for name in compared if kinds[name] == "text" and (column := table.column_like(name))}
            if own and (chunk := next(table.chunks(list(dict.fromkeys(own.values()))), None)):
                kinds |= {name: kind_of(chunk.cells[column]) for name, column in own.items()}
        kinds |= dict.fromkeys(config.number_columns, "number")
        return kinds | dict.fromkeys(config.time_columns, "time")

    def _rows(self, following: bool) -> Iterator[pl.DataFrame]:
        """Typed times and numbers, labels as written, and internal columns that lead back to the file."""
        self.progress, self._disorder = 0.0, Disorder()
        rows = self._sorted(following) if self.sort else self._in_file_order(following)
        columns = max((len(table.columns) for table in self._tables if following), default=1)
        shares = len(self.config.fields.values) / FIELDS_A_FULL_BATCH, min(columns, MOST_COLUMNS) / COLUMNS_A_FULL_BATCH
        # A power of two, so that the engine need not cut a batch where it looks at its caps.
        yield from _in_batches(rows, BATCH_ROWS >> ceil(log2(max(1, *shares))))
        self.progress = 1.0

    def _sorted(self, following: bool) -> Iterator[pl.DataFrame]:
        heights: list[int] = []

        def counting() -> Iterator[pl.DataFrame]:
            for frame in self._in_file_order(following):
                heights.append(len(frame))
                yield frame

        given = 0
        for frame in in_time_order(counting(), self.config.fields.time):
            for piece in frame.iter_slices(BATCH_ROWS):
                given += len(piece)
                self.progress = 0.2 + 0.8 * given / sum(heights)
                yield piece

    def _in_file_order(self, following: bool) -> Iterator[pl.DataFrame]:
        total, done = sum(table.source.size for table in self._tables) or 1, 0
        for number, (table, own) in enumerate(self._names().items()):
            columns = {name: column for column, name in own.items()}
            kinds = {columns[name]: kind for name, kind in self._kinds.items() if name in columns}
            wanted = [*self._kinds, *(followed_columns(columns, self.config) if following else ())]
            chosen = list(own if self.whole else {columns[name]: name for name in wanted if name in columns})
            chunks = table.chunks_with_late_columns(chosen, self.config) if following else table.chunks(chosen)
            for records in read_records(table, chunks, kinds, self.inference):
                names = {name: own.get(name, name) for name in records.cells.columns if not _is_internal(name)}
                file = pl.repeat(number, len(records.cells), dtype=pl.UInt32, eager=True).alias(_FILE)
                rows = pl.DataFrame([*self._framed(records, names), file])  # `with_columns` would copy every column.
                self.progress = (done + records.done * table.source.size) / total * (0.2 if self.sort else 1)
                if not self.sort and self.config.fields.time:
                    self._disorder.watch(rows[self.config.fields.time])
                yield rows
            done += table.source.size

    def _framed(self, records: Records, names: dict[str, str]) -> pl.DataFrame:
        columns, beside = {}, {name: records.cells[name] for name in (LINE, FAULT, TEXT) if name in records.cells}
        for column, name in names.items():
            cells = records.cells[column]
            columns[name] = records.typed.get(column, cells)
            if column in records.typed and cells.dtype == pl.String:
                beside[_WRITTEN + name] = cells
            elif column in records.typed and name in self._spelled:
                beside[_WRITTEN + name] = canonical_text(cells)
            elif self._kinds.get(name) == "text" and cells.dtype != pl.String:
                columns[name] = parse_labels(cells)
        for name, kind in self._kinds.items():
            if name not in columns:
                columns[name] = pl.Series(dtype=_DTYPES[kind]).clear(len(records.cells))
        fields = self.config.fields
        if fields.time_of_day:
            columns[fields.time] = with_time_of_day(
                columns[fields.time], columns[fields.time_of_day], self.config.formats
            )
        return pl.DataFrame(({} if self.whole else dict.fromkeys(self._kinds)) | columns | beside)

    def _positions(self, rows: pl.DataFrame) -> pl.Series:
        files = pl.Series([f"{table.name}:" for table in self._tables]).gather(rows[_FILE])
        return (files + rows[LINE].cast(pl.String)).alias(POSITION)


def batch_of(rows: pl.DataFrame, config: Config, positions: Positions = lambda rows: rows[POSITION]) -> Batch:
    from oddlot._monitor.records import type_records  # It loads Numba, which a scan can do without.

    faults = rows.get_column(FAULT, default=None)
    return type_records(_own(rows), config, partial(_originals, rows, positions), faults, _written(rows))


def written_cells(rows: pl.DataFrame) -> list[pl.Series]:
    """The columns as the file has them, and the text of any rows that could not be read."""
    return [_as_written(rows, name) for name in rows.columns if name == TEXT or not _is_internal(name)]


def _originals(rows: pl.DataFrame, positions: Positions, numbers: Sequence[int]) -> list[Original]:
    if not len(numbers):
        return []
    some = rows[pl.Series(numbers, dtype=pl.Int64)]
    texts = pl.DataFrame(written_cells(some)).drop(TEXT, strict=False).to_struct().struct.json_encode()
    if TEXT in some:
        texts = some[TEXT].fill_null(texts)
    return list(map(Original, positions(some), texts))


def _is_internal(name: str) -> bool:
    return name in (LINE, FAULT, TEXT, POSITION, _FILE) or name.startswith(_WRITTEN)


def _own(rows: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([cells for cells in rows if not _is_internal(cells.name)])


def _written(rows: pl.DataFrame) -> dict[str, pl.Series]:
    """The text of the typed columns that have it."""
    return {name.removeprefix(_WRITTEN): rows[name] for name in rows.columns if name.startswith(_WRITTEN)}


def _as_written(rows: pl.DataFrame, name: str) -> pl.Series:
    cells = rows[name]
    if _WRITTEN + name in rows:
        return rows[_WRITTEN + name].fill_null(as_text(cells)).alias(name)
    return as_text(cells) if cells.dtype.is_temporal() else cells


def _in_batches(frames: Iterable[pl.DataFrame], rows: int) -> Iterator[pl.DataFrame]:
    """Join small frames and cut large ones: each batch has a fixed cost further on."""
    held: list[pl.DataFrame] = []
    for frame in filter(len, frames):
        while (wanted := rows - sum(map(len, held))) <= len(frame):
            yield stack([*held, frame.head(wanted)])
            held, frame = [], frame.slice(wanted)
        held += [frame] if len(frame) else []
    if held:
        yield stack(held)


def _with_columns(
    tables: list[Table], config: Config, also: Sequence[str], required: Sequence[str] | None, notes: list[str]
) -> list[Table]:
    """The tables that hold the feed. A column must be in one of them, and counts as empty in the others."""
    wanted = [*config.columns, *also]
    for table in tables:
        if not all(map(table.column_like, wanted)):
            table.find_late_columns()
    for name in required or wanted:
        if not any(table.column_like(name) for table in tables):
            where = tables[0].name if len(tables) == 1 else f"any of the {len(tables)} files"
            others = [column for table in tables for column in table.columns]
            taken = set(map(fold, config.columns))
            others = [column for column in others if fold(column) not in taken] or others
            raise OddlotError(f"There is no column {name!r} in {where}. {did_you_mean(name, others)}")
    time = config.fields.time
    kept = belonging(tables, notes, [time, *config.fields.values] if time else config.columns)
    if time and not any(table.column_like(time) or table.source.named for table in kept):
        notes += [f"{table.name} was passed over: it has no column {time!r}." for table in kept]
        return []
    for table in kept:
        missing = [name for name in config.columns if not table.column_like(name)]
        if missing and missing == config.columns and table.source.named:
            raise OddlotError(f"{table.name} has none of the configured columns, such as {missing[0]!r}. Leave it out.")
        if missing:
            notes.append(f"{table.name} lacks {', '.join(map(repr, missing))}, which counts as empty there.")
    return kept

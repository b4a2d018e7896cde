"""Replays files or a table, for the command and for the Python API."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from oddlot._monitor.cells.following import merge_aliases
from oddlot._monitor.cells.parsed import Cells
from oddlot._monitor.config import Config, ConfigLike, as_config
from oddlot._monitor.engine import Engine
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.outcome import REJECTS, Batch, Original, Outcome
from oddlot._monitor.records import type_records
from oddlot._replay.reading import FeedFiles
from oddlot._replay.reading.binary import flattened
from oddlot._replay.reading.order import in_time_order, rows_by_time
from oddlot._replay.reading.table import BATCH_ROWS
from oddlot._replay.run import Results, replay_batches
from oddlot._replay.sources.copying import files_of
from oddlot._replay.writing import TableWriter, check_output, write_table

_ORDER = "__order"


@dataclass(frozen=True)
class Replay:
    """What a replay found. Each table is a Polars frame."""

    summary: dict[str, int]
    scores: pl.DataFrame
    alerts: pl.DataFrame
    incidents: pl.DataFrame
    rejects: pl.DataFrame
    notes: list[str]


def replay(data: Any, config: ConfigLike, *, sort: bool = False) -> Replay:
    """Run the monitor's engine over a pandas or Polars frame, over files, or with None over the `[source]`.

    `config` is a configuration, its path, or a dict shaped like its TOML. With `sort`, records go in time order.
    """
    config = as_config(config)
    is_frame, sort = hasattr(data, "columns"), sort and bool(config.fields.time)
    files = None if is_frame else FeedFiles(files_of(config.source) if data is None else data, config, sort, whole=True)
    engine, results = Engine(config, context=True), Results()
    rejects = [REJECTS.to_frame()]

    def keep(outcome: Outcome) -> None:
        results.add(outcome)
        rejects.append(outcome.rejects)

    batches = files.batches() if files else _frame_batches(data, config, sort)
    scores = [engine.process_nothing().scores, *_scores_in_input_order(batches, engine, sort, keep)]
    tables = pl.concat(scores), results.alerts, results.incidents, pl.concat(rejects)
    return Replay(results.summary, *tables, files.notes if files else [])


def _scores_in_input_order(
    batches: Iterable[Batch], engine: Engine, are_sorted: bool, take: Callable[[Outcome], None]
) -> Iterator[pl.DataFrame]:
    """Replay the batches, giving each outcome to `take`."""
    orders: deque[pl.Series | None] = deque()

    def noting_orders() -> Iterator[Batch]:
        for batch in batches:
            orders.append(batch.input_order)
            yield batch

    def scores() -> Iterator[pl.DataFrame]:
        for outcome in replay_batches(noting_orders(), engine):
            take(outcome)
            order = orders.popleft()
            yield outcome.scores if order is None else outcome.scores.hstack([order.alias(_ORDER)])

    return (frame.drop(_ORDER) for frame in in_time_order(scores(), _ORDER)) if are_sorted else scores()


def _frame_batches(data: Any, config: Config, sort: bool) -> Iterator[Batch]:
    from oddlot._replay.scanning import tables

    source = tables.as_table(data)
    frame = pl.DataFrame(flattened(tables.select(source, map(str, source.columns))))
    frame = merge_aliases(frame, config.fields.aliases)
    tables.select(frame, config.columns)
    order = pl.int_range(len(frame), eager=True)
    if sort:
        order = rows_by_time(Cells(frame, config, {}).times(config.fields.time))
    for start in range(0, len(frame), BATCH_ROWS):
        rows = order.slice(start, BATCH_ROWS)
        some = frame[rows] if sort else frame.slice(start, BATCH_ROWS)
        yield replace(type_records(some, config, partial(_rows_of, frame, rows)), input_order=rows if sort else None)


def _rows_of(frame: pl.DataFrame, rows: Any, numbers: Sequence[int]) -> list[Original]:
    chosen = [rows[number] for number in numbers]
    return list(map(Original, (f"row {row}" for row in chosen), frame[chosen].write_ndjson().split("\n")))


class FileReplay:
    """A replay that streams its tables to files, so that it needs little memory however long it is."""

    def __init__(
        self, sources: list[str] | None, config: Config, sort: bool, outputs: dict[str, Path], store: str | None
    ):
        for path in outputs.values():
            check_output(path)
        if store:
            config.require_feed("--store")
        self._outputs, self._store = outputs, config.store if store == config.store.url else store
        keeps_records = bool(store) or "rejects" in outputs
        self.files = FeedFiles(
            sources or files_of(config.source), config, sort, whole=keeps_records or "alerts" in outputs
        )
        _refuse_overwriting(self.files.paths, list(outputs.values()))
        self._engine = Engine(config, context=keeps_records)
        self.results = Results()
        self.notes: list[str] = []
        self.first_rejects: dict[str, str] = {}  # Where each reason was first met.
        self.empty_cells: Counter[str] = Counter()  # By value field, in records that were scored on their others.

    def run(self, on_progress: Callable[[float, int], None]) -> None:
        with ExitStack() as stack:
            scores = self._writer("scores", stack)
            batches = self._remembered(self.files.batches(), stack) if self._store else self.files.batches()
            sinks = list(self._sinks(stack))
            start = self._engine.received

            def take(outcome: Outcome) -> None:
                for sink in sinks:
                    sink(outcome)
                on_progress(self.files.progress, self._engine.received - start)

            must_reorder = self.files.sort and scores is not None
            for frame in _scores_in_input_order(batches, self._engine, must_reorder, take):
                if scores:
                    scores.write(frame)
            for name in {"alerts", "incidents"} & set(self._outputs):
                write_table(getattr(self.results, name), self._outputs[name])
        self.notes += self.files.notes

    def _remembered(self, batches: Iterable[Batch], stack: ExitStack) -> Iterable[Batch]:
        """Tell the store of these records after their results, so that a monitor does not take them again."""
        from oddlot._monitor.live.history import ReplayedRecords
        from oddlot._monitor.store import Store

        def save(error_type: type[BaseException] | None, *_: object) -> None:
            if self._store and error_type is None:
                with Store(self._store) as store:
                    replayed.save(store)

        replayed = ReplayedRecords()
        stack.push(save)
        return replayed.noting(batches)

    def _sinks(self, stack: ExitStack) -> Iterator[Callable[[Outcome], None]]:
        yield self.results.add
        yield self._note_gaps
        if rejects := self._writer("rejects", stack):
            yield lambda outcome: rejects.write(outcome.rejects)
        if self._store:
            from oddlot._monitor.store.history import HistoryWriter

            history = HistoryWriter(self._store, self._engine, self.files.paths)
            yield stack.enter_context(history).write
            self.notes += history.notes

    def _writer(self, name: str, stack: ExitStack) -> TableWriter | None:
        if name not in self._outputs:
            return None
        schema = getattr(self._engine.process_nothing(), name).schema
        return stack.enter_context(TableWriter(self._outputs[name], schema))

    def _note_gaps(self, outcome: Outcome) -> None:
        for reason, position in zip(outcome.rejects["reason"], outcome.rejects["position"], strict=True):
            self.first_rejects.setdefault(reason, position)
        fields = self._engine.config.fields.values
        for field, values in zip(
            fields, outcome.scores.get_columns()[outcome.scores.width - len(fields) :], strict=True
        ):
            if values.has_nulls():
                self.empty_cells[field] += int((values.is_null() & (outcome.scores["status"] == "scored")).sum())


def _refuse_overwriting(inputs: list[Path], outputs: list[Path]) -> None:
    taken = {path.resolve() for path in inputs}
    for path in outputs:
        if path.resolve() in taken:
            raise OddlotError(f"{path} is already an input or another output. Choose another name.")
        taken.add(path.resolve())

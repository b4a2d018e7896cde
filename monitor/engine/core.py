"""Takes typed records in order, and says what they caused."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import Future, wait
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from oddlot._detectors.arrays import Mask, Reporters, Serials
from oddlot._detectors.contract import JUDGE, WITHHOLD, Report
from oddlot._detectors.kernel_cache import announce_compiling
from oddlot._detectors.state import Array, Snapshot, Stateful, copied
from oddlot._monitor.actions import CANCELS, IGNORED
from oddlot._monitor.arrivals import UNWATCHED, Arrivals
from oddlot._monitor.checks.base import Found, Learned, Setup
from oddlot._monitor.checks.registry import CHECKS, KINDS
from oddlot._monitor.chunk import Chunk, columns_like, microseconds
from oddlot._monitor.clock import IN_BULK, UNSET, Clock
from oddlot._monitor.config import Config
from oddlot._monitor.engine import persistence, tables
from oddlot._monitor.engine.ahead import Threads, one_behind
from oddlot._monitor.engine.alerts import AlertWriter
from oddlot._monitor.engine.bootlier_candidates import BootlierCandidates
from oddlot._monitor.engine.budget import BaselineBudget, within_memory
from oddlot._monitor.engine.corrections import FollowedAlerts
from oddlot._monitor.engine.incidents import Incidents
from oddlot._monitor.engine.numbering import SeenRecords, shape_of
from oddlot._monitor.engine.scoring import OtherReports, Scoring
from oddlot._monitor.engine.slices import Slices
from oddlot._monitor.hashing import hash_texts
from oddlot._monitor.keys import NamedKeys
from oddlot._monitor.outcome import (
    ALERTS,
    CORRECTIONS,
    COUNTS,
    FINDINGS,
    SLICES,
    STATUSES,
    Batch,
    Lesson,
    Outcome,
    table,
    table_of,
)
from oddlot._monitor.records import type_records
from oddlot._monitor.signals import OUTLIERS, Alert, Signal
from oddlot._monitor.spellings import Spellings
from oddlot._monitor.trades.memory import RecordMemory

# Whatever is over its cap is evicted after every so many records, so that batch boundaries do not matter.
SWEEP = 32_768


class Position(Stateful):
    def __init__(self) -> None:
        self.received = np.zeros(1, np.int64)


class Checked(NamedTuple):
    """A chunk that the checks have seen, and on which the detectors have begun."""

    chunk: Chunk
    found: list[Found]
    found_later: list[Future[Found]]  # By the checks that have threads of their own.
    default_report: Future[Report]
    others: Future[OtherReports]
    explained: Mask  # Those of `chunk.rows` on which the detectors do not alert.
    ends_batch: bool
    ends_sweep: bool


class Engine:
    """Results depend on the records, their order and the configuration: never on batches, restarts or the wall clock.

    `stream` tells apart the ids of engines that share a store. With `context`, outcomes also hold what only a store
    needs: every reject, each alert's slice of its window, and counts by reporter and hour.
    """

    def __init__(self, config: Config, *, stream: str = "", context: bool = False) -> None:
        announce_compiling()
        self.config = config = within_memory(config)
        self._context = context
        shape = shape_of(config.fields)
        self._position = Position()
        self._reporters = NamedKeys(config.limits.reporters)
        self._spellings = Spellings(config.fields.levels, config.limits.baselines)
        self._seen = SeenRecords(config.limits.ids)
        self._clock = Clock()
        self._memory = RecordMemory(config.fields, config.limits.ids // 4)
        setup = Setup(config, config.checks, shape, self._reporters, self._memory)
        self._checks = [check for kind in CHECKS if (check := kind(setup)).is_needed()]
        self._kinds_on = {OUTLIERS.name, *(kind.name for check in self._checks for kind in check.kinds_on())}
        self._scoring = scoring = Scoring(config, shape)
        self._threads = Threads()
        self._candidates = BootlierCandidates(config.fields.values, stream)
        self._writer = AlertWriter(config, shape, stream)
        self._slices = Slices(config.fields.values, shape, stream)
        self.followed = FollowedAlerts(config.limits.ids // 10, self._memory)
        self._incidents = Incidents(stream, config.alerts.close_after, abridging=context)
        by_baseline = [part.state for part in self.parts().values() if "baselines" in part.needs]
        self._budget = BaselineBudget(config, scoring.baselines, by_baseline)

    def process(self, batch: Batch) -> Outcome:
        (outcome,) = self.process_each([batch])
        return outcome

    def process_each(self, batches: Iterable[Batch]) -> Iterator[Outcome]:
        """An outcome for each batch. Until the last is given, the engine may already be at work on the next batch."""
        from oddlot._monitor.engine.warming import compile_side_by_side  # It makes engines of its own.

        compile_side_by_side()
        outcomes: list[Outcome] = []
        for checked in one_behind(self._check_each(batches)):
            outcomes.append(self._conclude(checked))
            if checked.ends_batch:
                yield tables.merged(outcomes)
                outcomes = []

    def rehearse(self, batch: Batch, is_wanted: Callable[[str], bool]) -> None:
        """Run some checks and detectors, chosen by name, only to have them compiled. The engine is then of no use."""
        chunk = self._admit(batch, *next(self._cuts(batch.records)))
        for check in self._checks:
            if is_wanted(check.name):
                check.update(chunk)
        for name, detector in self._scoring.detectors.items():
            if is_wanted(name):
                detector.update(chunk.rows)

    def _check_each(self, batches: Iterable[Batch]) -> Iterator[Checked | None]:
        for batch in batches:
            length = len(batch.records)
            for start, records in self._cuts(batch.records):
                chunk, end = self._admit(batch, start, records), start + len(records)
                ends_sweep = end > start and self.received % SWEEP == 0
                later = [self._threads.start(c.name, c.update, chunk) for c in self._checks if c.has_own_thread]
                found = [check.update(chunk) for check in self._checks if not check.has_own_thread]
                explained = _heed(chunk, found)
                default_report = self._threads.start("scorer", self._scoring.run_default_scorer, chunk)
                others = self._threads.start("detectors", self._scoring.run_others, chunk, ends_sweep)
                yield Checked(chunk, found, later, default_report, others, explained, end == length, ends_sweep)
                wait(later)  # They read the memory of records, which the next chunk changes.
                if ends_sweep:
                    self._seen.evict()
                    self._spellings.sweep()
                    for check in self._checks:
                        check.sweep()
                capped = (self._reporters, self._scoring.baselines, self._memory)
                is_over_cap = ends_sweep and any(part.is_over_cap for part in capped)
                if is_over_cap or (end > start and self._budget.is_exceeded(self.received)):
                    yield None  # The last chunk still refers to the numbers that are about to be freed.
                    self._evict_idle()

    def _cuts(self, records: pl.DataFrame) -> Iterator[tuple[int, pl.DataFrame]]:
        """Each chunk's start and respelled records. It ends where an eviction may be due.

        Each depends on the one before having been admitted.
        """
        start = end = 0
        while True:
            if start == end:  # Respelled before the budget sees them, as it must find their true baselines.
                ahead = records.slice(start, SWEEP - self.received % SWEEP)
                ahead, end = self._spellings.respell(ahead, self.received + np.arange(len(ahead))), start + len(ahead)
            length = self._budget.room(self.received, ahead)
            yield start, ahead.head(length)
            if (start := start + length) == len(records):
                return
            ahead = ahead.slice(length)

    def _admit(self, batch: Batch, start: int, records: pl.DataFrame) -> Chunk:
        """Number the records, set aside rejects and duplicates, and move the clock."""
        length = len(records)
        serials = np.arange(self.received, self.received + length)
        columns = [column.to_numpy() for column in columns_like(records, "value")]
        values = np.column_stack(columns or [np.full(length, np.nan)])
        times, actions = microseconds(records.get_column("time")), records.get_column("action").to_numpy()
        rejected = records.get_column("reason").is_not_null().to_numpy()
        reporters = self._number_reporters(records, serials)

        cells, accepted = batch.cells.slice(start, length), ~rejected & (actions != IGNORED)
        duplicate = self._seen.duplicates(records, cells, serials, accepted)
        accepted &= ~duplicate
        times[duplicate | (actions == IGNORED)] = UNSET
        ticks = self._clock.advance(times, reporters, *_partitions(batch, start, length))
        has_value = np.logical_or.reduce([~np.isnan(column) for column in values.T])
        valued = np.flatnonzero(has_value & accepted & (times != UNSET))
        links = self._memory.add(records, cells, accepted, serials, times, ticks.now)
        rows = self._scoring.rows_of(records, valued, values, serials, times, reporters, ticks.lateness == IN_BULK)
        self._position.received += length
        return Chunk(
            records,
            cells,
            lambda places: batch.originals([start + place for place in places]),
            *(serials, values, times, actions, reporters, rejected, duplicate, ticks, links, valued, rows),
            is_merged=batch.partitions is not None,
        )

    def _number_reporters(self, records: pl.DataFrame, serials: Serials) -> Reporters:
        hashes = records.get_column("hash of reporter").to_numpy(writable=True)
        reporters, new = (found[:, 0] for found in self._reporters.add(hashes[:, None], serials))
        if new.any():
            names = records.get_column("reporter").filter(new).to_list()
            self._reporters.name(reporters[new], names)
            for check in self._checks:
                check.meet(reporters[new], names)
        return reporters

    def _conclude(self, checked: Checked) -> Outcome:
        """Turn the detectors' ratings and what the checks found into alerts and incidents."""
        chunk, others = checked.chunk, checked.others.result()
        reports = [checked.default_report.result(), *others.reports]
        every_found = [*checked.found, *(later.result() for later in checked.found_later)]
        judged = self._scoring.calibrate(chunk, reports, checked.explained)
        findings = self._candidates.update(chunk, chunk.valued, reports)
        alerts = [
            *self._writer.of_detectors(chunk, judged),
            *(alert for found in every_found for alert in found.alerts),
            *self._writer.of_findings(chunk, findings),
        ]
        alerts.sort(key=lambda alert: alert.raised_serial)
        self._writer.complete(alerts, chunk, judged)
        alerts, corrections = self.followed.update(chunk, alerts) if self.config.fields.id else (alerts, [])
        signals = [signal for found in every_found for signal in found.signals]
        self._gather(chunk, alerts, signals)
        slices = self._slices.update(chunk, alerts, signals) if self._context else []
        if checked.ends_sweep:
            self._candidates.settle(others.suspects)
            self.followed.evict()
            self._incidents.evict(chunk.ticks.last)

        codes, alerted = tables.statuses(chunk, judged), np.zeros(len(chunk.serials), np.bool_)
        alerted[[alert.place for alert in alerts if alert.place is not None]] = True
        risks = next((found.risks for found in every_found if found.risks), None)
        return Outcome(
            scores=tables.scores(chunk, judged, codes, alerted, risks, self.config.fields),
            tally=dict(zip(STATUSES, np.bincount(codes, minlength=len(STATUSES)).tolist(), strict=True)),
            alerts=table_of(alerts, ALERTS),
            incidents=self._incidents.take_changes(),
            rejects=tables.rejects(chunk, whole=self._context),
            findings=pl.DataFrame([findings.get_column(name) for name in FINDINGS]),
            corrections=table(corrections, CORRECTIONS),
            changes=tables.changes(chunk, self._memory),
            slices=table(slices, SLICES),
            counts=tables.counts(chunk, codes, alerted) if self._context and len(codes) else table([], COUNTS),
        )

    def _gather(self, chunk: Chunk, alerts: list[Alert], signals: list[Signal]) -> None:
        """Feed the incidents, in the order of the records."""
        ticks, began = chunk.ticks, chunk.ticks.began
        if began != UNSET:
            self._incidents.start_clock(began)
        events: list[tuple[Signal, Alert | None]] = [(s, None) for s in signals if s.kind in self._kinds_on]
        events += [(alert.signal(), alert) for alert in alerts if alert.kind and alert.status == "open"]
        steps_back = {int(chunk.serials[place]): was for place, was in ticks.steps_back}  # Each has a signal.
        for signal, alert in sorted(events, key=lambda event: event[0].serial):
            if signal.serial in steps_back:
                self._incidents.step_back(steps_back.pop(signal.serial), signal.at)
            self._incidents.apply(signal._replace(at=began) if signal.at == UNSET else signal, alert)
        self._incidents.expire(ticks.last)

    def _evict_idle(self) -> None:
        self._memory.evict()
        reporters = self._reporters.evict()
        nodes = self._scoring.evict(reporters, self._budget)
        self._slices.wider.forget(nodes)
        for check in self._checks:
            check.forget(nodes, reporters)

    def accept_level(self, incident_id: str) -> Outcome:
        """Take an open incident as the new normal, and close it. If no check can learn that, it is left as it is."""
        if incident := self._incidents.find(incident_id):
            (slot,) = self._reporters.find(hash_texts(pl.Series([incident.reporter or ""]))).tolist()
            if any(
                check.accept(incident.kind, slot if slot >= 0 else None, incident.subject) for check in self._checks
            ):
                self._incidents.apply(
                    Signal(
                        self.received,
                        self._clock.now,
                        incident.kind,
                        incident.reporter,
                        ends=True,
                        subject=incident.subject,
                    )
                )
        return self.process_nothing()

    def teach(self, lessons: list[Lesson]) -> None:
        """Learn from people's verdicts, or unlearn those that were taken back."""
        for check in self._checks:
            check.teach(lessons)
        self._scoring.expected.teach(lessons)

    def process_nothing(self) -> Outcome:
        """An outcome with every table's columns, and any incident that has changed since the last."""
        return self.process(type_records(pl.DataFrame(), self.config, lambda _: []))

    def skip_to(self, received: int) -> None:
        """Count records that can no longer be read, so that later ids differ from those already stored."""
        self._position.received[0] = max(self.received, received)

    @property
    def received(self) -> int:
        return int(self._position.received[0])

    @property
    def clock(self) -> datetime | None:
        now = self._clock.now
        return None if now == UNSET else datetime.fromtimestamp(0, UTC) + timedelta(microseconds=now)

    @property
    def memory_used(self) -> float:
        """The share of the baselines' memory that is taken. Past 1, the longest idle are forgotten."""
        return self._budget.share_used()

    def open_incidents(self) -> pl.DataFrame:
        return self._incidents.still_open()

    def gauges(self, most: int) -> pl.DataFrame:
        """The estimators' state in the busiest segments: segment, field, name, value."""
        return self._scoring.gauges(most)

    def expects_traffic(self, seconds: float, arrivals: Arrivals = UNWATCHED) -> bool:
        """Whether records are overdue, if none has come for so long."""
        return all(check.expects_records(self._clock.now, seconds, arrivals) for check in self._checks)

    def snapshot(self) -> Snapshot:
        return copied(self.views())

    def views(self) -> Snapshot:
        """A snapshot that takes no memory of its own, and is valid only until the next batch."""
        return persistence.save(self.parts())

    def resettable(self) -> list[str]:
        """The names that `restore` can forget."""
        return persistence.resettable(self.parts())

    def restore(self, state: Mapping[str, Array], forget: Collection[str] = ()) -> list[str]:
        """Continue a new engine from a snapshot. Returns a sentence for whatever must be learned again."""
        relearned = persistence.restore(self.parts(), state, forget)
        live, forgotten = self._reporters.live(), set(KINDS) - self._kinds_on
        if relearned.pop("spellings", None):
            self._spellings.adopt(self._reporters, self._scoring.baselines)
        for check in self._checks:
            check.meet(live, self._reporters.names(live))
            if check.name in relearned:
                forgotten |= {kind.name for kind in check.kinds if kind.lasting}
        if "clock" in relearned:  # They would expire by a clock that is gone.
            forgotten = set(KINDS)
        for kind in sorted(forgotten):
            self._incidents.close_all(kind, self._clock.now)
        return list(dict.fromkeys(relearned.values()))

    def parts(self) -> dict[str, Learned]:
        """All that is saved. A part comes after those that it needs."""
        fields = self.config.of_fields
        return {
            "position": Learned(self._position, "the count of records", None),
            "incidents": Learned(self._incidents, "the open incidents", "all"),
            "clock": Learned(self._clock, "the feed's clock", "clock", fields("time")),
            "spellings": Learned(self._spellings, "the spellings of names", "all", fields("reporter", "segment")),
            "reporters": Learned(self._reporters, "the reporters", "all", fields("reporter")),
            "seen": Learned(self._seen, "the records seen", "duplicates", fields("id")),
            "amendments": Learned(self.followed, "the open alerts' trades", "all", fields("id", "reference")),
            "records": Learned(self._memory, "recent records", "precedents", fields("id", "reporter", "segment")),
            **self._scoring.learned(),
            "slices": Learned(self._slices.wider, "the charts' values", "baselines", fields("values"), ("baselines",)),
            "suspects": Learned(self._candidates, "the baselines", "baselines", needs=("baselines",)),
            **{check.name: learned for check in self._checks if (learned := check.learned())},
        }


def _heed(chunk: Chunk, found: list[Found]) -> Mask:
    """Tell the detectors what the checks would have them learn, and return the rows on which they must not alert."""
    learning, explained = chunk.rows.learning, chunk.actions[chunk.valued] == CANCELS
    learning[explained] = WITHHOLD  # A cancellation repeats its original's values, right or wrong.
    for each in found:
        if each.learning is not None:
            np.copyto(learning, each.learning, where=(learning != WITHHOLD) & (each.learning != JUDGE))
        if each.explained is not None:
            explained |= each.explained
    return explained


def _partitions(batch: Batch, start: int, length: int) -> tuple[Array, Array]:
    """Each record's partition, and for each partition the row of its last record, counted from `start`."""
    if batch.partitions is None:
        return np.zeros(length, np.int32), np.zeros(1, np.int64)
    partitions = batch.partitions.to_numpy().astype(np.int32)
    last = np.zeros(max(partitions.max(initial=0), 0, *batch.lagging) + 1, np.int64)
    np.maximum.at(last, partitions, np.arange(len(partitions)))
    last[list(batch.lagging)] = len(partitions)
    return partitions[start : start + length], last - start

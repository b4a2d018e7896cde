"""Takes typed records in order, and says what they caused."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import numpy as np
import polars as pl

from oddlot._detectors.calibration import window_for
from oddlot._detectors.compiling import announce_compiling
from oddlot._detectors.state import Array, Snapshot, Stateful, copied
from oddlot._monitor.checks.clock import UNSET, Clock, Ticks
from oddlot._monitor.checks.columns import EmptyColumns
from oddlot._monitor.checks.rhythm import Rhythm
from oddlot._monitor.config import Config
from oddlot._monitor.engine import persistence, signals, tables
from oddlot._monitor.engine.alerts import Alert, AlertWriter, Row
from oddlot._monitor.engine.bootlier_candidates import BootlierCandidates
from oddlot._monitor.engine.chunk import Chunk, columns_like, microseconds
from oddlot._monitor.engine.corrections import Amendments
from oddlot._monitor.engine.incidents import Incidents, Signal
from oddlot._monitor.engine.keys import NamedKeys
from oddlot._monitor.engine.numbering import SeenRecords, shape_of
from oddlot._monitor.engine.persistence import Part
from oddlot._monitor.engine.scoring import Scoring, UnderWay
from oddlot._monitor.hashing import hash_texts
from oddlot._monitor.outcome import (
    ALERTS,
    CORRECTIONS,
    COUNTS,
    FINDINGS,
    SLICES,
    STATUSES,
    Batch,
    Original,
    Outcome,
    table,
)
from oddlot._monitor.records import type_records

# Whatever is over its cap is evicted after every so many records, so that batch boundaries do not matter.
SWEEP = 32_768


class Position(Stateful):
    def __init__(self) -> None:
        self.received = np.zeros(1, np.int64)


class Engine:
    """Results depend on the records, their order and the configuration: never on batches, restarts or the wall clock.

    `stream` tells apart the ids of engines that share a store. With `context`, outcomes also hold what only a store
    needs: every reject, each alert's slice of its window, and counts by reporter and hour.
    """

    def __init__(self, config: Config, *, stream: str = "", context: bool = False) -> None:
        announce_compiling()
        self.config, self._context = config, context
        shape = shape_of(config.fields)
        self._position = Position()
        self._reporters = NamedKeys(config.limits.reporters)
        self._seen = SeenRecords(config.limits.ids)
        self._clock = Clock()
        self._rhythm = Rhythm(config)
        self._empty_columns = EmptyColumns(len(config.columns))
        self._scoring = Scoring(config, shape)
        self._suspects = BootlierCandidates(config.fields.values, stream)
        self._writer = AlertWriter(config, shape, stream)
        self._amendments = Amendments(config.limits.ids // 4)
        self._incidents = Incidents(stream, config.alerts.close_after)

    def process(self, batch: Batch) -> Outcome:
        (outcome,) = self.process_each([batch])
        return outcome

    def process_each(self, batches: Iterable[Batch]) -> Iterator[Outcome]:
        """An outcome for each batch. Until the last is given, the engine may already be at work on the next batch."""
        outcomes: list[Outcome] = []
        for chunk, under_way in self._one_ahead(batches):
            outcomes.append(self._conclude(chunk, under_way))
            if chunk.ends_batch:
                yield tables.merged(outcomes)
                outcomes = []

    def _one_ahead(self, batches: Iterable[Batch]) -> Iterator[tuple[Chunk, UnderWay]]:
        """Begin each chunk before the one before it is concluded, so that the scorer's thread never waits."""
        begun: list[tuple[Chunk, UnderWay]] = []
        for batch in batches:
            first_cut = SWEEP - self.received % SWEEP
            for start, end in pairwise([0, *range(first_cut, len(batch.records), SWEEP), len(batch.records)]):
                chunk = self._admit(batch, start, end - start)
                begun.append((chunk, self._scoring.begin(chunk)))
                if len(begun) > 1:
                    yield begun.pop(0)
                if chunk.ends_sweep:
                    self._seen.evict()
                    if self._reporters.is_over_cap or self._scoring.baselines.is_over_cap:
                        yield begun.pop()  # It still refers to the slots that are about to be freed.
                        self._evict_idle()
        yield from begun

    def _admit(self, batch: Batch, start: int, length: int) -> Chunk:
        """Number the records, set aside rejects and duplicates, and move the clock and the rhythms."""
        records = batch.records.slice(start, length)
        serials = np.arange(self.received, self.received + length)
        values = np.column_stack([column.to_numpy() for column in columns_like(records, "value")])
        times, actions = microseconds(records.get_column("time")), records.get_column("action").to_numpy()
        rejected = records.get_column("reason").is_not_null().to_numpy()

        hashes = records.get_column("hash of reporter").to_numpy(writable=True)
        reporters, new = (found[:, 0] for found in self._reporters.add(hashes[:, None], serials))
        if new.any():
            met = records.get_column("reporter").filter(new).to_list()
            self._reporters.name(reporters[new], met)
            self._rhythm.meet(reporters[new], met)

        contents = [hashes, times, actions.astype(np.int64), *values.T]
        duplicate = self._seen.duplicates(records, contents, serials, ~rejected)
        times[duplicate] = UNSET
        ticks = self._clock.advance(times, reporters, *_partitions(batch, start, length))
        beats = self._rhythm.update(times, reporters, ticks)
        self._position.received += length
        return Chunk(
            records,
            lambda places: batch.originals([start + place for place in places]),
            *(serials, values, times, actions, reporters, rejected, duplicate, ticks, beats),
            ends_batch=start + length == len(batch.records),
            ends_sweep=length > 0 and self.received % SWEEP == 0,
        )

    def _conclude(self, chunk: Chunk, under_way: UnderWay) -> Outcome:
        """Turn the detectors' ratings and the checks' signals into alerts and incidents."""
        judged, reports = self._scoring.finish(chunk, under_way)
        slices: dict[str, Row] = {}
        findings = self._suspects.update(chunk, judged.places, reports)
        alerts = [
            *self._writer.of_values(chunk, judged, slices if self._context else None),
            *self._writer.of_rules(chunk),
            *self._writer.of_findings(chunk, findings),
        ]
        alerts.sort(key=lambda alert: alert.signal.serial)
        corrections = self._amendments.update(chunk, alerts) if self.config.fields.action else table([], CORRECTIONS)
        self._gather(
            chunk.ticks,
            alerts,
            *signals.of_rhythm(chunk, self._reporters, self.config),
            *signals.of_moves(chunk, judged, self.config.fields.values),
            *signals.of_records(chunk, self.config, self._empty_columns, self._incidents.quiet),
        )
        if chunk.ends_sweep:
            self._suspects.settle(self._scoring.suspects)
            self._amendments.evict()
            self._incidents.evict(chunk.ticks.last)

        alerted, codes = _attach_originals(chunk, alerts), tables.statuses(chunk, judged)
        return Outcome(
            scores=tables.scores(chunk, judged, codes, alerted, self.config.fields),
            tally=dict(zip(STATUSES, np.bincount(codes, minlength=len(STATUSES)).tolist(), strict=True)),
            alerts=table([alert.row for alert in alerts], ALERTS),
            incidents=self._incidents.take_changes(),
            rejects=tables.rejects(chunk, whole=self._context),
            findings=pl.DataFrame([findings.get_column(name) for name in FINDINGS]),
            corrections=corrections,
            slices=table(list(slices.values()), SLICES),
            counts=tables.counts(chunk, codes, alerted) if self._context and len(codes) else table([], COUNTS),
        )

    def _gather(self, ticks: Ticks, alerts: list[Alert], *others: Signal) -> None:
        """Feed the incidents, in the order of the records."""
        began = ticks.began
        if began != UNSET:
            self._incidents.start_clock(began)
        events: list[tuple[Signal, Row]] = [(signal, {}) for signal in others]
        events += [(alert.signal, alert.row) for alert in alerts if alert.row["status"] == "open"]
        for signal, row in sorted(events, key=lambda event: event[0].serial):
            row["incident_id"] = self._incidents.apply(signal if signal.at >= began else signal._replace(at=began))
        self._incidents.expire(ticks.last)

    def _evict_idle(self) -> None:
        reporters = self._reporters.evict()
        self._rhythm.forget(reporters)
        self._scoring.evict(reporters)

    def accept_level(self, incident_id: str) -> Outcome:
        """Take an open shift as its reporter's new normal, and close it. Any other incident is left as it is."""
        incident = self._incidents.find(incident_id)
        if incident and incident.kind == "shift":
            (reporter,) = self._reporters.find(hash_texts(pl.Series([incident.reporter or ""])))
            if reporter >= 0:
                self._scoring.shifts.accept(reporter)
            self._incidents.apply(Signal(self.received, self._clock.now, "shift", incident.reporter, ends=True))
        return self.process_nothing()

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

    def open_incidents(self) -> pl.DataFrame:
        return self._incidents.still_open()

    def gauges(self, most: int) -> pl.DataFrame:
        """The estimators' state in the busiest segments: segment, field, name, value."""
        return self._scoring.gauges(most)

    def expects_traffic(self, seconds: float) -> bool:
        return self._rhythm.expects_records(self._clock.now, seconds)

    def snapshot(self) -> Snapshot:
        return copied(self.views())

    def views(self) -> Snapshot:
        """A snapshot that takes no memory of its own, and is valid only until the next batch."""
        return persistence.save(self._parts())

    def restore(self, state: Mapping[str, Array]) -> list[str]:
        """Continue from a snapshot. Returns a sentence for whatever a changed configuration must relearn."""
        relearned = persistence.restore(self._parts(), state)
        live = self._reporters.live()
        self._rhythm.meet(live, self._reporters.names(live))
        for part, kind in (("shifts", "shift"), ("rhythm", "silence"), ("rhythm", "volume")):
            if part in relearned:  # The check that would have ended them has forgotten them.
                self._incidents.close_all(kind, self._clock.now)
        return list(dict.fromkeys(relearned.values()))

    def _parts(self) -> dict[str, Part]:
        settings = self.config.fields.model_dump(mode="json")

        def fields(*names: str) -> dict[str, object]:
            return {f"fields.{name}": settings[name] for name in names}

        scoring, baselines, of_values = self._scoring, "the baselines", fields("segment", "reporter", "values")
        threshold = of_values | {"alerts.rate": window_for(self.config.alerts.rate)}
        parts = {
            "position": Part(self._position, "the count of records", {}),
            "incidents": Part(self._incidents, "the open incidents", {}),
            "clock": Part(self._clock, "the feed's clock", {}),
            "reporters": Part(self._reporters, "the reporters", fields("reporter")),
            "rhythm": Part(self._rhythm, "the reporters' rhythms", fields("reporter", "time")),
            "seen": Part(self._seen, "the records seen", fields("id", "reporter", "time", "values")),
            "amendments": Part(self._amendments, "the corrections seen", fields("id", "reference")),
            "columns": Part(self._empty_columns, "how full each column is", {"fields": self.config.columns}),
            "baselines": Part(scoring.baselines, baselines, of_values),
            "history": Part(scoring.history, baselines, of_values),
            "shifts": Part(scoring.shifts, baselines, of_values),
            "suspects": Part(self._suspects, baselines, of_values),
        }
        for name, detector in scoring.detectors.items():
            parts[f"detectors.{name}"] = Part(detector, f"the {name} detector", of_values)
        for name, calibration in scoring.calibrations.items():
            parts[f"thresholds.{name}"] = Part(calibration, f"the {name} threshold", threshold)
        return parts


def _partitions(batch: Batch, start: int, length: int) -> tuple[Array, Array]:
    """Each record's partition, and for each partition the row of its last record, counted from `start`."""
    if batch.partitions is None:
        return np.zeros(length, np.int32), np.zeros(1, np.int64)
    partitions = batch.partitions.to_numpy().astype(np.int32)
    last = np.zeros(max(partitions.max(initial=0), 0, *batch.lagging) + 1, np.int64)
    np.maximum.at(last, partitions, np.arange(len(partitions)))
    last[list(batch.lagging)] = len(partitions)
    return partitions[start : start + length], last - start


def _attach_originals(chunk: Chunk, alerts: list[Alert]) -> Array:
    """Give each alert its whole record, and return which of the chunk's records alerted."""
    alerted = np.zeros(len(chunk.serials), np.bool_)
    present = [alert for alert in alerts if alert.place is not None]
    if places := [alert.place for alert in alerts if alert.place is not None]:
        alerted[places] = True
        for alert, original in zip(present, chunk.originals(places), strict=True):
            alert.row.update(original._asdict())
    return alerted


def warm_up(config: Config) -> None:
    """Load or compile every kernel, by running a throwaway engine over made-up records."""
    count, random = 1_100, np.random.default_rng(0)
    columns: dict[str, Array] = dict.fromkeys(config.columns, np.arange(count) % 2)
    columns |= {name: random.lognormal(size=count) for name in config.fields.values}
    columns[config.fields.time] = np.datetime64("2024-01-01", "us") + np.arange(count) * np.timedelta64(1, "m")
    batch = type_records(pl.DataFrame(columns), config, lambda places: [Original("", None)] * len(places))
    Engine(config).process(batch)

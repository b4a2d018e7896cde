"""One engine and its place in the store: the whole source, or one partition of a topic."""

import time
from collections import Counter
from dataclasses import dataclass, field

from oddlot._detectors.state import Snapshot
from oddlot._monitor.config import Config
from oddlot._monitor.engine import Engine
from oddlot._monitor.engine.persistence import RELEARNING
from oddlot._monitor.live.history import History
from oddlot._monitor.live.logs import inform, warn
from oddlot._monitor.live.recovery import relearn
from oddlot._monitor.live.retrier import Retrier
from oddlot._monitor.live.source import WHOLE, Delivery, LiveSource
from oddlot._monitor.metrics import MonitorMetrics
from oddlot._monitor.store import Store, StreamWriter, snapshots

PRUNE_SECONDS = 60
MOST_LOGGED_BYTES = 64 << 20  # Since the last snapshot. Recovery holds them all in memory.


@dataclass(frozen=True)
class Services:
    """What all the streams of a monitor share."""

    config: Config
    store: Store
    metrics: MonitorMetrics
    retrier: Retrier
    source: LiveSource
    totals: Counter[str] = field(default_factory=Counter)


def check_state(config: Config, store: Store, name: str) -> None:
    """Raise whatever would keep this release from taking the stream over, while its owner is still at work."""
    _restore(Engine(config, stream=name), snapshots.peek(store, name).state)


def _restore(engine: Engine, state: Snapshot | None) -> list[str]:
    return [] if state is None else engine.restore(state)


class Stream:
    """Making one takes it over from any other monitor, and brings its engine to where the store is."""

    def __init__(self, services: Services, name: str = WHOLE) -> None:
        config, self._retrying = services.config, services.retrier.call
        self._services = services
        self.writer = self._retrying(StreamWriter, services.store, name, outbox=bool(config.kafka.alert_topic))
        self.engine = Engine(config, stream=name, context=True)
        self._history = self._retrying(History, services.store) or None
        self._unsaved = False
        self._logged_bytes = 0
        self._saved_at = self._prune_at = time.monotonic()
        self._recover()

    def take(self, delivery: Delivery) -> None:
        """Score a batch, then store its results, its place in the source and its log entry in one transaction."""
        began = time.monotonic()
        if self._history and not self._services.source.knows_replayed_files:
            delivery = self._history.taken_from(delivery)
        outcome = self.engine.process(delivery.batch)
        muted = self._retrying(self.writer.commit, outcome, delivery.place, delivery.payload)
        self._unsaved = True
        self._logged_bytes += len(delivery.payload)
        latency = time.time() - delivery.arrived_at
        self._services.metrics.observe(outcome, muted, seconds=time.monotonic() - began, latency=latency)
        self._services.totals.update(outcome.tally, received=len(outcome.scores), alerts=len(outcome.alerts))

    def leave_history(self) -> None:
        """From now on, a record that the warm start took has been sent again."""
        source, history = self._services.source, self._history
        if history and (source.knows_replayed_files or (history.is_left_behind and source.is_caught_up())):
            self._retrying(self.writer.write, history.drop)
            self._history = None
            if count := history.passed_over:
                inform("history_passed", f"Passed over {count:,} records that the warm start took.", records=count)

    def tend(self, lag: int, problem: str | None) -> None:
        """What is due between batches."""
        for request in self._retrying(self.writer.pending_accepts):
            self._retrying(self.writer.commit_accept, request, self.engine.accept_level(request.incident_id))
            self._unsaved = True
            inform("level_accepted", "A new level was accepted.", incident_id=request.incident_id)
        self._learn_verdicts()
        self._retrying(self.writer.heartbeat, lag, self.engine.clock, problem)
        self._retrying(self._services.metrics.refresh, self.writer, self.engine)
        now = time.monotonic()
        is_old = now - self._saved_at >= self._services.config.kafka.snapshot_every.total_seconds()
        if is_old or self._logged_bytes > MOST_LOGGED_BYTES:
            self.save()
        if now >= self._prune_at and not self._retrying(self.writer.prune):
            self._prune_at = now + PRUNE_SECONDS

    def save(self) -> None:
        if self._unsaved:
            self._retrying(self.writer.snapshot, self.engine.views())
        self._unsaved, self._logged_bytes, self._saved_at = False, 0, time.monotonic()

    def close(self) -> None:
        self.save()
        self._retrying(self.writer.release)

    def _learn_verdicts(self) -> None:
        while lessons := self._retrying(self.writer.pending_lessons):
            self.engine.teach(lessons)
            self._retrying(self.writer.commit_lessons, lessons, self.engine.process_nothing())
            self._unsaved = True

    def _recover(self) -> None:
        services, saved = self._services, self._retrying(self.writer.recover)
        changes = _restore(self.engine, saved.state)
        for note in saved.notes:
            warn("snapshot_damaged", note)
        for note in changes:
            if note.startswith(RELEARNING):
                warn("configuration_changed", note)
            else:
                inform("learning_begins", note)
        log, self._unsaved = saved.log, bool(saved.log or saved.notes or changes)
        del saved  # The engine has its own copy.
        if log:
            inform("recovering", f"Learning again the {len(log):,} batches since the last snapshot.", batches=len(log))
        if unlearned := relearn(self.engine, log, services.source, self.writer.received):
            message = f"The source no longer has {unlearned:,} records taken since the last snapshot."
            warn("records_unlearned", f"{message} Their results are stored; baselines lack them.", records=unlearned)
            services.metrics.unlearned(unlearned)
        if not self.engine.followed.knows_store[0]:
            self.engine.followed.recall(stored := self._retrying(self.writer.open_alerts))
            self._unsaved |= len(stored) > 0
        self.save()
        self._learn_verdicts()
        still_open = self.engine.open_incidents()["incident_id"].to_list()
        self._retrying(self.writer.close_forgotten, still_open, self.engine.clock)

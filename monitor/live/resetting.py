"""Forgetting some of what has been learned, while results, decisions and the place in the source stay."""

import time
from collections.abc import Collection
from contextlib import closing
from datetime import timedelta
from threading import Event

import sqlalchemy as sa

from oddlot._monitor.config import Config
from oddlot._monitor.engine import Engine
from oddlot._monitor.engine.persistence import EVERYTHING
from oddlot._monitor.errors import IncompatibleStateError, OddlotError
from oddlot._monitor.live import loop
from oddlot._monitor.live.recovery import relearn
from oddlot._monitor.live.retrier import Retrier
from oddlot._monitor.live.source import LiveSource
from oddlot._monitor.metrics import MonitorMetrics
from oddlot._monitor.store import Recovery, Store, StreamWriter, ledger
from oddlot._monitor.store.rows import now
from oddlot._monitor.store.schema import streams

SOURCE = "source"  # What has been read of a folder or a table. It is not learned, so `all` leaves it.
ROUNDS_TO_SEEM_DEAD = 4


def reset(config: Config, parts: Collection[str], source_type: type[LiveSource]) -> list[str]:
    """Return a sentence for each thing that starts afresh."""
    choices = Engine(config).resettable() + [SOURCE] * bool(config.source.folder or config.source.table)
    for name in set(parts).difference(choices):
        raise OddlotError(f"There is no part called {name!r} to reset. The parts are {', '.join(choices)}.")
    forget, notes, metrics = set(parts) - {SOURCE}, [], MonitorMetrics(config)
    with Store(config.store) as store:
        retrier = Retrier(Event(), metrics, source_type.log_name)
        for name in _idle_streams(store):
            writer = StreamWriter(store, name, outbox=bool(config.kafka.alert_topic))
            try:
                if forget:
                    with closing(source_type(config, store, retrier, metrics)) as source:
                        notes += _forget(writer, source, forget)
                if SOURCE in parts:
                    writer.write(ledger.clear)
                    notes.append("Reading the source again from its start.")
            finally:
                writer.release()
    return list(dict.fromkeys(notes))


def _idle_streams(store: Store) -> list[str]:
    """A monitor that was killed still counts as running, so its heartbeat is watched for a while."""
    query = sa.select(streams.c.stream, streams.c.owner, streams.c.running, streams.c.heartbeat_at)
    before, patience = store.frame(query).sort("stream"), ROUNDS_TO_SEEM_DEAD * loop.ROUND_SECONDS
    if (before["running"] & (before["heartbeat_at"] > now() - timedelta(minutes=1))).any():
        time.sleep(patience)
    if not (after := store.frame(query).sort("stream")).equals(before) and after["running"].any():
        owner = after.filter("running")["owner"][0]
        raise OddlotError(f"A monitor ({owner}) is running on the store {store.name}. Stop it, then reset.")
    return after["stream"].to_list()


def _forget(writer: StreamWriter, source: LiveSource, forget: set[str]) -> list[str]:
    try:
        saved, notes = writer.recover(), []
    except IncompatibleStateError:
        if EVERYTHING not in forget:
            raise
        saved, notes = Recovery(None, {}, [], []), ["Relearning everything, because no snapshot could be read."]
    engine = Engine(source.config, stream=writer.stream)
    if saved.state is not None:
        notes = engine.restore(saved.state, forget)
    if saved.log and EVERYTHING not in forget:  # After a crash: the other parts keep these batches.
        source.connect()
        relearn(engine, saved.log, source, writer.received)
        learned, engine = engine, Engine(source.config, stream=writer.stream)
        notes += engine.restore(learned.views(), forget)
    engine.skip_to(writer.received)
    for _ in range(2):  # Both snapshots, or damage to one would bring back what was forgotten.
        writer.snapshot(engine.views())
    writer.close_forgotten(engine.open_incidents()["incident_id"].to_list(), engine.clock)
    return notes

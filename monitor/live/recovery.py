"""Learning again, from the batch log, what an engine had taken since its snapshot."""

import json
from collections.abc import Sequence

from oddlot._monitor.engine import Engine
from oddlot._monitor.live.history import only, split_payload
from oddlot._monitor.live.source import LiveSource
from oddlot._monitor.outcome import Batch, Lesson
from oddlot._monitor.store import LogEntry


def relearn(engine: Engine, log: Sequence[LogEntry], source: LiveSource, stored: int) -> int:
    """Pass the log through the engine and drop the outcomes, until it has taken the `stored` number of records.

    Return how many of them the source no longer had.
    """
    unlearned = 0
    for entry in log:
        source.retrier.rest(0)
        if entry.lessons:
            engine.teach([Lesson(*lesson) for lesson in json.loads(entry.lessons)])
        elif entry.payload is None:
            engine.accept_level(str(entry.accepted_incident))
        elif isinstance(batch := _reread(source, entry.payload), int):
            engine.skip_to(engine.received + batch)
            unlearned += batch
        else:
            engine.process(batch)
    from_another_source = max(0, stored - engine.received)
    engine.skip_to(stored)
    return unlearned + from_another_source


def _reread(source: LiveSource, payload: bytes) -> Batch | int:
    own, taken = split_payload(payload)
    batch = source.retrier.call(source.reread, own)
    if taken is None:
        return batch
    return int(taken.sum()) if isinstance(batch, int) else only(batch, taken)

"""Compiles every kernel, so that no later command has to."""

import numpy as np
import polars as pl

from oddlot._detectors.neighbours import MOST_FIELDS_FOR_A_TREE
from oddlot._detectors.registry import DETECTORS
from oddlot._monitor.engine import Engine
from oddlot._monitor.kafka.decoding import JsonDecoder
from oddlot._monitor.outcome import Lesson, Original
from oddlot._monitor.records import type_records
from oddlot._monitor.settings.detection import PRECEDENT
from oddlot._replay.publish import json_lines
from oddlot._replay.scanning import scan
from oddlot._replay.scanning.options import METHODS
from oddlot._replay.simulation import faulty_feed, feed_config

RULES_WITH_MEMORY = [
    {"field": "PRODUCT", "determined_by": "CCY1"},
    {"field": "AMOUNT1", "unique_within": "1m"},
]


def compile_everything() -> None:
    """Take the simulated feed through every detector and check, verdicts and a restart, and try every scan."""
    limits = {"memory": "100MB"}  # So little that the engine must reckon how much of a batch will fit.
    config = feed_config(alerts={"detectors": [*DETECTORS, PRECEDENT]}, rules=RULES_WITH_MEMORY, limits=limits)
    engine, feed = Engine(config, context=True), faulty_feed(weeks=2, per_day=1_000)[0]
    engine.process_nothing()  # The slowest kernels begin now, side by side.
    raw = JsonDecoder.configured(config).decode(json_lines(feed)).raw
    for half in raw.iter_slices(len(raw) // 2 + 1):
        outcome = engine.process(type_records(half, config, lambda rows: [Original("", None)] * len(rows)))
        judged = outcome.alerts.head().with_columns(verdict=pl.lit("expected")).select(Lesson._fields)
        engine.teach([Lesson(*row) for row in judged.iter_rows()])
    Engine(config).restore(engine.snapshot())

    numbers = np.random.default_rng(0).lognormal(size=(500, MOST_FIELDS_FOR_A_TREE + 1))
    for method in METHODS.keys() - {"lstm"}:  # That one is not Numba's.
        _ = scan(numbers, method).explanation

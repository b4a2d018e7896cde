"""A small feed of arrays, and a way to run any stream detector over it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from oddlot._detectors.contract import Shape, make_rows, new_history

SHAPE = Shape(fields=2, levels=3, segment_level=1)
SEGMENTS = 3


@dataclass
class Feed:
    values: np.ndarray
    nodes: np.ndarray
    learning: np.ndarray

    @property
    def segments(self):
        return self.nodes[:, 1]

    @property
    def logs(self):
        with np.errstate(divide="ignore"):
            logs = np.log(np.abs(self.values)).astype(np.float32).astype(float)
        return np.where(np.isinf(logs), np.nan, logs)

    def window_before(self, record, size=256):
        return self.logs[:record][self.segments[:record] == self.segments[record]][-size:]


def ordinary_feed(size, seed=0):
    """Amounts and prices of segments on very different scales, each with two reporters."""
    random = np.random.default_rng(seed)
    segment = random.choice(SEGMENTS, size, p=[0.6, 0.3, 0.1])
    logs = random.normal([[13, 1], [9, 4], [16, -2]] * np.ones((size, 1, 1)), [0.5, 0.02])[np.arange(size), segment]
    nodes = np.stack([0 * segment, 1 + segment, 1 + SEGMENTS + 2 * segment + random.integers(2, size=size)], axis=1)
    return Feed(np.exp(logs), nodes.astype(np.int32), np.zeros((size, 2), np.int8))


def rough_feed(size, seed=0):
    """With round amounts, gaps, zeros, negatives and absurd values."""
    feed, random = ordinary_feed(size, seed), np.random.default_rng([seed, 1])
    feed.values[feed.segments == 2, 0] = random.choice([1e6, 1e6, 1e6, 2e6, 5e5], (feed.segments == 2).sum())
    for share, field, factor in [(0.1, 1, np.nan), (0.01, 0, 0), (0.01, 0, -1), (0.002, 0, 1e4), (0.001, 1, 1e300)]:
        feed.values[random.random(size) < share, field] *= factor
    return feed


def serial(record):
    return 5 + 3 * record


class Run:
    """Feeds a detector, and gathers its reports."""

    def __init__(self, detector_class, shape=SHAPE):
        self.shape, self.detector, self.history, self.reports = shape, detector_class(shape), new_history(shape), []

    def feed(self, feed, *cuts):
        """Give it the batches between these record numbers; by default, everything at once."""
        for start, end in pairwise(cuts or (0, len(feed.values))):
            self.reports.append(self.detector.update(self.rows(feed, start, end)))
        return self

    def rows(self, feed, start, end):
        records = np.arange(start, end)
        parts = feed.values[records], feed.nodes[records], serial(records), 1_700_000_000 + records
        return make_rows(self.shape, self.history, *parts, feed.learning[records])

    def ratings(self, name):
        batches = [report.ratings[name] for report in self.reports]
        return batches[0]._make([*map(np.concatenate, zip(*(batch[:5] for batch in batches), strict=True)), None])

    def findings(self, name):
        return [finding for report in self.reports for finding in report.findings.get(name, [])]

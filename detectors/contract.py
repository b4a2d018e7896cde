"""What every stream detector takes and gives."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from oddlot._detectors.arrays import Codes, Logs, Mask, Nodes, Reporters, Scores, Serials, Values
from oddlot._detectors.state import Array, Stateful
from oddlot._detectors.windows import History, Past

WINDOW = 256
SECONDS_IN_A_DAY = 86_400

# What the reporter checks tell the default scorer about a value, and how it may learn from it.
WITHHOLD, JUDGE, TRUST = -1, 0, 1


@dataclass(frozen=True)
class Shape:
    """What a detector needs to know of a feed."""

    fields: int
    levels: int  # All records, then each prefix of the segment, then the segment with the reporter, if there is one.
    segment_level: int  # The level of the full segment.
    # Declared relations: each is a sum of two or three (field, sign) logarithms that should stay constant.
    relations: tuple[tuple[tuple[int, int], ...], ...] = ()


class Rows(NamedTuple):
    """A batch of records, each with at least one value. Every array is C-ordered."""

    values: Values  # [record, field]
    logs: Logs  # [record, field]
    nodes: Nodes  # int32 [record, level]; none is shared between levels.
    serials: Serials  # Rising, with gaps. Names a record in later findings.
    past: Past  # The tape's rows: each field's log, each field's value, the day and the second within it.
    learning: Codes  # [record, field]; WITHHOLD, JUDGE or TRUST.
    private: Mask  # Part of a late bulk upload, which must not push rows out of shared windows.
    reporters: Reporters  # int32


def make_rows(
    shape: Shape,
    history: History,
    values: Values,
    nodes: Nodes,
    serials: Serials,
    seconds: Array,
    learning: Codes | None = None,
    private: Mask | None = None,
    reporters: Reporters | None = None,
) -> Rows:
    """Add records to the shared history, and return them as detectors take them."""
    logs = log_magnitudes(values)
    columns = np.empty((len(values), history.columns), np.float32)
    largest = float(np.finfo(np.float32).max)
    columns[:, : shape.fields], columns[:, shape.fields : -2] = logs, values.clip(-largest, largest)
    days = seconds // SECONDS_IN_A_DAY  # float32 cannot hold a time in one piece.
    columns[:, -2], columns[:, -1] = days, seconds - days * SECONDS_IN_A_DAY
    return Rows(
        values,
        logs,
        nodes,
        serials,
        history.extend(np.ascontiguousarray(nodes[:, shape.segment_level]), columns),
        np.zeros(values.shape, np.int8) if learning is None else learning,
        np.zeros(len(values), np.bool_) if private is None else private,
        np.zeros(len(values), np.int32) if reporters is None else reporters,
    )


def new_history(shape: Shape) -> History:
    return History(2 * shape.fields + 2, WINDOW)


def log_magnitudes(values: Values) -> Logs:
    return np.log(np.where(values == 0, np.nan, np.abs(values))).astype(np.float32)


class Cause(IntEnum):
    UNUSUAL = 0
    UNIT = 1  # Out by `factor`, a power of ten.
    INVERTED = 2
    SWAPPED = 3  # Changed places with the field in `partners[0]`.
    SIGN = 4
    FOREIGN = 5  # Ordinary in another segment.
    PLACEHOLDER = 6
    ZERO = 7


class Evidence(NamedTuple):
    """Why the default scorer finds a record strange. It is filled in only where the record is flagged."""

    level: Array  # int8; the level whose baseline says most.
    size: Array  # int32; rows in that baseline.
    cause: Array  # int8; a Cause.
    factor: Array  # float64; the value over the expected value.
    partners: Array  # int16 [record, 2]; the other fields of the relation that it breaks, or -1.
    certain: Mask  # Beyond doubt, so it alerts whatever the alert rate is.


class Ratings(NamedTuple):
    """One method's view of each record, formed before it learned from that record."""

    score: Scores
    flagged: Mask  # Materially far from what was expected. Only these can become alerts.
    field: Array  # int16; the field that is most to blame.
    low: Values  # That field's expected range in its own units, where flagged and known; else NaN.
    high: Values
    evidence: Evidence | None = None


class Finding(NamedTuple):
    """A check of a whole window identified an earlier record."""

    at: int  # Serial of the record that filled the window.
    serial: int  # Serial of the record identified.
    level: int
    field: int
    value: float
    low: float  # The range of the window's other values.
    high: float
    p_value: float
    size: int


@dataclass
class Report:
    ratings: dict[str, Ratings] = field(default_factory=dict)  # By method, as named in `alerts.detectors`.
    findings: dict[str, list[Finding]] = field(default_factory=dict)
    suspects: Mask | None = None  # A later batch's findings may name these.


class Detector(Stateful, ABC):
    """Scores all segments in bounded memory. Batch boundaries and restores never change its results."""

    alerting = False  # A detector that raises no alerts may ration its costly work.

    def __init__(self, shape: Shape) -> None:
        self.shape = shape

    @abstractmethod
    def update(self, rows: Rows) -> Report:
        """Judge each record against its past, then learn from it."""

    @abstractmethod
    def forget(self, nodes: Nodes) -> None:
        """Drop what is known of these nodes, whose numbers will be reused."""

    def forget_reporters(self, reporters: Reporters) -> None:
        """The same for reporters."""

    def suspects(self) -> Serials:
        """Serials of the earlier records that a finding may yet name."""
        return np.zeros(0, np.int64)

    def gauges(self, segments: Array) -> dict[str, Array]:
        """Current state for metrics, by name: float64 [segment node, field], NaN where there is none."""
        return {}

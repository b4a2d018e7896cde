"""Takes over the levels of release 0.1.0, which kept a centre and a spread where there is now a histogram.

A pair's centre was an offset from its segment's, and the state did not say which segment that is. So both are kept
as they were until a record names them together.
"""

from typing import TYPE_CHECKING

import numpy as np

from oddlot._detectors.arrays import Mask, Nodes
from oddlot._detectors.state import Array, Snapshot, within
from oddlot._monitor.checks.shift import sizes
from oddlot._monitor.checks.shift.model import BINS, BINS_A_DECADE, DECADE, MOST_TENS, NOBODY, OPEN
from oddlot._monitor.checks.shift.peers import WIDEST_SPREAD
from oddlot._monitor.checks.shift.runs import TO_OPEN

if TYPE_CHECKING:
    from oddlot._monitor.checks.shift.levels import Levels

INHERITED = np.dtype(
    [
        ("count", "i8"),
        ("centre", "f4"),
        ("spread", "f4"),
        ("offset", "f4"),
        ("reporter", "i4"),
        ("shift", "f4"),  # An open one in this pair.
        ("stale", "?"),
        ("last", "f4"),
    ],
    align=True,
)
MOST_INHERITED = 200  # A bell curve is a rough past, so it soon gives way to real values.
NEAR_A_POWER = 0.2  # In decades.


def from_tracks(old: Snapshot, levels: "Levels") -> Snapshot:
    """Fill new, empty levels from the old state, and return theirs."""
    segments, pairs, reporters = (within(name, old) for name in ("segments", "pairs", "reporters"))
    levels.reporter_runs = np.zeros(reporters["shift"].shape, levels.runs.dtype)
    levels.may_repeat = np.zeros(reporters["shift"].shape, np.bool_)
    in_units = _open_runs(levels.reporter_runs, reporters["shift"])
    accepted, shift, in_units = (
        np.take_along_axis(column, pairs["reporter"], 0)
        for column in (reporters["accepted"], reporters["shift"], in_units)
    )
    is_pair = pairs["count"] > 0
    levels.met = np.where(is_pair.any(axis=1), np.iinfo(np.uint8).max, 0).astype(np.uint8)
    inherited = levels.inherited = np.zeros(is_pair.shape, INHERITED)
    inherited["centre"], inherited["stale"], inherited["last"] = segments["centre"], pairs["stale"], pairs["last"]
    inherited["offset"] = np.where(is_pair, pairs["centre"] + pairs["accepted"] + accepted, 0)
    inherited["shift"] = np.where(is_pair & ~in_units, np.where(shift != 0, shift, pairs["shift"]), 0)
    inherited["reporter"] = np.where(is_pair, pairs["reporter"], NOBODY)
    for name in ("count", "spread"):
        inherited[name] = np.where(is_pair, pairs[name], segments[name])
    return levels.views()


def seed(levels: "Levels", nodes: Nodes, rows: Array, new: Mask) -> None:
    """Give new rows their nodes' past. Each argument is [record, (pair, segment)]."""
    known = (nodes < len(levels.inherited)).all(axis=1)
    for column in (1, 0):
        chosen = new[:, column] & known
        old, at = levels.inherited[nodes[chosen, column]], rows[chosen, column]
        centre = levels.inherited["centre"][nodes[chosen, 1]] + old["offset"]
        total = np.minimum(old["count"], MOST_INHERITED)
        width = np.maximum(old["spread"], DECADE / BINS_A_DECADE / 2) + DECADE / BINS_A_DECADE / 4
        bell = np.exp(-0.5 * ((sizes.log_of(np.arange(BINS)) - centre[..., None]) / width[..., None]) ** 2)
        levels.pasts["counts"][at] = (4 * total[..., None] * bell / (bell.sum(axis=2, keepdims=True) + 1e-9)).round()
        levels.pasts["total"][at], levels.pasts["stride"][at] = total, sizes.JUMP
    runs, prices = levels.runs[at], levels.prices[at]
    in_units = _open_runs(runs, old["shift"])
    prices["changes"], prices["spread"], prices["last"] = old["count"], old["spread"], old["last"]
    prices["error"] = np.where(~in_units & (old["spread"] < WIDEST_SPREAD), old["shift"], 0)
    prices["level"], prices["stale"] = centre + prices["error"], old["stale"]
    levels.runs[at], levels.prices[at] = runs, prices
    for name in ("count", "shift", "stale"):
        levels.inherited[name][nodes[chosen, 0]] = 0


def accept(inherited: Array, reporter: int, runs: Array) -> None:
    """Accept a reporter's shifts for those of its pairs that no record has named yet."""
    own = inherited["reporter"] == reporter
    shifts = inherited["shift"] + np.where(runs["state"] == OPEN, (runs["factor"] - MOST_TENS) * DECADE, 0)
    inherited["offset"][own] += shifts[own]
    inherited["shift"][own] = inherited["stale"][own] = 0


def _open_runs(runs: Array, shifts: Array) -> Mask:
    """Open the runs whose old shift is a power of ten, and return which those are."""
    tens = (shifts / DECADE).round().astype(np.int32)
    chosen = (tens != 0) & (abs(tens) <= MOST_TENS) & (abs(shifts / DECADE - tens) < NEAR_A_POWER)
    rows, fields = where = np.nonzero(chosen)
    factors = tens[where] + MOST_TENS
    runs["state"][where], runs["factor"][where], runs["height"][where] = OPEN, factors, TO_OPEN
    runs["evidence"][rows, fields, factors] = runs["fit"][rows, fields, factors] = TO_OPEN
    runs["shown_at"][where] = 1  # Before any record.
    return chosen

"""Lasting moves of a field's level: one reporter's (a shift, or a stale value) or everybody's (the market).

A value is expected at its segment's centre plus its reporter's usual offset there. Runs of values that lie to one
side are summed as in Page's CUSUM, at three scopes: the segment, the reporter within the segment (a "pair"), and the
reporter across all segments. What the peers did during a run says whose move it is. This check runs ahead of the
scorer, and tells it which values not to learn and which to trust at once.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from detectors.contract import JUDGE, TRUST, WITHHOLD, Shape
from detectors.state import Array, Stateful, grown
from monitor.checks.clock import IN_BULK

NONE, ENDED, MARKET, STALE, SHIFT = 0, 1, 2, 3, 4  # A record reports the highest that applies.

FEWEST = 16  # Values before a centre is believed.
NARROWEST = 0.015  # Smallest spread, so that moves under about 3% are just drift.
NARROWEST_BACKDATED = 0.1  # An old value is judged against today's centre only for gross moves.
TIGHT = 0.05  # A field this narrow is a price, on which reporters agree.
SLACK, MOST_PER_VALUE = 1.5, 2.0  # In spreads.
SUSPECT, TRIP = 8.0, 24.0  # Sums at which learning stops, and at which a run is a move.
GROSS = np.log(5)  # A move this large is blamed on its reporter without waiting for the peers to trade.
LONGEST_WAIT = 64
TO_RECOVER, TO_SETTLE, TO_GO_STALE = 8, 24, 20

TRACK = np.dtype(
    [
        ("count", "i8"),
        ("moved", "i8"),  # Values far above, less values far below.
        ("centre", "f4"),  # For a pair or a reporter, the offset from the segment's.
        ("spread", "f4"),
        # The present run.
        ("sum", "f4"),
        ("total", "f4"),
        ("length", "i4"),
        ("switches", "i4"),  # Changes of reporter within a segment's run.
        ("since", "i8"),
        ("peers_count", "i8"),  # The peers' counters when it began.
        ("peers_moved", "i8"),
        ("peak", "f4"),  # The largest sum of late that came to nothing.
        # An open shift.
        ("shift", "f4"),
        ("recovery", "i2"),
        # After a market move or an accepted level.
        ("settling", "i2"),
        ("epoch", "i4"),
        ("reporter", "i4"),
        # Repeats of one value.
        ("last", "f4"),
        ("repeats", "i4"),
        ("repeat_share", "f4"),
        ("changes", "i4"),  # A pair keeps the segment's count from when its repeats began.
        ("stale", "?"),
    ],
    align=True,
)
MOVE = np.dtype(
    [
        ("kind", "i1"),
        ("field", "i2"),
        ("fields", "u8"),  # A bit for each field that moved alike.
        ("size", "f8"),  # As a logarithm, like the next two.
        ("expected", "f8"),
        ("spread", "f8"),
        ("values", "i8"),  # How many the size rests on.
        ("baseline", "i8"),
        ("since", "i8"),  # Serial of the run's first record.
    ],
    align=True,
)


class Moves(NamedTuple):
    moves: Array  # MOVE per record
    learning: Array  # WITHHOLD, JUDGE or TRUST per value


class Shifts(Stateful):
    def __init__(self, shape: Shape) -> None:
        self._segment_level = shape.segment_level
        self.segments, self.pairs, self.reporters = (np.zeros((0, shape.fields), TRACK) for _ in range(3))
        self.feed = np.zeros(shape.fields, TRACK)

    def update(self, logs: Array, nodes: Array, reporters: Array, serials: Array, lateness: Array) -> Moves:
        length = int(nodes.max(initial=-1)) + 1
        self.segments, self.pairs = grown(self.segments, length), grown(self.pairs, length)
        self.reporters = grown(self.reporters, int(reporters.max(initial=-1)) + 1)
        found = Moves(np.zeros(len(logs), MOVE), np.zeros(logs.shape, np.int8))
        tracks = (self.segments, self.pairs, self.reporters, self.feed)
        _follow(tracks, logs, nodes, self._segment_level, reporters, serials, lateness, found)
        return found

    def accept(self, reporter: int) -> None:
        """Take a reporter's shifted or stale values as its new normal."""
        own = self.pairs["reporter"] == reporter
        overall = self.reporters["shift"][reporter]
        move = np.where(own, np.where(overall != 0, overall, self.pairs["shift"]), 0)
        self.pairs["centre"] += move
        self.pairs["settling"][move != 0] = TO_SETTLE
        self.pairs["repeat_share"][own & self.pairs["stale"]] = 1
        self.pairs["stale"][own] = False
        self.reporters["centre"][reporter] += overall
        for name in ("shift", "sum"):
            self.pairs[name][own] = self.reporters[name][reporter] = 0

    def forget(self, nodes: Array, reporters: Array) -> None:
        nodes = nodes[nodes < len(self.pairs)]
        self.segments[nodes] = self.pairs[nodes] = self.reporters[reporters[reporters < len(self.reporters)]] = 0
        self.pairs[np.isin(self.pairs["reporter"], reporters)] = 0


@njit(cache=True, nogil=True, error_model="numpy")
def _follow(
    tracks: tuple[Array, Array, Array, Array],
    logs: Array,
    nodes: Array,
    segment_level: int,
    reporters: Array,
    serials: Array,
    lateness: Array,
    found: Moves,
) -> None:
    segments, pairs, overall, feed = tracks
    moves, learning = found
    for i in range(len(logs)):
        reporter, move = reporters[i], moves[i]
        for field in range(logs.shape[1]):
            value = logs[i, field]
            if np.isnan(value):
                continue
            segment, pair = segments[nodes[i, segment_level], field], pairs[nodes[i, -1], field]
            own = overall[reporter, field]
            was_open = own.shift != 0 or pair.shift != 0 or pair.stale
            was_overall = own.shift != 0
            learning[i, field] = _judge(
                segment, pair, own, feed[field], value, reporter, serials[i], lateness[i], field, move
            )
            if was_open and own.shift == 0 and not pair.stale and (was_overall or pair.shift == 0):
                if _all_ended(pairs, overall, reporter, field if was_overall else -1):
                    move.kind = max(move.kind, ENDED)


@njit(cache=True, nogil=True)
def _all_ended(pairs: Array, overall: Array, reporter: int, recovered_field: int) -> bool:
    ended = True
    for field in range(pairs.shape[1]):
        ended &= overall[reporter, field].shift == 0
        for node in range(len(pairs)):
            pair = pairs[node, field]
            if pair.reporter == reporter:
                if field == recovered_field:  # A segment that it seldom trades must not keep the shift open.
                    pair.shift = pair.sum = 0
                ended &= pair.shift == 0 and not pair.stale
    return ended


@njit(cache=True, nogil=True, error_model="numpy")
def _judge(
    segment: np.record,
    pair: np.record,
    own: np.record,
    feed: np.record,
    value: float,
    reporter: int,
    serial: int,
    lateness: int,
    field: int,
    move: np.record,
) -> int:
    """Place one value in its runs, report any move, and say how it may be learned."""
    if pair.count == 0:
        pair.reporter, pair.centre, pair.epoch = reporter, own.centre if segment.count else 0.0, segment.epoch
    if pair.epoch != segment.epoch:
        pair.epoch, pair.settling, pair.sum = segment.epoch, TO_SETTLE, 0
    repeated = _note_repeat(segment, pair, value)
    expected = segment.centre + pair.centre
    residual = value - expected
    spread = pair.spread if pair.count >= FEWEST else max(pair.spread, segment.spread)
    spread = max(spread, NARROWEST_BACKDATED if lateness else NARROWEST)
    z = residual / spread
    if segment.count < FEWEST:
        z = residual = 0.0
    if pair.stale:
        _report(move, STALE, field, pair, residual, expected, spread, segment.count)
        return WITHHOLD
    if own.shift != 0:
        if segment.count < FEWEST:
            return WITHHOLD
        if _still_shifted(own, residual):
            _report(move, SHIFT, field, own, own.shift, expected, spread, segment.count)
            return WITHHOLD
        return JUDGE

    # Copies of one amount are one trade in pieces, and weak evidence.
    weight = 0.25 if repeated and spread > TIGHT else 1.0
    alone = segment.count - pair.count < FEWEST // 2
    if own.count >= 2 * FEWEST and segment.count >= FEWEST and not alone:
        _extend_run(own, feed, z, residual, weight, serial)
        market = pair.sum != 0 and _peers_share(pair, segment) > 0.5
        if _tripped(own) and abs(own.total / own.length) > GROSS and not (market or _peers_share(own, feed) > 0.5):
            own.shift, own.recovery, own.sum, segment.sum = own.total / own.length, 0, 0, 0
            _report(move, SHIFT, field, own, own.shift, expected, spread, segment.count)
            return WITHHOLD
    if pair.shift == 0:
        _extend_run(pair, segment, z, residual, weight, serial)
        if _tripped(pair) and not alone and _stands_apart(pair, segment):
            pair.shift, pair.recovery, pair.sum, segment.sum = pair.total / pair.length, 0, 0, 0
    if pair.shift != 0 and _still_shifted(pair, residual):
        _report(move, SHIFT, field, pair, pair.shift, expected, spread, segment.count)
        return WITHHOLD

    _extend_run(segment, segment, z, residual, weight, serial)
    if abs(z) > 2:
        side = 1 if z > 0 else -1
        segment.moved, pair.moved, own.moved, feed.moved = (
            segment.moved + side,
            pair.moved + side,
            own.moved + side,
            feed.moved + side,
        )
        segment.switches += reporter != segment.reporter and segment.length > 1
        segment.reporter = reporter
        if _tripped(segment) and (alone or segment.switches >= 3 or segment.length >= LONGEST_WAIT):
            size = segment.total / segment.length
            _report(move, MARKET, field, segment, size, expected, spread, segment.count)
            segment.centre, segment.epoch, segment.sum, own.sum = segment.centre + size, segment.epoch + 1, 0, 0
            return TRUST
    suspect = max(abs(segment.sum), abs(pair.sum), abs(own.sum)) >= SUSPECT and abs(z) > SLACK
    if not suspect:
        _learn(segment, pair, own, value, lateness == IN_BULK)
    segment.count, pair.count, own.count, feed.count = segment.count + 1, pair.count + 1, own.count + 1, feed.count + 1
    if pair.settling and abs(z) < 3:
        pair.settling -= 1
        return TRUST
    return WITHHOLD if suspect else JUDGE


@njit(cache=True, nogil=True, error_model="numpy")
def _learn(segment: np.record, pair: np.record, own: np.record, value: float, in_bulk: bool) -> None:
    if segment.count == 0:
        segment.centre = value
        return
    offset = value - segment.centre
    if not in_bulk or segment.count < FEWEST:
        _nudge(segment, offset, max(1 / (segment.count + 1), 1 / 32), segment.count >= FEWEST)
    if pair.count < 2:
        pair.spread = segment.spread
    _nudge(pair, offset - pair.centre, max(1 / (pair.count + 4), 1 / 64), pair.count >= FEWEST)
    if segment.count >= FEWEST:
        _nudge(own, offset - own.centre, max(1 / (own.count + 4), 1 / 256), own.count >= FEWEST)


@njit(cache=True, nogil=True)
def _nudge(track: np.record, residual: float, rate: float, clipped: bool) -> None:
    if clipped:
        limit = 3 * max(track.spread, NARROWEST)
        residual = min(max(residual, -limit), limit)
    track.centre += rate * residual
    track.spread += rate * (1.25 * abs(residual) + 1e-6 - track.spread)  # 1.25 makes it a normal law's deviation.


@njit(cache=True, nogil=True)
def _extend_run(track: np.record, group: np.record, z: float, residual: float, weight: float, serial: int) -> None:
    if track.sum == 0:
        track.peak *= 0.9998 if track.peak > 1 else 0.0
        if abs(z) <= SLACK:
            return
        track.total, track.length, track.switches, track.since = 0, 0, 0, serial
        track.peers_count, track.peers_moved = group.count - track.count, group.moved - track.moved
    side = 1.0 if (track.sum if track.sum != 0 else z) > 0 else -1.0
    step = min(max(side * z - SLACK, -2 * MOST_PER_VALUE), MOST_PER_VALUE)
    if step < 0:
        track.peak = max(track.peak, min(abs(track.sum), 2 * TRIP))
    track.sum = side * max(side * track.sum + step * (weight if step > 0 else 1.0), 0.0)
    track.total += residual
    track.length += 1


@njit(cache=True, nogil=True)
def _tripped(track: np.record) -> bool:
    return abs(track.sum) >= TRIP


@njit(cache=True, nogil=True, error_model="numpy")
def _peers_share(track: np.record, group: np.record) -> float:
    """The share of the peers' values during this run that went the same way. NaN if they had none."""
    moved, count = group.moved - track.moved - track.peers_moved, group.count - track.count - track.peers_count
    return (moved if track.sum > 0 else -moved) / count


@njit(cache=True, nogil=True, error_model="numpy")
def _stands_apart(pair: np.record, segment: np.record) -> bool:
    gross = abs(pair.total / pair.length) > GROSS
    if segment.spread > TIGHT and not (gross and pair.count - pair.length >= 2 * FEWEST):
        return False
    witnesses = segment.count - pair.count - pair.peers_count
    return not _peers_share(pair, segment) > 0.3 and (gross or witnesses >= 3)


@njit(cache=True, nogil=True, error_model="numpy")
def _still_shifted(track: np.record, residual: float) -> bool:
    """Whether a value belongs to the open shift. Several in a row that do not, end it."""
    progress = residual / track.shift
    if progress > (0.5 if track.recovery else 0.25):
        track.recovery = max(track.recovery - 2, 0)
        track.length = min(track.length + 1, 1000)
        track.shift += (min(progress, 2.0) - 1) * track.shift / track.length
        return True
    track.recovery += 1
    if track.recovery >= TO_RECOVER:
        track.shift = 0
    return False


@njit(cache=True, nogil=True)
def _note_repeat(segment: np.record, pair: np.record, value: float) -> bool:
    """Follow repeats of one value. A lively price that stands still while the peers' change is stale."""
    if value == pair.last:
        pair.repeats += 1
        lively = pair.repeat_share < 0.2 and pair.count - pair.repeats >= 3 * FEWEST and segment.spread < TIGHT
        pair.stale = lively and pair.repeats >= TO_GO_STALE and segment.changes - pair.changes >= TO_GO_STALE
        return True
    if not pair.stale:
        rate = max(1 / (pair.count + 1), 1 / 64)
        pair.repeat_share += rate * ((pair.repeats > 0) + 1e-6 - pair.repeat_share)
    segment.changes += 1
    pair.last, pair.repeats, pair.changes, pair.stale = value, 0, segment.changes, False
    return False


@njit(cache=True, nogil=True)
def _report(
    move: np.record, kind: int, field: int, run: np.record, size: float, expected: float, spread: float, baseline: int
) -> None:
    bit = np.uint64(1) << np.uint64(field)
    if kind == move.kind and abs(size - move.size) < 0.3 * abs(size):
        move.fields |= bit
    elif kind > move.kind:
        move.kind, move.field, move.fields, move.size, move.expected = kind, field, bit, size, expected
        move.spread, move.values, move.baseline, move.since = spread, run.length, baseline, run.since

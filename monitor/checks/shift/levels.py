"""Lasting moves of a field's level: one reporter's (a shift, or a stale value) or everybody's (the market).

A value is expected at its segment's centre plus its reporter's usual offset there. Runs of values that lie to one
side are followed in three scopes: the segment, the reporter within the segment (a "pair"), and the reporter across
all segments. What the peers did during a run says whose move it is. This check runs ahead of the scorer, and tells
it which values not to learn and which to trust at once.
"""

from typing import NamedTuple

import numpy as np

from oddlot._detectors.compiling import compiled
from oddlot._detectors.contract import JUDGE, TRUST, WITHHOLD, Shape
from oddlot._detectors.state import Array, FieldSources, Record, Snapshot, Stateful, grown, rearranged
from oddlot._monitor.checks.shift.tracks import (
    FEWEST,
    NARROWEST,
    SLACK,
    TIGHT,
    TRACK,
    Deviation,
    extend_run,
    note_repeat,
    nudge,
    peers_share,
    step,
    still_shifted,
    tripped,
)
from oddlot._monitor.clock import IN_BULK

NONE, ENDED, MARKET, STALE, SHIFT = 0, 1, 2, 3, 4  # A record reports the highest that applies.

NARROWEST_BACKDATED = 0.1  # An old value is judged against today's centre only for gross moves.
FAR = 2.0  # Spreads at which a value counts as having moved.
SUSPECT = 8.0  # The sum of a run at which learning stops.
GROSS = np.log(5)  # A move this large is blamed on its reporter without waiting for the peers to trade.
GROSS_IN_ONE_SEGMENT = np.log(30)  # For amounts, where one segment's business can change a lot.
WITNESSES = 6  # Values from peers that must stay put before a small move is blamed.
LONGEST_WAIT = 64  # Values after which a move that nobody contradicts is the market's.
TO_SETTLE = 24  # Values of each pair that are trusted after a new level.

MOVE = np.dtype(
    [
        ("kind", "i1"),
        ("field", "i2"),
        ("values", "i4"),  # How many the size rests on.
        ("fields", "u8"),  # A bit for each field that moved alike.
        ("since", "i8"),  # Serial of the run's first record.
        ("size", "f4"),  # As a logarithm, like the next two.
        ("expected", "f4"),
        ("spread", "f4"),
        ("scatter", "f4"),  # The spread of the values that the size rests on.
    ],
    align=True,
)


class Moves(NamedTuple):
    moves: Array  # MOVE per record
    learning: Array  # WITHHOLD, JUDGE or TRUST per value


class Scopes(NamedTuple):
    """The tracks of one value."""

    segment: Record
    pair: Record
    own: Record  # The reporter's, across all segments.
    feed: Record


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

    def with_fields(self, state: Snapshot, fields: FieldSources) -> Snapshot:
        return {
            name: rearranged(array, array.ndim - 1, fields) if array.ndim else array for name, array in state.items()
        }

    def accept(self, reporter: int) -> None:
        """Take a reporter's shifted or stale values as its new normal."""
        pairs, own = self.pairs, self.reporters[reporter]
        its = (pairs["reporter"] == reporter) & (pairs["count"] > 0)
        pairs["accepted"] += np.where(its & (own["shift"] == 0), pairs["shift"], 0)
        own["accepted"] += own["shift"]
        pairs["settling"][its & ((own["shift"] != 0) | (pairs["shift"] != 0))] = TO_SETTLE
        pairs["repeat_share"][its & pairs["stale"]] = 1
        for name in ("shift", "sum", "stale"):
            pairs[name][its] = own[name] = 0

    def forget(self, nodes: Array, reporters: Array) -> None:
        nodes = nodes[nodes < len(self.pairs)]
        self.segments[nodes] = self.pairs[nodes] = self.reporters[reporters[reporters < len(self.reporters)]] = 0
        self.pairs[np.isin(self.pairs["reporter"], reporters)] = 0


@compiled(error_model="numpy")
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
            if np.isnan(logs[i, field]):
                continue
            pair, own = pairs[nodes[i, -1], field], overall[reporter, field]
            scopes = Scopes(segments[nodes[i, segment_level], field], pair, own, feed[field])
            was_overall, was_in_pair = own.shift != 0, pair.shift != 0 or pair.stale
            learning[i, field] = _judge(scopes, logs[i, field], reporter, serials[i], lateness[i], field, move)
            ended = own.shift == 0 and (was_overall or (was_in_pair and pair.shift == 0 and not pair.stale))
            if ended and _all_ended(pairs, overall, reporter, field if was_overall else -1):
                move.kind = max(move.kind, ENDED)


@step
def _judge(scopes: Scopes, value: float, reporter: int, serial: int, lateness: int, field: int, move: Record) -> int:
    """Place one value in its runs, report any move, and say how it may be learned."""
    segment, pair, own, _ = scopes
    if pair.count == 0:
        pair.reporter, pair.centre, pair.epoch = reporter, own.centre if segment.count else 0.0, segment.epoch
    if pair.epoch != segment.epoch:
        pair.epoch, pair.settling, pair.sum = segment.epoch, TO_SETTLE, 0
    repeated = note_repeat(segment, pair, value)
    accepted = pair.accepted + own.accepted
    expected = segment.centre + pair.centre + accepted
    spread = pair.spread if pair.count >= FEWEST else max(pair.spread, segment.spread)
    spread = max(spread, NARROWEST_BACKDATED if lateness else NARROWEST)
    residual = value - expected if segment.count >= FEWEST else 0.0
    # Copies of one amount are one trade in pieces, and weak evidence.
    deviation = Deviation(residual, spread, 0.25 if repeated and spread > TIGHT else 1.0, serial)

    if pair.stale:
        _report(move, STALE, field, pair, residual, expected, spread)
        return WITHHOLD
    if own.shift == 0:
        _look_for_shift(scopes, deviation)
    shifted = own if own.shift != 0 else pair
    if shifted.shift != 0:
        if segment.count < FEWEST:
            return WITHHOLD
        if not still_shifted(shifted, residual):
            return JUDGE
        _report(move, SHIFT, field, shifted, shifted.shift, expected, spread)
        return WITHHOLD
    if _market_moved(scopes, deviation, reporter):
        _report(move, MARKET, field, segment, segment.size, expected, spread)
        return TRUST
    return _learn(scopes, value - accepted, residual / spread, lateness == IN_BULK)


@step
def _alone(scopes: Scopes) -> bool:
    return scopes.segment.count - scopes.pair.count < FEWEST // 2


@step
def _look_for_shift(scopes: Scopes, deviation: Deviation) -> None:
    segment, pair, own, feed = scopes
    if own.count >= 2 * FEWEST and segment.count >= FEWEST and not _alone(scopes):
        extend_run(own, feed, deviation)
        if tripped(own) and abs(own.size) > GROSS:
            peers_too = peers_share(own, feed) > 0.5 or (pair.sum != 0 and peers_share(pair, segment) > 0.5)
            if not peers_too:
                own.shift, own.recovery, own.sum, segment.sum = own.size, 0, 0, 0
                return
    if pair.shift == 0:
        extend_run(pair, segment, deviation)
        if tripped(pair) and not _alone(scopes) and _stands_apart(pair, segment):
            pair.shift, pair.recovery, pair.sum, segment.sum = pair.size, 0, 0, 0


@step
def _stands_apart(pair: Record, segment: Record) -> bool:
    size = abs(pair.size)
    if segment.spread > TIGHT:
        undoes_a_move = abs(pair.size + segment.stepped) < abs(segment.stepped) / 2
        if size < GROSS_IN_ONE_SEGMENT or pair.count - pair.length < 2 * FEWEST or undoes_a_move:
            return False
    witnesses = segment.steady - pair.steady - pair.peers_steady
    peers = segment.count - pair.count - pair.peers_count
    return not peers_share(pair, segment) > 0.3 and (size > GROSS or witnesses >= max(WITNESSES, peers / 2))


@step
def _market_moved(scopes: Scopes, deviation: Deviation, reporter: int) -> bool:
    """Extend the segment's run. If several reporters are in it, or there are no others, move the centre there."""
    segment = scopes.segment
    z = deviation.residual / deviation.spread
    extend_run(segment, segment, deviation)
    if abs(z) <= FAR:
        return False
    for track in scopes:
        track.moved += 1 if z > 0 else -1
    segment.switches += reporter != segment.reporter and segment.length > 1
    segment.reporter = reporter
    if not (tripped(segment) and (_alone(scopes) or segment.switches >= 3 or segment.length >= LONGEST_WAIT)):
        return False
    segment.centre, segment.stepped = segment.centre + segment.size, segment.size
    segment.epoch, segment.sum, scopes.own.sum = segment.epoch + 1, 0, 0
    return True


@step
def _learn(scopes: Scopes, value: float, z: float, in_bulk: bool) -> int:
    segment, pair, own, _ = scopes
    suspect = max(abs(segment.sum), abs(pair.sum), abs(own.sum)) >= SUSPECT and abs(z) > SLACK
    offset = value - segment.centre
    steady = abs(offset) <= FAR * max(segment.spread, NARROWEST)
    if segment.count == 0:
        segment.centre = value
    elif not suspect:
        if not in_bulk or segment.count < FEWEST:
            nudge(segment, offset, max(1 / (segment.count + 1), 1 / 32), segment.count >= FEWEST)
        if pair.count < 2:
            pair.spread = segment.spread
        nudge(pair, offset - pair.centre, max(1 / (pair.count + 4), 1 / 64), pair.count >= FEWEST)
        if segment.count >= FEWEST:
            nudge(own, offset - own.centre, max(1 / (own.count + 4), 1 / 256), own.count >= FEWEST)
    for track in scopes:
        track.count += 1
        track.steady += steady
    if pair.settling and abs(z) < 3:
        pair.settling -= 1
        return TRUST
    return WITHHOLD if suspect else JUDGE


@step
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


@step
def _report(move: Record, kind: int, field: int, run: Record, size: float, expected: float, spread: float) -> None:
    bit = np.uint64(1) << np.uint64(field)
    if kind == move.kind and abs(size - move.size) < 0.3 * abs(size):
        move.fields |= bit
    elif kind > move.kind:
        move.kind, move.field, move.fields, move.size, move.expected = kind, field, bit, size, expected
        move.spread, move.scatter, move.values, move.since = spread, run.spread, run.length, run.since

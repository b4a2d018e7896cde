"""Counts how often cells like each of a record's were later corrected.

Each cell becomes a token: empty, a label, a number's sign and size, or a date's distance from the event. For each
column and token, the new trades `seen` and those found `wrong` there are counted in seven groups, from the whole feed
down to one reporter's records of the very same kind. A small group leans on a wider one. The shares are blended, and
a small logistic model on the record's other cells then mends what the counts keep getting wrong.
"""

import math
from typing import NamedTuple

import numpy as np

from oddlot._detectors.compiling import compiled, step
from oddlot._detectors.state import Array, Record
from oddlot._monitor.actions import ORDINARY
from oddlot._monitor.cells.constants import LABEL, NUMBER, TIME
from oddlot._monitor.trades.compact import KIND_BITS, KIND_MASK, number_of
from oddlot._monitor.trades.linking import MOST_COLUMNS, Held

# After the first two, each group is part of the reporter's records. FILLED: those that fill the same columns. FLAGS:
# with the same flags too. LIKE: in the same segment too. EXACT: with the very same cell too, not just its token.
FEED, REPORTER, SEGMENT, FILLED, FLAGS, LIKE, EXACT = range(7)
GROUPS = 7
LEANS_ON = np.array([FEED, FEED, REPORTER, REPORTER, FILLED, SEGMENT, REPORTER])
BLEND = np.array([0, 0, 0.15, 0, 0.35, 0.25, 0.25])  # Of the groups' log odds.
PRIOR = 3.0  # The wider group counts as so many records.
HALF_LIFE = 40_000  # New trades. Counts fade, because a sender that has mended its system stops making the error.
LOWEST_SHARE, HIGHEST_SHARE = 0.001, 0.98
WORTH_BLENDING = 0.005
WORTH_MENDING = -4.0  # Log odds.
LEARNING_RATE, FEWEST_CELLS = 0.16, 32  # The rate is shared among a record's cells.
MOST_FLAG_VALUES = 12  # A column with no more tokens is a flag.
MOST_CODE_VALUES = 30  # In a column with no more values, a number is a code and its size means nothing.
FEWEST_PRECEDENTS = 2.5  # Three, faded a little.

COUNT_BITS, MODEL_BITS, FIX_BITS = 20, 18, 16  # The sizes of the three hashed tables.
SEEN, WRONG = 0, 1
RESCALE_AT = 16 * HALF_LIFE
MOST_VOTES = 64
DELAY_BINS = 32  # Powers of two of a second.
_ANY_RECORD, _ANY_FILLED = np.uint64(1), np.uint64(2)  # In a token's place.

KNOWN = np.dtype(
    [
        ("codes", "u4", MOST_CODE_VALUES),
        ("tokens", "u8", MOST_FLAG_VALUES),
        ("code_count", "i4"),
        ("token_count", "i4"),
        ("was_wrong", "?"),
    ],
    align=True,
)
FIX = np.dtype([("key", "u8"), ("code", "u4"), ("kind", "u1"), ("lead", "i1"), ("votes", "i1")], align=True)
PROGRESS = np.dtype([("counted", "i8"), ("scaled_at", "i8"), ("changes", "i8")])
RISK = np.dtype(
    [
        ("risk", "f8"),
        ("wrong", "f4"),  # In the group that is the best evidence.
        ("seen", "f4"),
        ("column", "i2"),
        ("fix_kind", "i1"),  # What the cell is usually corrected to, or -1.
        ("fix_code", "u4"),
        ("delay_bin", "i1"),  # Of the reporter's median time to correct.
    ],
    align=True,
)


class Tables(NamedTuple):
    counts: Array  # [slot, SEEN or WRONG]. Counts fade because each new trade weighs more than the last.
    model: Array
    fixes: Array
    known: Array  # By column.
    delays: Array  # [reporter, bin]
    progress: Array


@compiled(error_model="numpy")
def follow(tables: Tables, held: Held, start: int, first: int, reporters: Array, changes: Array, risks: Array) -> None:
    """Judge the remembered records from `first` on, and count those from `start` on. `reporters` begins at `first`."""
    counts, known, progress = tables.counts, tables.known, tables.progress[0]
    groups = np.zeros(GROUPS, np.uint64)
    cells = np.zeros((MOST_COLUMNS, 2), np.uint64)  # The token and the exact cell of the record in hand; 0 if empty.
    shares, taught = np.zeros((GROUPS, 3)), 0
    for place in range(start, held.totals[0].records):
        record = held.records[place]
        if record.action == ORDINARY:
            progress.counted += 1
            if progress.counted - progress.scaled_at > RESCALE_AT:
                counts *= np.float32(0.5 ** (RESCALE_AT / HALF_LIFE))
                progress.scaled_at += RESCALE_AT
            record.counted, record.risky_column = progress.counted, -1
            _lay_out(held, record, known, cells)
            _name_groups(record, groups)
            weight = _weight(record, progress)
            if progress.changes:
                risk = risks[place - first]
                _judge(tables, held, record, groups, cells, weight, shares, risk)
                if risk.wrong:
                    _note_habits(tables, record, cells[risk.column, 1], reporters[place - first], risk)
            _count(counts, held, record, known, groups, cells, weight)
        while taught < len(changes) and changes[taught].at == place:
            change = changes[taught]
            if taught == 0 or changes[taught - 1].at != place:
                seconds = max(change.delay * 1e-6, 1.0)
                tables.delays[reporters[place - first], min(int(math.log2(seconds)), DELAY_BINS - 1)] += 1
            if held.records[change.original].counted:
                _learn(tables, held, change, groups)
            taught += 1


@step
def _mixed(first: np.uint64, second: np.uint64) -> np.uint64:
    key = (first ^ second) * np.uint64(0x9E3779B97F4A7C15)
    return key ^ (key >> np.uint64(29))


@step
def _slot(group: np.uint64, key: np.uint64, bits: int) -> np.uint64:
    return (group ^ key) * np.uint64(0xD6E8FEB86659FD93) >> np.uint64(64 - bits)


@step
def _key(column: int, token: np.uint64) -> np.uint64:
    return (token << np.uint64(12) | np.uint64(column)) * np.uint64(0x9E3779B97F4A7C15)


@step
def _weight(record: Record, progress: Record) -> float:
    return 2.0 ** ((record.counted - progress.scaled_at) / HALF_LIFE)


@step
def _exact(kind: int, code: np.uint32) -> np.uint64:
    """A time counts as its day."""
    content = np.uint64(np.int64(number_of(code)) & 0xFFFFFFFF) if kind == TIME else np.uint64(code)
    return np.uint64(kind) << np.uint64(32) | content


@step
def _token(kind: int, code: np.uint32, day: int, known: Record) -> np.uint64:
    if kind <= LABEL or (kind == NUMBER and known.code_count <= MOST_CODE_VALUES):
        return _exact(kind, code)
    if kind == NUMBER:  # Two decades to a step.
        size = math.floor(math.log10(min(max(abs(number_of(code)), 1e-40), 1e40)) / 2)
        size += 100 if number_of(code) > 0 else 200
    else:  # Steps that grow about threefold.
        days = math.floor(number_of(code)) - day
        size = math.ceil(math.log2(abs(days) + 1) / 1.5) + (100 if days >= 0 else 200)
    return np.uint64(4 + kind) << np.uint64(32) | np.uint64(size)


@step
def _distinct(seen: Array, count: int, value: np.uint64) -> int:
    """Add to a small set, and return its size. That stops at one more than it can hold."""
    if count > len(seen):
        return count
    for i in range(count):
        if seen[i] == value:
            return count
    if count < len(seen):
        seen[count] = value
    return count + 1


@step
def _lay_out(held: Held, record: Record, known: Array, cells: Array) -> None:
    filled = flags = np.uint64(0)
    for cell in range(record.start, record.start + record.size):
        slot, kind, code = held.heads[cell] >> KIND_BITS, held.heads[cell] & KIND_MASK, held.codes[cell]
        column = known[slot]
        if kind == NUMBER:
            column.code_count = _distinct(column.codes, column.code_count, np.uint64(code))
        token = _token(kind, code, record.day, column)
        column.token_count = _distinct(column.tokens, column.token_count, token)
        cells[slot, 0], cells[slot, 1] = token, _exact(kind, code)
        filled = _mixed(filled, _key(slot, _ANY_FILLED))
        flags = _mixed(flags, _key(slot, token if column.token_count <= MOST_FLAG_VALUES else _ANY_FILLED))
    record.filled, record.flags = filled >> np.uint64(32), flags >> np.uint64(32)


@step
def _name_groups(record: Record, groups: Array) -> None:
    groups[FEED], groups[REPORTER] = 0, _mixed(record.reporter, np.uint64(REPORTER))
    groups[SEGMENT] = _mixed(groups[REPORTER], _key(SEGMENT, np.uint64(record.segment)))
    groups[FILLED] = _mixed(groups[REPORTER], _key(FILLED, np.uint64(record.filled)))
    groups[FLAGS] = _mixed(groups[REPORTER], _key(FLAGS, np.uint64(record.flags)))
    groups[LIKE] = _mixed(groups[SEGMENT], groups[FLAGS])
    groups[EXACT] = _mixed(groups[LIKE], np.uint64(EXACT))


@step
def _own_groups(token: np.uint64, exact: np.uint64, known: Record) -> int:
    """In how many groups a cell is counted. In the others every record has that same cell, so their size serves."""
    if token == 0:
        return FILLED
    return FLAGS if known.token_count <= MOST_FLAG_VALUES and token == exact else GROUPS


@step
def _count(counts: Array, held: Held, record: Record, known: Array, groups: Array, cells: Array, weight: float) -> None:
    """Count the record, and clear `cells`. Empty cells are the records less the filled ones, so they take no work."""
    for group in range(GROUPS):
        counts[_slot(groups[group], _ANY_RECORD, COUNT_BITS), SEEN] += weight
    for cell in range(record.start, record.start + record.size):
        slot = held.heads[cell] >> KIND_BITS
        token, exact = cells[slot, 0], cells[slot, 1]
        for group in range(FILLED):
            counts[_slot(groups[group], _key(slot, _ANY_FILLED), COUNT_BITS), SEEN] += weight
        for group in range(_own_groups(token, exact, known[slot])):
            counts[_slot(groups[group], _key(slot, exact if group == EXACT else token), COUNT_BITS), SEEN] += weight
        cells[slot, 0] = cells[slot, 1] = 0


@step(error_model="numpy")
def _judge(
    tables: Tables, held: Held, record: Record, groups: Array, cells: Array, weight: float, shares: Array, risk: Record
) -> None:
    counts, best = tables.counts, -np.inf
    for group in range(GROUPS):
        shares[group, 2] = counts[_slot(groups[group], _ANY_RECORD, COUNT_BITS), SEEN]
    risk.risk = 0.0
    for slot in range(MOST_COLUMNS):
        known, token, exact = tables.known[slot], cells[slot, 0], cells[slot, 1]
        if slot >= held.totals[0].columns:
            break
        if not known.was_wrong or counts[_slot(groups[FEED], _key(slot, token), COUNT_BITS), WRONG] == 0:
            continue
        own, highest, evidence, evident_wrong, evident_seen = _own_groups(token, exact, known), 0.0, 0.0, 0.0, 0.0
        for group in range(GROUPS):
            at = _slot(groups[group], _key(slot, exact if group == EXACT else token), COUNT_BITS)
            wrong, seen = counts[at, WRONG], counts[at, SEEN] if group < own else shares[group, 2]
            if token == 0 and group < own:
                seen = shares[group, 2] - counts[_slot(groups[group], _key(slot, _ANY_FILLED), COUNT_BITS), SEEN]
            seen = max(seen, wrong)
            wider = shares[LEANS_ON[group], 0] if group else 0.0
            share = shares[group, 0] = (wrong + PRIOR * weight * wider) / (seen + PRIOR * weight)
            highest = max(highest, share) if group >= FLAGS else share
            if group == REPORTER and wrong == 0 and share < WORTH_BLENDING:
                break
            if group and wrong >= FEWEST_PRECEDENTS * weight and wrong / (seen + PRIOR * weight) > evidence:
                evidence, evident_wrong, evident_seen = wrong / (seen + PRIOR * weight), wrong, seen
        if highest < WORTH_BLENDING:
            if best == -np.inf and highest > risk.risk:
                risk.risk, risk.column = highest, slot
            continue
        odds = 0.0
        for group in range(GROUPS):
            if BLEND[group]:
                share = min(max(shares[group, 0], LOWEST_SHARE), HIGHEST_SHARE)
                odds += BLEND[group] * math.log(share / (1 - share))
        if odds > best:
            best, risk.column, risk.wrong, risk.seen = odds, slot, evident_wrong / weight, evident_seen / weight
    if best > WORTH_MENDING:
        record.risky_column = risk.column
        best += _nudge_model(tables.model, held, record, 0.0)
        _nudge_model(tables.model, held, record, -1 / (1 + math.exp(-best)))  # As if right, until it is corrected.
    if best > -np.inf:
        risk.risk = 1 / (1 + math.exp(-best))


@step
def _nudge_model(model: Array, held: Held, record: Record, error: float) -> float:
    """Move the weights of a record's cells, for its risky column, and return what they added up to."""
    group, total = _mixed(record.reporter, np.uint64(record.risky_column)), 0.0
    change = error * LEARNING_RATE / max(record.size, FEWEST_CELLS)
    for cell in range(record.start, record.start + record.size):
        exact = _exact(held.heads[cell] & KIND_MASK, held.codes[cell])
        at = _slot(group, _key(held.heads[cell] >> KIND_BITS, exact), MODEL_BITS)
        total += model[at]
        model[at] += change
    return total


@step
def _learn(tables: Tables, held: Held, change: Record, groups: Array) -> None:
    original, progress, known = held.records[change.original], tables.progress[0], tables.known[change.column]
    token = _token(int(change.old_kind), change.old_code, original.day, known)
    exact = _exact(int(change.old_kind), change.old_code)
    known.was_wrong, progress.changes = True, progress.changes + 1
    _name_groups(original, groups)
    for group in range(GROUPS):
        key = _key(change.column, exact if group == EXACT else token)
        tables.counts[_slot(groups[group], key, COUNT_BITS), WRONG] += _weight(original, progress)
    if change.column == original.risky_column:
        _nudge_model(tables.model, held, original, 0.5 ** ((progress.counted - original.counted) / HALF_LIFE))
    for group in (REPORTER, SEGMENT):
        key = _key(change.column, exact)
        _vote(tables.fixes[_slot(groups[group], key, FIX_BITS)], groups[group] ^ key, change)


@step
def _vote(fix: Record, key: np.uint64, change: Record) -> None:
    """Boyer and Moore's majority vote on what a cell is corrected to."""
    if fix.key != key:
        fix.key, fix.lead, fix.votes = key, 0, 0
    if fix.lead == 0:
        fix.kind, fix.code = change.kind, change.code
    fix.lead += 1 if fix.kind == change.kind and fix.code == change.code else -1
    fix.votes += 1
    if fix.votes == MOST_VOTES:
        fix.lead, fix.votes = fix.lead // 2, MOST_VOTES // 2


@step
def _note_habits(tables: Tables, record: Record, exact: np.uint64, reporter: int, risk: Record) -> None:
    """What the reporter usually corrects this cell to, and how soon."""
    key, group = _key(risk.column, exact), _mixed(record.reporter, np.uint64(REPORTER))
    for each in (group, _mixed(group, _key(SEGMENT, np.uint64(record.segment)))):
        fix = tables.fixes[_slot(each, key, FIX_BITS)]
        if fix.key == each ^ key and fix.votes > 1:
            is_usual = 2 * fix.lead > fix.votes  # The leader has at least as many votes as its lead.
            risk.fix_kind, risk.fix_code = fix.kind if is_usual else -1, fix.code
    delays, below = tables.delays[reporter], 0
    half = delays.sum() / 2
    for delay_bin in range(DELAY_BINS):
        risk.delay_bin, below = delay_bin, below + delays[delay_bin]
        if below >= half:
            break

"""The kernels that add records to the memory, tie each amendment to its trade, and see what a correction changed."""

from typing import NamedTuple

import numpy as np

from oddlot._detectors.arrays import Codes, Hashes, Mask, Serials, Times
from oddlot._detectors.compiling import compiled, step
from oddlot._detectors.state import Array, Record
from oddlot._monitor.actions import CORRECTS, IGNORED, MODIFIES, ORDINARY
from oddlot._monitor.cells.constants import EMPTY, LABEL, TIME
from oddlot._monitor.trades.compact import (
    KIND_BITS,
    KIND_MASK,
    MICROSECONDS_IN_A_DAY,
    code_of,
    number_of,
    really_differ,
)

MOST_COLUMNS = 1_024
BUCKETS = 1 << 19
BY_ID, BY_TRADE = 0, 1  # The two indexes. Only amendments are in the second.
LONGEST_SEARCH = 64  # Records, so that a million records under one id cannot stall the monitor.
ANYONE = np.uint64(0)
NEARLY_ALL, SELDOM, HARDLY_ANY = 0.9, 0.3, 0.02
ACTIONS = IGNORED  # Ignored records are not remembered.
FEWEST_MODIFICATIONS = 20
STAMP_DAYS = 2  # A time this near the feed's clock may just say when the message was sent,
LONG_WEEKEND_DAYS = 5  # and the clock is this far behind a daily file's first records at most.
FEWEST_TO_SEEM_UNIQUE = 20

RECORD = np.dtype(
    [
        ("id", "u8"),
        ("trade", "u8"),  # The id of the trade's first record.
        ("reporter", "u8"),
        ("owner", "u8"),  # The reporter of that first record, or ANYONE if it is not known.
        ("serial", "i8"),
        ("arrived", "i8"),  # By the feed's clock.
        ("start", "i8"),  # Where its cells begin.
        ("segment", "u4"),
        ("day", "i4"),  # Of its own time.
        ("size", "i2"),  # Its filled cells.
        ("action", "i1"),
        ("has_root", "?"),  # Its trade's first record came before it.
        ("corrected", "?"),
        # What `precedent` notes of a new trade.
        ("risky_column", "i2"),
        ("counted", "i8"),
        ("filled", "u4"),
        ("flags", "u4"),
    ],
    align=True,
)
COLUMN = np.dtype(
    [
        ("key", "u8"),
        ("filled", "i8", ACTIONS),  # Records, by action.
        # Of the corrections that met their original: those that fill it, with about the present time, with a new label.
        ("in_compared", "i8"),
        ("stamps", "i8"),
        ("relabelled", "i8"),
        # In new trades: its first and latest codes, and whether one has ever repeated either.
        ("first", "u4"),
        ("latest", "u4"),
        ("repeats", "?"),
    ],
    align=True,
)
TOTALS = np.dtype(
    [("records", "i8"), ("cells", "i8"), ("columns", "i8"), ("of_action", "i8", ACTIONS), ("compared", "i8")]
)
CHANGE = np.dtype(
    [
        ("at", "i4"),  # The later of the two records, like the next by its place in the memory.
        ("original", "i4"),
        ("delay", "i8"),  # Microseconds.
        ("column", "i2"),
        ("old_kind", "u1"),
        ("kind", "u1"),
        ("old_code", "u4"),
        ("code", "u4"),
    ],
    align=True,
)


class Held(NamedTuple):
    """The memory, as kernels take it."""

    records: Array
    heads: Array  # For each cell: its column and kind.
    codes: Array
    columns: Array
    totals: Array
    newest: Array  # [index, bucket]; a record's place, or -1.
    previous: Array  # [record, index]; the one before it in its bucket.


class Incoming(NamedTuple):
    """A chunk. The last two have an entry for each column to remember, in the order of their keys."""

    wanted: Mask
    ids: Hashes
    references: Hashes
    reporters: Hashes
    segments: Hashes
    actions: Codes
    serials: Serials
    now: Times
    days: Array
    kinds: Array
    contents: Hashes
    sources: Array  # Its place in `kinds` and `contents`.
    keys: Hashes


@compiled
def remember(held: Held, incoming: Incoming, slots: Array, places: Array, changes: Array) -> int:
    """Fill in each record's place in the memory, and return how many `changes` there were."""
    records, heads, codes, columns, totals = held.records, held.heads, held.codes, held.columns, held.totals[0]
    kinds, contents, sources = incoming.kinds, incoming.contents, incoming.sources
    changed, old = 0, np.zeros((MOST_COLUMNS, 2), np.uint32)
    for row in range(len(places)):
        if not incoming.wanted[row]:
            continue
        place = places[row] = totals.records
        record, end, is_new = records[place], totals.cells, incoming.actions[row] == ORDINARY
        record.id, record.reporter, record.action = incoming.ids[row], incoming.reporters[row], incoming.actions[row]
        record.serial, record.arrived, record.day = incoming.serials[row], incoming.now[row], incoming.days[row]
        record.segment, record.start = incoming.segments[row] >> np.uint64(32), end
        for i in range(len(sources)):
            kind = kinds[row, sources[i]]
            if kind == EMPTY:
                continue
            if slots[i] < 0:  # Numbering a column at its first filled cell makes batches irrelevant.
                if totals.columns == MOST_COLUMNS:
                    continue
                slots[i], columns[totals.columns].key = totals.columns, incoming.keys[i]
                totals.columns += 1
            heads[end], codes[end] = slots[i] << KIND_BITS | kind, code_of(kind, contents[row, sources[i]])
            _tally(columns[slots[i]], record.action, codes[end])
            end += 1
        record.size, totals.cells = end - record.start, end
        totals.records += 1
        totals.of_action[record.action] += 1

        record.trade, record.owner, record.has_root = record.id, record.reporter, is_new
        original, correction = place, place
        if is_new:
            correction = _early_correction(held, record)
        else:
            original = _link(held, record, incoming.references[row])
        _index(held, place)
        if min(original, correction) >= 0 and records[correction].action == CORRECTS:
            changed = _compare(held, original, correction, old, changes, changed)
    return changed


@compiled
def index_all(held: Held) -> None:
    held.newest[:] = -1
    for place in range(held.totals[0].records):
        _index(held, place)


@compiled
def amendments_before(held: Held, trade: np.uint64, serial: int) -> Array:
    """The places of a trade's amendments that came before a record, the latest first."""
    found, count, searched = np.empty(LONGEST_SEARCH, np.int32), 0, 0
    place = held.newest[BY_TRADE, _bucket(trade)]
    while place >= 0 and searched < LONGEST_SEARCH:
        record = held.records[place]
        if record.serial < serial:
            found[count] = place
            count, searched = count + (record.trade == trade), searched + 1
        place = held.previous[place, BY_TRADE]
    return found[:count]


@step
def _tally(column: Record, action: int, code: np.uint32) -> None:
    if action == ORDINARY and not column.repeats:
        if column.filled[ORDINARY] == 0:
            column.first = code
        else:
            column.repeats = code == column.first or code == column.latest
        column.latest = code
    column.filled[action] += 1


@step
def _bucket(key: np.uint64) -> int:
    return int((key * np.uint64(0xD6E8FEB86659FD93) >> np.uint64(40)) & np.uint64(BUCKETS - 1))


@step
def _index(held: Held, place: int) -> None:
    record = held.records[place]
    for index in range(1 if record.action == ORDINARY else 2):
        bucket = _bucket(record.id if index == BY_ID else record.trade)
        held.previous[place, index], held.newest[index, bucket] = held.newest[index, bucket], place


@step
def _link(held: Held, record: Record, reference: np.uint64) -> int:
    """Give an amendment its trade, and return the place of the record that it amends, or -1.

    Both sides of a trade may use one id, so a record that amends its own id speaks for its reporter alone.
    """
    may_be_anothers = reference != record.id or record.reporter == ANYONE
    found, place = -1, held.newest[BY_ID, _bucket(reference)]
    for _ in range(LONGEST_SEARCH):
        if place < 0:
            break
        other = held.records[place]
        if other.id == reference and other.reporter == record.reporter:
            found = place
            break
        if other.id == reference and may_be_anothers and found < 0:
            found = place
        place = held.previous[place, BY_ID]
    if found < 0:
        record.trade, record.owner = reference, ANYONE if may_be_anothers else record.reporter
    else:
        amended = held.records[found]
        record.trade, record.owner, record.has_root = amended.trade, amended.owner, amended.has_root
    return found


@step
def _early_correction(held: Held, record: Record) -> int:
    place = held.newest[BY_TRADE, _bucket(record.id)]
    for _ in range(LONGEST_SEARCH):
        if place < 0:
            break
        other = held.records[place]
        if other.trade == record.id and not other.has_root and other.action == CORRECTS and other.id != record.id:
            return place
        place = held.previous[place, BY_TRADE]
    return -1


@step
def _compare(held: Held, original: int, correction: int, old: Array, changes: Array, changed: int) -> int:
    """Add to `changes` what an original's first correction changed. `old` is working space, and is left clear."""
    before, after, totals = held.records[original], held.records[correction], held.totals[0]
    if before.corrected:
        return changed
    before.corrected, totals.compared = True, totals.compared + 1
    for cell in range(before.start, before.start + before.size):
        old[held.heads[cell] >> KIND_BITS, 0] = held.heads[cell] & KIND_MASK
        old[held.heads[cell] >> KIND_BITS, 1] = held.codes[cell]
    # Its own cells come first. Then come those of the original that it lacks.
    for i in range(after.size + before.size):
        is_own = i < after.size
        cell = after.start + i if is_own else before.start + i - after.size
        slot = held.heads[cell] >> KIND_BITS
        column, old_kind, old_code = held.columns[slot], int(old[slot, 0]), old[slot, 1]
        kind, code = (held.heads[cell] & KIND_MASK, held.codes[cell]) if is_own else (EMPTY, np.uint32(0))
        old[slot, 0] = old[slot, 1] = 0
        column.in_compared += is_own
        if kind == TIME and old_kind == TIME and number_of(code) >= number_of(old_code):
            ahead = number_of(code) - after.arrived / MICROSECONDS_IN_A_DAY
            column.stamps += -STAMP_DAYS < ahead < (STAMP_DAYS if code == old_code else LONG_WEEKEND_DAYS)
        column.relabelled += kind == LABEL and old_kind == LABEL and code != old_code
        is_left_out = not is_own and is_sparse(after.size, before.size)
        if really_differ(old_kind, old_code, kind, code) and not is_left_out and not _about_message(column, totals):
            change = changes[changed]
            change.at, change.original, change.column = max(original, correction), original, slot
            change.old_kind, change.old_code, change.kind, change.code = old_kind, old_code, kind, code
            change.delay = max(after.arrived - before.arrived, 0) if before.arrived > 0 else 0
            changed += 1
    return changed


@step
def is_sparse(size: int, originals_size: int) -> bool:
    """Some senders fill in only what has changed. Then an empty cell says nothing."""
    return 2 * size < originals_size


@step
def _about_message(column: Record, totals: Record) -> bool:
    """Whether the column describes the message and not the trade, so that a correction changes it by nature."""
    in_new_trades = column.filled[ORDINARY] / max(totals.of_action[ORDINARY], 1)
    in_modifications = column.filled[MODIFIES] / max(totals.of_action[MODIFIES], FEWEST_MODIFICATIONS)
    in_corrections = column.filled[CORRECTS] / totals.of_action[CORRECTS]
    is_unique = not column.repeats and column.filled[ORDINARY] >= FEWEST_TO_SEEM_UNIQUE
    return (
        in_new_trades == 0
        or (in_new_trades >= NEARLY_ALL and column.in_compared <= HARDLY_ANY * totals.compared)
        or (in_modifications >= 1 - HARDLY_ANY and in_corrections <= SELDOM and in_new_trades < NEARLY_ALL)
        or column.stamps >= NEARLY_ALL * totals.compared
        or (is_unique and column.relabelled >= NEARLY_ALL * totals.compared)
    )

"""Follows how each reporter fills each column: whether it does, in which form, and with which codes.

All three are judged alike. Something that the reporter has often sent is gone when it has been missing for far longer
than ever before, both in records and in hours of work. The hours matter because real feeds come in bursts of one
product, which may lack a column for thousands of records.
"""

from typing import NamedTuple

import numpy as np

from oddlot._detectors.compiling import compiled, step
from oddlot._detectors.state import Array, Record
from oddlot._monitor.cells.constants import EMPTY, LABEL, NUMBER
from oddlot._monitor.clock import HOUR

DAY = 24 * HOUR
FEWEST_SEEN = 100  # Before that, nothing is usual.
FEWEST_EMPTY, FEWEST_IN_OTHER_FORM = 50, 20
# A few cells of "n/a" prove nothing if another reporter's cells can be read.
FEWEST_NEVER_READ, FEWEST_NEVER_READ_OF_ONE = 5, 30
BEYOND_USUAL_RECORDS, BEYOND_USUAL_HOURS = 10, 3  # Times the longest absence so far.
OFTEN, NEARLY_ALWAYS = 0.2, 0.95  # Shares of the records that fill a column.
MOST_CODES = 48  # A column with more holds names or amounts.
LARGEST_NUMERIC_CODE = 1e6

# The places in a track's row of `sightings`. Those from FIRST_CODE hold its commonest codes.
FILLED, FORM, FIRST_CODE, SIGHTINGS = 0, 1, 2, 14
# What a column is to the configuration.
OTHER, MUST_BE_READABLE, REPORTER = range(3)
# Changes. The first three last until the column is as it was.
NONE, EMPTIED, UNREADABLE, NEVER_READABLE, NEW_SYMBOL, NEW_CODE = range(6)
# Events.
BEGINS, GOES_ON, ENDS, BECOMES_USUAL = range(4)

SIGHTING = np.dtype(
    [
        ("code", "u8"),
        ("count", "i8"),
        ("first", "i8"),  # Among the reporter's records for FILLED, and among the filled cells for the others,
        ("last", "i8"),  # like this.
        ("at", "i8"),  # The feed's clock at the last.
        ("hour", "i4"),  # The reporter's hours of work until then.
        ("longest", "i4"),  # The longest absence, in records,
        ("longest_hours", "i4"),  # and in hours of work.
        ("is_new", "?"),  # A code that was never used before `first`.
    ],
    align=True,
)
TRACK = np.dtype(
    [
        ("dropped", "u8"),  # A bit for each code that no longer has a place.
        ("symbols", "u8"),  # A bit for each symbol that was used before the usual form's present absence,
        ("new_symbols", "u8"),  # and within it.
        ("codes", "i2"),  # How many have been given a place.
        ("latest", "i1"),  # The place of the last code.
        ("change", "i1"),
        ("has_moved", "?"),
    ],
    align=True,
)
SENDER = np.dtype([("records", "i8"), ("clock_hour", "i8"), ("hours", "i8")], align=True)
COLUMN = np.dtype([("filled_at", "i8"), ("was_read", "?")], align=True)


class Event(NamedTuple):
    what: int
    change: int
    row: int
    sender: int
    column: int
    records: int
    until: int
    among: int  # Of how many the missing thing was a part.
    gone: Record  # Its SIGHTING.


EVENT = np.dtype([*((name, "i8") for name in Event._fields[:-1]), ("gone", SIGHTING)])


class Arrays(NamedTuple):
    """The state. A sender is a reporter's slot plus one, or 0 for the whole feed."""

    senders: Array
    columns: Array
    track_of: Array  # By sender and column. Track 0 stands for none.
    tracks: Array
    sightings: Array


class Sheet(NamedTuple):
    """A chunk. `places` and `roles` go by the state's columns."""

    kinds: Array
    hashes: Array
    symbols: Array
    places: Array  # In the matrices, or -1.
    roles: Array
    senders: Array  # -1 for a record that does not count.
    now: Array


@compiled
def first_filled(kinds: Array, senders: Array, places: Array) -> Array:
    """For each of some columns, the first row that counts and fills it, or -1."""
    firsts = np.full(len(places), -1)
    for i in range(len(places)):
        for row in range(len(kinds)):
            if kinds[row, places[i]] != EMPTY and senders[row] >= 0:
                firsts[i] = row
                break
    return firsts


@compiled(_nrt=False)  # Counting references to the arrays would cost more than the work.
def follow(
    state: Arrays, sheet: Sheet, start: int, free: Array, may_grow: bool, events: Array, told: Array
) -> tuple[int, int]:
    """Go on from the row `start` while there is room for a row's events and, if more can be had, for its tracks.

    `free` lists unused tracks, and `told` is room for the place of each track's latest event, all -1.
    Returns the row that was reached and the number of events.
    """
    senders, columns, track_of, tracks, sightings = state
    kinds, hashes, symbols, places, roles, _, now = sheet
    numbers, count, taken = hashes.view(np.float64), 0, 0
    for row in range(start, len(kinds)):
        own, at = sheet.senders[row], now[row]
        if own < 0:
            continue
        if count + 4 * len(places) > len(events) or (may_grow and taken + len(places) > len(free)):
            return row, count
        _count_record(senders[0], at)
        _count_record(senders[own], at)
        for column in range(len(places)):
            place, role = places[column], roles[column]
            kind = kinds[row, place] if place >= 0 else EMPTY
            sender = 0 if role == REPORTER else own
            t = track_of[sender, column]
            if not t:
                if kind == EMPTY or taken == len(free):
                    continue
                t = track_of[sender, column] = free[taken]
                taken += 1
            track, filled, form = tracks[t], sightings[t, FILLED], sightings[t, FORM]
            number, hour, was = senders[sender].records, senders[sender].hours, track.change
            gone, among, once = filled, number, NONE
            if kind == EMPTY:
                if was != EMPTIED and _is_gone(filled, number, hour, FEWEST_EMPTY) and _is_missed(filled, at):
                    track.change = EMPTIED
                elif was != EMPTIED:
                    continue
            else:
                _see(filled, number, hour, at, was == EMPTIED)
                columns[column].filled_at = at
                track.change = NONE if was == EMPTIED else was
                gone, among = form, filled.count
                if role != REPORTER:
                    once = _follow_form(track, form, columns[column], role, kind, symbols[row, place], among, hour, at)
                is_code = kind == LABEL or (kind == NUMBER and _may_be_code(numbers[row, place]))
                if is_code and role == OTHER and track.codes <= MOST_CODES:
                    code = sightings[t, FIRST_CODE + track.latest]
                    if code.code != hashes[row, place] or not code.count:
                        code = sightings[t, _place_code(track, sightings[t], hashes[row, place])]
                    _see(code, among, hour, at, False)
                    if code.count == FEWEST_SEEN:
                        count = _tell(events, count, BECOMES_USUAL, NONE, row, sender, column, at, code, among)
                    if code.is_new and not track.has_moved and not code.count % (FEWEST_EMPTY // 2):
                        replaced = _replaced(sightings[t], code, among, hour)
                        if replaced and not track.change:
                            gone, once, track.has_moved = sightings[t, replaced], NEW_CODE, True
            if once:
                count = _tell(events, count, BEGINS, once, row, sender, column, at, gone, among)
                if once == NEW_SYMBOL:
                    _start_form(form, kind, symbols[row, place], among, hour, at)
            if track.change != was:
                told[t] = -1
                if was:
                    count = _tell(events, count, ENDS, was, row, sender, column, at, gone, among)
                if track.change:
                    count = _tell(events, count, BEGINS, track.change, row, sender, column, at, gone, among)
            elif was and told[t] >= 0 and events[told[t]].until // DAY == at // DAY:
                events[told[t]].records += 1
                events[told[t]].until = at
            elif was:
                told[t], count = count, _tell(events, count, GOES_ON, was, row, sender, column, at, gone, among)
    return len(kinds), count


@step(_nrt=False, forceinline=True)
def _count_record(sender: Record, at: int) -> None:
    sender.records += 1
    sender.hours += at // HOUR != sender.clock_hour
    sender.clock_hour = at // HOUR


@step(_nrt=False, forceinline=True)
def _see(seen: Record, number: int, hour: int, at: int, was_reported: bool) -> None:
    if not seen.count:
        seen.first = number
    elif was_reported:
        # An outage is no ordinary absence, but a column that keeps coming and going must stop raising incidents.
        seen.longest, seen.longest_hours = 2 * seen.longest + FEWEST_EMPTY // 5, 2 * seen.longest_hours + 1
    elif number - seen.last > 1:
        seen.longest = max(seen.longest, min(number - seen.last - 1, 2**30))
        seen.longest_hours = max(seen.longest_hours, hour - seen.hour)
    seen.count += 1
    seen.last, seen.hour, seen.at = number, hour, at


@step(_nrt=False, forceinline=True)
def _is_gone(seen: Record, number: int, hour: int, fewest: int) -> bool:
    return (
        number - seen.last >= max(fewest, BEYOND_USUAL_RECORDS * seen.longest)
        and seen.count >= FEWEST_SEEN
        and hour - seen.hour >= BEYOND_USUAL_HOURS * seen.longest_hours
    )


@step(_nrt=False, forceinline=True)
def _is_missed(filled: Record, at: int) -> bool:
    """Whether an empty column is more than a change in the mix of products."""
    share = filled.count / (filled.last - filled.first + 1)
    return share >= NEARLY_ALWAYS or (share >= OFTEN and at - filled.at >= DAY)


@step(_nrt=False, forceinline=True)
def _follow_form(
    track: Record, form: Record, column: Record, role: int, kind: int, symbol: int, number: int, hour: int, at: int
) -> int:
    """A form is a kind of cell with its symbol. Sets the track's lasting change, and returns a passing one."""
    if kind != LABEL:
        column.was_read = True
    if form.count and form.code == kind << 8 | symbol:
        _see(form, number, hour, at, track.change == UNREADABLE)
        track.symbols, track.new_symbols, track.change = track.symbols | track.new_symbols, 0, NONE
        return NONE
    if kind == LABEL and role == MUST_BE_READABLE and not form.count:
        if number >= (FEWEST_NEVER_READ_OF_ONE if column.was_read else FEWEST_NEVER_READ):
            track.change = NEVER_READABLE
        return NONE
    bit, is_gone = np.uint64(1) << np.uint64(symbol % 64), _is_gone(form, number, hour, FEWEST_IN_OTHER_FORM)
    if kind == LABEL and (is_gone or role == MUST_BE_READABLE):
        track.change = UNREADABLE if is_gone else track.change
        return NONE
    track.change, is_unused = NONE, symbol and not track.symbols & bit
    track.new_symbols |= bit
    if is_gone or (form.count < FEWEST_SEEN and number - form.last > form.count):
        track.symbols |= track.new_symbols
        if is_gone and is_unused and form.code >> 8 == NUMBER:
            return NEW_SYMBOL
        _start_form(form, kind, symbol, number, hour, at)
    return NONE


@step(_nrt=False, forceinline=True)
def _start_form(form: Record, kind: int, symbol: int, number: int, hour: int, at: int) -> None:
    form.code, form.count, form.longest, form.longest_hours = kind << 8 | symbol, 0, 0, 0
    _see(form, number, hour, at, False)


@step(_nrt=False, forceinline=True)
def _may_be_code(number: float) -> bool:
    return 0 <= number < LARGEST_NUMERIC_CODE and number == int(number)


@step(_nrt=False, forceinline=True)
def _place_code(track: Record, sightings: Array, code: np.uint64) -> int:
    """The code's place. If it has none, it takes that of the rarest."""
    place = FIRST_CODE
    for other in range(FIRST_CODE, SIGHTINGS):
        if sightings[other].count and sightings[other].code == code:
            track.latest = other - FIRST_CODE
            return other
        if (sightings[other].count, sightings[other].last) < (sightings[place].count, sightings[place].last):
            place = other
    seen = sightings[place]
    if seen.count:
        track.dropped |= _bit_of(seen.code)
    seen.code, seen.count, seen.longest, seen.longest_hours = code, 0, 0, 0
    seen.is_new = not track.dropped & _bit_of(code)
    track.codes, track.latest = track.codes + 1, place - FIRST_CODE
    return place


@step(_nrt=False, forceinline=True)
def _bit_of(code: np.uint64) -> np.uint64:
    return np.uint64(1) << (code * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(58))


@step(_nrt=False, forceinline=True)
def _replaced(sightings: Array, new: Record, number: int, hour: int) -> int:
    """The place of a usual code that went when the new one came, and whose share that has taken; or 0."""
    for place in range(FIRST_CODE, SIGHTINGS):
        old = sightings[place]
        came_next = 0 < new.first - old.last <= max(FEWEST_IN_OTHER_FORM, BEYOND_USUAL_RECORDS * old.longest // 2)
        if came_next and hour > old.hour and _is_gone(old, number, hour, FEWEST_EMPTY):
            share, new_share = old.count / old.last, new.count / (number - old.last)
            if share / 2 <= new_share <= share * 2:
                return place
    return 0


@step(_nrt=False, forceinline=True)
def _tell(
    events: Array, count: int, what: int, change: int, row: int, sender: int, column: int, at: int, gone: Record, n: int
) -> int:
    event = events[count]
    event.what, event.change, event.row, event.sender, event.column = what, change, row, sender, column
    event.records, event.until, event.gone, event.among = 1, at, gone, n
    return count + 1

"""The loops of the rules that judge a record by earlier ones."""

import numpy as np

from oddlot._detectors.compiling import compiled
from oddlot._detectors.state import Array

# For one key: its commonest value so far, and the one other value that may overtake it.
TALLY = np.dtype([("usual", "u8"), ("usual_count", "i8"), ("rival", "u8"), ("rival_count", "i8"), ("records", "i8")])
# The last record that had one key. It counts only while its id's `revision` is unchanged.
SIGHTING = np.dtype([("time", "i8"), ("id", "u8"), ("id_slot", "i8"), ("revision", "i8")])
FEWEST_USUAL = 2
STORED = -1  # In place of a row: the text is from an earlier batch.


@compiled
def tally_values(tallies: Array, slots: Array, values: Array, text_rows: Array) -> tuple[Array, Array, Array]:
    """For each record: how many earlier ones had the usual value if it differs (else 0), of how many, and the row
    that has that value's text. `text_rows` is kept up to date with that row, by slot.
    """
    agreeing, earlier = np.zeros(len(slots), np.int64), np.zeros(len(slots), np.int64)
    sources = np.zeros(len(slots), np.int64)
    for i in range(len(slots)):
        tally, value = tallies[slots[i]], values[i]
        earlier[i], sources[i] = tally.records, text_rows[slots[i]]
        tally.records += 1
        if value == tally.usual:
            tally.usual_count += 1
            continue
        if tally.usual_count >= FEWEST_USUAL and tally.usual_count > tally.rival_count:
            agreeing[i] = tally.usual_count
        if value == tally.rival:
            tally.rival_count += 1
        elif tally.rival_count <= 1:
            tally.rival, tally.rival_count = value, 1
        else:
            tally.rival_count -= 1
        if tally.rival_count > tally.usual_count:
            tally.usual, tally.rival = tally.rival, tally.usual
            tally.usual_count, tally.rival_count = tally.rival_count, tally.usual_count
            text_rows[slots[i]] = i
    return agreeing, earlier, sources


@compiled
def find_repeats(
    sightings: Array, revisions: Array, ids: Array, records: Array, serials: Array, period: int, text_rows: Array
) -> tuple[Array, Array, Array]:
    """For each record: whether it repeats one within the period, that one's time, and the row that has its id."""
    repeats = np.zeros(len(records), np.bool_)
    times, sources = np.zeros(len(records), np.int64), np.zeros(len(records), np.int64)
    for i in range(len(records)):
        record = records[i]
        revisions[record.id_slot] = serials[i]
        if record.slot < 0:
            continue
        last = sightings[record.slot]
        stands = last.revision > 0 and ids[last.id_slot] == last.id and revisions[last.id_slot] == last.revision
        is_near = stands and abs(record.time - last.time) <= period
        repeats[i], times[i], sources[i] = is_near and record.is_new, last.time, text_rows[record.slot]
        last.time, last.id, last.id_slot, last.revision = record.time, ids[record.id_slot], record.id_slot, serials[i]
        text_rows[record.slot] = i
    return repeats, times, sources

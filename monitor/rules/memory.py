"""The rules that judge a record by earlier ones: `determined_by` and `unique_within`."""

from collections.abc import Iterator
from datetime import timedelta
from functools import reduce
from typing import NamedTuple

import numpy as np
import polars as pl

from oddlot._detectors.state import Array, Stateful, grown
from oddlot._monitor.cells import TIME
from oddlot._monitor.cells.parsed import Cells
from oddlot._monitor.hashing import combined, hash_texts
from oddlot._monitor.keys import Keys, NamedKeys
from oddlot._monitor.rules import wording
from oddlot._monitor.rules.judging import has_key
from oddlot._monitor.rules.memory_kernels import SIGHTING, STORED, TALLY, find_repeats, tally_values
from oddlot._monitor.rules.wording import Words, shown
from oddlot._monitor.settings.rules import Rule

# Idle keys are forgotten after each so many of a rule's records, so that batch sizes have no part in it.
EVICT_EVERY = 16_384
KEPT_CHARACTERS = wording.MOST_SHOWN_CHARACTERS + 1  # One more tells that the text was cut.
_RECORD = np.dtype([("slot", "i8"), ("id_slot", "i8"), ("time", "i8"), ("is_new", "?")], align=True)


class Breaches(NamedTuple):
    rows: Array
    sentences: pl.Series


class Reports(NamedTuple):
    """What a rule with memory needs to know of the records, besides their cells."""

    accepted: Array
    is_new: Array
    cancels: Array
    records: pl.DataFrame  # As typed.


def memory_columns(rule: Rule, cells: Cells, wanted: Array) -> pl.DataFrame:
    """What `Memory.update` takes: a `key` (0 for a record to pass over), a `value`, and the cells to show."""
    keyed_by = rule.determined_by or [rule.field, *rule.unique_with]
    keys = reduce(combined, (_hashes(cells, name) for name in keyed_by))
    texts = {f"text{i}": cells.texts(name) for i, name in enumerate(dict.fromkeys([rule.field, *keyed_by]))}
    key = np.where(wanted & has_key(rule, cells), keys, np.uint64(0))
    return pl.DataFrame({"key": key, "value": _hashes(cells, rule.field), **texts})


def _hashes(cells: Cells, name: str) -> Array:
    """Watched numbers and times go by value, so that 1,000 and 1000.00 are the same amount."""
    if name in cells.time_columns:
        return combined(cells.times(name).to_physical().fill_null(0).to_numpy().view(np.uint64), np.ones(1, np.uint64))
    if name in cells.feed.fields.values:
        return combined((cells.numbers(name).fill_null(0).to_numpy() + 0.0).view(np.uint64), np.ones(1, np.uint64))
    return cells.hashes(name)


class RuleMemory(Stateful):
    """Remembers up to `cap` keys, each with one text, and forgets the longest idle."""

    def __init__(self, rule: Rule, cap: int) -> None:
        self._rule = rule
        self.keys = NamedKeys(cap)
        self.count = np.zeros(1, np.int64)

    def update(self, columns: pl.DataFrame, reports: Reports) -> Iterator[Breaches]:
        """Judge each record by those before it, and remember it."""
        rows = np.flatnonzero(self._wanted(columns["key"].to_numpy() != 0, reports))
        for piece in np.split(rows, range(EVICT_EVERY - int(self.count[0]) % EVICT_EVERY, len(rows), EVICT_EVERY)):
            if not len(piece):
                continue
            serials = self.count + 1 + np.arange(len(piece))
            breaches = self._judge(columns, reports, piece, serials)
            self.count += len(piece)
            if not self.count[0] % EVICT_EVERY:
                self._evict()
            if breaches:
                yield breaches

    def _wanted(self, keyed: Array, reports: Reports) -> Array:
        raise NotImplementedError

    def _judge(self, columns: pl.DataFrame, reports: Reports, rows: Array, serials: Array) -> Breaches | None:
        raise NotImplementedError

    def _evict(self) -> None:
        raise NotImplementedError

    def _earlier_texts(self, texts: pl.Series, rows: Array, slots: Array, sources: Array) -> pl.Series:
        """The texts that these slots held: from the source rows among `rows`, or as stored."""
        found, stored = texts.gather(rows[sources]).str.head(KEPT_CHARACTERS), np.flatnonzero(sources == STORED)
        return found.scatter(stored, pl.Series(self.keys.names(slots[stored]), dtype=pl.String))

    def _store_texts(self, texts: pl.Series, rows: Array, slots: Array, text_rows: Array) -> None:
        changed = np.unique(slots[text_rows[slots] != STORED])
        kept = texts.gather(rows[text_rows[changed]]).str.head(KEPT_CHARACTERS)
        self.keys.name(changed, kept.to_list())


class UsualValues(RuleMemory):
    """The commonest value of a column for each key."""

    def __init__(self, rule: Rule, cap: int) -> None:
        super().__init__(rule, cap)
        self.tallies = np.zeros(0, TALLY)

    def _wanted(self, keyed: Array, reports: Reports) -> Array:
        return keyed & reports.accepted & ~reports.cancels

    def _judge(self, columns: pl.DataFrame, reports: Reports, rows: Array, serials: Array) -> Breaches | None:
        slots = self.keys.add(columns["key"].to_numpy()[rows, None], serials)[0].ravel()
        self.tallies = grown(self.tallies, int(slots.max()) + 1)
        text_rows = _all_stored(len(self.tallies), slots)
        agreeing, earlier, sources = tally_values(self.tallies, slots, columns["value"].to_numpy()[rows], text_rows)
        breaches = None
        if len(broken := np.flatnonzero(agreeing)):
            rule, own = self._rule, columns[rows[broken]]
            usual = self._earlier_texts(columns["text0"], rows, slots[broken], sources[broken])
            share: list[Words] = [
                wording.figures(pl.Series(agreeing[broken])),
                " of the ",
                wording.figures(pl.Series(earlier[broken])),
            ]
            parts: list[Words] = [f"{rule.field} is ", shown(own["text0"]), ", but ", *share, " earlier records with "]
            parts += [*_named_cells(rule.determined_by, own, first=1), " have ", shown(usual)]
            breaches = Breaches(rows[broken], wording.sentences(rule, *parts))
        self._store_texts(columns["text0"], rows, slots, text_rows)
        return breaches

    def _evict(self) -> None:
        self.tallies[self.keys.evict()] = 0


class Repeats(RuleMemory):
    """The last record with each key. One that has since been amended or cancelled cannot be repeated."""

    def __init__(self, rule: Rule, cap: int) -> None:
        super().__init__(rule, cap)
        self.ids = Keys(cap)
        self.sightings = np.zeros(0, SIGHTING)
        self.revisions = np.zeros(0, np.int64)

    def _wanted(self, keyed: Array, reports: Reports) -> Array:
        return reports.accepted & (keyed | ~reports.is_new)

    def _judge(self, columns: pl.DataFrame, reports: Reports, rows: Array, serials: Array) -> Breaches | None:
        rule, keys = self._rule, columns["key"].to_numpy()[rows]
        assert rule.unique_within
        keyed = (keys != 0) & ~reports.cancels[rows]
        records = np.full(len(rows), -1, _RECORD)
        records["slot"][keyed] = slots = self.keys.add(keys[keyed, None], serials[keyed])[0].ravel()
        records["id_slot"] = self.ids.add(_subjects(reports, rows, serials)[:, None], serials)[0].ravel()
        records["time"] = reports.records["time"].gather(rows).to_physical().to_numpy()
        records["is_new"] = reports.is_new[rows]
        self.sightings = grown(self.sightings, int(slots.max(initial=0)) + 1)
        self.revisions = grown(self.revisions, int(records["id_slot"].max()) + 1)
        text_rows, period = _all_stored(len(self.sightings), slots), rule.unique_within // timedelta(microseconds=1)
        repeats, times, sources = find_repeats(
            self.sightings, self.revisions, self.ids.keys, records, serials, period, text_rows
        )
        breaches = None
        if len(broken := np.flatnonzero(repeats)):
            ids = self._earlier_texts(reports.records["id"], rows, records["slot"][broken], sources[broken])
            record = ("record " + ids).fill_null("a record")
            time = pl.Series(times[broken]).cast(TIME).dt.to_string("%Y-%m-%d %H:%M UTC")
            names = list(dict.fromkeys([rule.field, *rule.unique_with]))
            parts: list[Words] = [
                *_named_cells(names, columns[rows[broken]], first=0),
                " came already in ",
                record,
                " of ",
                time,
            ]
            ending = f", within {wording.spoken_duration(rule.unique_within)} of this one"
            breaches = Breaches(rows[broken], wording.sentences(rule, *parts, ending))
        self._store_texts(reports.records["id"], rows, slots, text_rows)
        return breaches

    def _evict(self) -> None:
        self.sightings[self.keys.evict()] = 0
        self.ids.evict()


def new_memory(rule: Rule, cap: int) -> RuleMemory:
    return UsualValues(rule, cap) if rule.determined_by else Repeats(rule, cap)


def _subjects(reports: Reports, rows: Array, serials: Array) -> Array:
    """For each record, a hash of the id that it brings, or of the one that it amends. Ids are each reporter's own."""
    some = reports.records.select("id", "reference", "hash of reporter")[rows]
    ids = some["id"].zip_with(pl.Series(reports.is_new[rows]), some["reference"].fill_null(some["id"]))
    hashes = np.where(ids.is_null().to_numpy(), serials.astype(np.uint64), hash_texts(ids))
    return combined(some["hash of reporter"].to_numpy(), hashes)


def _all_stored(size: int, slots: Array) -> Array:
    """Only these slots are filled in, so a small batch does not pay for a large memory."""
    text_rows = np.empty(size, np.int64)
    text_rows[slots] = STORED
    return text_rows


def _named_cells(names: list[str], columns: pl.DataFrame, first: int) -> list[Words]:
    parts: list[Words] = []
    for i, name in enumerate(names):
        gap = "" if not i else " and " if i == len(names) - 1 else ", "
        parts += [f"{gap}{name} ", shown(columns[f"text{first + i}"])]
    return parts

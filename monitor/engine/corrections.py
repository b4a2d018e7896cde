"""Keeps each alert's status true as its trade is corrected, cancelled and revived, whichever record comes first."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl

from oddlot._detectors.state import Array, Snapshot, Stateful
from oddlot._monitor.actions import CANCELS, CORRECTS, MODIFIES, ORDINARY, REVIVES
from oddlot._monitor.cells.constants import EMPTY, NUMBER
from oddlot._monitor.checks.precedent.check import LIKELY_CORRECTED
from oddlot._monitor.chunk import Chunk
from oddlot._monitor.clock import UNSET
from oddlot._monitor.hashing import OF_NOTHING, hash_texts
from oddlot._monitor.keys import Keys
from oddlot._monitor.signals import Alert
from oddlot._monitor.trades.compact import compact, differ, number_text
from oddlot._monitor.trades.linking import ANYONE, is_sparse
from oddlot._monitor.trades.memory import RecordMemory, named_or_anyone

OPEN, CORRECTED, CANCELLED = "open", "corrected", "cancelled"
MOST_A_TRADE = 64
Cell = tuple[int, int]  # Its kind and code.


class Followed(msgspec.Struct, array_like=True):
    """An alert that a later record may yet close or open again."""

    alert_id: str
    owner: int
    detector: str
    variant: str
    columns: list[str]  # The flagged one first.
    cells: list[Cell] | None  # None if they are not known. Any correction then closes it.
    size: int  # Its record's filled cells.
    is_amendment: bool = False
    status: str = OPEN
    needs_real_change: bool = False  # It foretold a correction, and a rounding or a revaluation is none.


class Amendment(NamedTuple):
    action: int
    cells: list[Cell] | None  # In the columns of the alert in hand.
    size: int
    has_values: bool


def _without_record_ids(state: Snapshot) -> Snapshot:
    """Version 1 held ids, with nothing to compare a correction with. The store's open alerts take their place."""
    return FollowedAlerts(1, None).snapshot()  # type: ignore[arg-type]


class FollowedAlerts(Stateful):
    state_version, migrations = 2, {1: _without_record_ids}
    growing = ("alerts",)

    def __init__(self, cap: int, memory: RecordMemory) -> None:
        self._memory = memory
        self._by_slot: dict[int, list[Followed]] = defaultdict(list)
        self.trades = Keys(cap)
        self.knows_store = np.zeros(1, np.bool_)  # Whether it has been given the alerts from before it began.

    def update(self, chunk: Chunk, alerts: list[Alert]) -> tuple[list[Alert], list[dict[str, Any]]]:
        """The alerts that do not merely repeat an open one of their trade, and rows of the CORRECTIONS table."""
        trades, owners = self._trades_of(chunk, alerts)
        raised = np.array([alert.raised_serial for alert in alerts], np.int64)
        slots = self.trades.add(trades[:, None], raised)[0][:, 0].tolist()
        amending = np.flatnonzero(chunk.accepted & (chunk.actions != ORDINARY))
        amended = self.trades.find(chunk.links.trades[amending])
        amending, amended = amending[amended >= 0], amended[amended >= 0]
        # A record amends its trade before its own alerts are looked at.
        events = [
            (int(chunk.serials[row]), 0, row, slot)
            for row, slot in zip(amending.tolist(), amended.tolist(), strict=True)
        ]
        events += [(alert.raised_serial, 1, i, slots[i]) for i, alert in enumerate(alerts)]
        view = _ChunkCells(chunk, self._memory, alerts)
        kept, changes = [], list[dict[str, Any]]()
        for _, is_alert, i, slot in sorted(events):
            if not is_alert:
                changes += self._amend(self._by_slot[slot], view, int(i))
            elif self._follow(self._by_slot[slot], alerts[i], int(trades[i]), int(owners[i]), view):
                kept.append(alerts[i])
        return kept, changes

    def recall(self, stored: pl.DataFrame) -> None:
        """Follow open alerts that were stored before this part began: rows of ALERTS."""
        known = {each.alert_id for followed in self._by_slot.values() for each in followed}
        stored = stored.filter(~pl.col("alert_id").is_in(known)).sort("serial")
        slots = self.trades.add(hash_texts(stored["record_id"])[:, None], stored["serial"].to_numpy(writable=True))[0]
        owners = named_or_anyone(hash_texts(stored["reporter"])).tolist()
        rows = stored.select("alert_id", "detector", "field", "value").iter_rows()
        for slot, owner, (name, detector, field, value) in zip(slots[:, 0].tolist(), owners, rows, strict=True):
            self._by_slot[slot].append(Followed(name, owner, detector, "", [field], _cells_of(value), 0))
        self.knows_store[0] = True

    def evict(self) -> None:
        for slot in self.trades.evict().tolist():
            self._by_slot.pop(slot, None)

    def views(self) -> Snapshot:
        return super().views() | {"alerts": np.frombuffer(msgspec.json.encode(self._by_slot), np.uint8)}

    def load(self, state: Snapshot) -> None:
        super().load(state)
        saved = msgspec.json.decode(state["alerts"].tobytes(), type=dict[int, list[Followed]])
        self._by_slot = defaultdict(list, saved)

    def _trades_of(self, chunk: Chunk, alerts: list[Alert]) -> tuple[Array, Array]:
        places = [alert.place or 0 for alert in alerts]
        trades, owners = chunk.links.trades[places], chunk.links.owners[places]
        if earlier := [i for i, alert in enumerate(alerts) if alert.place is None]:
            trades[earlier] = hash_texts(pl.Series([alerts[i].record_id for i in earlier]))
            owners[earlier] = named_or_anyone(hash_texts(pl.Series([alerts[i].reporter or "" for i in earlier])))
        return trades, owners

    def _amend(self, followed: list[Followed], view: "_ChunkCells", row: int) -> Iterator[dict[str, Any]]:
        chunk = view.chunk
        owner, now = int(chunk.links.owners[row]), int(chunk.ticks.now[row])
        has_values = not np.isnan(chunk.values[row]).all()
        for each in followed[:]:
            if not _is_same_side(each.owner, owner):
                continue
            amendment = Amendment(int(chunk.actions[row]), view.cells(row, each.columns), view.size(row), has_values)
            is_raised_again = (row, each.detector, each.variant, each.columns[0]) in view.raised
            if is_raised_again and _flagged(each.cells) == _flagged(amendment.cells):
                each.cells = amendment.cells  # Another cell changed, and the flagged one still does not fit.
            if (status := _status_after(each, amendment)) != each.status:
                each.status, change = status, {"alert_id": each.alert_id, "status": status}
                if status == CORRECTED:
                    followed.remove(each)
                    column = next(iter(_changed(each, amendment)), each.columns[0])
                    text = chunk.cells.texts([row], [column])[0] or ""
                    change["corrected_to"] = text if column == each.columns[0] else f"{column}: {text}"
                yield change | {"resolved_at": None if status == OPEN or now == UNSET else now}

    def _follow(self, followed: list[Followed], alert: Alert, trade: int, owner: int, view: "_ChunkCells") -> bool:
        """Returns whether the alert is news."""
        if trade == OF_NOTHING:  # It has no id.
            return True
        new = Followed(
            alert.alert_id, owner, alert.detector, str(alert.variant), [alert.field, *alert.other_columns], None, 0
        )
        new.needs_real_change = alert.cause == LIKELY_CORRECTED
        if (row := alert.place) is None:
            new.cells = _cells_of(alert.value)
        else:
            new.cells, new.size = view.cells(row, new.columns), view.size(row)
            new.is_amendment = bool(view.chunk.actions[row] != ORDINARY)
        if any(_repeats(new, each) for each in followed):
            return False
        if not new.is_amendment:  # A trade that is reported anew leaves its cancelled self behind.
            followed[:] = [each for each in followed if each.status == OPEN or not _is_same_side(each.owner, owner)]
            self._apply_earlier(new, alert, trade)
        if new.status != CORRECTED:
            followed[:] = [*followed[1 - MOST_A_TRADE :], new]
        return True

    def _apply_earlier(self, new: Followed, alert: Alert, trade: int) -> None:
        """Apply the amendments that came before their original, or before a late finding about it."""
        records = self._memory.records
        places = self._memory.amendments_before(trade, alert.raised_serial)
        for place in sorted(places, key=lambda place: records[place]["day"]):
            record = records[place]
            cells, has_values = self._memory.cells(place, new.columns), self._memory.has_values(place)
            amendment = Amendment(int(record["action"]), cells, int(record["size"]), has_values)
            if record["serial"] < alert.serial:
                # Under its own id, a cancellation may well be of an older report, which this record replaces.
                is_of_another = record["id"] == trade and amendment.action == CANCELS and amendment.cells != new.cells
                if record["has_root"] or is_of_another:
                    continue
            if _is_same_side(new.owner, int(record["owner"])) and new.status != CORRECTED:
                alert.status = new.status = _status_after(new, amendment)
                alert.resolved_at = None if new.status == OPEN or alert.raised_at == UNSET else alert.raised_at
                if new.status == CORRECTED and amendment.cells and amendment.cells[0][0] == NUMBER:
                    alert.corrected_to = number_text(amendment.cells[0][1])


class _ChunkCells:
    def __init__(self, chunk: Chunk, memory: RecordMemory, alerts: list[Alert]) -> None:
        self.chunk, self._memory = chunk, memory
        self.raised = {(alert.place, alert.detector, str(alert.variant), alert.field) for alert in alerts}
        self._columns = {name: i for i, name in enumerate(chunk.cells.names)}

    def cells(self, row: int, names: list[str]) -> list[Cell]:
        kinds, contents = self.chunk.cells.kinds, self.chunk.cells.hashes
        columns = map(self._columns.get, names)
        return [(EMPTY, 0) if i is None else compact(kinds[row, i], contents[row, i]) for i in columns]

    def size(self, row: int) -> int:
        place = self.chunk.links.places[row]
        return int(self._memory.records[place]["size"]) if place >= 0 else 0


def _cells_of(value: float | None) -> list[Cell] | None:
    return None if value is None else [compact(np.uint8(NUMBER), np.float64(value).view(np.uint64))]


def _is_same_side(owner: int, other: int) -> bool:
    return owner == other or int(ANYONE) in (owner, other)


def _repeats(new: Followed, old: Followed) -> bool:
    """Whether it flags the same cell again. The other cells that it was judged by may differ."""
    first, second = ((each.detector, each.variant, each.columns[0], _flagged(each.cells)) for each in (old, new))
    is_same_trade = (new.is_amendment or old.is_amendment) and _is_same_side(old.owner, new.owner)
    return first == second and old.status == OPEN and is_same_trade


def _flagged(cells: list[Cell] | None) -> Cell | None:
    return cells[0] if cells else None


def _status_after(alert: Followed, amendment: Amendment) -> str:
    if amendment.action == CANCELS:
        return CANCELLED
    if amendment.action == REVIVES or (amendment.action in (CORRECTS, MODIFIES) and alert.status == OPEN):
        return CORRECTED if _changed(alert, amendment) else OPEN
    return alert.status


def _changed(alert: Followed, amendment: Amendment) -> list[str]:
    """The alert's columns that the amendment changes. If a new value is wrong too, it has its own alert."""
    if alert.cells is None or amendment.cells is None:
        return alert.columns[:1] if amendment.action == CORRECTS else []
    # A revival or a modification need not restate the values. Only a correction can mean to remove them all.
    is_partial = is_sparse(amendment.size, max(alert.size, 1)) or not (
        amendment.has_values or amendment.action == CORRECTS
    )
    says_nothing = {EMPTY} if is_partial else set()
    return [
        column
        for column, old, new in zip(alert.columns, alert.cells, amendment.cells, strict=True)
        if new[0] not in says_nothing and (differ(*old, *new) if alert.needs_real_change else old != new)
    ]

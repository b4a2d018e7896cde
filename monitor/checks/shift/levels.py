"""The shift check's state: where its rows come from, and what accepting, evicting and a change of fields do to it."""

from collections.abc import Iterator

import numpy as np

from oddlot._detectors.arrays import Codes, Logs, Mask, Nodes, Reporters, Serials
from oddlot._detectors.compiling import compiled
from oddlot._detectors.contract import Shape
from oddlot._detectors.state import Array, FieldSources, Snapshot, Stateful, grown, rearranged
from oddlot._monitor.checks.shift import upgrading
from oddlot._monitor.checks.shift.following import CheckedRecords, follow
from oddlot._monitor.checks.shift.model import (
    BINS_A_DECADE,
    EVENT,
    FACTORS,
    MOST_TENS,
    NOBODY,
    OPEN,
    PANEL,
    PAST,
    PRICE,
    ROW,
    RUN,
    ShiftMemory,
)
from oddlot._monitor.checks.shift.prices import TO_TRUST
from oddlot._monitor.checks.shift.runs import GOES_ALONG
from oddlot._monitor.keys import Keys

RECORDS_WITHOUT_A_ROW = 2  # A row is large, and many baselines never see a third record.
SPARE_EVENTS = 4_096
BY_FIELD = ("pasts", "runs", "prices", "to_trust", "reporter_runs", "may_repeat", "feed_runs", "inherited")


class Levels(Stateful):
    state_version = 2
    records_without_a_row = RECORDS_WITHOUT_A_ROW
    not_by_baseline = ("reporter_runs", "may_repeat", "inherited", "ended")
    migrations = {1: lambda old: upgrading.from_tracks(old, Levels(Shape(len(old["feed.count"]), 1, 0), 1))}

    def __init__(self, shape: Shape, most_rows: int) -> None:
        self._segment_level = shape.segment_level
        self.met = np.zeros(0, np.uint8)  # By node: its records, until it has a row.
        self.row_of_node = Keys(most_rows)
        self.rows = np.zeros(0, ROW)
        self.pasts, self.runs, self.prices = (np.zeros((0, shape.fields), kind) for kind in (PAST, RUN, PRICE))
        self.to_trust = np.zeros((0, shape.fields), np.int16)
        self.reporter_runs: Array = np.zeros((0, shape.fields), RUN)
        self.may_repeat: Mask = np.zeros((0, shape.fields), np.bool_)
        self.feed_runs = np.zeros((1, shape.fields), RUN)
        self.inherited: Array = np.zeros((0, shape.fields), upgrading.INHERITED)  # By node.
        self.ended = np.zeros(0, np.int32)  # Owners whose shifts were lost in a restore, until that has been said.

    def update(
        self,
        logs: Logs,
        nodes: Nodes,
        reporters: Reporters,
        owners: Reporters,
        times: Array,
        nows: Array,
        serials: Serials,
    ) -> tuple[Array, Codes]:
        """Returns the events, and how each value may be learned."""
        length = int(reporters.max(initial=-1)) + 1
        self.reporter_runs, self.may_repeat = grown(self.reporter_runs, length), grown(self.may_repeat, length)
        pairs, segments = self._rows_of(nodes, reporters, owners, serials)
        records = CheckedRecords(logs, pairs, segments, reporters.astype(np.int64), times, nows, serials)
        # One value can bring a word on each of the panel, and the end of every other shift.
        room = logs.shape[1] * (4 * PANEL + len(self.rows) + len(self.reporter_runs))
        found, learning, done = [np.zeros(0, EVENT)], np.zeros(logs.shape, np.int8), 0
        while done < len(logs):
            state = {name: getattr(self, name) for name in ShiftMemory._fields[:-3]}
            events, cursor = np.zeros(room + SPARE_EVENTS, EVENT), np.zeros(1, np.int64)
            memory = ShiftMemory(**state, ratios=np.zeros(FACTORS, np.float32), events=events, cursor=cursor)
            done = follow(memory, records, done, room, learning)
            found.append(events[: cursor[0]].copy())
        return np.concatenate(found, dtype=EVENT), learning

    def _rows_of(self, nodes: Nodes, reporters: Reporters, owners: Reporters, serials: Serials) -> Iterator[Array]:
        """Each record's rows for its pair and its segment."""
        self.met = grown(self.met, int(nodes.max(initial=-1)) + 1)
        places = np.flatnonzero(_have_rows(self.met, np.ascontiguousarray(nodes[:, -1])))
        wanted = nodes[:, [-1, self._segment_level]].take(places, axis=0)
        rows, new = self.row_of_node.add(np.ascontiguousarray(wanted + 1, np.uint64), serials[places])
        if new.any():
            for name in ("rows", "pasts", "runs", "prices", "to_trust"):
                setattr(self, name, grown(getattr(self, name), int(rows.max()) + 1))
            self.rows["owner"][rows[new[:, 1], 1]] = NOBODY
            pairs, segments, at = *rows[new[:, 0]].T, places[new[:, 0]]
            for column, cells in zip(ROW.names or (), (True, segments, reporters[at], owners[at]), strict=True):
                self.rows[column][pairs] = cells
            if len(self.inherited):
                upgrading.seed(self, wanted, rows, new)
        for column in rows.T:
            every = np.full(len(nodes), -1, np.int64)
            every[places] = column
            yield every

    def accept(self, owner: int, nameless: int | None) -> None:
        """Take an owner's open faults as the new normal. NOBODY's include those of the reporter that has no name."""
        pairs, reporter = self.rows["is_pair"], owner if owner != NOBODY else nameless
        if owner == NOBODY:
            self._accept_units(self.feed_runs[0], np.ones(len(pairs), np.bool_), self.reporter_runs)
        if reporter is not None and reporter < len(self.reporter_runs):
            upgrading.accept(self.inherited, reporter, self.reporter_runs[reporter])
            self._accept_units(self.reporter_runs[reporter], pairs & (self.rows["reporter"] == reporter))
        own = self.rows["owner"] == owner
        for row in np.flatnonzero(own & (self.runs["state"] == OPEN).any(axis=1)):
            within = np.arange(len(pairs)) == row
            self._accept_units(self.runs[row], within | (pairs & (self.rows["segment"] == row)))
        if reporter is not None and (own & pairs).any():
            self._accept_prices(own, reporter)

    def _accept_units(self, shift: Array, within: Mask, members: Array | None = None) -> None:
        """Move the past of each row that the shift has reached. One that has not traded since may use either units."""
        for field in np.flatnonzero(shift["state"] == OPEN):
            factor, shown_at = shift["factor"][field], shift["shown_at"][field]
            runs, counts = self.runs[:, field], self.pasts["counts"][:, field]
            moved = within & (runs["evidence"][:, factor] >= GOES_ALONG)
            unseen = within & ~moved & (runs["plain_at"] < shown_at)
            new = np.roll(counts, (factor - MOST_TENS) * BINS_A_DECADE, axis=1)
            counts[moved], counts[unseen] = new[moved], np.maximum(counts[unseen], new[unseen])
            self.to_trust[moved | unseen, field] = TO_TRUST
            runs[within] = shift[field] = 0
            if members is not None:
                members[:, field] = 0

    def _accept_prices(self, own: Mask, reporter: int) -> None:
        prices = self.prices
        off_market, stale = own[:, None] & (prices["error"] != 0), own[:, None] & prices["stale"]
        self.may_repeat[reporter] |= stale.any(axis=0)
        self.to_trust[off_market], self.pasts[off_market] = TO_TRUST, 0
        prices["error"][own], prices["stale"][own] = 0, False

    def forget(self, nodes: Nodes, reporters: Reporters) -> None:
        self.met[nodes[nodes < len(self.met)]] = 0
        self.inherited[nodes[nodes < len(self.inherited)]] = 0
        self.inherited[np.isin(self.inherited["reporter"], reporters)] = 0
        known = reporters[reporters < len(self.reporter_runs)]
        self.reporter_runs[known], self.may_repeat[known] = 0, False
        of_reporters = np.flatnonzero(self.rows["is_pair"] & np.isin(self.rows["reporter"], reporters))
        rows = self.row_of_node.find((nodes + 1).astype(np.uint64))
        self._free(np.union1d(rows[rows >= 0], of_reporters))

    def sweep(self) -> None:
        self._free(self.row_of_node.evict())

    def _free(self, rows: Array) -> None:
        if not len(rows):
            return
        rows = np.union1d(rows, np.flatnonzero(self.rows["is_pair"] & np.isin(self.rows["segment"], rows)))
        self.row_of_node.remove(rows)
        segments = np.unique(self.rows["segment"][rows])  # Only a segment has a panel, and only of its own pairs.
        panels = self.prices["panel"][segments]
        self.prices["panel"][segments] = np.where(np.isin(panels, rows + 1), 0, panels)
        self.rows[rows] = self.pasts[rows] = self.runs[rows] = self.prices[rows] = self.to_trust[rows] = 0

    def with_fields(self, state: Snapshot, fields: FieldSources) -> Snapshot:
        changed = {
            name: rearranged(array, 1, fields) if name.partition(".")[0] in BY_FIELD else array
            for name, array in state.items()
        }
        ended = np.setdiff1d(_owners_with_faults(state), _owners_with_faults(changed))
        return changed | {"ended": np.union1d(state["ended"], ended).astype(np.int32)}


def _owners_with_faults(state: Snapshot) -> Array:
    in_rows = (state["runs.state"] == OPEN) | state["prices.stale"] | (state["prices.error"] != 0)
    owners = [
        state["rows.owner"][in_rows.any(axis=1)],
        np.flatnonzero((state["reporter_runs.state"] == OPEN).any(axis=1)),
        [NOBODY] * bool((state["feed_runs.state"] == OPEN).any()),
        state["inherited.reporter"][(state["inherited.shift"] != 0) | state["inherited.stale"]],
    ]
    return np.concatenate(owners)


@compiled
def _have_rows(met: Array, pairs: Nodes) -> Mask:
    have = np.empty(len(pairs), np.bool_)
    for i, pair in enumerate(pairs):
        have[i] = met[pair] >= RECORDS_WITHOUT_A_ROW
        met[pair] += not have[i]
    return have

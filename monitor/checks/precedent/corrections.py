"""What senders' corrections have taught."""

import numpy as np

from oddlot._detectors.arrays import Reporters
from oddlot._detectors.state import Array, Snapshot, Stateful, from_json_array, grown, to_json_array
from oddlot._monitor.actions import CORRECTS
from oddlot._monitor.cells.constants import LABEL
from oddlot._monitor.checks.precedent import counting
from oddlot._monitor.checks.precedent.counting import DELAY_BINS, FIX, KNOWN, PROGRESS, RISK, Tables
from oddlot._monitor.chunk import Chunk
from oddlot._monitor.trades.linking import MOST_COLUMNS
from oddlot._monitor.trades.memory import RecordMemory

MOST_LABELS = 10_000


class Precedents(Stateful):
    """Its tables stay empty until a correction first changes something."""

    growing = ("labels",)

    def __init__(self) -> None:
        self.counts, self.model = np.zeros((0, 2), np.float32), np.zeros(0, np.float32)
        self.fixes, self.known = np.zeros(0, FIX), np.zeros(0, KNOWN)
        self.delays = np.zeros((0, DELAY_BINS), np.int64)
        self.progress = np.zeros(1, PROGRESS)
        # By code: the serial at which a correction gave it, and its text.
        self._labels: dict[int, tuple[int, str]] = {}

    def update(self, chunk: Chunk, memory: RecordMemory) -> tuple[Array, Array]:
        """The chunk's remembered records, as rows, and a RISK for each. That is NaN where nothing can be said."""
        changes = chunk.links.changes
        rows = np.flatnonzero(chunk.links.places >= 0) if len(changes) or len(self.counts) else np.zeros(0, np.int64)
        risks = np.zeros(len(rows), RISK)
        if not len(rows):
            return rows, risks
        risks[["risk", "column", "fix_kind"]] = np.nan, -1, -1
        start = first = len(memory) - len(rows)
        if not len(self.counts):
            start = 0  # The records before the first correction are counted now.
            self.counts = np.zeros((1 << counting.COUNT_BITS, 2), np.float32)
            self.model = np.zeros(1 << counting.MODEL_BITS, np.float32)
            self.fixes, self.known = np.zeros(1 << counting.FIX_BITS, FIX), np.zeros(MOST_COLUMNS, KNOWN)
        reporters = chunk.reporters[rows]
        self.delays = grown(self.delays, int(reporters.max()) + 1)
        tables = Tables(self.counts, self.model, self.fixes, self.known, self.delays, self.progress)
        counting.follow(tables, memory.held, start, first, reporters, changes, risks)
        self._note_labels(chunk, memory, changes, rows[changes["at"] - first])
        return rows, risks

    def label(self, code: int, serial: int) -> str | None:
        since, text = self._labels.get(code, (serial, ""))
        return text if since < serial else None

    def forget(self, reporters: Reporters) -> None:
        self.delays[reporters[reporters < len(self.delays)]] = 0

    def evict(self) -> None:
        if len(self._labels) > MOST_LABELS:
            self._labels = dict(sorted(self._labels.items(), key=lambda item: item[1])[-MOST_LABELS // 2 :])

    def views(self) -> Snapshot:
        return super().views() | {"labels": to_json_array(list(self._labels.items()))}

    def load(self, state: Snapshot) -> None:
        super().load(state)
        self._labels = {code: (since, text) for code, (since, text) in from_json_array(state["labels"])}

    def _note_labels(self, chunk: Chunk, memory: RecordMemory, changes: Array, rows: Array) -> None:
        """The memory holds only codes, and an alert should say what a cell is usually corrected to."""
        chosen = np.flatnonzero((changes["kind"] == LABEL) & (chunk.actions[rows] == CORRECTS))
        codes, firsts = np.unique(changes["code"][chosen], return_index=True)
        for code, i in zip(codes.tolist(), chosen[firsts].tolist(), strict=True):
            if code not in self._labels:
                text = chunk.cells.text(rows[i], chunk.cells.names.index(memory.names[changes["column"][i]]))
                self._labels[code] = int(chunk.serials[rows[i]]), str(text)

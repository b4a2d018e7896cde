"""Score each record by how much likelier its values are as reporting errors than as right values."""

import math

import numpy as np
from numpy.typing import NDArray

from oddlot._detectors.arrays import Codes, Logs, Mask, Nodes, Reporters, Values
from oddlot._detectors.compiling import compiled
from oddlot._detectors.contract import (
    SECONDS_IN_A_DAY,
    WINDOW,
    WITHHOLD,
    Detector,
    Evidence,
    Ratings,
    Report,
    Rows,
    Shape,
)
from oddlot._detectors.density.experts import coarsest_level
from oddlot._detectors.density.explanation import FEWEST_VALUES, RATING, Rating, explain
from oddlot._detectors.density.judging import judge_value
from oddlot._detectors.density.learning import remember
from oddlot._detectors.density.model import (
    ABSENT,
    FEED,
    FIELD,
    HABIT,
    LOCAL,
    MOST_LEVELS,
    NINES,
    NO_PATTERN,
    OPTIONS,
    SUSPECT_ODDS,
    Cells,
    Memory,
    Model,
    Workspace,
    kernel,
    new_workspace,
)
from oddlot._detectors.density.relations import declared_terms, renumbered
from oddlot._detectors.density.views import measure_distances
from oddlot._detectors.placeholders import NEVER_RIGHT, has_nines
from oddlot._detectors.state import FieldSources, Snapshot, grown, nested, rearranged, renamed, within
from oddlot._detectors.windows import Windows

LEAST_ODDS = 1e-30  # Keeps a logarithm finite.
PLACEHOLDER_ODDS = 1e12  # Of nines that are too long to be any amount. They outrank all else.


def _with_version_4_columns(state: Snapshot) -> Snapshot:
    """Version 4 adds counts and marks, all of which start empty."""
    nodes, fields = state["local.relation"].shape[:2]
    added = {
        f"local.{name}": np.zeros((nodes, fields), LOCAL[name]) for name in ("latest", "step", "accused", "came_back")
    }
    added |= {f"habits.{name}": np.zeros((0, fields), HABIT)[name] for name in ("signs", "power", "lead")}
    added |= {f"fields.{name}": np.zeros(fields, FIELD[name]) for name in ("digit_counts", "residual_sums", "doubts")}
    return state | added


class DensityScorer(Detector):
    """Kernel densities over recent values at every level, weighed against a model of reporting errors.

    It misses an error that lands on an ordinary value, such as another trade's amount, unless a relation breaks.
    """

    state_version = 4
    not_by_baseline = ("habits",)
    migrations = {2: renamed("fields.mood", "fields.recent_residual"), 3: _with_version_4_columns}

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        if shape.levels > MOST_LEVELS:  # Kernels check no bounds.
            raise ValueError(f"The density scorer takes at most {MOST_LEVELS} levels, not {shape.levels}.")
        self._blank = np.zeros(shape.fields, LOCAL)
        self._blank["weights"], self._blank["relation"] = 1, declared_terms(shape)
        self.windows = Windows(2 * shape.fields, WINDOW)
        self.local = np.zeros((0, shape.fields), LOCAL)
        self.fields = np.zeros(shape.fields, FIELD)
        self.fields["weights"], self.fields["declared"] = 1, self._blank["relation"]
        self.habits = np.zeros((0, shape.fields), HABIT)
        self.feed = np.zeros(1, FEED)

    def with_fields(self, state: Snapshot, fields: FieldSources) -> Snapshot:
        """To the old rows, a new field is simply missing."""
        fills = np.repeat([ABSENT, 0], self.shape.fields)
        state = state | nested(
            "windows", self.windows.with_columns(within("windows", state), fields.in_blocks(2), fills)
        )
        blanks = ("local", 1, self._blank[0]), ("habits", 1, np.zeros(1, HABIT)[0]), ("fields", 0, self.fields[0])
        for name, axis, blank in blanks:
            for column in blank.dtype.names:
                state[f"{name}.{column}"] = rearranged(state[f"{name}.{column}"], axis, fields, blank[column])
        state["local.relation"] = renumbered(state["local.relation"], fields)
        return state

    def load(self, state: Snapshot) -> None:
        """Declared relations come from the configuration. A node takes up new ones at its next search."""
        super().load(state)
        self.fields["declared"] = self._blank["relation"]
        in_use = np.flatnonzero(self.windows.count)
        self.local[np.setdiff1d(np.arange(len(self.local)), in_use)] = self._blank

    def update(self, rows: Rows) -> Report:
        windows, shape = self.windows, self.shape
        windows.reserve(rows.nodes)
        self.local = grown(self.local, len(windows.count), self._blank)
        self.habits = grown(self.habits, int(rows.reporters.max(initial=0)) + 1)
        memory = Memory(windows.cells, windows.start, windows.width, windows.count, shape.fields)
        model = Model(memory, self.local, self.fields, self.habits, shape.segment_level)
        days, seconds = rows.past.tape[-2:, rows.past.own].astype(np.float64)
        times = days * SECONDS_IN_A_DAY + seconds
        ratings = np.zeros(len(times), RATING)
        workspace = new_workspace(shape.levels, shape.fields)
        _run(
            model,
            self.feed,
            workspace,
            rows.values,
            rows.logs,
            rows.nodes,
            rows.reporters,
            times,
            rows.learning,
            rows.private,
            ratings,
        )
        evidence = Evidence(*(ratings[name].copy() for name in Evidence._fields))
        columns = {name: ratings[name].copy() for name in Ratings._fields if name != "evidence"}
        return Report({"density": Ratings(**columns, evidence=evidence)})

    def forget(self, nodes: Nodes) -> None:
        self.windows.forget(nodes)
        self.local[nodes[nodes < len(self.local)]] = self._blank

    def forget_reporters(self, reporters: Reporters) -> None:
        self.habits[reporters[reporters < len(self.habits)]] = 0


@compiled(**OPTIONS)
def _run(
    model: Model,
    feeds: NDArray[np.void],
    workspace: Workspace,
    values: Values,
    logs: Logs,
    nodes: Nodes,
    reporters: Reporters,
    times: NDArray[np.float64],
    learning: Codes,
    private: Mask,
    ratings: NDArray[np.void],
) -> None:
    feed, cells = feeds[0], workspace.cells
    for at in range(len(values)):
        rating, warm = ratings[at], feed.values_seen >= FEWEST_VALUES
        for level in range(len(workspace.nodes)):
            workspace.nodes[level] = nodes[at, level]
        present, not_positive, learns = _take_values(cells, values[at], logs[at], learning[at])
        top = coarsest_level(model.memory.rows, workspace.nodes, model.segment_level)
        for level in range(top, len(workspace.nodes)):
            measure_distances(model.memory, workspace.nodes[level], cells, workspace.distances[level])
        for index in range(len(cells)):
            if not math.isnan(cells[index].value):
                habit = model.habits[reporters[at], index]
                judge_value(model, workspace, habit, top, index, not_positive, times[at] == feed.last_time, learns)
        if _sum_up(rating, cells, warm):
            explain(rating, model, workspace, top)
        feed.values_seen += present
        if learns:
            feed.last_time = times[at]
            remember(model, workspace, private[at])


@kernel
def _take_values(cells: Cells, values: Values, logs: Logs, learning: Codes) -> tuple[int, int, bool]:
    """Returns how many values are present, how many are not positive, and whether the record may teach.

    If one value must not be learned, the whole record is skipped: the others were scored given that value.
    """
    present, not_positive, learns = 0, 0, True
    for index in range(len(cells)):
        cell = cells[index]
        cell.value, cell.learning = values[index], learning[index]
        cell.log = ABSENT if math.isnan(logs[index]) else logs[index]
        cell.odds = cell.score_odds = cell.sign_odds = cell.together_odds = 0
        cell.pattern, cell.digits_share, cell.tried = NO_PATTERN, 1, False
        cell.nines = has_nines(cell.value, cell.log)
        cell.unlearned = cell.nines and abs(cell.value) >= NEVER_RIGHT
        if cell.unlearned:  # The other fields are judged as if this one were missing.
            cell.pattern, cell.odds, cell.log = NINES, PLACEHOLDER_ODDS, ABSENT
        if not math.isnan(cell.value):
            present += 1
            not_positive += cell.value <= 0
            learns &= cell.learning != WITHHOLD
    return present, not_positive, learns


@kernel
def _sum_up(rating: Rating, cells: Cells, warm: bool) -> bool:
    """Give the score and the field most to blame. Returns whether the record is suspect."""
    total, worst = LEAST_ODDS, 0
    for index in range(len(cells)):
        total += cells[index].score_odds
        if cells[index].odds > cells[worst].odds:
            worst = index
    rating.score, rating.field = math.log(total) if warm else math.nan, worst
    rating.low = rating.high = rating.factor = math.nan
    rating.partners[0] = rating.partners[1] = -1
    return warm and cells[worst].odds >= SUSPECT_ODDS

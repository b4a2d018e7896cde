"""Score each record by how much likelier its values are as reporting errors than as right values."""

import math

import numpy as np
from numpy.typing import NDArray

from oddlot._detectors.arrays import Codes, Logs, Mask, Nodes, Values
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
from oddlot._detectors.density.context import count_outcome, lift, surprise_cell
from oddlot._detectors.density.experts import coarsest_level, judge_size, open_views, reward
from oddlot._detectors.density.explanation import FEWEST_VALUES, RATING, SUSPECT_ODDS, Rating, explain
from oddlot._detectors.density.histograms import count_value
from oddlot._detectors.density.learning import believed, remember
from oddlot._detectors.density.model import (
    ABSENT,
    FEED,
    FIELD,
    LOCAL,
    MOST_LEVELS,
    OPTIONS,
    Cells,
    Memory,
    Model,
    Workspace,
    kernel,
    new_workspace,
)
from oddlot._detectors.density.relations import declared_terms, renumbered
from oddlot._detectors.density.signs import sign_context, sign_odds, sign_of, sign_share
from oddlot._detectors.density.views import measure_distances
from oddlot._detectors.state import FieldSources, Snapshot, grown, nested, rearranged, renamed, within
from oddlot._detectors.windows import Windows

RESIDUAL_RATE = 0.4  # How fast a field's recent residual follows its values.
GROSS_ODDS = 500  # From these on, a value does not even enter the feed's histograms.
LEAST_DENSITY, LEAST_ODDS = 1e-20, 1e-30  # Keep a division and a logarithm finite.


class DensityScorer(Detector):
    """Kernel densities over recent values at every level, weighed against a model of reporting errors.

    It misses an error that lands on an ordinary value, such as another trade's amount, unless a relation breaks.
    """

    state_version = 3
    migrations = {2: renamed("fields.mood", "fields.recent_residual")}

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
        self.feed = np.zeros(1, FEED)

    def with_fields(self, state: Snapshot, fields: FieldSources) -> Snapshot:
        """To the old rows, a new field is simply missing."""
        fills = np.repeat([ABSENT, 0], self.shape.fields)
        state = state | nested(
            "windows", self.windows.with_columns(within("windows", state), fields.in_blocks(2), fills)
        )
        for name, axis, blank in (("local", 1, self._blank[0]), ("fields", 0, self.fields[0])):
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
        memory = Memory(windows.cells, windows.start, windows.width, windows.count, shape.fields)
        model = Model(memory, self.local, self.fields, shape.segment_level)
        days, seconds = rows.past.tape[-2:, rows.past.own].astype(np.float64)
        times = days * SECONDS_IN_A_DAY + seconds
        ratings = np.zeros(len(times), RATING)
        workspace = new_workspace(shape.levels, shape.fields)
        _run(
            model, self.feed, workspace, rows.values, rows.logs, rows.nodes, times, rows.learning, rows.private, ratings
        )
        evidence = Evidence(*(ratings[name].copy() for name in Evidence._fields))
        columns = {name: ratings[name].copy() for name in Ratings._fields if name != "evidence"}
        return Report({"density": Ratings(**columns, evidence=evidence)})

    def forget(self, nodes: Nodes) -> None:
        self.windows.forget(nodes)
        self.local[nodes[nodes < len(self.local)]] = self._blank


@compiled(**OPTIONS)
def _run(
    model: Model,
    feeds: NDArray[np.void],
    workspace: Workspace,
    values: Values,
    logs: Logs,
    nodes: Nodes,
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
                _judge_value(model, workspace, top, index, not_positive, times[at] == feed.last_time, learns)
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
        cell.odds = cell.sign_odds = cell.together_odds = 0
        if not math.isnan(cell.value):
            present += 1
            not_positive += cell.value <= 0
            learns &= cell.learning != WITHHOLD
    return present, not_positive, learns


@kernel
def _judge_value(
    model: Model, workspace: Workspace, top: int, index: int, not_positive: int, simultaneous: bool, learns: bool
) -> None:
    """Set a value's odds, then let it teach what is kept for its field alone."""
    cell, field = workspace.cells[index], model.fields[index]
    sign, run = sign_of(cell.value), sign_context(field, cell.value, not_positive)
    cell.sign_odds = sign_odds(field, sign_share(model.local, workspace.nodes, index, sign), run, sign)
    opened = open_views(model, workspace, top, index) if cell.log != ABSENT else 0
    if opened:
        right = judge_size(cell, field, workspace.views, opened)
        context, outcome = surprise_cell(field, cell.surprise, simultaneous)
        cell.odds = cell.odds / lift(field.surprises, context, outcome) + cell.together_odds
        if learns and believed(cell):
            reward(field, model.local, index, workspace.views, opened, right + LEAST_DENSITY)
            count_outcome(field.surprises, context, outcome)
            field.recent_residual += RESIDUAL_RATE * (cell.surprise - field.recent_residual)
    cell.odds += cell.sign_odds
    # A rare amount must be able to become familiar, but a burst of gross errors must not.
    if learns and cell.log != ABSENT and (believed(cell) or cell.odds < GROSS_ODDS):
        count_value(field, cell.log)
    if learns and believed(cell):
        count_outcome(field.sign_runs, run, sign)
        field.last_sign = sign


@kernel
def _sum_up(rating: Rating, cells: Cells, warm: bool) -> bool:
    """Give the score and the field most to blame. Returns whether the record is suspect."""
    total, worst = LEAST_ODDS, 0
    for index in range(len(cells)):
        total += cells[index].odds
        if cells[index].odds > cells[worst].odds:
            worst = index
    rating.score, rating.field = math.log(total) if warm else math.nan, worst
    rating.low = rating.high = rating.factor = math.nan
    rating.partners[0] = rating.partners[1] = -1
    return warm and cells[worst].odds >= SUSPECT_ODDS

"""Score each record by how much likelier its values are as reporting errors than as right values."""

import math

import numpy as np
from numba import njit

from detectors.contract import TRUST, WINDOW, WITHHOLD, Detector, Evidence, Report, Rows, Shape, Verdicts
from detectors.density.experts import SIZE_CLASSES, consult, error_odds, mix, reward
from detectors.density.explanation import explain
from detectors.density.histograms import COARSE_BINS, FINE_BINS, count_value
from detectors.density.model import (
    ABSENT,
    BANDWIDTHS,
    OPTIONS,
    VIEWS,
    Desk,
    Model,
    f32,
    kernel,
    logs_of,
    new_desk,
    trust_of,
)
from detectors.density.relations import declared_terms, search, search_is_due
from detectors.density.signs import SIGNS, count_sign, sign_odds
from detectors.density.views import coarsest_level, measure_distances
from detectors.state import Array, grown
from detectors.windows import Windows

WARM_UP = 20
SUSPECT_ODDS = 30
DISTRUST_ODDS = 100
FOUNDING_ROWS = 4
PROBATION = 16


class DensityScorer(Detector):
    """Kernel densities over recent values at every level, weighed against a model of reporting errors."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        fields = shape.fields
        self._declared = declared_terms(shape)
        self.windows = Windows(2 * fields, WINDOW)
        self.relations = np.zeros((0, fields, 2), np.int8)
        self.node_weights = np.ones((0, fields, VIEWS, BANDWIDTHS), f32)
        self.signs = np.zeros((0, fields, SIGNS), f32)
        self.feed_weights = np.ones((fields, shape.levels, VIEWS, SIZE_CLASSES, BANDWIDTHS), f32)
        self.fine = np.zeros((fields, FINE_BINS), f32)
        self.coarse = np.zeros((fields, COARSE_BINS), f32)
        self.totals = np.zeros(fields)
        self.seen = np.zeros(1, np.int64)

    def update(self, rows: Rows) -> Report:
        self.windows.reserve(rows.nodes)
        nodes, records = len(self.windows.count), len(rows.values)
        self.relations = grown(self.relations, nodes, self._declared)
        self.node_weights = grown(self.node_weights, nodes, 1)
        self.signs = grown(self.signs, nodes)
        why = Evidence(
            np.zeros(records, np.int8),
            np.zeros(records, np.int32),
            np.zeros(records, np.int8),
            np.full(records, np.nan),
            np.full((records, 2), -1, np.int16),
        )
        out = Verdicts(
            np.full(records, np.nan),
            np.zeros(records, np.bool_),
            np.zeros(records, np.int16),
            np.full(records, np.nan),
            np.full(records, np.nan),
        )
        w = self.windows
        model = Model(
            w.cells,
            w.start,
            w.width,
            w.count,
            self.relations,
            self._declared,
            self.node_weights,
            self.feed_weights,
            self.signs,
            self.fine,
            self.coarse,
            self.totals,
            self.seen,
        )
        _run(
            model,
            new_desk(self.shape.levels, self.shape.fields),
            self.shape.segment_level,
            rows.values,
            rows.logs,
            rows.nodes,
            rows.learning,
            rows.private,
            out,
            why,
        )
        return Report({"density": out._replace(evidence=why)})

    def forget(self, nodes: Array) -> None:
        self.windows.forget(nodes)
        nodes = nodes[nodes < len(self.signs)]
        self.relations[nodes], self.node_weights[nodes], self.signs[nodes] = self._declared, 1, 0


@njit(cache=True, nogil=True, **OPTIONS)
def _run(
    model: Model,
    desk: Desk,
    segment_level: int,
    values: Array,
    logs: Array,
    nodes: Array,
    learning: Array,
    private: Array,
    out: Verdicts,
    why: Evidence,
) -> None:
    fields = values.shape[1]
    for at in range(len(values)):
        learns, warm = True, model.seen[0] >= WARM_UP
        for level in range(nodes.shape[1]):
            desk.nodes[level] = nodes[at, level]
        for field in range(fields):
            desk.logs[field] = ABSENT if math.isnan(logs[at, field]) else logs[at, field]
            if not math.isnan(values[at, field]):
                learns &= learning[at, field] != WITHHOLD
                model.seen[0] += 1
        top = coarsest_level(model, desk)
        measure_distances(model, desk, top)
        total, worst = 1e-30, 0
        for field in range(fields):
            log, odds = desk.logs[field], 0.0
            if log != ABSENT:
                consult(model, desk, top, field)
                right, wrong = mix(model, desk, top, field, log)
                odds = error_odds(model, field, log, right, wrong)
                if learns:
                    count_value(model, field, log)
                    if right > 1e-30:
                        reward(model, desk, top, field, right)
            if not math.isnan(values[at, field]):
                odds += sign_odds(model, desk, field, values[at, field])
            desk.odds[field] = odds
            total += odds
            if odds > desk.odds[worst]:
                worst = field
        out.field[at] = worst
        if warm:
            out.score[at] = math.log(total)
            if desk.odds[worst] >= SUSPECT_ODDS:
                explain(model, desk, top, segment_level, values[at, worst], at, out, why)
        if learns:
            _remember(model, desk, values[at], learning[at], private[at])


@kernel
def _remember(model: Model, desk: Desk, values: Array, learning: Array, private: bool) -> None:
    for level, node in enumerate(desk.nodes):
        row, finest = model.count[node], level == len(desk.nodes) - 1
        if private and not finest and row >= WINDOW:
            continue
        for field, log in enumerate(desk.logs):
            logs, trust = logs_of(model, node, field), trust_of(model, node, field)
            believed = desk.odds[field] < DISTRUST_ODDS or row < FOUNDING_ROWS or learning[field] == TRUST
            logs[row % WINDOW], trust[row % WINDOW] = log, log != ABSENT and believed
            if finest and row >= PROBATION:
                trust[(row - PROBATION) % WINDOW] = logs[(row - PROBATION) % WINDOW] != ABSENT
            if not math.isnan(values[field]):
                count_sign(model, node, field, values[field])
        model.count[node] += 1
        if search_is_due(row + 1):
            for field in range(len(values)):
                search(model, node, field)

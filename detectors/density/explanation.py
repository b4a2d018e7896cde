"""For a suspect record: the expected range, whether it is materially far outside, and the likely cause."""

import math

import numpy as np

from detectors.contract import Cause, Evidence, Verdicts
from detectors.density.experts import LN10, consult, mix
from detectors.density.model import ABSENT, NEIGHBOURS, RELATION, VIEWS, ZERO, Desk, Model, kernel, span
from detectors.density.signs import NEGATIVE, POSITIVE, sign_odds, sign_share
from detectors.state import Array


@kernel
def _quantile(expected: Array, say: Array, rows: int, share: float) -> float:
    low, high, total = np.inf, -np.inf, 0.0
    for i in range(rows):
        if say[i] > 0:
            low, high, total = min(low, expected[i]), max(high, expected[i]), total + say[i]
    for _ in range(18):
        middle, below = np.float32((low + high) / 2), ZERO
        for i in range(rows):
            below += say[i] if expected[i] <= middle else ZERO
        low, high = (middle, high) if below < share * total else (low, middle)
    return high


@kernel
def explain(
    model: Model, desk: Desk, top: int, segment_level: int, value: float, at: int, out: Verdicts, why: Evidence
) -> None:
    field = np.int64(out.field[at])
    log = desk.logs[field]
    consult(model, desk, top, field)
    level, view, most = -1, NEIGHBOURS, 0.0
    for each in range(top, len(desk.nodes)):
        for way in range(VIEWS):
            weight = desk.weight[each, way, 0] + desk.weight[each, way, 1]
            if weight > most:
                level, view, most = each, way, weight
    if level < 0:
        return
    node = desk.nodes[level]
    expected, say, rows = desk.expected[level, view], desk.say[level, view], span(model, node)
    low, high = _quantile(expected, say, rows, 0.025) - 0.01, _quantile(expected, say, rows, 0.975) + 0.01
    centre = _quantile(expected, say, rows, 0.5)
    sign, cause, factor = math.copysign(1.0, value), Cause.UNUSUAL.value, math.exp(log - centre)
    if sign_odds(model, desk, field, value) > desk.odds[field] / 2:
        sign = 1.0 if sign_share(model, desk, field, POSITIVE) >= sign_share(model, desk, field, NEGATIVE) else -1.0
        cause, factor = (Cause.ZERO.value, 0.0) if log == ABSENT else (Cause.SIGN.value, -factor)
    else:
        new = model.count[desk.nodes[segment_level]] == 0 and view == NEIGHBOURS
        margin = (12.0 if level == 0 else high - low + 0.1) if new else 0.1
        if low - margin < log < high + margin:
            return
        best = 4 * mix(model, desk, top, field, log)[1] * 0.3
        for power in range(-9, 10):
            chance = 0.03 * mix(model, desk, top, field, np.float32(log - power * LN10))[0] if power else 0.0
            if chance > best:
                best, cause, factor = chance, Cause.UNIT.value, 10.0**power
        if 0.1 * mix(model, desk, top, field, -log)[0] > best:
            cause, factor = Cause.INVERTED.value, value * value
    out.flagged[at] = True
    ends = sign * math.exp(low), sign * math.exp(high)
    out.low[at], out.high[at] = min(ends), max(ends)
    why.level[at], why.size[at], why.cause[at], why.factor[at] = level, min(model.count[node], rows), cause, factor
    for term in range(2):
        why.partners[at, term] = abs(model.relations[node, field, term]) - 1 if view == RELATION else -1

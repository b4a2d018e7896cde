"""Turns scores into conformal p-values, and those into alerts at a chosen rate."""

from typing import NamedTuple

import numpy as np

from oddlot._detectors.compiling import compiled
from oddlot._detectors.state import Array, Stateful, grown

FEWEST_SCORES = 10_000
BURST = 3.0  # Alerts that one source can add to the window in quick succession.
# The rate is meant for ordinary records. So an almost certain error alerts within 1.5 times it or, while the window
# is too short for that, among this many highest scores.
EARLY_RANK, EARLIEST = 3, 50


class Calibrated(NamedTuple):
    p_values: Array  # NaN unless the record is a candidate.
    alerts: Array


def window_for(rate: float) -> int:
    return max(FEWEST_SCORES, round(10 / rate))


class Calibration(Stateful):
    """Ranks a score among the recent ones.

    Alerts stay in the window, or the threshold would sink. But each source may add only a few at once, and then
    three times the rate, so that a burst of errors cannot lift the threshold and hide itself.
    """

    def __init__(self, rate: float, certain: float = np.inf) -> None:
        self._rate, self._certain = rate, certain
        self.window = np.zeros(window_for(rate), np.float32)
        self.count = np.zeros(1, np.int64)
        self.debts = np.zeros((0, 2))  # For each source: what it has added of late, and the count at that moment.

    def update(self, scores: Array, candidates: Array, sources: Array) -> Calibrated:
        """Judge the candidates, and learn every score that is not NaN."""
        self.debts = grown(self.debts, int(sources.max(initial=-1)) + 1)
        result = Calibrated(np.full(len(scores), np.nan), np.zeros(len(scores), np.bool_))
        _calibrate(self.window, self.count, self.debts, self._rate, self._certain, scores, candidates, sources, result)
        return result


@compiled
def _calibrate(
    window: Array,
    count: Array,
    debts: Array,
    rate: float,
    certain: float,
    scores: Array,
    candidates: Array,
    sources: Array,
    result: Calibrated,
) -> None:
    p_values, alerts = result
    for i in range(len(scores)):
        score = np.float32(scores[i])
        if np.isnan(score):
            continue
        if candidates[i]:
            held, rank = min(count[0], len(window)), 1
            for j in range(held):
                rank += window[j] >= score
            p_values[i] = rank / (held + 1)
            near_the_top = p_values[i] <= 1.5 * rate or (rank <= EARLY_RANK and held >= EARLIEST)
            alerts[i] = p_values[i] <= rate or (score >= certain and near_the_top)
            if alerts[i]:
                source = sources[i]
                debt = max(debts[source, 0] - 3 * rate * (count[0] - debts[source, 1]), 0.0)
                if debt + 1 > BURST:
                    continue
                debts[source, 0], debts[source, 1] = debt + 1, count[0]
        window[count[0] % len(window)] = score
        count[0] += 1

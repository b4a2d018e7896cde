"""Turns scores into conformal p-values, and those into alerts at a chosen rate."""

from typing import NamedTuple

import numpy as np

from oddlot._detectors.arrays import Mask, Reporters, Scores
from oddlot._detectors.compiling import compiled
from oddlot._detectors.state import Array, Stateful, grown

FEWEST_SCORES, FEWEST_ALERTS = 10_000, 10  # A window holds at least so many of each.
BURST = 3.0  # Alerts that one source can add to the window in quick succession.
RATE_IN_A_BURST = 3.0  # After those, it adds them at this many times the rate.


class Calibrated(NamedTuple):
    p_values: Array  # NaN unless the record is a candidate.
    alerts: Mask


def window_for(rate: float) -> int:
    return max(FEWEST_SCORES, round(FEWEST_ALERTS / rate))


class Calibration(Stateful):
    """Ranks a score among the recent ones.

    The rate rations doubtful records. A certain error always alerts, ranks first, and never enters the window.
    Other alerts stay in the window, or the threshold would sink. But each source may add only a few at once, and then
    three times the rate, so that a burst of errors cannot lift the threshold and hide itself.
    """

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self.window = np.zeros(window_for(rate), np.float32)
        self.count = np.zeros(1, np.int64)
        self.debts = np.zeros((0, 2))  # For each source: what it has added of late, and the count at that moment.

    def update(self, scores: Scores, candidates: Mask, sources: Reporters, certain: Mask | None = None) -> Calibrated:
        """Judge the candidates, and learn every score that is not NaN."""
        self.debts = grown(self.debts, int(sources.max(initial=-1)) + 1)
        result = Calibrated(np.full(len(scores), np.nan), np.zeros(len(scores), np.bool_))
        certain = np.zeros_like(candidates) if certain is None else certain
        _calibrate(self.window, self.count, self.debts, self._rate, scores, candidates, certain, sources, result)
        return result


@compiled
def _calibrate(
    window: Array,
    count: Array,
    debts: Array,
    rate: float,
    scores: Scores,
    candidates: Mask,
    certain: Mask,
    sources: Reporters,
    result: Calibrated,
) -> None:
    p_values, alerts = result
    for i in range(len(scores)):
        score = np.float32(scores[i])
        if np.isnan(score):
            continue
        held = min(count[0], len(window))
        if certain[i]:
            p_values[i], alerts[i] = 1 / (held + 1), True
            continue
        if candidates[i]:
            rank = 1
            for j in range(held):
                rank += window[j] >= score
            p_values[i] = rank / (held + 1)
            alerts[i] = p_values[i] <= rate
            if alerts[i]:
                source = sources[i]
                debt = max(debts[source, 0] - RATE_IN_A_BURST * rate * (count[0] - debts[source, 1]), 0.0)
                if debt + 1 > BURST:
                    continue
                debts[source, 0], debts[source, 1] = debt + 1, count[0]
        window[count[0] % len(window)] = score
        count[0] += 1

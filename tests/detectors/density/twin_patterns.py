"""The twin's tests for errors that repetition must not make normal."""

import math
from collections import Counter
from decimal import Decimal

import numpy as np

LN10 = math.log(10)


def signs_of(values):
    return {field: 0 if v > 0 else 1 if v < 0 else 2 for field, v in enumerate(values) if not math.isnan(v)}


def digits_of(value):
    """The decade, and the class of the number of digits."""
    number = Decimal(f"{abs(value):.9e}").normalize()
    if abs(number.adjusted()) > 17:
        return math.copysign(18, number.adjusted()), 4
    return number.adjusted(), min(max(len(number.as_tuple().digits) - 3, 0), 4)


class Habit:
    def __init__(self):
        self.signs, self.power, self.lead = Counter(), 0, 0

    def share(self, sign):
        return max(self.signs[sign] - 3, 0) / (self.signs[0] + self.signs[1] + 1)

    def is_convention(self, surprise, suspect):
        """If it is not, the value votes."""
        power = round(surprise / LN10)
        power = power if abs(power) <= 12 and abs(surprise - power * LN10) < 0.5 else 0
        if power and power == self.power and self.lead >= 3:
            return True
        if power or not suspect:
            vote = power if suspect else 0
            if self.lead and vote != self.power:
                self.lead -= 1
            else:
                self.power, self.lead = vote, min(self.lead + (1 if suspect else 4), 16)
        return False


def rare_sign(root, own, field, sign, habit):
    only_sign = len(own.logs) >= 16 and own.signs[field][1 - sign] < 0.5
    return root.signs[field][sign] < 3 and not only_sign and habit.share(sign) < 0.02


def power_out(log, baseline, views):
    gaps = log - baseline.expected[baseline.row_weight > 0]
    others = gaps[np.abs(gaps) > LN10 / 2]
    if abs(baseline.mean(log - baseline.expected)) < 1.5 or len(others) < max(24, 0.75 * len(gaps)):
        return False
    power = round(others.mean() / LN10)
    left = gaps - power * LN10
    majority, within_span = left[np.abs(left) < 0.2], np.abs(left) < (0.2 if abs(power) == 1 else 1.7)
    if not power or len(majority) < 0.6 * len(others) or within_span.sum() < 0.97 * len(others):
        return False
    latest = (np.abs(log - view.expected[-16:][view.row_weight[-16:] > 0]) < LN10 / 2 for view in views)
    return majority.min() < 0.02 and majority.max() > -0.02 and not any(2 * near.sum() > len(near) for near in latest)


def series_broken(nodes, field, log, odds):
    if any(node.logs and abs(log - node.latest[field]) < 0.15 for node in nodes):
        return None
    for node in nodes:
        long_step = abs(log - node.latest[field]) > max(3 * node.step[field], 0.15)
        judged = long_step and field not in node.came_back and len(node.logs) >= 36
        pattern = judged and break_of_series(node.trusted(field), log)
        if pattern == "old level" or (pattern and odds >= 3):
            return pattern
    return None


def break_of_series(logs, log):
    recent = logs[-24:]
    if len(logs) <= 24 or np.count_nonzero(np.diff(recent)) < 7:
        return None
    side, edge = (1, recent.max()) if log > recent.max() else (-1, recent.min())
    move, distance, beyond = max(np.ptp(recent), 0.15), side * (log - edge), side * (logs[:-24][::-1] - edge)
    jumps, old_rows = (
        (np.abs(np.diff(logs[:-23])) > np.clip(distance / 2, 1.2 * move, 2.5 * move)).sum(),
        np.cumsum(beyond > move / 2),
    )
    if distance < move or jumps > 1:
        return None
    if old_rows[-1] >= 12 and not (beyond[old_rows >= 12] < 0).any():
        return "old level"
    return "jump" if distance > max(0.5, 3 * np.ptp(recent)) and not jumps and len(logs) >= 96 else None


def ordinary_step(logs, value, odd_sign):
    sizes = np.exp(np.minimum(logs, 300))
    steps = np.abs(np.diff(sizes)).sum()
    if len(sizes) < 32 or steps > 0.1 * sizes.sum():
        return False
    step = steps / len(sizes)
    through_zero = odd_sign and sizes.min() >= 3 * step
    return abs(abs(value) + sizes[-1] if through_zero else abs(value) - sizes[-1]) < 6 * step

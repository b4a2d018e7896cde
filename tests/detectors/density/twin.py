"""The density scorer's score (see docs/methods.md), in lists and float64. It shares no code with the kernels."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from tests.detectors.density import twin_patterns as patterns

LN10, ABSENT = math.log(10), 2000.0
FIRST_WEIGHTS = {
    "neighbours": [1, 0.3, 1, 0.3],
    "relation": [3, 0.9, 3, 0.9],
    "identity": [1, 1, 0, 0],
    "fallback": [0.1, 0.2, 0, 0],
}


def cap(gap, width):
    return np.maximum(1 - (gap / width) ** 2, 0) * 0.75 / width


def bump(gap, width):
    return 2 / (math.pi * width) / (1 + (gap / width) ** 2) ** 2


def slip(gap):
    return gap**2 / (1 + gap**2 / 16) ** 3 / (8 * math.pi)


def rough_log2(values):
    mantissa, exponent = np.frexp(values)
    return exponent + 2 * mantissa - 2


def lift(pairs, context, outcome):
    contexts, outcomes = Counter(pair[0] for pair in pairs), Counter(pair[1] for pair in pairs)
    return (pairs.count((context, outcome)) + 5) / (contexts[context] * outcomes[outcome] / (len(pairs) + 1) + 5)


@dataclass
class View:
    kind: str
    level: int
    node: int
    size: float
    expected: np.ndarray = None
    row_weight: np.ndarray = None

    def mean(self, terms):
        return np.average(terms, weights=self.row_weight)


@dataclass
class Size:
    odds: float = 0.0
    in_concert: float = 0.0  # Part of the odds.
    digits_share: float = 1.0
    surprise: float = 0.0
    baseline: View = None
    views: list = None
    learn: object = None
    pattern: str = None

    def excuse(self):
        self.odds, self.in_concert, self.pattern = min(self.odds, 1), 0, None

    def accuse(self, pattern):
        self.odds, self.digits_share, self.pattern = max(self.odds, 1000), 1, pattern


class Node:
    def __init__(self):
        self.logs, self.trust, self.relations, self.signs = [], [], {}, defaultdict(lambda: np.zeros(3))
        self.patterns, self.came_back = [], set()
        self.latest, self.step = defaultdict(float), defaultdict(float)

    def trusted(self, field):
        rows = zip(self.logs[-256:], self.trust[-256:], strict=True)
        return np.array([logs[field] for logs, trust in rows if trust[field]])

    def spread(self, terms):
        block = slice((len(self.logs) - 1) // 64 * 64, None)
        sums = sum(sign * np.array(self.logs[block])[:, field] for field, sign in terms)
        trusted = np.array(self.trust[block])[:, [field for field, _ in terms]].all(axis=1)
        steps = np.abs(np.diff(sums))[trusted[1:] & trusted[:-1]]
        return (2 + rough_log2(steps + 0.001).sum()) / (1 + len(steps))

    def search(self, field):
        others = [other for other in range(len(self.logs[0])) if other != field]
        sums = [
            tuple(zip(partners, signs, strict=True))
            for count in (1, 2)
            for partners in combinations(others, count)
            for signs in product((-1, 1), repeat=count)
        ]
        spreads = {(): self.spread([(field, 1)]) - 1} | {terms: self.spread([(field, 1), *terms]) for terms in sums}
        self.relations[field] = min(spreads, key=spreads.get)

    def review(self, field):
        logs, trust = np.array(self.logs[-256:])[:, field], np.array(self.trust[-16:])[:, field]
        pending = ~trust & (logs[-16:] != ABSENT)
        if pending[0] and pending.sum() >= 12:
            for row in np.flatnonzero(pending):
                self.trust[row - 16][field] = True
            self.latest[field] = logs[-1] if logs[-1] != ABSENT else self.latest[field]
            self.came_back |= {field} if self.patterns[-1].get(field) == "old level" else set()
        elif pending[0] and not self.relations.get(field) and self.patterns[-16].get(field) in (None, "jump"):
            self.trust[-16][field] = (np.abs(logs - logs[-16]) < 0.1).sum() > (
                8 if abs(logs[-16] - self.latest[field]) > 3 else 2
            )


class Twin:
    """For up to four fields, no placeholders, and too few records for any count to be halved."""

    def __init__(self, segment_level):
        self.segment_level, self.nodes, self.values_seen, self.time = segment_level, defaultdict(Node), 0, 0
        self.weights = defaultdict(lambda: np.ones(4))
        self.digits, self.residuals, self.doubts = defaultdict(list), defaultdict(list), defaultdict(list)
        self.habits = defaultdict(patterns.Habit)
        self.past, self.surprises, self.sign_runs = defaultdict(list), defaultdict(list), defaultdict(list)
        self.recent_residual, self.last_sign = defaultdict(float), defaultdict(int)

    def views(self, path, logs, field):
        sizes = [len(self.nodes[node].logs) for node in path]
        top = max([level for level in range(self.segment_level + 1) if sizes[level] >= 48], default=0)
        for level in (level for level in range(top, len(path)) if sizes[level]):
            node, found = self.nodes[path[level]], []
            rows, trust = np.array(node.logs[-256:]), np.array(node.trust[-256:])
            distance = np.delete(np.minimum((rows - logs) ** 2, 9), field, axis=1).sum(axis=1)
            found.append(("neighbours", rows[:, field], trust[:, field] / (1 + distance / 0.07**2)))
            terms = node.relations.get(field, ())
            partners = [partner for partner, _ in terms]
            if terms and ABSENT not in logs[partners]:
                scale = sum(sign * (rows[:, partner] - logs[partner]) for partner, sign in terms)
                row_weight = trust[:, [field, *partners]].all(axis=1) / (1 + (scale / 1.8) ** 2) ** 2
                found.append(("relation", rows[:, field] + scale, row_weight))
                if len(terms) == 2 and level == 0 < self.segment_level and sizes[1] < 4:
                    options = np.array([logs[partners] @ signs for signs in product((-1, 1), repeat=2)])
                    found.append(("identity", options[[np.abs(options - logs[field]).argmin()]], np.ones(1)))
            for kind, expected, row_weight in found:
                if row_weight.sum() > 1e-12:
                    yield View(kind, level, path[level], row_weight.sum(), expected, row_weight)

    def familiarity(self, field, log):
        """The feed's density at the value and around it, the value's roundness, its digits', and its repeats."""
        logs = np.array([*self.past[field], log])
        fine, mantissas = np.floor((logs.clip(-38, 38) + 40) * 1000 + 0.5), np.floor(logs / LN10 * 2303 + 0.5) % 2303
        same, total = (fine[:-1] == fine[-1]).sum(), len(logs) - 1
        apart = (fine[:-1] // 250 - fine[-1] // 250) / 4
        around = bump(apart[np.abs(apart) <= 1], 0.6).sum() / bump(np.linspace(-1, 1, 9), 0.6).sum() / 250
        digits = ((mantissas[:-1] == mantissas[-1]).sum() + 1) / (total / 2303 + 1)
        return (
            same * 1000 / max(total, 1),
            around * 1000 / max(total, 1),
            (same + 0.05) / (around + 0.05),
            digits,
            same / (around + 1),
        )

    def weight_keys(self, view, field):
        size_class = min(max(math.floor(math.log2(view.size)), -12), 11)
        return (field, view.kind, view.level, size_class), (field, view.kind, view.node)

    def digits_share(self, field, value, repeats):
        decade, digits = patterns.digits_of(value)
        longer = [(each == decade, theirs >= digits) for each, theirs in self.digits[field]]
        overall = (sum(is_longer for _, is_longer in longer) + 1) / (len(longer) + 1)
        share = (longer.count((True, True)) + 4 * overall) / (sum(here for here, _ in longer) + 4)
        return min(share + 0.005 + repeats + len(longer) / 200_000, 1) ** 1.2

    def lean(self, field):
        before, after = np.array(self.residuals[field]).reshape(-1, 2).T
        ages = 0.9999 ** np.arange(len(before))[::-1]
        return self.recent_residual[field] * max(ages @ (before * after), 0) / (ages @ before**2 + 5)

    def size(self, path, value, logs, field, simultaneous):
        views, log = list(self.views(path, logs, field)), logs[field]
        if not views:
            return None
        density, nearby, roundness, digits, repeats = self.familiarity(field, log)
        fallback = View("fallback", len(path) - 1, path[-1], len(self.nodes[path[self.segment_level]].logs) + 0.5)
        keys = [self.weight_keys(view, field) for view in [*views, fallback]]
        weights = np.array([FIRST_WEIGHTS[own[1]] * self.weights[shared] * self.weights[own] for shared, own in keys])
        weights /= weights.sum()
        gaps = [(log - view.expected).clip(-50, 50) for view in views]
        lean = self.lean(field)
        wide, slips, surprises = (
            [view.mean(kernel(gap)) for view, gap in zip(views, gaps, strict=True)]
            for kernel in (lambda gap: bump(gap - lean, 0.6), lambda gap: slip(gap - lean), lambda gap: gap)
        )
        absurd = [0.02 if abs(surprise) > 9 else 1e-4 for surprise in surprises]
        main = weights[:-1].sum(axis=1).argmax()
        baseline, gap = views[main], gaps[main]
        densities = [
            [view.mean(cap(gap, 0.0008)), view.mean(bump(gap, 0.03)), plain * roundness, plain * (1 + digits) / 2]
            for view, gap, plain in zip(views, gaps, wide, strict=True)
        ]
        unseen = 0.05 * min(nearby, 1000 / max(len(self.past[field]), 1))
        densities = np.array([*densities, [density + unseen, slips[main], 0, 0]])
        right = (weights * densities).sum()
        wrong = slips[main] * (0.5 + 0.07 * digits + 0.05 * roundness + 3 * density) + absurd[main]
        wrong += 0.07 * baseline.mean(slip(gap - lean) * LN10 * cap(gap - LN10 * np.round(gap / LN10), 0.0008))
        wrong += 0.03 * baseline.mean(cap(log + baseline.expected, 0.01))
        context = int(np.clip(self.recent_residual[field] * 2.5 + 7.5, 0, 14)), simultaneous
        outcome = int(np.clip(surprises[main] * 2 + 12.5, 0, 24))
        share, in_concert = self.digits_share(field, value, repeats), 0.0
        odds = wrong / (right + 1e-9) / lift(self.surprises[field], context, outcome) / share
        alone = max((i for i, view in enumerate(views) if view.kind == "neighbours"), key=wide.__getitem__)
        if baseline.kind != "neighbours" and densities[alone, 1] <= 0.01:
            looseness = views[0].expected[views[0].row_weight > 0].var().clip(0.01, 1)
            together = slips[alone] + absurd[alone] + 0.03 * views[alone].mean(cap(log + views[alone].expected, 0.01))
            in_concert = 0.3 * together / (densities[alone, 1] + looseness * (wide[alone] + 0.1 * nearby) + 1e-9)

        def learn():
            for (shared, own), gain in zip(keys, weights * (densities / right - 1), strict=True):
                self.weights[shared] = (self.weights[shared] * (1 + 0.1 * gain)).clip(1e-4, 1e4)
                self.weights[own] = (self.weights[own] * (1 + 0.3 * gain)).clip(1e-3, 1e3)
            self.surprises[field].append((context, outcome))
            self.residuals[field].append((self.recent_residual[field], surprises[main]))
            self.recent_residual[field] += 0.4 * (surprises[main] - self.recent_residual[field])

        return Size(odds + in_concert, in_concert, share, surprises[main], baseline, views, learn)

    def sign_odds(self, path, field, sign, context):
        share = 1 / 3
        for level, node in enumerate(path):
            counts, prior = self.nodes[node].signs[field], 8 if level else 0.1
            share = (counts[sign] + prior * share) / (counts.sum() + prior)
        return (
            (0.002 if sign == 2 else 0.02) * (1 - share) / max(share, 1e-9) / lift(self.sign_runs[field], context, sign)
        )

    def judge_patterns(self, size, path, log, field, habit):
        nodes, baseline = [self.nodes[node] for node in path[self.segment_level :]], size.baseline
        pattern = patterns.series_broken(nodes, field, log, size.odds)
        alike = [view for view in size.views if view.kind == baseline.kind]
        if pattern != "old level" and baseline.level >= self.segment_level and patterns.power_out(log, baseline, alike):
            pattern = "power"
        if pattern:
            size.accuse(pattern)
        newcomer = size.views[-1].level == baseline.level == self.segment_level == len(path) - 2
        if newcomer and habit.is_convention(size.surprise, size.odds >= 30):
            size.excuse()

    def judge(self, values, logs, field, path, simultaneous, reporter):
        """What the value adds to the score, whether it is believed, and its pattern."""
        signs, log, segment = patterns.signs_of(values), logs[field], self.nodes[path[self.segment_level]]
        sign, habit = signs[field], self.habits[reporter, field]
        context = self.last_sign[field], any(each for other, each in signs.items() if other != field)
        sign_odds = self.sign_odds(path, field, sign, context)
        seen = len(self.past[field])
        limit = min(32 + 1e6 / (seen + 8_000), max(seen / 10, 50))
        doubts = self.doubts[field, simultaneous, any(signs.values()), not segment.logs]
        overstated = np.clip((sum(doubts) / 0.004 + 50) / (len(doubts) + 50), 1, 8)
        size = (log != ABSENT and self.size(path, values[field], logs, field, simultaneous)) or Size()
        if size.views:
            doubts.append(5 < size.odds < 300)
            self.judge_patterns(size, path, log, field, habit)
        if size.odds + sign_odds >= 30 and patterns.ordinary_step(segment.trusted(field), values[field], sign_odds > 1):
            size.excuse()
            sign_odds = min(sign_odds, 1)
        if size.views and size.odds < limit:
            size.learn()
        score = (size.odds - size.in_concert) / overstated + size.in_concert + sign_odds
        flipped = sign != 2 and size.odds * size.digits_share < 30 <= sign_odds
        size.odds += sign_odds
        root, own = self.nodes[path[0]], self.nodes[path[-1]]
        if flipped and len(self.past[field]) >= 500 and patterns.rare_sign(root, own, field, sign, habit):
            size.accuse("sign")
            score = min(score, 0.02 / habit.share(sign)) if habit.share(sign) > 0.002 else score
        habit.signs[sign] += 1
        if log != ABSENT and size.odds * size.digits_share < 500:
            self.past[field].append(log)
            self.digits[field].append(patterns.digits_of(values[field]))
        if size.odds < limit:
            self.sign_runs[field].append((context, sign))
            self.last_sign[field] = sign
        return score, size.odds < limit, size.pattern

    def score(self, values, path, time, reporter):
        logs = np.array([np.float32(math.log(abs(v))) if abs(v) > 0 else ABSENT for v in values], float)
        signs, odds, believed, found = patterns.signs_of(values), 0.0, np.zeros(len(values), bool), {}
        for field in signs:
            part, believed[field], found[field] = self.judge(values, logs, field, path, time == self.time, reporter)
            odds += part
        self.remember(path, logs, believed, signs, found)
        warm, self.values_seen, self.time = self.values_seen >= 20, self.values_seen + len(signs), time
        return math.log(odds) if warm else math.nan

    def remember(self, path, logs, believed, signs, found):
        young = len(self.nodes[path[self.segment_level]].logs) < 4
        for level, node in enumerate(self.nodes[number] for number in path):
            founds = len(node.logs) < 4 and (young or level < self.segment_level)
            node.logs.append(logs)
            node.trust.append((logs != ABSENT) & (believed | founds))
            node.patterns.append(found)
            for field in np.flatnonzero(node.trust[-1]):
                node.step[field] += (min(abs(logs[field] - node.latest[field]), 5) - node.step[field]) / 8
                node.latest[field] = logs[field]
            for field, sign in signs.items():
                if found[field] != "sign":
                    node.signs[field] = node.signs[field] * 0.9995 + np.eye(3)[sign]
            for field in range(len(logs)):
                if level >= self.segment_level and len(node.logs) >= 16:
                    node.review(field)
            if len(node.logs) in (4, 8, 16, 32, 64) or len(node.logs) % 128 == 0:
                for field in range(len(logs)):
                    node.search(field)

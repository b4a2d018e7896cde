"""The density scorer's score as docs/scorer.md defines it, in lists and float64. It shares no code with the kernels."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

LN10, ABSENT = math.log(10), 2000.0
FIRST_WEIGHTS = {
    "neighbours": [1, 0.3, 1, 0.3],
    "relation": [3, 0.9, 3, 0.9],
    "identity": [1, 1, 0, 0],
    "fallback": [0.1, 0.1, 0, 0],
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


class Node:
    def __init__(self):
        self.logs, self.trust, self.relations, self.signs = [], [], {}, defaultdict(lambda: np.zeros(3))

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
        elif pending[0] and not self.relations.get(field):
            self.trust[-16][field] = (np.abs(logs - logs[-16]) < 0.1).sum() > 2


class Twin:
    """For up to four fields, and too few records for any count to be halved."""

    def __init__(self, segment_level):
        self.segment_level, self.nodes, self.values_seen, self.time = segment_level, defaultdict(Node), 0, 0
        self.weights = defaultdict(lambda: np.ones(4))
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
        """The feed's density at the value and around it, the value's roundness, and that of its digits."""
        logs = np.array([*self.past[field], log])
        fine, mantissas = np.floor((logs.clip(-38, 38) + 40) * 1000 + 0.5), np.floor(logs / LN10 * 2303 + 0.5) % 2303
        same, total = (fine[:-1] == fine[-1]).sum(), len(logs) - 1
        apart = (fine[:-1] // 250 - fine[-1] // 250) / 4
        around = bump(apart[np.abs(apart) <= 1], 0.6).sum() / bump(np.linspace(-1, 1, 9), 0.6).sum() / 250
        digits = ((mantissas[:-1] == mantissas[-1]).sum() + 1) / (total / 2303 + 1)
        return same * 1000 / max(total, 1), around * 1000 / max(total, 1), (same + 0.05) / (around + 0.05), digits

    def weight_keys(self, view, field):
        size_class = min(max(math.floor(math.log2(view.size)), -12), 11)
        return (field, view.kind, view.level, size_class), (field, view.kind, view.node)

    def size_odds(self, path, logs, field, simultaneous):
        """The odds, and a function that learns from the value."""
        views, log = list(self.views(path, logs, field)), logs[field]
        if not views:
            return 0.0, lambda: None
        density, nearby, roundness, digits = self.familiarity(field, log)
        fallback = View("fallback", len(path) - 1, path[-1], len(self.nodes[path[self.segment_level]].logs) + 0.5)
        keys = [self.weight_keys(view, field) for view in [*views, fallback]]
        weights = np.array([FIRST_WEIGHTS[own[1]] * self.weights[shared] * self.weights[own] for shared, own in keys])
        weights /= weights.sum()
        gaps = [(log - view.expected).clip(-50, 50) for view in views]
        wide, slips, surprises = (
            [view.mean(kernel(gap)) for view, gap in zip(views, gaps, strict=True)]
            for kernel in (lambda gap: bump(gap, 0.6), slip, lambda gap: gap)
        )
        absurd = [0.02 if abs(surprise) > 9 else 1e-4 for surprise in surprises]
        main = weights[:-1].sum(axis=1).argmax()
        baseline, gap = views[main], gaps[main]
        densities = [
            [view.mean(cap(gap, 0.0008)), view.mean(bump(gap, 0.05)), plain * roundness, plain * (1 + digits) / 2]
            for view, gap, plain in zip(views, gaps, wide, strict=True)
        ]
        densities = np.array([*densities, [density, slips[main], 0, 0]])
        right = (weights * densities).sum()
        wrong = slips[main] * (0.65 + 0.07 * digits + 0.05 * roundness + 3 * density) + absurd[main]
        wrong += 0.07 * baseline.mean(slip(gap) * LN10 * cap(gap - LN10 * np.round(gap / LN10), 0.0008))
        wrong += 0.03 * baseline.mean(cap(log + baseline.expected, 0.01))
        recent_residual = int(np.clip(self.recent_residual[field] * 2.5 + 7.5, 0, 14)), simultaneous
        outcome = int(np.clip(surprises[main] * 2 + 12.5, 0, 24))
        odds = wrong / (right + 1e-9) / lift(self.surprises[field], recent_residual, outcome)
        alone = max((i for i, view in enumerate(views) if view.kind == "neighbours"), key=wide.__getitem__)
        if baseline.kind != "neighbours" and densities[alone, 1] <= 0.01:
            looseness = views[0].expected[views[0].row_weight > 0].var().clip(0.01, 1)
            together = slips[alone] + absurd[alone] + 0.03 * views[alone].mean(cap(log + views[alone].expected, 0.01))
            odds += 0.3 * together / (densities[alone, 1] + looseness * (wide[alone] + 0.1 * nearby) + 1e-9)

        def learn():
            for (shared, own), gain in zip(keys, weights * (densities / right - 1), strict=True):
                self.weights[shared] = (self.weights[shared] * (1 + 0.1 * gain)).clip(1e-4, 1e4)
                self.weights[own] = (self.weights[own] * (1 + 0.3 * gain)).clip(1e-3, 1e3)
            self.surprises[field].append((recent_residual, outcome))
            self.recent_residual[field] += 0.4 * (surprises[main] - self.recent_residual[field])

        return odds, learn

    def sign_odds(self, path, field, sign, context):
        share = 1 / 3
        for level, node in enumerate(path):
            counts, prior = self.nodes[node].signs[field], 8 if level else 0.1
            share = (counts[sign] + prior * share) / (counts.sum() + prior)
        return 0.02 * (1 - share) / max(share, 1e-9) / lift(self.sign_runs[field], context, sign)

    def score(self, values, path, time):
        present = np.flatnonzero(~np.isnan(values))
        logs = np.array([np.float32(math.log(abs(v))) if abs(v) > 0 else ABSENT for v in values], float)
        signs, odds = np.where(values > 0, 0, np.where(values < 0, 1, 2)), np.zeros(len(values))
        for field in present:
            context = self.last_sign[field], any(signs[other] for other in present if other != field)
            if logs[field] != ABSENT:
                odds[field], learn = self.size_odds(path, logs, field, time == self.time)
                if odds[field] < 50:
                    learn()
            odds[field] += self.sign_odds(path, field, signs[field], context)
            if logs[field] != ABSENT and odds[field] < 500:
                self.past[field].append(logs[field])
            if odds[field] < 50:
                self.sign_runs[field].append((context, signs[field]))
                self.last_sign[field] = signs[field]
        self.remember(path, logs, odds < 50, {field: signs[field] for field in present})
        warm, self.values_seen, self.time = self.values_seen >= 20, self.values_seen + len(present), time
        return math.log(odds.sum()) if warm else math.nan

    def remember(self, path, logs, believed, signs):
        young = len(self.nodes[path[self.segment_level]].logs) < 4
        for level, node in enumerate(self.nodes[number] for number in path):
            founds = len(node.logs) < 4 and (young or level < self.segment_level)
            node.logs.append(logs)
            node.trust.append((logs != ABSENT) & (believed | founds))
            for field, sign in signs.items():
                node.signs[field] = node.signs[field] * 0.9995 + np.eye(3)[sign]
            for field in range(len(logs)):
                if level >= self.segment_level and len(node.logs) >= 16:
                    node.review(field)
            if len(node.logs) in (4, 8, 16, 32, 64) or len(node.logs) % 128 == 0:
                for field in range(len(logs)):
                    node.search(field)

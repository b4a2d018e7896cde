"""Raises an alert for each breach of a declared rule."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from oddlot._monitor.checks.base import Check, Found, Learned, Setup
from oddlot._monitor.chunk import Chunk
from oddlot._monitor.rules.memory import Breaches
from oddlot._monitor.rules.rulebook import Rulebook
from oddlot._monitor.rules.wording import describe_rule
from oddlot._monitor.signals import Alert, Kind, if_finite, new_alerts

# A reporter may break a rule only now and then, and that is still one matter to raise with it.
RULE = Kind("rule", "warning", timedelta(days=10))


class RuleCheck(Check):
    name, kinds = "rules", (RULE,)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._rulebook = Rulebook(self.feed.rules, self.feed.limits.rule_keys)
        self._demands = [describe_rule(rule) for rule in self.feed.rules]

    def kinds_on(self) -> Sequence[Kind]:
        return self.kinds if self.feed.rules else ()

    def learned(self) -> Learned | None:
        if not (rules := [rule for rule in self.feed.rules if rule.has_memory]):
            return None
        typed = {*self.feed.fields.values, *self.feed.time_columns}
        remembered = [[rule.remembered_by, sorted(typed.intersection(rule.columns))] for rule in rules]
        return Learned(self._rulebook, "what the rules remember", "rules", {"rules": remembered})

    def update(self, chunk: Chunk) -> Found:
        found = sorted(self._rulebook.breaches(chunk.records, chunk.accepted), key=lambda each: each[0])
        return Found(alerts=[alert for number, breaches in found for alert in self._alerts(chunk, number, breaches)])

    def _alerts(self, chunk: Chunk, number: int, breaches: Breaches) -> Iterator[Alert]:
        rule, demand, watched = self.feed.rules[number], self._demands[number], self.feed.fields.values
        low, high = rule.above if rule.min is None else rule.min, rule.below if rule.max is None else rule.max
        alerts = new_alerts(chunk, breaches.rows, "rule", RULE)
        if rule.field in watched:
            values = chunk.values[breaches.rows, watched.index(rule.field)].tolist()
            for alert, value in zip(alerts, values, strict=True):
                alert.value = if_finite(value)
        for alert, sentence in zip(alerts, breaches.sentences.to_list(), strict=True):
            alert.field, alert.cause, alert.explanation = rule.field, "broken rule", sentence
            alert.expected_low, alert.expected_high, alert.variant = low, high, number
            alert.other_columns = rule.columns[1:]
            alert.topic = alert.subject = alert.baseline = demand
            yield alert

"""Declared rules, as Polars expressions."""

import operator
from collections.abc import Sequence
from typing import Protocol

import numpy as np
import polars as pl

from oddlot._monitor.actions import CANCELS
from oddlot._monitor.checks.base import Check, Found
from oddlot._monitor.chunk import Chunk, columns_like
from oddlot._monitor.settings import FeedSettings
from oddlot._monitor.settings.detection import Rule
from oddlot._monitor.signals import Kind, if_finite, new_alerts

RULE = Kind("rule", "warning")
COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}


class Cells(Protocol):
    def label(self, name: str) -> pl.Expr: ...
    def number(self, name: str) -> pl.Expr: ...
    def time(self, name: str) -> pl.Expr: ...
    def natural(self, name: str) -> pl.Expr: ...


def broken_rules(config: FeedSettings, cells: Cells) -> list[pl.Expr]:
    """For each rule, whether a record breaks it."""
    return [~pl.all_horizontal(_tests(rule, cells)).fill_null(True) for rule in config.rules]


def _tests(rule: Rule, cells: Cells) -> list[pl.Expr]:
    tests = []
    if rule.required:
        tests.append(cells.natural(rule.field).is_not_null())
    if rule.min is not None:
        tests.append(cells.number(rule.field) >= rule.min)
    if rule.max is not None:
        tests.append(cells.number(rule.field) <= rule.max)
    if rule.allowed is not None:
        tests.append(cells.label(rule.field).is_in([str(choice) for choice in rule.allowed]))
    if rule.compare and rule.other:
        # Two cells compare as numbers if both are numbers, else as times, else as text.
        holds = COMPARISONS[rule.compare]
        readings = (cells.number, cells.time, cells.label)
        tests.append(pl.coalesce(holds(read(rule.field), read(rule.other)) for read in readings))
    return tests


def describe_rule(rule: Rule) -> str:
    demands = {
        "filled in": rule.required,
        f"at least {rule.min or 0:,.15g}": rule.min is not None,
        f"at most {rule.max or 0:,.15g}": rule.max is not None,
        "one of the allowed values": rule.allowed is not None,
        f"{rule.compare} {rule.other}": rule.compare is not None,
    }
    demand = f"{rule.field} must be {' and '.join(text for text, applies in demands.items() if applies)}"
    return f"{rule.name}: {demand}" if rule.name else demand


class RuleCheck(Check):
    name, kinds = "rules", (RULE,)

    def kinds_on(self) -> Sequence[Kind]:
        return self.kinds if self.feed.rules else ()

    def update(self, chunk: Chunk) -> Found:
        alerts, values = [], self.feed.fields.values
        for number, (rule, broken) in enumerate(zip(self.feed.rules, columns_like(chunk.records, "rule"), strict=True)):
            places = np.flatnonzero(broken.to_numpy() & chunk.accepted & (chunk.actions != CANCELS))
            demand = describe_rule(rule)
            for alert in new_alerts(chunk, places, "rule", RULE) if len(places) else ():
                alert.field, alert.cause, alert.explanation = rule.field, "broken rule", f"{demand}."
                alert.expected_low, alert.expected_high, alert.variant, alert.topic = rule.min, rule.max, number, demand
                if rule.field in values:
                    alert.value = if_finite(chunk.values[alert.place, values.index(rule.field)])
                alerts.append(alert)
        return Found(alerts=alerts)

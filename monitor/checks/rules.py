"""Declared rules, as Polars expressions."""

import operator
from typing import Protocol

import polars as pl

from oddlot._monitor.config import Config
from oddlot._monitor.config.detection import Rule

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


def broken_rules(config: Config, cells: Cells) -> list[pl.Expr]:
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

"""Drafted rules in words: the comment above each, and an account of what they found."""

import math
import re

from oddlot._monitor.rules.wording import describe_rule
from oddlot._monitor.settings.rules import Rule
from oddlot._replay.profiling.rules.trial import DraftedRule
from oddlot._replay.reading.table import counted

MOST_FINDINGS = 8


def comment(rule: DraftedRule) -> list[str]:
    if not rule.broken:
        return [f"# Held in 100% of {counted(rule.judged, 'record')}; 0 break it."]
    # Rounded down, so that a rule with a breach never shows 100%.
    held = math.floor(10_000 * (1 - rule.broken / rule.judged)) / 100
    breaking = "1 breaks" if rule.broken == 1 else f"{rule.broken:,} break"
    return [f"# Held in {held:g}% of {counted(rule.judged, 'record')}; {breaking} it.", f"# {_example(rule)}"]


def findings(rules: list[DraftedRule]) -> list[str]:
    if not rules:
        return ["Found no rule that nearly always holds."]
    broken = [rule for rule in rules if rule.broken]
    if not broken:
        return [f"Drafted {counted(len(rules), 'rule')}. No record breaks any."]
    lines = [f"Drafted {counted(len(rules), 'rule')}. Records break {len(broken)} of them:"]
    for rule in broken[:MOST_FINDINGS]:
        demand = describe_rule(Rule.model_validate(rule.keys))
        lines += [f"{rule.broken:>9,}  {one_line(demand)}.", f"{'':>9}  {_example(rule)}"]
    return lines + [f"{'':>9}  The configuration has the rest."] * (len(broken) > MOST_FINDINGS)


def _example(rule: DraftedRule) -> str:
    return one_line(f"For example{f', in {rule.example_id}' if rule.example_id else ''}: {rule.example}")


def one_line(text: str) -> str:
    """A cell's line break would end a comment, and TOML allows no control character in one."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+", " ", text)

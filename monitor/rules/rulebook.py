"""All the rules together. What a record alone can tell is found while it is typed, and the rest in the engine."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from oddlot._detectors.state import Array, Stateful
from oddlot._monitor.actions import CANCELS, ORDINARY
from oddlot._monitor.cells.parsed import Cells
from oddlot._monitor.rules.judging import Judgement
from oddlot._monitor.rules.memory import Breaches, Reports, RuleMemory, memory_columns, new_memory
from oddlot._monitor.settings.rules import Rule


def rule_columns(judgements: Sequence[Judgement], cells: Cells) -> list[pl.Series]:
    """For the typed records: `rule0`… hold a sentence where a rule is broken, and `rule0 key`… feed memories."""
    columns, unbroken = [], pl.Series(dtype=pl.String).clear(len(cells) if judgements else 0)
    for number, judgement in enumerate(judgements):
        rows = np.flatnonzero(judgement.broken)
        sentences = unbroken.clone().scatter(rows, judgement.sentences(rows)) if len(rows) else unbroken
        columns.append(sentences.alias(f"rule{number}"))
        if judgement.rule.has_memory:
            # What is wrong on its face is not remembered.
            remembered = memory_columns(judgement.rule, cells, judgement.applies & ~judgement.broken)
            columns += [column.alias(f"rule{number} {column.name}") for column in remembered]
    return columns


class Rulebook(Stateful):
    def __init__(self, rules: Sequence[Rule], cap: int) -> None:
        self._rules = rules
        self._memories: dict[int, RuleMemory] = {
            at: new_memory(rule, cap) for at, rule in enumerate(rules) if rule.has_memory
        }
        for place, memory in enumerate(self._memories.values()):
            setattr(self, f"memory{place}", memory)

    def breaches(self, records: pl.DataFrame, accepted: Array) -> Iterator[tuple[int, Breaches]]:
        """Each rule's number with some of its breaches, among typed records that have the `rule_columns`."""
        actions = records.get_column("action").to_numpy()
        # A cancellation repeats its original's cells, right or wrong.
        answerable = accepted & (actions != CANCELS)
        for number in range(len(self._rules)):
            sentences = records.get_column(f"rule{number}")
            if sentences.count() and len(rows := np.flatnonzero(sentences.is_not_null().to_numpy() & answerable)):
                yield number, Breaches(rows, sentences.gather(rows))
        if not self._memories:
            return
        reports = Reports(accepted, actions == ORDINARY, actions == CANCELS, records)
        for number, memory in self._memories.items():
            prefix = f"rule{number} "
            own = {name.removeprefix(prefix): records[name] for name in records.columns if name.startswith(prefix)}
            yield from ((number, found) for found in memory.update(pl.DataFrame(own), reports))

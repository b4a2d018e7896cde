"""Runs the chosen rules over every record, as a replay would, to count their breaches and settle their actions."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddlot._detectors.state import Array
from oddlot._monitor.actions import CANCELS, IGNORED
from oddlot._monitor.cells.parsed import Cells
from oddlot._monitor.config import Config
from oddlot._monitor.records import type_records
from oddlot._monitor.rules.judging import Judgement
from oddlot._monitor.rules.rulebook import Rulebook, rule_columns
from oddlot._replay.profiling.rules.candidates import FEWEST_JUDGED, Candidate, Exceptions, Merit
from oddlot._replay.profiling.rules.sample import ActionColumn
from oddlot._replay.reading import FeedFiles
from oddlot._replay.reading.sources import Sources

# A rule extends to another action if that breaks it about as seldom as new records do.
TIMES_AS_OFTEN, NEGLIGIBLE = 2, 0.001


@dataclass
class DraftedRule:
    keys: dict[str, Any]
    judged: int
    broken: int
    example: str | None  # A breach's sentence,
    example_id: str | None  # and its record's id.


class DraftedRules(NamedTuple):
    rules: list[DraftedRule]
    formats: dict[str, Any]  # As the reader found them in the columns that the rules name.


@dataclass
class _Tally:
    """One rule's results, by action."""

    judged: Counter[str] = field(default_factory=Counter)
    broken: Counter[str] = field(default_factory=Counter)
    examples: dict[str, tuple[str, str | None]] = field(default_factory=dict)


def try_rules(
    sources: Sources, config: Config, action: ActionColumn | None, candidates: list[Candidate]
) -> DraftedRules:
    rules = [candidate.rule for candidate in candidates]
    tried = config.model_copy(update={"rules": rules})
    rulebook, tallies = Rulebook(rules, config.limits.rule_keys), [_Tally() for _ in rules]
    feed = FeedFiles(sources, tried, also=[action.name] if action else [])
    for raw, written in feed.cells():
        cells = Cells(raw, tried, written)
        judgements = [Judgement(rule, cells) for rule in rules]
        own = pl.DataFrame({name: raw[name] for name in config.columns} or None, height=len(raw))
        records = type_records(own, config, lambda _: [], None, {n: written[n] for n in written if n in own}).records
        accepted = (records["reason"].is_null() & (records["action"] != IGNORED)).to_numpy()
        actions = cells.labels(action.name).fill_null("") if action else pl.repeat("", len(raw), eager=True)
        names = actions.unique().sort()
        codes = actions.cast(pl.Enum(names)).to_physical().to_numpy()
        answerable = accepted & (records["action"].to_numpy() != CANCELS)
        for tally, judgement in zip(tallies, judgements, strict=True):
            tally.judged += _by_action(names, codes[judgement.judged & answerable])
        for number, (rows, sentences) in rulebook.breaches(records.hstack(rule_columns(judgements, cells)), accepted):
            tallies[number].broken += _by_action(names, codes[rows])
            for at in np.unique(codes[rows], return_index=True)[1].tolist():
                example = sentences[at], records["id"][int(rows[at])]
                tallies[number].examples.setdefault(actions[int(rows[at])], example)
    drafted = (_drafted(candidate, tally, action) for candidate, tally in zip(candidates, tallies, strict=True))
    return DraftedRules(list(filter(None, drafted)), feed.inference.findings())


def _by_action(names: pl.Series, codes: Array) -> Counter[str]:
    return Counter(dict(zip(names.to_list(), np.bincount(codes, minlength=len(names)).tolist(), strict=True)))


def _drafted(candidate: Candidate, tally: _Tally, action: ActionColumn | None) -> DraftedRule | None:
    keys, rule, codes = candidate.keys, candidate.rule, sorted(tally.judged)
    if action and action.name not in rule.when and not rule.has_memory:
        new = [code for code in codes if code in action.new]
        usual = sum(tally.broken[code] for code in new) / max(sum(tally.judged[code] for code in new), 1)
        limit = candidate.most_broken
        if candidate.exceptions != Exceptions.NONE:
            limit = min(max(TIMES_AS_OFTEN * usual, NEGLIGIBLE * (candidate.merit > Merit.LIKELY)), limit)
        # An empty cell breaks `required`, so that rule needs evidence for each action. Others need none against.
        fewest = FEWEST_JUDGED if rule.required else 0
        others = [code for code in codes if code and code not in new and code.upper() not in action.cancelling]
        fitting = [code for code in others if tally.judged[code] >= fewest]
        fitting = [code for code in fitting if tally.broken[code] <= limit * tally.judged[code]]
        if rule.required or len(new) + len(fitting) < len(codes):
            codes = [*new, *fitting]
            keys = keys | {"when": keys.get("when", {}) | {action.name: codes}}
    judged, broken = (sum(counts[code] for code in codes) for counts in (tally.judged, tally.broken))
    if judged < FEWEST_JUDGED or broken > max(1, candidate.most_broken * judged):
        return None
    example = next((tally.examples[code] for code in codes if code in tally.examples), (None, None))
    return DraftedRule(keys, judged, broken, *example)

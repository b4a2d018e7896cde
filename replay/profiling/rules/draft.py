"""Looks for rules in a sample, keeps the best, and tries those on all of the data."""

from itertools import chain

from oddlot._monitor.cells.parsed import Cells
from oddlot._monitor.config import Config
from oddlot._replay.profiling.identity import CANCELLING, NEW
from oddlot._replay.profiling.rules.candidates import FEWEST_JUDGED
from oddlot._replay.profiling.rules.choosing import choose
from oddlot._replay.profiling.rules.codes import code_rules
from oddlot._replay.profiling.rules.dates import date_rules
from oddlot._replay.profiling.rules.filled import amendment_rules, filled_rules
from oddlot._replay.profiling.rules.formulas import formula_rules
from oddlot._replay.profiling.rules.names import name_rules
from oddlot._replay.profiling.rules.numbers import number_rules
from oddlot._replay.profiling.rules.patterns import unreadable_number_rules
from oddlot._replay.profiling.rules.repeats import repeat_rules
from oddlot._replay.profiling.rules.sample import ActionColumn, Sample
from oddlot._replay.profiling.rules.sampling import sampled_cells
from oddlot._replay.profiling.rules.trial import DraftedRules, try_rules
from oddlot._replay.reading import FeedFiles
from oddlot._replay.reading.inference import UndecidedError
from oddlot._replay.reading.sources import Sources
from oddlot._replay.reading.table import fold

MOST_RULES = 40
MOST_WITH_UNBROKEN = 25  # Past this place, a rule must have found something.
FINDERS = (
    number_rules,
    date_rules,
    formula_rules,
    code_rules,
    unreadable_number_rules,
    name_rules,
    repeat_rules,
    filled_rules,
)


def draft_rules(sources: Sources, config: Config, action_column: str | None) -> DraftedRules:
    """The rules, best first. `action_column` tells new records from others, whether or not `config` names it."""
    everything = sampled_cells(FeedFiles(sources, config, whole=True))
    action = _action_column(everything, action_column)
    cells = everything
    if action:
        cells = everything.rows(everything.labels(action.name).is_in(action.new).arg_true().to_numpy())
    if len(cells) < FEWEST_JUDGED:
        return DraftedRules([], {})
    sample = Sample(cells, config, action)
    candidates = choose(sample, chain.from_iterable(find(sample) for find in FINDERS))
    candidates += amendment_rules(everything, config, action) if action else []
    # The trial drops a few, so it takes some in reserve.
    candidates = sorted(candidates, key=lambda candidate: -candidate.merit)[: MOST_RULES * 5 // 4]
    while candidates:
        try:
            rules, formats = try_rules(sources, config, action, candidates)
            rules = [rule for place, rule in enumerate(rules) if rule.broken or place < MOST_WITH_UNBROKEN]
            return DraftedRules(rules[:MOST_RULES], formats)
        except UndecidedError as error:
            # A rule on a column that can be read in two ways would stop every replay with a question.
            clear = [each for each in candidates if fold(error.column) not in map(fold, each.rule.columns)]
            if len(clear) == len(candidates):
                raise
            candidates = clear
    return DraftedRules([], {})


def _action_column(cells: Cells, name: str | None) -> ActionColumn | None:
    if name is None:
        return None
    codes = cells.labels(name).drop_nulls().unique().sort().to_list()
    new = [code for code in codes if code.upper() in NEW]
    cancelling = CANCELLING | {code.upper() for code in cells.feed.corrections.cancel}
    return ActionColumn(name, new, cancelling) if new else None

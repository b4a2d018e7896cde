"""Chooses the fields from a sample, then tries the draft on all of the data."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import chain
from typing import Any

import polars as pl

from oddlot._monitor.cells import parse_labels
from oddlot._monitor.config import Config, parse_config
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.settings.formats import Formats
from oddlot._replay.profiling.columns import Choice, Column
from oddlot._replay.profiling.identity import Actions, choose_corrections, choose_reporter, find_actions, id_candidates
from oddlot._replay.profiling.renames import choose_aliases
from oddlot._replay.profiling.rules import DraftedRule, draft_rules
from oddlot._replay.profiling.segments import choose_segment
from oddlot._replay.profiling.stamps import StampFinder
from oddlot._replay.profiling.times import choose_reported, choose_time, choose_time_of_day, is_clock
from oddlot._replay.profiling.values import choose_values
from oddlot._replay.reading import FeedFiles
from oddlot._replay.reading.aliases import with_aliases
from oddlot._replay.reading.belonging import belonging
from oddlot._replay.reading.opening import open_tables
from oddlot._replay.reading.sources import Sources, find_sources
from oddlot._replay.reading.whole import sample_tables

MOST_ID_CANDIDATES = 3
KEY_ORDER = "id time time_of_day reporter segment values reported action reference aliases ignore".split()  # noqa: SIM905


@dataclass
class Draft:
    choices: list[Choice]
    sections: dict[str, dict[str, Any]] = field(default_factory=dict)  # Those other than [fields].
    rules: list[DraftedRule] = field(default_factory=list)
    rows: int = 0
    usable: int = 0  # Rows with a time and a value.
    span: list[datetime] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def lack(self) -> str | None:
        """Why this is no feed, but only a table with rules."""
        return next((choice.lack for choice in self.choices if choice.lack), None)

    @property
    def config(self) -> Config:
        fields = {choice.key: choice.value for choice in self.choices if choice.is_set}
        return parse_config(
            {"fields": fields, **self.sections, "rules": [rule.keys for rule in self.rules]}, "The draft"
        )


def draft_from_files(given: Sources, formats: Formats, **sections: dict[str, Any]) -> Draft:
    sources = find_sources(given)
    tables = belonging(open_tables(sources, []), [])
    aliases = choose_aliases(tables, formats)
    sample = sample_tables(with_aliases(tables, aliases.value if aliases else {}), formats)
    if sample.is_empty():
        raise OddlotError(f"{sources[0].name} holds no records. Give a file that has some.")
    columns = {cells.name: Column(cells) for cells in sample}
    clocks = [column for column in columns.values() if is_clock(column)]
    time = choose_time([column for column in columns.values() if column.filled and column not in clocks])
    if time.lack:
        no_values = Choice("values", [], "none are scored without times")
        return _with_rules_alone(sources, [time, no_values, *filter(None, [aliases])], columns, formats)
    time_of_day = choose_time_of_day(clocks, columns[time.value])
    sample = pl.DataFrame([column.cells for column in columns.values() if column not in clocks])
    if sample[time.value].dtype == pl.Datetime:
        sample = sample.filter(sample[time.value].is_not_null())
    columns = {cells.name: Column(cells) for cells in sample}
    values = choose_values([column for name, column in columns.items() if column.filled and name != time.value])
    if values.lack:
        return _with_rules_alone(sources, [time, values, *filter(None, [time_of_day, aliases])], columns, formats)
    rest = [column for name, column in columns.items() if name not in (time.value, *values.value)]
    actions = find_actions(rest)
    rest = [
        column for column in rest if column.filled and not (actions and column in (actions.column, actions.reference))
    ]
    reporter = choose_reporter(rest)
    rest = [column for column in rest if column.name != reporter.value]
    choices = [time, reporter, choose_segment(rest, [columns[name] for name in values.value]), values]
    choices += filter(None, [time_of_day, aliases, choose_reported(rest, sample[time.value])])

    draft = Draft(choices, {"formats": formats.model_dump(exclude_defaults=True), **sections})
    free = [column for column in rest if column.name not in chain(*draft.config.fields.levels)]
    finder = StampFinder(free, sample[time.value], actions, draft.config.source.cursor)
    candidates, others = id_candidates(rest, actions, partial(finder.may_explain, sample))
    repeats = _try_out(draft, sources, candidates[:MOST_ID_CANDIDATES], actions)
    identity, *stamps = _id_with_stamps(draft, sources, finder, repeats, others) or [_choose_id(repeats, others)]
    choices += [identity, *stamps]
    if actions and identity.value and (corrections := choose_corrections(actions, columns[identity.value])):
        choices += corrections
        draft.sections["corrections"] = {"correct": actions.correct, "cancel": actions.cancel}
    choices.sort(key=lambda choice: KEY_ORDER.index(choice.key))
    _add_rules(draft, sources, actions)
    return draft


def _with_rules_alone(sources: Sources, choices: list[Choice], columns: dict[str, Column], formats: Formats) -> Draft:
    """A table with no times or no amounts, such as a register of names and codes, can still be held to rules."""
    draft = Draft(choices, {"formats": formats.model_dump(exclude_defaults=True)})
    candidates, others = id_candidates([column for name, column in columns.items() if name != choices[0].value], None)
    draft.choices.insert(0, _choose_id(_try_out(draft, sources, candidates[:MOST_ID_CANDIDATES], None), others))
    _add_rules(draft, sources, None)
    if not any(rule.broken for rule in draft.rules):
        raise OddlotError(draft.lack)
    return draft


def _add_rules(draft: Draft, sources: Sources, actions: Actions | None) -> None:
    draft.rules, found = draft_rules(sources, draft.config, actions.column.name if actions else None)
    draft.sections["formats"] = found | draft.sections["formats"]


def _try_out(draft: Draft, sources: Sources, ids: list[str], actions: Actions | None) -> dict[str, pl.Series]:
    """Read everything as the draft says, to settle the formats and to find each possible id's repeats, as hashes."""
    extra = [*ids, actions.column.name] if actions else ids
    config = draft.config
    feed = FeedFiles(sources, config, also=extra, whole=not config.columns)
    hashes: dict[str, list[pl.Series]] = {name: [] for name in ids}
    fields, ends = config.fields, []
    for frame in feed.frames():
        timed = usable = frame.filter(frame[fields.time].is_not_null()) if fields.time else frame
        if fields.values:
            usable = timed.filter(pl.any_horizontal(timed[name].is_not_null() for name in fields.values))
        draft.rows, draft.usable = draft.rows + len(frame), draft.usable + len(usable)
        if fields.time:
            ends += [usable[fields.time].bottom_k(1), usable[fields.time].top_k(1)]
        ordinary = timed.filter(actions.is_ordinary(timed[actions.column.name])) if actions else timed
        for name in ids:
            hashes[name].append(parse_labels(ordinary[name]).drop_nulls().hash())
    if not draft.usable:
        raise OddlotError(
            draft.lack
            or f"No row has both a time in {fields.time!r} and a number in {fields.values[0]!r}. Check the file."
        )
    draft.span = pl.concat(ends).sort().gather([0, -1]).to_list() if ends else []
    draft.notes = feed.notes
    draft.sections["formats"] = feed.inference.findings() | draft.sections["formats"]
    return {name: (seen := pl.concat(parts)).filter(~seen.is_first_distinct()) for name, parts in hashes.items()}


def _id_with_stamps(
    draft: Draft, sources: Sources, finder: StampFinder, repeats: dict[str, pl.Series], others: dict[str, str]
) -> list[Choice]:
    """An id that repeats only where a record was loaded again, and the stamps that would hide those duplicates."""
    for name, repeated in repeats.items():
        if repeated.is_empty():
            break
        also = [name, finder.actions.column.name] if finder.actions else [name]
        if stamps := finder.choose(FeedFiles(sources, draft.config, also=also, whole=True), name, repeated):
            reason = f"different in every record, but for {len(repeated):,} that were loaded again"
            return [Choice("id", name, reason, others), stamps]
    return []


def _choose_id(repeats: dict[str, pl.Series], others: dict[str, str]) -> Choice:
    best = next((name for name, repeated in repeats.items() if repeated.is_empty()), None)
    tried = {
        name: f"repeats in {len(repeated):,} rows" if len(repeated) else "could serve too"
        for name, repeated in repeats.items()
        if name != best
    }
    reason = "different in every record" if best else "no id is unique, so every row counts as a record of its own"
    return Choice("id", best, reason, tried | others)

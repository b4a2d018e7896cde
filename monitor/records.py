"""Turns columns as they arrived into the typed records that the engine takes."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce

import polars as pl

from oddlot._monitor.actions import ACTION_OF_OPERATION, CANCELS, IGNORED, OPERATION, ORDINARY
from oddlot._monitor.cells.following import followed_columns, merge_aliases
from oddlot._monitor.cells.matrix import CellMatrix, read_cells
from oddlot._monitor.cells.parsed import Cells
from oddlot._monitor.checks.late import reported_late
from oddlot._monitor.config import Config
from oddlot._monitor.hashing import combined
from oddlot._monitor.outcome import TIME, Batch, Original
from oddlot._monitor.rules.judging import Judgement
from oddlot._monitor.rules.rulebook import rule_columns

NO_TEXT = pl.lit(None, pl.String)


def type_records(
    raw: pl.DataFrame,
    config: Config,
    originals: Callable[[Sequence[int]], list[Original]],
    unreadable: pl.Series | None = None,
    written: Mapping[str, pl.Series] | None = None,
) -> Batch:
    """Type the configured columns, and give a reason to each record that cannot be scored.

    The result has fixed names, whatever the user's are: `id`, `time`, `reporter`, `level0`…, `value0`…, `action`,
    `reference`, `late`, `rule0`…, `reason`, and `hash of id` and the like.
    Every column, configured or not, also goes into the batch's `cells`.

    A file's reader types some columns of `raw` itself, and gives their text in `written`, for every other reading.
    """
    fields = config.fields
    cells = _Cells(merge_aliases(raw, fields.aliases), config, written or {})
    values = [cells.number(name) for name in fields.values]
    time, action = cells.time(fields.time), _action(cells, config)
    valueless = pl.all_horizontal(True, *(value.is_null() for value in values))
    # An amendment with nothing to score needs no time: it only closes or reopens what it refers to.
    refers = cells.label(fields.reference).is_not_null() | cells.label(fields.id).is_not_null()
    needs_time = (action != IGNORED) & ((action == ORDINARY) | ~refers | (~valueless & (action != CANCELS)))
    reason = (
        pl.when(time.is_null() & needs_time & bool(fields.time))
        .then(pl.lit(f"no readable time in {fields.time!r}"))
        .when(valueless & (action == ORDINARY) & bool(values))
        .then(pl.lit(f"no readable value in {', '.join(map(repr, fields.values))}"))
    )
    columns = {
        "id": cells.label(fields.id),
        "time": time,
        "reporter": cells.label(fields.reporter).fill_null(""),
        **{f"level{i}": _level_label([cells.label(name) for name in level]) for i, level in enumerate(fields.levels)},
        **{f"value{i}": value for i, value in enumerate(values)},
        "action": action,
        "reference": pl.coalesce(cells.label(fields.reference), cells.label(fields.id)),
        "late": _late(cells, config) & (action == ORDINARY),
    }
    judgements = [Judgement(rule, cells) for rule in config.rules]
    earlier = [pl.lit(reasons.cast(pl.String)) for reasons in (unreadable, *cells.too_long) if reasons is not None]
    columns["reason"] = pl.coalesce(*earlier, reason)
    parsed = pl.DataFrame(cells.parsed or None, height=len(cells))
    typed = parsed.with_columns_seq(**columns).get_columns()[parsed.width :]
    keys: dict[str, Sequence[str | None]] = {
        "id": [fields.id],
        "reporter": [fields.reporter],
        **{f"level{i}": level for i, level in enumerate(fields.levels)},
    }
    typed += [pl.Series(f"hash of {key}", reduce(combined, map(cells.hashes, names))) for key, names in keys.items()]
    typed += rule_columns(judgements, cells)
    return Batch(pl.DataFrame(typed), cells.matrix(), originals)


class _Cells(Cells):
    """Names each parsed column in an expression."""

    def label(self, name: str | None) -> pl.Expr:
        return self._named("label", name, self.labels) if name else NO_TEXT

    def number(self, name: str) -> pl.Expr:
        return self._named("number", name, self.numbers)

    def time(self, name: str | None) -> pl.Expr:
        return self._named("time", name, self.times) if name else pl.lit(None, TIME)

    def _named(self, kind: str, name: str, parse: Callable[[str], pl.Series]) -> pl.Expr:
        parse(name)
        return pl.col(f"{kind} {name}")

    def matrix(self) -> CellMatrix:
        config, written = self.feed, self.raw.to_dict() | dict(self.written)
        typed = {name: self.parsed[f"number {name}"] for name in config.fields.values}
        typed |= {name: self.parsed[f"time {name}"] for name in config.time_columns}
        followed = {name: written[name] for name in followed_columns(written, config)}
        return read_cells(followed, typed, len(self), config.formats)


def _late(cells: Cells, config: Config) -> pl.Expr:
    fields = config.fields
    if not fields.reported:
        return pl.lit(False)
    times, reporters = cells.times(fields.time), cells.labels(fields.reporter) if fields.reporter else None
    return pl.lit(reported_late(times, cells.times(fields.reported), reporters, config, config.checks.late_after))


def _level_label(parts: list[pl.Expr]) -> pl.Expr:
    filled = [part.fill_null("") for part in parts]
    return filled[0] if len(filled) == 1 else pl.concat_str(filled, separator="/")


def _action(cells: Cells, config: Config) -> pl.Expr:
    """It is worked out here, once, as an expression would be at each of its uses."""
    actions: pl.Series | int = ORDINARY
    if name := config.fields.action:
        spellings = cells.labels(name).unique().drop_nulls()
        codes = spellings.str.to_uppercase().replace_strict(config.corrections.actions, default=ORDINARY)
        actions = cells.labels(name).replace_strict(spellings, codes, default=ORDINARY, return_dtype=pl.Int8)
    if OPERATION in cells.raw:
        actions = cells.labels(OPERATION).replace_strict(ACTION_OF_OPERATION, default=actions, return_dtype=pl.Int8)
    return pl.lit(actions, pl.Int8)

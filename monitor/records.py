"""Turns columns as they arrived into the typed records that the engine takes."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce

import numpy as np
import polars as pl

from oddlot._detectors.state import Array
from oddlot._monitor.actions import ACTION_OF_OPERATION, CANCELS, CORRECTS, OPERATION, ORDINARY
from oddlot._monitor.cells import parse_numbers, parse_times
from oddlot._monitor.cells.following import followed_columns
from oddlot._monitor.cells.matrix import CellMatrix, read_cells
from oddlot._monitor.checks.rules import broken_rules
from oddlot._monitor.config import Config
from oddlot._monitor.hashing import OF_NOTHING, combined, hashed_labels
from oddlot._monitor.outcome import TIME, Batch, Original

MOST_FIELD_BYTES = 1024
NO_TEXT = pl.lit(None, pl.String)
_TYPES = {"label": pl.String(), "number": pl.Float64(), "time": TIME}


def type_records(
    raw: pl.DataFrame,
    config: Config,
    originals: Callable[[Sequence[int]], list[Original]],
    unreadable: pl.Series | None = None,
    written: Mapping[str, pl.Series] | None = None,
) -> Batch:
    """Type the configured columns, and give a reason to each record that cannot be scored.

    The result has fixed names, whatever the user's are: `id`, `time`, `reporter`, `level0`…, `value0`…, `action`,
    `reference`, `late`, `rule0`…, `reason`, `filled0`… for each configured column, and `hash of id` and the like.
    Every column, configured or not, also goes into the batch's `cells`.

    A file's reader types some columns of `raw` itself, and gives their text in `written`, for every other reading.
    """
    fields = config.fields
    cells = _Cells(raw, config, written or {})
    values = [cells.number(name) for name in fields.values]
    time, action = cells.time(fields.time), _action(cells.label(fields.action), config)
    if OPERATION in raw:
        action = cells.label(OPERATION).replace_strict(ACTION_OF_OPERATION, default=action, return_dtype=pl.Int8)
    valueless = pl.all_horizontal(value.is_null() for value in values) & (action == ORDINARY)
    reason = (
        pl.when(time.is_null())
        .then(pl.lit(f"no readable time in {fields.time!r}"))
        .when(valueless)
        .then(pl.lit(f"no readable value in {', '.join(map(repr, fields.values))}"))
    )
    columns = {
        "id": cells.label(fields.id),
        "time": time,
        "reporter": cells.label(fields.reporter).fill_null(""),
        **{f"level{i}": _level_label([cells.label(name) for name in level]) for i, level in enumerate(fields.levels)},
        **{f"value{i}": value for i, value in enumerate(values)},
        "action": action,
        "reference": cells.label(fields.reference or fields.id),
        "late": (cells.time(fields.reported) - time > config.checks.late_after).fill_null(False),
        **{f"rule{i}": broken for i, broken in enumerate(broken_rules(config, cells))},
        **{f"filled{i}": cells.natural(name).is_not_null() for i, name in enumerate(config.columns)},
    }
    earlier = [pl.lit(reasons.cast(pl.String)) for reasons in (unreadable, *cells.too_long) if reasons is not None]
    columns["reason"] = pl.coalesce(*earlier, reason)
    typed = pl.DataFrame(cells.parsed).with_columns_seq(**columns).get_columns()[len(cells.parsed) :]
    keys: dict[str, Sequence[str | None]] = {
        "id": [fields.id],
        "reporter": [fields.reporter],
        **{f"level{i}": level for i, level in enumerate(fields.levels)},
    }
    typed += [pl.Series(f"hash of {key}", reduce(combined, map(cells.hashes, names))) for key, names in keys.items()]
    return Batch(pl.DataFrame(typed), cells.matrix(), originals)


class _Cells:
    """Parses each column once for each way in which it is read, and names the result in an expression."""

    def __init__(self, raw: pl.DataFrame, config: Config, written: Mapping[str, pl.Series]) -> None:
        self._raw, self._config, self._written = raw, config, written
        self._hashes: dict[str, Array] = {}
        self.too_long: list[pl.Series] = []  # Reasons, by row, for each column that has such cells.
        self.parsed: dict[str, pl.Series] = {}

    def label(self, name: str | None) -> pl.Expr:
        return self._parse("label", name, partial(self._labels, name)) if name else NO_TEXT

    def hashes(self, name: str | None) -> Array:
        """Of a column that has been read as labels."""
        return self._hashes[name] if name else np.full(len(self._raw), OF_NOTHING)

    def _labels(self, name: str, cells: pl.Series) -> pl.Series:
        labels, self._hashes[name] = hashed_labels(cells)
        return labels

    def number(self, name: str) -> pl.Expr:
        return self._parse("number", name, lambda cells: parse_numbers(cells, self._config.formats))

    def time(self, name: str | None) -> pl.Expr:
        if not name:
            return pl.lit(None, TIME)
        return self._parse("time", name, lambda cells: parse_times(cells, self._config.formats))

    def natural(self, name: str) -> pl.Expr:
        """The column as the configuration uses it."""
        if name in self._config.time_columns:
            return self.time(name)
        return self.number(name) if name in self._config.number_columns else self.label(name)

    def matrix(self) -> CellMatrix:
        config, written = self._config, self._raw.to_dict() | dict(self._written)
        typed = {name: self.parsed[f"number {name}"] for name in config.fields.values}
        typed |= {name: self.parsed[f"time {name}"] for name in config.time_columns}
        followed = {name: written[name] for name in followed_columns(written, config)}
        return read_cells(followed, typed, len(self._raw), config.formats)

    def _parse(self, kind: str, name: str, parse: Callable[[pl.Series], pl.Series]) -> pl.Expr:
        key = f"{kind} {name}"
        if key not in self.parsed:
            cells = self._column(name)
            if name in self._written and self._raw[name].dtype == _TYPES[kind]:
                cells = self._raw[name].alias("")
            self.parsed[key] = parse(cells)
        return pl.col(key)

    def _column(self, name: str) -> pl.Series:
        if (cells := self._written.get(name, self._raw.get_column(name, default=None))) is None:
            return pl.Series(dtype=pl.String).clear(len(self._raw))
        cells = cells.alias("")  # Polars would take some names for patterns.
        if cells.dtype == pl.String and (long := cells.str.len_bytes() > MOST_FIELD_BYTES).any():
            rows = long.arg_true()
            self.too_long.append(
                cells.clear(len(cells)).scatter(rows, f"{name!r} is longer than {MOST_FIELD_BYTES} bytes")
            )
            return cells.clone().scatter(rows, None)
        return cells


def _level_label(parts: list[pl.Expr]) -> pl.Expr:
    filled = [part.fill_null("") for part in parts]
    return filled[0] if len(filled) == 1 else pl.concat_str(filled, separator="/")


def _action(label: pl.Expr, config: Config) -> pl.Expr:
    if not config.fields.action:
        return pl.lit(ORDINARY, pl.Int8)
    spelled, known = label.str.to_uppercase(), config.corrections
    return (
        pl.when(spelled.is_in([code.upper() for code in known.correct]))
        .then(CORRECTS)
        .when(spelled.is_in([code.upper() for code in known.cancel]))
        .then(CANCELS)
        .otherwise(ORDINARY)
        .cast(pl.Int8)
    )

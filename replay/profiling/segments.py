"""Choosing the columns that say what kind of record this is, by how well they predict its values."""

from dataclasses import dataclass
from itertools import combinations

import polars as pl

from oddlot._replay.profiling.columns import Choice, Column, share
from oddlot._replay.profiling.values import IDENTIFIERS
from oddlot._replay.reading.kinds import vocabulary

MOST_LEVELS = 3
MOST_CANDIDATES = 24
MOST_ROWS = 40_000
FEWEST_ROWS_EACH = 8
WORTHWHILE = 0.03
# A group's own mean counts for as much as its parent's once it has this many other rows.
PRIOR_ROWS = 2

CURRENCY = vocabulary("currency ccy cur pair")
KINDS = CURRENCY | vocabulary(
    "product instrument symbol ticker underlier underlying taxonomy asset category expense item sku commodity"
)
NUMBERED_KINDS = vocabulary("account acct centre center ledger gl merchant branch department desk fund type")
UNFIT = vocabulary(
    "description comment note memo narrative postcode post zip address phone indicator flag label status date time "
    "year month day period vat"
)


@dataclass(eq=False)
class _Fit:
    level: list[Column]
    residuals: pl.DataFrame
    left: float  # The share of the values' spread that is still unexplained.


def choose_segment(columns: list[Column], values: list[Column]) -> Choice:
    """Add levels one at a time, each the one that best predicts a record's values from those of its like."""
    step = len(values[0].cells) // MOST_ROWS + 1
    candidates = [column for column in columns if _may_segment(column)]
    candidates = sorted(candidates, key=lambda column: (column.says(KINDS), column.filled), reverse=True)[
        :MOST_CANDIDATES
    ]
    levels = [*_currency_pairs(candidates), *([column] for column in candidates)]
    fit, groups = _Fit([], _spreads(values, step), 1.0), pl.zeros(len(values[0].cells), pl.UInt64, eager=True)[::step]
    chosen: list[list[Column]] = []
    gains: dict[str, float] = {}
    while levels and fit.residuals.width and len(chosen) < MOST_LEVELS:
        fits = [_refined(fit, level, _within(groups, level, step)) for level in levels]
        gains = {" + ".join(column.name for column in new.level): fit.left - new.left for new in fits}
        # Amounts in different currencies cannot be compared, whatever the sample shows.
        currencies = [new for new in fits if not chosen and new.level[0].says(CURRENCY) and _filled(new.level[0]) > 0.9]
        worth = {new: (fit.left - new.left) * _preference(new.level) for new in fits}
        best = max(currencies or fits, key=lambda new: worth[new])
        if not currencies and worth[best] < WORTHWHILE:
            break
        fit = best
        chosen.append(fit.level)
        groups = _within(groups, fit.level, step)
        levels = [level for level in levels if not set(level) & set(fit.level)]
        del gains[" + ".join(column.name for column in fit.level)]
    others = {name: f"would add {max(gains[name], 0):.0%}" for name in sorted(gains, key=lambda name: -gains[name])}
    if not chosen:
        return Choice("segment", None, "no column tells large values from small, so all are judged together", others)
    names = [[column.name for column in level] if len(level) > 1 else level[0].name for level in chosen]
    explained = 1 - fit.left
    reason = f"explains {explained:.0%} of how the values vary" if explained > 0.01 else "keeps currencies apart"
    return Choice("segment", names, reason, others)


def _may_segment(column: Column) -> bool:
    if not column.is_label or column.says(UNFIT) or _filled(column) < 0.6:
        return False
    is_serial = column.says(IDENTIFIERS - {"code", "id"}) and not column.says(KINDS | NUMBERED_KINDS)
    is_flag = column.matching(r"(?i)^(?:y|n|yes|no|true|false|0|1)$") == 1
    return not is_serial and not is_flag and 2 <= column.distinct <= len(column.present) / FEWEST_ROWS_EACH


def _filled(column: Column) -> float:
    """A currency that only later files have counts from where it starts."""
    if column.says(CURRENCY) and column.filled > 0.01:
        return share(column.cells.is_not_null()[column.cells.is_not_null().arg_max() :])
    return column.filled


def _currency_pairs(columns: list[Column]) -> list[list[Column]]:
    """The two legs' currencies make one level."""
    legs = {"buy", "sell", "base", "quote", "from", "to", "bought", "sold", "counter", "pay", "receive"}
    currencies = [column for column in columns if column.says(CURRENCY) and column.matching("^[A-Za-z]{3}$") > 0.9]
    return [
        [first, second]
        for first, second in combinations(currencies, 2)
        if set(first.words) - legs == set(second.words) - legs and share(first.cells != second.cells) > 0.5
    ]


def _preference(level: list[Column]) -> float:
    return 2.0 * len(level) if level[0].says(KINDS) else 1.0


def _spreads(values: list[Column], step: int) -> pl.DataFrame:
    """Log magnitudes, centred and scaled so that each field counts alike. Placeholders are clipped."""
    spreads: list[pl.Series] = []
    for column in values:
        sizes = column.cells.gather_every(step).cast(pl.Float64).abs()
        logs = sizes.replace(0.0, None).log()
        if logs.count():
            logs = logs.clip(logs.quantile(0.005), logs.quantile(0.995))
            centred = logs - logs.mean()
            if (scale := centred.abs().mean()) > 1e-9:  # type: ignore[operator]
                spreads.append((centred / scale).alias(f"value{len(spreads)}"))
    return pl.DataFrame(spreads)


def _within(groups: pl.Series, level: list[Column], step: int) -> pl.Series:
    keys = [column.cells.gather_every(step).alias(str(place)) for place, column in enumerate(level)]
    return pl.DataFrame([groups.alias("group"), *keys]).hash_rows()


def _refined(fit: _Fit, level: list[Column], groups: pl.Series) -> _Fit:
    """Each row is predicted from the other rows of its group, so a column gains nothing by having many values."""
    own = pl.exclude("group")
    predicted = (own.sum().over("group") - own) / (own.count().over("group") - 1 + PRIOR_ROWS)
    residuals = fit.residuals.with_columns(group=groups).select(own - predicted)
    return _Fit(level, residuals, residuals.select(pl.mean_horizontal(pl.all().abs().mean())).item())

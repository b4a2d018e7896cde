"""Choosing the numbers to watch: amounts, rates and quantities, but not ids or codes."""

import polars as pl

from oddlot._replay.profiling.columns import Choice, Column, share
from oddlot._replay.reading.kinds import AMOUNT_WORDS, ID_WORDS, PHONE_WORDS, vocabulary

MOST_VALUES = 6
FEWEST_AMOUNTS = 5
ROWS_FOR_EACH_CODE = 10
MOSTLY_FILLED, HIGHEST_GRADE = 0.9, 100
MEASURES = AMOUNT_WORDS | vocabulary("rate spread yield quantity qty volume size unit share fee tax vat premium")
IDENTIFIERS = ID_WORDS | {"uti", "lei"}
CODES = (
    IDENTIFIERS
    | PHONE_WORDS
    | vocabulary(
        "account acct centre center zip postcode year month period week day hour notation indicator flag type class "
        "label status version multiplier index row line seq sequence registration date time product category sku mcc"
    )
)


def choose_values(columns: list[Column]) -> Choice:
    numbers = sorted((column for column in columns if column.is_number), key=_merit, reverse=True)
    others = {column.name: why for column in numbers if (why := _not_a_measure(column))}
    chosen: list[Column] = []
    for column in numbers:
        if column.name not in others:
            if chosen and (why := _adds_little(column, chosen)):
                others[column.name] = why
            else:
                chosen.append(column)
    if not chosen:
        seen = "; ".join(f"{name!r}: {why}" for name, why in list(others.items())[:5]) or "none holds numbers"
        lack = (
            f"No column looks like an amount ({seen}). If one is, write the configuration yourself: "
            "[fields] needs only `time` and `values`."
        )
        return Choice("values", [], "no column looks like an amount, so only the rules can be checked", others, lack)
    named = all(column.says(MEASURES) for column in chosen)
    reason = "numbers named as amounts, rates or quantities" if named else "numbers that vary as measures do"
    others = {column.name: others[column.name] for column in numbers if column.name in others}
    return Choice("values", [column.name for column in columns if column in chosen], reason, others)


def is_measure(column: Column) -> bool:
    return _is_named(column) or not (column.says(CODES) or _not_a_measure(Column(column.present)))


def _is_named(column: Column) -> bool:
    """In "Invoice amount" and in "Cost centre", the word that comes last says what the column is."""
    if column.words[:2] in (["number", "of"], ["no", "of"]):
        return True
    telling = [word for word in column.words if {word, word.removesuffix("s")} & (MEASURES | CODES)]
    return bool(telling) and telling[-1] not in CODES


def _merit(column: Column) -> float:
    named = 2 * _is_named(column) + column.says(AMOUNT_WORDS)
    return 3 * column.filled + named + (not column.is_whole) / 2 - 4 * (not column.present.cast(pl.Float64).abs().sum())


def _not_a_measure(column: Column) -> str | None:
    if _is_named(column):
        return None
    if column.filled < 0.5:
        return f"filled in {column.filled:.0%} of rows"
    if column.distinct == 1:
        return "never varies"
    if column.says(CODES if column.is_whole else IDENTIFIERS):
        return "is named as an id or a code"
    is_grade = column.distinct <= min(HIGHEST_GRADE, len(column.present) / 5)
    if is_grade and column.filled < MOSTLY_FILLED and column.present.is_between(0, HIGHEST_GRADE).all():
        return f"is like a grade, and filled in {column.filled:.0%} of rows"  # The others would be rejected.
    if not column.is_whole:
        return None
    if column.distinct <= min(12, len(column.present) / 5):
        return f"holds only {column.distinct} whole numbers, like a code"
    sizes = column.present.abs().cast(pl.Float64)
    low, high = sizes.quantile(0.02) or 0, sizes.quantile(0.98) or 0
    is_round = share(sizes % 10 == 0) > 0.5
    is_counter = column.distinct == len(sizes) and (sizes.is_sorted() or high - low < 2 * len(sizes))
    is_one_length = low >= 1000 and len(str(int(low))) == len(str(int(high)))
    return "runs like an id or a code" if not is_round and (is_counter or is_one_length) else None


def _adds_little(column: Column, chosen: list[Column]) -> str | None:
    if len(chosen) == MOST_VALUES:
        return f"comes after the {MOST_VALUES} likeliest"
    # Where debits and credits have a column each, neither is full.
    uncovered = pl.DataFrame([other.cells for other in chosen]).select(pl.all_horizontal(pl.all().is_null()))
    if column.says(AMOUNT_WORDS) and share(uncovered.to_series() & column.cells.is_not_null()) > 0.02:
        return None
    if column.filled < 0.5:
        return f"filled in {column.filled:.0%} of rows"
    # Zero often stands for none, as in the credit of a debit.
    amounts = column.present.filter(column.present != 0)
    if len(amounts) < min(FEWEST_AMOUNTS, len(column.present) / 2) or share(amounts == amounts.mode()[0]) > (
        0.9 if _is_named(column) else 0.5
    ):
        return "is nearly always the same"
    if column.is_whole and not _is_named(column) and _is_named(chosen[0]):
        return "whole numbers with no name of a measure"
    if column.is_whole and not _is_named(column) and len(amounts) > ROWS_FOR_EACH_CODE * column.distinct:
        return "whole numbers that repeat like a code"
    return next((f"repeats {other.name}" for other in chosen if column.cells.equals(other.cells)), None)

"""Choosing what identifies a record, its reporter, and the record that it corrects."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from oddlot._replay.profiling.columns import Choice, Column, share
from oddlot._replay.profiling.values import IDENTIFIERS
from oddlot._replay.reading.kinds import vocabulary

RECORD_IDS = IDENTIFIERS | vocabulary("uuid guid usi txid txn tradeid transactionid")
EVENTS = vocabulary("transaction txn trade deal payment dissemination event record message uti")
OTHER_THINGS = vocabulary(
    "customer client account card supplier vendor merchant user counterparty product item sku isin project contract "
    "vat phone postcode zip row line index unnamed column"
)
EARLIER = vocabulary("original orig prior previous prev corrected corrects")

SENDERS = vocabulary("reporter reporting bank institution submitter submitting sender")
PLACES = vocabulary(
    "platform venue entity lei dealer broker firm member participant source branch desk agency organisation "
    "organization company department office store"
)
ATTRIBUTES = vocabulary("type country currency ccy indicator flag account status city address side role fee")
MOST_COPIES = 0.5  # As when everything was loaded twice.

NEW = vocabulary("NEW NEWT INSERT")
CORRECTING = vocabulary("CORR CORRECT CORRECTION CORRECTED AMEND AMND AMENDMENT")
CANCELLING = vocabulary("EROR CANC CANCEL CANCELLED CANCELED CANCELLATION")


@dataclass
class Actions:
    column: Column
    correct: list[str]
    cancel: list[str]
    reference: Column | None

    def is_ordinary(self, actions: pl.Series) -> pl.Series:
        return ~actions.str.to_uppercase().is_in([*self.correct, *self.cancel]).fill_null(False)


def find_actions(columns: list[Column]) -> Actions | None:
    """A column of well-known codes for new, corrected and cancelled reports."""
    reference = next((column for column in columns if column.says(EARLIER) and column.says(RECORD_IDS)), None)
    for column in columns:
        if column.cells.dtype == pl.String and column.distinct <= 15 and column.filled > 0.9:
            codes = set(column.present.unique().str.to_uppercase())
            correct, cancel = sorted(codes & CORRECTING), sorted(codes & CANCELLING)
            if codes & NEW and (column.says({"action"}) or (correct and cancel)):
                return Actions(column, correct or ["CORR"], cancel or ["EROR"], reference)
    return None


def id_candidates(
    columns: list[Column], actions: Actions | None, has_only_copies: Callable[[str], bool] = lambda _: False
) -> tuple[list[str], dict[str, str]]:
    """Columns that are unique in the sample, copies aside, likeliest first; and why others named as ids are not."""
    unique, others = [], {}
    for column in columns:
        if not column.is_label or column.says(EARLIER | OTHER_THINGS):
            continue
        ids = (column.cells.filter(actions.is_ordinary(actions.column.cells)) if actions else column.cells).drop_nulls()
        repeats = len(ids) - ids.n_unique()
        is_likely = column.filled >= 0.99 and repeats <= MOST_COPIES * len(ids)
        is_likely = is_likely and (column.says(RECORD_IDS) or _looks_like_ids(column))
        if is_likely and (not repeats or has_only_copies(column.name)):
            unique.append(column)
        elif column.says(RECORD_IDS) and column.distinct > len(column.cells) / 5:
            others[column.name] = f"repeats in {repeats:,} rows" if repeats else "is empty in some rows"
    unique.sort(key=lambda column: (column.says(EVENTS), column.says(RECORD_IDS)), reverse=True)
    return [column.name for column in unique], others


def _looks_like_ids(column: Column) -> bool:
    """Without a telling name it takes many rows, as a few are unique by chance."""
    return len(column.present) >= 100 and column.matching(r"^\S{4,}$") == column.matching("[0-9]") == 1


def choose_corrections(actions: Actions, id_column: Column) -> list[Choice]:
    """Only if corrections can find their originals: by a reference, or by carrying the same id."""
    choices = [Choice("action", actions.column.name, "marks new, corrected and cancelled reports")]
    if actions.reference:
        return [*choices, Choice("reference", actions.reference.name, "names the report that a correction replaces")]
    ordinary = actions.is_ordinary(actions.column.cells)
    is_reused = id_column.cells.filter(~ordinary).is_in(id_column.cells.filter(ordinary).implode())
    return choices if share(is_reused) > 0 else []


def choose_reporter(columns: list[Column]) -> Choice:
    """By name, as nothing in the cells tells who sent a record from who was paid."""
    named = [
        column
        for column in columns
        if column.is_label and column.says(SENDERS | PLACES) and not column.says(ATTRIBUTES)
    ]
    others = {column.name: why for column in named if (why := _no_reporter(column))}
    fit = [column for column in named if column.name not in others]
    if not fit:
        return Choice("reporter", None, "no column names several senders, so the feed is watched as a whole", others)
    best, *rest = sorted(fit, key=_as_reporter, reverse=True)
    others = {column.name: "could serve too" for column in rest} | others
    return Choice("reporter", best.name, f"named as the sender, with {best.distinct:,} distinct", others)


def _as_reporter(column: Column) -> tuple[float, ...]:
    named = column.says({"reporter", "reporting"}) + column.says(SENDERS) - column.says({"counterparty"})
    return named, round(column.filled, 1), not column.is_number, column.distinct


def _no_reporter(column: Column) -> str | None:
    if column.filled < 0.7:
        return f"filled in {column.filled:.0%} of rows"
    if column.distinct > max(12, len(column.present) / 5):
        return "has too few rows for each name"
    if column.says(SENDERS):
        return None
    if column.distinct == 1:
        return "never varies"
    return "is a flag" if column.matching(r"(?i)^(?:on|off|y|n|yes|no|true|false|0|1)$") == 1 else None

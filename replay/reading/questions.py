"""What a single cell cannot say about its spelling, and the evidence that cells give for each answer."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from oddlot._monitor.cells.numbers import undress
from oddlot._monitor.cells.times import LAST_SERIAL, split_times

EITHER = "either"  # The cell has a different meaning under each answer.
ANY = "any"  # The cell needs an answer, but means the same under each.
PLAINLY_A_POINT = r"[0-9]\.(?:[0-9]{1,2}|[0-9]{4,})(?:[^0-9]|$)|,[0-9]{3}[,.]"
LIKELY_SERIALS = (10_000, 80_000)  # From 1927 to 2119.


@dataclass(frozen=True)
class Question:
    key: str  # The setting in [formats] that answers it.
    subject: str
    answers: tuple[str, str]
    votes: Callable[[pl.Series], pl.Series]  # For each cell an answer, EITHER, ANY, or null if it has no bearing.


def _decimal_votes(cells: pl.Series) -> pl.Series:
    digits = pl.col("digits")

    def proves(mark: str, group: str) -> pl.Expr:
        grouped = rf"[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{2,3}})*[{group}][0-9]{{3}}"
        return digits.str.contains(rf"^(?:[0-9]*[{mark}][0-9]+|{grouped}(?:[{mark}][0-9]*)?)(?:[eE].*)?$")

    vote = (
        pl.when(digits.str.contains(r"^[1-9][0-9]{0,2}[.,][0-9]{3}$"))
        .then(pl.lit(EITHER))
        .when(proves(".", ","))
        .then(pl.lit("."))
        .when(proves(",", "."))
        .then(pl.lit(","))
    )
    return undress(cells).select(vote).to_series()


def _order_votes(cells: pl.Series) -> pl.Series:
    dates = cells.str.replace(r"[ T;][0-9]+:.*", "")
    distinct = dates.filter(dates.str.contains(r"[0-9][-/., ]+[0-9]+[-/., ]+[0-9]")).unique()
    first, middle, last = (pl.col(name).cast(pl.Int32, strict=False) for name in ("first", "middle", "last"))
    bears = (pl.col("first").str.len_bytes() < 3) & (first > 0) & (middle > 0)
    short = bears & (pl.col("last").str.len_bytes() < 3)
    # In 24/01/05, 24/01/06, 24/01/07 and so on, what looks like the year moves as a day does.
    ends = last.filter(short)
    backwards = short & (ends.n_unique() > 3 * first.filter(short).n_unique()) & (ends.max() <= 31)
    vote = (
        pl.when(short & (first > 31))
        .then(pl.lit("year-first"))
        .when(backwards)
        .then(pl.lit(EITHER))
        .when(first.is_between(13, 31) & (middle <= 12))
        .then(pl.lit("day-first"))
        .when(middle.is_between(13, 31) & (first <= 12))
        .then(pl.lit("month-first"))
        .when((first <= 12) & (middle <= 12))
        .then(pl.when(first == middle).then(pl.lit(ANY)).otherwise(pl.lit(EITHER)))
    )
    votes = split_times(distinct).select(pl.when(bears).then(vote)).to_series()
    return dates.replace_strict(distinct, votes, default=None, return_dtype=pl.String)


def _serial_votes(cells: pl.Series) -> pl.Series:
    number = pl.first().cast(pl.String).str.strip_chars().str.replace(",", ".").cast(pl.Float64, strict=False)
    vote = pl.when(number.is_between(*LIKELY_SERIALS)).then(pl.lit("excel")).otherwise(pl.lit("epoch"))
    return cells.to_frame().select(pl.when(number.is_between(1, LAST_SERIAL)).then(vote)).to_series()


DECIMAL = Question("decimal", "the decimal mark", (".", ","), _decimal_votes)
DATE_ORDER = Question("date_order", "the order of day and month", ("day-first", "month-first"), _order_votes)
TIME_NUMBERS = Question("time_numbers", "what its numbers count", ("excel", "epoch"), _serial_votes)

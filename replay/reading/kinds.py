"""Whether a column holds times, numbers or text, where no configuration says."""

import re
from typing import Literal

import polars as pl

from oddlot._monitor.cells import parse_numbers, parse_times
from oddlot._monitor.settings.formats import Formats
from oddlot._replay.reading.layout import DATE
from oddlot._replay.reading.questions import LIKELY_SERIALS

Kind = Literal["time", "number", "text"]

SAMPLE_CELLS = 500
MOST = 0.8
NOT_ONLY_DIGITS = r"\p{L}.*[0-9]|[0-9].*\p{L}|[0-9][-/_][0-9]"


def vocabulary(words: str) -> frozenset[str]:
    return frozenset(words.split())


TIME_WORDS = vocabulary("timestamp ts dt day at on when epoch created posted booked executed fecha data zeit תאריך")
ID_WORDS = vocabulary("id identifier no nr num number # code ref reference key")
PHONE_WORDS = vocabulary("phone telephone tel mobile fax")
AMOUNT_WORDS = vocabulary(
    "amount amt notional value price spend spent cost total sum gross net debit credit balance expenditure nominal "
    "inflow outflow deposit withdrawal "
    "principal gbp usd eur betrag umsatz preis montant prix importe importo valor bedrag belopp kwota סכום"
)


def words_of(name: str) -> list[str]:
    """The words of a header, however they are joined: tradeDate, TRADE_DATE, Trade date."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"[^\W\d_]+|\d+|#", spaced.casefold())


def kind_of(cells: pl.Series) -> Kind:
    if cells.dtype in (pl.Date, pl.Datetime):
        return "time"
    if cells.dtype == pl.String and named_as_id(cells.name) and cells.str.contains(NOT_ONLY_DIGITS).any():
        return "text"  # Even if nearly all are numbers: typing would blank the others.
    filled = cells.drop_nulls()
    filled = filled.gather_every(len(filled) // SAMPLE_CELLS + 1)
    if cells.dtype.is_numeric():
        return "time" if named_as_time(cells.name) and are_times(filled.cast(pl.Float64)) else "number"
    if cells.dtype != pl.String:
        return "text"
    filled = filled.str.strip_chars()
    # Cells with no digit are placeholders, such as n/a, as long as they are few or few kinds.
    sample = filled.filter(filled.str.contains("[0-9]"))
    if not len(sample) or (len(sample) < MOST * len(filled) and filled.n_unique() - sample.n_unique() > 2):
        return "text"
    if _hold_times(sample):
        return "time"
    return "number" if _hold_numbers(sample) else "text"


def named_as_id(name: str) -> bool:
    return not ID_WORDS.isdisjoint(words_of(name)[-1:])


def named_as_time(name: str) -> bool:
    words = [word for word in words_of(name) if word not in ("utc", "ms", "s", "serial")]
    if not words or words[-1] in ID_WORDS | PHONE_WORDS or words[-2:] == ["to", "date"]:
        return False
    ends = (words[0], words[-1])
    is_plain = any(word.endswith(("date", "time", "timestamp", "datum")) for word in ends)
    return is_plain or (not TIME_WORDS.isdisjoint(ends) and AMOUNT_WORDS.isdisjoint(words))


def are_times(numbers: pl.Series) -> bool:
    """Serials, compact dates, or epochs from 1990 to 2100."""
    plausible = numbers.is_between(*LIKELY_SERIALS) | parse_times(numbers, Formats()).dt.year().is_between(1990, 2100)
    return len(numbers) > 0 and plausible.sum() >= MOST * len(numbers)


def _hold_times(sample: pl.Series) -> bool:
    numbers = sample.str.replace(r"^([0-9]{5}),([0-9]{4,})$", "${1}.${2}").cast(pl.Float64, strict=False)
    written = sample.filter(numbers.is_null())
    dated = written.filter(written.str.contains(DATE))
    if len(dated):
        day_first, month_first = (
            parse_times(dated, Formats(date_order=order)) for order in ("day-first", "month-first")
        )
        year_first = parse_times(dated, Formats(date_order="year-first"))
        dated = day_first.fill_null(month_first).fill_null(year_first).drop_nulls()
    if numbers.count() and (len(dated) or named_as_time(sample.name)) and are_times(numbers.drop_nulls()):
        return len(dated) + numbers.count() >= MOST * len(sample)
    return len(dated) >= MOST * len(sample)


def _hold_numbers(sample: pl.Series) -> bool:
    """Codes are text: typing would lose their leading zeros, their last digits or their letters."""
    is_amount = not AMOUNT_WORDS.isdisjoint(words_of(sample.name)[-1:])
    if not is_amount and sample.str.contains(r"^(?:0[0-9]+|[0-9]{19,})$").sum() > len(sample) / 50:
        return False
    numbers = parse_numbers(sample, Formats())
    if numbers.has_nulls():
        numbers = numbers.fill_null(parse_numbers(sample, Formats(decimal=",")))
    return (
        numbers.count() > 0
        and (is_amount or numbers.null_count() <= max(1, len(sample) / 50))
        and 2 * numbers.count() > len(sample)
    )

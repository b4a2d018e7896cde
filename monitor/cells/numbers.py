"""Numbers, as programs and people write them."""

from functools import partial

import polars as pl

from oddlot._monitor.cells.text import THOUSANDS_OR_FRACTION, as_text, in_turn
from oddlot._monitor.settings.formats import Formats

# ISO 4217 codes in wide use, then local signs. Any three letters would make a number of "INV 1042".
_CURRENCY_NAMES = (
    "AED|ARS|AUD|BDT|BGN|BHD|BRL|CAD|CHF|CLP|CNH|CNY|COP|CZK|DKK|EGP|EUR|GBP|GHS|HKD|HRK|HUF|IDR|ILS|INR|ISK|JOD|JPY|"
    "KES|KRW|KWD|KZT|LKR|MAD|MXN|MYR|NGN|NOK|NZD|OMR|PEN|PHP|PKR|PLN|QAR|RON|RSD|RUB|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|"
    r'VND|XAF|XAG|XAU|XOF|ZAR|NIS|RMB|RM|Rp|Rs|S?Fr|kr|Kč|zł|Ft|lei|TL|руб|元|円|ש["״]ח'
)
# The stray characters are what £ turns into on its way through the wrong code page.
_CURRENCY = rf"(?:[A-ZÂ]{{0,3}}[\p{{Sc}}\x{{FFFD}}?ŁЈœúฃ]|(?i:{_CURRENCY_NAMES})\.?)"
_DECORATED = (
    rf"^(?<before>[-+( ]*)(?:{_CURRENCY})?(?<inside>[-+( ]*)"
    r"(?<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9.,])?(?:[eE][-+]?[0-9]+)?)"
    rf"(?<after>[-+)% ]*)(?:{_CURRENCY})?(?<last>[-+) ]*(?i:CR|DR)?)$"
)
_ACCOUNTING_ZERO = rf"^(?:{_CURRENCY} *-|- *{_CURRENCY})$"
_PLAIN_CHARACTERS = dict(zip("−–’\xa0\u202f\u2009０１２３４５６７８９．，－", "--'   0123456789.,-", strict=True))
_SIGNS = r"^(?:\+{0,2}|-\+?|\(\)|CR|DR)$"


def parse_numbers(cells: pl.Series, formats: Formats) -> pl.Series:
    """Finite Float64 values; null where a cell is empty or unreadable."""
    if cells.dtype == pl.Float64 or cells.dtype.is_integer():
        numbers = cells.cast(pl.Float64)
    elif cells.dtype.is_numeric():
        # Through their digits, so that a Float32 or Decimal 1.1 is the 1.1 of a text file.
        numbers = cells.cast(pl.String).cast(pl.Float64)
    else:
        mark = formats.decimal or "."
        numbers = in_turn(as_text(cells), [partial(read, mark=mark) for read in (_bare, _grouped, _decorated)])
    finite = numbers.is_finite()
    return numbers if finite.all() else numbers.set(~finite.fill_null(True), None)


def _bare(cells: pl.Series, mark: str) -> pl.Series:
    numbers = cells.cast(pl.Float64, strict=False)
    return numbers if mark == "." else numbers.set(cells.str.contains(THOUSANDS_OR_FRACTION).fill_null(False), None)


def _grouped(cells: pl.Series, mark: str) -> pl.Series:
    """Digits in proper groups, such as 1,000,000 or 12,34,567, perhaps with the + of a capped amount."""
    group = "," if mark == "." else "."
    whole = rf"[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{2,3}})*[{group}][0-9]{{3}}|[0-9]*"
    proper = rf"^-?(?:{whole})(?:[{mark}][0-9]*)?(?:[eE][-+]?[0-9]+)?\+?$"
    cell = pl.first().str.strip_chars(" £$€")
    plain = cell.str.replace_all(group, "", literal=True).str.strip_suffix("+")
    if mark == ",":
        plain = plain.str.replace(",", ".", literal=True)
    number = pl.when(cell.str.contains(proper)).then(plain.cast(pl.Float64, strict=False))
    return cells.to_frame().select(number).to_series()


def _decorated(cells: pl.Series, mark: str) -> pl.Series:
    parts = undress(cells)
    magnitude = _grouped(parts["digits"], mark)
    if mark == ",":
        # A point that cannot group thousands is a decimal point, as it is in a bare number.
        magnitude = magnitude.fill_null(parts["digits"].cast(pl.Float64, strict=False))
    return magnitude / parts["divisor"]


def undress(cells: pl.Series) -> pl.DataFrame:
    """Split off signs, currencies and spacing: `digits` keeps points and commas, and `divisor` is ±1 or ±100."""
    tidy = (
        pl.first()
        .str.replace_all(r"\p{Cf}", "")
        .str.replace_many(_PLAIN_CHARACTERS)
        .str.strip_chars()
        .str.replace(r"^'|^=\x22(.*)\x22$", "${1}")
        .str.replace(_ACCOUNTING_ZERO, "0")
    )
    parts = cells.to_frame().select(tidy.str.extract_groups(_DECORATED).struct.unnest())
    marks = pl.concat_str("before", "inside", "after", "last").str.replace_all("[ %]", "").str.to_uppercase()
    sign = pl.when(marks.str.contains(r"[-(C]")).then(-1.0).otherwise(1.0)
    scale = pl.when(pl.col("after").str.contains("%")).then(100.0).otherwise(1.0)
    digits = pl.col("digits")
    spaced = digits.str.contains(r"^[1-9][0-9]{0,2}(?:[' ][0-9]{3})+(?:[.,][0-9]*)?$")
    joined = pl.when(spaced).then(digits.str.replace_all("[' ]", "")).otherwise(digits)
    return parts.select(digits=pl.when(marks.str.contains(_SIGNS)).then(joined), divisor=sign * scale)

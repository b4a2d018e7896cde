"""Which texts are valid codes of a standard, and which are misspellings of known ones."""

import importlib
import re
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
import polars as pl

from oddlot._monitor.settings.rules import Standard

STANDARD_NAMES: dict[Standard, str] = {
    "lei": "a valid LEI",
    "isin": "a valid ISIN",
    "cusip": "a valid CUSIP",
    "iban": "a valid IBAN",
    "bic": "a valid BIC",
    "currency": "an ISO 4217 currency code",
    "country": "an ISO 3166 country code",
}
# python-stdnum forgives letter case and separators, and takes an LEI of any length. A report may not.
SHAPES: dict[Standard, str] = {
    "lei": "^[0-9A-Z]{18}[0-9]{2}$",
    "isin": "^[A-Z]{2}[0-9A-Z]{9}[0-9]$",
    "cusip": "^[0-9A-Z*@#]{8}[0-9]$",
    "iban": "^[A-Z]{2}[0-9]{2}[0-9A-Z ]{11,38}$",
    "bic": "^[A-Z]{6}[0-9A-Z]{2}(?:[0-9A-Z]{3})?$",
    "currency": "^[A-Z]{3}$",
    "country": "^[A-Z]{2,3}$",
}
# Not in the ISO lists, yet right in reports: the offshore yuan, Kosovo, and currencies withdrawn since 2020.
OTHER_CURRENCIES = ("CNH", "ANG", "BGN", "CUC", "HRK", "SLL", "ZWL")
OTHER_COUNTRIES = ("XK", "XKX")
REMEMBERED_CODES = 100_000
_NUMBER, _WORD = re.compile("[0-9]+"), re.compile(r"\w+")


def not_in_standard(labels: pl.Series, standard: Standard) -> pl.Series:
    """Whether each label is no valid code, nor a list of them such as "USD;EUR". Each distinct one is tried once."""
    cells = labels.unique().drop_nulls().to_frame("label")
    cells = cells.with_columns(code=pl.col("label").str.split(";")).explode("code")
    codes = cells["code"].str.strip_chars()
    if standard in ("currency", "country"):
        valid = codes.is_in(_iso_codes(standard))
    else:
        valid = codes.str.contains(SHAPES[standard])
        shaped = valid.arg_true()
        valid.scatter(shaped, pl.Series([_is_valid(standard, code) for code in codes.gather(shaped)], dtype=pl.Boolean))
    return labels.is_in(cells["label"].filter(~valid).implode())


@cache
def _iso_codes(standard: Standard) -> pl.Series:
    import pycountry

    if standard == "currency":
        return pl.Series([[*(currency.alpha_3 for currency in pycountry.currencies), *OTHER_CURRENCIES]])
    codes = [code for country in pycountry.countries for code in (country.alpha_2, country.alpha_3)]
    return pl.Series([[*codes, *OTHER_COUNTRIES]])


@lru_cache(REMEMBERED_CODES)
def _is_valid(standard: Standard, code: str) -> bool:
    return importlib.import_module(f"stdnum.{standard}").is_valid(code)


def meant_spellings(labels: pl.Series, spellings: Sequence[str]) -> pl.Series:
    """For each label that is a misspelling of one of the spellings, the nearest such. Null for the others."""
    from rapidfuzz.distance import OSA
    from rapidfuzz.process import cdist

    unknown = labels.filter(~labels.is_in(spellings)).unique().to_list()
    if not unknown or not spellings:
        return labels.clear(len(labels))
    edits = cdist(unknown, spellings, scorer=OSA.distance, processor=str.lower)
    near = np.argwhere(edits <= [max(1, len(spelling) // 2) for spelling in spellings])
    meant: dict[str, str] = {}
    for row, column in near[np.argsort(edits[tuple(near.T)], kind="stable")].tolist():
        if unknown[row] not in meant and is_misspelling(unknown[row], spellings[column]):
            meant[unknown[row]] = spellings[column]
    return labels.replace_strict(meant, default=None, return_dtype=pl.String) if meant else labels.clear(len(labels))


@lru_cache(REMEMBERED_CODES)
def is_misspelling(text: str, spelling: str) -> bool:
    """Whether the text has a slip or two, or one character wrong throughout, as after a wrong code page."""
    from rapidfuzz.distance import OSA

    text, spelling = text.lower(), spelling.lower()
    if _NUMBER.sub("0", text) == _NUMBER.sub("0", spelling):
        return text == spelling  # Series 42 is not a misspelling of Series 41.
    edits = OSA.distance(text, spelling)
    if edits == 1 or (len(text) == len(spelling) and len({*zip(text, spelling, strict=True)} - _alike(spelling)) == 1):
        return True
    # Two slips in a short word make another word.
    words, right = _WORD.findall(text), _WORD.findall(spelling)
    return (
        edits == 2
        and len(words) == len(right)
        and all(OSA.distance(word, other) <= len(other) // 4 for word, other in zip(words, right, strict=True))
    )


def _alike(text: str) -> set[tuple[str, str]]:
    return {(character, character) for character in text}

"""Which texts are valid codes of a standard, and which are misspellings of known ones."""

import importlib
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
import polars as pl

from oddlot._detectors.state import Array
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

# A misspelling changes one character, or up to this share of a long text.
MOST_CHANGED = 0.25


def not_in_standard(labels: pl.Series, standard: Standard) -> pl.Series:
    """Whether each label is no valid code. Check digits are worked out once for each distinct one."""
    if standard in ("currency", "country"):
        return ~labels.is_in(_iso_codes(standard))
    distinct = labels.unique().drop_nulls()
    shaped = distinct.filter(distinct.str.contains(SHAPES[standard]))
    valid = pl.Series([_is_valid(standard, code) for code in shaped.to_list()], dtype=pl.Boolean)
    return ~labels.is_in(shaped.filter(valid).implode())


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
    """For each label that is nearly one of the spellings, that spelling. Null for the others."""
    from rapidfuzz.distance import OSA
    from rapidfuzz.process import cdist

    known = pl.Series(spellings, dtype=pl.String)
    unknown = labels.filter(~labels.is_in(known.implode())).unique()
    if unknown.is_empty() or known.is_empty():
        return labels.clear(len(labels))
    limits = np.maximum(1, (MOST_CHANGED * known.str.len_chars().to_numpy()).astype(np.int32))
    edits = cdist(unknown.str.to_lowercase().to_list(), known.str.to_lowercase().to_list(), scorer=OSA.distance)
    is_near = edits <= limits
    nearest = known.gather(np.where(is_near, edits, edits.max() + 1).argmin(axis=1))
    misspelt = pl.Series(is_near.any(axis=1)) & ~_are_renumbered(unknown, nearest)
    return labels.replace_strict(
        unknown.filter(misspelt), nearest.filter(misspelt), default=None, return_dtype=pl.String
    )


def are_near(texts: pl.Series, others: pl.Series, share: float) -> Array:
    """Whether each text differs from its counterpart in one character, or in up to this share of them."""
    from rapidfuzz.distance import OSA
    from rapidfuzz.process import cpdist

    edits = cpdist(texts.to_list(), others.to_list(), scorer=OSA.distance) if len(texts) else np.zeros(0)
    is_near = edits <= np.maximum(1, share * others.str.len_chars().to_numpy())
    return is_near & ~_are_renumbered(texts, others).to_numpy()


def _are_renumbered(texts: pl.Series, others: pl.Series) -> pl.Series:
    """Series 42 is not a misspelling of Series 41."""
    return (_without_numbers(texts) == _without_numbers(others)) & (_digits(texts) != _digits(others))


def _without_numbers(texts: pl.Series) -> pl.Series:
    return texts.str.replace_all("[0-9]+", "0")


def _digits(texts: pl.Series) -> pl.Series:
    return texts.str.replace_all("[^0-9]", "")

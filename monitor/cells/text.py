"""Cells as text."""

from collections.abc import Callable, Sequence

import polars as pl

# The one spelling of a plain number that a decimal comma would turn into another number.
THOUSANDS_OR_FRACTION = r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$"
_NEEDLESS_ENDING = r"^(-?[0-9]+)\.0+$|^(-?[0-9]+\.[0-9]{3})e0$"
# Two quick tests that spare most columns the slow replacements.
_NEEDS_RESPELLING = (
    pl.first().filter(pl.first().str.ends_with("0")).str.contains(r"\.0+$|e0$").any()
    | (pl.first().str.len_bytes() != pl.first().str.len_chars()).any()
)


def as_text(cells: pl.Series) -> pl.Series:
    """Any column as strings. Times are ISO, and nested values JSON."""
    kind = cells.dtype
    if kind == pl.Object:
        return pl.Series(cells.name, [None if cell is None else str(cell) for cell in cells], pl.String)
    if cells.name and kind != pl.String:  # Polars would take some names for patterns.
        return as_text(cells.alias("")).alias(cells.name)
    if isinstance(kind, pl.BaseExtension):  # Such as a period from pandas.
        return as_text(cells.ext.storage())
    if kind.is_nested():
        wrapped = cells.to_frame("v").to_struct(cells.name).struct.json_encode()
        return wrapped.str.strip_prefix('{"v":').str.strip_suffix("}").set(cells.is_null(), None)
    if kind == pl.Binary:
        return cells.bin.encode("hex")
    if kind == pl.Datetime:
        return cells.dt.to_string("iso:strict")
    return cells.dt.to_string("iso") if kind.is_temporal() else cells.cast(pl.String)


def trimmed(text: pl.Series) -> pl.Series:
    """Without surrounding space, and null where nothing is left."""
    if not text.count():
        return text
    text = text.str.strip_chars()
    empty = text == ""
    return text.scatter(empty.arg_true(), None) if empty.any() else text


def in_turn(cells: pl.Series, readings: Sequence[Callable[[pl.Series], pl.Series]]) -> pl.Series:
    """Each reading takes more spellings than the last, more slowly, and sees only the cells that are still unread."""
    values = readings[0](cells)
    if values.null_count() == cells.null_count():
        return values
    unread = values.is_null().arg_true()
    # Blanks and words are no values. A dash may be an accountant's zero.
    unread = unread.filter(cells.gather(unread).str.contains(r"[-\d]"))
    for reading in readings[1:]:
        if len(unread):
            found = reading(cells.gather(unread))
            values.scatter(unread, found)
            unread = unread.filter(found.is_null())
    return values


def canonical_text(cells: pl.Series) -> pl.Series:
    """Typed cells as strings that are read back alike under any formats: 1.234 becomes "1.234e0"."""
    if not cells.dtype.is_numeric() or cells.dtype.is_integer():
        return as_text(cells)
    return parse_labels(cells).str.replace(f"({THOUSANDS_OR_FRACTION})", "${1}e0")


def parse_labels(cells: pl.Series) -> pl.Series:
    """Trimmed text; null where a cell is empty. 7, "7", 7.0 and "7.0" are one label, and "007" is another."""
    if cells.dtype.is_integer():
        return cells.cast(pl.String)
    if cells.dtype.is_numeric():
        cells = _shortest_digits(cells)
    labels = trimmed(as_text(cells))
    if labels.to_frame().select(_NEEDS_RESPELLING).item():
        return labels.str.replace_all("\xa0", " ", literal=True).str.replace(_NEEDLESS_ENDING, "${1}${2}")
    return labels


def _shortest_digits(numbers: pl.Series) -> pl.Series:
    if numbers.dtype.is_decimal():
        return numbers.cast(pl.String).str.replace(r"(\.[0-9]+?)0+$", "${1}")
    number = pl.first().fill_nan(None)
    whole = pl.when(number == number.floor()).then(number.cast(pl.Int64, strict=False))
    return numbers.to_frame().select(pl.coalesce(whole.cast(pl.String), number.cast(pl.String))).to_series()

"""Numbers, times and other people's text, made fit to show."""

import math
import re
from datetime import datetime

_PUNCTUATION = re.compile(r"([!-/:-@\[-`{-~])")
# Streamlit finds links, emoji, icons and arrows after escapes are gone, so a word joiner has to break those up.
_ACTIVE = re.compile(r"(:(?=\S)|@|www(?=\.)|[<>~-](?=[=>-]))", re.IGNORECASE)
NOTHING = "–"
DETECTOR_NAMES = {
    "density": "Density scorer",
    "sd": "Mean and SD",
    "mad": "Median and MAD",
    "double-mad": "Double MAD",
    "iqr": "Tukey's fences",
    "hst": "Half-space trees",
    "bootlier": "Bootlier",
    "iforest": "Isolation forest",
    "mahalanobis": "Mahalanobis",
    "knn": "kNN",
}


def plain(text: object) -> str:
    """Markdown that shows `text` as it is, on one line. Whatever a user or a feed wrote goes through here."""
    return _PUNCTUATION.sub(r"\\\1", _ACTIVE.sub("\\1\u2060", " ".join(str(text).split())))


def number(value: float | None, digits: int = 6) -> str:
    """With thousands separated, and an exponent only where that is easier to read."""
    if value is None or math.isnan(value):
        return NOTHING
    if 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:,.{digits}g}"


def span_of(low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return NOTHING
    digits = 6 if high - low < 0.05 * abs(high) else 3
    return " to ".join(number(float(f"{bound:.{digits}g}")) for bound in (low, high))


def share(part: float, whole: float) -> str:
    return f"{100 * part / whole:.3g}%" if whole else NOTHING


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def moment(time: datetime | None) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S} UTC" if time else NOTHING


def when(place: datetime | int | None) -> str:
    """A time, without a midnight that only pads a date, or else a row's number."""
    return f"row {place:,}" if isinstance(place, int) else moment(place).removesuffix(" 00:00:00 UTC")


def duration(seconds: float) -> str:
    for unit, length in (("day", 86_400), ("hour", 3_600), ("minute", 60)):
        if seconds >= 2 * length:
            return counted(round(seconds / length), unit)
    return counted(max(0, round(seconds)), "second")

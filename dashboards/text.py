"""Numbers, times and other people's text, made fit to show."""

import math
import re
from datetime import datetime

from oddlot._monitor import wording
from oddlot._monitor.text import counted as counted

_MARKUP = re.compile(r"([\\`*_\[\]<>&~$|#:]|^[-+=]|(?<=\d)[.)](?= ))")
# Streamlit finds links, emoji, icons and arrows after escapes are gone, so a word joiner has to break those up.
_ACTIVE = re.compile(r"(:(?!\d\d:)(?=[\w+/-]+:|//)|@|www(?=\.)|[<>~-](?=[=>-]))", re.IGNORECASE)
NOTHING = "–"
DETECTOR_NAMES = {
    "density": "Density scorer",
    "sd": "Mean and SD",
    "mad": "Median and MAD",
    "double-mad": "Double MAD",
    "iqr": "Tukey's fences",
    "hst": "Half-space trees",
    "bootlier": "Bootlier",
    "bootlier-guard": "Bootlier's guard",
    "iforest": "Isolation forest",
    "mahalanobis": "Mahalanobis",
    "knn": "kNN",
}


def plain(text: object) -> str:
    """Markdown that shows `text` as it is, on one line. Whatever a user or a feed wrote goes through here."""
    return _MARKUP.sub(r"\\\1", _ACTIVE.sub("\\1\u2060", " ".join(str(text).split())))


def number(value: float | None, digits: int | None = None) -> str:
    """As the monitor's sentences write it, or to so many significant digits."""
    if value is None or math.isnan(value):
        return NOTHING
    return wording.rounded(value, digits) if digits else wording.number(value)


def exact(value: float, digits: int = 15) -> str:
    """With every digit that it was written with."""
    return f"{value:,.{digits}g}"


def span_of(low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return NOTHING
    if high - low <= 1e-3 * abs(high):
        return f"about {number(low / 2 + high / 2, 4)}"
    # Enough digits to tell the bounds apart.
    digits = next((digits for digits in (3, 4) if high - low > 10 ** (1.5 - digits) * abs(high)), 5)
    return f"{number(low, digits)} to {number(high, digits)}"


def share(part: float, whole: float) -> str:
    return f"{100 * part / whole:.3g}%" if whole else NOTHING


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

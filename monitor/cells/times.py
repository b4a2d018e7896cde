"""Times: ISO, epoch, spreadsheet serials, and dates as people write them."""

import re
from datetime import time
from functools import partial

import polars as pl

from oddlot._monitor.cells.layouts import fixed_iso_layout, loose_layout
from oddlot._monitor.cells.text import as_text, in_turn
from oddlot._monitor.outcome import TIME
from oddlot._monitor.settings.formats import Formats

SECOND = 1_000_000
DAY = 86_400 * SECOND
# Years 1678 to 2261, which every library downstream can hold. Placeholders such as 9999-12-31 are no times.
EARLIEST, LATEST = -106_650 * DAY, 106_650 * DAY
SERIAL_OF_1970 = 25_569
LAST_SERIAL = 2_958_465

_MONTHS = (
    "jan|january|januar|janv|janvier|ene|enero|gen|gennaio|januari|janeiro|jän|jänner",
    "feb|february|februar|févr|février|febrero|febbraio|februari|fev|fevereiro",
    "mar|march|mär|märz|mrz|mars|marzo|mrt|maart|março",
    "apr|april|avr|avril|abr|abril|aprile",
    "may|mai|mayo|mag|maggio|mei|maio",
    "jun|june|juni|juin|junio|giu|giugno|junho",
    "jul|july|juli|juil|juillet|julio|lug|luglio|julho",
    "aug|august|août|ago|agosto|augustus",
    "sep|sept|september|septembre|septiembre|set|settembre|setembro",
    "oct|october|okt|oktober|octobre|octubre|ott|ottobre|out|outubro",
    "nov|november|novembre|noviembre|novembro",
    "dec|december|dez|dezember|déc|décembre|dic|diciembre|dicembre|dezembro",
)
_MONTH_NUMBERS = {name: str(number) for number, names in enumerate(_MONTHS, 1) for name in names.split("|")}
# Hours east of UTC. Names with several meanings, such as IST and CST, are left out.
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
_ZONES |= {"est": -5, "edt": -4, "pst": -8, "pdt": -7}

_PART = r"[0-9]{1,4}|[a-zäçéû]{3,10}"
_WRITTEN = (
    rf"^(?<first>{_PART})[-/., ]+(?<middle>{_PART})[-/., ]+(?<last>[0-9]{{1,4}})\.?"
    r"(?:(?:[t:_;]|[,;]? (?:at |- )?)(?<hour>[0-9]{1,2})"
    r"(?:[:.](?<minute>[0-9]{2})(?:[:.](?<second>[0-9]{2})(?:[.,:](?<fraction>[0-9]+))?)?)?"
    r"(?: ?(?<half>[ap])\.?m\.?)?)?"
    rf" ?(?<zone>{'|'.join(_ZONES)})?(?: ?(?<east>[-+])(?<hours>[01]?[0-9])(?::?(?<minutes>[0-5][0-9]))?)?"
    r"(?: ?(?:utc|\[.+\]|\(.+\)))?$"
)
_RESPELLINGS = (
    (r"\s+", " "),
    (r" as of .*", ""),  # A broker's statement adds the day from which the entry counts.
    (r"^'|\p{Cf}|^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", ""),
    (r"([0-9])(?:st|nd|rd|th)\b(?: of)?", "${1}"),
    (r"^([a-z]{3} [0-9]{1,2}) ([0-9:]{8}.*) ([0-9]{4})$", "${1} ${3} ${2}"),  # Jan 22 10:00:00 2024
    (r"^([0-9]{1,2})([a-z]{3})([0-9]{2})", "${1} ${2} ${3}"),  # 22JAN2024
    (r"^([0-9]{4})([0-9]{2})([0-9]{2})[-t ;]", "${1}-${2}-${3} "),  # 20240122-10:00:00
    (r"^([0-9]{4}-[0-9]{2}-[0-9]{2})[t ]([0-9]{2})([0-9]{2})([0-9]{2})", "${1} ${2}:${3}:${4}"),
)


def parse_times(cells: pl.Series, formats: Formats) -> pl.Series:
    """UTC times; null where a cell is empty or unreadable."""
    if cells.dtype == pl.Date or cells.dtype == pl.Datetime:
        zoned = isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone
        micros = _possible(cells.dt.epoch("us"))
        micros = micros if zoned else _to_utc(micros, formats)
    elif cells.dtype.is_numeric():
        micros = _from_numbers(cells.cast(pl.Float64), formats)
    else:
        micros = _from_text(as_text(cells), formats)
    return micros.cast(TIME).alias(cells.name)


def with_time_of_day(times: pl.Series, clocks: pl.Series, formats: Formats) -> pl.Series:
    """Join dates with their times of day. A time that is past midnight already, or has no readable clock, stays."""
    local, clock = pl.col("time").dt.convert_time_zone(formats.time_zone), pl.col("clock").str.strip_chars()
    # A spreadsheet gives a clock as a share of a day, or on a date of its own. 93000 has lost its leading zero.
    share = pl.when(clock.str.contains(r"^0[.,][0-9]+$")).then(clock.str.replace(",", ".")).cast(pl.Float64)
    from_share = ((share * 86_400).round().clip(0, 86_399).cast(pl.Int64) * 10**9).cast(pl.Time).cast(pl.String)
    written = clock.str.replace(r"^[0-9-]{10}[T ]", "").str.replace(r"^([0-9]{1,2})([0-9]{2})([0-9]{2})?$", "$1:$2:$3")
    joined = pl.concat_str(local.dt.date(), from_share.fill_null(written.str.strip_suffix(":")), separator=" ")
    frame = pl.DataFrame({"time": times, "clock": as_text(clocks)})
    texts = frame.select(pl.when(local.dt.time() == time()).then(joined)).to_series()
    return parse_times(texts, formats).fill_null(times).alias(times.name)


def _possible(micros: pl.Series) -> pl.Series:
    low, high = micros.min(), micros.max()
    if isinstance(low, int) and isinstance(high, int) and (low < EARLIEST or high > LATEST):
        return micros.set(~micros.is_between(EARLIEST, LATEST).fill_null(True), None)
    return micros


def _to_utc(micros: pl.Series, formats: Formats) -> pl.Series:
    """Take clock readings in the configured zone. A repeated or skipped hour keeps the offset from before."""
    if formats.time_zone == "UTC":
        return micros

    def localised(clock: pl.Expr) -> pl.Expr:
        naive = clock.cast(pl.Datetime("us"))
        return naive.dt.replace_time_zone(formats.time_zone, ambiguous="earliest", non_existent="null").to_physical()

    return micros.to_frame().select(localised(pl.first()).fill_null(localised(pl.first() - DAY) + DAY)).to_series()


def _from_text(cells: pl.Series, formats: Formats) -> pl.Series:
    """Read the few commonest shapes quickly and the rest in the general way, which would read them all alike."""
    quick = partial(_like_the_first, formats=formats)
    return in_turn(cells, [partial(quick, fixed=True), quick, quick, partial(_in_any_spelling, formats=formats)])


def _like_the_first(cells: pl.Series, formats: Formats, fixed: bool = False) -> pl.Series:
    first = next(iter(cells.head(50).drop_nulls()), "")
    if re.fullmatch(r"[0-9]+\.?[0-9]*", first):
        return _from_numbers(cells.cast(pl.Float64, strict=False), formats)
    layout = (fixed and fixed_iso_layout(first)) or loose_layout(first, formats.date_order)
    if not layout:
        return pl.Series(dtype=pl.Int64).clear(len(cells))
    fitting = pl.when(pl.first().str.contains(layout.pattern)).then(pl.first())
    read = fitting.str.to_datetime(layout.strptime, time_unit="us", strict=False, cache=False)
    micros = _possible(cells.to_frame().select(read.to_physical()).to_series())
    if layout.minutes_east is None:
        return _to_utc(micros, formats)
    return micros - layout.minutes_east * 60 * SECOND if layout.minutes_east else micros


def _from_numbers(numbers: pl.Series, formats: Formats) -> pl.Series:
    """A number's size tells seconds from milli-, micro- and nanoseconds since 1970."""
    number, size = pl.first(), pl.first().abs()
    unit = pl.when(size < 1e11).then(1e6).when(size < 1e14).then(1e3).when(size < 1e17).then(1.0).otherwise(1e-3)
    micros = _possible(numbers.to_frame().select((number * unit).round().cast(pl.Int64, strict=False)).to_series())
    if formats.time_numbers == "epoch":
        return micros
    clock = pl.lit(None, pl.Int64)
    if formats.time_numbers == "excel":
        millis = ((number - SERIAL_OF_1970) * 86_400_000).round().cast(pl.Int64, strict=False)
        clock = pl.when(size <= LAST_SERIAL).then(pl.when(number >= 1).then(millis * 1000).otherwise(LATEST + 1))
    # 20240122 and 20240122093000 are dates: as epochs they would fall in 1970 and 2611.
    digits = pl.when(size < 1e8).then(number * 1e6).otherwise(number)
    is_compact = digits.is_between(1.9e13, 2.2e13) & (number == number.floor())
    if formats.time_numbers is None and not numbers.to_frame().select(is_compact.any()).item():
        return micros
    spelled = pl.when(is_compact).then(digits).cast(pl.Int64).cast(pl.String)
    compact = spelled.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False).to_physical()
    clock = pl.when(is_compact).then(compact.fill_null(LATEST + 1)).otherwise(clock)
    local = numbers.to_frame().select(clock).to_series()
    return micros.zip_with(local.is_null(), _to_utc(_possible(local), formats))


def _in_any_spelling(cells: pl.Series, formats: Formats) -> pl.Series:
    distinct = cells.unique()
    parts = split_times(distinct).with_columns(**_year_month_day(formats)).select(clock=_clock(), offset=_offset())
    clock = _possible(parts["clock"])
    micros = (clock - parts["offset"]).fill_null(_to_utc(clock, formats))
    numbers = distinct.str.strip_chars().str.replace(r"^([0-9]{5}),([0-9]+)$", "${1}.${2}")
    micros = micros.fill_null(_from_numbers(numbers.cast(pl.Float64, strict=False), formats))
    return cells.replace_strict(distinct, micros, return_dtype=pl.Int64)


def split_times(cells: pl.Series) -> pl.DataFrame:
    """The parts of written times, as text: the date's `first`, `middle` and `last`, then the clock and the zone."""
    text = pl.first().str.strip_chars().str.to_lowercase()
    for pattern, replacement in _RESPELLINGS:
        text = text.str.replace_all(pattern, replacement)
    return cells.to_frame().select(text.str.extract_groups(_WRITTEN).struct.unnest())


def _year_month_day(formats: Formats) -> dict[str, pl.Expr]:
    first, middle, last = (pl.col(name) for name in ("first", "middle", "last"))
    order = (
        pl.when(first.str.contains("^[a-z]"))
        .then(pl.lit("month-first"))
        .when((first.str.len_bytes() == 4) | (pl.lit(formats.date_order == "year-first") & (last.str.len_bytes() < 3)))
        .then(pl.lit("year-first"))
        .when(middle.str.contains("^[a-z]"))
        .then(pl.lit("day-first"))
        .otherwise(pl.lit(formats.date_order, pl.String))
    )
    year = pl.when(order == "year-first").then(first).otherwise(last)
    century = pl.when(year.str.len_bytes() != 2).then(pl.lit("")).when(year < "70").then(pl.lit("20"))
    return {
        "year": century.otherwise(pl.lit("19")) + year,
        "month": pl.when(order == "month-first").then(first).otherwise(middle).replace(_MONTH_NUMBERS),
        "day": pl.when(order == "day-first")
        .then(first)
        .when(order == "month-first")
        .then(middle)
        .when(order == "year-first")
        .then(last),
    }


def _whole(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64).fill_null(0)


def _clock() -> pl.Expr:
    """Microseconds from 1970 on the writer's clock."""
    date = pl.concat_str("year", "month", "day", separator="-").str.to_date("%Y-%m-%d", strict=False)
    hour, minute, second, half = _whole("hour"), _whole("minute"), _whole("second"), pl.col("half")
    hour = pl.when(half.is_null()).then(hour).when(hour <= 12).then(hour % 12 + 12 * (half == "p").cast(pl.Int64))
    seconds = (hour * 60 + minute) * 60 + second
    fraction = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    possible = (minute < 60) & (second <= 60) & (seconds <= 86_400)
    return pl.when(possible).then(date.cast(pl.Int64) * DAY + seconds * SECOND + fraction)


def _offset() -> pl.Expr:
    """Microseconds east of UTC; null where no zone is written."""
    minutes = (_whole("hours") * 60 + _whole("minutes")) * pl.col("east").replace_strict({"+": 1, "-": -1})
    return minutes.fill_null(pl.col("zone").replace_strict(_ZONES) * 60).cast(pl.Int64) * 60 * SECOND

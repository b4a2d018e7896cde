"""An ordinary FX feed: fictitious banks trading at drifting rates."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddlot._monitor.outcome import TIME

START = datetime(2025, 1, 6, tzinfo=UTC)  # A Monday.
SECOND, HOUR, DAY = 10**6, 3_600 * 10**6, 86_400 * 10**6


class Bank(NamedTuple):
    name: str
    share: float
    time_zone: str
    home: str  # The currency that it trades most.
    ticket: float  # Its median trade, in dollars.
    nightly: bool = False  # It sends its day's trades as one file, late in the evening.


BANKS = (
    Bank("Aldermoor Bank", 0.27, "Europe/London", "GBP", 2e6),
    Bank("Tamarisk Bank", 0.21, "Asia/Jerusalem", "ILS", 1e6),
    Bank("Harrowgate Trust", 0.16, "America/New_York", "CAD", 3e6),
    Bank("Lindenau Kredit", 0.12, "Europe/Berlin", "EUR", 1.5e6),
    Bank("Kestrel Pacific", 0.08, "Asia/Singapore", "SGD", 1e6),
    Bank("Mizuhara Ginko", 0.06, "Asia/Tokyo", "JPY", 2e6),
    Bank("Carob Mercantile", 0.045, "Asia/Jerusalem", "ILS", 4e5, nightly=True),
    Bank("Firnwald & Cie", 0.028, "Europe/Zurich", "CHF", 8e5),
    Bank("Wattlebird Bank", 0.015, "Australia/Sydney", "AUD", 5e5),
    Bank("Banco Jacaranda", 0.008, "America/Mexico_City", "MXN", 3e5),
    Bank("Skarvik Sparbank", 0.003, "Europe/Stockholm", "SEK", 2e5),
    Bank("Pomegranate Savings", 0.001, "Asia/Jerusalem", "ILS", 1e5),
)
PER_DOLLAR = {
    "USD": 1.0, "EUR": 0.92, "GBP": 0.79, "ILS": 3.65, "JPY": 151.0, "CHF": 0.88,
    "CAD": 1.38, "AUD": 1.53, "SGD": 1.34, "MXN": 18.4, "SEK": 10.6, "ZAR": 18.1,
}  # fmt: skip
PAIR_WEIGHTS = {
    "EUR/USD": 24.0, "USD/ILS": 18.0, "USD/JPY": 14.0, "GBP/USD": 10.0, "EUR/ILS": 5.0,
    "USD/CAD": 4.0, "AUD/USD": 4.0, "USD/CHF": 4.0, "EUR/GBP": 3.0, "EUR/JPY": 2.0,
    "USD/SGD": 1.5, "USD/MXN": 1.0, "EUR/SEK": 0.5, "GBP/ILS": 0.3, "USD/ZAR": 0.1,
}  # fmt: skip
# Share of trades, size against a spot trade, and scatter of the rate around the market's.
PRODUCTS = {"SPOT": (0.6, 1.0, 0.0002), "FORWARD": (0.25, 1.5, 0.002), "SWAP": (0.15, 5.0, 0.001)}
# Trading in each hour of a bank's own day.
HOURLY = np.array([1, 1, 1, 1, 1, 2, 6, 25, 70, 100, 110, 100, 80, 85, 100, 105, 85, 45, 18, 8, 4, 2, 1, 1], float)
DAILY = np.array([0.95, 1.0, 1.05, 1.05, 0.9, 0.0, 0.0])
DAILY_VOLATILITY = 0.004
FILE_TIME = timedelta(hours=23, minutes=30)


def simulate(days: int = 14, per_day: int = 4_000, seed: int = 0, start: datetime = START) -> pl.DataFrame:
    """A clean feed in time order, with about `per_day` trades each weekday.

    Rates depend only on the seed and the time, so consecutive spans join into one feed.
    """
    rng = np.random.default_rng([seed, start.toordinal()])
    times, banks = _arrivals(rng, start, days, per_day)
    pairs = _pairs(rng, banks)
    shares, sizes, scatters = np.array(list(PRODUCTS.values())).T
    products = rng.choice(len(PRODUCTS), len(times), p=shares)
    first, second = np.array([[list(PER_DOLLAR).index(code) for code in pair.split("/")] for pair in PAIR_WEIGHTS]).T
    first, second = first[pairs], second[pairs]
    per_dollar = _per_dollar(seed, times, np.stack([first, second]))
    dollars = np.array([bank.ticket for bank in BANKS])[banks] * sizes[products] * rng.lognormal(0, 0.9, len(times))
    amounts = _as_people_deal(rng, dollars * per_dollar[0])
    rates = to_digits(per_dollar[1] / per_dollar[0] * np.exp(rng.normal(0, scatters[products])), 6)
    return pl.select(
        UTI=pl.format(f"FX{start:%y%m%d}-{{}}", pl.int_range(len(times)).cast(pl.String).str.zfill(8)),
        EXECUTION_TIMESTAMP=pl.Series(times).cast(TIME),
        REPORTING_TIMESTAMP=pl.Series(times + SECOND * rng.lognormal(3.5, 1, len(times)).astype(int)).cast(TIME),
        BANK_NAME=pl.Series([bank.name for bank in BANKS]).gather(banks),
        CCY1=pl.Series(list(PER_DOLLAR)).gather(first),
        CCY2=pl.Series(list(PER_DOLLAR)).gather(second),
        PRODUCT=pl.Series(list(PRODUCTS)).gather(products),
        AMOUNT1=pl.Series(amounts),
        AMOUNT2=pl.Series((amounts * rates).round(2)),
        RATE=pl.Series(rates),
        ACTION=pl.repeat("NEWT", len(times)),
        ORIGINAL_UTI=pl.repeat(None, len(times), dtype=pl.String),
    )


def as_delivered(trades: pl.DataFrame) -> pl.DataFrame:
    """The trades in the order in which they arrive, with each nightly bank's in one file a day."""
    time = arrival = pl.col("EXECUTION_TIMESTAMP")
    for bank in (bank for bank in BANKS if bank.nightly):
        day = (time.dt.convert_time_zone(bank.time_zone) + (timedelta(days=1) - FILE_TIME)).dt.truncate("1d")
        sent = (day + FILE_TIME).dt.convert_time_zone("UTC")
        arrival = pl.when(pl.col("BANK_NAME") == bank.name).then(sent).otherwise(arrival)
    trades = trades.with_columns(REPORTING_TIMESTAMP=pl.max_horizontal("REPORTING_TIMESTAMP", arrival))
    return trades.sort(arrival, maintain_order=True)


def to_digits(values: NDArray, digits: int | NDArray) -> NDArray:
    """Round positive values to a number of significant digits."""
    places = digits - 1 - np.floor(np.log10(values))
    # Powers of ten below one are inexact, so each direction uses a whole one.
    up, down = 10.0 ** np.maximum(places, 0), 10.0 ** np.maximum(-places, 0)
    return np.round(values * up / down) * down / up


def _arrivals(rng: np.random.Generator, start: datetime, days: int, per_day: int) -> tuple[NDArray, NDArray]:
    """Each trade's time, in microseconds, and its bank."""
    hours = pl.datetime_range(start, start + timedelta(days=days), "1h", closed="left", eager=True)
    expected = np.empty((len(BANKS), len(hours)))
    for row, bank in zip(expected, BANKS, strict=True):
        local = hours.dt.convert_time_zone(bank.time_zone).dt
        rhythm = HOURLY[local.hour().to_numpy()] / HOURLY.sum() * DAILY[local.weekday().to_numpy() - 1]
        row[:] = per_day * bank.share * rhythm * rng.lognormal(0, 0.08, days).repeat(24)
    counts = rng.poisson(expected * rng.lognormal(0, 0.12, expected.shape))
    banks, hour = np.divmod(np.arange(counts.size).repeat(counts.ravel()), len(hours))
    times = hours.dt.epoch("us").to_numpy()[hour] + rng.integers(0, 3_600_000, len(hour)) * 1_000
    order = np.argsort(times, kind="stable")
    return times[order], banks[order]


def _pairs(rng: np.random.Generator, banks: NDArray) -> NDArray:
    pairs = np.empty(len(banks), int)
    for number, bank in enumerate(BANKS):
        weights = np.array([weight * (4 if bank.home in pair else 1) for pair, weight in PAIR_WEIGHTS.items()])
        own = banks == number
        pairs[own] = rng.choice(len(weights), own.sum(), p=weights / weights.sum())
    return pairs


def _per_dollar(seed: int, times: NDArray, currencies: NDArray) -> NDArray:
    """A dollar's price in each currency at each time.

    Waves whose power grows with their period add up to a random walk that can be read at any time.
    """
    if not len(times):
        return np.ones(currencies.shape)
    periods = np.geomspace(HOUR / 2, 400 * DAY, 40)
    heights = DAILY_VOLATILITY / np.pi * np.sqrt(periods / DAY * np.log(periods[1] / periods[0]))
    phases = np.random.default_rng(seed).uniform(0, 2 * np.pi, (len(PER_DOLLAR), len(periods), 1))
    tick = HOUR // 12
    grid = np.arange(times[0] // tick, times[-1] // tick + 2) * tick
    walks = np.array([heights @ np.sin(2 * np.pi * grid / periods[:, None] + phase) for phase in phases])
    walks[list(PER_DOLLAR).index("USD")] = 0
    before, part = np.divmod(times - grid[0], tick)
    drift = walks[currencies, before] * (1 - part / tick) + walks[currencies, before + 1] * part / tick
    return np.array(list(PER_DOLLAR.values()))[currencies] * np.exp(drift)


def _as_people_deal(rng: np.random.Generator, amounts: NDArray) -> NDArray:
    """Most trades are for round amounts; the rest settle an invoice to the cent."""
    digits = rng.choice([1, 2, 3, 0], len(amounts), p=[0.45, 0.2, 0.1, 0.25])
    return np.where(digits > 0, to_digits(amounts, digits), amounts.round(2))

"""Simulated data to try the workbench on."""

from datetime import UTC, datetime

import numpy as np
import polars as pl

from oddlot._replay.simulation import faulty_feed


def trades() -> pl.DataFrame:
    feed = faulty_feed(weeks=1)[0]
    return feed.insert_column(feed.get_column_index("PRODUCT"), (feed["CCY1"] + "/" + feed["CCY2"]).alias("PAIR"))


def daily_prices() -> pl.DataFrame:
    """Three shares that move together, with a turbulent month near the end."""
    random = np.random.default_rng(3)
    days = pl.datetime_range(datetime(2017, 1, 2, tzinfo=UTC), datetime(2024, 12, 31, tzinfo=UTC), "1d", eager=True)
    days = days.filter(days.dt.weekday() <= 5)
    returns = 0.006 * (random.standard_t(6, (len(days), 1)) + random.standard_t(6, (len(days), 3)))
    returns[-160:-140] *= 4
    prices = (60 * np.exp(np.cumsum(returns + 0.0003, axis=0))).round(2)
    return pl.DataFrame(prices, ["ALDER", "BIRCH", "CEDAR"]).insert_column(0, days.alias("DATE"))


SAMPLES = {"Simulated FX trades": trades, "Simulated daily prices": daily_prices}

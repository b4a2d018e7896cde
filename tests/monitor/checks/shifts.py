"""What the tests of units and of prices share."""

import polars as pl
import pytest

from oddlot._monitor.engine import Engine
from tests.feeds import Run, day

ROW = pl.int_range(pl.len())
NORTH, SHEKEL = pl.col("bank") == "North", pl.col("pair") == "USD/ILS"
NOON = day(7, 12)


def daily_files(feed):
    return feed.sort(pl.col("time").dt.date(), "bank", maintain_order=True)


deliveries = pytest.mark.parametrize("delivered", [pl.DataFrame.clone, daily_files], ids=["streamed", "daily files"])


def restarted(run, config=None):
    engine = Engine(config or run.engine.config)
    engine.restore(run.engine.snapshot())
    return Run(pl.DataFrame(), engine=engine)


def accepted(run):
    """A restarted engine, after its one open shift was accepted."""
    (shift,) = run.engine.open_incidents().filter(kind="shift")["incident_id"]
    assert run.engine.accept_level(shift).incidents.filter(incident_id=shift)["closed_at"].item()
    return restarted(run)

"""Drafting rules for a wide feed, and judging by ten times as many."""

import tempfile
from pathlib import Path

import polars as pl

from benchmarks.timing import SHARED, Row, scaled, timed, timed_command
from oddlot._monitor.config import load_config
from oddlot._monitor.records import type_records

WIDE_FEED = SHARED / "data/feeds/commodities_2024.parquet"
BATCH = 65_536


def measure() -> list[Row]:
    if not WIDE_FEED.exists():
        return []
    feed = pl.read_parquet(WIDE_FEED).head(scaled(500_000))
    with tempfile.TemporaryDirectory() as folder:
        feed.write_csv(path := Path(folder, "feed.csv"))
        drafting = timed_command("init", path, "--out", draft := Path(folder, "oddlot.toml"))
        config = load_config(draft)

    batches = list(feed.head(2 * BATCH).iter_slices(BATCH))

    def typing_seconds(copies: int) -> float:
        ruled = config.model_copy(update={"rules": config.rules * copies})
        return timed(lambda: [type_records(batch, ruled, lambda _: []) for batch in batches], repeats=2).cpu

    bare, once, tenfold = map(typing_seconds, (0, 1, 10))
    return [
        Row(f"init with rules, {len(feed):,} rows by {feed.width} columns", drafting.wall, "s", target="20 s"),
        Row("The same, CPU", drafting.cpu, "s"),
        Row(f"{len(config.rules)} drafted rules, CPU", 1e6 * (once - bare) / sum(map(len, batches)), "µs a record"),
        Row("Ten times the rules, CPU", (tenfold - bare) / (once - bare), "times", target="10"),
    ]

"""Inputs for the speed benchmarks."""

import gzip
import json
import shutil
import sys
import tomllib
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.timing import SHARED
from oddlot._monitor.config import Config, parse_config
from oddlot._monitor.outcome import TIME
from oddlot._replay.simulation import CONFIG_TOML, PLANTED, START, faulty_feed

REAL_FX_DAY = SHARED / "data/raw/CFTC_CUMULATIVE_FOREX_2024_01_22.zip"
STREAMS, FEEDS = SHARED / "data/streams", SHARED / "data/feeds"


class Workload(NamedTuple):
    frame: pl.DataFrame
    toml: str

    @property
    def config(self) -> Config:
        return parse_config(tomllib.loads(self.toml))

    def head(self, records: int) -> "Workload":
        return Workload(self.frame.head(records), self.toml)

    def write(self, path: Path) -> Path:
        """Write the records in the format that the name gives, and `oddlot.toml` beside them."""
        (path.parent / "oddlot.toml").write_text(self.toml, encoding="utf-8")
        if path.suffix == ".parquet":
            self.frame.write_parquet(path)
        elif path.suffix == ".jsonl":
            self.frame.write_ndjson(path)
        elif path.suffix == ".xlsx":
            self.frame.with_columns(pl.col(TIME).dt.replace_time_zone(None)).write_excel(path)
        elif path.suffix == ".gz":
            with self.write(path.with_suffix("")).open("rb") as plain, gzip.open(path, "wb", 1) as packed:
                shutil.copyfileobj(plain, packed)
        elif path.suffix == ".zip":
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                archive.write(self.write(path.with_suffix(".csv")), "records.csv")
        else:
            self.frame.write_csv(path, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ")
        return path


def has_real_data() -> bool:
    if not STREAMS.exists():
        print("../shared/data is missing, so the rows for real data are left out.", file=sys.stderr)
    return STREAMS.exists()


def real_stream(name: str, records: int) -> Workload:
    """A real stream, repeated with new ids and times. Each repeat starts whole weeks later, to keep the rhythm."""
    frame = pl.read_parquet(STREAMS / f"{name}.parquet")
    weeks = frame.select((pl.col("time").max() - pl.col("time").min()).dt.total_days()).item() // 7 + 1
    repeats = [
        frame.with_columns(
            pl.col("time") + pl.duration(weeks=weeks * turn), pl.col("^id$").cast(pl.String) + f"-{turn}"
        )
        for turn in range(records // len(frame) + 1)
    ]
    return Workload(pl.concat(repeats).head(records), (STREAMS / f"{name}.toml").read_text("utf-8"))


def real_feed(name: str, records: int) -> Workload:
    """The start of a real feed, with all its columns as they are spelled there."""
    frame = pl.read_parquet(FEEDS / f"{name}.parquet", n_rows=records)
    return Workload(frame, (FEEDS / f"{name}.toml").read_text("utf-8"))


def real_wide_day(records: int) -> Workload:
    """The real FX day's 112 columns as they are spelled there, repeated with new ids."""
    toml = REAL_FX_DAY.with_suffix(".toml").read_text("utf-8")
    with zipfile.ZipFile(REAL_FX_DAY) as archive:
        day = pl.read_csv(archive.read(archive.namelist()[0]), infer_schema=False)
    identifier = pl.col(tomllib.loads(toml)["fields"]["id"])
    repeats = [day.with_columns(identifier + str(turn)) for turn in range(records // len(day) + 1)]
    return Workload(pl.concat(repeats).head(records), toml)


def simulated_fx(records: int) -> Workload:
    """Four weeks of the simulated feed, faults included."""
    frame, _ = faulty_feed(weeks=4, per_day=records // 19 + 10)
    return Workload(frame.drop(PLANTED).head(records), CONFIG_TOML)


def shaped(records: int, fields: int = 2, segments: int = 1_000, reporters: int = 20, others: int = 0) -> Workload:
    """Log-normal values, one a second, evenly spread over the segments and reporters. `others` columns hold codes."""
    rng = np.random.default_rng(0)
    segment = rng.permutation(records) % segments
    values = np.exp(rng.normal(8, 2, (segments, fields))[segment] + rng.normal(0, 0.5, (records, fields))).round(2)
    names = [f"value{number}" for number in range(fields)]
    frame = pl.select(
        id=pl.format("T{}", pl.int_range(records)),
        time=pl.lit(START) + pl.duration(seconds=pl.int_range(records)),
        reporter=pl.format("R{}", pl.lit(pl.Series(rng.integers(reporters, size=records)))),
        segment=pl.format("S{}", pl.lit(pl.Series(segment))),
    ).hstack(pl.DataFrame(values, schema=names))
    codes = pl.Series([f"C{number}" for number in range(5)])
    frame = frame.with_columns(**{f"other{n}": codes.gather(rng.integers(5, size=records)) for n in range(others)})
    toml = '[fields]\nid = "id"\ntime = "time"\nreporter = "reporter"\nsegment = ["segment"]\n'
    return Workload(frame, f"{toml}values = {json.dumps(names)}\n")

"""Reading and typing each file format, and `oddlot init`, against plain Polars on the same file."""

import gzip
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.timing import Row, print_rows, scaled, scratch, timed
from oddlot._monitor.config import Config, parse_config
from oddlot._monitor.settings.formats import Formats
from oddlot._replay.profiling import draft_from_files
from oddlot._replay.reading import FeedFiles
from oddlot._replay.simulation import simulate
from oddlot._replay.writing import write_table

FIELDS = {
    "id": "UTI",
    "time": "EXECUTION_TIMESTAMP",
    "reporter": "BANK_NAME",
    "segment": ["CCY1"],
    "values": ["AMOUNT1", "RATE"],
}
WIDE_COLUMNS = 112


def measure() -> list[Row]:
    config = parse_config({"fields": FIELDS})
    records = simulate(days=14, per_day=scaled(100_000)).select(config.columns)
    time = config.fields.time
    read_csv = partial(pl.read_csv, try_parse_dates=True)
    with scratch() as name:
        folder = Path(name)

        def saved(frame: pl.DataFrame, name: str) -> Path:
            write_table(frame, folder / name)
            return folder / name

        clean, tenth = saved(records, "clean.csv"), records.gather_every(10)
        wide = tenth.with_columns(**{f"other{n}": pl.col("CCY1") for n in range(WIDE_COLUMNS - records.width)})
        cases: list[tuple[str, Path, Callable[[Path], pl.DataFrame]]] = [
            ("CSV", clean, read_csv),
            ("gzipped CSV", _gzipped(clean), read_csv),
            (f"CSV of {WIDE_COLUMNS} columns", saved(wide, "wide.csv"), partial(read_csv, columns=config.columns)),
            (
                "CSV with 22/01/2024 and £1,000 (text to Polars)",
                saved(_as_people_write(tenth), "people.csv"),
                pl.read_csv,
            ),
            ("Parquet", saved(records, "clean.parquet"), pl.read_parquet),
            ("JSON Lines", saved(records, "clean.jsonl"), pl.read_ndjson),
            ("xlsx", saved(records.head(len(records) // 25), "clean.xlsx"), pl.read_excel),
        ]
        rows = [_reading(f"Read and type {kind}", path, config, peer) for kind, path, peer in cases]
        rows.append(_reading("Read CSV with --sort", clean, config, lambda path: read_csv(path).sort(time), sort=True))
        init = timed(lambda: draft_from_files(clean, Formats())).wall
        described = timed(lambda: read_csv(clean).describe()).wall
    return [*rows, Row(f"init on {len(records):,} records", init, "s", "Polars read, describe", described)]


def _reading(work: str, path: Path, config: Config, peer: Callable[[Path], pl.DataFrame], sort: bool = False) -> Row:
    count = len(peer(path))
    ours = timed(lambda: sum(len(batch.records) for batch in FeedFiles(path, config, sort=sort).batches()), repeats=2)
    return Row(work, count / ours.wall, "records/s", "Polars, unchecked", count / timed(lambda: peer(path), 2).wall)


def _gzipped(path: Path) -> Path:
    packed = path.with_suffix(".csv.gz")
    with path.open("rb") as source, gzip.open(packed, "wb", compresslevel=1) as target:
        shutil.copyfileobj(source, target)
    return packed


def _as_people_write(records: pl.DataFrame) -> pl.DataFrame:
    return records.with_columns(
        pl.col("EXECUTION_TIMESTAMP").dt.strftime("%d/%m/%Y %H:%M:%S"),
        AMOUNT1=pl.Series([f"£{amount:,.2f}" for amount in records["AMOUNT1"]]),
    )


if __name__ == "__main__":
    print_rows(measure())

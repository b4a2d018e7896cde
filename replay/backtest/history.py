"""The user's records in time order, held on disk so that they can be replayed many times in bounded memory."""

from collections.abc import Callable, Iterator
from pathlib import Path

import polars as pl

from oddlot._monitor.cells import parse_labels
from oddlot._monitor.config import Config
from oddlot._monitor.errors import OddlotError
from oddlot._replay.reading import POSITION, FeedFiles
from oddlot._replay.simulation import PLANTED

SERIAL, LABEL = "__serial", "__label"


class PastRecords:
    """Every column, with each record's SERIAL, POSITION and, from the column `label`, its LABEL."""

    def __init__(self, files: FeedFiles, folder: Path, label: str | None, progress: Callable[[float], None]) -> None:
        self.config: Config = files.config
        self.records = 0
        self._paths: list[Path] = []
        folder.mkdir()
        for frame in files.frames(positions=True):
            self._paths.append(folder / f"{len(self._paths)}.parquet")
            labels = parse_labels(frame[label]) if label else pl.Series(dtype=pl.String).clear(len(frame))
            # The engine follows every column, and must not be told the answers.
            answers = {label, PLANTED}.difference(self.config.columns)
            kept = pl.DataFrame([*(cells for cells in frame if cells.name not in answers), labels.alias(LABEL)])
            kept.with_row_index(SERIAL, self.records).write_parquet(self._paths[-1], compression="lz4")
            self.records += len(frame)
            progress(files.progress)
        if not self._paths or self.query(self.scan().select(self.time.count())).item() == 0:
            raise OddlotError(
                f"No record has a readable time in {self.config.fields.time!r}, so there is nothing to backtest. "
                "Check the files, and `fields.time` in the configuration."
            )

    @property
    def time(self) -> pl.Expr:
        return pl.col(self.config.fields.time)

    @property
    def reporter(self) -> pl.Expr:
        name = self.config.fields.reporter
        return (pl.col(name) if name else pl.lit(None, pl.String)).alias("reporter")

    def parts(self) -> Iterator[pl.DataFrame]:
        return map(pl.read_parquet, self._paths)

    def scan(self) -> pl.LazyFrame:
        """Only the configured columns, which every part has."""
        columns = pl.selectors.by_name(SERIAL, POSITION, LABEL, *self.config.columns)
        return pl.concat(pl.scan_parquet(path, glob=False).select(columns) for path in self._paths).with_columns(
            pl.col(SERIAL).cast(pl.Int64)
        )

    @staticmethod
    def query(plan: pl.LazyFrame) -> pl.DataFrame:
        return plan.collect(engine="streaming")

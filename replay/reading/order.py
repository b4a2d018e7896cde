"""Time order: noticing that a feed lacks it, and restoring it in bounded memory."""

import io
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import reduce
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import numpy as np
import polars as pl

from oddlot._monitor.cells.text import as_text
from oddlot._replay.reading.table import BATCH_ROWS

RUN_BYTES = 128 << 20
BLOCKS_PER_RUN = 128
KEYS = _TIME, _SERIAL = "__time", "__serial"

HOUR = 3_600_000_000
FAR_OUT_OF_ORDER = 0.1
WINDOW = 16


class Disorder:
    """The share of records that come over an hour behind the feed. Medians keep a few wild times from counting."""

    def __init__(self) -> None:
        self._reached = -np.inf
        self._behind = self._seen = 0.0

    def watch(self, times: pl.Series) -> None:
        micros = times.drop_nulls().to_physical().gather_every(len(times) // 4096 + 1).to_numpy()
        width = min(WINDOW, len(micros) // 4 + 1)
        if len(micros):
            windows = micros[: len(micros) // width * width].reshape(-1, width)
            reached = np.maximum.accumulate([self._reached, *np.sort(windows)[:, (width - 1) // 2]])
            self._behind += (windows < reached[:-1, None] - HOUR).mean() * len(times)
            self._seen += len(times)
            self._reached = reached[-1]

    def note(self) -> str | None:
        if self._behind <= FAR_OUT_OF_ORDER * self._seen:
            return None
        return (
            f"The records are far out of time order: about {self._behind / self._seen:.0%} come more than an hour "
            "behind earlier ones. Replay or publish them with --sort."
        )


class _Block(NamedTuple):
    time: int
    serial: int
    offset: int
    size: int


def stack(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """A column that holds numbers in one frame and anything else in another becomes text."""
    frames = list(frames)
    if all(frame.schema == frames[0].schema for frame in frames[1:]):
        return reduce(pl.DataFrame.vstack, frames)  # It copies nothing.
    kinds: dict[str, set[pl.DataType]] = defaultdict(set)
    for frame in frames:
        for name, kind in frame.schema.items():
            kinds[name] |= {kind} - {pl.Null}
    mixed = {name for name, own in kinds.items() if len(own) > 1 and not all(kind.is_numeric() for kind in own)}
    if mixed:
        frames = [pl.DataFrame([as_text(c) if c.name in mixed else c for c in frame]) for frame in frames]
    return pl.concat(frames, how="diagonal_relaxed")


def in_time_order(frames: Iterable[pl.DataFrame], time: str) -> Iterator[pl.DataFrame]:
    """A stable merge sort through a temporary file. A row with no time stays behind the row that it followed."""
    with TemporaryFile(prefix="oddlot-") as spill:
        blocks: list[_Block] = []
        run: list[pl.DataFrame] = []
        for frame in _keyed(frames, time):
            run.append(frame)
            if sum(held.estimated_size() for held in run) > RUN_BYTES:
                blocks += _spill(run, spill)
                run = []
        if blocks:
            yield from _merged(sorted(blocks + _spill(run, spill)), spill)
        elif run:
            yield stack(run).sort(KEYS).drop(KEYS)


def rows_by_time(times: pl.Series) -> pl.Series:
    """The row numbers in the order of `in_time_order`."""
    rows = pl.DataFrame({"time": times}).with_row_index("row")
    return stack([rows.clear(), *in_time_order([rows], "time")])["row"]


def _keyed(frames: Iterable[pl.DataFrame], time: str) -> Iterator[pl.DataFrame]:
    last, serial = -(2**62), 0
    for frame in filter(len, frames):
        micros = frame[time].to_physical().fill_null(strategy="forward").fill_null(last)
        yield frame.with_columns(micros.alias(_TIME), pl.int_range(serial, serial + len(frame)).alias(_SERIAL))
        last, serial = micros[-1], serial + len(frame)


def _spill(run: list[pl.DataFrame], spill: IO[bytes]) -> list[_Block]:
    if not run:
        return []
    rows = stack(run).sort(KEYS)
    blocks = []
    for block in rows.iter_slices(len(rows) // BLOCKS_PER_RUN + 1):
        packed = io.BytesIO()
        block.write_ipc(packed, compression="lz4")
        blocks.append(_Block(block[_TIME][0], block[_SERIAL][0], spill.tell(), spill.write(packed.getbuffer())))
    return blocks


def _merged(blocks: list[_Block], spill: IO[bytes]) -> Iterator[pl.DataFrame]:
    """Blocks are loaded in the order of their first rows, so all that precedes the next block is final."""
    held: list[pl.DataFrame] = []
    fresh = 0
    for block in blocks:
        if fresh >= max(BATCH_ROWS, len(held[0]) if held else 0):
            rows = stack(held).sort(KEYS)
            time, serial = pl.col(_TIME), pl.col(_SERIAL)
            final = rows.select(((time < block.time) | ((time == block.time) & (serial < block.serial))).sum()).item()
            yield rows.head(final).drop(KEYS)
            held, fresh = [_copied(rows.slice(final))], 0
        spill.seek(block.offset)
        held.append(pl.read_ipc(spill.read(block.size)))
        fresh += len(held[-1])
    yield stack(held).sort(KEYS).drop(KEYS)


def _copied(frame: pl.DataFrame) -> pl.DataFrame:
    """A slice's strings would keep alive every block that they were ever stacked with."""
    return pl.read_ipc(frame.write_ipc(None).getvalue())

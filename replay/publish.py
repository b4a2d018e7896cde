"""Sending records to the topic as JSON."""

import time
from collections.abc import Callable, Iterable, Iterator
from io import BytesIO
from typing import Self

import numpy as np
import polars as pl

from oddlot._monitor.config import Config
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.kafka.client import open_producer

MOST_ROWS_AT_ONCE = 10_000
TICK_SECONDS = 0.01
NEIGHBOURS = 9
STRAY_SECONDS = 3600  # So far from its neighbours, a time does not set the pace.


class Publisher:
    """Sends frames of canonical values, keyed by reporter. Leaving it waits until the broker has confirmed them all."""

    def __init__(self, config: Config) -> None:
        if config.kafka.registry:
            raise OddlotError("`publish` writes JSON, but `kafka.registry` says that the topic has schemas.")
        self._reporter = config.fields.reporter
        self._producer = open_producer(config.kafka, config.kafka.topic)
        self.sent = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if failure is None:
                self._producer.flush()
        finally:
            self._producer.close()

    def send(self, frame: pl.DataFrame) -> None:
        for part in frame.iter_slices(MOST_ROWS_AT_ONCE):
            self._producer.send(self._keys(part), json_lines(part))
            self.sent += len(part)

    def _keys(self, frame: pl.DataFrame) -> list[bytes | None]:
        if self._reporter not in frame.columns:
            return [None] * len(frame)
        # Records without a reporter get a key too, so that they stay together and in order.
        return frame[self._reporter].cast(pl.String).fill_null("-").cast(pl.Binary).to_list()


def json_lines(frame: pl.DataFrame) -> list[bytes]:
    buffer = BytesIO()
    frame.write_ndjson(buffer)
    return buffer.getvalue().split(b"\n")[:-1]


def paced(
    frames: Iterable[pl.DataFrame],
    time_column: str,
    speed: float,
    clock: Callable[[], float] = time.monotonic,
    sleep: Callable[[float], None] = time.sleep,
) -> Iterator[pl.DataFrame]:
    """Give the same rows in the same order, each when it is due at `speed` times the records' own pace."""
    origin: float | None = None
    for frame in frames:
        seconds = _steady_seconds(frame[time_column])
        if np.isnan(seconds).all():
            yield frame
            continue
        if origin is None:
            origin, start = seconds[0], clock()
        due = start + (seconds - origin) / speed
        sent = 0
        while sent < len(frame):
            if (ready := int(due.searchsorted(clock(), "right"))) > sent:
                yield frame[sent:ready]
                sent = ready
            else:
                sleep(max(TICK_SECONDS, due[sent] - clock()))


def _steady_seconds(times: pl.Series) -> np.ndarray:
    """Times that never go back. A stray one, years away, would otherwise hold up all that follow."""
    seconds = times.dt.epoch("us") / 1e6
    usual = seconds.rolling_quantile(0.5, "lower", NEIGHBOURS, min_samples=1, center=True)
    steady = seconds.set((seconds - usual).abs().fill_null(0) > STRAY_SECONDS, None)
    return steady.fill_null(strategy="forward").fill_null(strategy="backward").cum_max().to_numpy()

"""Messages to typed batches."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from oddlot._monitor.config import Config
from oddlot._monitor.errors import did_you_mean
from oddlot._monitor.kafka.decoding import JsonDecoder, original_text, read_whole
from oddlot._monitor.kafka.messages import Messages, interleaved
from oddlot._monitor.kafka.unpacking import Unpacker
from oddlot._monitor.live.logs import warn
from oddlot._monitor.outcome import Batch, Original
from oddlot._monitor.records import type_records

RECORDS_TO_MISS_A_COLUMN = 200


class BatchMaker:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._json = JsonDecoder.configured(config)
        self._unpacker = Unpacker(config.kafka, config)
        self._unseen = config.columns
        self._sample: list[bytes | None] = []

    def make(self, parts: Mapping[int, Messages], lagging: Sequence[int] | None) -> Batch:
        """`lagging` is None for a stream of one partition. A message that is no record gives no row."""
        messages = interleaved(parts)
        values, refused, kept = self._unpacker.unpack(messages.values.tolist())
        messages = messages[kept]
        raw, unreadable = self._json.decode(values, refused)
        self._look_for_columns(raw, values)

        def originals(rows: Sequence[int]) -> list[Original]:
            topic, partitions, offsets = self._config.kafka.topic, messages.partitions, messages.offsets
            return [Original(f"{topic}:{partitions[row]}:{offsets[row]}", original_text(values[row])) for row in rows]

        batch = type_records(raw, self._config, originals, unreadable)
        if lagging is None:
            return batch
        return replace(batch, partitions=pl.Series(messages.partitions), lagging=tuple(lagging))

    def reporters(self, messages: Messages) -> pl.Series:
        """Each message's reporter, or "" if it names none."""
        values, refused, kept = self._unpacker.unpack(messages.values.tolist())
        named = type_records(self._json.decode(values, refused).raw, self._config, lambda _: []).records["reporter"]
        return pl.repeat("", len(messages), eager=True).scatter(np.arange(len(messages))[kept], named)

    def _look_for_columns(self, raw: pl.DataFrame, values: list[bytes | None]) -> None:
        if not self._unseen:
            return
        self._unseen = [name for name in self._unseen if raw[name].null_count() == len(raw)]
        self._sample += values[:RECORDS_TO_MISS_A_COLUMN]
        if len(self._sample) >= RECORDS_TO_MISS_A_COLUMN:
            self.report_missing_columns()

    def report_missing_columns(self) -> None:
        """Say, once, which configured columns no message has had."""
        present = read_whole(self._sample).columns if self._unseen else []
        for name in self._unseen if present else ():
            if name not in present:
                message = f"No message so far has the configured column {name!r}. {did_you_mean(name, present)}"
                warn("column_missing", message, column=name)
        self._unseen, self._sample = [], []

"""Gathers the records that were sent before."""

from datetime import timedelta

import numpy as np
import polars as pl

from oddlot._monitor.checks.base import Check, Found
from oddlot._monitor.chunk import Chunk
from oddlot._monitor.signals import Kind

DUPLICATES = Kind("duplicates", "warning", timedelta(hours=12), whole_feed=True)


class DuplicateCheck(Check):
    name, kinds = "duplicates", (DUPLICATES,)

    def update(self, chunk: Chunk) -> Found:
        return Found([*self.gathered(chunk, DUPLICATES, np.flatnonzero(chunk.duplicate), pl.lit("sent before"))])

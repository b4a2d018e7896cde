"""Gathers the records that could not be read."""

from datetime import timedelta

import numpy as np
import polars as pl

from oddlot._monitor.checks.base import Check, Found
from oddlot._monitor.chunk import Chunk
from oddlot._monitor.signals import Kind

REJECTS = Kind("rejects", "warning", timedelta(hours=12), whole_feed=True)


class RejectCheck(Check):
    name, kinds = "rejects", (REJECTS,)

    def update(self, chunk: Chunk) -> Found:
        return Found([*self.gathered(chunk, REJECTS, np.flatnonzero(chunk.rejected), pl.col("reason"))])

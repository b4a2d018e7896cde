"""Gathers the records that could not be read."""

import numpy as np
import polars as pl

from oddlot._monitor.checks.base import Found
from oddlot._monitor.checks.gathering import QUIET, SpreadingCheck
from oddlot._monitor.chunk import Chunk
from oddlot._monitor.signals import Kind

REJECTS = Kind("rejects", "warning", QUIET)


class RejectCheck(SpreadingCheck):
    name, kinds = "rejects", (REJECTS,)
    title = "whose records are rejected"

    def update(self, chunk: Chunk) -> Found:
        return self.gather(chunk, np.flatnonzero(chunk.rejected), pl.col("reason"))

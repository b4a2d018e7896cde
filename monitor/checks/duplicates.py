"""Gathers the records that were sent before."""

import numpy as np
import polars as pl

from oddlot._monitor.checks.base import Found
from oddlot._monitor.checks.gathering import QUIET, SpreadingCheck
from oddlot._monitor.chunk import Chunk
from oddlot._monitor.signals import Kind

DUPLICATES = Kind("duplicates", "warning", QUIET)


class DuplicateCheck(SpreadingCheck):
    name, kinds = "duplicates", (DUPLICATES,)
    title = "whose records come twice"

    def update(self, chunk: Chunk) -> Found:
        return self.gather(chunk, np.flatnonzero(chunk.duplicate), pl.lit("sent before"))

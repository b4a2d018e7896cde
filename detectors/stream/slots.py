"""Rows of a table for only those nodes that need one, so that thin segments stay small."""

import numpy as np

from oddlot._detectors.state import Array, Stateful, grown

NONE = -1


class Slots(Stateful):
    """Each node's row, or NONE. Which row a node gets depends on batch boundaries, so results must not."""

    def __init__(self) -> None:
        self.of = np.zeros(0, np.int32)

    def cover(self, nodes: int) -> None:
        self.of = grown(self.of, nodes, NONE)

    def free(self, wanted: int) -> Array:
        """The lowest rows that no node holds."""
        held = self.of[self.of != NONE]
        taken = np.zeros(len(held) + wanted, np.bool_)
        taken[held[held < len(taken)]] = True
        return np.flatnonzero(~taken)[:wanted].astype(np.int32)

    def forget(self, nodes: Array) -> None:
        self.of[nodes[nodes < len(self.of)]] = NONE

    def read(self, table: Array, nodes: Array) -> Array:
        """The nodes' rows of a table of floats, NaN for those without one."""
        found = np.full((len(nodes), *table.shape[1:]), np.nan)
        slots = grown(self.of, int(nodes.max(initial=0)) + 1, NONE)[nodes]
        found[slots != NONE] = table[slots[slots != NONE]]
        return found

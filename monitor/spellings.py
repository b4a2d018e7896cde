"""A name in other capitals, spacing or Unicode form is the same name, and is shown as it was first spelled."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import polars as pl

from oddlot._detectors.arrays import Hashes, Serials
from oddlot._detectors.state import from_json_array, grown
from oddlot._monitor.hashing import combined, hash_texts
from oddlot._monitor.keys import Keys, NamedKeys
from oddlot._monitor.wording import LEVEL_SEPARATOR

PART_SEPARATOR = "/"  # Between the cells of a level that has several columns.


def folded(names: pl.Series) -> pl.Series:
    """What all the spellings of a name have in common. A space between two digits still counts."""
    plain = names.str.normalize("NFKC").str.to_uppercase().str.normalize("NFKC")
    return plain.str.replace_all(r"(\d)\s+(\d)", "${1}\x00${2}").str.replace_all(r"[\s\p{Cf}]+", "")


def _names_in(keys: NamedKeys) -> pl.Series:
    return pl.Series(from_json_array(keys.views()["names"]), dtype=pl.String).drop_nulls()


class Spellings(NamedKeys):
    """A slot for each folded name in each column, with the text and the hash of its first spelling.

    Everything else is keyed by hashes of exact text, and sees only first spellings.
    """

    def __init__(self, levels: Sequence[Sequence[str]], cap: int) -> None:
        super().__init__(cap)
        self.first_hashes = np.zeros(0, np.uint64)
        self._levels, self._columns = levels, ["reporter", *(f"level{i}" for i in range(len(levels)))]
        # Text is folded only when it is first met, so a known label costs two look-ups.
        self._exact, self._foldings = Keys(cap), np.zeros(0, np.uint64)

    def respell(self, records: pl.DataFrame, serials: Serials) -> pl.DataFrame:
        """The records, with each reporter and level as it was first spelled."""
        for number, column in enumerate(self._columns):
            labels, hashes = records.get_column(column), records.get_column(f"hash of {column}").to_numpy()
            slots = self._slots(number, labels, hashes, serials)
            first = self.first_hashes[slots]
            if len(others := np.flatnonzero(first != hashes)):
                distinct, places = np.unique(slots[others], return_inverse=True)
                labels = labels.clone().scatter(others, pl.Series(self.names(distinct)).gather(places))
                records = records.with_columns(labels, pl.Series(f"hash of {column}", first))
        return records

    def adopt(self, reporters: NamedKeys, baselines: NamedKeys) -> None:
        """Take as first spellings the names that the other parts hold, so that these keep what was learned."""
        parts = _names_in(baselines).str.split(LEVEL_SEPARATOR)
        parts = parts.filter(parts.list.len() == len(self._levels))
        self._adopt(0, _names_in(reporters), 1)
        for number, level in enumerate(self._levels):
            self._adopt(number + 1, parts.list.get(number), len(level))

    def sweep(self) -> None:
        self.evict()
        if self._exact.is_over_cap:
            self._exact = Keys(self._cap)

    def _adopt(self, number: int, labels: pl.Series, width: int) -> None:
        cells = [labels]
        if width > 1:
            labels = labels.filter(labels.str.count_matches(PART_SEPARATOR, literal=True) == width - 1)
            cells = [labels.str.split(PART_SEPARATOR).list.get(i) for i in range(width)]
        if len(labels):
            self._slots(number, labels, reduce(combined, map(hash_texts, cells)), np.zeros(len(labels), np.int64))

    def _slots(self, number: int, labels: pl.Series, hashes: Hashes, serials: Serials) -> np.ndarray:
        column = np.array([number + 1], np.uint64)
        exact, new = (found[:, 0] for found in self._exact.add(combined(column, hashes)[:, None], serials))
        if len(new := np.flatnonzero(new)):
            self._foldings = grown(self._foldings, int(exact[new].max()) + 1)
            self._foldings[exact[new]] = combined(column, hash_texts(folded(labels.gather(new))))
        slots, new = (found[:, 0] for found in self.add(self._foldings[exact][:, None], serials))
        if len(new := np.flatnonzero(new)):
            self.first_hashes = grown(self.first_hashes, int(slots[new].max()) + 1)
            self.first_hashes[slots[new]] = hashes[new]
            self.name(slots[new], labels.gather(new).to_list())
        return slots

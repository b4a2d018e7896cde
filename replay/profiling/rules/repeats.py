"""Candidates on records that come twice under different ids."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from oddlot._replay.profiling.rules.candidates import Candidate, Merit
from oddlot._replay.profiling.rules.sample import Sample, SampledColumn
from oddlot._replay.reading.kinds import vocabulary

DOCUMENTS = vocabulary("invoice inv bill receipt cheque voucher document doc reference ref rechnung facture")
PARTIES = vocabulary("supplier vendor payee creditor beneficiary merchant counterparty customer")
PERIOD = "90d"
MOST_REPEATED = 0.02


def repeat_rules(sample: Sample) -> Iterator[Candidate]:
    """Equal amounts come again by chance or by subscription, so the key must have a document's own number."""
    fields = sample.feed.fields
    others = [column for column in sample.labelled if column.name not in (fields.id, fields.reference)]
    documents = [
        column
        for column in others
        if column.says(DOCUMENTS) and column.size > len(sample) / 2 and column.distinct > column.size / 4
    ]
    parties = [column for column in others if column.says(PARTIES) and column.size > 0.9 * len(sample)]
    amounts = [column for column in sample.measures if column.name in fields.values and column.size > len(sample) / 2]
    if not documents or not amounts:
        return
    document = max(documents, key=lambda column: (column.says({"invoice"}), column.distinct))
    party = max((column for column in parties if column is not document), key=lambda c: c.distinct, default=None)
    key = [document, *filter(None, [party or sample.reporter]), max(amounts, key=lambda column: column.distinct)]
    if not _are_lines_of_one_document(sample, key, others):
        keys = {"field": document.name, "unique_with": [column.name for column in key[1:]], "unique_within": PERIOD}
        yield Candidate(keys, Merit.STRONG, MOST_REPEATED)


def _are_lines_of_one_document(sample: Sample, key: list[SampledColumn], others: list[SampledColumn]) -> bool:
    """An invoice that is split over products or cost centres has equal lines, booked at one time."""
    rows = np.flatnonzero(np.logical_and.reduce([column.filled for column in key]))
    keys = pl.DataFrame({str(at): column.codes[rows] for at, column in enumerate(key)}).with_columns(row=rows)
    pairs = keys.select("row", earlier=pl.col("row").shift().over(keys.columns[:-1])).drop_nulls()
    if pairs.is_empty():
        return False
    times = sample.cells.times(sample.feed.fields.time)
    at_once = (times.gather(pairs["row"]) == times.gather(pairs["earlier"])).fill_null(False).to_numpy()
    later, earlier = pairs["row"].to_numpy(), pairs["earlier"].to_numpy()
    differ = [column.codes[later] != column.codes[earlier] for column in others if column in sample.categories]
    return bool(np.mean(at_once & np.logical_or.reduce([np.zeros_like(at_once), *differ])) > 0.3)

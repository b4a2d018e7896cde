"""Opens each source as the tables that it holds."""

import re
from itertools import chain

from oddlot._monitor.errors import OddlotError
from oddlot._replay.reading.binary import ParquetTable, open_sheets
from oddlot._replay.reading.delimited import DelimitedTable
from oddlot._replay.reading.sources import Source, Sources, find_sources, unwrapped
from oddlot._replay.reading.table import Table
from oddlot._replay.reading.text import JSON_LINES_NAME, NotATableError, Text

_JSON_START = re.compile(r'\s*(?:\{\s*["}]|\[\s*[\]{\[])')


def open_tables(sources: Sources, notes: list[str]) -> list[Table]:
    """An empty or foreign file among others is passed over, with a note."""
    tables: list[Table] = []
    refusals = []
    for source in chain.from_iterable(map(unwrapped, find_sources(sources))):
        try:
            tables += _tables_in(source)
        except NotATableError as error:
            refusals.append(str(error))
    if not tables:
        raise OddlotError(refusals[0])
    notes += [f"{refusal} It was passed over." for refusal in refusals]
    return tables


def _tables_in(source: Source) -> list[Table]:
    if source.kind == "parquet":
        return [ParquetTable(source)]
    if source.kind == "workbook":
        return open_sheets(source)
    text = Text(source)
    head = text.head()
    if _JSON_START.match(head) or (JSON_LINES_NAME.search(source.name) and "{" in head):
        from oddlot._replay.reading.json_tables import JsonTable

        return [JsonTable(text, head)]
    if re.match(r"\s*<(?:\?xml|!doctype|html|table)", head, re.IGNORECASE):
        raise NotATableError(f"{source.name} is a web page or XML, not a table. Save it as CSV or xlsx.")
    return [DelimitedTable(text, head)]

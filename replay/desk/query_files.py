"""A reporter's file of queries, and the same file when it comes back with answers."""

from collections.abc import Collection
from datetime import date
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from oddlot._monitor.cells.text import as_text
from oddlot._monitor.desk.asking import without_others
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.store.rows import clean_text
from oddlot._monitor.store.triage import MOST_NOTE_CHARACTERS
from oddlot._replay.writing import file_stem

if TYPE_CHECKING:
    from oddlot._replay.reading.sources import Sources

ITEM, REFERENCE, ANSWER = "Item", "Our reference", "Your answer"
WIDTHS = {"Query": 70, ANSWER: 45, "Our note": 30, "Segment": 28, "Field": 26, ITEM: 14, "Due": 12, "Reminder": 10}
EARLIER_RECORD = r"already in record .* UTC"


def as_sheet(questions: pl.DataFrame, reporter: str, reporters: Collection[str], due: date) -> pl.DataFrame:
    """What the reporter must read and fill in comes first, and the details after."""

    def own(name: str) -> pl.Series:
        return without_others(questions[name], reporter, reporters, any_case=name == "note")

    # A repeat is known to be of the reporter's own record only if the reporter is part of what was repeated.
    sentence = pl.lit(own("explanation"))
    is_own_repeat = sentence.str.contains(f"“{reporter}”", literal=True)
    number = pl.col("value").cast(pl.String).str.strip_suffix(".0")
    columns: dict[str, pl.Expr | pl.Series] = {
        ITEM: pl.col("item_id"),
        "Record": pl.col("record_id"),
        "Query": pl.when(is_own_repeat).then(sentence).otherwise(sentence.str.replace(EARLIER_RECORD, "already")),
        ANSWER: pl.lit(None, pl.String),
        "Due": pl.lit(due.isoformat()),
        "Reminder": pl.when(pl.col("queried_by").is_not_null()).then(pl.lit("yes")),
        "Our note": own("note"),
        "Time (UTC)": pl.col("time").dt.replace_time_zone(None).dt.truncate("1s").dt.to_string("%Y-%m-%d %H:%M:%S"),
        "Segment": own("segment"),
        "Field": pl.col("field"),
        "Reported value": pl.coalesce(own("cell"), number),
        "Expected from": pl.col("expected_low").round_sig_figs(6),
        "Expected to": pl.col("expected_high").round_sig_figs(6),
        REFERENCE: pl.col("reference"),
    }
    return questions.select(**columns)


def file_name(reporter: str, day: date, extension: str, taken: Collection[str] = ()) -> str:
    """One that is safe whatever the reporter is called, and never that of an earlier file."""
    name = file_stem(reporter) or "reporter"
    used = {each.casefold() for each in taken}
    names = (f"queries-{name}-{day}{f'-{n}' if n > 1 else ''}.{extension}" for n in count(1))
    return next(each for each in names if each.casefold() not in used)


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OddlotError(f"Cannot use {folder} as a folder: {error.strerror}. Choose another.") from None


def answers_in(files: "Sources", notes: list[str]) -> pl.DataFrame:
    """The rows that have an answer, as `item_id`, `reference`, `text` and `file`. Columns may have been moved."""
    from oddlot._replay.reading.opening import open_tables  # The reader is slow to load.

    tables, found = open_tables(files, notes), []
    for table in tables:
        item, reference, answer = map(table.column_like, (ITEM, REFERENCE, ANSWER))
        if not (item and answer):
            notes.append(f"{table.name} has no columns {ITEM!r} and {ANSWER!r}, so it was passed over.")
            continue
        for piece in table.chunks([name for name in (item, reference, answer) if name]):
            cells = {name: as_text(piece.cells[name]).str.strip_chars() for name in (item, reference, answer) if name}
            texts = [text and clean_text(text, MOST_NOTE_CHARACTERS) for text in cells[answer]]
            references = [text and clean_text(text) for text in cells[reference]] if reference else [None] * len(texts)
            rows = {"item_id": cells[item].str.to_lowercase(), "reference": references, "text": texts}
            found.append(pl.DataFrame(rows, dict.fromkeys(rows, pl.String)).with_columns(file=pl.lit(table.name)))
    if not found:
        names = ", ".join(table.name for table in tables[:3])
        raise OddlotError(f"{names}: no rows under the columns {ITEM!r} and {ANSWER!r}. Give a returned query file.")
    return pl.concat(found).filter(pl.col("text") != "")

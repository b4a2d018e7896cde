"""A reporter's file of queries, and the same file when it comes back with answers."""

from collections.abc import Collection
from datetime import date
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import polars as pl

from oddlot._monitor.cells.text import as_text
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.rules.wording import shown
from oddlot._monitor.store.rows import clean_text
from oddlot._monitor.store.triage import MOST_NOTE_CHARACTERS
from oddlot._replay.desk.other_names import without_others
from oddlot._replay.writing import file_stem

if TYPE_CHECKING:
    from oddlot._replay.reading.sources import Sources

ITEM, REFERENCE, ANSWER, DUE, REMINDER = "Item", "Our reference", "Your answer", "Due", "Reminder"
WIDTHS = {"Query": 70, ANSWER: 45, "Our note": 30, "Segment": 28, "Field": 26, ITEM: 14, DUE: 12, REMINDER: 10}
EARLIER_RECORD = r"(?s)came already in (?:a record|record .*) of [-0-9 :]+ UTC"


def as_sheet(
    questions: pl.DataFrame, reporter: str | None, reporters: Collection[str], due: date, reporter_column: str | None
) -> pl.DataFrame:
    """What the reporter must read and fill in comes first, and the details after."""

    def own(name: str, kind: Literal["sentence", "segment", "note"] = "sentence") -> pl.Series:
        return without_others(questions[name], reporter or "", reporters, kind, set(questions["field"].drop_nulls()))

    # A repeat is known to be of the reporter's own record only if the reporter is part of what was repeated.
    sentence = pl.lit(own("explanation"))
    is_own_repeat = pl.lit(reporter is None)
    if reporter and reporter_column:
        repeated = pl.escape_regex(f"{reporter_column} {shown(pl.Series([reporter])).item()}")
        is_own_repeat = sentence.str.contains(f"(?:^|[:,] | and ){repeated}(?:, | and | came already)")
    number = pl.col("value").cast(pl.String).str.strip_suffix(".0")
    columns: dict[str, pl.Expr | pl.Series] = {
        ITEM: pl.col("item_id"),
        "Record": pl.col("record_id"),
        "Query": pl.when(is_own_repeat).then(sentence).otherwise(sentence.str.replace(EARLIER_RECORD, "came already")),
        ANSWER: pl.lit(None, pl.String),
        DUE: pl.lit(due.isoformat()),
        REMINDER: pl.when(pl.col("queried_by").is_not_null()).then(pl.lit("yes")),
        "Our note": own("note", "note"),
        "Reporter": pl.lit(reporter),  # Two names can give the same file name.
        "Time (UTC)": pl.col("time").dt.replace_time_zone(None).dt.truncate("1s").dt.to_string("%Y-%m-%d %H:%M:%S"),
        "Segment": own("segment", "segment"),
        "Field": pl.col("field"),
        "Reported value": pl.coalesce(own("cell"), number),
        "Expected from": pl.col("expected_low").round_sig_figs(6),
        "Expected to": pl.col("expected_high").round_sig_figs(6),
        REFERENCE: pl.col("reference"),
    }
    sheet = questions.select(**columns)
    return sheet if reporter else sheet.drop("Reporter")


def file_name(reporter: str | None, day: date, extension: str, taken: Collection[str] = ()) -> str:
    """One that is safe whatever the reporter is called, and never that of an earlier file."""
    name = (file_stem(reporter) or "reporter") if reporter else "feed"
    used = {each.casefold() for each in taken}
    names = (f"queries-{name}-{day}{f'-{n}' if n > 1 else ''}.{extension}" for n in count(1))
    return next(each for each in names if each.casefold() not in used)


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OddlotError(f"Cannot use {folder} as a folder: {error.strerror}. Choose another.") from None


def answers_in(files: "Sources", notes: list[str]) -> pl.DataFrame:
    """The rows that have an answer, as `item_id`, `reference`, `round`, `text` and `file`. Columns may have moved."""
    from oddlot._replay.reading.opening import open_tables  # The reader is slow to load.

    tables, found = open_tables(files, notes), []
    for table in tables:
        columns = {name: like for name in (ITEM, REFERENCE, ANSWER, DUE, REMINDER) if (like := table.column_like(name))}
        if not (ITEM in columns and ANSWER in columns):
            notes.append(f"{table.name} has no columns {ITEM!r} and {ANSWER!r}, so it was passed over.")
            continue
        for piece in table.chunks(list(columns.values())):
            cells = {name: _cleaned(piece.cells[like]) for name, like in columns.items()}
            missing = pl.lit(None, pl.String)
            rows = pl.DataFrame(cells).with_columns(**dict.fromkeys({REFERENCE, DUE, REMINDER} - set(cells), missing))
            found.append(
                rows.select(
                    item_id=pl.col(ITEM).str.to_lowercase(),
                    reference=REFERENCE,
                    round=pl.concat_str(DUE, REMINDER, separator=" ", ignore_nulls=True),
                    text=ANSWER,
                    file=pl.lit(table.name),
                )
            )
    if not found:
        names = ", ".join(table.name for table in tables[:3])
        raise OddlotError(f"{names}: no rows under the columns {ITEM!r} and {ANSWER!r}. Give a returned query file.")
    return pl.concat(found).drop_nulls("text")


def _cleaned(cells: pl.Series) -> pl.Series:
    texts = as_text(cells).str.strip_chars()
    return pl.Series([clean_text(text, MOST_NOTE_CHARACTERS) if text else None for text in texts], dtype=pl.String)

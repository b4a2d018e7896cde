"""All of a manager's work on a store. The commands, the dashboard and the Python API are three ways to this class."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Unpack

import polars as pl

from oddlot._monitor.config import Config
from oddlot._monitor.config.desk import MOST_DUE_DAYS, Queries
from oddlot._monitor.desk import asking, deciding, scorecards, worklist
from oddlot._monitor.errors import OddlotError, did_you_mean
from oddlot._monitor.settings.detection import Calendar
from oddlot._monitor.store import Store, double_clicks, queries, schema, summaries
from oddlot._monitor.store.queries_feed import feed_clock
from oddlot._monitor.store.rows import now
from oddlot._monitor.store.selection import Filters, Selection, select
from oddlot._monitor.store.triage import Triage, as_key, log_action, muted_until, one_of
from oddlot._monitor.text import counted
from oddlot._replay import writing
from oddlot._replay.desk import query_files

if TYPE_CHECKING:
    from oddlot._replay.reading.sources import Sources

Names = str | Sequence[str]
THE_SENDER = "the sender"  # Of a feed that names no reporters.


class QueryFile(NamedTuple):
    reporter: str | None  # None in a feed that names no reporters.
    path: Path
    items: int
    rows: int
    due: date
    action: int | None  # None for a preview.


class Answers(NamedTuple):
    items: list[str]  # Those with a new answer.
    actions: list[int]  # One for each reporter.
    notes: list[str]  # Sentences on what was passed over.


class Desk(Triage):
    def __init__(self, store: Store, user: str | None = None, config: Config | None = None) -> None:
        """The configuration gives the calendars and the time to answer."""
        super().__init__(store, user)
        self._config = config

    def worklist(self, *, limit: int | None = None, **filters: Unpack[Filters]) -> pl.DataFrame:
        """The items that need a person, gravest first. A `status` asks for others."""
        wanted = select(self.store, filters)
        items = worklist.selected(worklist.read_items(self.store, wanted.reporter), wanted)
        return worklist.described(self.store, items[:limit])

    def item(self, item: str) -> pl.DataFrame:
        """Its one row of the worklist, whatever its status."""
        return worklist.described(self.store, self._find(item))

    def records(self, item: str, *, limit: int = 100, **filters: Unpack[Filters]) -> pl.DataFrame:
        """An item's newest alerts, each with the reporter's latest `answer`."""
        found = self.alerts(item=item, limit=limit, **filters)
        said = asking.known_answers(self.store, [as_key(item)]).unique("reference", keep="first")
        return found.join(said.select(alert_id="reference", answer="text"), "alert_id", "left", maintain_order="left")

    def judge(
        self,
        verdict: str,
        alerts: Sequence[str] = (),
        *,
        incident: str | None = None,
        note: str = "",
        mute_for: str | timedelta | None = "30d",
        items: Names = (),
    ) -> int:
        """Give a verdict on items, on alerts or on an incident. Records that join a judged item share its verdict.

        "expected" also mutes repeats for `mute_for`, and is shared for that long.
        """
        if not len(items):
            return super().judge(verdict, alerts, incident=incident, note=note, mute_for=mute_for)
        if len(alerts) or incident:
            raise OddlotError("A verdict is on items, on alerts or on one incident. Name only one of these.")
        until = muted_until(verdict, mute_for)
        found, clock = self._find(items), feed_clock(self.store) or now()
        summary = f"Marked {_named(found)} as {verdict}{summaries.of_items(found)}"
        entry = self._entry("verdict", summary, note, verdict=verdict)
        with self._deciding() as connection:
            if not (action := double_clicks.of_items(connection, entry, found["item_id"].to_list(), until)):
                action = log_action(connection, entry)
                deciding.note_items(connection, action, found)
                deciding.judge(connection, action, found, clock, verdict, until)
        return action

    def dismiss(self, items: Names, *, note: str = "") -> int:
        """Stop chasing these items' present records, whose verdicts stay. A new record brings its item back."""
        found, clock = self._find(items), feed_clock(self.store) or now()
        entry = self._entry("dismiss", f"Dismissed {_named(found)}{summaries.of_items(found)}", note)
        with self._deciding() as connection:
            if not (action := double_clicks.of_items(connection, entry, found["item_id"].to_list())):
                action = log_action(connection, entry)
                deciding.note_items(connection, action, found)
            deciding.dismiss(connection, action, found, clock)
        return action

    def queries(
        self,
        folder: Path | str,
        *,
        format: Literal["xlsx", "csv"] = "xlsx",
        items: Names = (),
        reviewed: bool = False,
        due: date | int | None = None,
        preview: bool = False,
        **filters: Unpack[Filters],
    ) -> list[QueryFile]:
        """Write a file for each reporter with something new or overdue, and mark its items as queried.

        A feed that names no reporters gets one file. Named `items` are asked about whole, even if they were before.
        `reviewed` leaves out what has no verdict. `due` is a day, or a number of working days. A `preview` writes the
        files but marks nothing. `since` and `until` choose records, and `status` items.
        """
        one_of(("xlsx", "csv"), format, "format")
        if isinstance(due, int) and not 0 <= due <= MOST_DUE_DAYS:
            raise OddlotError(f"The time to answer must be from 0 to {MOST_DUE_DAYS} working days.")
        wanted, reporters = select(self.store, filters), queries.reporters(self.store, most=None)
        reporter = wanted.reporter
        found = self._find(items) if len(items) else worklist.read_items(self.store, reporter)
        if reporter is not None and reporter not in reporters and found.is_empty():
            raise OddlotError(f"There is no reporter {reporter!r}. {did_you_mean(reporter, reporters)}")
        chosen = worklist.selected(found, wanted, usually=worklist.STATES)
        chosen = asking.to_be_asked(chosen, again=bool(len(items)), reviewed=reviewed)
        chosen = chosen if reporter is None else chosen.filter(pl.col("reporter") == pl.lit(reporter))
        query_files.make_folder(Path(folder))
        everyone = {*reporters, *found["reporter"].drop_nulls()}
        files = [
            self._ask(own, Path(folder), format, everyone, due, wanted, reviewed=reviewed, preview=preview)
            for own in chosen.sort("reporter", maintain_order=True).partition_by("reporter")
        ]
        return [file for file in files if file]

    def read_answers(self, files: "Sources") -> Answers:
        """Take in returned query files. Reading one again changes nothing."""
        notes: list[str] = []
        rows = query_files.answers_in(files, notes)
        asked = asking.queried_items(self.store, rows["item_id"].drop_nulls().unique().to_list())
        if len(rows) and asked.is_empty():
            raise OddlotError(
                f"{rows['file'][0]} answers no query that this store has sent. Check the file and the store."
            )
        for file, text in rows.join(asked, "item_id", "anti").select("file", "text").iter_rows():
            notes.append(f"{file}: an answer names no item that was queried: {text[:200]!r}.")
        known = asking.known_answers(self.store, asked["item_id"].to_list())
        parts = ["item_id", "reference", "round", "text"]
        new = rows.join(asked, "item_id", maintain_order="left").join(known, parts, "anti", nulls_equal=True)
        actions = []
        with self._deciding() as connection:
            for own in new.unique(parts, maintain_order=True).partition_by("reporter"):
                items = own.unique("item_id")
                summary = f"Read in {own['reporter'][0] or THE_SENDER}'s answers on {_named(items)}"
                actions.append(log_action(connection, self._entry("answer", summary, "")))
                deciding.note_items(connection, actions[-1], items)
                connection.execute(schema.answers.insert(), own.select(*parts, action_id=actions[-1]).to_dicts())
        return Answers(new["item_id"].unique(maintain_order=True).to_list(), actions, notes)

    def scorecard(
        self, month: str | date | None = None, *, reporter: str | None = None, out: Path | str | None = None
    ) -> pl.DataFrame:
        """A row for each reporter in a month such as "2024-03". `out` is a table's file, or an .html page."""
        is_page = out is not None and Path(out).suffix.lower() in (".html", ".htm")
        if out is not None and not is_page and Path(out).suffix.lower() not in writing.EXTENSIONS:
            endings = ", ".join((".html", *writing.EXTENSIONS))
            raise OddlotError(f"Cannot tell which format {out} should have. End its name with {endings}.")
        cards = scorecards.read_scorecards(self.store, month, reporter)
        if out is not None and is_page:
            from oddlot._replay.desk.scorecard_page import render

            with writing.replacing(out) as file:
                file.write(render(cards).encode())
        elif out is not None:
            writing.write_table(cards.table, out)
        return cards.table

    def _find(self, items: Names) -> pl.DataFrame:
        names = sorted({as_key(name) for name in ([items] if isinstance(items, str) else items)})
        if not names:
            raise OddlotError("Name at least one item. `oddlot worklist` lists them.")
        return worklist.find_items(self.store, names)

    def _ask(
        self,
        items: pl.DataFrame,
        folder: Path,
        extension: Literal["xlsx", "csv"],
        reporters: set[str],
        due: date | int | None,
        wanted: Selection,
        *,
        reviewed: bool,
        preview: bool,
    ) -> QueryFile | None:
        """The file comes first, so that nothing is ever marked as queried without one."""
        reporter, config, clock = items["reporter"][0], self._config, feed_clock(self.store) or now()
        asked = asking.questions(self.store, items, clock, wanted, reviewed=reviewed)
        if asked.is_empty():
            return None
        items = asking.still_reminders(items.join(asked, "item_id", "semi"), wanted)
        calendar = asking.calendar_of(reporter or "", config) if config else Calendar()
        due = (config.queries if config else Queries()).due_days if due is None else due
        day = due if isinstance(due, date) else asking.working_day_after(now(), due, calendar)
        path = folder / query_files.file_name(
            reporter, now().date(), extension, [file.name for file in folder.iterdir()]
        )
        sheet = query_files.as_sheet(asked, reporter, reporters, day, config.fields.reporter if config else None)
        content = writing.to_bytes(sheet, extension, query_files.WIDTHS)
        with writing.replacing(path) as file:
            file.write(content)
        written = QueryFile(reporter, path, len(items), len(asked), day, None)
        if preview:
            return written
        entry = self._entry("query", f"Queried {reporter or THE_SENDER} on {_named(items)}, due {day}", "")
        try:
            with self._deciding() as connection:
                action = log_action(connection, {**entry, "due_at": asking.end_of(day, calendar), "feed_time": clock})
                deciding.note_items(connection, action, items)
                asking.mark_as_asked(connection, action, items, asked)
        except OddlotError:
            path.unlink()
            raise
        return written._replace(action=action)


@contextmanager
def open_triage(store: Config | str, user: str | None = None) -> Iterator[Desk]:
    """A desk on the configuration's store, or on the one at a URL. The store must exist."""
    config = None if isinstance(store, str) else store
    with Store(store if isinstance(store, str) else store.store) as opened:
        yield Desk(opened, user, config)


def _named(items: pl.DataFrame) -> str:
    return f"item {items['item_id'][0]}" if len(items) == 1 else counted(len(items), "item")

"""Changes in columns, in words."""

from collections.abc import Sequence
from dataclasses import dataclass

from oddlot._monitor.cells.constants import TIME
from oddlot._monitor.checks.columns.tracks import EMPTIED, NEVER_READABLE, NEW_SYMBOL, UNREADABLE, Event

MOST_NAMED = 3
MOST_QUOTED = 40


@dataclass
class Change:
    """One reporter's change in one column."""

    subject: str  # Of its incident, which related changes share.
    sender: int
    reporter: str | None
    column: str
    kind: int
    began_at: int
    seen_at: int
    sentence: str
    is_over: bool = False
    is_quiet: bool = False  # A rule's incident tells of it already.

    @property
    def is_lasting(self) -> bool:
        return not self.is_over and self.kind < NEW_SYMBOL


def sentence(event: Event, column: str, cell: str | None, usual: str | None, successor: str | None) -> str:
    """`cell` is the present one, `usual` the code that went, and `successor` a column that came as this one went."""
    gone, kind = event.gone, event.change
    run, share = event.among - gone["last"], gone["count"] / max(gone["last"], 1)
    before = f"{_share(share)} {gone['last']:,} before"
    quoted = repr((cell or "")[:MOST_QUOTED])
    if successor and kind in (EMPTIED, UNREADABLE):
        how = "nested" if f".{column}." in f".{successor}." else "renamed"
        return f"{column!r} seems to have been {how}: the last {run:,} records have {successor!r} in its place"
    if kind == EMPTIED:
        return f"{column!r} is empty in the last {run:,} records, and was filled in {before}"
    if kind == NEVER_READABLE:
        return f"{column!r} is filled, but none of its first {run:,} cells can be read, such as {quoted}"
    if kind == UNREADABLE:
        what = "time" if gone["code"] >> 8 == TIME else "number"
        return f"{column!r} holds no readable {what} in its last {run:,} cells, such as {quoted}, and did in {before}"
    if kind == NEW_SYMBOL:
        return f"{column!r} has moved to a new symbol, as in {quoted}: its last {run:,} cells lack the usual form"
    moved = f"{column!r} has moved to the new code {quoted}"
    return f"{moved}: {usual!r} is in none of its last {run:,} cells, and was in {before}"


def cause(changes: Sequence[Change]) -> str:
    """The first change in full, and the others by name."""
    first = changes[0]
    columns = list(map(repr, {change.column: None for change in changes}))[1:]
    reporters = list({change.reporter or "no name": None for change in changes})
    sentences = [f"{reporters[0]}: {first.sentence}." if len(reporters) > 1 else f"{first.sentence}."]
    if columns:
        sentences.append(f"Also changed: {_listed(columns)}.")
    if len(reporters) > 1:
        sentences.append(f"Likewise {_listed(reporters[1:])}.")
    return " ".join(sentences)


def _share(share: float) -> str:
    return "all" if share == 1 else f"{min(share, 0.99):.0%} of the" if share >= 0.01 else "under 1% of the"


def _listed(names: list[str]) -> str:
    more = len(names) - MOST_NAMED
    return ", ".join(names[:MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")

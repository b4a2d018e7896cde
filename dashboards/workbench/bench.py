"""The table on the bench, its filters, and what was last worked out from it. All of it lives in one session."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import polars as pl
import streamlit as st

from oddlot._dashboards.charts.base import EMPTY
from oddlot._dashboards.text import counted, plain
from oddlot._dashboards.widgets import empty_state, heading, kept, link
from oddlot._monitor.errors import OddlotError

DATASET = "dataset"
MOST_CHOICES = 1_000
Result = TypeVar("Result")
_MEASURE = re.compile(r"amount|notional|value|usd|close|price|rate", re.IGNORECASE)


@dataclass
class Dataset:
    name: str
    frame: pl.DataFrame
    serial: int  # In every control's key, so that another file starts afresh.
    notes: Sequence[str] = ()  # What the reader skipped or assumed.
    remembered: dict[str, tuple[Hashable, Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Polars would take these names for patterns.
        self.frame.columns = [re.sub(r"^(\*|\^.*\$)$", r"\1 ", name, flags=re.DOTALL) for name in self.frame.columns]
        self.frame = self.frame.with_columns(pl.col(pl.Date).cast(pl.Datetime("us", "UTC")))
        filled = {
            column.name: column.count() for column in self.frame if column.count() and not column.dtype.is_nested()
        }
        kinds = {name: self.frame.schema[name] for name in filled}
        distinct = {name: self.frame[name].gather_every(len(self.frame) // 20_000 + 1).n_unique() for name in filled}
        numbers = [name for name in filled if kinds[name].is_numeric()]
        # The likeliest choice comes first, and is the default.
        self.numbers = sorted(numbers, key=lambda name: (2 * filled[name] < len(self.frame), not _MEASURE.search(name)))
        self.times = sorted((name for name in filled if kinds[name] == pl.Datetime), key=lambda name: -filled[name])
        labels = [name for name in filled if name not in self.times and (name not in numbers or distinct[name] <= 50)]
        self.categories = sorted(
            labels, key=lambda name: (name in numbers, -filled[name], not 4 <= distinct[name] <= 50)
        )


def load(name: str, frame: pl.DataFrame, notes: Sequence[str] = ()) -> None:
    if frame.is_empty():
        raise OddlotError(f"{name} has no rows. Choose another file.")
    former = st.session_state.get(DATASET)
    st.session_state[DATASET] = Dataset(name, frame, former.serial + 1 if former else 0, notes)


@dataclass
class Bench:
    dataset: Dataset
    frame: pl.DataFrame  # The rows that pass the filters.
    filters: tuple[tuple[str, tuple[str, ...]], ...]
    time: str | None = None

    def kept(self, name: str) -> dict[str, Any]:
        """Arguments for a control that keeps its value for as long as this file is on the bench."""
        return kept(f"{name} {self.dataset.serial}")

    def recall(self, slot: str, settings: Hashable) -> Any:
        """What `remember` holds for these settings, or None."""
        key, result = self.dataset.remembered.get(slot, (None, None))
        return result if key == (self.filters, settings) else None

    def remember(self, slot: str, settings: Hashable, work: Callable[[], Result]) -> Result:
        """Work only if the settings or filters have changed. A slot holds one result, which bounds memory."""
        if self.recall(slot, settings) is None:
            self.dataset.remembered[slot] = ((self.filters, settings), work())
        return self.recall(slot, settings)

    def choose_variable(self) -> str:
        return st.selectbox("Variable", self.dataset.numbers, width=280, **self.kept("variable"))

    @property
    def places(self) -> pl.Series:
        """Where each row goes along a chart: at its time, or else at its number."""
        return (self.frame[self.time] if self.time else pl.int_range(1, len(self.frame) + 1, eager=True)).alias("place")


def open_bench(title: str, purpose: str) -> Bench | None:
    """Head a method's page. None, with advice, if there is nothing for it to work on."""
    dataset = st.session_state.get(DATASET)
    with st.container(horizontal=True, vertical_alignment="center"):
        heading(title, purpose)
        if dataset:
            with st.popover("Filters and time", icon=":material/filter_list:"), st.container(width=420):
                bench = filtered(dataset)
    if not dataset:
        empty_state("Nothing is on the bench", "Upload a file, or take a simulated sample.", "upload_file")
        link("data", "Choose data", "arrow_forward")
        return None
    st.markdown(describe(bench))
    if not dataset.numbers:
        empty_state("This file has no column of numbers", "Every method needs one. Choose another file.", "tag")
    elif bench.frame.is_empty():
        empty_state("No row passes the filters", "Remove one under “Filters and time”.", "filter_list_off")
    return bench if dataset.numbers and len(bench.frame) else None


def describe(bench: Bench) -> str:
    whole = counted(len(bench.dataset.frame), "row")
    badges = [f":gray-badge[:material/table: {plain(bench.dataset.name)}]"]
    badges.append(f":gray-badge[{len(bench.frame):,} of {whole}]" if bench.filters else f":gray-badge[{whole}]")
    badges += [f":gray-badge[:material/schedule: {plain(bench.time)}]"] if bench.time else []
    badges += [f":blue-badge[{plain(name)}: {plain(', '.join(chosen)[:60])}]" for name, chosen in bench.filters]
    return " ".join(badges)


def filtered(dataset: Dataset) -> Bench:
    """Draw the filters and the choice of time, and apply them."""
    whole = Bench(dataset, dataset.frame, ())
    filters = []
    for name in st.multiselect("Filter on", dataset.categories, placeholder="Choose columns", **whole.kept("filters")):
        options = whole.remember(f"choices {name}", (), partial(_commonest_first, dataset.frame[name]))
        more: dict[str, Any] = {"placeholder": "Any", "accept_new_options": len(options) == MOST_CHOICES}
        if chosen := st.multiselect(plain(name), options, **more | whole.kept(f"filter {name}")):
            filters.append((name, tuple(chosen)))

    time = next(iter(dataset.times), None)
    if len(dataset.times) > 1:
        time = st.selectbox("Time column", dataset.times, width=260, **whole.kept("time"))

    def apply() -> pl.DataFrame:
        passing = [_labels(dataset.frame[name]).is_in(chosen) for name, chosen in filters]
        return dataset.frame.filter(*passing) if passing else dataset.frame

    return Bench(dataset, whole.remember("rows", tuple(filters), apply), tuple(filters), time)


def _labels(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).fill_null(EMPTY).alias("label")


def _commonest_first(column: pl.Series) -> list[str]:
    counts = _labels(column).value_counts().sort("count", "label", descending=[True, False])
    return counts["label"].head(MOST_CHOICES).to_list()

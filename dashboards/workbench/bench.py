"""The table on the bench, its filters, and what was last worked out from it. All of it lives in one session."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import polars as pl
import streamlit as st

from oddlot._dashboards.text import counted, plain
from oddlot._dashboards.widgets import empty_state, heading, kept, link
from oddlot._dashboards.workbench.filters import Between, OneOf, choose_range, choose_values, commonest_first
from oddlot._replay.reading.kinds import AMOUNT_WORDS, named_as_id, words_of

DATASET = "dataset"
Result = TypeVar("Result")
MEASURE_WORDS = AMOUNT_WORDS | {"close", "rate"}


@dataclass
class Dataset:
    name: str
    frame: pl.DataFrame
    serial: int  # In every control's key, so that another file starts afresh.
    notes: Sequence[str] = ()  # What the reader skipped or assumed.
    formats: dict[str, str] = field(default_factory=dict)  # How it was read, as keys of [formats].
    remembered: dict[str, tuple[Hashable, Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Polars would take these names for patterns.
        self.frame.columns = [re.sub(r"^(\*|\^.*\$)$", r"\1 ", name, flags=re.DOTALL) for name in self.frame.columns]
        self.frame = self.frame.with_columns(pl.col(pl.Date).cast(pl.Datetime("us", "UTC")))
        ids = [name for name, kind in self.frame.schema.items() if kind.is_integer() and named_as_id(name)]
        if len(ids) < len(self.frame.select(pl.selectors.numeric()).columns):  # Else there is nothing left to judge.
            self.frame = self.frame.cast(dict.fromkeys(ids, pl.String))
        filled = {
            column.name: column.count() for column in self.frame if column.count() and not column.dtype.is_nested()
        }
        kinds = {name: self.frame.schema[name] for name in filled}
        distinct = {name: self.frame[name].gather_every(len(self.frame) // 20_000 + 1).n_unique() for name in filled}
        numbers = [name for name in filled if kinds[name].is_numeric()]
        # The likeliest choice comes first, and is the default.
        self.numbers = sorted(
            numbers, key=lambda name: (2 * filled[name] < len(self.frame), not _named_as_measure(name))
        )
        self.times = sorted((name for name in filled if kinds[name] == pl.Datetime), key=lambda name: -filled[name])
        labels = [name for name in filled if name not in self.times and (name not in numbers or distinct[name] <= 50)]
        self.categories = sorted(
            labels, key=lambda name: (name in numbers, -filled[name], not 4 <= distinct[name] <= 50)
        )


@dataclass
class Bench:
    dataset: Dataset
    frame: pl.DataFrame  # The rows that pass the filters.
    filters: tuple[OneOf | Between, ...]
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
    badges += [f":blue-badge[{plain(chosen)}]" for chosen in bench.filters]
    return " ".join(badges)


def filtered(dataset: Dataset) -> Bench:
    """Draw the filters and the choice of time, and apply them."""
    whole = Bench(dataset, dataset.frame, ())
    columns = list(dict.fromkeys([*dataset.categories, *dataset.times, *dataset.numbers]))
    names = st.multiselect("Filter on", columns, placeholder="Choose columns", wrap=True, **whole.kept("filters"))
    filters = tuple(chosen for name in names if (chosen := _choose_filter(whole, name)))

    time = next(iter(dataset.times), None)
    if len(dataset.times) > 1:
        time = st.selectbox("Time column", dataset.times, width=260, **whole.kept("time"))

    def apply() -> pl.DataFrame:
        passing = [chosen.passing(dataset.frame) for chosen in filters]
        return dataset.frame.filter(*passing) if passing else dataset.frame

    return Bench(dataset, whole.remember("rows", filters, apply), filters, time)


def _choose_filter(whole: Bench, name: str) -> OneOf | Between | None:
    column = whole.frame[name]
    if name in whole.dataset.categories and not (name in whole.dataset.numbers and _is_measure(column)):
        options = whole.remember(f"choices {name}", (), partial(commonest_first, column))
        return choose_values(name, options, whole.kept(f"filter {name}"))
    return choose_range(column, *(whole.kept(f"{end} {column.dtype.is_temporal()} {name}") for end in ("from", "to")))


def _is_measure(column: pl.Series) -> bool:
    return column.dtype.is_float() or _named_as_measure(column.name)


def _named_as_measure(name: str) -> bool:
    return not MEASURE_WORDS.isdisjoint(words_of(name)) and not named_as_id(name)

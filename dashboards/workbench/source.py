"""Choosing a file or a sample, and reading the file again in another way."""

import re
from dataclasses import dataclass, field

import streamlit as st

from oddlot._dashboards.text import counted, plain
from oddlot._dashboards.widgets import kept
from oddlot._dashboards.workbench.bench import DATASET, Dataset
from oddlot._dashboards.workbench.samples import SAMPLES
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.settings.formats import Formats
from oddlot._replay.reading import read_table

SOURCE = "source"  # In the session.
# For each key of [formats] that a file can leave in doubt: its control's label, and the answers.
FORMATS = {
    "decimal": ("Decimal mark", {".": "Point: 1,234.5", ",": "Comma: 1.234,5"}),
    "date_order": ("Date order", {name: name.capitalize() for name in ("day-first", "month-first", "year-first")}),
}


@dataclass
class Chosen:
    """The latest upload or sample."""

    serial: int = 0
    files: list[tuple[str, bytes]] = field(default_factory=list)
    read_with: dict[str, str] | None = None
    refusal: str = ""


def current() -> Chosen:
    return st.session_state.setdefault(SOURCE, Chosen())


def choose_source() -> None:
    serial = current().serial
    files = st.file_uploader(
        "CSV, Excel, Parquet or JSON Lines, plain or compressed. Several files are read as one table.",
        accept_multiple_files=True,
        key=f"upload {serial}",  # A new uploader each time, so that no file joins the next upload.
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("Or take a sample:", width="content")
        sample = [name for name in SAMPLES if st.button(name, name)]
    if sample:
        with st.spinner("Simulating…"):
            st.session_state[DATASET] = Dataset(sample[0], SAMPLES[sample[0]](), serial + 1)
    if files or sample:
        st.session_state[SOURCE] = Chosen(serial + 1, [(file.name, file.getvalue()) for file in files])
        st.rerun()


def read_upload() -> None:
    """Offer the formats, and read the files whenever they or the formats are new."""
    source = current()
    if not source.files:
        return
    if source.refusal:
        st.error(plain(source.refusal), icon=":material/error:")
    with st.container(horizontal=True):
        answers = {key: _choose_format(source, key) for key in FORMATS}
    formats = {key: answer for key, answer in answers.items() if answer}
    if formats == source.read_with:
        return
    with st.spinner("Reading…"):
        try:
            st.session_state[DATASET], source.refusal = _read(source, formats), ""
        except OddlotError as error:
            st.session_state[DATASET], source.refusal = None, _pointing_at_controls(str(error))
        source.read_with = formats
    st.rerun()


def _choose_format(source: Chosen, key: str) -> str | None:
    label, answers = FORMATS[key]
    keeping = kept(f"{key} {source.serial}")
    return st.selectbox(
        label, answers, None, answers.__getitem__, placeholder="As the file shows", width=200, **keeping
    )


def _read(source: Chosen, formats: dict[str, str]) -> Dataset:
    name = source.files[0][0] if len(source.files) == 1 else counted(len(source.files), "file")
    notes: list[str] = []
    shown: dict[str, str] = {}
    frame = read_table(source.files, Formats.model_validate(formats), notes=notes, findings=shown)
    if frame.is_empty():
        raise OddlotError(f"{name} has no rows. Choose another file.")
    return Dataset(name, frame, source.serial, [_pointing_at_controls(note) for note in notes], shown | formats)


def _pointing_at_controls(message: str) -> str:
    """The reader ends with advice about the configuration, and this page has none."""
    *said, advice = re.split(r"(?<=\.) (?=[A-Z])", message)
    labels = [label for key, (label, _) in FORMATS.items() if f"{key} = " in advice and "[formats]" in advice]
    return " ".join([*said, f"Choose “{labels[0]}” to say which way is right."]) if labels else message

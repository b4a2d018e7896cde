"""Query files out, and answers in."""

import io
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile

import streamlit as st

from oddlot._dashboards.text import counted, plain
from oddlot._dashboards.triage.session import Session
from oddlot._monitor.errors import OddlotError
from oddlot._replay.desk.desk import QueryFile

FORMATS = {"Excel": "xlsx", "CSV": "csv"}
WRITTEN, READ = "written queries", "read answers"  # In the session.


class Written(NamedTuple):
    files: list[QueryFile]
    name: str
    content: bytes  # The one file, or an archive of several.


def write_queries(session: Session, subject: str, *, reporter: str | None = None, items: Sequence[str] = ()) -> None:
    """`subject` tells this panel from others."""
    st.caption("Each reporter gets its own file" + ("." if items else ", with what is new or overdue."))
    st.segmented_control("Format", list(FORMATS), default="Excel", required=True, key=f"format {subject}")
    st.checkbox("Only records judged as error or unsure", key=f"reviewed {subject}")
    kept = st.session_state.setdefault(WRITTEN, {})

    def write(preview: bool) -> None:
        # Read now, as a quick click comes together with the choices before it.
        chosen, reviewed = FORMATS[st.session_state[f"format {subject}"]], st.session_state[f"reviewed {subject}"]
        options = {"format": chosen, "reporter": reporter, "items": items, "reviewed": reviewed, "preview": preview}
        try:
            written = session.later(lambda fresh: _written(fresh, options))
        except OddlotError as error:
            st.toast(f"Not written. {plain(error)}", icon=":material/error:", duration="long")
            return
        if written.files:
            kept[subject] = written
        else:  # As after a double click, which must not take away the first click's files.
            st.toast("There is nothing more to ask.", icon=":material/done_all:")

    with st.container(horizontal=True):
        if not session.read_only:
            st.button("Write and mark as queried", f"query {subject}", on_click=write, args=(False,), type="primary")
        st.button("Preview", f"preview {subject}", on_click=write, args=(True,), help="Marks nothing.")
    if written := kept.get(subject):
        files = written.files
        what = f"{counted(sum(file.items for file in files), 'item')} for {counted(len(files), 'reporter')}"
        state = f"marked as queried, due {min(file.due for file in files)}" if files[0].action else "not marked"
        st.markdown(f":green[:material/check: {what}, {state}.]")
        label, icon = f"Download {plain(written.name)}", ":material/download:"
        st.download_button(label, written.content, written.name, key=f"file {subject}", on_click="ignore", icon=icon)


def _written(session: Session, options: dict[str, Any]) -> Written:
    with TemporaryDirectory(prefix="oddlot-") as folder:
        files = session.triage.queries(Path(folder), **options)
        if len(files) == 1:
            return Written(files, files[0].path.name, files[0].path.read_bytes())
        content = io.BytesIO()
        with ZipFile(content, "w", ZIP_DEFLATED) as archive:
            for file in files:
                archive.write(file.path, file.path.name)
    return Written(files, "queries.zip", content.getvalue())


def read_answers(session: Session) -> None:
    def read() -> None:
        st.session_state[READ] = []
        try:
            if files := st.session_state["returned files"]:
                found = session.later(lambda fresh: fresh.triage.read_answers(files))
                st.session_state[READ] = [f"New answers on {counted(len(found.items), 'item')}.", *found.notes]
        except OddlotError as error:
            st.session_state[READ] = [f"Not read. {error}"]

    st.file_uploader("Returned query files", accept_multiple_files=True, key="returned files", on_change=read)
    for line in st.session_state.get(READ, []):
        st.markdown(plain(line))

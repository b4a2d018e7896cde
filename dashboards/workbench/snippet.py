"""What was tried on the bench, as configuration for the monitor."""

from collections.abc import Mapping, Sequence

import streamlit as st

from oddlot._dashboards.workbench.bench import Bench
from oddlot._dashboards.workbench.filters import OneOf
from oddlot._monitor.settings.detection import MOST_SEGMENT_LEVELS
from oddlot._replay.profiling.wording import toml_value as toml
from oddlot._replay.scanning import Scan

LOWEST_RATE, HIGHEST_RATE = 0.0001, 0.2


def monitor_toml(
    method: str,
    values: Sequence[str],
    time: str | None,
    segment: Sequence[str],
    share: float,
    formats: Mapping[str, str] | None = None,
) -> str:
    last = MOST_SEGMENT_LEVELS - 1
    levels = segment if len(segment) <= MOST_SEGMENT_LEVELS else [*segment[:last], segment[last:]]
    lines = ["[fields]", f"time = {toml(time)}" if time else 'time = "TIME"  # Name the column that holds the time.']
    lines += [f"segment = {toml(levels)}"] if levels else []
    lines += [f"values = {toml(values)}", ""]
    lines += ["[formats]", *(f"{key} = {toml(answer)}" for key, answer in formats.items()), ""] if formats else []
    lines += ["[alerts]", f"detectors = {toml(['density', method])}"]
    rate = min(max(share, LOWEST_RATE), HIGHEST_RATE)
    return "\n".join([*lines, f"rate = {rate:.2g}  # About the share that was flagged."])


def offer_configuration(
    bench: Bench, found: Scan, method: str, values: Sequence[str], groups: Sequence[str] = ()
) -> None:
    filtered_by = [chosen.column for chosen in bench.filters if isinstance(chosen, OneOf)]
    segment = [name for name in dict.fromkeys([*filtered_by, *groups]) if name not in values]
    share = found.outlier.sum() / len(found.outlier)
    with st.expander("Use this in the monitor", icon=":material/content_copy:"):
        st.code(monitor_toml(method, values, bench.time, segment, share, bench.dataset.formats), "toml")
        unfiltered = "It watches every record, not only those that pass your filters. " if bench.filters else ""
        st.caption(
            "Put this in `oddlot.toml`. The monitor judges each record against its own segment's recent past, on a log "
            f"scale, and sets its threshold from `rate`, so it will not flag quite the same rows. {unfiltered}"
            "`oddlot backtest` shows what it would have raised."
        )

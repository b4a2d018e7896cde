"""Alerts and incidents as lists and badges show them."""

from typing import Any

import polars as pl
import streamlit as st

from oddlot._dashboards.text import number, plain, span_of
from oddlot._dashboards.widgets import width_for

Row = dict[str, Any]
VERDICT_NAMES = {"error": "Reporting error", "expected": "Expected", "unsure": "Unsure"}
# A shape as well as a colour, for readers who cannot tell red from orange.
SEVERITY_MARKS = {"critical": ("red", "▲"), "warning": ("orange", "◆"), "info": ("blue", "●")}
NUMBERS_AS_TEXT = ("Value", "Expected")
# What a column is sorted by, where that is not what it shows.
SORT_KEYS = {
    "Value": pl.col("value"),
    "Expected": pl.col("expected_low"),
    "Severity": pl.col("severity").cast(pl.Enum(list(SEVERITY_MARKS))),
}


def alert_state(alert: Row) -> str:
    corrected = alert["status"] != "open" and alert["status"].capitalize()
    parts = [VERDICT_NAMES.get(alert["verdict"]), corrected, alert["mute_id"] is not None and "Muted"]
    parts.append(alert["dismissed_by"] and "Dismissed")
    return ", ".join(part for part in parts if part) or "To review"


def incident_state(incident: Row) -> str:
    closed = incident["closed_at"] is not None
    parts = ["Closed" if closed else "Open", VERDICT_NAMES.get(incident["verdict"]), incident["muted"] and "Muted"]
    return ", ".join(part for part in parts if part)


def severity_badge(severity: str, count: int | None = None) -> str:
    colour, mark = SEVERITY_MARKS[severity]
    label = severity.capitalize() if count is None else f"{count:,} {severity}"
    return f":{'gray' if count == 0 else colour}-badge[{mark} {label}]"


def state_badges(state: str) -> str:
    return " ".join(f":gray-badge[{part}]" for part in state.split(", "))


def joined(*parts: str | None) -> str:
    """Markdown for those of the parts that are known."""
    return " · ".join(plain(part) for part in parts if part)


def number_columns(rows: pl.DataFrame) -> dict[str, Any]:
    widths = {name: width_for(max(map(len, [name, *rows[name]]))) for name in NUMBERS_AS_TEXT if name in rows}
    return {name: st.column_config.TextColumn(alignment="right", width=width) for name, width in widths.items()}


def alert_list(alerts: pl.DataFrame) -> pl.DataFrame:
    rows = alerts.to_dicts()
    return alerts.select(
        pl.col("time").alias("Time (UTC)"),
        Reporter="reporter",
        Segment="segment",
        Field="field",
        Value=pl.Series(
            [(row["value"] is None and row["cell"]) or number(row["value"]) for row in rows], dtype=pl.String
        ),
        Expected=pl.Series([span_of(row["expected_low"], row["expected_high"]) for row in rows], dtype=pl.String),
        Cause="cause",
        Status=pl.Series(map(alert_state, rows), dtype=pl.String),
    )


def incident_list(incidents: pl.DataFrame) -> pl.DataFrame:
    marks = {name: f"{mark} {name.capitalize()}" for name, (_, mark) in SEVERITY_MARKS.items()}
    return incidents.select(
        pl.col("opened_at").alias("Opened (UTC)"),
        Severity=pl.col("severity").replace(marks),
        Kind="kind",
        Reporter="reporter",
        Records="records",
        **{"Began (UTC)": "began_at"},
        Status=pl.Series(map(incident_state, incidents.to_dicts()), dtype=pl.String),
        Cause="cause",
    )

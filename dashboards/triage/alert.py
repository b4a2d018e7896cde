"""One alert: why it was raised, and the evidence."""

import json
from functools import lru_cache

import polars as pl
import streamlit as st

from oddlot._dashboards.charts import distributions, series
from oddlot._dashboards.charts.base import draw
from oddlot._dashboards.text import DETECTOR_NAMES, NOTHING, counted, exact, moment, number, plain, span_of
from oddlot._dashboards.triage.decisions import decide
from oddlot._dashboards.triage.session import Session
from oddlot._dashboards.triage.tables import Row, alert_state, joined, state_badges
from oddlot._dashboards.widgets import empty_state, facts, link, refresh_by_itself, sentence, table
from oddlot._detectors.bootlier.guard import FEWEST_VALUES
from oddlot._monitor.outcome import TIME
from oddlot._monitor.store import queries
from oddlot._replay.scanning import scan

MOST_RECORD_FIELDS = 400


def show_linked(session: Session) -> None:
    refresh_by_itself()
    link("alerts", "All alerts", "arrow_back")
    show_alert(session, st.query_params.get("id", ""))


def show_alert(session: Session, alert_id: str) -> None:
    found = queries.read_alerts(session.store, [alert_id])
    if found.is_empty():
        empty_state(
            "There is no such alert", "The link may be cut short, or the alert past its retention.", "search_off"
        )
        return
    alert = found.row(0, named=True)
    _summary(alert)
    left, right = st.columns([3, 2])
    with left:
        points = neighbour_chart(session, alert, "Among its neighbours")
    with right:
        decide(session, alerts=[alert_id], scope={part: alert[part] for part in ("reporter", "segment", "field")})
        _figures(alert)
    left, right = st.columns([3, 2])
    with left, st.card("What each detector said", height="content"):
        _ratings(session, alert)
    with right, st.card("The whole record", caption=plain(alert["position"] or ""), height="content"):
        show_record(alert["record"])
    caption = "Of those neighbours and this value. An outlier gives it a second bump."
    # Last, because the first plot after an install waits for its kernels to compile.
    with left, st.card("Bootlier plot", caption=caption, height="content"), st.spinner("Resampling…"):
        _bootlier(points)


def _summary(alert: Row) -> None:
    with st.container(gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            title = joined((alert["cause"] or "alert").capitalize(), alert["reporter"], alert["segment"])
            st.header(title, anchor=False, width="content")
            st.markdown(state_badges(alert_state(alert)), width="stretch")
            link("item", "Its item", "checklist", id=alert["item_id"])
            if alert["incident_id"]:
                link("incident", "Its incident", "crisis_alert", id=alert["incident_id"])
            link("alert", "Link", "link", id=alert["alert_id"])
        sentence(alert["explanation"], alert["note"])


def _baseline(alert: Row) -> str | None:
    if not alert["baseline"]:
        return None
    size = f", from {counted(alert['baseline_size'], 'record')}" if alert["baseline_size"] else ""
    return f"Judged against {plain(alert['baseline'])}{size}"


def _figures(alert: Row) -> None:
    facts(
        {
            "Reported": alert["cell"] or NOTHING if alert["value"] is None else exact(alert["value"]),
            "Expected": span_of(alert["expected_low"], alert["expected_high"]),
            **({"Corrected to": alert["corrected_to"] or "(empty)"} if alert["corrected_to"] is not None else {}),
            "Record": alert["record_id"] or NOTHING,
            "Time": moment(alert["time"]),
        }
    )


def _points(session: Session, alert: Row) -> pl.DataFrame:
    """The alert's value, flagged, after its neighbours."""
    schema = pl.Schema({"place": TIME, "value": pl.Float64(), "flagged": pl.Boolean()})
    own = pl.DataFrame([(alert["time"], alert["value"], True)], schema, orient="row").drop_nulls()
    stored = queries.neighbours(session.store, alert["slice_id"])
    if stored is None or own.is_empty():
        return own
    # A slice is shared with nearby alerts, so it may hold this record already, to the second and in single precision.
    close_in_time = (pl.col("time") - alert["time"]).abs() < pl.duration(seconds=1)
    itself = close_in_time & (pl.col("value") == pl.lit(alert["value"]).cast(pl.Float32))
    others = stored.filter(~itself, pl.col("value").is_finite()).select(place="time", value="value", flagged=False)
    return pl.concat([others.cast(schema), own])


def neighbour_chart(session: Session, alert: Row, title: str) -> pl.DataFrame:
    """Draw the chart, and return its points."""
    points = _points(session, alert)
    with st.card(title, caption=_baseline(alert)):
        if points.is_empty():
            st.caption("This alert has no number to draw.")
            return points
        chart = series.among_neighbours(points, alert["field"], alert["expected_low"], alert["expected_high"])
        draw(chart, "The alert's value and expected range among its segment's recent values", 340)
        if len(points) == 1:
            st.caption("No other values of this field were kept for its segment.")
    return points


def _ratings(session: Session, alert: Row) -> None:
    said = {None: "Had seen too little", True: "◆ Flagged", False: "Ordinary"}
    rows = [
        (name, said[rating["flagged"]], f"score {number(rating['score'], 3)}" if rating["score"] is not None else "")
        for name, rating in json.loads(alert["verdicts"] or "{}").items()
    ]
    for finding in (
        queries.findings_of(session.store, alert["record_id"], alert["reporter"]).unique("detector").to_dicts()
    ):
        rows.append((finding["detector"], said[True], f"p = {number(finding['p_value'], 2)} in its window"))
    if rows:
        named = [(DETECTOR_NAMES.get(name, name), *rest) for name, *rest in rows]
        table(pl.DataFrame(named, ["Detector", "Finding", "Strength"], orient="row"))
    chance = f", with p = {number(alert['p_value'], 2)}" if alert["p_value"] is not None else ""
    st.caption(f"Raised by: {plain(DETECTOR_NAMES.get(alert['detector'], alert['detector']))}{chance}.")


def _bootlier(points: pl.DataFrame) -> None:
    if len(points) < FEWEST_VALUES:
        st.caption(f"It needs {FEWEST_VALUES} values, and this segment had {len(points)}.")
        return
    plot, singled_out = _resample(tuple(points["value"]))
    draw(distributions.bootlier_plot(plot), "The density of the Bootlier statistic", 200)
    st.caption(f"The guarded test {'singles out' if singled_out else 'does not single out'} this value.")


@lru_cache(16)  # The page is drawn again every few seconds.
def _resample(values: tuple[float, ...]) -> tuple[pl.DataFrame, bool]:
    found = scan(pl.DataFrame({"value": values}), "bootlier")
    return found.tables["plot"], bool(found.outlier[-1])


def show_record(text: str | None) -> None:
    """A record's filled-in fields, or its text where that is not a JSON object."""
    try:
        record = json.loads(text or "")
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict) or len(record) > MOST_RECORD_FIELDS:
        st.code(text or "(nothing was kept)", language=None, wrap_lines=True)
        return
    filled = {name: str(cell) for name, cell in record.items() if cell not in (None, "")}
    facts(filled)
    if empty := [name for name in record if name not in filled]:
        st.caption(f"Empty: {plain(', '.join(empty))}")
